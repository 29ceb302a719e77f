"""What git's records say that the target holds, with the submodules that are checked out."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name, unescape_name
from locac_tui.git.ignores import IGNORE_FILE, IgnoreRules
from locac_tui.git.index import read_index
from locac_tui.git.objects import SUBMODULE
from locac_tui.git.program import Git, NoRepository, git_for, is_inside
from locac_tui.target.target import Target


class Records(Struct):
    """Paths are from the target's root."""

    tracked: set[str] = set()  # the files in the index or in HEAD
    ignored: set[str] = set()  # untracked files on disk that an ignore rule matches
    absent_files: list[str] = []  # never checked out, as in a sparse checkout
    absent_submodules: list[str] = []
    deleted: list[str] = []  # removed from the disk, and not yet from the index


def tracked_paths(target: Target) -> frozenset[str] | None:
    """The files that are committed or staged. None outside a repository, or if its records cannot be read."""
    with suppress(LocacError), git_for(target.root) as git:
        records = Records()
        _add_repository(records, git, target.root, "", None)
        return frozenset(records.tracked)
    return None


def records_of(target: Target, on_disk: Collection[str]) -> Records:
    """`on_disk` are the files that a walk found. Outside a repository, the records are empty."""
    records = Records()
    with suppress(NoRepository), git_for(target.root) as git:
        _add_repository(records, git, target.root, "", set(on_disk))
    return records


def ignored_below(target: Target, start: str, paths: Collection[str]) -> set[str]:
    """Those of the files at or under `start` that are untracked and ignored. None are if `start` is ignored too.

    The index is read only if a rule matches. A repository that cannot be read sets nothing aside, as in a scan.
    """
    if not paths or start in paths:
        return set()
    with suppress(LocacError), git_for(target.root) as git:
        folders = [] if start == "." else [start]
        matched = _ignored_among(git, set(paths), folders)
        if not matched or start in matched:
            return set()
        records = Records()
        _add_repository(records, git, target.root, "", None)
        if records.tracked or not git.prefix:
            return matched - records.tracked
    return set()


def _add_repository(records: Records, git: Git, folder: Path, prefix: str, on_disk: set[str] | None) -> None:
    """`folder` is the target or one of its submodules, and `on_disk` has paths from there.

    With None for `on_disk`, only the tracked files are added.
    """
    index = read_index(git)
    modes = _modes_in_head(git)
    for path, entry in index.entries.items():
        modes[path] = entry.mode if entry else 0
    if git.prefix and not modes:
        return  # The target only lies in a folder of this repository, which may well ignore all of it.

    untracked = (on_disk or set()).difference(modes)
    for path, mode in modes.items():
        is_listed = path in index.entries or not index.exists
        if mode == SUBMODULE:
            inside = _paths_below(path, untracked)
            untracked -= {f"{path}/{each}" for each in inside}
            if is_listed and is_inside(unescape_name(path)):
                submodule = folder / os.fsdecode(unescape_name(path))
                _add_submodule(records, submodule, prefix + path, None if on_disk is None else inside)
            continue
        records.tracked.add(prefix + path)
        if on_disk is None or path in on_disk or not is_listed or not _is_missing(folder, path):
            continue
        if index.leaves_out(path):
            records.absent_files.append(prefix + path)
        else:
            records.deleted.append(prefix + path)
    records.ignored.update(prefix + path for path in _ignored_among(git, untracked))


def _paths_below(folder: str, paths: set[str]) -> set[str]:
    """Those of the paths that are in the folder, as seen from there."""
    start = f"{folder}/"
    return {path.removeprefix(start) for path in paths if path.startswith(start)}


def _is_missing(folder: Path, path: str) -> bool:
    """A recorded path that leads out of the folder is not looked for."""
    name = unescape_name(path)
    return is_inside(name) and not os.path.lexists(os.path.join(folder, os.fsdecode(name)))


def _ignored_among(git: Git, untracked: set[str], folders: Collection[str] = ()) -> set[str]:
    if not untracked:
        return set()
    paths = sorted(untracked)
    ignore_files = git.files_above([git.prefix + unescape_name(path) for path in paths], IGNORE_FILE)
    return IgnoreRules(git, ignore_files).ignored(paths, folders)


def _add_submodule(records: Records, folder: Path, path: str, on_disk: set[str] | None) -> None:
    names = []
    if os.path.realpath(folder) == str(folder):
        with suppress(OSError):
            names = os.listdir(folder)
    if ".git" in names:
        with suppress(NoRepository), git_for(folder) as git:
            if not git.prefix:
                _add_repository(records, git, folder, f"{path}/", on_disk)
                return
    if not set(names) - {".git", ".DS_Store"}:
        records.absent_submodules.append(path)


def _modes_in_head(git: Git) -> dict[str, int]:
    """A file that was only taken out of the index is still committed."""
    if not git.head:
        return {}
    modes = {}
    for row in git.run("ls-tree", "-r", "-z", git.head).split(b"\0")[:-1]:
        name = row.partition(b"\t")[2]
        if name.startswith(git.prefix):
            modes[escape_name(name.removeprefix(git.prefix))] = int(row[:6], 8)
    return modes
