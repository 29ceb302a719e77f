"""Sends one request to the model, with retries and budget accounting."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, TypeVar
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from locac_tui.agent.context import Harness, tokens_of
from locac_tui.agent.limiter import LIMITER
from locac_tui.core import log
from locac_tui.core.events import RunStatus, Spent
from locac_tui.core.model import (
    Channel,
    Counted,
    Message,
    ModelInfo,
    Provider,
    ProviderError,
    Reply,
    Request,
)
from locac_tui.core.session import NO_RETRY, OVER_BUDGET_ADVICE, OVER_COST_ADVICE
from locac_tui.core.stopper import Stopped, Stopper
from locac_tui.core.updates import Changed, Delta, DraftDropped, Notice, Progress, Update
from locac_tui.core.usage import Budget, Usage
from locac_tui.store.journal import Journal

T = TypeVar("T")
MAX_OUTPUT_TOKENS = 64_000
FIRST_DELAY = 0.5  # seconds; it doubles with each try
LONGEST_WAIT = 300
TRIES = 8  # their waits add up to over a minute, which an overload can last
JITTER = 0.25  # the most by which a wait is stretched, so that requests do not return together
SLOW_SECONDS = 10.0
WAITING_FOR_SERVER = "waiting for the server, which is slow to answer"
NEARLY_SPENT = (
    "This run's budget is nearly spent: it may end after a few more replies. Record now each finding and verdict "
    "that you have evidence for, and put what is left to examine in the plan, as open steps. Then carry on. "
    "This holds for this run only: the next one has a new budget."
)
UNCOUNTED = (
    "The server reports no input tokens, so the session's cost leaves them out. "
    "The run's budget goes by locac's own estimate, with nothing taken as cached."
)
_warned_of_retirement: WeakKeyDictionary[Journal, str] = WeakKeyDictionary()


class Emitter(Protocol):
    def emit(self, update: Update, /) -> None: ...


class RunEnded(Exception):
    def __init__(self, status: RunStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


class Requester:
    def __init__(
        self,
        journal: Journal,
        provider: Provider,
        model: ModelInfo,
        window: int,
        effort: str | None,
        budget: Budget,
        stopper: Stopper,
    ) -> None:
        self.model = model
        self.harness = Harness.of(journal.info.profile, window)
        self._journal = journal
        self._provider = provider
        self._budget = budget
        self._stopper = stopper
        self._effort = effort
        self._last = Usage()
        self._hurried = False  # the model was told that the budget is nearly spent
        self._uncounted = False
        budget.require_price(model.id)
        if (warning := retirement_warning(model)) and _warned_of_retirement.get(journal) != warning:
            _warned_of_retirement[journal] = warning
            journal.emit(Notice(warning, "warning"))

    async def ask(
        self,
        messages: Sequence[Message],
        *,
        shown: bool = True,
        forbid_tools: bool = False,
        earlier: Counted | None = None,
    ) -> Reply:
        """Return a complete reply that is not a refusal. The caller must store or `discard` it."""
        request = request_for(self.model, self.harness, self._effort, messages, forbid_tools=forbid_tools)
        request = replace(request, earlier=earlier, unattended=self._journal.info.profile.delegated)
        reply = await retrying(self._journal, self._stopper, lambda: self._attempt(request, shown))
        if reply.stop_reason == "refusal":
            await self.discard(reply.usage)
            said = f"The model declined to go on ({reply.refusal or 'it gave no reason'}).{NO_RETRY}."
            if reply.refusal.partition(":")[0] == "cyber" and "claude" in self.model.id.lower():
                said += " Defenders can apply to Anthropic's Cyber Verification Program."
            raise RunEnded("refused", said)
        return reply

    def budget_note(self) -> log.NoteEntry | None:
        """The note to store before the next request, the first time that the budget is nearly spent."""
        budget = self._budget
        if not self._journal.info.profile.hurried:
            return None
        if self._hurried or budget.is_spent or not budget.is_nearly_spent(self.model.id, self._last):
            return None
        self._hurried = True
        return log.note(
            "budget", "The model is told that the budget is nearly spent", NEARLY_SPENT, warning=True
        )

    def require_unhurried(self) -> None:
        """A model that stops after that note may have stopped because of it, so its audit must not look whole."""
        if self._hurried and self._journal.info.profile.listed:
            raise self._over_budget("The model ended its work with the run's budget nearly spent")

    def _over_budget(self, what: str) -> RunEnded:
        budget = self._budget
        advice = OVER_COST_ADVICE if budget.is_bound_by_cost else OVER_BUDGET_ADVICE
        return RunEnded("over budget", f"{what}: {budget.in_words}{advice}")

    async def discard(self, usage: Usage) -> None:
        self._journal.emit(DraftDropped())
        if usage != Usage():
            await self._journal.record(Spent(self.model.id, usage))

    async def _attempt(self, request: Request, shown: bool) -> Reply:
        budget = self._budget
        usage = Usage()
        if budget.is_spent:
            raise self._over_budget("The run's budget is spent")
        silence = _Silence(self._journal)
        stream = object()

        def on_delta(channel: Channel, text: str) -> None:
            silence.end()
            LIMITER.stream_began(stream)
            if shown:
                self._journal.emit(Delta(channel, text))

        def on_usage(total: Usage) -> None:
            nonlocal usage
            usage = total
            silence.end()
            LIMITER.stream_began(stream)

        if shown:  # a compaction shows its own progress
            silence.begin()
        try:
            reply = await self._stopper.guard(self._provider.stream(request, on_delta, on_usage))
            LIMITER.reply_came()
            usage = reply.usage
            if not usage.prompt:
                usage = self._estimated(request, reply)
            self._last = usage
        except (ProviderError, Stopped):
            await self.discard(usage)
            raise
        finally:
            LIMITER.stream_ended(stream)
            silence.end()
            budget.charge(self.model.id, usage)
            self._journal.emit(Changed())
        return reply

    def _estimated(self, request: Request, reply: Reply) -> Usage:
        """What the budget is charged if the server counts no input. The log keeps the server's own figures."""
        if not self._uncounted:
            self._uncounted = True
            self._journal.emit(Notice(UNCOUNTED, "warning"))
        sent = tokens_of([block for message in request.messages for block in message["content"]])
        return Usage(self.harness.tokens + sent, output=reply.usage.output or tokens_of(reply.content))


