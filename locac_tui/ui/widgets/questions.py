"""Dialogs that show text and take one line."""

from collections.abc import Sequence

from textual.app import ComposeResult

from locac_tui.ui.render.lines import Line
from locac_tui.ui.widgets.dialog import Dialog, Key
from locac_tui.ui.widgets.field import Field
from locac_tui.ui.widgets.sheet import PaneText, TextPane

_ROWS = {"up": -1, "down": 1, "home": -(10**9), "end": 10**9}
_PAGES = {"pageup": -1, "pagedown": 1, "space": 1}
_MORE: Line = [("▼ more", "bold"), (" · ↓ or PageDown scrolls", "dim")]


class Reader(Dialog[str]):
    """Shows text that scrolls, until Esc."""

    def __init__(self, title: str, text: PaneText, keys: Sequence[Key]) -> None:
        super().__init__(title, keys)
        self._reader = TextPane(text, more=_MORE)

    def compose_body(self) -> ComposeResult:
        yield self._reader

    def on_resize(self) -> None:
        self._reader.styles.max_height = max(self.size.height - 8, 2)

    async def press(self, key: str) -> bool:
        if key == "escape":
            self.answer(None)
        elif key in _ROWS:
            self._reader.move(_ROWS[key])
        elif key in _PAGES:
            self._reader.turn(_PAGES[key])
        else:
            return False
        return True


class TextQuestion(Dialog[str]):
    def __init__(
        self, title: str, text: Sequence[Line] = (), value: str = "", *, required: bool = True
    ) -> None:
        super().__init__(title, [Key("enter", "done"), Key("escape", "cancel")])
        self._text = text
        self._required = required
        self._field = Field(value, hook=self.take_key)

    def compose_body(self) -> ComposeResult:
        if self._text:
            yield TextPane(self._text)
        yield self._field

    def on_mount(self) -> None:
        self._field.cursor_position = len(self._field.value)

    async def press(self, key: str) -> bool:
        if key == "escape":
            self.answer(None)
        elif key == "enter" and (self._field.value.strip() or not self._required):
            self.answer(self._field.value.strip())
        elif key == "enter":
            self.notify("Type an answer first, or press Esc.", markup=False)
        return key in ("escape", "enter")
