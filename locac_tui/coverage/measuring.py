"""Measures what was read against the source in scope, as it is now or as an audited commit had it."""

import asyncio
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from locac_tui.core.coverage import Coverage, FileCoverage
from locac_tui.core.facts import HandReview, Read
from locac_tui.core.hand_reviews import by_hand, standing_reviews
from locac_tui.coverage.audited_release import audited_release
from locac_tui.coverage.contents import Content
from locac_tui.coverage.scope import Scope, survey
from locac_tui.store.briefs import briefs_of
from locac_tui.store.history import History
from locac_tui.store.reads import history_reads, project_reads
from locac_tui.store.repository import Repository
from locac_tui.target.target import Target

OfFile = TypeVar("OfFile", bound=Read | HandReview)


async def project_coverage(
    repository: Repository, target: Target, exports: Collection[str] = (), commit: str = ""
) -> Coverage:
    """What all the project's sessions have read. `exports` are locac's own files, from `Workspace.exports`."""
    return await _in_scope(repository, target, await project_reads(repository.database), exports, commit)


async def branch_coverage(
    repository: Repository,
    target: Target,
    history: History,
    exports: Collection[str] = (),
    more: Iterable[Read] = (),
    commit: str = "",
) -> Coverage:
    """What one history has read, of the same files."""
    reads = {**await history_reads(repository.database, history), **dict.fromkeys(more, False)}
    return await _in_scope(repository, target, reads, exports, commit)


async def _in_scope(
    repository: Repository, target: Target, reads: Mapping[Read, bool], exports: Collection[str], commit: str
) -> Coverage:
    globs = (await briefs_of(repository)).scope
    imported = {read for read in reads if reads[read]}
    reviews = standing_reviews(each.fact for each in await repository.project_log.facts())
    return await asyncio.to_thread(measure, target, reads, exports, globs, imported, reviews, commit)


def measure(
    target: Target,
    reads: Collection[Read],
    exports: Collection[str] = (),
    globs: Sequence[str] = (),
    imported: Collection[Read] = (),
    reviews: Iterable[HandReview] = (),
    commit: str = "",
) -> Coverage:
    """The reads have no say in the denominator. `imported` are those that only an imported file vouches for.

    With `commit`, the figures are those of the source as it was audited there.
    """
    if not os.path.isdir(target.root):  # the findings of a deleted target can still be reported
        return Coverage([], [], [], ["."], scope=tuple(globs))
    division, listing = survey(target, globs, exports)
    release = audited_release(target, commit, division.in_scope, reads, globs)
    present = {file.path for file in listing.files} | {file.path for file in release.files}
    by_path = _by_path(reads, release.files, present)
    marks = _by_path(reviews, release.files, present)
    scope = Scope(globs)
    # Nobody can tell what a closed folder holds, so it is named whatever the scope.
    unreadable = [path for path in listing.unreadable if scope.has(path) or os.path.isdir(target.raw(path))]
    unreadable += [file.path for file in division.in_scope if file.lines is None]
    return Coverage(
        [
            _with_reviews(_coverage_of(file, by_path.get(file.path, ()), imported), file, marks)
            for file in release.files
            if file.lines is not None
        ],
        listing.skipped,
        listing.excluded,
        sorted(unreadable),
        listing.truncated,
        division.set_aside,
        division.outside,
        tuple(globs),
        withheld=[path for path in listing.withheld if scope.has(path)],
        code_aside=division.code_aside,
        absent=[gap.what for gap in division.absent],
        changed_since=release.changed_since,
    )


def belonging_to(target: Target, path: str, version: str, facts: Sequence[OfFile]) -> list[OfFile]:
    """Those that are of one file. The target is surveyed only if the file may have been moved."""
    if not any(each.version == version and not target.has(each.path) for each in facts):
        return [each for each in facts if each.path == path]
    division, listing = survey(target, (), ())
    return _by_path(facts, division.in_scope, {path, *(file.path for file in listing.files)})[path]


def _with_reviews(
    covered: FileCoverage, file: Content, marks: Mapping[str, Sequence[HandReview]]
) -> FileCoverage:
    return replace(covered, by_hand=by_hand(own, file.version)) if (own := marks.get(file.path)) else covered


def _by_path(
    reads: Iterable[OfFile], files: Sequence[Content], present: Collection[str]
) -> dict[str, list[OfFile]]:
    """A read follows a file that was moved unchanged. A copy is other code, and is still unread."""
    copies = Counter(file.version for file in files)
    only_with = {file.version: file.path for file in files if file.version and copies[file.version] == 1}
    by_path = defaultdict[str, list[OfFile]](list)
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
        first = max(start, reached + 1)
        last = min(end, length)
        if first <= last:
            total += last - first + 1
            reached = last
    return total
