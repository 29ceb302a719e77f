"""A folder's entries, read without following links, waiting on pipes or opening locac's own files."""

import hashlib
import os
import stat
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from locac_tui.core.snapshots import MAX_SNAPSHOT_FILE_BYTES, SnapshotError
from locac_tui.target.target import Identity, identity

FILE = "f"
LINK = "l"
FOLDER = "d"
SKIPPED = "s"
READ_ATTEMPTS = 3
# A skipped folder can be far larger than the rest of the target, so only its top is watched for changes.
MAX_WATCHED_ENTRIES = 500


class FolderEntry(NamedTuple):
    """A git tree cannot hold exact modes, empty folders or what was skipped, so listings of these do."""

    kind: str
    mode: int
    value: str  # The id of the content or of the folder's listing; if skipped, `reason:fingerprint`.

    @property
    def reason(self) -> str:
        return self.value.partition(":")[0]

    @property
    def may_clear_by_itself(self) -> bool:
        """Whether it was skipped for a reason that can end with no change to the file."""
        return self.value.startswith(("own:", "unreadable:", "unsteady:"))


def skipped(reason: str, fingerprint: object = "") -> FolderEntry:
    """An entry with no content. `fingerprint` tells whether what was left out has changed."""
    return FolderEntry(SKIPPED, 0, f"{reason}:{hashlib.sha256(ascii(fingerprint).encode()).hexdigest()[:16]}")


OWN_DATA = skipped("own")


def is_folder(entry: FolderEntry | None) -> bool:
    return entry is not None and entry.kind == FOLDER


def encode(entries: Mapping[bytes, FolderEntry]) -> bytes:
    return b"".join(
        [f"{kind} {mode:o} {value} ".encode() + name + b"\0" for name, (kind, mode, value) in entries.items()]
    )


def decode(listing: bytes) -> dict[bytes, FolderEntry]:
    entries = {}
    for record in listing.split(b"\0")[:-1]:
        kind, mode, value, name = record.split(b" ", 3)
        entries[name] = FolderEntry(kind.decode(), int(mode, 8), value.decode())
    return entries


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
                self._inodes.add(identity(place.stat()))
            for name in (place, Path(os.path.realpath(given.parent), given.name)):
                if name.is_relative_to(root):
                    self._paths.add(os.fsencode(name.relative_to(root)))

    def includes(self, path: bytes, info: os.stat_result | None = None) -> bool:
        if path in self._paths or info is None:
            return path in self._paths
        inode = identity(info)
        linked = stat.S_ISREG(info.st_mode) and info.st_nlink > 1
        return inode in self._inodes or (linked and inode in self._inner_inodes)

    @cached_property
    def _inner_inodes(self) -> set[Identity]:
        inodes = set()
        for place in self._places:
            for folder, _, names in os.walk(place):
                for name in names:
                    with suppress(OSError):
                        inodes.add(identity(os.lstat(os.path.join(folder, name))))
        return inodes


def lstat_or_none(parent: int, name: bytes) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=parent)
    except FileNotFoundError:
        return None


def read_entry(parent: int, path: bytes, info: os.stat_result, own: OwnFiles) -> tuple[FolderEntry, bytes]:
    """The entry and content of anything but a folder. The caller fills in the content's id."""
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


def skipped_version(path: bytes, info: os.stat_result) -> object:
    """A fingerprint of a file or folder whose content is not kept."""
    return folder_version(path) if stat.S_ISDIR(info.st_mode) else version(info)


def folder_version(folder: bytes) -> list[object]:
    """A fingerprint of the top of a skipped folder, which is enough to notice most changes."""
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
