"""Globs, as a .gitignore has them, with braces."""

import re

from locac_tui.domain.errors import LocacError
from locac_tui.domain.text import clip

MAX_GLOB_CHARS = 1_000
MAX_ALTERNATIVES = 256


class Glob:
    """`*`, `?`, `[a-z]`, `{a,b}` and `**`. With no slash before its end, it matches at any depth."""

    def __init__(self, pattern: str) -> None:
        if len(pattern) > MAX_GLOB_CHARS:
            raise LocacError(f"A glob can have at most {MAX_GLOB_CHARS:,} characters. Use a shorter one.")
        alternatives = _expand_braces(pattern)
        self.names = {name for alternative in alternatives for name in alternative.split("/")}
        self._forms = [(_compile(alternative), alternative.endswith("/")) for alternative in alternatives]

    def matches(self, path: str, *, folder: bool = False) -> bool:
        return any(regex.match(path) for regex, only_folders in self._forms if folder or not only_folders)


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

    names = [name for name in pattern.split("/") if name not in ("", ".")]
    if "/" not in pattern.rstrip("/"):
        names.insert(0, "**")
    if names[-1:] == ["**"]:
        names.append("*")  # what a folder holds, not the folder itself
    # A backslash is literal, because it is part of an escaped name such as `caf\xe9`.
    plain = "/".join(names).replace("\\", "\\\\") or "."
    return re.compile(glob.translate(plain, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX)[0][0])
