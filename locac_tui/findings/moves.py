"""Names the files to which lost code may have moved. Only the code's content can then tell whether it did."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from locac_tui.domain.errors import LocacError
from locac_tui.workspace.files import read_bytes
from locac_tui.workspace.target import Target
from locac_tui.workspace.walk import FileInfo, walk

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


class Moves:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._files: set[FileInfo] = set()
        self._holders: dict[Lost, set[str]] = {}
        self._next_walk = 0.0

    def may_have_changed(self) -> bool:
        """Whether any file has come or changed that could hold what was lost."""
        if not self._holders or time.monotonic() < self._next_walk:
            return False
        return self._search(self._holders, self._walk_for_new_files())

    def candidates(self, lost: Collection[Lost]) -> dict[Lost, list[str]]:
        """Files of the same name come first."""
        if new := [each for each in lost if each not in self._holders]:
            self._search(self._holders, self._walk_for_new_files())
            self._holders |= {each: set() for each in new}
            self._search(new, self._files)

        def nearest(each: Lost) -> list[str]:
            name = os.path.basename(each.path)
            paths = sorted(self._holders[each], key=lambda path: (os.path.basename(path) != name, path))
            return paths[:_MAX_CANDIDATES]

        return {each: nearest(each) for each in lost}

    def _walk_for_new_files(self) -> set[FileInfo]:
        began = time.monotonic()
        files = set[FileInfo]()
        with suppress(LocacError):
            files = set(walk(self._target).files)
        if (took := time.monotonic() - began) > _SLOW_WALK_SECONDS:
            self._next_walk = began + 10 * took
        new = files - self._files
        self._files = files
        return new

    def _search(self, lost: Collection[Lost], files: Collection[FileInfo]) -> bool:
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
