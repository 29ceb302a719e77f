"""The files that flaws cite or rest on. Each is read and parsed once, and again only after it has changed."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.target.bare_code import BareFile
from locac_tui.target.files import TextFile, text_file
from locac_tui.target.outlines.outline import outlines_of
from locac_tui.target.target import Target

# A file's times advance in steps, so one that was read this soon after a change may change again unseen.
_SETTLING_NS = 2_000_000_000


class _Stamp(NamedTuple):
    inode: int = 0
    size: int = 0
    changed_ns: int = 0


class CitedFile:
    def __init__(self, text: TextFile | None, stamp: _Stamp, *, is_hidden: bool) -> None:
        self.text = text  # None if it is gone, or is no longer text
        self.version = text.version if text else ""
        self.is_hidden = is_hidden
        self.stamp = stamp
        self.is_settled = time.time_ns() - stamp.changed_ns > _SETTLING_NS
        self.bare: BareFile | None = None  # set once it has been parsed

    def may_repeat(self, quote: str) -> bool:
        """Whether the quote may stand in the file more than once. It needs no parser."""
        lines = filter(None, map(_without_space, quote.split("\n")))
        return all(self._line_counts[line] > 1 for line in lines)

    @cached_property
    def _line_counts(self) -> Counter[str]:
        return Counter(map(_without_space, self.text.lines if self.text else ()))


class CitedFiles:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._files: dict[str, CitedFile] = {}
        self._changed: set[str] = set()
        self._name_of = cache(self._name_on_disk)  # Each look asks for the stamp of every file.

    def __getitem__(self, path: str) -> CitedFile:
        return self._files[path]

    async def take_changes(self) -> set[str]:
        """The paths whose content has changed since the last call."""
        await self.read(list(self._files))
        changed = self._changed
        self._changed = set()
        return changed

    async def read(self, paths: Iterable[str]) -> None:
        if paths := set(paths):
            await asyncio.to_thread(self._read, paths)

    async def parse(self, paths: Iterable[str]) -> None:
        """They must have been read."""
        files = [self._files[path] for path in set(paths)]
        due = [(file, file.text) for file in files if file.text and file.bare is None]
        outlines = await outlines_of([(text.path, "\n".join(text.lines)) for _, text in due], bare=True)
        for (file, text), outline in zip(due, outlines, strict=True):
            file.bare = BareFile(text.lines, outline)

    def _read(self, paths: set[str]) -> None:
        due = {}
        for path in paths:
            known = self._files.get(path)
            stamp = self._stamp_of(path)
            if not (known and known.is_settled and known.stamp == stamp):
                due[path] = stamp
        if not due:
            return

        target = self._target.for_batch()
        for path, stamp in due.items():
            file = _opened(target, path, stamp)
            known = self._files.setdefault(path, file)
            if (known.version, known.is_hidden) == (file.version, file.is_hidden):
                # Another task may be parsing this very object, and will look for the result here.
                known.stamp = file.stamp
                known.is_settled = file.is_settled
            else:
                self._changed.add(path)
                self._files[path] = file

    def _name_on_disk(self, path: str) -> bytes:
        _, root, inner = self._target.locate(path)
        return root.raw(inner)

    def _stamp_of(self, path: str) -> _Stamp:
        try:
            status = os.stat(self._name_of(path))
        except (OSError, ValueError, LocacError):
            return _Stamp()
        return _Stamp(status.st_ino, status.st_size, status.st_ctime_ns)


def _opened(target: Target, path: str, stamp: _Stamp) -> CitedFile:
    text = None
    with suppress(LocacError):
        _, root, inner = target.locate(path)
        text = text_file(root, root.resolve(inner))
    return CitedFile(text, stamp, is_hidden=text is None and target.hides(path))


def _without_space(line: str) -> str:
    return "".join(line.split())
