"""From bytes to lines and back, with no byte lost."""

import codecs
from typing import NamedTuple

MAX_CONTROL_SHARE = 0.05  # compressed or random data has twice as many

_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32), 127])
_WIDE_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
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


def decode(data: bytes, path: str) -> Decoded | None:
    """None for a binary file. What is not Unicode is read as Latin-1, which maps every byte."""
    if wide := _decode_wide(data):
        return None if _is_binary(wide.text.encode(), path) else wide
    if _is_binary(data, path):
        return None
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    try:
        return Decoded(data[len(bom) :].decode(), "utf-8", bom)
    except UnicodeDecodeError:
        return Decoded(data.decode("latin-1"), "latin-1")


def split_lines(text: str) -> list[str]:
    """As editors count them. `str.splitlines` would also split at a form feed or U+2028."""
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return [line.removesuffix("\r") for line in lines] if "\r" in text else lines


def count_lines(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))


def _is_binary(data: bytes, path: str) -> bool:
    """Code is never binary, however it is padded: it would run, and nobody would have read it."""
    if b"\0" not in data or data.startswith((b"#!", b"<?")) or path.lower().endswith(_SOURCE_SUFFIXES):
        return False
    controls = len(data) - len(data.translate(None, _CONTROLS))
    return controls > max(1, len(data) * MAX_CONTROL_SHARE)


def _decode_wide(data: bytes) -> Decoded | None:
    if b"\0" not in data and b"\n" in data:
        return None  # narrow text, even behind a wide BOM
    guesses = [(bom, encoding) for bom, encoding in _WIDE_BOMS if data.startswith(bom)]
    if not guesses and b"\0" in data[:2] and len(data) >= 8:
        for high, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
            if data[high::2].count(0) >= len(data) * 0.45:
                guesses.append((b"", encoding))
    for bom, encoding in guesses:
        try:
            return Decoded(data[len(bom) :].decode(encoding), encoding, bom)
        except UnicodeDecodeError:
            continue
    return None
