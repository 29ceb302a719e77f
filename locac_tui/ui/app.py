"""The Textual app: the stylesheet, the terminal's title and bell, approvals, and what follows the first paint."""

import asyncio
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.filter import LineFilter

from locac_tui.domain.errors import LocacError
from locac_tui.domain.model import ProviderError
from locac_tui.domain.text import one_line, visible
from locac_tui.domain.updates import Approval, Decision, Notice
from locac_tui.service.session import Session, preload_agent
from locac_tui.ui.main import MainScreen
from locac_tui.ui.render.safe import ControlFilter
from locac_tui.ui.status import APPROVAL_WAITS
from locac_tui.ui.welcome import DEMO_OFFER

if TYPE_CHECKING:
    from locac_tui.ui.tour import Tour

_PACKAGE = Path(__file__).parents[1]
# The wheel has the stylesheet inside the package; a checkout has it beside the package.
STYLESHEET = next(
    path for path in (_PACKAGE / "screens.tcss", _PACKAGE.parent / "screens.tcss") if path.exists()
)
QUIET_SECONDS = 0.8  # an approval waits for a pause in the typing, so that no stray letter answers it
WARM_UP_DELAY = 0.15  # lets the first keys through before the imports compete for the interpreter
_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


class LocacApp(App[int]):
    CSS_PATH = STYLESHEET
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+q", "quit", "Quit", priority=True)]

    def __init__(
        self, live: Session, prompt: str = "", notices: Sequence[Notice] = (), tour: "Tour | None" = None
    ) -> None:
        super().__init__()
        self.theme = live.project.settings.theme
        self.animation_level = "none"
        self.tour = tour
        self.failure: BaseException | None = None
        self.main = MainScreen(live)
        self._prompt, self._notices = prompt, notices
        self._control_filter = ControlFilter()
        self._title = ""
        self._typed_at = 0.0
        self._approving = self._lacks_credential = False

    @property
    def live(self) -> Session:
        """The session on screen; after the exit, the one that last was."""
        return self.main.live

    def get_default_screen(self) -> MainScreen:
        return self.main

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._control_filter]

    def on_ready(self) -> None:
        screen = self.main
        for notice in self._notices:
            screen.say(*notice)
        screen.note_use("")
        if self._prompt:
            screen.enqueue(self._send_first_prompt)
        self.set_timer(WARM_UP_DELAY, lambda: self.run_worker(self._warm_up(), group="warm-up"))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste):
            await self.main.takes_keys.wait()  # or what was typed during the launch would go nowhere
        if isinstance(event, events.Key) and event.is_printable and not self._approving:
            self._typed_at = time.monotonic()
        await super().on_event(event)

    async def require_credential(self) -> None:
        """Refuse a prompt that is known to have nowhere to go, so that it stays in the editor."""
        if self._lacks_credential:
            try:
                await self.live.project.provider.ready()
            except ProviderError as error:
                raise LocacError(f"Nothing was sent. {error}") from None
            self._lacks_credential = False

    async def approve(self, approval: Approval) -> Decision:
        from locac_tui.ui.approval import ask_approval

        with self.main.doing("an approval waits for a pause in your typing"):
            while (wait := self._typed_at + QUIET_SECONDS - time.monotonic()) > 0:
                await asyncio.sleep(wait)
        self._approving = True
        self.ring()
        try:
            with self.main.doing(APPROVAL_WAITS):
                return await ask_approval(self, approval)
        finally:
            self._approving = False

    def ring(self) -> None:
        if self.live.project.settings.bell and not self._batch_count:
            self.bell()

    def show_state(self) -> None:
        """In the terminal's title."""
        live = self.live
        idle = live.last_run.status if live.last_run else "ready"
        state = "approval needed" if self._approving else "working" if live.busy else idle
        title = visible(one_line(f"locac: {state} · {live.project.locations.target_name}", 80))
        # While painting is held back, an editor may have the terminal.
        if title != self._title and self._driver and not (self.is_headless or self._batch_count):
            self._driver.write(f"{'' if self._title else _SAVE_TITLE}\x1b]2;{title}\x07")
            self._title = title

    def on_unmount(self) -> None:
        if self._title and self._driver:
            self._driver.write(_RESTORE_TITLE)

    def crash(self, error: BaseException) -> None:
        self.failure = self.failure or error
        self.exit(1)

    def _handle_exception(self, error: Exception) -> None:
        # Textual would print a traceback with local variables, which may hold a key or the target's code.
        self.crash(getattr(error, "error", error))
        if self.is_headless:
            super()._handle_exception(error)

    async def _send_first_prompt(self) -> None:
        try:
            await self.live.send(self._prompt)
        except LocacError:
            self.main.prompt.put(self._prompt)
            raise

    async def _warm_up(self) -> None:
        """All that the first paint does not need."""
        screen, live = self.main, self.live
        await preload_agent()
        screen.info.sandboxed = not await live.project.bench.sandbox.unavailable()
        screen.info.sync()
        await asyncio.to_thread(import_module, "locac_tui.ui.branches.commands")
        if live.journal.saved and not (live.read_only or self._prompt or live.busy):
            from locac_tui.service.files import look_for_drift

            if (drift := await look_for_drift(live)) and screen.live is live and not live.busy:
                screen.say(f"{drift}.", "warning")
        try:
            await live.project.provider.ready()
        except ProviderError as error:
            self._lacks_credential = True
            # A prompt that is already on its way fails with the same words.
            screen.say(DEMO_OFFER if self._prompt or live.busy else f"{error}\n{DEMO_OFFER}", "warning")
