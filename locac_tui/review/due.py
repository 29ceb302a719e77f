"""What a review has left: each piece, as its file is now, that no finished worker was given.

It is derived from the logs and today's files whenever it is asked for, and never stored.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from locac_tui.core.facts import Gap, Review, ScanStart, SourceName, Span
from locac_tui.core.text import clip, listing
from locac_tui.resources import Resources
from locac_tui.review.board import PartState, part_states
from locac_tui.review.mentions import Given, Lapsed, lapsed_among
from locac_tui.review.parts import MAX_PART_TOKENS
from locac_tui.review.plan import NOT_ENDED
from locac_tui.review.source import KINDS, Due, Source, Today, lines_due, without
from locac_tui.review.sources import stored_source
from locac_tui.review.stored_workers import stored_workers
from locac_tui.review.worker_leads import gap_of, open_in, worker_leads, workers_made_good
from locac_tui.store import scans as stored
from locac_tui.store.journal import Journal
from locac_tui.store.scan_starts import scan_starts


class Progress(NamedTuple):
    parts: Sequence[PartState]
    gaps: list[Gap]
    lines: int  # All that there is to review today.
    read: int  # Those of them that some worker has read, even if its part is not done.


class Look(NamedTuple):
    """A source, with what it held when it was last looked at."""

    source: Source
    today: Today


async def look_at(source: Source) -> Look:
    return Look(source, await source.today())


async def pieces_left(resources: Resources, journal: Journal, recent: Look | None = None) -> list[Gap]:
    """The pieces of a session's latest scan, and of its latest review of a change, that are due and not done.

    `recent` is the look with which one of them has only just ended. It saves another walk of the target.
    """
    state = journal.state
    if state.scan is None and state.review is None:
        return []
    gaps: list[Gap] = []
    if state.scan and state.scan.gaps[:1] == NOT_ENDED.gaps:
        gaps += NOT_ENDED.gaps
    for begun in await _begun(journal):
        if recent and recent.source.kind.name == begun.start.source:
            look = recent
        elif source := stored_source(resources, begun.start, state):
            look = await look_at(source)
        else:
            continue
        parts = part_states(begun.start, await stored_workers(resources.repository, begun.start))
        left = (await _progress(resources, journal, look, begun, parts)).gaps
        if any(gap.is_later for gap in left) and await _was_retested(resources, begun):
            left = [gap for gap in left if not gap.is_later]
        gaps += left
    return list(dict.fromkeys(gaps))


async def _was_retested(resources: Resources, begun: "_Begun") -> bool:
    """A re-test is of a later release, so the scan then answers only for the release that it was given.

    An imported scan is told as its file tells it, so an imported re-test counts for it, though for no other scan.
    """
    read = resources.repository.database.read
    starts = await scan_starts(read)
    if begun.imported:
        starts = [*await scan_starts(read, imported=True), *starts]
    scan = begun.start
    for start in reversed(starts):
        if start.source == "retest" and start.workers:  # One with nothing due has looked at no release.
            return True
        if (start.source, start.workers) == (scan.source, scan.workers):
            return False
    return False


async def progress_of(
    resources: Resources, journal: Journal, look: Look, parts: Sequence[PartState]
) -> Progress:
    """That of a review which this process is running, and whose parts it knows."""
    [begun] = (each for each in await _begun(journal) if each.start.source == look.source.kind.name)
    return await _progress(resources, journal, look, begun, parts)


class _Begun(NamedTuple):
    start: ScanStart
    has_workers: bool = True  # It is False if the session itself is the one worker.
    imported: bool = False


async def _begun(journal: Journal) -> list[_Begun]:
    """The session's latest review of each kind."""
    history = journal.history
    starts = {start.source: (seq, start) for seq, start in await history.facts(ScanStart)}
    latest: dict[SourceName, _Begun] = {}
    for name, (seq, start) in starts.items():
        latest[name] = _Begun(start, imported=bool((await history.entry(seq)).imported))
    if found := await history.last_fact(Review):
        went_to_workers = "change" in starts and starts["change"][0] > found[0]
        if not went_to_workers:
            latest["change"] = _Begun(ScanStart("", source="change"), has_workers=False)
    return list(latest.values())


