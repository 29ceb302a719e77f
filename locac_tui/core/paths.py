"""File names as text. A name need not be UTF-8, but all that locac stores and sends must be."""

import os
import re

_PLACE = re.compile(
    r"(?::L?|#L)(?P<first>[0-9]{1,9})(?:[:C][0-9]{1,9})?"
    r"(?P<range> ?[-\u2013] ?(?:L?(?P<last>[0-9]{1,9})(?:[:C][0-9]{1,9})?)?)?:?\Z"
)
_LISTED_GLOB = re.compile(r"(?:\{(?:[^{}]|\{[^{}]*\})*+\}|\[[^][]*\]|[^,])+")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\udc80-\udcff]|\\\\(?=x[0-9a-f]{2})")
_ESCAPE = re.compile(rb"\\x([0-9a-f]{2})")


def escape_name(name: str | bytes) -> str:
    """A name from the file system, with control characters and bytes that are not UTF-8 as `\\xe9`."""
    text = os.fsencode(name).decode("utf-8", "surrogateescape")
    return _UNPRINTABLE.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)


def unescape_name(path: str) -> bytes:
    """The inverse of `escape_name`."""
    name = path.encode("utf-8", "replace")
    if "\\" not in path:
        return name
    return _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), name)


def split_place(text: str) -> tuple[str, int, int]:
    """The path, first line and last line of `a.py:20-30`, `a.py:20`, `a.py:20:5` or `a.py#L20-L30`.

    Both lines are 0 if there is none, and the last is 0 in `a.py:20-`. A file may really have such a name,
    so the caller looks for `text` itself first.
    """
    place = _PLACE.search(text)
    if not place or not place.start():
        return text, 0, 0
    first = max(int(place["first"]), 1)
    return text[: place.start()], first, int(place["last"] or 0) if place["range"] else first


def split_globs(text: str) -> list[str]:
    """Split at the commas that are outside braces and brackets."""
    return [part.strip() for part in _LISTED_GLOB.findall(text) if part.strip()]
