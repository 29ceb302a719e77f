"""Globs, as a .gitignore has them, with braces and lists.

Real names hold the characters of a glob, as in `app/[tenant]/page.ts`. So a glob matches by any of its readings.
"""

import re
from itertools import product
from unicodedata import normalize

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import split_globs
from locac_tui.core.text import clip

MAX_GLOB_CHARS = 1_000
MAX_ALTERNATIVES = 256
_MAX_MIXED = 4  # with more groups than this, they are read all as syntax or all as text

_BRACKETS = re.compile(r"(\[+[^][/]*\]+)")
_BRACES = re.compile(r"(\{[^{}/]*,[^{}/]*\})")
_ESCAPED = re.compile(r"\\([][(){}!#*?, $\\])")
# These stand in for braces that are text.
_OPEN = "\ue000"
_CLOSE = "\ue001"


class Glob:
    """`*`, `?`, `[a-z]`, `{a,b}`, `a,b` and `**`. With no slash before its end, it matches at any depth."""

    def __init__(self, pattern: str) -> None:
        if len(pattern) > MAX_GLOB_CHARS:
            raise LocacError(f"A glob can have at most {MAX_GLOB_CHARS:,} characters. Use a shorter one.")
        pattern = normalize("NFC", pattern)
        spelled = {each for part in {pattern, *split_globs(pattern)} for each in _backslash_readings(part)}
        alternatives = {each for part in spelled for each in _brace_readings(part)}
        self.names = {name for alternative in alternatives for name in alternative.split("/")}
        readings = {each for alternative in alternatives for each in _bracket_readings(alternative)}
        self._forms = [(_compile(reading), reading.endswith("/")) for reading in readings]

    def matches(self, path: str, *, folder: bool = False) -> bool:
        path = normalize("NFC", path)
        return any(regex.match(path) for regex, only_folders in self._forms if folder or not only_folders)


def _backslash_readings(pattern: str) -> set[str]:
    """A backslash is part of a name such as `caf\\xe9`, or Windows' separator, or an escape."""
    unescaped = _ESCAPED.sub(lambda match: f"[{match[1]}]" if match[1] in "*?" else match[1], pattern)
    return {pattern, pattern.replace("\\", "/"), unescaped}


def _brace_readings(pattern: str) -> set[str]:
    mixes = _mixes(_BRACES, pattern, {ord("{"): _OPEN, ord("}"): _CLOSE})
    expanded = {each for mix in mixes for each in _expand_braces(mix)}
    return {pattern, *(each.replace(_OPEN, "{").replace(_CLOSE, "}") for each in expanded)}


def _bracket_readings(pattern: str) -> set[str]:
    return {pattern.replace("[", "[[]"), *_mixes(_BRACKETS, pattern, {ord("["): "[[]"})}


def _mixes(group: re.Pattern[str], pattern: str, as_text: dict[int, str]) -> set[str]:
    """`pattern` with each of its groups either left as syntax or made text."""
    pieces = group.split(pattern)
    if len(pieces) // 2 > _MAX_MIXED:
        return {pattern}
    choices = [(piece, piece.translate(as_text)) if at % 2 else (piece,) for at, piece in enumerate(pieces)]
    return set(map("".join, product(*choices)))


def _expand_braces(pattern: str) -> set[str]:
    import bracex

    try:  # Escaping turns off the shell's `${a,b}` and `{1..9}`.
        return set(bracex.expand(re.sub(r"[\\$.]", r"\\\g<0>", pattern), limit=MAX_ALTERNATIVES))
    except (bracex.ExpansionLimitException, RecursionError):
        raise LocacError(
            f"The glob {clip(pattern, 80)} has over {MAX_ALTERNATIVES} alternatives. Use fewer braces."
        ) from None


def _compile(pattern: str) -> re.Pattern[str]:
    from wcmatch import glob

    deep = re.sub(r"(?<![^/])\*\*(?=[^*/])", "**/*", pattern)  # `src/**.py` means every depth
    names = [name for name in deep.split("/") if name not in ("", ".")]
    if "/" not in pattern.rstrip("/"):
        names.insert(0, "**")
    if names[-1:] == ["**"]:
        names.append("*")  # what a folder holds, not the folder itself
    plain = "/".join(names).replace("\\", "\\\\") or "."
    return re.compile(glob.translate(plain, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX)[0][0])