async def _progress(
    resources: Resources, journal: Journal, look: Look, begun: _Begun, parts: Sequence[PartState]
) -> Progress:
    read = resources.repository.database.read
    start = begun.start
    today = look.today
    finished = []
    raised = []
    if begun.has_workers:
        raised = await worker_leads(read)
        finished = await stored.finished_for(read, start, imported=begun.imported)

    # The session itself may have been shown pieces. Those of another kind have other versions, and match nothing.
    shown = [each.span for each in journal.state.shown]
    seen = [*shown, *(span for each in finished for span in each.covered.spans)]
    made_good = workers_made_good(raised)
    sound = [each for each in finished if not each.covered.refused or each.worker in made_good]
    given = (Given(each.worker, span) for each in sound for span in each.covered.spans)
    lapsed = await lapsed_among(given, await scan_starts(read), today)
    done = [*shown, *lapsed.spans_that_hold(sound)]
    due = await asyncio.to_thread(lines_due, today.subjects, done, start.passes)
    unread = await asyncio.to_thread(lines_due, today.subjects, seen)

    failed, unexplained = _failed_parts(parts, due, done)
    gaps = [part.gap for part in failed if part.gap]
    gaps += _dropped(start, unexplained, done)
    unexplained = without(unexplained, [span for part in start.dropped for span in part.spans])
    lapsed_paths = {each.span.path for each in lapsed.reviews}
    if mentioning := [each for each in unexplained if each.path in lapsed_paths]:
        gaps.append(_mentions_gap(mentioning, lapsed))
    unexplained = [each for each in unexplained if each.path not in lapsed_paths]
    gaps += await look.source.gaps(unexplained, start.part_tokens or MAX_PART_TOKENS)
    named = {worker for part in failed for worker in part.part.workers}
    gaps += map(gap_of, open_in(raised, today.subjects, but_for=named))
    return Progress(parts, gaps, today.lines, today.lines - sum(each.lines for each in unread))


def _dropped(start: ScanStart, due: Sequence[Due], done: Sequence[Span]) -> list[Gap]:
    """The parts that the auditor dropped from the plan, and that no later scan has reviewed."""
    gaps = []
    reviewed = _versions_in(done)
    for part in start.dropped:
        left = [span for span in part.spans if any(_is_left_by(span, each, reviewed) for each in due)]
        if places := tuple(span.place for span in left):
            kind = KINDS[start.source]
            why = f"dropped from the plan, and not {kind.done}. {kind.job.capitalize()} again"
            gaps.append(Gap(part.name, why, places))
    return gaps


def _mentions_gap(due: Sequence[Due], lapsed: Lapsed) -> Gap:
    paths = tuple(sorted({each.path for each in due}))
    names = listing([clip(name, 60) for name in lapsed.names_in(due)], 3)
    files = listing([clip(path, 60) for path in paths], 3)
    why = f"reviewed before a change to what it mentions ({names}). Scan again"
    return Gap(files, why, paths, is_later=True)


def _failed_parts(
    parts: Sequence[PartState], due: Sequence[Due], done: Sequence[Span]
) -> tuple[list[PartState], list[Due]]:
    """The parts that were not done and that nobody has made up for, and then what is due in none of them."""
    due_by_path = defaultdict[str, list[Due]](list)
    for each in due:
        due_by_path[each.path].append(each)
    reviewed = _versions_in(done)

    failed = []
    explained: set[Due] = set()
    for part in parts:
        if part.status == "done":
            continue
        spans = part.part.spans
        left = [
            each
            for span in spans
            for each in due_by_path.get(span.path, ())
            if _is_left_by(span, each, reviewed)
        ]
        if left:
            failed.append(part)
            explained.update(left)
    return failed, [each for each in due if each not in explained]


def _versions_in(spans: Sequence[Span]) -> set[tuple[str, str]]:
    return {(span.path, span.version) for span in spans}


def _is_left_by(span: Span, lines: Due, reviewed: set[tuple[str, str]]) -> bool:
    """Whether these lines are due because that span was not done, even if its file has changed since."""
    if span.path != lines.path:
        return False
    if span.version == lines.version:
        return lines.overlaps(span)
    return (span.path, span.version) not in reviewed
