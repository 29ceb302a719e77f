"""Finds what looks like `path:line` in prose. Only the target can tell whether it is a place."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_WRITTEN = 500  # the most that are looked up for one text

_LINES = re.compile(r"(?::L?|#L)[0-9]{1,9}(?::[0-9]{1,9})?(?:[-\u2013]L?[0-9]{1,9})?(?!\w)")
_WORD_START = re.compile(r"(?<![^\s`'\"(\[{<*,;=|→│])\S")
_MAX_PATH = 300  # characters


class Written(NamedTuple):
    """`readings` go from the longest to the shortest, since a path may hold spaces and brackets."""

    start: int  # of the last word
    end: int
    readings: tuple[str, ...]


def written_places(text: str) -> Iterator[Written]:
    for lines in _LINES.finditer(text):
        reach = max(lines.start() - _MAX_PATH, 0)
        reach = text.rfind("\n", reach, lines.start()) + 1 or reach
        starts = [each.start() for each in _WORD_START.finditer(text, reach, lines.start())][-12:]
        if not starts or text[lines.start() - 1].isspace():
            continue
        word = max(text.rfind(" ", reach, lines.start()) + 1, starts[0])
        name = text[word : lines.start()]
        if any(map(str.isalpha, name)) and "://" not in name:  # not a time or an address
            yield Written(word, lines.end(), tuple(text[start : lines.end()] for start in starts))


def written_at(text: str, column: int) -> Written | None:
    return next((each for each in written_places(text) if each.start <= column < each.end), None)
