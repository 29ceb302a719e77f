"""The live session: the one that a front end shows and sends to."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from locac_tui.domain import log
from locac_tui.domain.choices import Mode
from locac_tui.domain.errors import LocacError
from locac_tui.domain.log import Entry
from locac_tui.domain.paths import escape_name
from locac_tui.domain.session import Run, SessionInfo, title_from
from locac_tui.domain.stopper import Stopped, Stopper
from locac_tui.domain.updates import Changed, DraftDropped, Notice, Progress
from locac_tui.domain.usage import Meter, Usage
from locac_tui.service.project import Project, checked_title
from locac_tui.store.errors import SessionHeld
from locac_tui.store.journal import Journal
from locac_tui.store.repository import new_id
from locac_tui.system.locks import FileLock
from locac_tui.tools.tool import Permissions
from locac_tui.workspace.commit import head_commit

if TYPE_CHECKING:
    from locac_tui.agent.loop import Agent

T = TypeVar("T")
MAX_PROMPT = 1_000_000  # characters
_RESTORE_PATIENCE = 600.0  # seconds


class Session:
    """It does one piece of work at a time. What a person adds meanwhile waits in the journal's inbox."""

    def __init__(self, project: Project, session: SessionInfo, mode: Mode) -> None:
        self.project = project
        self.journal = Journal(project.repository, session)
        self.permissions = Permissions(mode)
        self.meter = Meter(project.settings.max_tokens)
        self.stopper = Stopper()
        self.last_run: Run | None = None
        self.read_only = ""  # why nothing can be added, if that is so
        self.files_are_own = True  # false while the files on disk are known to be another branch's
        self.on_crash: Callable[[BaseException], None] = lambda error: None
        self._task: asyncio.Task[None] | None = None
        self._needs_repair = False
        self._sent_after_stop = False
        self._closed = False
        self._starting = asyncio.Lock()  # held to add to the work, to start it and to end it

    @classmethod
    def new(cls, project: Project, mode: Mode, title: str = "") -> "Session":
        """It is stored with its first message. With no `title`, that message gives it one."""
        target = escape_name(str(project.locations.target))
        return cls(project, SessionInfo(new_id(), title, project.settings.model, target), mode)

    @classmethod
    async def open(cls, project: Project, session: SessionInfo, mode: Mode, model: str = "") -> "Session":
        """Open a stored session: for reading only, if another process holds it or it is a challenge."""
        live = cls(project, session, mode)
        if session.kind == "challenge":
            live.read_only = "This is the record of a challenge, and can only be read."
        else:
            try:
                await live.journal.hold()
            except SessionHeld as held:
                live.read_only = str(held)
        try:
            if live.read_only:
                await live.journal.load()
            elif model:  # stored once the server has accepted it, so that a typo does not stick
                live.journal.session = replace(live.session, model=model)
            await live._recall_last_run()
        except BaseException:
            live.journal.release()
            raise
        return live

    @property
    def session(self) -> SessionInfo:
        return self.journal.session

    @property
    def busy(self) -> bool:
        return self.journal.busy and not self._needs_repair

    @property
    def spend(self) -> dict[str, Usage]:
        return self.journal.spend

    async def send(self, text: str, *, attached: Entry | None = None) -> None:
        """Store a prompt and start a run, or let it wait for the next step of the one that is going.

        With `attached`, the prompt is a slash command, and the note is what the model gets from it.
        """
        if not text.strip():
            raise LocacError("The prompt is empty. Say what to audit.")
        if len(text) > MAX_PROMPT:
            raise LocacError(
                f"A prompt can have at most {MAX_PROMPT:,} characters; this one has {len(text):,}."
            )
        prompt = Entry("prompt", [log.text_block(text)], {"command": True} if attached else {})
        if not self.journal.line.length:
            await self.wait()  # the opening prompt has no inbox to wait in
        after_stop = self.stopper.requested
        async with self._starting:
            if self._closed:
                raise LocacError("This session was closed, so the prompt was not sent.")
            await self._require_writable()
            if not (self.journal.saved or self.session.title):
                await self.journal.amend(title=title_from(text))
            await self.journal.post(prompt, *([attached] if attached else []))
            if not self.journal.busy:
                self._start(self._audit)
            elif after_stop and self.stopper.requested:
                self._sent_after_stop = True

    async def note(self, entry: Entry) -> None:
        """Add a person's change, so that the model hears of it too."""
        async with self._starting:
            await self._require_writable()
            await self.journal.post(entry)

    async def work(self, job: Callable[[], Awaitable[T]]) -> T:
        """Do something other than a run, with the log to itself. Esc raises `Stopped` in it."""
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        async def keep_outcome() -> bool:
            try:
                outcome.set_result(await job())
            except (LocacError, Stopped) as error:
                outcome.set_exception(LocacError("Stopped.") if isinstance(error, Stopped) else error)
            return True

        async with self._starting:
            await self._require_writable()
            if self.journal.busy:
                raise LocacError("A run is going on. Wait for it to end, or stop it with Esc.")
            task = self._start(keep_outcome)
        either: list[asyncio.Future[Any]] = [outcome, task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        async with self._starting:  # by now the work has ended, or a prompt has taken its place
            ended = not (outcome.done() and self.busy)
        if ended:
            await asyncio.shield(task)  # so that the caller hears of a crash
        return outcome.result()

    def stop(self, reason: str = "stopped by the auditor") -> None:
        self._sent_after_stop = False
        self.stopper.stop(reason)

    async def wait(self) -> Run | None:
        """Until no work is going on. Returns how the last run ended."""
        if crash := await self._end_of_work():
            raise crash
        return self.last_run

    async def close(self, reason: str = "locac was closed") -> None:
        self.stop(reason)
        try:
            async with self._starting:  # a prompt that is being stored may yet start a run
                self._closed = True
                self.stop(reason)
            await self._end_of_work()  # `on_crash` has had any crash
        finally:
            self.journal.listener = lambda update: None
            self.journal.release()

    async def rename(self, title: str) -> None:
        await self.journal.amend(title=checked_title(title))

    def agent(self, journal: Journal | None = None, permissions: Permissions | None = None) -> "Agent":
        """With a fresh budget."""
        from locac_tui.agent.loop import Agent

        self.meter.used = Usage()
        project = self.project
        meter = self.meter if journal is None else Meter(self.meter.budget)
        return Agent(
            journal or self.journal,
            project.bench,
            project.provider,
            permissions or self.permissions,
            meter,
            self.stopper,
        )

    def progress(self, text: str) -> None:
        self.journal.emit(Progress(text))

    def target_lock(self) -> FileLock:
        """Runs share it and a restore takes it alone, across all of the target's databases."""
        return FileLock(self.project.locations.project / "runs.lock")

    async def keep_restores_out(self, lock: FileLock) -> None:
        """Take a share of `target_lock`, once any restore has ended."""
        with suppress(LocacError):  # where no lock can be made, no snapshot can, and so no restore
            await self.stopper.guard(lock.acquire(shared=True, patience=_RESTORE_PATIENCE))

    async def _end_of_work(self) -> BaseException | None:
        """Returns a crash, since `Task.result` would lose its traceback on a second call."""
        while self._task is not None and not self._task.done():
            await asyncio.wait([self._task])
        return self._task.exception() if self._task else None

    async def _require_writable(self) -> None:
        if self.read_only:
            raise LocacError(
                self.read_only + ("" if self.session.kind == "challenge" else " Fork it to go on.")
            )
        if self._needs_repair:
            await self.journal.repair()
            self.journal.busy = self._needs_repair = False

    def _start(self, job: Callable[[], Awaitable[bool]]) -> "asyncio.Task[None]":
        self.journal.busy, self.stopper, self._sent_after_stop = True, Stopper(), False
        self._task = asyncio.create_task(self._drive(job))
        self.journal.emit(Changed())
        return self._task

    async def _drive(self, job: Callable[[], Awaitable[bool]]) -> None:
        """`job` says whether a prompt that arrived meanwhile may start another run."""
        try:
            while await self._more_to_answer(await job()):
                job = self._audit
        except LocacError as error:
            # The store failed, so the log may be unbalanced until a write works again.
            self.journal.busy = self._needs_repair = True
            self.last_run = Run("failed", str(error))
            self.journal.emit(DraftDropped())
            self.journal.emit(Notice(str(error), "error"))
        except Exception as error:
            self.on_crash(error)
            raise
        finally:
            self.journal.emit(Changed())

    async def _more_to_answer(self, may_go_on: bool) -> bool:
        """A stop holds back the prompts that were waiting, but not one that is sent after it."""
        async with self._starting:
            if self._sent_after_stop:
                self.stopper, self._sent_after_stop = Stopper(), False
                return True
            waiting = self.journal.prompted
            if not await self.journal.settle(unless_prompted=may_go_on and not self.stopper.requested):
                return True
            if waiting:
                self.journal.emit(Notice("Your waiting message is kept, unanswered. Send a prompt to go on."))
            return False

    async def _audit(self) -> bool:
        journal, lock = self.journal, self.target_lock()
        commit = await asyncio.to_thread(head_commit, self.project.locations.target)
        await journal.record("run_start", model=self.session.model, mode=self.permissions.mode, commit=commit)
        try:
            with suppress(Stopped):  # the run sees the stop too, and ends as interrupted
                await self._before_run(lock)
            run = await self.agent().run()
        finally:
            lock.release()
        await journal.record("run_end", status=run.status, reason=run.reason)
        self.last_run = run
        return run.status == "finished"

    async def _before_run(self, lock: FileLock) -> None:
        from locac_tui.service.files import tell_of_drift
        from locac_tui.service.other_stores import leave_marker

        await preload_agent()
        leave_marker(self.project.locations)
        await self.keep_restores_out(lock)
        await tell_of_drift(self)

    async def _recall_last_run(self) -> None:
        line = self.journal.line
        self.last_run = await self.project.repository.last_run(line)
        for reply in await line.latest("reply"):
            self.meter.context, self.meter.window = reply.measured or 0, reply.meta.get("window", 0)
            for compaction in await line.latest("compaction", start=reply.seq):
                self.meter.context = compaction.meta.get("context", 0)


async def preload_agent() -> None:
    """In a thread, since the tools take a tenth of a second to import."""
    if "locac_tui.agent.loop" not in sys.modules:
        await asyncio.to_thread(import_module, "locac_tui.agent.loop")
