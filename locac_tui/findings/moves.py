"""Names the files to which lost code may have moved. Only the code's content can then tell whether it did."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.findings.file_versions import FileVersions, Version
from locac_tui.target.files import read_bytes
from locac_tui.target.target import Target

_MAX_CANDIDATES = 50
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
        self._files = FileVersions(target)
        self._holders: dict[Lost, set[str]] = {}
        self._has_news = False

    def may_have_changed(self) -> bool:
        """Whether, since the last call, any file has come or changed that could hold what was lost."""
        if self._holders and self._files.may_look:
            self._search_new_files()
        has_news = self._has_news
        self._has_news = False
        return has_news

    def candidates(self, lost: Collection[Lost]) -> dict[Lost, list[str]]:
        """Files of the same name come first."""
        if new := [each for each in lost if each not in self._holders]:
            self._search_new_files()
            self._holders |= {each: set() for each in new}
            self._search(new, self._files.all)

        def nearest(each: Lost) -> list[str]:
            name = os.path.basename(each.path)
            paths = sorted(self._holders[each], key=lambda path: (os.path.basename(path) != name, path))
            return paths[:_MAX_CANDIDATES]

        return {each: nearest(each) for each in lost}

    def _search_new_files(self) -> None:
        if self._search(self._holders, self._files.look()):
            self._has_news = True

    def _search(self, lost: Collection[Lost], files: Collection[Version]) -> bool:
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
