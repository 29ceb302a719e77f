"""The files of the working tree that belong to a change."""

import os
import stat
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from locac_tui.domain.errors import LocacError
from locac_tui.domain.paths import escape_name, unescape_name
from locac_tui.domain.snapshots import is_cache
from locac_tui.workspace.git.ignores import IGNORE_FILE, IgnoreRules
from locac_tui.workspace.git.index import Index
from locac_tui.workspace.git.objects import SUBMODULE, Commit, TreeEntry, Unavailable
from locac_tui.workspace.git.repository import Repository
from locac_tui.workspace.target import Target, fold_case, identity
from locac_tui.workspace.walk import MAX_ENTRIES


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
    then: Mapping[str, TreeEntry],
    committed: Mapping[str, TreeEntry],
    index: Index,
    exports: Collection[str],
) -> Checkout:
    """Whatever is committed or staged counts, wherever it is.

    The rest counts unless it is skipped, or the rules of the base or of HEAD ignore it. So a branch cannot expose the
    auditor's own files by dropping a rule, and a rule that is itself uncommitted hides nothing.
    """
    tracked = {*then, *committed, *index.entries}
    holding = {path[:at] for path in tracked for at, character in enumerate(path) if character == "/"}
    recorded = [*then.items(), *committed.items()]
    submodules = {path for path, entry in recorded if entry.mode == SUBMODULE}
    submodules -= {path for path, entry in recorded if entry.mode != SUBMODULE}
    rule_sets = [_rules_of(repository, base, then)]
    if base.id != repository.head:
        rule_sets.append(_rules_of(repository, repository.objects.commit(repository.head), committed))
    store = target.store_identities()
    own = {*target.store_paths(), *exports}

    found = Checkout()
    seen = 0
    skipped_folders = set[str]()  # that are entered only for their tracked files
    level = [""]
    # It goes one level at a time, so that git is asked about many paths at once.
    while level:
        entries = _entries_in(target, level, found.closed)
        seen += len(entries)
        if seen > MAX_ENTRIES:
            raise LocacError(f"The target has over {MAX_ENTRIES:,} files. Give a folder of it as --cwd.")
        level = []
        untracked = []
        for entry in entries:
            if identity(entry.status) in store:
                continue
            if entry.is_folder and entry.path in holding:
                level.append(entry.path)
                if _is_skipped(target, entry, skipped_folders):
                    skipped_folders.add(entry.path)
            elif not entry.is_folder and entry.path in tracked:
                found.files[entry.path] = entry.status
            elif entry.is_folder and entry.path in submodules:
                continue
            elif fold_case(entry.name) != ".git" and entry.path not in own:
                untracked.append(entry)

        ignored = _ignored_among(untracked, rule_sets)
        for entry in untracked:
            if entry.path in ignored and is_cache(entry.path):
                continue  # It is too common to be worth naming.
            if entry.path in ignored or is_cache(entry.path) or _is_skipped(target, entry, skipped_folders):
                if target.withholds(entry.path) or not target.hides(entry.path):
                    found.passed_over.append(entry.path)
            elif entry.is_folder:
                level.append(entry.path)
            elif stat.S_ISREG(entry.status.st_mode) or stat.S_ISLNK(entry.status.st_mode):
                found.files[entry.path] = entry.status
    return found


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


def _is_skipped(target: Target, entry: _Entry, skipped_folders: Collection[str]) -> bool:
    return (
        entry.path.rpartition("/")[0] in skipped_folders
        or target.skips(entry.name)
        or target.setting_matches(entry.path, folder=entry.is_folder)
    )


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
