"""Code is never hidden from the model, whether as a binary file or behind a false byte order mark."""

import codecs
import re

MAX_CONTROL_SHARE = 0.05  # Compressed or random data has twice as many.
UTF16_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
UNMARKED = (
    "it has NULs between its letters, as UTF-16 without a byte order mark has, so it was not read. "
    "Save it as UTF-8, or with a mark"
)

_SPACED_LETTERS = re.compile(rb"(?:[ -~]\0){8}")
_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32), 127])
_ASCII_RUN = re.compile(rb"[ -~]{10,}")
_CJK_CHARSETS = ("gb2312", "cp950", "cp932", "euc_kr")  # Each holds what one language has in common use.
_SOURCE_SUFFIXES = tuple(
    f".{suffix}"
    for family in (
        "c cc cpp cxx h hpp m mm rs go swift zig java kt kts scala groovy gradle cs vb dart sol",
        "py pyw pyi ipynb rb pl pm lua r ex exs erl hs clj sh bash zsh ps1 bat cmd sql tf",
        "js mjs cjs jsx ts tsx vue svelte php phtml inc jsp asp aspx erb html htm xml svg json toml yaml yml",
    )
    for suffix in family.split()
)


def is_binary(path: str, text: str, encoding: str) -> bool:
    """What is named as source, or starts as a script does, is never binary. Otherwise padding could hide it."""
    if not looks_binary(text, encoding):
        return False
    return not (text.startswith(("#!", "<?")) or has_source_name(path))


def has_nuls_between_letters(path: str, data: bytes) -> bool:
    """Whether source has no one reading: its lines differ with the encoding that a program takes it to have."""
    if b"\0" not in data or data[:2] in UTF16_MARKS or not has_source_name(path):
        return False
    return data.count(b"\0") * 4 > len(data) and bool(_SPACED_LETTERS.search(data))


def has_source_name(path: str) -> bool:
    return path.lower().endswith(_SOURCE_SUFFIXES)


def looks_binary(text: str, encoding: str) -> bool:
    if "\0" not in text:
        return False
    data = text.encode("utf-8" if encoding.startswith("utf") else "latin-1", "replace")
    controls = len(data) - len(data.translate(None, _CONTROLS))
    return controls > max(1, len(data) * MAX_CONTROL_SHARE)


def has_false_mark(data: bytes) -> bool:
    """Whether a UTF-16 mark stands before other text, which would then pass for Chinese."""
    encoding = UTF16_MARKS.get(data[:2])
    if not encoding:
        return False
    if b"\0" not in data and b"\n" in data:  # A line feed in UTF-16 includes a NUL.
        return True
    if 2 * sum(map(len, _ascii_runs(data))) <= len(data):
        return False
    text = data[2:].decode(encoding, "replace")
    return not any(text.encode(each, "replace").decode(each) == text for each in _CJK_CHARSETS)


def masked_ascii(text: str, encoding: str) -> str:
    """What a program that ignores a UTF-16 mark, such as PHP or a shell, could read in the bytes of `text`."""
    if not encoding.startswith("utf-16") or text.isascii():
        return ""
    return b" ".join(_ascii_runs(text.encode(encoding))).decode()


def _ascii_runs(data: bytes) -> list[bytes]:
    # In UTF-16 each kana has the byte `0`, so a run with many of them is Japanese.
    return [run for run in _ASCII_RUN.findall(data) if run.count(b"0") * 3 < len(run)]
