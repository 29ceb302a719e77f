"""Looking at the target without following its links, waiting on its pipes or opening locac's own files."""

import os
import stat
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from locac_tui.domain.snapshots import SnapshotError
from locac_tui.workspace.snapshots.listing import (
    FILE,
    LINK,
    MAX_SNAPSHOT_FILE_BYTES,
    OWN_DATA,
    FolderEntry,
    skipped,
)

FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
READ_ATTEMPTS = 3
# A skipped folder can be far larger than the rest of the target, so only its top is watched for changes.
MAX_WATCHED_ENTRIES = 500


class OwnFiles:
    """locac's own data. Even opening the database is harmful: closing it drops SQLite's locks."""

    def __init__(self, target: Path, never: Sequence[Path]) -> None:
        root = Path(os.path.realpath(target))
        self._places = [Path(os.path.realpath(path)) for path in never]
        self._inodes = set()
        self._paths = set()
        for given, place in zip(never, self._places, strict=True):
            if root.is_relative_to(place):
                raise SnapshotError(
                    f"The target lies inside {place}, where locac keeps its own data. "
                    "Move the target, or set LOCAC_HOME to another folder."
                )
            with suppress(OSError):
                info = place.stat()
                self._inodes.add((info.st_dev, info.st_ino))
            for name in (place, Path(os.path.realpath(given.parent), given.name)):
                if name.is_relative_to(root):
                    self._paths.add(os.fsencode(name.relative_to(root)))

    def includes(self, path: bytes, info: os.stat_result | None = None) -> bool:
        if path in self._paths or info is None:
            return path in self._paths
        inode = (info.st_dev, info.st_ino)
        linked = stat.S_ISREG(info.st_mode) and info.st_nlink > 1
        return inode in self._inodes or (linked and inode in self._inner_inodes)

    @cached_property
    def _inner_inodes(self) -> set[tuple[int, int]]:
        inodes = set()
        for place in self._places:
            for folder, _, names in os.walk(place):
                for name in names:
                    with suppress(OSError):
                        info = os.lstat(os.path.join(folder, name))
                        inodes.add((info.st_dev, info.st_ino))
        return inodes


@contextmanager
def opened_folder(name: bytes, parent: int | None = None) -> Iterator[int]:
    """Only the target itself, which has no parent, may be reached through a link."""
    flags = FOLDER_FLAGS & ~os.O_NOFOLLOW if parent is None else FOLDER_FLAGS
    descriptor = os.open(name, flags, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def info_of(parent: int, name: bytes) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=parent)
    except FileNotFoundError:
        return None


def read_entry(parent: int, path: bytes, info: os.stat_result, own: OwnFiles) -> tuple[FolderEntry, bytes]:
    """Anything but a folder, and its content. The caller gives a file or link the id of that content."""
    name = os.path.basename(path)
    for _ in range(READ_ATTEMPTS):
        if own.includes(path, info):
            return OWN_DATA, b""
        if stat.S_ISLNK(info.st_mode):
            return FolderEntry(LINK, 0, ""), os.readlink(name, dir_fd=parent)
        if not stat.S_ISREG(info.st_mode):
            return skipped("special", stat.S_IFMT(info.st_mode)), b""
        if info.st_size > MAX_SNAPSHOT_FILE_BYTES:
            return skipped("large", version(info)), b""
        try:
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        except PermissionError:
            return skipped("unreadable", version(info)), b""
        with open(descriptor, "rb") as file:
            content = file.read(info.st_size + 1) or b""
            if len(content) == info.st_size and version(os.fstat(descriptor)) == version(info):
                return FolderEntry(FILE, stat.S_IMODE(info.st_mode), ""), content
        info = os.lstat(name, dir_fd=parent)
    return skipped("unsteady", version(info)), b""


def version(info: os.stat_result) -> tuple[int, ...]:
    return info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino


def folder_version(folder: bytes) -> list[object]:
    """Enough of a skipped folder, from the top down, to notice most changes in it."""
    seen: list[object] = []
    waiting = deque([folder])
    room = MAX_WATCHED_ENTRIES
    while waiting and room:
        current = waiting.popleft()
        with suppress(OSError):
            names = sorted(os.listdir(current))
            seen.append(names)
            for name in names[:room]:
                room -= 1
                info = os.lstat(current + b"/" + name)
                seen.append(version(info))
                if stat.S_ISDIR(info.st_mode):
                    waiting.append(current + b"/" + name)
    return seen
