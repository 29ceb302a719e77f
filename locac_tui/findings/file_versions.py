"""Notices which of the target's files have come or changed, for answers that depend on all of them."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.target.target import Target
from locac_tui.target.walk import walk

# On a target so large that a walk takes longer than this, walks get at most a tenth of the time.
_SLOW_WALK_SECONDS = 0.1


class Version(NamedTuple):
    """An edit need not change a file's size, so its time is part of this."""

    path: str
    size: int
    changed_ns: int


class FileVersions:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.all: set[Version] = set()  # as of the last look
        self._next_walk = 0.0

    @property
    def may_look(self) -> bool:
        return time.monotonic() >= self._next_walk

    def look(self) -> set[Version]:
        """Returns those that are new since the last look."""
        began = time.monotonic()
        versions = self._read()
        took = time.monotonic() - began
        if took > _SLOW_WALK_SECONDS:
            self._next_walk = began + 10 * took
        new = versions - self.all
        self.all = versions
        return new

    def _read(self) -> set[Version]:
        versions = set[Version]()
        with suppress(LocacError):
            for file in walk(self._target).files:
                with suppress(OSError):
                    changed_ns = os.lstat(self._target.raw(file.path)).st_ctime_ns
                    versions.add(Version(file.path, file.size, changed_ns))
        return versions
