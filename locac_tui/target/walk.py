"""Listing the target. What is left out is named, so that an audit can say what it did not see."""

import os
import stat
import threading
from collections.abc import Callable
from operator import attrgetter

from msgspec import Struct

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.paths import escape_name, split_globs
from locac_tui.target.credentials import PLAIN_ENDINGS
from locac_tui.target.descriptors import open_folder
from locac_tui.target.files import not_found_error
from locac_tui.target.globs import MAX_GLOB_CHARS, Glob
from locac_tui.target.target import Target, identity

MAX_ENTRIES = 500_000

# It is told of each folder that holds no excluded file: its path, how many files were taken, and of how many.
OnFolder = Callable[[str, int, int], None]


class FileInfo(Struct, frozen=True, gc=False):
    path: str
    size: int
    inode: int = 0


class Listing(Struct):
    files: list[FileInfo] = []
    skipped: list[str] = []
    excluded: list[str] = []  # by the setting, or as part of the store
    withheld: list[str] = []  # They hold credentials.
    links: list[tuple[str, str]] = []  # each with its destination
    unreadable: list[str] = []  # closed folders, FIFOs, sockets and devices
    truncated: bool = False
    unmatched: int = 0  # the files that the glob ruled out


def walk(
    target: Target,
    path: str = ".",
    glob: str = "",
    *,
    stop: threading.Event | None = None,
    on_folder: OnFolder | None = None,
    names_only: bool = False,
) -> Listing:
    """The files at or under `path`. `glob` may be relative to it or to the root; a leading `!` inverts it.

    A `path` that names a file is taken whatever the glob. `names_only` takes half the time, and may leave sizes
    and inodes at 0. It also lists the files that only their content shows to be withheld.
    """
    start = target.resolve(path)
    try:
        status = os.lstat(target.raw(start))
    except (FileNotFoundError, NotADirectoryError):
        raise not_found_error(target, start) from None
    except OSError as error:
        raise LocacError(f"Cannot list {start}: {reason_of(error)}.") from error
    walker = _Walker(target, start, glob.strip() if stat.S_ISDIR(status.st_mode) else "", names_only)
    if stat.S_ISDIR(status.st_mode):
        walker.descend(stop or threading.Event(), on_folder)
    else:
        walker.add(start, status)
    found = walker.found
    found.files.sort(key=attrgetter("path"))
    for paths in (found.skipped, found.excluded, found.withheld, found.links, found.unreadable):
        paths.sort()
    return found


def in_reach(target: Target, start: str, glob: str, paths: list[str]) -> list[str]:
    """Those of `paths` that lie at or under `start` and match `glob`, whether or not they exist."""
    walker = _Walker(target, start, glob.strip(), True)
    prefix = "" if start == "." else f"{start}/"
    return [
        path for path in paths if path == start or (path.startswith(prefix) and walker.matches_glob(path))
    ]