class _Silence:
    """Shows that locac is waiting, if the server is slow to begin its reply."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._shown = False
        self._timer: asyncio.TimerHandle | None = None

    def begin(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._show)

    def end(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            if self._shown:
                self._journal.emit(Progress(""))

    def _show(self) -> None:
        self._shown = True
        self._journal.emit(Progress(WAITING_FOR_SERVER))


def request_for(
    model: ModelInfo,
    harness: Harness,
    effort: str | None,
    messages: Sequence[Message],
    *,
    forbid_tools: bool = False,
) -> Request:
    return Request(
        model=model.id,
        system=harness.system,
        tools=harness.tools,
        messages=messages,
        max_output=min(model.max_output, MAX_OUTPUT_TOKENS),
        thinking=model.adaptive_thinking,
        effort=effort,
        forbid_tools=forbid_tools,
    )


def retirement_warning(model: ModelInfo) -> str:
    if model.retires is None:
        return ""
    when = f"is due to be retired on {model.retires}" if model.retires else "will be retired"
    return f"{model.id} is deprecated, and {when}. Choose another with --model or /model."


async def retrying(journal: Emitter, stopper: Stopper, attempt: Callable[[], Awaitable[T]]) -> T:
    """Retry a limited number of times, telling the user. Esc stops it.

    A request gives way to the others' waits once before each try. If it gave way for as long as any of them
    waited, they would use up their tries one after another, and a dead server would be noticed many times later.
    """
    if wait := LIMITER.wait:
        await _pause(journal, stopper, _jittered(wait), "waiting, as the server asked another request to")
    failures = 0
    failed_at = time.monotonic()
    while True:
        try:
            return await attempt()
        except ProviderError as error:
            if error.fault != "transient":
                raise
            if error.is_rate_limit and LIMITER.has_progressed_since(failed_at):
                failures = 0  # the server is answering others, so this request's turn will come
            failures += 1
            failed_at = time.monotonic()
            own_wait = _wait_after(error, failures)
            wait = max(own_wait, LIMITER.wait)
            said = f"{error} Retrying in {round(wait, 1):g} s (try {failures + 1} of {error.tries or TRIES})."
            journal.emit(Notice(said, "warning"))
        with LIMITER.holding(own_wait):
            await _pause(journal, stopper, wait, "waiting to retry")


def _wait_after(error: ProviderError, failures: int) -> float:
    """The seconds until the next try. It raises if there should be none."""
    wait = max(error.retry_after or 0, _jittered(FIRST_DELAY * 2 ** (failures - 1)))
    if wait > LONGEST_WAIT:
        raise ProviderError(f"{error} The server asks for a wait of {wait / 60:,.0f} minutes.") from error
    if failures >= (error.tries or TRIES):
        raise ProviderError(f"{error} locac tried {failures} times.", "unavailable") from error
    return wait


def _jittered(seconds: float) -> float:
    return seconds * random.uniform(1, 1 + JITTER)


async def _pause(journal: Emitter, stopper: Stopper, seconds: float, why: str) -> None:
    journal.emit(Progress(why))
    try:
        await stopper.guard(asyncio.sleep(seconds))
    finally:
        journal.emit(Progress(""))
