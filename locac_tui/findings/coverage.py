"""Measures what was read against the source in scope, as it is now."""

import asyncio
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from locac_tui.domain.coverage import Coverage, FileCoverage
from locac_tui.domain.facts import Read
from locac_tui.store.briefs import briefs_of
from locac_tui.store.history import History
from locac_tui.store.reads import history_reads, project_reads
from locac_tui.store.repository import Repository
from locac_tui.workspace.contents import Content
from locac_tui.workspace.scope import Scope, survey
from locac_tui.workspace.target import Target


async def project_coverage(repository: Repository, target: Target, exports: Collection[str] = ()) -> Coverage:
    """What all the project's sessions have read. `exports` are locac's own files, from `Workspace.exports`."""
    return await _in_scope(repository, target, await project_reads(repository.database), exports)


async def branch_coverage(
    repository: Repository, target: Target, history: History, exports: Collection[str] = ()
) -> Coverage:
    """What one history has read, of the same files."""
    return await _in_scope(repository, target, await history_reads(repository.database, history), exports)


async def _in_scope(
    repository: Repository, target: Target, reads: Mapping[Read, bool], exports: Collection[str]
) -> Coverage:
    globs, imported = (await briefs_of(repository)).scope, {read for read in reads if reads[read]}
    return await asyncio.to_thread(measure, target, reads, exports, globs, imported)


def measure(
    target: Target,
    reads: Iterable[Read],
    exports: Collection[str] = (),
    globs: Sequence[str] = (),
    imported: Collection[Read] = (),
) -> Coverage:
    """The reads have no say in the denominator. `imported` are those that only an imported file vouches for."""
    if not os.path.isdir(target.root):  # the findings of a deleted target can still be reported
        return Coverage([], [], [], ["."], scope=tuple(globs))
    division, listing = survey(target, globs, exports)
    by_path = _by_path(reads, division.in_scope, {file.path for file in listing.files})
    scope = Scope(globs)
    # Nobody can tell what a closed folder holds, so it is named whatever the scope.
    unreadable = [path for path in listing.unreadable if scope.has(path) or os.path.isdir(target.raw(path))]
    unreadable += [file.path for file in division.in_scope if file.lines is None]
    return Coverage(
        [
            _coverage_of(file, by_path.get(file.path, ()), imported)
            for file in division.in_scope
            if file.lines is not None
        ],
        listing.skipped,
        listing.excluded,
        sorted(unreadable),
        listing.truncated,
        division.set_aside,
        division.outside,
        tuple(globs),
    )


def _by_path(
    reads: Iterable[Read], files: Sequence[Content], present: Collection[str]
) -> dict[str, list[Read]]:
    """A read follows a file that was moved unchanged. A copy is other code, and is still unread."""
    copies = Counter(file.version for file in files)
    only_with = {file.version: file.path for file in files if file.version and copies[file.version] == 1}
    by_path = defaultdict[str, list[Read]](list)
    for read in reads:
        by_path[read.path if read.path in present else only_with.get(read.version, "")].append(read)
    return by_path


def _coverage_of(file: Content, reads: Sequence[Read], imported: Collection[Read]) -> FileCoverage:
    length = file.lines or 0
    if not reads:
        return FileCoverage(file.path, length, 0)
    current = [read for read in reads if read.version == file.version]
    covered = _covered(current, length)
    return FileCoverage(
        file.path,
        length,
        covered,
        changed=covered < _covered(reads, length),
        imported=covered - _covered([read for read in current if read not in imported], length),
    )


def _covered(reads: Iterable[Read], length: int) -> int:
    total = reached = 0
    for start, end in sorted((read.start_line, read.end_line) for read in reads):
        first, last = max(start, reached + 1), min(end, length)
        if first <= last:
            total += last - first + 1
            reached = last
    return total
