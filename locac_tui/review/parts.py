"""Divides source into parts that each fit a size, with neighbours together."""

import posixpath
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from locac_tui.core.facts import Part, Span
from locac_tui.core.text import clip, listing

MAX_PART_TOKENS = 40_000  # a larger part would fit many windows, but would be read less closely
FIXED_TOKENS = 8_000  # about those of the system prompt, the tools, the task and the map
BYTES_A_TOKEN = 2.4  # of source with line numbers, which takes more tokens than prose
_BYTES_A_TOKEN_OF_C = 2.0
_C_FAMILY = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx")
LINE_BYTES = 7  # a line's number, and what it takes to send its end
_SHARE = 0.35  # of the free window; the rest is for what the worker reads and writes
_SESSION_SHARE = 0.5  # of the free window, where one session is given all the pieces
_MOST_SESSION_TOKENS = 4 * MAX_PART_TOKENS  # Past this, one long context costs more than workers do.
_HEADING_BYTES = 40
# Each part costs a prompt and several requests however little it holds, so the last few are filled up before another
# is begun. Any more would put strangers together.
_OPEN_PARTS = 4


class Piece(NamedTuple):
    span: Span
    size: int  # in bytes, as it is sent

    @property
    def weight(self) -> int:
        """The bytes of ordinary source that take as many tokens."""
        return int(self.size * density(self.span.path))


def density(path: str) -> float:
    """How many times the tokens of ordinary source this file takes for its size."""
    if path.lower().endswith(_C_FAMILY):
        return BYTES_A_TOKEN / _BYTES_A_TOKEN_OF_C
    return 1.0


def source_tokens(text: str) -> int:
    return int(len(text.encode(errors="replace")) / BYTES_A_TOKEN) + 1


def part_tokens(window: int) -> int:
    return max(min(int((window - FIXED_TOKENS) * _SHARE), MAX_PART_TOKENS), 1_000)


def fits_one_session(tokens: int, window: int) -> bool:
    """Whether one worker should take all the pieces in turn."""
    return tokens <= min((window - FIXED_TOKENS) * _SESSION_SHARE, _MOST_SESSION_TOKENS)


def heading_size(path: str) -> int:
    return len(path) + _HEADING_BYTES


def pack(pieces: Iterable[Piece], size: int, passes: int) -> list[Part]:
    """A folder that fits in a part is never divided."""
    groups: list[list[Piece]] = []
    rooms: list[int] = []
    for unit in _units(sorted(pieces, key=_place), size):
        weight = sum(piece.weight for piece in unit)
        # The pieces of a file stay in their order, so only whole files go back to an earlier part.
        reach = _OPEN_PARTS if all(piece.span.whole for piece in unit) else 1
        recent = range(max(len(groups) - reach, 0), len(groups))
        at = next((at for at in reversed(recent) if weight <= rooms[at]), len(groups))
        if at == len(groups):
            groups.append([])
            rooms.append(size)
        groups[at] += unit
        rooms[at] -= weight
    return [_part_of(group, passes) for group in groups]


def cuts(
    ends: Sequence[int], first: int, last: int, size: int, starts: Mapping[int, int]
) -> Iterator[tuple[int, int]]:
    """Ranges of lines of at most `size`, or of one line. `ends[n]` is the size of the first n lines.

    `starts` ranks the lines before which it is good to cut, lowest first.
    """
    while first <= last:
        end = max(min(bisect_right(ends, ends[first - 1] + size) - 1, last), first)
        if end < last:
            # A cut in the first third would make many small pieces.
            good = (line for line in range(end + 1, first + (end - first) // 3, -1) if line in starts)
            end = min(good, key=starts.__getitem__, default=end + 1) - 1
        yield first, end
        first = end + 1


def reviews_lacking(spans: Sequence[Span], length: int, passes: int) -> list[tuple[int, int, int]]:
    """The ranges of a file's lines that fewer than `passes` of the spans hold, each with how many it lacks."""
    steps = defaultdict[int, int](int, {1: 0, length + 1: 0})
    for span in spans:
        steps[span.first] += 1
        steps[span.last + 1] -= 1
    lines = sorted(steps)
    depth = 0
    lacking = list[tuple[int, int, int]]()
    for line, following in pairwise(lines):
        depth += steps[line]
        if depth < passes and line <= length:
            joins = lacking and lacking[-1][1:] == (line - 1, passes - depth)
            lacking.append((lacking.pop()[0] if joins else line, following - 1, passes - depth))
    return lacking


def _place(piece: Piece) -> tuple[list[str], str, int]:
    """A folder's own files come before its folders."""
    *folders, name = piece.span.path.split("/")
    return folders, name, piece.span.first


def _units(pieces: list[Piece], size: int) -> Iterator[list[Piece]]:
    """The largest folders that fit, and single pieces where none does."""
    weights = Counter[str]()
    for piece in pieces:
        weights[piece.span.path.rpartition("/")[0]] += piece.weight
    totals = Counter[str]()
    for folder, weight in weights.items():
        for each in _folders_to(folder):
            totals[each] += weight
    holders = {
        folder: next((each for each in _folders_to(folder) if totals[each] <= size), None)
        for folder in weights
    }
    units: dict[object, list[Piece]] = {}
    for at, piece in enumerate(pieces):
        holder = holders[piece.span.path.rpartition("/")[0]]
        units.setdefault(at if holder is None else holder, []).append(piece)
    return iter(units.values())


def _folders_to(folder: str) -> list[str]:
    names = folder.split("/") if folder else []
    return ["/".join(names[:depth]) for depth in range(len(names) + 1)]


def _part_of(pieces: Sequence[Piece], passes: int) -> Part:
    spans = tuple(piece.span for piece in pieces)
    tokens = int(sum(piece.weight for piece in pieces) / BYTES_A_TOKEN) + 1
    return Part(name_of(spans), spans, tokens, passes)


def name_of(spans: Sequence[Span]) -> str:
    """Such as `app/{auth/tokens/, views.py}`."""
    prefix = _common(spans)
    groups = defaultdict[str, list[Span]](list)
    if len(spans) == 1:
        return clip(prefix, 200)
    for span in spans:
        groups[span.place.removeprefix(prefix).partition("/")[0]].append(span)
    largest = sorted(groups.values(), key=lambda group: -sum(span.lines for span in group))
    names = listing([clip(_common(group).removeprefix(prefix), 50) for group in largest], 2)
    return f"{clip(prefix, 120)}{{{names}}}" if prefix else names


def _common(spans: Sequence[Span]) -> str:
    if len(spans) == 1:
        return spans[0].place
    folder = posixpath.commonpath([posixpath.dirname(span.path) for span in spans])
    return f"{folder}/" if folder else ""
