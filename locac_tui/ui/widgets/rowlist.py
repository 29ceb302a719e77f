"""A list with a cursor. It asks only for the rows in view, so its length costs nothing."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events
from textual.message import Message

from locac_tui.ui.render.lines import ACCENT, Line, spread
from locac_tui.ui.widgets.sheet import Sheet

_CURSOR = "on $primary 30%"


class Row(NamedTuple):
    left: Line
    right: Line = ()


class RowList(Sheet):
    ALLOW_SELECT = False

    class Pointed(Message):
        """The mouse moved the cursor. A second click on the same row chooses it."""

        def __init__(self, index: int, chosen: bool) -> None:
            super().__init__()
            self.index, self.chosen = index, chosen

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.count = self.cursor = 0
        self.when_empty: Line = ()
        self._top = 0
        self._row: Callable[[int, int], Row] = lambda index, width: Row(())

    def show(self, count: int, row: Callable[[int, int], Row], cursor: int = 0) -> None:
        """`row` gives the row of an index, for a width."""
        self.count, self._row = count, row
        self.point(cursor)

    def point(self, index: int) -> None:
        self.cursor = max(min(index, self.count - 1), 0)
        self.refresh()

    def lines(self, width: int) -> Sequence[Line]:
        if not self.count:
            return [[("  ", ""), *self.when_empty]]
        height = max(self.size.height, 1)
        margin = min(2, (height - 1) // 2)
        top = min(max(self._top, self.cursor + margin + 1 - height), self.cursor - margin)
        self._top = max(min(top, self.count - height), 0)
        return [self._line(index, width) for index in range(self._top, min(self._top + height, self.count))]

    def _line(self, index: int, width: int) -> Line:
        line = [*spread(*self._row(index, width - 3), width - 3), (" ", "")]
        if index != self.cursor:
            return [("  ", ""), *line]
        return [(text, f"{style} {_CURSOR}") for text, style in [("❯ ", f"bold {ACCENT}"), *line]]

    def on_click(self, event: events.Click) -> None:
        event.stop()
        at = event.get_content_offset(self)
        if at is not None and (index := self._top + at.y) < self.count:
            self.post_message(self.Pointed(index, index == self.cursor))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.post_message(self.Pointed(self.cursor + 1, False))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.post_message(self.Pointed(self.cursor - 1, False))
