"""Which lines are in view and where the cursor is.

A method that meets an unread entry raises NotLoaded having changed nothing, so it can be called again.
"""

from itertools import islice

from locac_tui.ui.transcript.document import START, Document, PlacedRow, Position


class Viewport:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.height = 0
        self.top: Position | None = None  # None follows the end
        self.cursor: int | None = None

    def lines(self) -> list[PlacedRow]:
        """Return the visible lines. A row is kept for the hint unless the view follows the end."""
        if self.top is not None:
            lines = list(islice(self.document.forwards(self.top), self.height + 1))
            if len(lines) > self.height:
                return lines[: self._page]
        lines = list(islice(self.document.backwards(self.document.end), self.height))
        self.top = None
        return lines[::-1]

    def scroll(self, rows: int) -> None:
        if not (lines := self.lines()):
            return
        if rows < 0:
            self.top = self._above(lines[0].at, -rows)
        elif self.top is not None:
            self.top = list(islice(self.document.forwards(lines[0].at), rows + 1))[-1].at

    def scroll_pages(self, pages: int) -> None:
        self.scroll(pages * max(self._page - 1, 1))

    def go_to(self, top: Position | None) -> None:
        self.top = top

    def reveal(self, at: Position) -> None:
        """Bring a line into view, with some of what precedes it."""
        if all(line.at != at for line in self.lines()):
            self.top = self._above(at, self.height // 3)

    def jump(self, seq: int) -> None:
        """Go to the entry, or to its first result if it is a reply with only calls."""
        seq = max(min(seq, self.document.length - 1), 0)
        if at := self._nearest(seq, 1) or self._nearest(seq, -1):
            self.reveal(at)
            self.cursor = at.seq

    def toggle(self, seq: int) -> None:
        """Expand or collapse an entry, keeping its first line where it is unless the end is followed."""
        lines = self.lines()
        opening = self.document.opening(seq)
        if lines and opening:
            top = None if self.top is None else min(lines[0].at, opening)
            self.document.toggle(seq)
            self.top = top
            self.cursor = seq

    def show_cursor(self) -> None:
        if self.cursor is not None and (opening := self.document.opening(self.cursor)):
            self._show_entry(opening)

    def entries_in_view(self) -> list[int]:
        own = (line.at.seq for line in self.lines() if line.part.role != "aside")
        return [seq for seq in dict.fromkeys(own) if seq < self.document.length]

    def keep_cursor_in_view(self, direction: int = -1) -> None:
        """A cursor that is out of view comes back at the top (going down) or the bottom (going up)."""
        shown = self.entries_in_view()
        if shown and self.cursor not in shown:
            self.cursor = shown[0 if direction > 0 else -1]

    def cursor_to_edge(self, direction: int) -> None:
        at = self._nearest(self.document.length - 1 if direction > 0 else 0, -direction)
        self.top = None if direction > 0 else START
        self.cursor = at.seq if at else None

    def move_cursor(self, direction: int) -> None:
        shown = self.entries_in_view()
        if self.cursor is None or self.cursor not in shown:
            if shown:
                self.keep_cursor_in_view(direction)
            else:
                self.scroll(direction)
        elif at := self._nearest(self.cursor + direction, direction):
            self._show_entry(at)
            self.cursor = at.seq
        else:
            self.scroll(direction)

    @property
    def _page(self) -> int:
        return max(self.height - 1, 1)

    def _above(self, at: Position, rows: int) -> Position:
        return min((line.at for line in islice(self.document.backwards(at), rows)), default=at)

    def _nearest(self, seq: int, direction: int) -> Position | None:
        while 0 <= seq < self.document.length:
            if at := self.document.opening(seq):
                return at
            seq += direction
        return None

    def _show_entry(self, opening: Position) -> None:
        """Scroll just enough to show the whole entry, or else its start."""
        lines = self.lines()
        following = islice(self.document.forwards(opening), self._page)
        last = max(line.at for line in following if line.at.seq == opening.seq)
        if opening < lines[0].at:
            self.top = opening
        elif last > lines[-1].at:
            self.top = self._above(last, self._page - 1)
