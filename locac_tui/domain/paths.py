"""File names as text. A name need not be UTF-8, but all that locac stores and sends must be."""

import os
import re

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\udc80-\udcff]|\\\\(?=x[0-9a-f]{2})")
_ESCAPE = re.compile(rb"\\x([0-9a-f]{2})")


def escape_name(name: str | bytes) -> str:
    """A name from the file system, with control characters and bytes that are not UTF-8 as `\\xe9`."""
    text = os.fsencode(name).decode("utf-8", "surrogateescape")
    return _UNPRINTABLE.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)


def unescape_name(path: str) -> bytes:
    """The inverse of `escape_name`."""
    return _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), path.encode("utf-8", "replace"))
