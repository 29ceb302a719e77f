"""Paints rows with the gutter, the scrollbar and the theme's colours."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style as RichStyle
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from locac_tui.ui.render.rows import Styled, shorten, text_of
from locac_tui.ui.transcript.document import Document, PlacedRow

SELECTED_STYLE = "selected"  # a style that only the palette knows
MATCH = "not dim reverse"
CURRENT_MATCH = "not dim bold underline reverse $text-warning"
SCROLLBAR_WIDTH = 2  # with the space before it
_THUMB: Styled = ("▐", "dim $foreground 60%")
_NO_THUMB: Styled = (" ", "")


class Painted(NamedTuple):
    """All that decides how a row of the widget looks. A row is repainted only when this changes."""

    runs: tuple[Styled, ...] = ()
    thumb: bool = False


def gutter_width(length: int) -> int:
    return max(len(str(length)), 3) + 2


def gutter(line: PlacedRow, document: Document, cursor: int | None) -> tuple[Styled, Styled]:
    seq = line.at.seq
    label = ""
    if line.opens:
        label = f"~{seq}" if seq < document.length and document.entry(seq).imported else str(seq)
    label = f"{label} ".rjust(gutter_width(document.length))
    if seq == cursor and line.part.role != "aside":
        return ("▌", "$text-accent"), (label[1:], "bold $text-accent")
    return ("", ""), (label, "dim")


def thumb(lines: Sequence[PlacedRow], document: Document, height: int, following: bool) -> range:
    """Return the scrollbar's rows, measured in entries because the total height is unknown."""
    first, last = (_progress(line, document) for line in (lines[0], lines[-1]))
    size = max(min(round(height * (last - first)), height - 1), 1)
    top = height - size if following else min(round(height * first), height - size)
    return range(top, top + size)


def _progress(line: PlacedRow, document: Document) -> float:
    within = line.at.part / len(document.parts(line.at.seq))
    return min(max(line.at.seq + within, 0) / max(document.length, 1), 1)


def hint(width: int, busy: bool) -> tuple[Styled, ...]:
    words = " ↓ Still working · End follows " if busy else " ↓ End follows the latest "
    label = shorten([(words, "reverse $text-primary")], width)
    return ((" " * (width - cell_len(text_of(label))), ""), *label)


class Palette:
    """Resolves style names under the widget's current theme."""

    def __init__(self, widget: Widget) -> None:
        self._widget = widget
        self._styles: dict[str, RichStyle] = {}

    def clear(self) -> None:
        self._styles.clear()

    def strip(self, painted: Painted, width: int) -> Strip:
        segments = [Segment(text, self._style(style)) for text, style in painted.runs if text]
        body = Strip(segments).adjust_cell_length(max(width - 1, 0), self._style(""))
        bar, style = _THUMB if painted.thumb else _NO_THUMB
        return Strip([*body, Segment(bar, self._style(style))], max(width, 1))

    def _style(self, name: str) -> RichStyle:
        if name not in self._styles:
            widget = self._widget
            style = widget.visual_style
            if words := name.removesuffix(SELECTED_STYLE).strip():
                style += widget.app.stylesheet.parse_style(words)
            if name.endswith(SELECTED_STYLE):
                selection = Style.from_styles(widget.screen.get_component_styles("screen--selection"))
                style += Style(reverse=True) if widget.app.no_color else selection
            self._styles[name] = style.rich_style
        return self._styles[name]
