"""Lines of styled text for lists and previews. All outside text enters through `word` or `paragraph`."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from textual.content import Content

from locac_tui.core.text import clip_middle, one_line
from locac_tui.ui.render.rows import Styled, cut, shorten, text_of, to_content, wrap
from locac_tui.ui.render.safe import clean

Line = Sequence[Styled]
BLANK: Line = ()
GOOD = "$text-success"
WARNING = "$text-warning"
BAD = "$text-error"
ACCENT = "$text-accent"
_MARKED = re.compile(
    r"```[\w+-]*\s((?s:.*?))(?:```|\Z)"
    r"|`([^`\n]+)`"
    r"|(?<![\w*/(])\*\*(?=[^\s*/])([^*\n]+)(?<=[^\s/])\*\*(?![\w*/])"
    r"|^#{1,6} |(?<= )#{2,6} ",
    re.MULTILINE,
)


def word(text: str, style: str = "", limit: int = 300) -> Styled:
    """Return untrusted text as one safe line."""
    return clean(one_line(text, limit)), style


def paragraph(text: str, style: str = "", indent: str = "", limit: int = 200_000) -> list[Line]:
    return [[(indent, ""), (line, style)] for line in clean(clip_middle(text, limit)).split("\n")]


def unmarked(markdown: str) -> str:
    """A short piece of a reply without its heading, bold and code marks. Code is left as it was written."""
    return (
        _MARKED.sub(lambda match: match[1] or match[2] or unmarked(match[3] or ""), markdown)
        if markdown
        else ""
    )


def heading(text: str) -> Line:
    return [word(text, f"bold {ACCENT}")]


def joined(parts: Iterable[Line], separator: str = " · ") -> Line:
    runs: list[Styled] = []
    for part in parts:
        if text_of(part):
            runs += [(separator, "dim"), *part] if runs else part
    return runs


def width_of(line: Line) -> int:
    return cell_len(text_of(line))


def padded(line: Line, width: int) -> Line:
    line = shorten(line, width)
    return [*line, (" " * (width - width_of(line)), "")]


def spread(left: Line, right: Line, width: int) -> Line:
    """Right-align `right` after `left`, giving it at most three fifths of the width."""
    right = shorten([(" ", ""), *right], width * 3 // 5) if right else ()
    return [*padded(left, width - width_of(right)), *right]


def gathered(left: Line, right: Line, width: int) -> Line:
    """As `spread`, but `right` stays near `left` however wide the line is."""
    return (
        spread(left, right, width) if width_of([*left, *right]) + 3 > width else [*left, ("   ", ""), *right]
    )


def wrapped(line: Line, width: int) -> list[Line]:
    """Wrap a line, aligning later rows with the text after its indent or gutter."""
    text = text_of(line)
    if cell_len(text) <= width:
        return [line]
    hang = text.index("│ ") + 2 if "│ " in text[:12] else len(text) - len(text.lstrip(" "))
    hang = min(hang, width // 3)
    first, *_ = wrap(line, width)
    rest = cut(line, len(first.text) + len(first.glue), len(text))
    return [first.runs, *([(" " * hang, ""), *row.runs] for row in wrap(rest, width - hang))]


def half_of(width: int) -> int:
    return max((width - 3) // 2, 1)


def side_by_side(left: Sequence[Line], right: Sequence[Line], width: int) -> list[Line]:
    half = half_of(width)
    sides = ([row for line in side for row in wrapped(line, half)] for side in (left, right))
    return [[*padded(a, half), (" │ ", "dim"), *b] for a, b in zip_longest(*sides, fillvalue=BLANK)]


def content_of(lines: Iterable[Line]) -> Content:
    runs: list[Styled] = []
    for line in lines:
        runs += [*line, ("\n", "")]
    return to_content(runs[:-1])
