"""What a worker is told of a file of which it has only a piece: its imports, and an outline of the rest."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from locac_tui.core.facts import Span
from locac_tui.core.text import clip, plural

if TYPE_CHECKING:
    from locac_tui.target.outlines.outline import Definition

_IMPORT = re.compile(
    r"(import|from|use|using|require|require_once|package|#\s*include)\b|.{0,80}\brequire\(|\t(\w+ )?\"[\w./-]+\"$"
)
_HEAD = 300  # lines, in which imports are looked for
_FIRST_LINES = 15
_ROW = 160  # characters


def rest_of_file(span: Span, lines: Sequence[str], definitions: Iterable["Definition"], room: int) -> str:
    """Each of the two lists takes at most `room` characters."""
    head = list(enumerate(lines[: min(span.first - 1, _HEAD)], 1))
    imports = [(number, line) for number, line in head if _IMPORT.match(line)]
    top = [clip(f"{number}: {line}", _ROW) for number, line in imports or head[:_FIRST_LINES] if line.strip()]
    # What holds the piece comes first, then the outermost and the nearest.
    others = sorted(
        (each for each in definitions if not span.first <= each.first <= span.last),
        key=lambda each: (not each.first < span.first <= each.last, each.depth, abs(each.first - span.first)),
    )
    named = [clip(f"{each.first}-{each.last}: {each.kind} {each.name}", _ROW) for each in others]
    rows = [
        f"{clip(span.path, 200)} has {plural(len(lines), 'line')}, and yours are {span.first}-{span.last}."
    ]
    for heading, listed in (
        ("Its imports:" if imports else "Its first lines:", top),
        ("Its other definitions:", named),
    ):
        fitting = sum(size <= room for size in accumulate(len(row) + 1 for row in listed))
        shown = sorted(listed[:fitting], key=lambda row: int(re.split(r"\D", row, maxsplit=1)[0]))
        if listed:
            rows += [heading, *shown]
        if fitting < len(listed):
            rows.append(f"and {len(listed) - fitting:,} more")
    return "\n".join(rows)
