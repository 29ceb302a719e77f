"""Turns bytes into text, and text into lines."""

import codecs
import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from locac_tui.system.hidden_code import UTF16_MARKS, has_false_mark, is_binary

GUESS = "latin-1"  # any bytes fit it; the same encoding is `iso8859-1` when the auditor names it
LINE_END = re.compile(r"\r\n?|\n")
# Editors show these inside a line, but some languages end a line, and so a comment, at them.
SEPARATOR = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF32_BE, *UTF16_MARKS)  # UTF-32 LE begins as UTF-16 LE does.

logging.getLogger("bs4.dammit").disabled = True  # It would warn on the screen about each empty file.


class Decoded(NamedTuple):
    text: str
    encoding: str = "utf-8"
    bom: bytes = b""


def to_text(data: bytes, encodings: Sequence[str] = ("utf-8",), distrusted: Sequence[str] = ()) -> Decoded:
    """Decode by the byte order mark, else by the first of `encodings` that fits, else as Latin-1. No byte is lost."""
    if encodings[0] == "utf-8" and not data.startswith(codecs.BOM_UTF8):
        with suppress(UnicodeDecodeError):  # Nearly every file ends here. No other mark is valid UTF-8.
            return Decoded(data.decode())
    from bs4 import UnicodeDammit  # It is too slow to import at launch.

    found = UnicodeDammit(data, user_encodings=[*encodings, GUESS], exclude_encodings=distrusted)
    encoding = re.sub("(?=[lb]e$)", "-", found.original_encoding or "")  # Python writes `utf-16-le`.
    return Decoded(found.unicode_markup or "", encoding, data[: len(data) - len(found.markup)])


def unicode_text(data: bytes) -> str:
    """The text of a file that must be UTF-8, UTF-16 or UTF-32. Raises UnicodeDecodeError otherwise."""
    return data.decode(json.detect_encoding(data))


def decode(data: bytes, path: str, encoding: str | None = None) -> Decoded | None:
    """A file of the target, or None if it is binary.

    `encoding` is the auditor's setting. It holds for a file that has no byte order mark and is not UTF-8.
    """
    if len(data) == 2 and data in UTF16_MARKS:  # The library takes a mark for one only if text follows.
        return Decoded("", UTF16_MARKS[data], data)
    # With no mark and no setting, the bytes alone show a binary file, so no encoding need be tried on it.
    is_unmarked = not (encoding or data.startswith(_MARKS))
    if is_unmarked and b"\0" in data and is_binary(path, data.decode(GUESS), GUESS):
        return None
    named = codecs.lookup(encoding or GUESS).name
    distrusted = ("utf-16le", "utf-16be") if has_false_mark(data) else ()
    decoded = to_text(data, ("utf-8", named) if encoding else ("utf-8",), distrusted)
    if named == "utf-8" and decoded.encoding == GUESS:  # The auditor says that the other bytes are strays.
        decoded = Decoded(data[len(decoded.bom) :].decode(errors="replace"), named, decoded.bom)
    if is_binary(path, decoded.text, decoded.encoding):
        return None
    return decoded


def with_line_feeds(text: str) -> str:
    """`text` with each line end, which is LF, CRLF or a lone CR, as LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split_lines(text: str) -> list[str]:
    """Split as editors and Python do. `str.splitlines` would also split at a form feed or U+2028."""
    lines = with_line_feeds(text).split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def count_lines(text: str) -> int:
    return with_line_feeds(text).count("\n") + (text[-1:] not in ("", "\n", "\r"))


def lone_returns(text: str) -> frozenset[int]:
    """The numbers of the lines that end in a carriage return with no line feed."""
    if "\r" not in text or text.count("\r") == text.count("\r\n"):
        return frozenset()
    return frozenset(number for number, end in enumerate(LINE_END.findall(text), 1) if end == "\r")


def mark_separators(line: str, after: str = "") -> str:
    """`line` with each separator spelled out as `<U+2028>`, and followed by `after`."""
    return SEPARATOR.sub(lambda match: f"<U+{ord(match[0]):04X}>{after}", line)
