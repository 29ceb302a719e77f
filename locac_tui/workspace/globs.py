"""Globs, matched one name at a time so that no pattern can take exponential time."""

import fnmatch
import re
from collections.abc import Sequence

from locac_tui.domain.errors import LocacError
from locac_tui.domain.text import clip

MAX_GLOB_CHARS = 1_000
MAX_ALTERNATIVES = 256

_INNERMOST_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_Name = re.Pattern[str] | None  # None stands for `**`


class Glob:
    """`*`, `?`, `[a-z]`, `{a,b}` and `**`. With no slash before its end, it matches at any depth."""

    def __init__(self, pattern: str) -> None:
        if len(pattern) > MAX_GLOB_CHARS:
            raise LocacError(f"A glob can have at most {MAX_GLOB_CHARS:,} characters. Use a shorter one.")
        alternatives = _expand(pattern)
        self.names = {name for alternative in alternatives for name in alternative.split("/")}
        self._forms = [(_compile(alternative), alternative.endswith("/")) for alternative in alternatives]

    def matches(self, parts: Sequence[str], *, folder: bool = False) -> bool:
        return any(_match(names, parts) for names, only_folders in self._forms if folder or not only_folders)


def _expand(pattern: str) -> list[str]:
    done, pending = [], [pattern]
    while pending:
        text = pending.pop()
        if braces := _INNERMOST_BRACES.search(text):
            pending += [text[: braces.start()] + one + text[braces.end() :] for one in braces[1].split(",")]
        else:
            done.append(text)
        if len(done) > MAX_ALTERNATIVES:
            raise LocacError(
                f"The glob {clip(pattern, 80)} has over {MAX_ALTERNATIVES} alternatives. Use fewer braces."
            )
    return sorted(set(done))


def _compile(pattern: str) -> list[_Name]:
    names = [name for name in pattern.split("/") if name not in ("", ".")]
    if "/" not in pattern.rstrip("/"):
        names.insert(0, "**")
    if names[-1:] == ["**"]:
        names[-1:] = ["**", "*"]  # what a folder holds, not the folder itself
    return [
        None if name == "**" else re.compile(fnmatch.translate(name.replace("[^", "[!"))) for name in names
    ]


def _match(names: list[_Name], parts: Sequence[str]) -> bool:
    last = names[-1] if names else None
    if last is None or not parts or not last.match(parts[-1]):
        return False
    reached = [0]  # how many parts the names so far can account for, in ascending order
    for name in names:
        if name is None:
            reached = list(range(reached[0], len(parts) + 1))
        else:
            reached = [index + 1 for index in reached if index < len(parts) and name.match(parts[index])]
        if not reached:
            return False
    return reached[-1] == len(parts)
