"""The Textual app: its stylesheet, its theme and its one main screen."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.filter import LineFilter
from textual.theme import Theme

from locac_tui.core.updates import Notice
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session
from locac_tui.ui.internals import TerminalApp
from locac_tui.ui.main import MainScreen
from locac_tui.ui.render.safe import ControlFilter

if TYPE_CHECKING:
    from locac_tui.demo.tour import Tour

_DIALOG_PATIENCE = 2  # The seconds that a key waits for a busy dialog, so that ctrl+q always gets through.
_PACKAGE = Path(__file__).parents[1]
# The wheel has the stylesheet inside the package; a checkout has it beside the package.
STYLESHEET = next(
    path for path in (_PACKAGE / "screens.tcss", _PACKAGE.parent / "screens.tcss") if path.exists()
)
_MAIN_STYLES, _DIALOG_STYLES = STYLESHEET.read_text("utf-8").split(
    "/* Dialogs. The rules from here on are read after the first paint. */"
)
# Textual's own light theme has one orange for keys, headings and warnings alike, so this takes its name.
LIGHT = Theme(
    "textual-light",
    primary="#0B63C5",
    secondary="#00897B",
    accent="#8E3FE0",
    warning="#E07B00",
    error="#E0203F",
    success="#2E9E44",
    foreground="#1F2328",
    background="#FAFAFA",
    surface="#EEEFF2",
    panel="#DEE3EC",
    dark=False,
)


class LocacApp(TerminalApp):
    CSS = _MAIN_STYLES
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+q", "quit", "Quit", priority=True)]

    def __init__(
        self,
        project: Project,
        session: Session,
        prompt: str = "",
        notices: Sequence[Notice] = (),
        tour: "Tour | None" = None,
    ) -> None:
        super().__init__()
        self.register_theme(LIGHT)
        self.theme = project.settings.theme
        self.animation_level = "none"
        self.main = MainScreen(project, session, tour)
        self._prompt = prompt
        self._notices = notices
        self._control_filter = ControlFilter()
        self.after_first_paint: Callable[[], None] = lambda: None

    def on_ready(self) -> None:
        self.after_first_paint()
        self.stylesheet.add_source(_DIALOG_STYLES, (str(STYLESHEET), "dialogs"))
        self.main.begin(self._prompt, self._notices)

    async def action_quit(self) -> None:
        if getattr(self.screen, "is_edited", False):  # an editor asks before it discards
            self.notify("Save or discard your changes first. Esc discards them.", markup=False)
        elif self.main.must_ask_to_quit and not self.main.asks_to_quit:
            self.main.run_worker(self.main.leave(), group="quit")
        else:
            self.exit()

    def get_default_screen(self) -> MainScreen:
        return self.main

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._control_filter]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            await self.main.takes_keys.wait()  # or keys typed during launch would be lost
            if self.screen is not self.main:
                await self._wait_for_dialog(until=event.time + _DIALOG_PATIENCE)
        if isinstance(event, events.Key) and event.key == "escape" and not event.is_forwarded:
            self.clear_notifications()
        await super().on_event(event)

    async def _wait_for_dialog(self, until: float) -> None:
        """Let the dialog deal with the keys that it has. One of them may close it, and the next key would be lost."""
        caught_up = asyncio.Event()
        if (self.focused or self.screen).call_later(caught_up.set):
            with suppress(TimeoutError):
                await asyncio.wait_for(caught_up.wait(), until - time.monotonic())
