"""Compares quotes of code, whatever their layout."""

import re

_IDLE_SPACE = re.compile(r" (?:(?<!\w )|(?!\w))")


def squeeze(text: str) -> str:
    """Remove white space, keeping one space between adjacent words."""
    return _IDLE_SPACE.sub("", " ".join(text.split()))
