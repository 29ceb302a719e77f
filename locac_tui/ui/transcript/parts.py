"""A part is a bounded piece of an entry, which is turned into rows only when it comes into view."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from rich.cells import cell_len

from locac_tui.core.text import one_line
from locac_tui.ui.render.blocks import TextBlock, pieces
from locac_tui.ui.render.code import code_runs, diff_runs
from locac_tui.ui.render.markdown import fence_rows, prose_rows
from locac_tui.ui.render.rows import Row, Styled, indent, shorten, text_of, text_rows, wrap
from locac_tui.ui.render.safe import clean

CACHED_PARTS = 384
MAX_HEAD_CHARS = 400
_WIDE = 100  # past this width, the right edge is too far from a call for its result
_RESULT_COLUMN = 56

# A head summarises details, a detail shows only when expanded, and an aside is not part of the entry.
Role = Literal["body", "head", "detail", "aside"]
MARGIN: Styled = ("  ", "")
RAIL: Styled = ("  │ ", "dim")
NO_MARGIN: Styled = ("", "")
_NUMBERED = re.compile(r" *(\d{1,9})\t(.*)")


class Part(NamedTuple):
    draw: Callable[..., Sequence[Row]]  # called with the text, the width and the options
    text: str
    options: tuple[Hashable, ...] = ()
    role: Role = "body"
    first: Styled = MARGIN
    rest: Styled = MARGIN


BLANK = Part(text_rows, "")
GAP = Part(text_rows, "", role="aside")


@lru_cache(CACHED_PARTS)
def rows_of(part: Part, width: int) -> Sequence[Row]:
    """Return at least one row. Rows are cached, so a stored reply reuses those of its draft."""
    rows = part.draw(part.text, max(width - len(part.rest[0]), 2), *part.options)
    return indent(rows or [Row()], part.first, part.rest)


def safe_line(text: object) -> str:
    return clean(one_line(str(text), MAX_HEAD_CHARS))


def head(glyph: Styled, left: Sequence[Styled], right: Sequence[Styled] = (), role: Role = "head") -> Part:
    """One line, with `right` at the right edge, or near `left` if that is far. The runs must be safe already."""
    return Part(_head_rows, f"{text_of(left)}\n{text_of(right)}", (tuple(left), tuple(right)), role, glyph)


def output_line(line: str, role: Role) -> Part:
    # A progress bar redraws itself after each carriage return.
    latest = clean(line.rstrip("\r").rpartition("\r")[2][:MAX_HEAD_CHARS])
    return head(RAIL, [(latest, "dim")], role=role)._replace(rest=RAIL)


def rule(text: str, role: Role) -> Part:
    return Part(_rule_rows, text, (), role, NO_MARGIN, NO_MARGIN)


def text_parts(
    text: str, style: str = "", role: Role = "body", first: Styled | None = None, rest: Styled = MARGIN
) -> list[Part]:
    return [
        Part(text_rows, piece, (style,), role, first if first and not number else rest, rest)
        for number, piece in enumerate(pieces(text))
    ]


def markdown_parts(
    blocks: Iterable[TextBlock], role: Role = "body", margin: Styled = MARGIN, *, follows: bool = False
) -> Iterator[Part]:
    """With `follows`, other blocks came before these."""
    blank = Part(text_rows, "", (), role, margin, margin)
    for number, block in enumerate(blocks):
        if (number or follows) and not block.continued:
            yield blank
        if block.kind == "code":
            yield Part(fence_rows, block.text, (block.info, block.continued), role, margin, margin)
        else:
            draw = prose_rows if block.kind == "markdown" else text_rows
            yield Part(draw, block.text, (), role, margin, margin)


def diff_parts(diff: str) -> list[Part]:
    return [Part(_diff_rows, piece, (), "detail", RAIL, RAIL) for piece in pieces(diff.removesuffix("\n"))]


def listing_parts(listing: str, path: str) -> list[Part]:
    """A file's numbered lines, highlighted by its name."""
    digits = max(map(len, re.findall(r"^ *(\d{1,9})\t", listing, re.MULTILINE)), default=1)
    return [Part(_listing_rows, piece, (path, digits), "detail", RAIL, RAIL) for piece in pieces(listing)]


def _head_rows(_text: str, width: int, left: Sequence[Styled], right: Sequence[Styled]) -> list[Row]:
    if not text_of(right):
        return [Row(shorten(left, width))]
    right = shorten(right, max(width // 2, width - cell_len(text_of(left)) - 2))
    room = width - cell_len(text_of(right))
    left = shorten(left, room - 2)
    if width > _WIDE:
        room = min(room, max(cell_len(text_of(left)) + 2, _RESULT_COLUMN))
    return [Row((*left, (" " * (room - cell_len(text_of(left))), ""), *right))]


def _rule_rows(text: str, width: int) -> list[Row]:
    label = shorten([(f"── {safe_line(text)} ", "dim")], width)
    return [Row((*label, ("─" * (width - cell_len(text_of(label))), "dim")))]


def _diff_rows(diff: str, width: int) -> list[Row]:
    return [row for runs in diff_runs(diff) for row in wrap(runs, width)]


def _listing_rows(listing: str, width: int, path: str, digits: int) -> list[Row]:
    lines = listing.split("\n")
    numbered = [_NUMBERED.match(line) for line in lines]
    code = code_runs("\n".join(match[2].removesuffix("\r") if match else "" for match in numbered), path=path)
    rows: list[Row] = []
    for line, match, runs in zip(lines, numbered, code, strict=True):
        if match:
            number = f"{match[1]:>{digits}}  "
            rows += indent(wrap(runs, width - len(number)), (number, "dim"), (" " * len(number), ""))
        else:
            rows += text_rows(line, width, "dim")
    return rows
