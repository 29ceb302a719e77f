"""The screen that shows a session. Every slash command receives it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen

from locac_tui.core import updates
from locac_tui.core.choices import is_worse
from locac_tui.core.errors import LocacError
from locac_tui.core.events import RunEnd
from locac_tui.core.model import ProviderError
from locac_tui.core.session import Run
from locac_tui.core.text import listing, one_line, plural, visible
from locac_tui.core.updates import Approval, Decision
from locac_tui.service.names import name_of, root_and_branch
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session
from locac_tui.ui.internals import TerminalApp
from locac_tui.ui.prompt import Menu, Prompt
from locac_tui.ui.render.lines import ACCENT, Line, paragraph, word
from locac_tui.ui.status import ActivityBar, InfoBar, Panel, TitleBar
from locac_tui.ui.transcript.view import Transcript
from locac_tui.ui.welcome import branch_marks, lacks_key, opening_notices, run_notice, welcome

if TYPE_CHECKING:
    from locac_tui.demo.tour import Tour
    from locac_tui.review.plan import ScanOptions
    from locac_tui.scans.scan import Scan
    from locac_tui.ui.approval import ApprovalDock, Waiting

Job = Callable[[], Awaitable[None]]

_SAVE_TITLE = "\x1b[22;2t"
_RESTORE_TITLE = "\x1b[23;2t"


def how_to_go_on(scan: "Scan | None") -> str:
    if scan is None:
        return "Finished work is kept, and its command goes on with what is left."
    return f"Finished {scan.plan.kind.part}s are kept, and {scan.board.command} goes on with what is left."


def scan_lines(scan: "Scan") -> list[Line]:
    """What a question that would stop the scan says of it."""
    board = scan.board
    done = f" ({board.counts['done']:,} of {plural(len(board.parts), board.kind.part)} done)"
    return [
        [("● ", ACCENT), (f"A {board.kind.job} is running", "bold"), (done, "dim")],
        *paragraph(how_to_go_on(scan)),
    ]


class Pending(Struct, frozen=True):
    """A new fork that waits for Enter or a prompt."""

    attempts: int
    hint: str  # what Enter on the empty prompt does; "" if it needs a prompt

    @classmethod
    def at(cls, step: str, attempts: int = 1) -> "Pending":
        """Enter runs the step of that number again, or with none goes on."""
        what = f"runs step {step} again" if step else "goes on from here"
        each = f", in {attempts} attempts side by side" if attempts > 1 else ""
        return cls(attempts, f"Enter {what}{each}. Or type a hint first.")


class Shell(Screen[None]):
    app: TerminalApp

    def __init__(self, project: Project, session: Session, tour: "Tour | None") -> None:
        super().__init__()
        self.project = project
        self.session = session
        self.forked_from = ""  # the session that the one on screen was just forked from
        self.transcript = Transcript()
        self.panel = Panel(project, session)
        self.info_bar = InfoBar(project, session)
        self._activity = ActivityBar(project, session)
        self._title_bar = TitleBar(project, session)
        self._sheets = (self._title_bar, self.panel, self._activity, self.info_bar)
        self.menu = Menu(project.paths)
        self.prompt = Prompt(self.menu, project.past_prompts)
        self.takes_keys = asyncio.Event()
        self._tour = tour
        self._jobs: asyncio.Queue[Job] = asyncio.Queue()
        self._unsubscribe: Callable[[], object] = lambda: None
        self.asks_to_quit = False
        self.lacks_credential = lacks_key(project)  # A run then waits for the check of the credential.
        self._pending: Pending | None = None
        self.is_credential_checked = False
        self.told_of_head = ""  # the commit to which the auditor has been told that HEAD moved
        self._syncing = False
        self._terminal_title = ""
        self._approvals: list[tuple[Session, Waiting]] = []  # of every session, oldest first
        self.dock: ApprovalDock | None = None  # mounted for the first approval
        self.scan: Scan | None = None  # the latest that was started here
        self.verifies_changes = False  # It is set by `--verify`.
        self.scan_options: ScanOptions | None = tour.scan_options if tour else None
        self._scan_warnings: set[str] = set()
        self._scan_at_work = ""  # the session whose run is a scan, until that run's end is told
        self._mode = session.permissions.mode  # the auditor's, which a visit to a worker must not change

    def compose(self) -> ComposeResult:
        yield self._title_bar
        yield Horizontal(self.transcript, self.panel, id="body")
        yield from (self._activity, self.menu, self.prompt, self.info_bar)

    async def on_mount(self) -> None:
        self.set_focus(self.prompt)
        self.takes_keys.set()
        # An update comes from its session's task, where Textual may not know of the app.
        context = copy_context()
        self.project.subscribe(lambda update: context.copy().run(self._hear_of_others, update))
        await self.show(self.session)
        await self._reporting(self.take_up_retry)

    def on_unmount(self) -> None:
        if self._terminal_title:
            self.app.write_to_terminal(_RESTORE_TITLE)

    def on_resize(self) -> None:
        self.panel.sync()
        if self.dock:
            self.dock.fit()

    async def show(self, session: Session) -> None:
        self._unsubscribe()
        if not self.session.info.profile.folded:
            self._mode = self.session.permissions.mode
        elif not (session.info.profile.folded or session.busy):
            session.permissions.mode = self._mode
        self.session = session
        self.forked_from = ""
        self._activity.progress = ""
        self.pending = None
        self._title_bar.names = []
        self._unsubscribe = session.subscribe(self._show_update)
        session.permissions.approver = partial(self._approve, session)
        for sheet in self._sheets:
            sheet.session = session
        self.show_welcome()
        self._dock_next_approval()
        self._sync()
        await self.transcript.show(session, marks=branch_marks(session))
        await self._name_the_session()
        for notice in () if session.busy else opening_notices(session):
            self.say(notice.text, notice.level)
        if (scan := session.state.scan) and not (scan.finished or session.busy or session.read_only):
            self.say(f"This session's work did not end. {how_to_go_on(None)}", "warning")

    def show_welcome(self) -> None:
        self.transcript.placeholder = welcome(
            self.project, self.session, is_credential_checked=self.is_credential_checked
        )

    @property
    def running_scan(self) -> "Scan | None":
        scan = self.scan
        return scan if scan and scan.phase != "ended" and scan.session.busy else None

    @property
    def is_demo(self) -> bool:
        return self._tour is not None

    @property
    def home_session(self) -> Session:
        """The one on screen, or for a worker that of its scan."""
        return self.scan.session if self.scan and self.session.info.profile.folded else self.session

    @property
    def must_ask_to_quit(self) -> bool:
        return bool(self.project.unsaved or self.project.behind or self.running_scan)

    def but_for_the_scan(self, sessions: list[Session]) -> list[Session]:
        """A scan is spoken of as one thing, however many sessions it runs."""
        own = scan.session if (scan := self.running_scan) else None
        return [each for each in sessions if each is not own and not (own and each.info.profile.folded)]

    def began_scan(self, scan: "Scan") -> None:
        self.scan = scan
        self.pending = None
        self._scan_at_work = scan.session.info.id
        self._scan_warnings.clear()

    def show_scan_progress(self, text: str) -> None:
        self._activity.scan_progress = text
        self._sync_soon()

    def say(self, text: str, level: updates.Level = "info") -> None:
        self.transcript.notice(text, level)
        self._sync_soon()

    def enqueue(self, job: Job) -> None:
        """Jobs run in the order given, so a prompt typed after a switch goes to the new session."""
        self._jobs.put_nowait(job)

    async def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        """Start a long command in the background, so that new prompts still reach the inbox."""
        worker = self.run_worker(self._reporting(lambda: work), group="background")
        while not (worker.is_finished or self.session.busy):
            await asyncio.sleep(0.005)

    @contextmanager
    def doing(self, text: str) -> Iterator[None]:
        self._show_update(updates.Progress(text))
        try:
            yield
        finally:
            self._show_update(updates.Progress(""))

    async def may_stop(self) -> bool:
        """Return True once no session is running. Runs are stopped only if the auditor agrees."""
        from locac_tui.ui.confirmation import confirm

        if running := self.project.running:
            kept = self.project.unsaved or "All that is done is kept, and /retry goes on with it later."
            text = [*await self._running_lines(running), *paragraph(kept)]
            many = len(running) > 1
            question = "Stop the runs?" if many else "Stop the run?"
            if not await confirm(self.app, question, text, "stop", "let them run" if many else "let it run"):
                return False
            await self.project.stop_all()
        return True

    async def leave(self) -> None:
        """Quit. The auditor is asked if that would lose work that is not saved, or stop runs that are out of sight."""
        from locac_tui.ui.confirmation import confirm

        unsaved = self.project.unsaved
        if self.must_ask_to_quit:
            self.asks_to_quit = True
            self.prompt.mid_sentence = False
            question = "Quit, with work not saved?" if unsaved else "Quit, and stop what is running?"
            text = await self._running_lines(self.project.running)
            if unsaved or not self.running_scan:
                text += paragraph(unsaved or "All that is done is kept.")
            try:
                if not await confirm(self.app, question, text, "quit", "stay"):
                    return self.say(unsaved, "warning") if unsaved else None
            finally:
                self.asks_to_quit = False
        return self.app.exit(0)

    async def _running_lines(self, running: list[Session]) -> list[Line]:
        lines: list[Line] = [
            [
                ("● ", ACCENT),
                (f"{each.info.short_id} ", "dim"),
                word(await name_of(self.project, each.info)),
                (" is running", "dim"),
            ]
            for each in self.but_for_the_scan(running)
        ]
        if scan := self.running_scan:
            lines += scan_lines(scan)
        return lines

    def awaiting_approval(self) -> list[Session]:
        return [session for session, _ in self._approvals]

    async def _name_the_session(self) -> None:
        session = self.session
        with suppress(LocacError):  # the header keeps what it last read
            names = await root_and_branch(self.project, session)
            if session is self.session:
                self._title_bar.names = names
                self._title_bar.sync()

    async def take_up_retry(self) -> None:
        """A fork that has not run yet waits as it did when it was made, for one attempt."""
        session = self.session
        info = self.session.info
        if not info.parent or session.last_run or session.read_only or session.busy:
            return
        if info.profile.delegated:
            return
        if await session.has_own_steps():
            return
        steps = [each.retried for each in await self.project.overviews(only=[info.id]) if each.retried]
        if steps and steps[0].kind == "reply":
            parent = await self.project.view(await self.project.resolve(info.parent))
            last = min(seq for seq in [*await parent.steps(), parent.length - 1] if seq > info.boundary)
            self.pending = Pending.at((await parent.step_at(last)).number)
        elif session.length and not (
            await session.ends_with_answer() or (steps and steps[0].kind == "prompt")
        ):
            self.pending = Pending.at("")
        else:
            self.pending = Pending(1, "")
            self.prompt.hint = (
                "This fork has not run yet. Type its prompt, or find an earlier one with ctrl+r."
            )

    def tell_of_running(self) -> None:
        """After a switch: what goes on out of sight, and what that means here."""
        if self.session.info.profile.folded and not self.session.read_only:
            self.say(
                "This is a worker. Type to steer it, or /fork it from any step. F3 leads back to the board.",
                "hint",
            )
        elif (scan := self.running_scan) and scan.session is not self.session:
            self.say(f"The {scan.plan.kind.job} goes on in the background. F3 shows its board.")
        if behind := self.but_for_the_scan(self.project.behind):
            said = f"{plural(len(behind), 'run goes', 'runs go')} on in the background. /tree shows and stops them."
            barred = self.session.permissions.barred and self.session.permissions.mode != "read-only"
            self.say(
                f"{said} This session is read-only for now: {self.session.permissions.barred}."
                if barred
                else said
            )

    async def require_credential(self) -> None:
        """Refuse to start a run if there is no credential, so that a prompt stays in the editor."""
        if self.lacks_credential:
            try:
                await self.project.provider.ready()
            except ProviderError as error:
                raise LocacError(f"Nothing was sent. {error}") from None
            self.lacks_credential = False

    @property
    def pending(self) -> Pending | None:
        return self._pending

    @pending.setter
    def pending(self, pending: Pending | None) -> None:
        self._pending = pending
        self.prompt.hint = pending.hint if pending else ""

    async def start(self, text: str) -> None:
        """Send a prompt, or with none go on, in as many attempts as are pending."""
        await self.require_credential()
        attempts = self.pending.attempts if self.pending else 1
        self.pending = None
        self.forked_from = ""
        if attempts > 1:
            await self.project.attempt(self.session, attempts, text)
            self.say(
                f"{attempts} attempts run side by side, on one budget. /tree shows them, and /compare lines them up.",
                "hint",
            )
        else:
            await (self.session.send(text) if text else self.session.go_on())

    def note_use(self, done: str) -> None:
        if self._tour and (hint := self._tour.hint_after(done, self.session)):
            self.say(hint, "hint")
            if (draft := self._tour.draft_in_place_of(self.prompt.text)) != self.prompt.text:
                self.prompt.put(draft)

    async def _approve(self, session: Session, approval: Approval) -> Decision:
        from locac_tui.ui.approval import ApprovalDock, Waiting

        if self.dock is None:
            self.dock = ApprovalDock(self.prompt)
            self.dock.display = False
            self.mount(self.dock, before=self.menu)
        waiting = Waiting(approval, asyncio.get_running_loop().create_future())
        self._approvals.append((session, waiting))
        self._dock_next_approval()
        self._ring()
        if session is not self.session:
            self.say(f"Session {session.info.short_id} needs your approval. /tree leads there.", "warning")
        try:
            return await waiting.decision
        finally:
            self._approvals.remove((session, waiting))
            self._dock_next_approval()

    def _dock_next_approval(self) -> None:
        """Only the session on screen is docked. The approvals of others wait until theirs is shown."""
        if self.dock and self.is_attached:
            waiting = next((each for session, each in self._approvals if session is self.session), None)
            self._activity.approving = waiting is not None
            self.info_bar.approvals_elsewhere = sum(
                session is not self.session for session, _ in self._approvals
            )
            self.dock.show(waiting)
            self._sync_soon()

    def on_text_area_changed(self) -> None:
        if self.dock:
            self.dock.sync()

    def on_descendant_focus(self) -> None:
        if self.dock:
            self.call_after_refresh(self.dock.sync)

    def _ring(self) -> None:
        if self.project.settings.bell and self.app.has_terminal:
            self.app.bell()

    async def run_jobs(self) -> None:
        while True:
            await self._reporting(await self._jobs.get())
            await self._name_the_session()  # a first prompt, more attempts or a new title may have changed it
            self._sync_soon()

    async def _reporting(self, job: Job) -> None:
        try:
            await job()
        except LocacError as error:
            self.say(str(error), "error")

    def _show_update(self, update: updates.Update) -> None:
        if not self.is_attached:
            return None
        transcript = self.transcript
        match update:
            case updates.Delta(channel, text):
                return transcript.stream(channel, text)
            case updates.ToolOutput(call, text):
                return transcript.tool_output(call, text)
            case updates.Stored(entry):
                transcript.append(entry)
                if entry.seq == 0 and entry.kind == "note":  # a command, which ends after its job
                    self.enqueue(self._name_the_session)
            case updates.ToolStarted(call):
                transcript.tool_started(call)
            case updates.DraftDropped():
                transcript.discard_draft()
            case updates.Notice(text, "warning") if update.session == self._scan_at_work:
                if text not in self._scan_warnings:  # every worker would give the same one
                    self._scan_warnings.add(text)
                    transcript.notice(text, "warning")
            case updates.Notice(text, level):
                transcript.notice(text, level)
            case updates.Progress(text):
                self._activity.progress = text
            case updates.Recorded(RunEnd(status, reason)):
                self._run_ended(Run(status, reason))
            case updates.Crashed(error):
                self.app.crash(error)
        return self._sync_soon()

    def _hear_of_others(self, update: updates.Update) -> None:
        if (
            isinstance(update, updates.Delta)
            or not self.is_attached
            or update.session == self.session.info.id
        ):
            return
        behind = (
            each for each in self.project.behind if not (self._scan_at_work and each.info.profile.folded)
        )
        other = next((each for each in behind if each.info.id == update.session), None)
        match update:
            case updates.Recorded(RunEnd(status, reason)) if other:
                self.run_worker(self._tell_of_end(other, Run(status, reason)), group="background")
            case updates.Notice(text, "error") if other:
                self.say(f"Session {other.info.short_id}: {text}", "error")
            case updates.Crashed(error):
                self.app.crash(error)
            case updates.Changed():
                self._sync_soon()

    async def _tell_of_end(self, session: Session, run: Run) -> None:
        if session.info.id == self._scan_at_work:
            return self._scan_ended(session, run)
        gained = sum(flaw.counts for flaw in await session.flaws_gained())
        name = one_line(await name_of(self.project, session.info), 60)
        said = f"{session.info.short_id} ({name}) {run.status}, with {plural(gained, 'flaw')} of its own."
        if rerated := [
            f"{'raised' if is_worse(now.severity, was.severity) else 'lowered'} {now.name} "
            f"from {was.severity} to {now.severity}"
            for was, now in await session.rerated()
        ]:
            said += f" It {listing(rerated, 5)}."
        self.say(
            f"In the background: {said} {run.reason}".strip(),
            "info" if run.status == "finished" else "warning",
        )
        if run.status != "interrupted":
            self._ring()
        return None

    def _scan_ended(self, session: Session, run: Run) -> None:
        self._scan_at_work = ""
        self.run_worker(self._reporting(partial(self._tell_how_scan_ended, session, run)), group="background")

    async def _tell_how_scan_ended(self, session: Session, run: Run) -> None:
        digest = "" if session is self.session else f" /resume {session.info.short_id} has its digest."
        what = self.scan.plan.kind.job if self.scan else "scan"
        if run.status != "finished":
            said = f"{what.capitalize()} {run.status}: {run.reason.rstrip('.')}. {how_to_go_on(self.scan)}{digest}"
            self.say(said, "error" if run.status == "failed" else "warning")
        elif await session.gaps():
            undone = self.scan and any(part.gap for part in self.scan.board.parts)
            again = f" {how_to_go_on(self.scan)}" if undone else ""
            self.say(f"The {what} has ended, incomplete. F3 shows its board.{again}{digest}", "warning")
        else:
            self.say(f"The {what} has ended. /findings lists the flaws, and F3 shows its board.{digest}")
        if run.status != "interrupted":
            self._ring()

    def _run_ended(self, run: Run) -> None:
        from locac_tui.core.refusals import refusal_line

        self.transcript.clear_live()
        if self.session.info.id == self._scan_at_work:
            return self._scan_ended(self.session, run)
        if notice := run_notice(run):
            self.say(notice.text, notice.level)
        if refused := [refusal_line(each) for each in self.session.state.open_refusals if not each.origin]:
            self.say(
                f"The audit is incomplete. Refused, and not on record: {listing(refused, 5, '; ')}", "warning"
            )
        if self.session.info.profile.folded and self._scan_at_work:
            return None
        if run.status != "interrupted":
            self._ring()
        return self.note_use("run" if run.status == "finished" and self.session.info.parent else "")

    def _sync_soon(self) -> None:
        if not self._syncing:
            self._syncing = True
            self.set_timer(0.03, self._sync)

    def _sync(self) -> None:
        self._syncing = False
        scan = self.running_scan
        self._activity.is_scan = scan is not None and scan.session is self.session
        self.info_bar.scan_spend = scan.spend if scan and scan.session is self.session else None
        self.info_bar.job_elsewhere = ""
        if scan is not None and scan.session is not self.session:
            self.info_bar.job_elsewhere = scan.plan.kind.doing
        self.info_bar.behind = len(self.but_for_the_scan(self.project.behind))
        for sheet in self._sheets:
            sheet.sync()
        session = self.session
        self.prompt.sync(
            busy=session.busy, approving=self._activity.approving, can_take_back=session.can_take_back
        )
        idle = session.last_run.status if session.last_run else "ready"
        state = "approval needed" if self._approvals else "working" if self.project.running else idle
        title = visible(one_line(f"locac: {state} · {self.project.locations.target_name}", 80))
        if title != self._terminal_title and self.app.has_terminal:
            self.app.write_to_terminal(f"{'' if self._terminal_title else _SAVE_TITLE}\x1b]2;{title}\x07")
            self._terminal_title = title
