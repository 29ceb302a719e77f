"""The main screen: it shows the live session, and hands what is typed to it or to a command."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen

from locac_tui.domain import updates
from locac_tui.domain.errors import LocacError
from locac_tui.domain.session import Run
from locac_tui.service import completion
from locac_tui.service.session import Session
from locac_tui.ui import welcome
from locac_tui.ui.commands import parse_command
from locac_tui.ui.prompt import Menu, Prompt
from locac_tui.ui.status import ActivityBar, InfoBar, Panel, TitleBar
from locac_tui.ui.transcript.view import Transcript

if TYPE_CHECKING:
    from locac_tui.ui.app import LocacApp

Job = Callable[[], Awaitable[None]]


class MainScreen(Screen[None]):
    app: "LocacApp"
    AUTO_FOCUS = "#prompt"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "escape", "Close what is open, or stop the run"),
        Binding("tab", "swap_focus", "Move between the prompt and the transcript"),
        Binding("shift+tab", "swap_focus"),
        Binding("ctrl+f", "find", "Find in the whole transcript", priority=True),
        Binding("ctrl+p", "commands", "List the commands"),
        Binding("ctrl+c", "interrupt", "Copy, stop the run or clear the prompt"),
        Binding("f1", "command('/help')", "Help"),
        Binding("f2", "panel", "Show or hide the findings and the plan"),
    ]

    def __init__(self, live: Session) -> None:
        super().__init__()
        self.live = live
        self.forked_from = ""  # the session that the live one was just forked from
        self.transcript, self.info, self._activity, self._panel = (
            Transcript(),
            InfoBar(live),
            ActivityBar(live),
            Panel(live),
        )
        self._sheets = (TitleBar(live), self._panel, self._activity, self.info)
        self._menu = Menu(partial(completion.paths, live.project))
        self.prompt = Prompt(self._menu, partial(completion.past_prompts, live.project))
        self._jobs: asyncio.Queue[Job] = asyncio.Queue()
        self._syncing = False
        self.takes_keys = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield self._sheets[0]
        yield Horizontal(self.transcript, self._panel, id="body")
        yield from (self._activity, self._menu, self.prompt, self.info)

    async def on_mount(self) -> None:
        self.set_focus(self.prompt)
        self.takes_keys.set()
        await self.show(self.live)
        self.run_worker(self._work_off_jobs(), group="jobs")

    async def show(self, live: Session) -> None:
        """Make `live` the session on screen. The one before is no longer heard."""
        self.live, self.forked_from, self._activity.progress = live, "", ""
        live.journal.listener = partial(self._hear, live)
        live.permissions.approver, live.on_crash = self.app.approve, self.app.crash
        for sheet in self._sheets:
            sheet.live = live
        self.transcript.placeholder = welcome.welcome(live)
        self._sync()
        await self.transcript.show(live.journal.line, marks=welcome.branch_marks(live))
        for notice in welcome.opening_notices(live):
            self.say(*notice)

    def say(self, text: str, level: updates.Level = "info") -> None:
        self.transcript.notice(text, level)
        self._sync_soon()

    def enqueue(self, job: Job) -> None:
        """Jobs run in the order given, so a prompt typed after a switch goes to the new session."""
        self._jobs.put_nowait(job)

    async def handle(self, text: str) -> None:
        """Run a slash command or send a prompt. If it is refused, the text is not lost."""
        self.transcript.follow()
        try:
            if self.live.read_only:
                from locac_tui.ui.switch import take_over

                await take_over(self)
            if parsed := parse_command(text):
                command, argument = parsed
                await command.handler(self, argument)
                self.note_use(command.name)
            else:
                await self.app.require_credential()
                self.forked_from = ""
                await self.live.send(text)
        except LocacError:
            if not self.prompt.text and not (
                text.startswith("/") and len(text) < 60
            ):  # Up brings a short command back
                self.prompt.put(text)
            raise

    async def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        """For a long command, so that what is typed meanwhile reaches the inbox. Returns once it has begun."""
        worker = self.run_worker(self._reporting(lambda: work), group="background")
        while not (worker.is_finished or self.live.busy):
            await asyncio.sleep(0.005)

    @contextmanager
    def doing(self, text: str) -> Iterator[None]:
        self._hear(self.live, updates.Progress(text))
        try:
            yield
        finally:
            self._hear(self.live, updates.Progress(""))

    def note_use(self, step: str) -> None:
        if self.app.tour is not None:
            self.app.tour.took(step, self)

    async def _work_off_jobs(self) -> None:
        while True:
            await self._reporting(await self._jobs.get())
            self._sync_soon()

    async def _reporting(self, job: Job) -> None:
        try:
            await job()
        except LocacError as error:
            self.say(str(error), "error")

    def _hear(self, source: Session, update: updates.Update) -> None:
        if source is not self.live or not self.is_attached:
            return None
        transcript = self.transcript
        match update:
            case updates.Delta(channel, text):
                return transcript.stream(channel, text)
            case updates.ToolOutput(call, text):
                return transcript.tool_output(call, text)
            case updates.Stored(entry):
                transcript.append(entry)
            case updates.ToolStarted(call):
                transcript.tool_started(call)
            case updates.DraftDropped():
                transcript.discard_draft()
            case updates.Notice(text, level):
                transcript.notice(text, level)
            case updates.Progress(text):
                self._activity.progress = text
            case updates.Recorded(event) if event.kind == "run_end":
                self._run_ended(Run(event.data["status"], event.data["reason"]))
        return self._sync_soon()

    def _run_ended(self, run: Run) -> None:
        self.transcript.clear_live()
        if notice := welcome.run_notice(run):
            self.say(*notice)
        if run.status != "interrupted":
            self.app.ring()
        self.note_use("run" if run.status == "finished" and self.live.session.parent else "")

    def _sync_soon(self) -> None:
        if not self._syncing:
            self._syncing = True
            self.set_timer(0.03, self._sync)

    def _sync(self) -> None:
        self._syncing = False
        for sheet in self._sheets:
            sheet.sync()
        self.app.show_state()

    def on_resize(self) -> None:
        self._panel.sync()

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        self.action_command(event.text)

    def on_prompt_passed(self, event: Prompt.Passed) -> None:
        transcript = self.transcript
        {
            "pageup": transcript.page_up,
            "pagedown": transcript.page_down,
            "end": transcript.follow,
            "ctrl+c": self.action_interrupt,
        }[event.key]()

    def on_row_list_pointed(self, event: Menu.Pointed) -> None:
        self._menu.point(event.index)
        if event.chosen:
            self.prompt.accept_choice(run=True)

    def on_panel_clicked(self) -> None:
        self.action_command("/findings")

    def on_transcript_fork_requested(self, event: Transcript.ForkRequested) -> None:
        from locac_tui.ui.switch import fork_at

        self.prompt.focus()
        self.enqueue(partial(fork_at, self, event.seq, retry_prompt=True))

    def on_paste(self, event: events.Paste) -> None:
        if self.transcript.has_focus:
            self.set_focus(self.prompt)
            self.prompt.post_message(events.Paste(event.text))

    def action_command(self, text: str) -> None:
        self.enqueue(partial(self.handle, text))

    def action_commands(self) -> None:
        from locac_tui.ui.help import pick_command

        self.enqueue(partial(pick_command, self))

    def action_escape(self) -> None:
        if self.live.busy and not self.transcript.has_focus:
            self.live.stop()
            self._sync()
        self.transcript.clear_find()
        self.clear_selection()
        self.set_focus(self.prompt)

    def action_interrupt(self) -> None:
        if selected := self.get_selected_text():
            self.app.copy_to_clipboard(selected)
            self.clear_selection()
            self.notify("Copied the selection.", markup=False)
        elif self.live.busy:
            self.live.stop()
        elif self.prompt.text:
            self.prompt.put("")
        else:
            self.notify("ctrl+q quits. Everything is already saved.", markup=False)

    def action_swap_focus(self) -> None:
        self.set_focus(
            self.transcript if self.prompt.has_focus and self.live.journal.line.length else self.prompt
        )

    def action_panel(self) -> None:
        self._panel.toggle()

    async def action_find(self) -> None:
        """Its keys have priority, so the app awaits this, and what is typed next reaches the bar."""
        from locac_tui.ui.transcript.findbar import FindBar

        if not (bars := self.query(FindBar)):
            await self.mount(FindBar(self.transcript, self.prompt), before=self.prompt)
        bars.focus()
