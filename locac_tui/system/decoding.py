"""Turns bytes into text, and text into lines."""

import codecs
import re
import sys
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bs4.dammit import UnicodeDammit

GUESS = "latin-1"  # any bytes fit it; the same encoding is `iso8859-1` when the auditor names it
LINE_END = re.compile(r"\r\n?|\n")
# Editors show these inside a line, but some languages end a line, and so a comment, at them.
SEPARATOR = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")
MAX_CONTROL_SHARE = 0.05  # compressed or random data has twice as many

_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32), 127])
_UTF16_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_ASCII_RUN = re.compile(rb"[ -~]{10,}")
_CJK_CHARSETS = ("gb2312", "cp950", "cp932", "euc_kr")  # each holds what one language has in common use
_SOURCE_SUFFIXES = tuple(
    f".{suffix}"
    for family in (
        "c cc cpp cxx h hpp m mm rs go swift zig java kt kts scala groovy gradle cs vb dart sol",
        "py pyw pyi rb pl pm lua r ex exs erl hs clj sh bash zsh ps1 bat cmd sql tf",
        "js mjs cjs jsx ts tsx vue svelte php phtml inc jsp asp aspx erb html htm xml svg json toml yaml yml",
    )
    for suffix in family.split()
)


class Decoded(NamedTuple):
    text: str
    encoding: str = "utf-8"
    bom: bytes = b""


def to_text(data: bytes, encodings: tuple[str, ...] = ("utf-8",)) -> Decoded:
    """Decode by the byte order mark, else by the first of `encodings` that fits, else as Latin-1. No byte is lost."""
    if len(data) == 2 and data in _UTF16_MARKS:
        return Decoded("", _UTF16_MARKS[data], data)
    ruled_out = ["utf-16le", "utf-16be"] if _has_false_mark(data) else []
    found = _load_decoder()(data, user_encodings=[*encodings, GUESS], exclude_encodings=ruled_out)
    encoding = re.sub("(?=[lb]e$)", "-", found.original_encoding or "")
    return Decoded(found.unicode_markup or "", encoding, data[: len(data) - len(found.markup)])


def masked_ascii(text: str, encoding: str) -> str:
    """What a program that ignores a UTF-16 mark, such as PHP or a shell, could read in the bytes of `text`."""
    if not encoding.startswith("utf-16") or text.isascii():
        return ""
    return b" ".join(_ascii_runs(text.encode(encoding))).decode()


def _ascii_runs(data: bytes) -> list[bytes]:
    return [run for run in _ASCII_RUN.findall(data) if run.count(b"0") * 3 < len(run)]  # each kana has a `0`


def _has_false_mark(data: bytes) -> bool:
    """Whether a UTF-16 mark stands before other text, which would then pass for Chinese."""
    if not (encoding := _UTF16_MARKS.get(data[:2])):
        return False
    if b"\0" not in data and b"\n" in data:  # a line feed in UTF-16 includes a NUL
        return True
    if 2 * sum(map(len, _ascii_runs(data))) <= len(data):
        return False
    text = data[2:].decode(encoding, "replace")
    return not any(text.encode(each, "replace").decode(each) == text for each in _CJK_CHARSETS)


def unicode_text(data: bytes) -> str:
    """The text of a file that must be UTF-8 or have a byte order mark. Raises UnicodeDecodeError otherwise."""
    text, encoding, _ = to_text(data)
    if "\0" in text[:2]:
        raise UnicodeDecodeError("utf-8", data, 0, 1, "UTF-16 without a byte order mark")
    return data.decode() if encoding == GUESS else text  # this raises, with the bad byte's position


def decode(data: bytes, path: str, encoding: str | None = None) -> Decoded | None:
    """A file of the target, or None if it is binary. Code is never binary, or padding could hide it.

    `encoding` is the auditor's setting. It holds for a file that has no byte order mark and is not UTF-8.
    """
    named = codecs.lookup(encoding).name if encoding else None
    decoded = to_text(data, ("utf-8", named) if named else ("utf-8",))
    if named == "utf-8" and decoded.encoding == GUESS:
        decoded = Decoded(data[len(decoded.bom) :].decode(errors="replace"), named, decoded.bom)
    is_code = decoded.text.startswith(("#!", "<?")) or has_source_name(path)
    return decoded if is_code or not looks_binary(decoded) else None


def has_source_name(path: str) -> bool:
    return path.lower().endswith(_SOURCE_SUFFIXES)


def looks_binary(decoded: Decoded) -> bool:
    if "\0" not in decoded.text:
        return False
    data = decoded.text.encode("utf-8" if decoded.encoding.startswith("utf") else "latin-1", "replace")
    return len(data) - len(data.translate(None, _CONTROLS)) > max(1, len(data) * MAX_CONTROL_SHARE)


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
    if text.count("\r") == text.count("\r\n"):
        return frozenset()
    return frozenset(number for number, end in enumerate(LINE_END.findall(text), 1) if end == "\r")


def mark_separators(line: str, after: str = "") -> str:
    """`line` with each separator spelled out as `<U+2028>`, and followed by `after`."""
    return SEPARATOR.sub(lambda match: f"<U+{ord(match[0]):04X}>{after}", line)


@cache
def _load_decoder() -> "type[UnicodeDammit]":
    import logging
    from importlib.util import find_spec, module_from_spec

    # bs4's __init__ spends 80 ms on an HTML parser that locac never uses, so it is not run.
    if spec := find_spec("bs4"):
        sys.modules.setdefault("bs4", module_from_spec(spec))
    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").disabled = True  # it would warn on the screen about each empty file
    return UnicodeDammit
