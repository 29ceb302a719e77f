"""Widgets that draw lines of styled text, however many there are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from locac_tui.ui.render.lines import ACCENT, Line, content_of, spread, wrapped
from locac_tui.ui.render.rows import shorten

PaneText = Iterable[Line] | Callable[[int], Iterable[Line]]  # the second lays itself out for a width
WHEEL_ROWS = 3
_MORE: Line = [("▼ more", "bold")]
_CURSOR = "on $primary 30%"


def list_moves(height: int, *, letters: bool) -> dict[str, int]:
    """The keys that move through any list, and by how many rows. With `letters`, nothing is being typed."""
    page = max(height - 1, 1)
    far = 10**9
    moves = {"up": -1, "down": 1, "pageup": -page, "pagedown": page, "home": -far, "end": far}
    return moves | ({"k": -1, "j": 1} if letters else {})


class Sheet(Widget):
    """Draws the result of `lines`. Textual gets no strings, so nothing is parsed as markup."""

    def lines(self, width: int) -> Sequence[Line]:
        raise NotImplementedError

    def render(self) -> Content:
        return content_of(self.lines(self.size.width or self.app.size.width))


class TextPane(Sheet):
    """Scrolling text, wrapped lazily as it comes into view."""

    def __init__(self, text: PaneText = (), *, more: Line = _MORE, id: str | None = None) -> None:
        super().__init__(id=id)
        self.more = more  # takes the last row while there is text below it
        self.earlier: Line = ()  # takes the first row while there is text above it
        self._text: PaneText = text if callable(text) else list(text)
        self._width = self._top = 0
        self._rows: list[Line] = []
        self._rest: Iterator[Line] = iter(())

    def show(self, text: PaneText) -> None:
        self._text = text if callable(text) else list(text)
        self._width = self._top = 0
        self.refresh()

    @property
    def top(self) -> int:
        return self._top

    def move(self, rows: int) -> None:
        wanted = max(self._top + rows, 0)
        self._wrap(self.size.width, wanted + self.size.height + 1)
        self._top = max(min(wanted, len(self._rows) - self.size.height), 0)
        self.refresh()

    def turn(self, pages: int) -> None:
        self.move(pages * max(self.size.height - 2, 1))

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        self._wrap(width, self.app.size.height)
        return min(len(self._rows), self.app.size.height)

    def lines(self, width: int) -> Sequence[Line]:
        end = self._top + self.size.height
        self._wrap(width, end + 1)
        rows = self._rows[self._top : end]
        if len(self._rows) > end and rows:
            rows[-1] = shorten(self.more, width)
        if self._top and self.earlier and len(rows) > 2:
            rows[0] = shorten(self.earlier, width)
        return rows

    def on_resize(self) -> None:
        if callable(self._text):  # it may lay itself out for the height too
            self._width = 0
        self.move(0)

    def _wrap(self, width: int, count: int) -> None:
        if width != self._width:
            text = self._text(width) if callable(self._text) else self._text
            self._width = width
            self._rows = []
            self._rest = (row for line in text for row in wrapped(line, max(width, 4)))
        self._rows += islice(self._rest, max(count - len(self._rows), 0))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.move(WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.move(-WHEEL_ROWS)


class ListRow(NamedTuple):
    left: Line
    right: Line = ()


class RowList(Sheet):
    ALLOW_SELECT = False

    class Pointed(Message):
        """The mouse moved the cursor. A second click on the same row chooses it."""

        def __init__(self, index: int, chosen: bool) -> None:
            super().__init__()
            self.index = index
            self.chosen = chosen

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.count = self.cursor = 0
        self.when_empty: Line = ()
        self._top = 0
        self._row: Callable[[int, int], ListRow] = lambda index, width: ListRow(())

    def show(self, count: int, row: Callable[[int, int], ListRow], cursor: int = 0) -> None:
        """`row` gives the row of an index, for a width."""
        self.count = count
        self._row = row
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
