"""Sends one request to the model, with retries and budget accounting."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from locac_tui.agent.context import Harness
from locac_tui.domain.events import RunStatus, Spent
from locac_tui.domain.model import Channel, Message, ModelInfo, Provider, ProviderError, Reply, Request
from locac_tui.domain.session import OVER_BUDGET_ADVICE
from locac_tui.domain.stopper import Stopped, Stopper
from locac_tui.domain.updates import Changed, Delta, DraftDropped, Notice, Progress
from locac_tui.domain.usage import Budget, Usage
from locac_tui.store.journal import Journal

T = TypeVar("T")
MAX_OUTPUT_TOKENS = 64_000
FIRST_DELAY = 0.5  # seconds; it doubles with each try
LONGEST_WAIT = 300
# A server that never answered is probably misconfigured, so it gets fewer tries.
TRIES_AT_FIRST = 5
TRIES_LATER = 8


class RunEnded(Exception):
    def __init__(self, status: RunStatus, reason: str) -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason


class Requester:
    def __init__(
        self,
        journal: Journal,
        provider: Provider,
        model: ModelInfo,
        effort: str | None,
        budget: Budget,
        stopper: Stopper,
    ) -> None:
        self.model, self.harness = model, Harness.of(journal.info.profile)
        self._journal, self._provider, self._budget, self._stopper = journal, provider, budget, stopper
        self._effort = effort
        self._answered = False

    async def ask(
        self, messages: Sequence[Message], *, shown: bool = True, forbid_tools: bool = False, tries: int = 0
    ) -> Reply:
        """Return a complete reply that is not a refusal. The caller must store or `discard` it."""
        model = self.model
        output = min(model.max_output, MAX_OUTPUT_TOKENS)
        request = Request(
            model.id,
            self.harness.system,
            self.harness.tools,
            messages,
            output,
            model.adaptive_thinking,
            self._effort,
            forbid_tools,
        )
        tries = tries or (TRIES_LATER if self._answered else TRIES_AT_FIRST)
        reply = await retrying(self._journal, self._stopper, lambda: self._attempt(request, shown), tries)
        self._answered = True
        if reply.stop_reason == "refusal":
            await self.discard(reply.usage)
            raise RunEnded(
                "refused",
                f"The model declined to go on ({reply.refusal or 'it gave no reason'}). locac does not reword or retry "
                "a refused request. Defenders can apply to Anthropic's Cyber Verification Program.",
            )
        return reply

    async def discard(self, usage: Usage) -> None:
        self._journal.emit(DraftDropped())
        if usage != Usage():
            await self._journal.record(Spent(self.model.id, usage))

    async def _attempt(self, request: Request, shown: bool) -> Reply:
        budget, usage = self._budget, Usage()
        if budget.is_spent:
            spent = f"The run's budget is spent: {budget.used.budgeted:,} of {budget.tokens:,} tokens"
            raise RunEnded("over budget", spent + OVER_BUDGET_ADVICE)

        def on_delta(channel: Channel, text: str) -> None:
            if shown:
                self._journal.emit(Delta(channel, text))

        def on_usage(total: Usage) -> None:
            nonlocal usage
            usage = total

        try:
            reply = await self._stopper.guard(self._provider.stream(request, on_delta, on_usage))
            usage = reply.usage
        except (ProviderError, Stopped):
            await self.discard(usage)
            raise
        finally:
            budget.used += usage
            self._journal.emit(Changed())
        return reply


async def retrying(journal: Journal, stopper: Stopper, attempt: Callable[[], Awaitable[T]], tries: int) -> T:
    """Retry a limited number of times, telling the user. Esc stops it."""
    number = 1
    while True:
        try:
            return await attempt()
        except ProviderError as error:
            if error.fault != "transient":
                raise
            wait = max(error.retry_after or 0, FIRST_DELAY * 2 ** (number - 1))
            if wait > LONGEST_WAIT:
                raise ProviderError(
                    f"{error} The server asks for a wait of {wait / 60:,.0f} minutes."
                ) from error
            if number == tries:
                raise ProviderError(f"{error} locac tried {tries} times.") from error
            number += 1
            journal.emit(Notice(f"{error} Retrying in {wait:g} s (try {number} of {tries}).", "warning"))
        journal.emit(Progress("waiting to retry"))
        try:
            await stopper.guard(asyncio.sleep(wait))
        finally:
            journal.emit(Progress(""))
