"""A review of code lapses when a definition that the code mentions has changed since.

Each scan stores, as it begins, the definitions of the files that differ from what earlier scans stored. So the logs
tell what every file defined when any worker's scan began, and each worker is compared with today on its own.
Nothing is marked as due, so nothing is lost when a rescan is killed, and git is not needed.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from locac_tui.core.facts import Defined, Part, ScanStart, Span
from locac_tui.review.source import Code, Due, Today
from locac_tui.store.rows import RunQuery
from locac_tui.store.scan_starts import scan_starts
from locac_tui.store.scans import Finished

MAX_MENTIONING_FILES = 50  # A name in more files than this, such as `get`, would make most of a target due.
MAX_FOLLOWED_LINES = 1_000_000  # One scan stores the definitions of this many lines, the riskiest first.
_FEW_NAMES = 30  # To look for this many one by one is quicker than to split a file into words.


class Given(NamedTuple):
    worker: str
    span: Span


class Lapsed(Struct, frozen=True):
    reviews: Mapping[Given, Collection[str]] = {}  # Each has the changed names that its lines mention.
    too_common: Mapping[str, Sequence[str]] = {}  # For such a name, the files that it did not make due.

    def spans_that_hold(self, finished: Iterable[Finished]) -> list[Span]:
        return [
            span
            for each in finished
            for span in each.covered.spans
            if Given(each.worker, span) not in self.reviews
        ]

    def names_in(self, spans: Iterable[Span | Due]) -> tuple[str, ...]:
        """The changed names for which any of these files is due."""
        paths = {span.path for span in spans}
        names = {name for given, names in self.reviews.items() if given.span.path in paths for name in names}
        return tuple(sorted(names))


async def definitions_to_store(read: RunQuery, today: Today, parts: Sequence[Part]) -> dict[str, Defined]:
    """What a scan of these parts must store as it begins."""
    if today.code is None or not parts:
        return {}
    from locac_tui.review.definitions import defined_in

    stored = {path: each for start in await scan_starts(read) for path, each in start.defined.items()}
    paths = _paths_that_differ(stored.items(), today, today.code)
    room = MAX_FOLLOWED_LINES
    for path in dict.fromkeys([*(span.path for part in parts for span in part.spans), *today.subjects]):
        subject = today.subjects.get(path)
        if subject and path not in stored and subject.lines <= room:
            paths.append(path)
            room -= subject.lines
    return await defined_in(today.code.target, paths)


async def lapsed_among(reviews: Iterable[Given], starts: Sequence[ScanStart], today: Today) -> Lapsed:
    """`starts` are all the project's own scans, oldest first."""
    if today.code is None:
        return Lapsed()
    stored = (each for start in starts for each in start.defined.items())
    paths = _paths_that_differ(stored, today, today.code)
    if not paths:
        return Lapsed()
    from locac_tui.review.definitions import defined_in

    changed_for = _changed_for_workers(starts, await defined_in(today.code.target, paths))
    versions = today.versions
    standing = [
        given
        for given in reviews
        if changed_for.get(given.worker) and versions.get(given.span.path) == given.span.version
    ]
    if not standing:
        return Lapsed()
    return await asyncio.to_thread(_lapsed, standing, changed_for, today, today.code)


def _paths_that_differ(stored: Iterable[tuple[str, Defined]], today: Today, code: Code) -> list[str]:
    """A file that has only left the scope, or was excluded, has not changed, and must not be read."""
    paths = set()
    for path, defined in stored:
        if subject := today.subjects.get(path):
            if subject.version != defined.version:
                paths.add(path)
        elif defined.version and code.may_read(path):
            paths.add(path)
    return sorted(paths)


def _changed_for_workers(starts: Sequence[ScanStart], now: Mapping[str, Defined]) -> dict[str, set[str]]:
    """By worker, the names that have changed since the first scan that named it began."""
    from locac_tui.review.definitions import names_that_differ

    differing = [
        {path: names_that_differ(each, now[path]) for path, each in start.defined.items() if path in now}
        for start in starts
    ]
    # For a scan that came before a file was first stored, that first record stands in.
    by_path: dict[str, set[str]] = {}
    for of_scan in reversed(differing):
        by_path |= of_scan
    changed_for: dict[str, set[str]] = {}
    for start, of_scan in zip(starts, differing, strict=True):
        by_path |= of_scan
        names = set[str]().union(*by_path.values())
        for worker in start.workers:
            changed_for.setdefault(worker, names)
    return changed_for


def _lapsed(
    reviews: Sequence[Given], changed_for: Mapping[str, set[str]], today: Today, code: Code
) -> Lapsed:
    from locac_tui.review.definitions import WORD, read_or_none

    by_path = defaultdict[str, list[Given]](list)
    for given in reviews:
        by_path[given.span.path].append(given)
    names = set[str]().union(*(changed_for[worker] for worker in {given.worker for given in reviews}))

    def mentioned_in(lines: Sequence[str]) -> set[str]:
        text = "\n".join(lines)
        if len(names) <= _FEW_NAMES and not any(name in text for name in names):
            return set()
        return names.intersection(WORD.findall(text))

    # Every file counts towards the limit, or a name would turn rare as its files are reviewed again.
    files_with = defaultdict[str, int](int)
    mentions: dict[Given, set[str]] = {}
    for path in today.subjects:
        file = read_or_none(code.target, path)
        if file is None or not (in_file := mentioned_in(file.lines)):
            continue
        for name in in_file:
            files_with[name] += 1
        for given in by_path[path]:
            span = given.span
            in_span = in_file if span.whole else mentioned_in(file.lines[span.first - 1 : span.last])
            mentions[given] = in_span & changed_for[given.worker]

    common = {name for name, count in files_with.items() if count > MAX_MENTIONING_FILES}
    return _without_common(mentions, common)


def _without_common(mentions: Mapping[Given, set[str]], common: set[str]) -> Lapsed:
    lapsed = {given: held - common for given, held in mentions.items() if held - common}
    too_common = defaultdict[str, set[str]](set)
    for given, held in mentions.items():
        if given not in lapsed:
            for name in held:
                too_common[name].add(given.span.path)
    return Lapsed(lapsed, {name: sorted(too_common[name]) for name in sorted(too_common)})
