"""Makes untrusted text safe from markup parsing and terminal control codes."""

from rich.segment import Segment
from textual.color import Color
from textual.content import Content, Span
from textual.filter import LineFilter

from locac_tui.core.text import one_line, visible

TAB_WIDTH = 4


def clean(text: str) -> str:
    """`text` with line feeds as its only control characters."""
    return visible(text.replace("\r\n", "\n")).expandtabs(TAB_WIDTH)


def plain_content(text: str, style: str = "") -> Content:
    shown = clean(text)
    return Content(shown, [Span(0, len(shown), style)] if style and shown else None)


def one_line_content(text: str, style: str = "", limit: int = 200) -> Content:
    return plain_content(one_line(text, limit), style)


class ControlFilter(LineFilter):
    """The last defence, for text that reached the screen without passing through `clean`."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        if "".join([segment.text for segment in segments]).isprintable():
            return segments
        return [_defuse(segment) for segment in segments]


def _defuse(segment: Segment) -> Segment:
    # The line is already laid out, so each replacement must keep the same width.
    text = "".join(
        "\ufffd" * Segment(char).cell_length if visible(char) != char or char in "\t\n" else char
        for char in segment.text
    )
    return Segment(text, segment.style)
