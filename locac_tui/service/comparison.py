"""Compares two sessions from the step where they diverged."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from msgspec import Struct

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Read
from locac_tui.domain.flaws import FlawIndex
from locac_tui.domain.log import Entry, PromptEntry
from locac_tui.domain.session import Run, SessionInfo
from locac_tui.domain.snapshots import FileChange
from locac_tui.domain.state import Case
from locac_tui.domain.usage import cost
from locac_tui.service.resources import Resources
from locac_tui.service.timeline import files_beside
from locac_tui.store.journal import Journal

_PROMPTS = 20
_CROWD = 16  # past this many unpaired findings on one line, only equal fingerprints are paired
_CROWDED_LINES = 200


class Side(Struct, frozen=True):
    """What one branch did after they diverged."""

    session: SessionInfo
    entries: int
    run: Run | None
    cost: float | None
    asked: Sequence[Entry]
    read: list[str]
    changed: list[str]
    concluded: Entry | None


class Pairing(Struct, frozen=True):
    """One flaw, in either branch or in both."""

    mine: Case | None
    theirs: Case | None


class Comparison(Struct, frozen=True):
    parted: int
    mine: Side
    theirs: Side
    findings: list[Pairing]  # those in only one branch come first
    files: list[FileChange] | None  # from mine to theirs; None where the snapshots are unavailable
    snapshots: tuple[str, str]


async def compare(resources: Resources, mine: Journal, other: SessionInfo) -> Comparison:
    if not mine.saved:
        raise LocacError("This session is empty, so there is nothing to compare yet.")
    if other.id == mine.info.id:
        raise LocacError("That is the live session itself. Name another to compare it with.")
    repository, workspace, theirs = resources.repository, resources.workspace, resources.journal(other)
    await theirs.load()
    parted = mine.history.parted_from(theirs.history)
    pairings = await asyncio.to_thread(_paired, mine.expected_state().cases(), theirs.state.cases())
    known = [await files_beside(repository, *pair) for pair in ((mine.info, other), (other, mine.info))]
    first, second = (event.id if event else "" for event in known)
    files: list[FileChange] | None = None if any(known) else []
    if workspace.snapshots.has(first) and workspace.snapshots.has(second):
        files = await workspace.changes(first, second)
    sides = await _side(resources, mine, parted + 1), await _side(resources, theirs, parted + 1)
    return Comparison(parted, *sides, pairings, files, (first, second))


def _paired(mine: list[Case], theirs: list[Case]) -> list[Pairing]:
    """Pair equal fingerprints first, so that a near match cannot take the twin of an exact one."""
    equal = defaultdict[str, deque[Case]](deque)
    for case in mine:
        equal[case.finding.fingerprint].append(case)
    twins, unpaired, only_theirs = dict[str, Case](), [], []
    for case in theirs:
        if same := equal.get(case.finding.fingerprint):
            twins[same.popleft().finding.label] = case
        else:
            unpaired.append(case)
    index = FlawIndex(_uncrowded([case for case in mine if case.finding.label not in twins]))
    for case in unpaired:
        if twin := next(
            (each for each in index.twins_of(case.finding) if each.finding.label not in twins), None
        ):
            twins[twin.finding.label] = case
        else:
            only_theirs.append(Pairing(None, case))
    pairings = (Pairing(case, twins.get(case.finding.label)) for case in mine)
    return only_theirs + sorted(pairings, key=lambda pair: pair.theirs is not None)


def _uncrowded(cases: list[Case]) -> list[Case]:
    """Thin out the findings on one line, as of a minified file, or each would be compared with each."""
    crowds, kept = Counter[tuple[str, int]](), []
    for case in cases:
        cited = case.finding.citation
        lines = [(cited.path, line) for line in range(cited.start_line, cited.end_line + 1)[:_CROWDED_LINES]]
        if all(crowds[line] < _CROWD for line in lines):
            crowds.update(lines)
            kept.append(case)
    return kept


async def _side(resources: Resources, journal: Journal, start: int) -> Side:
    history = journal.history
    return Side(
        journal.info,
        history.length - start,
        await resources.repository.last_run(history),
        cost(journal.spend, resources.settings.prices),
        (await history.latest(PromptEntry, _PROMPTS, start))[::-1],
        list(dict.fromkeys(read.path for _, read in await history.facts(Read, start))),
        await resources.workspace.changed_files(history, start),
        await history.last_answer(start),
    )
