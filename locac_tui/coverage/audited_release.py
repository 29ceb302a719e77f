"""The source as an audit saw it, so that a later change to the target does not rewrite its coverage."""

import stat
from collections.abc import Collection, Sequence
from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Read
from locac_tui.coverage.contents import Content, content_of
from locac_tui.coverage.scope import divide
from locac_tui.git.head import head_commit
from locac_tui.git.objects import TreeEntry
from locac_tui.git.repository import Repository, open_repository
from locac_tui.target.target import Target


class Release(NamedTuple):
    files: Sequence[Content]  # The source in scope.
    changed_since: Sequence[str] = ()  # The paths that were edited, added or removed afterwards.


def audited_release(
    target: Target, commit: str, today: Sequence[Content], reads: Collection[Read], globs: Sequence[str]
) -> Release:
    """Each file as the commit has it, unless the audit read it as it is today, which covers uncommitted work.

    If the repository does not have the commit, today's files are all that there is to go by.
    """
    versions_read = {read.version for read in reads}
    seen = {file.path for file in today if file.version in versions_read}
    outdated = {read.path for read in reads} - seen
    if not commit or (not outdated and commit == head_commit(target.root)):
        return Release(today)
    try:
        with open_repository(target) as repository:
            entries = _entries_that_may_differ(repository, commit, outdated)
            replaced = entries.keys() - seen
            earlier = [_source_of(target, repository, path, entries[path]) for path in replaced]
    except LocacError:
        return Release(today)

    # A file that was moved unchanged is already counted under its new name.
    moved = {file.version for file in today if file.path in seen and file.path in entries}
    files = [file for file in today if file.path not in replaced]
    files += [file for file in earlier if file and file.version not in moved]
    files = divide(sorted(files, key=lambda file: file.path), globs).in_scope
    return Release(files, _paths_that_differ(files, today))


def _paths_that_differ(then: Sequence[Content], today: Sequence[Content]) -> list[str]:
    old = {(file.path, file.version) for file in then}
    new = {(file.path, file.version) for file in today}
    return sorted({path for path, _ in old ^ new})


def _entries_that_may_differ(
    repository: Repository, commit: str, outdated: Collection[str]
) -> dict[str, TreeEntry | None]:
    """By path, the commit's entry for each file that was committed anew or edited. None is for a file added since."""
    audited = repository.resolve(commit)
    head = repository.resolve("HEAD")
    differences = repository.differences(repository.entry(audited), repository.entry(head))
    entries = {path: old for path, old, _ in differences}
    for path in outdated:
        if entry := repository.entry(audited, path):
            entries[path] = entry
    return entries


def _source_of(target: Target, repository: Repository, path: str, entry: TreeEntry | None) -> Content | None:
    """None if the commit has no regular file there, or one that an audit would not have been offered."""
    if entry is None or not stat.S_ISREG(entry.mode):
        return None
    if target.hides(path) or any(target.skips(folder) for folder in path.split("/")[:-1]):
        return None
    data = repository.objects.blob(entry.id)
    if target.withholds(path, data):
        return None
    return content_of(target, path, data)
