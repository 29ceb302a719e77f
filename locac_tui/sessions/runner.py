"""Does a session's work, one piece at a time: a run of the model, or a job such as a restore or a challenge."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from locac_tui.core import log
from locac_tui.core.choices import Mode
from locac_tui.core.errors import LocacError
from locac_tui.core.events import RunEnd, RunStart
from locac_tui.core.log import CompactionEntry, Entry, ReplyEntry
from locac_tui.core.model import ProviderError
from locac_tui.core.profiles import Profile
from locac_tui.core.session import INTERACTIVE, Run, SessionInfo, title_from
from locac_tui.core.state import AuditState
from locac_tui.core.stopper import Stopped, Stopper
from locac_tui.core.updates import (
    Changed,
    Crashed,
    Delta,
    DraftDropped,
    Listener,
    Notice,
    Permissions,
    Progress,
    Recorded,
    Stored,
    Update,
)
from locac_tui.core.usage import Budget, Meter
from locac_tui.resources import Resources
from locac_tui.sessions.other_stores import leave_marker
from locac_tui.sessions.providers import provider_to_record, require_chosen_provider
from locac_tui.store.errors import SessionHeld
from locac_tui.store.journal import Journal
from locac_tui.store.repository import new_id

if TYPE_CHECKING:
    from locac_tui.agent.loop import Agent

T = TypeVar("T")

MAX_PROMPT = 1_000_000  # characters
_CACHE_PATIENCE = 60  # seconds
_BUSY = "A run is going on. Wait for it to end, or stop it with Esc."


class Attempt(Struct, frozen=True):
    """One of several runs from the same step."""

    budget: Budget  # they share it
    turn: asyncio.Event | None  # set once the first attempt's reply has begun; None for that attempt


class Runner:
    """What a person adds during work waits in the journal's inbox."""

    def __init__(
        self, resources: Resources, journal: Journal, mode: Mode, before_run: Callable[[], Awaitable[None]]
    ) -> None:
        self.resources = resources
        self.journal = journal
        self.permissions = Permissions(mode)
        self.meter = Meter(resources.settings.new_budget())
        self.effort = resources.settings.effort
        self.fail_on = ""  # It is stored with each run, so that a later report knows which leads were due.
        self.stopper = Stopper()
        self.last_run: Run | None = None
        self.read_only = ""  # the reason, if it is read-only
        self._before_run = before_run
        self._task: asyncio.Task[None] | None = None
        self._needs_repair = self._sent_after_stop = self._closed = False
        self._starting = asyncio.Lock()  # held to add to the work, to start it and to end it

    @property
    def busy(self) -> bool:
        waiting = self.journal.wait.shown or self.resources.wait.shown  # so that Esc can end the wait
        return waiting or (self.journal.busy and not self._needs_repair)

    async def load(self) -> None:
        """Become the writer of a stored session. It stays read-only if it is unlisted or has another writer."""
        journal = self.journal
        if not journal.info.profile.listed:
            self.read_only = f"This is the record of a {journal.info.kind}, and can only be read."
        else:
            try:
                await journal.hold()
            except SessionHeld as held:
                self.read_only = str(held)
        if self.read_only:
            await journal.load()
        self.last_run = await journal.repository.last_run(journal.history)
        for reply in await journal.history.latest(ReplyEntry):
            self.meter.context = reply.context or 0
            self.meter.window = reply.window or 0
            for compaction in await journal.history.latest(CompactionEntry, start=reply.seq):
                self.meter.context = compaction.context or 0

    async def send(self, text: str, attached: Entry | None = None, attempt: Attempt | None = None) -> None:
        """Store a prompt and start a run, or queue it for the next step of the current run.

        `attached` is a note that goes with it: what a slash command found, or piped input.
        """
        if not text.strip():
            raise LocacError("The prompt is empty. Say what to audit.")
        if len(text) > MAX_PROMPT:
            raise LocacError(
                f"A prompt can have at most {MAX_PROMPT:,} characters; this one has {len(text):,}."
            )
        prompt = log.prompt(text, command=True if attached and text.startswith("/") else None)
        if not self.journal.history.length:
            await self.wait()  # the first prompt cannot be queued
        after_stop = self.stopper.requested
        async with self._starting:
            if self._closed:
                raise LocacError("This session was closed, so the prompt was not sent.")
            await self._require_writable()
            await self._require_provider()
            if not (self.journal.saved or self.journal.info.title) or await self._is_named_after_command():
                await self.journal.amend(title=title_from(text))
            await self.journal.post(prompt, *([attached] if attached else []))
            if not self.journal.busy:
                self._start(partial(self._audit, attempt))
            elif after_stop and self.stopper.requested:
                self._sent_after_stop = True

    async def go_on(self, attempt: Attempt | None = None) -> None:
        """Start a run with no new prompt, on what the log ends with."""
        async with self._starting:
            await self._require_writable()
            await self._require_provider()
            history = self.journal.history
            if self._closed or self.journal.busy or not history.length:
                raise LocacError("There is nothing to go on with. Send a prompt.")
            if (await history.entry(history.length - 1)).kind == "reply":
                await self.journal.append(log.note("retry", "The auditor asks the model to go on"))
            self._start(partial(self._audit, attempt))

    async def begin(self, conduct: Callable[[], Awaitable[Run]], *opening: Entry) -> None:
        """Store `opening`, and start a run that `conduct` carries out, as a scan and each of its workers do."""
        async with self._starting:
            await self._require_writable()
            await self._require_provider()
            if self._closed or self.journal.busy:
                raise LocacError("The session is closed." if self._closed else _BUSY)
            if opening:
                await self.journal.append(*opening)
            self._start(partial(self._run, conduct))

    async def converse(self, budget: Budget) -> tuple[Run, LocacError | None]:
        """Run the model, from within `begin`. The error is the one that ended the run, if any."""
        agent = self._own_agent(budget)
        return await agent.run(), agent.error

    async def take_back(self) -> str:
        """Withdraw the newest waiting prompt, and return its text."""
        async with self._starting:
            if (prompt := await self.journal.take_back()) is None:
                raise LocacError("It is too late to take the message back: it has gone to the model.")
            self._sent_after_stop = False
            return prompt.text

    async def note(self, entry: Entry) -> None:
        """Add a person's change, so that the model hears of it too."""
        async with self._starting:
            await self._require_writable()
            await self.journal.post(entry)

    async def lasting_note(self, entry: Entry) -> None:
        """As `note`, but a session that is not stored yet begins with it, so that it is not lost."""
        async with self._starting:
            await self._require_writable()
            if self.journal.history.length or self.journal.busy:
                await self.journal.post(entry)
                return
            await self.journal.amend(title=self.journal.info.title or INTERACTIVE)
            await self.journal.append(entry)
            await self.journal.deliver()
            leave_marker(self.resources.locations)

    async def save(self) -> None:
        """Store a session that has no entry yet, so that a finding can get its id. A `lasting_note` must follow."""
        async with self._starting:
            await self._require_writable()
            if not self.journal.saved:
                await self.journal.amend(title=self.journal.info.title or INTERACTIVE)
                await self.journal.save()

    async def work(self, job: Callable[[], Awaitable[T]]) -> T:
        """Run a job with exclusive use of the log. Esc raises `Stopped` in it."""
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        async def keep_outcome() -> bool:
            try:
                outcome.set_result(await job())
            except (LocacError, Stopped) as error:
                outcome.set_exception(LocacError("Stopped.") if isinstance(error, Stopped) else error)
            finally:
                self.progress("")
            return True

        async with self._starting:
            await self._require_writable()
            if self.journal.busy:
                raise LocacError(_BUSY)
            task = self._start(keep_outcome)
        either: list[asyncio.Future[Any]] = [outcome, task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        async with self._starting:  # by now the work has ended, or a prompt has taken its place
            ended = not (outcome.done() and self.busy)
        if ended:
            await asyncio.shield(task)  # so that the caller hears of a crash
        return outcome.result()

    async def child(
        self,
        profile: Profile,
        title: str,
        opening: Entry,
        budget: Budget,
        listener: Listener,
        *,
        strict: bool = False,
    ) -> tuple[AuditState, Run]:
        """Run a new child session to its end, from within `work`. Several can run at once, and `stop` ends all.

        If `strict`, a fault that would hit any other request too, such as a bad key, is raised.
        """
        if not self.journal.saved:
            raise LocacError("Send a first prompt before this: the session is stored with it.")
        await self._require_provider()
        parent = self.journal.info
        journal = self.resources.journal(
            SessionInfo(new_id(), title, parent.model, parent.target, parent=parent.id, kind=profile.kind)
        )
        journal.subscribers.subscribe(listener)
        journal.wait = self.journal.wait
        try:
            await journal.append(opening)
            await journal.record(
                RunStart(parent.model, profile.mode, provider=provider_to_record(self.resources.settings))
            )
            agent = self._agent(journal, Permissions(profile.mode), Meter(budget))
            run = await agent.run()
            await journal.record(RunEnd(run.status, run.reason))
        finally:
            journal.release()
        await self.journal.count_spend()
        if strict and isinstance(agent.error, ProviderError) and not agent.error.is_particular:
            raise agent.error
        return journal.state, run

    async def compact(self, focus: str = "") -> None:
        await self._require_provider()
        await self.work(lambda: self._own_agent().compact(focus))

    def new_budget(self) -> Budget:
        """A fresh budget, which the meter shows from now on."""
        self.meter.budget = self.resources.settings.new_budget()
        return self.meter.budget

    def stop(self, reason: str) -> None:
        self._sent_after_stop = False
        self.stopper.stop(reason)
        self.journal.wait.stopped = True
        self.resources.stop_waiting()

    async def wait(self) -> Run | None:
        """Wait until idle, and return how the last run ended."""
        if crash := await self._end_of_work():
            raise crash
        return self.last_run

    async def close(self, reason: str) -> None:
        self.stop(reason)
        try:
            async with self._starting:  # a prompt that is being stored may yet start a run
                self._closed = True
                self.stop(reason)
            await self._end_of_work()  # the subscribers have heard of any crash
            if self._needs_repair:
                with suppress(LocacError):  # `Project.unsaved` tells of it
                    await self.journal.repair()
                    self._needs_repair = self.journal.busy = False
        finally:
            self.journal.release()

    def progress(self, text: str) -> None:
        self.journal.emit(Progress(text))

    def _own_agent(self, budget: Budget | None = None) -> "Agent":
        self.meter.budget = budget or self.new_budget()
        return self._agent(self.journal, self.permissions, self.meter)

    def _agent(self, journal: Journal, permissions: Permissions, meter: Meter) -> "Agent":
        from locac_tui.agent.loop import Agent

        return Agent(
            journal,
            self.resources.workspace,
            self.resources.register,
            self.resources.provider,
            permissions,
            meter,
            self.stopper,
            self.effort,
        )

    async def _end_of_work(self) -> BaseException | None:
        """A crash is returned, not raised, since `Task.result` would lose its traceback on a second call."""
        while self._task is not None and not self._task.done():
            await asyncio.wait([self._task])
        return self._task.exception() if self._task else None

    async def _require_writable(self) -> None:
        if self.read_only:
            raise LocacError(
                self.read_only + (" Fork it to go on." if self.journal.info.profile.listed else "")
            )
        self.journal.wait.stopped = False
        if self._needs_repair:
            await self.journal.repair()
            self.journal.busy = self._needs_repair = False

    async def _is_named_after_command(self) -> bool:
        """A session that began with `!COMMAND` has that as its title only until its first prompt."""
        journal = self.journal
        return journal.info.title.startswith("!") and not await journal.history.latest(log.PromptEntry)

    async def _require_provider(self) -> None:
        await require_chosen_provider(self.journal.history, self.resources.settings)

    def _start(self, job: Callable[[], Awaitable[bool]]) -> "asyncio.Task[None]":
        self.journal.busy = True
        self.stopper = Stopper()
        self._sent_after_stop = False
        self._task = asyncio.create_task(self._drive(job))
        self.journal.emit(Changed())
        return self._task

    async def _drive(self, job: Callable[[], Awaitable[bool]]) -> None:
        """`job` returns whether a prompt that arrived meanwhile may start another run."""
        try:
            while await self._more_to_answer(await job()):
                job = self._audit
        except LocacError as error:
            # The store failed, so the log may be unbalanced until a write works again.
            self.journal.busy = self._needs_repair = True
            self.last_run = Run("interrupted" if self.stopper.requested else "failed", str(error))
            self.journal.emit(DraftDropped())
            self.journal.emit(Notice(str(error), "error"))
        except Exception as error:
            self.journal.emit(Crashed(error))
            raise
        finally:
            self.journal.emit(Changed())

    async def _more_to_answer(self, may_go_on: bool) -> bool:
        """A stop holds back the prompts that were waiting, but not one that is sent after it."""
        async with self._starting:
            if self._sent_after_stop:
                self.stopper = Stopper()
                self._sent_after_stop = False
                self.journal.claim_prompts()
                return True
            waiting = self.journal.prompted
            if not await self.journal.settle(unless_prompted=may_go_on and not self.stopper.requested):
                return True
            if waiting:
                self.journal.emit(Notice("Your waiting message is kept, unanswered. Send a prompt to go on."))
            return False

    async def _audit(self, attempt: Attempt | None = None) -> bool:
        async def conduct() -> Run:
            from locac_tui.review.own_review import run_with_review

            await self._before_run()
            await self._post_news()
            agent = self._own_agent(attempt.budget if attempt else None)
            if attempt and attempt.turn:
                await agent.brief(self.permissions.mode)  # as the first attempt was
                await self._wait_for_turn(attempt.turn)
            return await run_with_review(agent)

        return await self._run(conduct, preload=True)

    async def _run(self, conduct: Callable[[], Awaitable[Run]], *, preload: bool = False) -> bool:
        from locac_tui.git.head import head_commit

        journal = self.journal
        places = self.resources.locations
        commit = await asyncio.to_thread(head_commit, places.target)
        provider = provider_to_record(self.resources.settings)
        mode = self.permissions.in_force
        await journal.record(RunStart(journal.info.model, mode, commit, provider, self.fail_on or None))
        if preload:
            await preload_agent()
        leave_marker(places)
        async with self.resources.workspace.run_lease(self.stopper):
            run = await conduct()
        await self._post_news()
        await journal.record(RunEnd(run.status, run.reason))
        self.last_run = run
        return run.status == "finished"

    async def catch_up_with_register(self) -> None:
        """Tell the model what people have decided about its flaws, and which decisions have lapsed."""
        if self.journal.saved and not self.read_only:
            async with self._starting:
                await self._require_writable()
                await self._post_news()

    async def _post_news(self) -> None:
        journal = self.journal
        if journal.info.profile.blind or not journal.state.findings:
            return
        from locac_tui.findings.news import news_for

        if note := await news_for(journal, self.resources.register):
            await journal.post(note)

    async def _wait_for_turn(self, turn: asyncio.Event) -> None:
        self.progress("waiting for the first attempt to fill the cache")
        with suppress(Stopped, TimeoutError):  # the run sees a stop too, and ends as interrupted
            await self.stopper.guard(asyncio.wait_for(turn.wait(), _CACHE_PATIENCE))
        self.progress("")


def has_begun(update: Update) -> bool:
    """Whether the server has read the prompt, or never will."""
    match update:
        case Delta() | Recorded(RunEnd()):
            return True
    return isinstance(update, Stored) and update.entry.kind == "reply"


async def preload_agent() -> None:
    """Import the agent in a thread, since that takes a tenth of a second."""
    if "locac_tui.agent.loop" not in sys.modules:
        await asyncio.to_thread(import_module, "locac_tui.agent.loop")
