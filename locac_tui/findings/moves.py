"""Names the files to which lost code may have moved. Only the code's content can then tell whether it did."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.target.files import read_bytes
from locac_tui.target.target import Target
from locac_tui.target.walk import walk

_MAX_CANDIDATES = 50
# On a target so large that a walk takes longer than this, walks get at most a tenth of the time.
_SLOW_WALK_SECONDS = 0.1
_WORD = re.compile(r"\w+", re.ASCII)


class Lost(NamedTuple):
    path: str
    words: tuple[bytes, ...]  # a file that holds the code has them all

    @classmethod
    def of(cls, path: str, text: str) -> "Lost":
        longest = sorted(set(_WORD.findall(text)), key=lambda word: (-len(word), word))[:4]
        return cls(path, tuple(word.encode() for word in longest))


class _Version(NamedTuple):
    """An edit need not change a file's size, so its time is part of this."""

    path: str
    size: int
    changed_ns: int


class Moves:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._files: set[_Version] = set()
        self._holders: dict[Lost, set[str]] = {}
        self._next_walk = 0.0
        self._has_news = False

    def may_have_changed(self) -> bool:
        """Whether, since the last call, any file has come or changed that could hold what was lost."""
        if self._holders and time.monotonic() >= self._next_walk:
            self._search_new_files()
        has_news = self._has_news
        self._has_news = False
        return has_news

    def candidates(self, lost: Collection[Lost]) -> dict[Lost, list[str]]:
        """Files of the same name come first."""
        if new := [each for each in lost if each not in self._holders]:
            self._search_new_files()
            self._holders |= {each: set() for each in new}
            self._search(new, self._files)

        def nearest(each: Lost) -> list[str]:
            name = os.path.basename(each.path)
            paths = sorted(self._holders[each], key=lambda path: (os.path.basename(path) != name, path))
            return paths[:_MAX_CANDIDATES]

        return {each: nearest(each) for each in lost}

    def _search_new_files(self) -> None:
        began = time.monotonic()
        files = self._versions()
        took = time.monotonic() - began
        if took > _SLOW_WALK_SECONDS:
            self._next_walk = began + 10 * took
        if self._search(self._holders, files - self._files):
            self._has_news = True
        self._files = files

    def _versions(self) -> set[_Version]:
        versions = set[_Version]()
        with suppress(LocacError):
            for file in walk(self._target).files:
                with suppress(OSError):
                    changed_ns = os.lstat(self._target.raw(file.path)).st_ctime_ns
                    versions.add(_Version(file.path, file.size, changed_ns))
        return versions

    def _search(self, lost: Collection[Lost], files: Collection[_Version]) -> bool:
        """Returns whether any of the files may hold any of it."""
        by_ending = defaultdict[str, list[Lost]](list)
        for each in lost:
            by_ending[os.path.splitext(each.path)[1]].append(each)

        found = False
        for file in files:
            wanted = by_ending.get(os.path.splitext(file.path)[1], [])
            content = self._content_of(file.path) if wanted else b""
            for each in wanted:
                if file.path != each.path and all(word in content for word in each.words):
                    self._holders[each].add(file.path)
                    found = True
        return found

    def _content_of(self, path: str) -> bytes:
        with suppress(LocacError):
            return read_bytes(self._target, path) or b""
        return b""
