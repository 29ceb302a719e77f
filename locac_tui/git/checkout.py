"""The files of the working tree that belong to a change."""

import os
import stat
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name, unescape_name
from locac_tui.core.snapshots import is_cache
from locac_tui.git.ignores import IGNORE_FILE, IgnoreRules
from locac_tui.git.index import Index
from locac_tui.git.objects import SUBMODULE, Commit, TreeEntry, Unavailable
from locac_tui.git.repository import Repository
from locac_tui.target.target import Target, fold_case, identity
from locac_tui.target.walk import MAX_ENTRIES


class Checkout(Struct):
    files: dict[str, os.stat_result] = {}
    passed_over: list[str] = []  # not in git, and ignored or skipped
    closed: list[str] = []  # folders that could not be listed


class _Entry(NamedTuple):
    path: str
    name: str
    status: os.stat_result

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)


def list_checkout(
    target: Target,
    repository: Repository,
    base: Commit,
    *,
    then: Mapping[str, TreeEntry],
    committed: Mapping[str, TreeEntry],
    index: Index,
    exports: Collection[str],
) -> Checkout:
    """Whatever is committed or staged counts, wherever it is.

    The rest counts unless it is skipped, or the rules of the base or of HEAD ignore it. So a branch cannot expose the
    auditor's own files by dropping a rule, and a rule that is itself uncommitted hides nothing.
    """
    rule_sets = [_rules_of(repository, base, then)]
    if base.id != repository.head:
        rule_sets.append(_rules_of(repository, repository.objects.commit(repository.head), committed))
    tracked = {*then, *committed, *index.entries}
    submodules = _submodules([*then.items(), *committed.items()])
    return _Walk(target, tracked, submodules, rule_sets, exports).run()


def _submodules(recorded: list[tuple[str, TreeEntry]]) -> set[str]:
    """The paths that are recorded as a submodule, and never as anything else."""
    submodules = {path for path, entry in recorded if entry.mode == SUBMODULE}
    files = {path for path, entry in recorded if entry.mode != SUBMODULE}
    return submodules - files


class _Walk:
    """Goes through the working tree one level at a time, so that git is asked about many paths at once."""

    def __init__(
        self,
        target: Target,
        tracked: set[str],
        submodules: set[str],
        rule_sets: list[IgnoreRules],
        exports: Collection[str],
    ) -> None:
        self._target = target
        self._tracked = tracked
        self._tracked_folders = {
            path[:at] for path in tracked for at, character in enumerate(path) if character == "/"
        }
        self._submodules = submodules
        self._rule_sets = rule_sets
        self._store = target.store_identities()
        self._own = {*target.store_paths(), *exports}
        self._found = Checkout()
        self._skipped_folders = set[str]()  # These are entered only for their tracked files.
        self._next_level = [""]

    def run(self) -> Checkout:
        seen = 0
        while self._next_level:
            entries = _entries_in(self._target, self._next_level, self._found.closed)
            seen += len(entries)
            if seen > MAX_ENTRIES:
                raise LocacError(f"The target has over {MAX_ENTRIES:,} files. Give a folder of it as --cwd.")
            self._next_level = []
            untracked = self._take_tracked(entries)
            self._take_untracked(untracked)
        return self._found

    def _take_tracked(self, entries: list[_Entry]) -> list[_Entry]:
        """Take in the tracked files and their folders. Return the other entries that may belong to the change."""
        untracked = []
        for entry in entries:
            if identity(entry.status) in self._store:
                continue
            if entry.is_folder and entry.path in self._tracked_folders:
                self._next_level.append(entry.path)
                if self._is_skipped(entry):
                    self._skipped_folders.add(entry.path)
            elif not entry.is_folder and entry.path in self._tracked:
                self._found.files[entry.path] = entry.status
            elif entry.is_folder and entry.path in self._submodules:
                continue
            elif fold_case(entry.name) != ".git" and entry.path not in self._own:
                untracked.append(entry)
        return untracked

    def _take_untracked(self, entries: list[_Entry]) -> None:
        ignored = _ignored_among(entries, self._rule_sets)
        for entry in entries:
            if entry.path in ignored and is_cache(entry.path):
                continue  # An ignored cache is too common to be worth naming.
            if entry.path in ignored or is_cache(entry.path) or self._is_skipped(entry):
                if self._target.withholds(entry.path) or not self._target.hides(entry.path):
                    self._found.passed_over.append(entry.path)
            elif entry.is_folder:
                self._next_level.append(entry.path)
            elif stat.S_ISREG(entry.status.st_mode) or stat.S_ISLNK(entry.status.st_mode):
                self._found.files[entry.path] = entry.status

    def _is_skipped(self, entry: _Entry) -> bool:
        return (
            entry.path.rpartition("/")[0] in self._skipped_folders
            or self._target.skips(entry.name)
            or self._target.setting_matches(entry.path, folder=entry.is_folder)
        )


def _entries_in(target: Target, folders: Iterable[str], closed: list[str]) -> list[_Entry]:
    """A folder that cannot be listed is added to `closed`."""
    entries = []
    for folder in folders:
        try:
            with os.scandir(target.raw(folder)) as scan:
                listed = [(escape_name(each.name), each.stat(follow_symlinks=False)) for each in scan]
        except OSError:
            closed.append(folder or ".")
            continue
        prefix = f"{folder}/" if folder else ""
        entries += [_Entry(prefix + name, name, status) for name, status in listed]
    return entries


def _ignored_among(entries: list[_Entry], rule_sets: list[IgnoreRules]) -> set[str]:
    if not entries:
        return set()
    files = [each.path for each in entries if not each.is_folder]
    folders = [each.path for each in entries if each.is_folder]
    return {path for rules in rule_sets for path in rules.ignored(files, folders)}


def _rules_of(repository: Repository, commit: Commit, files: Mapping[str, TreeEntry]) -> IgnoreRules:
    """A commit's ignore files: those among the target's `files`, and those in the folders above the target."""
    entries: dict[bytes, TreeEntry | None] = {}
    for depth in range(len(repository.folders)):
        names = [*repository.folders[:depth], IGNORE_FILE]
        entries[b"/".join(names)] = repository.entry_at(commit, names)
    for path, entry in files.items():
        if path.rpartition("/")[2] == ".gitignore":
            entries[repository.git.prefix + unescape_name(path)] = entry
    contents = {}
    for name, stored in entries.items():
        if stored and stat.S_ISREG(stored.mode):
            try:
                contents[name] = repository.objects.blob(stored.id)
            except Unavailable:  # A partial clone has only the versions that were checked out.
                contents[name] = repository.git.file_on_disk(name)
    return IgnoreRules(repository.git, contents)
