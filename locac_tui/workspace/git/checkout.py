"""The files of the working tree that belong to a change."""

import os
import stat
from collections.abc import Collection
from io import BytesIO

from dulwich.ignore import IgnoreFilter, read_ignore_patterns
from msgspec import Struct

from locac_tui.domain.errors import LocacError
from locac_tui.domain.paths import escape_name, unescape_name
from locac_tui.domain.snapshots import is_cache
from locac_tui.workspace.git.objects import SUBMODULE, Commit, TreeEntry, reading
from locac_tui.workspace.git.repository import Repository
from locac_tui.workspace.target import Target, fold_case, identity
from locac_tui.workspace.walk import MAX_ENTRIES

_Rules = list[tuple[int, IgnoreFilter]]  # each with the depth of its folder; the innermost is first


class Checkout(Struct):
    files: dict[str, os.stat_result] = {}
    passed_over: list[str] = []  # not in git, and ignored or skipped
    closed: list[str] = []  # folders that could not be listed


def list_checkout(
    target: Target,
    repository: Repository,
    base: Commit,
    committed: Collection[tuple[str, TreeEntry]],
    staged: Collection[str],
    exports: Collection[str],
) -> Checkout:
    """Whatever is committed or staged counts, wherever it is. Only the base's ignore files can hide the rest."""
    tracked = {path for path, _ in committed} | {*staged}
    submodules = {path for path, entry in committed if entry.mode == SUBMODULE}
    submodules -= {path for path, entry in committed if entry.mode != SUBMODULE}
    ignore_files = {path for path in tracked if path.rpartition("/")[2] == ".gitignore"}
    holding = {path[:at] for path in tracked for at, char in enumerate(path) if char == "/"}
    store, own = target.store_identities(), {*target.store_paths(), *exports}
    found, seen, rules = Checkout(), 0, _Rules()
    for depth in range(len(repository.folders)):
        rules = _rules_in(repository, base, repository.folders[:depth]) + rules
    pending = [("", rules, False)]
    while pending:
        prefix, rules, only_tracked = pending.pop()
        folders = [*repository.folders, *unescape_name(prefix).split(b"/")[:-1]]
        if f"{prefix}.gitignore" in ignore_files:
            rules = _rules_in(repository, base, folders) + rules
        try:
            with os.scandir(target.raw(prefix)) as scan:
                entries = [(entry.name, entry.stat(follow_symlinks=False)) for entry in scan]
        except OSError:
            found.closed.append(prefix.removesuffix("/") or ".")
            continue
        if (seen := seen + len(entries)) > MAX_ENTRIES:
            raise LocacError(f"The target has over {MAX_ENTRIES:,} files. Give a folder of it as --cwd.")
        for raw, status in entries:
            name, is_folder = escape_name(raw), stat.S_ISDIR(status.st_mode)
            path = prefix + name
            is_tracked = path in (holding if is_folder else tracked)
            if identity(status) in store or (is_folder and path in submodules and not is_tracked):
                continue
            if not is_tracked and (fold_case(name) == ".git" or path in own):
                continue
            if not is_tracked and is_cache(path) and _is_ignored(rules, [*folders, raw + b"/" * is_folder]):
                continue  # too common to be worth naming
            is_hidden = (is_folder or not is_tracked) and (
                only_tracked
                or (is_cache(path) and not is_tracked)
                or target.skips(name)
                or target.excludes(path, folder=is_folder)
                or _is_ignored(rules, [*folders, raw + b"/" * is_folder])
            )
            if is_hidden and not is_tracked:
                found.passed_over += [] if target.hides(path) else [path]
            elif is_folder:
                pending.append((f"{path}/", rules, is_hidden))
            elif is_tracked or stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                found.files[path] = status
    return found


def _rules_in(repository: Repository, base: Commit, folders: list[bytes]) -> _Rules:
    entry = repository.entry_at(base, [*folders, b".gitignore"])
    if entry is None or not stat.S_ISREG(entry.mode):
        return []
    with reading(".gitignore"):
        return [
            (len(folders), IgnoreFilter(read_ignore_patterns(BytesIO(repository.objects.blob(entry.id)))))
        ]


def _is_ignored(rules: _Rules, names: list[bytes]) -> bool:
    verdicts = (each.is_ignored(b"/".join(names[depth:])) for depth, each in rules)
    return next((verdict for verdict in verdicts if verdict is not None), False)
