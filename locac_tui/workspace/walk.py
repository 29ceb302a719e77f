"""Listing the target. What is left out is named, so that an audit can say what it did not see."""

import contextlib
import os
import stat
import threading
from pathlib import Path

from msgspec import Struct

from locac_tui.domain.errors import LocacError, reason_of
from locac_tui.domain.paths import escape_name, split_globs
from locac_tui.workspace.files import not_found_error
from locac_tui.workspace.globs import MAX_GLOB_CHARS, Glob
from locac_tui.workspace.target import Target, fold_case, identity

MAX_ENTRIES = 500_000


class FileInfo(Struct, frozen=True):
    path: str
    size: int
    inode: int = 0


class Listing(Struct):
    files: list[FileInfo] = []
    skipped: list[str] = []
    excluded: list[str] = []  # by the setting, or as part of the store
    links: list[tuple[str, str]] = []  # each with its destination
    unreadable: list[str] = []  # closed folders, FIFOs, sockets and devices
    truncated: bool = False
    unmatched: int = 0  # the files that the glob ruled out


def walk(target: Target, path: str = ".", glob: str = "", *, stop: threading.Event | None = None) -> Listing:
    """The files at or under `path`. `glob` may be relative to it or to the root; a leading `!` inverts it.

    A `path` that names a file is taken whatever the glob.
    """
    start = target.resolve(path)
    try:
        status = os.lstat(target.raw(start))
    except (FileNotFoundError, NotADirectoryError):
        raise not_found_error(target, start) from None
    except OSError as error:
        raise LocacError(f"Cannot list {start}: {reason_of(error)}.") from error
    walker = _Walker(target, start, glob.strip() if stat.S_ISDIR(status.st_mode) else "")
    if stat.S_ISDIR(status.st_mode):
        walker.descend(stop or threading.Event())
    else:
        walker.add(start, status)
    found = walker.found
    found.files.sort(key=lambda file: file.path)
    for paths in (found.skipped, found.excluded, found.links, found.unreadable):
        paths.sort()
    return found


class _Walker:
    def __init__(self, target: Target, start: str, glob: str) -> None:
        self.found = Listing()
        self._target = target
        self._start = start
        self._store = target.store_identities()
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

    def descend(self, stop: threading.Event) -> None:
        pending, seen = [self._start], 0
        while pending:
            folder = pending.pop()
            try:
                with os.scandir(self._target.raw(folder)) as scan:
                    entries = sorted(scan, key=lambda entry: entry.name)
            except OSError:
                self.found.unreadable.append(folder)
                continue
            prefix = "" if folder == "." else f"{folder}/"
            folders = []
            for entry in entries:
                seen += 1
                if seen > MAX_ENTRIES or stop.is_set():
                    self.found.truncated = True
                    return
                name = escape_name(entry.name)
                try:
                    if self._visit(prefix + name, name, entry.stat(follow_symlinks=False)):
                        folders.append(prefix + name)
                except OSError:
                    self.found.unreadable.append(prefix + name)
            pending += reversed(folders)

    def add(self, path: str, status: os.stat_result) -> None:
        if not self._matches_glob(path):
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
        if identity(status) in self._store or self._target.excludes(path, folder=folder):
            self.found.excluded.append(path)
        elif self._target.skips(name) and name not in self._named:
            self.found.skipped.append(path)
        elif folder:
            return True
        else:
            self.add(path, status)
        return False

    def _matches_glob(self, path: str) -> bool:
        if not (self._wanted or self._unwanted):
            return True
        forms = {path, path.removeprefix(f"{self._start}/")}
        if any(glob.matches(form) for glob in self._unwanted for form in forms):
            return False
        return not self._wanted or any(glob.matches(form) for glob in self._wanted for form in forms)


def guarded_paths(target: Target) -> tuple[list[Path], list[Path]]:
    """What a sandbox must hide (excluded paths and the store) and what it must keep read-only (each `.git`).

    There is no cap, and skipped folders are searched too, since a path that was missed would be exposed.
    Any of the paths may be a symlink.
    """
    store = {path for path in target.store_paths() if os.path.lexists(target.raw(path))}
    inodes = {inode: device for device, inode in target.store_identities()}
    hidden, git = set(store), []
    pending = [""]
    while pending:
        prefix = pending.pop()
        try:
            with os.scandir(target.raw(prefix)) as scan:
                entries = list(scan)
        except OSError:
            if target.exclude and prefix:
                hidden.add(prefix[:-1])  # a command could make it readable and find excluded files there
            continue
        for entry in entries:
            with contextlib.suppress(OSError):
                folder = entry.is_dir(follow_symlinks=False)
                if not (folder or target.exclude or entry.name[:1] == b"." or entry.inode() in inodes):
                    continue
                name = escape_name(entry.name)
                path = prefix + name
                is_store = entry.inode() in inodes and inodes[entry.inode()] == entry.stat().st_dev
                if is_store or path in store or target.excludes(path, folder=folder):
                    hidden.add(path)
                    continue
                is_git = fold_case(name) == ".git"
                if is_git:
                    git.append(path)
                if folder and (target.exclude or not is_git):
                    pending.append(f"{path}/")
    return _absolute(target, sorted(hidden)), _absolute(target, sorted(git))


def _absolute(target: Target, paths: list[str]) -> list[Path]:
    return [Path(os.fsdecode(target.raw(path))) for path in paths]
