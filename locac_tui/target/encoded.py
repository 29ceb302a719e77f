"""Puts a marker in the place of encoded data, which costs many tokens and tells a reader nothing."""

import binascii
import hashlib
import re
from collections.abc import Mapping
from itertools import repeat

MIN_RUN_CHARS = 512
MIN_DATA_URI_CHARS = 100
PREVIEW_CHARS = 120
MARKER = re.compile(r"<[\d,]+ characters of [a-z0-9 ]+ #[0-9a-f]{12}(?:, which decode to: [^<>\n]*)?>")

_DIGIT = "[A-Za-z0-9+/_-]"
_STEP = MIN_RUN_CHARS // 2
_STRETCH = re.compile(f"{_DIGIT}{{{_STEP}}}")
_RUN = re.compile(
    f"(?<=;base64,){_DIGIT}{{{MIN_DATA_URI_CHARS},}}={{0,2}}|(?<!{_DIGIT}){_DIGIT}{{{MIN_RUN_CHARS},}}={{0,2}}"
)
_HEX = re.compile(r"(?:0x)?([0-9a-fA-F]+)")
_SOURCE_MAP_START = re.compile(r"[#@] sourceMappingURL=data:application/json;(?:charset=[\w-]+;)?base64,\Z")
_MAX_SIGN_SHARE = 0.1  # Base64 of compressed data has a third as many.


def with_markers(text: str) -> tuple[str, dict[str, str]]:
    """The text with its lines where they were, and the data that each marker stands for."""
    data_of: dict[str, str] = {}
    if not _may_hold_a_run(text):
        return text, data_of

    def marker_for(run: re.Match[str]) -> str:
        before = text[max(run.start() - 100, 0) : run.start()]
        if not before.endswith(";base64,") and not _looks_encoded(run[0]):
            return run[0]
        marker = _marker(run[0], is_source_map=bool(_SOURCE_MAP_START.search(before)))
        data_of[marker] = run[0]
        return marker

    return _RUN.sub(marker_for, text), data_of


def without_markers(text: str, data_of: Mapping[str, str]) -> str:
    """The text with the data back in the place of each marker that `data_of` knows."""
    return MARKER.sub(lambda marker: data_of.get(marker[0], marker[0]), text)


def _may_hold_a_run(text: str) -> bool:
    """A long run covers a whole step, so ordinary text is ruled out without looking at most of it."""
    if ";base64," in text:
        return True
    starts = range(0, len(text) - _STEP + 1, _STEP)
    return any(map(_STRETCH.match, repeat(text), starts))


def _looks_encoded(run: str) -> bool:
    """A ruler, a path that is padded with slashes and a long sum are made of the same characters."""
    signs = sum(map(run.count, "+/-_"))
    return signs <= len(run) * _MAX_SIGN_SHARE and re.search("[0-9]", run) is not None


def _marker(run: str, is_source_map: bool) -> str:
    """The hash makes a change of the data a change of the line. Text may be code, so its start is shown."""
    digest = hashlib.sha256(run.encode()).hexdigest()[:12]
    if is_source_map:
        return f"<{len(run):,} characters of source map #{digest}>"
    if digits := _HEX.fullmatch(run):
        kind = "hex"
        data = bytes.fromhex(digits[1][: len(digits[1]) // 2 * 2])
    else:
        kind = "base64"
        standard = run.rstrip("=").replace("-", "+").replace("_", "/")
        data = binascii.a2b_base64(standard[: len(standard) // 4 * 4])
    marker = f"<{len(run):,} characters of {kind} #{digest}"
    if preview := _start_of_text(data):
        marker += f", which decode to: {preview}…"
    return marker + ">"


def _start_of_text(data: bytes) -> str:
    """The first words of the data, or "" if it is no text. NULs are dropped, as PowerShell encodes UTF-16."""
    head = b" ".join(data.replace(b"\0", b"").split(None, PREVIEW_CHARS))[:PREVIEW_CHARS]
    text = re.sub(rb"[^ -~]", b"", head).decode()
    if len(text) < 0.9 * len(head):
        return ""
    return text.replace("<", "‹").replace(">", "›")
