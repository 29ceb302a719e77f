"""The main screen, which handles keys and submitted text."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Review
from locac_tui.core.model import ProviderError
from locac_tui.core.updates import Notice
from locac_tui.sessions.runner import preload_agent
from locac_tui.system.lexing import load_lexer
from locac_tui.ui.commands import COMMANDS, parse_command
from locac_tui.ui.prompt import Menu, Prompt, as_prompt
from locac_tui.ui.shell import Shell
from locac_tui.ui.transcript.view import Transcript
from locac_tui.ui.welcome import DEMO_OFFER

_ASKS_FOR_HELP = re.compile(r"/([A-Za-z]+) +--help *")
WARM_UP_DELAY = 0.15  # lets the first keys through before the imports compete for the interpreter


class MainScreen(Shell):
    AUTO_FOCUS = "#prompt"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "escape", "Close what is open, or stop the run"),
        Binding("tab", "swap_focus", "Move between the prompt and the transcript"),
        Binding("shift+tab", "swap_focus"),
        Binding("ctrl+f", "find", "Find in the whole transcript", priority=True),
        Binding("ctrl+p", "commands", "List the commands"),
        Binding("ctrl+c", "interrupt", "Copy, stop the run or clear the prompt"),
        Binding("f1", "command('/help')", "Help"),
        Binding("f2", "panel", "Show or hide the flaws and the plan"),
        Binding("f3", "board", "Show the scan's board"),
    ]
    opens_with_command = ""
    opens_with_change: Review | None = None

    def begin(self, prompt: str, notices: Sequence[Notice]) -> None:
        """Called after the first paint. Jobs wait until now, since they may open dialogs."""
        self.run_worker(self.run_jobs(), group="jobs")
        for notice in notices:
            self.say(notice.text, notice.level)
        self.note_use("")
        if self.opens_with_command:
            self.action_command(f"{self.opens_with_command} {prompt}")
        elif prompt:
            self.enqueue(partial(self._send_first_prompt, prompt))
        self.set_timer(
            WARM_UP_DELAY, lambda: self.run_worker(self._warm_up(prompted=bool(prompt)), group="warm-up")
        )

    async def _send_first_prompt(self, prompt: str) -> None:
        try:
            if not (
                self.opens_with_change and await self._offered_to_workers(self.opens_with_change, prompt)
            ):
                await self.session.send(prompt)
        except LocacError:
            self.prompt.put(as_prompt(prompt))
            raise

    async def _offered_to_workers(self, change: Review, prompt: str) -> bool:
        """If there is no plan, for whatever reason, the session reviews the change from its next prompt on."""
        from locac_tui.ui.scan.commands import propose_change

        plan = None
        try:
            await self.project.provider.ready()
            plan = await self.project.scans.plan_change(
                change, prompt, self.session, verify=self.verifies_changes
            )
        finally:
            if not plan:
                await self.session.review(change)
        if plan:
            await propose_change(self, plan)
        return plan is not None

    async def _warm_up(self, *, prompted: bool) -> None:
        """Load all that the first paint did not need."""
        session = self.session
        self.run_worker(self._check_credential(prompted=prompted), group="credential")
        await preload_agent()
        self.info_bar.sandboxed = await self.project.has_sandbox()
        self.info_bar.sync()
        await asyncio.to_thread(import_module, "locac_tui.ui.branches.commands")
        await asyncio.to_thread(import_module, "locac_tui.ui.findings.commands")
        with suppress(LocacError):  # `/findings` will say what is wrong
            if flaws := await self.project.register.flaws():  # It opens on the code of the worst.
                await asyncio.to_thread(load_lexer, flaws[0].finding.citation.path)
        self.panel.is_warm = True
        self.panel.sync()
        at_rest = session.saved and not (session.read_only or prompted or session.busy)
        if (
            at_rest
            and (drift := await session.files.drift())
            and self.session is session
            and not session.busy
        ):
            self.say(f"{drift}.", "warning")

    async def _check_credential(self, *, prompted: bool) -> None:
        session = self.session
        try:
            await self.project.provider.ready()
        except ProviderError as error:
            self.lacks_credential = True
            # A prompt that is already on its way fails with the same words.
            self.say(DEMO_OFFER if prompted or session.busy else f"{error}\n{DEMO_OFFER}", "warning")
        self.is_credential_checked = True
        self.show_welcome()

    async def handle(self, text: str) -> None:
        """Run a slash command or send a prompt. If it is refused, the text is not lost."""
        self.transcript.follow()
        try:
            if self.session.read_only:
                from locac_tui.ui.switch import take_over

                await take_over(self)
            if text.startswith("!"):
                await import_module("locac_tui.ui.own_commands").run(self, text[1:])
            elif asked := _ASKS_FOR_HELP.fullmatch(text):
                await import_module("locac_tui.ui.help").help(self, asked[1])
            elif parsed := parse_command(text):
                command, argument = parsed
                if command.name == "retry" and not argument and await self._went_on_with_workers():
                    return
                await getattr(import_module(f"locac_tui.ui.{command.module}"), command.name)(self, argument)
                self.note_use(command.name)
            elif text or self.pending:  # a second Enter finds the first one's run
                await self.start(text)
        except LocacError:
            # Up brings a short command back.
            if not self.prompt.text and not (text.startswith("/") and len(text) < 60):
                self.prompt.put(text)
            raise

    async def _went_on_with_workers(self) -> bool:
        """Plan the rest of the scan or the large review with which the session ends, if it does."""
        from locac_tui.scans.going_on import ends_with_unfinished_scan, retest_to_go_on, review_to_go_on

        if self.session.busy or self.pending:
            return False
        if (focus := await retest_to_go_on(self.session)) is not None:
            await import_module("locac_tui.ui.retest.commands").retest(self, focus)
            self.note_use("retest")
            return True
        if review := await review_to_go_on(self.session):
            await import_module("locac_tui.ui.review").review_since(self, *review)
        elif await ends_with_unfinished_scan(self.session):
            await import_module("locac_tui.ui.scan.commands").scan(self, "")
        else:
            return False
        self.note_use("review" if review else "scan")
        return True

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        if event.text or (self.pending and self.pending.hint):
            self.action_command(event.text)

    def on_prompt_passed(self, event: Prompt.Passed) -> None:
        transcript = self.transcript
        actions: dict[str, Callable[[], None]] = {
            "pageup": transcript.page_up,
            "pagedown": transcript.page_down,
            "end": transcript.follow,
            "ctrl+c": self.action_interrupt,
            "ctrl+g": partial(self._on_draft, "edit"),
            "ctrl+r": partial(self._on_draft, "recall"),
            "alt+up": partial(self._on_draft, "take_back"),
        }
        actions[event.key]()

    def _on_draft(self, action: str) -> None:
        self.enqueue(partial(getattr(import_module("locac_tui.ui.draft"), action), self))

    def on_row_list_pointed(self, event: Menu.Pointed) -> None:
        self.menu.point(event.index)
        if event.chosen:
            self.prompt.accept_choice(run=True)

    def on_panel_clicked(self) -> None:
        self.action_command("/findings")

    def on_transcript_fork_requested(self, event: Transcript.ForkRequested) -> None:
        from locac_tui.ui.retry import retry_step

        self.prompt.focus()

        async def job() -> None:
            await retry_step(self, event.seq)

        self.enqueue(job)

    def on_transcript_places_requested(self, event: Transcript.PlacesRequested) -> None:
        async def job() -> None:
            from locac_tui.ui.code.commands import visit_written

            await visit_written(self, event.written, event.seq)

        if event.clicked:  # the click took the focus, though it was meant only for the link
            self.prompt.focus()
        self.enqueue(job)

    def on_paste(self, event: events.Paste) -> None:
        if self.transcript.has_focus:
            self.set_focus(self.prompt)
            self.prompt.post_message(events.Paste(event.text))

    def action_command(self, text: str) -> None:
        self.enqueue(partial(self.handle, text))

    def action_attach_command(self) -> None:
        self.enqueue(partial(import_module("locac_tui.ui.own_commands").attach, self, self.transcript.cursor))

    def action_commands(self) -> None:
        self.enqueue(self._pick_command)

    async def _pick_command(self) -> None:
        from locac_tui.ui.widgets.picker import Options

        options = {command.usage: (command.about, "") for command in COMMANDS.values()}
        if usage := await Options("Commands", options).ask(self.app):
            command = COMMANDS[usage.split()[0][1:]]
            if command.needs_argument:
                self.prompt.put(f"/{command.name} ")
            else:
                await self.handle(f"/{command.name}")

    def action_escape(self) -> None:
        if self.session.busy and not self.transcript.has_focus:
            if not (self.dock and self.dock.deny()):
                self._stop()
            self._sync()
        self.transcript.clear_find()
        self.clear_selection()
        self.set_focus(self.prompt)

    def action_interrupt(self) -> None:
        if selected := self.get_selected_text():
            self.app.copy_to_clipboard(selected)
            self.clear_selection()
            self.notify("Copied the selection.", markup=False)
        elif self.session.busy:
            self._stop()
        elif self.prompt.text:
            self.prompt.put("")
        elif unsaved := self.project.unsaved:
            self.say(unsaved, "warning")
        else:
            self.notify("ctrl+q quits. Everything is already saved.", markup=False)

    def _stop(self) -> None:
        """Esc also leaves the board, so one too many must not stop a whole scan."""
        if (scan := self.running_scan) and scan.session is self.session:
            from locac_tui.ui.scan.board import ask_to_stop

            self.prompt.mid_sentence = False
            self.run_worker(ask_to_stop(self.app, scan), group="stop", exclusive=True)
        else:
            self.session.stop()

    def action_board(self) -> None:
        self.enqueue(partial(import_module("locac_tui.ui.scan.commands").show_board, self))

    def action_swap_focus(self) -> None:
        self.set_focus(self.transcript if self.prompt.has_focus and self.session.length else self.prompt)

    def action_panel(self) -> None:
        self.panel.toggle()

    async def action_find(self) -> None:
        """Its keys have priority, so the app awaits this, and what is typed next reaches the bar."""
        from locac_tui.ui.transcript.findbar import FindBar

        if not (bars := self.query(FindBar)):
            await self.mount(FindBar(self.transcript, self.prompt), before=self.prompt)
        bars.focus()
