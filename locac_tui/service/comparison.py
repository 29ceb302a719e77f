"""Compares sessions from the step where they diverged."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from msgspec import Struct

from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Read
from locac_tui.domain.flaws import FlawIndex
from locac_tui.domain.log import Entry, PromptEntry
from locac_tui.domain.session import SessionInfo
from locac_tui.domain.snapshots import FileChange
from locac_tui.domain.state import Case
from locac_tui.domain.usage import Cost, cost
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
    cost: Cost | None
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


class Flaw(Struct, frozen=True):
    """One flaw across several branches, with the case that each has for it."""

    cases: tuple[Case | None, ...]

    @property
    def first(self) -> Case:
        return next(case for case in self.cases if case)

    @property
    def severity(self) -> str:
        """The worst that any branch gave it."""
        return min((case.finding.severity for case in self.cases if case), key=SEVERITIES.index)

    @property
    def rated_highest(self) -> list[int]:
        """The branches that give it that severity."""
        worst = self.severity
        return [at for at, case in enumerate(self.cases) if case and case.finding.severity == worst]

    @property
    def differences(self) -> list[str]:
        """Which of `presence`, `verdict` and `severity` the branches disagree on."""
        found = [case for case in self.cases if case]
        differs = {
            "presence": len(found) < len(self.cases),
            "verdict": len({case.status for case in found}) > 1,
            "severity": len({case.finding.severity for case in found}) > 1,
        }
        return [what for what, does in differs.items() if does]

    def found_by(self, parted: int) -> int:
        """How many branches after the first recorded it themselves. Adopting is not finding."""
        own = (case for case in self.cases[1:] if case and case.seq > parted)
        return sum(case.from_lead or not case.finding.origin for case in own)


def line_up(comparisons: Sequence[Comparison]) -> list[Flaw]:
    """Join the comparisons of one branch with each of several others. The worst flaws come first."""
    rows: list[list[Case | None]] = []
    by_label: dict[str, list[Case | None]] = {}  # the flaws that the first branch has
    others: dict[int, tuple[Case, list[Case | None]]] = {}  # the rest, by the identity of their first case

    def new_row(first: Case | None) -> list[Case | None]:
        rows.append(row := [first, *(None for _ in comparisons)])
        return row

    for column, comparison in enumerate(comparisons, 1):
        unmatched = []
        for pair in comparison.findings:
            if pair.mine:
                if (label := pair.mine.finding.label) not in by_label:
                    by_label[label] = new_row(pair.mine)
                by_label[label][column] = pair.theirs
            elif pair.theirs:
                unmatched.append(pair.theirs)
        for pair in _paired([case for case, _ in others.values()], unmatched):
            if pair.theirs:
                first = pair.mine or pair.theirs
                if id(first) not in others:
                    others[id(first)] = first, new_row(None)
                others[id(first)][1][column] = pair.theirs
    return sorted((Flaw(tuple(row)) for row in rows), key=_rank)


def _rank(flaw: Flaw) -> tuple[int, int]:
    return SEVERITIES.index(flaw.severity), -sum(case is not None for case in flaw.cases)


async def compare(resources: Resources, mine: Journal, other: SessionInfo) -> Comparison:
    if not mine.saved:
        raise LocacError("This session is empty, so there is nothing to compare yet.")
    if other.id == mine.info.id:
        raise LocacError("That is the same session on both sides. Name another to compare it with.")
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
    twins, unpaired, only_theirs = dict[int, Case](), [], []
    for case in theirs:
        if same := equal.get(case.finding.fingerprint):
            twins[id(same.popleft())] = case
        else:
            unpaired.append(case)
    index = FlawIndex(_uncrowded([case for case in mine if id(case) not in twins]))
    for case in unpaired:
        if twin := next((each for each in index.twins_of(case.finding) if id(each) not in twins), None):
            twins[id(twin)] = case
        else:
            only_theirs.append(Pairing(None, case))
    pairings = (Pairing(case, twins.get(id(case))) for case in mine)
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
        cost(await resources.repository.spend_after(history, start - 1), resources.settings.prices),
        (await history.latest(PromptEntry, _PROMPTS, start))[::-1],
        list(dict.fromkeys(read.path for _, read in await history.facts(Read, start))),
        await resources.workspace.changed_files(history, start),
        await history.last_answer(start),
    )
