"""Compares quotes of code, whatever their layout."""

import re
from collections.abc import Iterable

_IDLE_SPACE = re.compile(r" (?:(?<!\w )|(?!\w))")


def squeeze(text: str) -> str:
    """Remove white space, keeping one space between adjacent words."""
    return _IDLE_SPACE.sub("", " ".join(text.split()))


def squeeze_each(lines: Iterable[str]) -> list[str]:
    """As `squeeze` for each line, in one pass of the pattern."""
    spaced = [" ".join(line.split()) for line in lines]
    if not spaced:
        return []
    return _IDLE_SPACE.sub("", "\n".join(spaced)).split("\n")
