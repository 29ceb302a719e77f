"""A dialog's keys, at its foot. Each can be clicked too."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textual import events
from textual.message import Message

from locac_tui.ui.render.lines import ACCENT, Line
from locac_tui.ui.render.rows import Run
from locac_tui.ui.widgets.sheet import Sheet

_NAMES = {"escape": "Esc", "enter": "Enter", "tab": "Tab", "slash": "/"}
_GAP = 2


class Key(NamedTuple):
    key: str  # as Textual names it
    does: str
    shown: str = ""

    @property
    def name(self) -> str:
        return self.shown or _NAMES.get(self.key, self.key)


class KeyBar(Sheet):
    ALLOW_SELECT = False

    class Clicked(Message):
        def __init__(self, key: str) -> None:
            super().__init__()
            self.key = key

    def __init__(self, keys: Sequence[Key]) -> None:
        super().__init__()
        self._keys = keys

    def show(self, keys: Sequence[Key]) -> None:
        self._keys = keys
        self.refresh(layout=True)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self.lines(width))

    def lines(self, width: int) -> Sequence[Line]:
        rows: dict[int, list[Run]] = {}
        for key, _, y in self._placed(width):
            row = rows.setdefault(y, [])
            row += [(" " * _GAP * bool(row), ""), (key.name, f"bold {ACCENT}"), (f" {key.does}", "dim")]
        return list(rows.values())

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset_capture(self)
        for key, columns, y in self._placed(self.size.width):
            if y == at.y and at.x in columns:
                self.post_message(self.Clicked(key.key))

    def _placed(self, width: int) -> Iterator[tuple[Key, range, int]]:
        x = y = 0
        for key in self._keys:
            size = len(key.name) + 1 + len(key.does)
            if x and x + size > width:
                x, y = 0, y + 1
            yield key, range(x, x + size), y
            x += size + _GAP
