"""Mouse selection. Textual's y offset carries a position, so a selection moves with its text."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from textual.selection import Selection

from locac_tui.ui.transcript.document import Document, NotLoaded, PlacedRow, Position

_BITS = 24
_MASK = (1 << _BITS) - 1


def to_offset(at: Position) -> int:
    return ((at.seq + 1) << 2 * _BITS) | (at.part << _BITS) | at.row


def _to_position(y: int) -> Position:
    return Position((y >> 2 * _BITS) - 1, (y >> _BITS) & _MASK, y & _MASK)


class Selected(Struct, frozen=True):
    first: Position
    first_column: int
    last: Position
    last_column: int

    @classmethod
    def of(cls, selection: Selection | None, lines: Sequence[PlacedRow], gutter: int) -> "Selected | None":
        """Clamp an end outside the widget to the edge of the view, not of the history."""
        if selection is None or not lines:
            return None
        start, end = selection
        first = (_to_position(start.y), start.x - gutter) if start is not None else (lines[0].at, 0)
        last = (_to_position(end.y), end.x - gutter) if end is not None else (lines[-1].at, _MASK)
        return cls(*first, *last)

    def span(self, line: PlacedRow) -> tuple[int, int] | None:
        if not self.first <= line.at <= self.last:
            return None
        start = max(self.first_column if line.at == self.first else 0, line.row.lead)
        return start, max(self.last_column if line.at == self.last else _MASK, start)

    def text(self, document: Document) -> str:
        """Return the selected text, unwrapped and without gutter or decorations."""
        copied: list[str] = []
        with suppress(NotLoaded):
            for line in document.forwards(self.first):
                if (span := self.span(line)) is None:
                    break
                copied += [line.row.text[span[0] : span[1]], line.row.glue]
        return "".join(copied[:-1])
