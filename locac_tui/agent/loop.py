"""The loop: ask the model, store its reply, answer its calls, and again until it is done."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.agent import circles
from locac_tui.agent.brief import tell_of_brief
from locac_tui.agent.compaction import COMPACT_AT, WARN_AT, Compactor, window_too_small
from locac_tui.agent.context import Context
from locac_tui.agent.handouts import keeping_handouts, receipts, unanswered_handouts
from locac_tui.agent.open_steps import remind_of_open_steps
from locac_tui.agent.requests import Requester, RunEnded, retrying
from locac_tui.agent.surroundings import surroundings
from locac_tui.agent.tools import registry
from locac_tui.agent.tools.tool import MAX_OUTPUT, ToolContext
from locac_tui.config.settings import MIN_WINDOW
from locac_tui.core import log, prompts
from locac_tui.core.choices import Mode
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Briefing, Change, Lead
from locac_tui.core.log import Entry, ReplyEntry, ResultEntry, ToolCall
from locac_tui.core.model import Provider, ProviderError, Reply
from locac_tui.core.paths import escape_name
from locac_tui.core.refusals import (
    arguments_in,
    call_written_as_text,
    is_written_call,
    refusal_line,
    refusals_of,
)
from locac_tui.core.session import Run
from locac_tui.core.stopper import Stopped, Stopper
from locac_tui.core.text import fence, one_line, plural
from locac_tui.core.updates import Changed, Notice, Permissions, ToolStarted
from locac_tui.core.usage import Meter
from locac_tui.findings.register import Register
from locac_tui.store.errors import StoreError
from locac_tui.store.journal import Journal
from locac_tui.workspace.workspace import Workspace

E = TypeVar("E", bound=Entry)

SETBACKS = 3  # cut or empty replies, or requests that were too long, in a row
PARALLEL_READS = 8
_LEAST_OUTPUT = 4_000  # characters
_USABLE = ("end_turn", "stop_sequence", "tool_use", "max_tokens")


class Agent(Struct):
    """Carries out one run, or one requested compaction."""

    journal: Journal
    workspace: Workspace
    register: Register
    provider: Provider
    permissions: Permissions
    meter: Meter
    stopper: Stopper
    effort: str | None
    error: LocacError | None = None  # the one that ended the run

    async def run(self, conduct: "Callable[[Conversation], Awaitable[None]] | None" = None) -> Run:
        """Run the model on the log, for one turn or for those that `conduct` takes.

        However the run ends, every call gets a result.
        """
        try:
            await self.brief()
            await tell_of_brief(self.journal)
            conversation = Conversation(self, *await self._prepare())
            if conduct:
                await conduct(conversation)
            else:
                await conversation.take_turn()
            await conversation.close_plan()
            run = Run("finished")
        except Stopped:
            run = Run("interrupted", self.stopper.reason)
        except RunEnded as ended:
            run = Run(ended.status, ended.reason)
        except StoreError:
            raise
        except LocacError as error:
            run = Run("failed", str(error))
            self.error = error
        return run

    async def compact(self, focus: str) -> None:
        """It records no run: a compaction must not make an interrupted audit look finished."""
        context, requester = await self._prepare()
        if not any(entry.kind == "reply" for entry in context.entries):
            raise LocacError("There is nothing to compact yet.")
        try:
            await Compactor(self.journal, context, requester, self.workspace).compact(
                self.meter.window, focus
            )
        except RunEnded as ended:
            raise LocacError(ended.reason) from None
        finally:
            self.meter.context = context.tokens
            self.meter.warned = False

    async def _prepare(self) -> tuple[Context, Requester]:
        journal = self.journal
        settings = self.workspace.settings
        stopper = self.stopper
        name = journal.info.model
        model = await retrying(journal, stopper, lambda: stopper.guard(self.provider.describe(name)))
        await journal.amend(model=journal.info.model)
        effort = self.effort
        if effort and model.efforts is not None and effort not in model.efforts:
            journal.emit(
                Notice(f"{name} has no effort level `{effort}`, so it works at its default.", "warning")
            )
            effort = None
        if not (model.reported or settings.context_window or self.meter.window):
            said = f"The server does not say how large {name}'s window is, so locac assumes {model.window:,} tokens."
            journal.emit(Notice(f"{said} Set it with --context-window.", "warning"))
        self.meter.window = model.window_under(settings.context_window)
        requester = Requester(
            journal, self.provider, model, self.meter.window, effort, self.meter.budget, stopper
        )
        if self.meter.window < MIN_WINDOW:
            raise window_too_small(self.meter.window, requester.harness.tokens)
        return await stopper.guard(
            Context.load(journal.history, requester.harness.digest, requester.harness.tokens)
        ), requester

    async def brief(self, mode: Mode | None = None) -> None:
        """Tell the model what changed since its last briefing, then deliver the inbox."""
        mode = mode or self.permissions.in_force
        places = self.workspace.locations
        around = await surroundings(self.workspace, mode)
        briefing = Briefing(date.today().isoformat(), escape_name(str(places.target)), mode, around)
        if briefing != self.journal.state.briefing:
            headline = f"{briefing.date} · {places.target_name} · {mode}"
            # This topic is sent after the prompt, so that an attempt's request begins as the first one's does.
            topic = "briefing" if mode == self.permissions.mode else "mode"
            await self.journal.append(
                log.note(topic, headline, prompts.briefing_text(briefing, mode), [briefing])
            )
        await self.journal.deliver()


class Conversation:
    """The turns of one run."""

    def __init__(self, agent: Agent, context: Context, requester: Requester) -> None:
        self._agent = agent
        self._context = context
        self._requester = requester
        self._journal = agent.journal
        self._meter = agent.meter
        self._began = agent.journal.history.length - 1
        self._thinking_dropped = self._has_called = False
        self._circles = circles.Circles()
        self._cut_replies = self._empty_replies = self._reminders = 0
        root = agent.workspace.locations.target
        self._target = _identity(root)
        self._had_files = _has_files(root)
        self._has_changed = False

    @property
    def free_tokens(self) -> int:
        """The window, less what every request holds."""
        return self._meter.window - self._context.overhead

    @property
    def awaits_reply(self) -> bool:
        """Whether the run began on a handout that the model has yet to answer."""
        return bool(unanswered_handouts(self._context))

    async def take_turn(self) -> None:
        """Return once the model has given an answer that can end the run."""
        while True:
            reply = await self._next_reply()
            entry = await self._store_reply(reply)
            results = await self._answer(entry)
            self._take_stock(reply, entry, results)
            await self._refuse_written_finding(entry)
            if self._cut_replies:
                await self._after_cut(reply.cut_call, reply.cut_input, entry)
            elif results:
                await self._after_round(entry.calls, results)
            elif not await self._objects_to_ending() and not self._journal.claim_prompts():
                self._requester.require_unhurried()
                return

    async def close_plan(self) -> None:
        """Give the model one more turn if it has ended with steps of its plan open."""
        if await remind_of_open_steps(self._journal, self._began):
            await self.take_turn()

    async def _store_reply(self, reply: Reply) -> ReplyEntry:
        entry = await self._store(
            ReplyEntry(
                reply.content,
                await receipts(self._journal.history, self._context),
                stop_reason=reply.stop_reason,
                harness=self._requester.harness.digest,
                window=self._meter.window,
                model=self._requester.model.id,
                usage=reply.usage,
            )
        )
        self._measure()
        return entry

    def _take_stock(self, reply: Reply, entry: ReplyEntry, results: Sequence[ResultEntry]) -> None:
        if any(isinstance(fact, Change) for result in results for fact in result.facts):
            self._has_changed = True
        self._require_target()
        if reply.cut_call or reply.stop_reason == "max_tokens":
            self._cut_replies += 1
        else:
            self._cut_replies = 0
        if results:
            self._has_called = True
        # A model that has never made a real call will not make one for being asked again.
        is_void = not entry.text.strip() or (self._has_called and is_written_call(entry.text))
        if is_void and not results:
            self._empty_replies += 1
        else:
            self._empty_replies = 0

    async def _after_cut(self, tool: str, written: str, reply: Entry) -> None:
        headline = f"The reply was cut{f'; its {tool} call did not run' if tool else ''}"
        lost = self._refusals(ToolCall("", tool, arguments_in(written)), "The call was cut off.", reply)
        await self._store(log.note("cut", headline, prompts.CUT_REPLY, lost, warning=True))
        if self._cut_replies == SETBACKS:
            raise RunEnded("failed", f"{SETBACKS} replies in a row were cut. Ask for smaller steps.")

    async def _after_round(self, calls: Sequence[ToolCall], results: Sequence[ResultEntry]) -> None:
        rounds = self._circles.count(calls, results)
        if self._journal.prompted:  # the auditor is steering
            self._circles = circles.Circles()
        elif rounds >= circles.END_AT:
            said = (
                f"The model went round in circles: {rounds} rounds of calls failed or repeated earlier ones"
            )
            raise RunEnded("failed", f"{said}. The last: {results[-1].gist}")
        elif rounds == circles.WARN_AT:
            await self._store(
                log.note("circles", "The model is repeating itself", prompts.IN_CIRCLES, warning=True)
            )

    async def _objects_to_ending(self) -> bool:
        """Tell the model if its answer cannot end the run. It is reminded of each refused finding only once."""
        if self._empty_replies >= SETBACKS:
            raise RunEnded(
                "failed",
                f"The model gave {SETBACKS} empty replies in a row, or calls that were malformed. "
                "Ask again, or try another model.",
            )
        if self._empty_replies:
            await self._store(
                log.note(
                    "empty",
                    "The reply was empty, or a call written as text, so locac asks again",
                    prompts.EMPTY_REPLY,
                    warning=True,
                )
            )
            return True
        refused = self._journal.state.open_refusals
        if not (due := [replace(each, reminded=True) for each in refused if not each.reminded]):
            return False
        listed = fence("refused", "\n".join(f"{refusal_line(each)} ({each.reason})" for each in due))
        headline = f"The model is reminded of {plural(len(due), 'refused finding')}"
        await self._store(
            log.note("refused", headline, f"{prompts.REFUSALS_OPEN}\n{listed}", due, warning=True)
        )
        self._reminders += 1
        return self._reminders <= SETBACKS

    async def _refuse_written_finding(self, reply: Entry) -> None:
        written = call_written_as_text(reply.text)
        if written is None or any(call.name == written.name for call in reply.calls):
            return
        if refusals := self._refusals(written, "The call was written as text, so it did not run.", reply):
            headline = f"A flaw was written as text, and is not on record ({refusals[0].label})"
            await self._store(log.note("refused", headline, facts=refusals, warning=True))

    def _refusals(self, call: ToolCall, reason: str, reply: Entry) -> list[Lead]:
        return refusals_of([call], reason, self._journal.state, reply.seq)

    def _require_target(self) -> None:
        root = self._agent.workspace.locations.target
        now = _identity(root)
        emptied = self._had_files and not self._has_changed and not _has_files(root)
        if now is None or now != self._target or emptied:
            raise RunEnded(
                "failed", f"The target is gone: {escape_name(str(root))} was deleted, emptied or replaced."
            )

    async def _next_reply(self) -> Reply:
        overflows = 0
        while True:
            self._agent.stopper.check()
            self._require_target()
            if note := self._requester.budget_note():
                await self._store(note)
            await self._agent.brief()
            await self._context.catch_up(self._journal.history)
            if self._measure() >= COMPACT_AT or overflows:
                await self._compact()
            limit = None
            try:
                earlier = self._context.largest_count(self._requester.model.id)
                reply = await self._requester.ask(self._context.messages, earlier=earlier)
            except ProviderError as error:
                if error.fault == "signature" and not self._thinking_dropped:
                    self._thinking_dropped = True
                    headline = "The service rejected the earlier thinking; it is left out from here on"
                    await self._store(log.note("thinking", headline, prompts.THINKING_DROPPED, floor=True))
                    continue
                if error.fault != "too_long":
                    raise
                if (limit := error.limit) and limit < MIN_WINDOW:
                    raise window_too_small(limit, self._context.overhead) from error
            else:
                if reply.stop_reason in _USABLE:
                    return reply
                await self._requester.discard(reply.usage)
                if reply.stop_reason != "model_context_window_exceeded":
                    stop = one_line(reply.stop_reason, 60)
                    raise RunEnded("failed", f"The reply ended with `{stop}`, so none of it was kept or run.")
            if (overflows := overflows + 1) > SETBACKS:
                raise RunEnded(
                    "failed", "The request is too long even after compacting. Set --context-window."
                )
            self._meter.window = max(min(self._meter.window, limit or self._context.tokens), MIN_WINDOW)

    async def _compact(self) -> None:
        async with keeping_handouts(self._journal, self._context):
            await Compactor(self._journal, self._context, self._requester, self._agent.workspace).compact(
                self._meter.window
            )
        await self._journal.deliver()  # a summary is slow, and the auditor may have spoken meanwhile
        await self._context.catch_up(self._journal.history)
        self._meter.warned = False
        self._circles = circles.Circles()  # What was dropped may be read again.
        self._measure()

    def _measure(self) -> float:
        """Update the meter, and warn the auditor once before each compaction."""
        meter = self._meter
        meter.context = self._context.tokens
        share = meter.context / meter.window
        if WARN_AT <= share < COMPACT_AT and not meter.warned:
            meter.warned = True
            said = f"The context is {share:.0%} full. At {COMPACT_AT:.1%} the older steps will be summarised."
            self._journal.emit(Notice(said, "warning"))
        self._journal.emit(Changed())
        return share

    async def _answer(self, reply: Entry) -> list[ResultEntry]:
        """Neighbouring reads run together; all else runs alone. Results are stored in the calls' order."""
        agent = self._agent
        slots = asyncio.Semaphore(PARALLEL_READS)
        calls = reply.calls
        results = list[ResultEntry]()
        # The results share one size limit, so that a compaction can keep them until the model sees them.
        room = max(_LEAST_OUTPUT, min(MAX_OUTPUT, self._meter.window // max(len(calls), 2)))

        async def run(call: ToolCall) -> ResultEntry:
            async with slots:
                self._journal.emit(ToolStarted(call))
                return await registry.answer(
                    ToolContext(
                        self._journal,
                        agent.workspace,
                        agent.register,
                        agent.permissions,
                        agent.stopper,
                        call,
                        room,
                        self._began,
                        reply.seq,
                    )
                )

        for together, group in groupby(calls, registry.only_reads):
            if not together:
                for call in group:
                    results.append(await self._store(await run(call)))
                continue
            tasks = [asyncio.create_task(run(call)) for call in group]
            try:
                for task in tasks:
                    results.append(await self._store(await task))
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
        return results

    async def _store(self, entry: E) -> E:
        [stored] = await self._journal.append(entry)
        if stored.seq == self._context.length:
            self._context.add(stored)
        return cast(E, stored)


def _identity(folder: Path) -> tuple[int, int] | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _has_files(folder: Path) -> bool:
    """Hidden ones do not count, since `rm -rf *` leaves them."""
    try:
        with os.scandir(folder) as entries:
            return any(not entry.name.startswith(".") for entry in entries)
    except OSError:
        return False
