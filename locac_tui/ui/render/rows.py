"""Styled rows of text and how they wrap. Styles are names, so rows outlive a change of theme."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from rich.cells import cell_len
from textual.content import Content, Span

from locac_tui.ui.render.safe import clean

Styled = tuple[str, str]  # safe text and its style, such as "bold $text-error"


class Row(NamedTuple):
    runs: tuple[Styled, ...] = ()
    glue: str = "\n"  # what stood between this row and the next before wrapping
    lead: int = 0  # how many of its first characters are decoration, which is neither copied nor searched

    @property
    def text(self) -> str:
        return text_of(self.runs)


def text_of(runs: Iterable[Styled]) -> str:
    return "".join([text for text, _ in runs])


def to_content(runs: Sequence[Styled]) -> Content:
    spans = []
    at = 0
    for text, style in runs:
        if style and text:
            spans.append(Span(at, at + len(text), style))
        at += len(text)
    return Content(text_of(runs), spans)


def cut(runs: Iterable[Styled], start: int, stop: int) -> tuple[Styled, ...]:
    """The characters from `start` up to `stop`."""
    kept = []
    at = 0
    for text, style in runs:
        if at >= stop:
            break
        if piece := text[max(start - at, 0) : stop - at]:
            kept.append((piece, style))
        at += len(text)
    return tuple(kept)


def restyle(runs: Sequence[Styled], start: int, stop: int, style: str) -> tuple[Styled, ...]:
    marked = [(text, f"{old} {style}") for text, old in cut(runs, start, stop)]
    return (*cut(runs, 0, start), *marked, *cut(runs, stop, len(text_of(runs))))


def row_end(text: str, start: int, width: int) -> int:
    """Return where the row from `start` ends. It takes at least one character, so wrapping ends."""
    stop = min(start + max(width, 1), len(text))
    while stop > start + 1 and (excess := cell_len(text[start:stop]) - width) > 0:
        stop = max(stop - (excess + 1) // 2, start + 1)
    return stop


def shorten(runs: Sequence[Styled], width: int) -> tuple[Styled, ...]:
    """At most `width` cells, ending in an ellipsis where some were cut."""
    text = text_of(runs)
    if cell_len(text) <= width:
        return tuple(runs)
    return (*cut(runs, 0, row_end(text, 0, width - 1) if width > 2 else 0), ("…"[: max(width, 0)], "dim"))


def wrap(runs: Sequence[Styled], width: int) -> list[Row]:
    """Break at line feeds, then at spaces, and inside a word only if it is long. No character is lost."""
    rows = []
    for line in split_lines(runs):
        text = text_of(line)
        start = 0
        starts = [0, *accumulate(len(piece) for piece, _ in line)]
        while (stop := row_end(text, start, width)) < len(text):
            space = text.rfind(" ", start + (stop - start) // 2 + 1, stop + 1)
            end, glue = (space, " ") if space > 0 else (stop, "")
            first = bisect_right(starts, start) - 1
            rows.append(Row(cut(line[first:], start - starts[first], end - starts[first]), glue))
            start = end + len(glue)
        rows.append(Row(cut(line, start, len(text)) if start else tuple(line)))
    return rows


def text_rows(text: str, width: int, style: str = "") -> list[Row]:
    return wrap([(clean(text), style)], width)


def split_lines(runs: Iterable[Styled]) -> Iterator[list[Styled]]:
    line: list[Styled] = []
    for text, style in runs:
        for index, piece in enumerate(text.split("\n")):
            if index:
                yield line
                line = []
            if piece:
                line.append((piece, style))
    yield line


def indent(rows: Iterable[Row], first: Styled, rest: Styled, *, copied: bool = False) -> list[Row]:
    """Put `first` before the first row and `rest` before the others.

    A `copied` prefix is part of the text, like a bullet, except where a wrapped line continues.
    """
    indented: list[Row] = []
    for row in rows:
        prefix = rest if indented else first
        is_text = copied and not row.lead and (not indented or indented[-1].glue == "\n")
        indented.append(Row((prefix, *row.runs), row.glue, 0 if is_text else row.lead + len(prefix[0])))
    return indented