class _Walker:
    def __init__(self, target: Target, start: str, glob: str, names_only: bool) -> None:
        self.found = Listing()
        self._names_only = names_only
        self._target = target
        self._has_exclude = bool(target.exclude)
        self._start = start
        self._seen = 0
        self._excluded_files = 0
        self._store = target.store_identities()
        self._store_inodes = {inode for _, inode in self._store}
        if len(glob) > MAX_GLOB_CHARS:
            raise LocacError(f"A glob can have at most {MAX_GLOB_CHARS:,} characters. Use a shorter one.")
        parts = [part for part in split_globs(glob) if part not in (".", "./", "/", "!")]
        self._unwanted = [self._file_glob(part[1:]) for part in parts if part[0] == "!"]
        self._wanted = [self._file_glob(part) for part in parts if part[0] != "!"]
        if self._wanted and len(parts) > 1:
            self._wanted.append(self._file_glob(glob))  # a name can hold a comma
        # A glob that names a skipped folder is as explicit as a path.
        self._named = {name for each in self._wanted for name in each.names}

    def _file_glob(self, pattern: str) -> Glob:
        if pattern.startswith(root := escape_name(self._target.prefix)):
            pattern = "/" + pattern.removeprefix(root)
        if pattern.endswith("/"):
            pattern = f"{pattern}**" if "/" in pattern[:-1] else f"**/{pattern}**"
        return Glob(pattern)

    def descend(self, stop: threading.Event, on_folder: OnFolder | None) -> None:
        pending = [self._start]
        found = self.found
        while pending and not found.truncated:
            folder = pending.pop()
            files = len(found.files)
            unmatched = found.unmatched
            self._excluded_files = 0
            try:
                # With a descriptor, the system need not look up the whole path for each entry.
                with open_folder(self._target.raw(folder)) as descriptor, os.scandir(descriptor) as scan:
                    pending += reversed(self._visit_all(folder, sorted(scan, key=attrgetter("name")), stop))
            except OSError:
                found.unreadable.append(folder)
            if on_folder and not (self._excluded_files or found.truncated):
                taken = len(found.files) - files
                on_folder(folder, taken, taken + found.unmatched - unmatched)

    def _visit_all(self, folder: str, entries: list[os.DirEntry[str]], stop: threading.Event) -> list[str]:
        """Record a folder's entries, and return the folders to enter."""
        prefix = "" if folder == "." else f"{folder}/"
        folders = []
        files = self.found.files
        room = 0 if stop.is_set() else MAX_ENTRIES - self._seen
        self._seen += len(entries)
        self.found.truncated = len(entries) > room
        names = _escaped_names(entries[:room])
        skipped = self._target.skipped_among(names)
        store = self._store_inodes
        has_rules = self._has_exclude or self._wanted or self._unwanted
        for name, entry in zip(names, entries, strict=False):
            try:
                # Nearly every entry is a plain file, and a search waits for this loop.
                is_quick = self._names_only and name not in skipped and entry.inode() not in store
                if is_quick and entry.is_file(follow_symlinks=False):
                    path = prefix + name
                    is_plain = not has_rules and name.endswith(PLAIN_ENDINGS)
                    if is_plain or self._takes(path):
                        files.append(FileInfo(path, 0))
                elif self._visit(prefix + name, name, entry.stat(follow_symlinks=False)):
                    folders.append(prefix + name)
            except OSError:
                self.found.unreadable.append(prefix + name)
        return folders

    def add(self, path: str, status: os.stat_result) -> None:
        if not self.matches_glob(path):
            self.found.unmatched += 1
        elif stat.S_ISREG(status.st_mode):
            self.found.files.append(FileInfo(path, status.st_size, status.st_ino))
        elif stat.S_ISLNK(status.st_mode):
            self.found.links.append((path, escape_name(os.readlink(self._target.raw(path)))))
        else:
            self.found.unreadable.append(path)

    def _visit(self, path: str, name: str, status: os.stat_result) -> bool:
        """Record one entry, and say whether it is a folder to enter."""
        folder = stat.S_ISDIR(status.st_mode)
        if identity(status) in self._store or self._target.setting_matches(path, folder=folder):
            self._exclude(path, folder=folder)
        elif self._target.skips(name) and name not in self._named:
            self.found.skipped.append(path)
        elif folder:
            return True
        elif self.matches_glob(path) and self._target.withholds_file(path, status):
            self._withhold(path)
        else:
            self.add(path, status)
        return False

    def _takes(self, path: str) -> bool:
        """Whether a regular file is to be listed. If not, record why."""
        if self._has_exclude and self._target.setting_matches(path, folder=False):
            self._exclude(path, folder=False)
        elif not self.matches_glob(path):
            self.found.unmatched += 1
        elif self._target.withholds_suspect(path):
            self._withhold(path)
        else:
            return True
        return False

    def _withhold(self, path: str) -> None:
        self.found.withheld.append(path)
        self._excluded_files += 1

    def _exclude(self, path: str, *, folder: bool) -> None:
        self.found.excluded.append(path)
        self._excluded_files += not folder

    def matches_glob(self, path: str) -> bool:
        if not (self._wanted or self._unwanted):
            return True
        forms = {path, path.removeprefix(f"{self._start}/")}
        if any(glob.matches(form) for glob in self._unwanted for form in forms):
            return False
        return not self._wanted or any(glob.matches(form) for glob in self._wanted for form in forms)


def _escaped_names(entries: list[os.DirEntry[str]]) -> list[str]:
    """Names seldom need escaping, so all of them are tested at once."""
    names = [entry.name for entry in entries]
    joined = "/".join(names)
    if escape_name(joined) == joined:
        return names
    return list(map(escape_name, names))
