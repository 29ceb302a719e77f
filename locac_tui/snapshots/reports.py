"""The record of the reports that locac wrote into the target. It lies outside, so the target cannot add to it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from locac_tui.snapshots.compare import Difference
from locac_tui.snapshots.git import object_id
from locac_tui.snapshots.listing import FILE, FolderEntry, OwnFiles, read_entry
from locac_tui.target.descriptors import open_folder


class Reports:
    """A file is a report only while both its path and its content are as locac wrote them."""

    def __init__(self, record: Path) -> None:
        self._record = record
        self._known: set[tuple[bytes, str]] = set()
        with suppress(OSError):
            for row in record.read_bytes().split(b"\0"):
                value, _, path = row.partition(b" ")
                if path:
                    self._known.add((path, value.decode(errors="replace")))

    def add(self, target: Path, path: bytes, own: OwnFiles) -> None:
        entry = _entry_on_disk(target, path, own)
        if _is_regular(entry) and not self.includes(path, entry):
            with self._record.open("ab") as file:
                # The first NUL ends a row that a full disk may have cut short.
                file.write(b"\0%s %s\0" % (entry.value.encode(), path))

    def includes(self, path: bytes, entry: FolderEntry | None) -> bool:
        return entry is not None and _is_regular(entry) and (path, entry.value) in self._known

    def on_disk(self, target: Path, own: OwnFiles) -> Iterator[bytes]:
        for path in {path for path, _ in self._known}:
            with suppress(OSError):
                if self.includes(path, _entry_on_disk(target, path, own)):
                    yield path

    def spared(self, steps: Iterable[Difference]) -> list[Difference]:
        """The steps of a restore, without those that would remove or replace a report, or remove its folder."""
        steps = list(steps)
        kept = {step.path for step in steps if self.includes(step.path, step.old)}
        above = {path[:at] for path in kept for at, byte in enumerate(path) if byte == ord("/")}
        return [step for step in steps if step.path not in kept and (step.new or step.path not in above)]


def _is_regular(entry: FolderEntry) -> bool:
    return entry.kind == FILE or entry.reason == "large"


def _entry_on_disk(target: Path, path: bytes, own: OwnFiles) -> FolderEntry:
    """As a snapshot would list it: by the hash of its content or, if it is too large, by its inode and times."""
    *folders, name = path.split(b"/")
    with open_folder(os.fsencode(target), folders) as parent:
        entry, content = read_entry(parent, path, os.lstat(name, dir_fd=parent), own)
    return entry._replace(value=entry.value or object_id(content))
