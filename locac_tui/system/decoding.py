"""Turns bytes into text, and text into lines."""

import re
import sys
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bs4.dammit import UnicodeDammit

MAX_CONTROL_SHARE = 0.05  # compressed or random data has twice as many

_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32), 127])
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
    # A line feed in UTF-16 includes a NUL. Without one, the mark is false and could hide code.
    ruled_out = ["utf-16le", "utf-16be"] if b"\0" not in data and b"\n" in data else []
    found = _load_decoder()(data, user_encodings=[*encodings, "latin-1"], exclude_encodings=ruled_out)
    encoding = re.sub("(?=[lb]e$)", "-", found.original_encoding or "")
    return Decoded(found.unicode_markup or "", encoding, data[: len(data) - len(found.markup)])


def unicode_text(data: bytes) -> str:
    """The text of a file that must be UTF-8 or have a byte order mark. Raises UnicodeDecodeError otherwise."""
    text, encoding, _ = to_text(data)
    if "\0" in text[:2]:
        raise UnicodeDecodeError("utf-8", data, 0, 1, "UTF-16 without a byte order mark")
    return data.decode() if encoding == "latin-1" else text  # this raises, with the bad byte's position


def decode(data: bytes, path: str) -> Decoded | None:
    """A file of the target, or None if it is binary. Code is never binary, or padding could hide it."""
    decoded = to_text(data)
    is_code = decoded.text.startswith(("#!", "<?")) or path.lower().endswith(_SOURCE_SUFFIXES)
    return decoded if is_code or not looks_binary(decoded) else None


def looks_binary(decoded: Decoded) -> bool:
    if "\0" not in decoded.text:
        return False
    data = decoded.text.encode("latin-1" if decoded.encoding == "latin-1" else "utf-8")
    return len(data) - len(data.translate(None, _CONTROLS)) > max(1, len(data) * MAX_CONTROL_SHARE)


def split_lines(text: str) -> list[str]:
    """Split as editors do. `str.splitlines` would also split at a form feed or U+2028."""
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return [line.removesuffix("\r") for line in lines] if "\r" in text else lines


def count_lines(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))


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
