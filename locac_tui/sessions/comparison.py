"""Compares sessions from the step where they diverged."""

from collections.abc import Sequence

from msgspec import Struct

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Read
from locac_tui.core.flaw import Flaw
from locac_tui.core.log import Entry, PromptEntry
from locac_tui.core.session import SessionInfo
from locac_tui.core.snapshots import FileChange
from locac_tui.core.state import Case
from locac_tui.core.usage import Cost, cost
from locac_tui.resources import Resources
from locac_tui.sessions.timeline import files_beside
from locac_tui.store.journal import Journal

_PROMPTS = 20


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
    """One flaw, with what either branch or both have said of it."""

    flaw: Flaw
    mine: Case | None
    theirs: Case | None


class Comparison(Struct, frozen=True):
    parted: int
    mine: Side
    theirs: Side
    findings: list[Pairing]  # those in only one branch come first
    files: list[FileChange] | None  # from mine to theirs; None where the snapshots are unavailable
    snapshots: tuple[str, str]


class Compared(Struct, frozen=True):
    """One flaw across several branches, with the case that each has for it. Its status is the register's."""

    flaw: Flaw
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
            "verdict": len({opinion_in(case) for case in found}) > 1 and not self.flaw.judged_by_a_person,
            "severity": len({case.finding.severity for case in found}) > 1,
        }
        return [what for what, does in differs.items() if does]

    def found_by(self, parted: int) -> int:
        """How many branches after the first recorded it themselves. Adopting is not finding."""
        own = (case for case in self.cases[1:] if case and case.seq > parted)
        return sum(case.from_lead or not case.finding.origin for case in own)


def opinion_in(case: Case) -> str:
    """What its own branch last made of a finding."""
    return case.last_verdict.ruling if case.last_verdict else "no verdict"


def line_up(comparisons: Sequence[Comparison]) -> list[Compared]:
    """Join the comparisons of one branch with each of several others. The worst flaws come first."""
    flaws: dict[int, Flaw] = {}
    rows: dict[int, list[Case | None]] = {}
    for column, comparison in enumerate(comparisons, 1):
        for pair in comparison.findings:
            flaws[pair.flaw.number] = pair.flaw
            row = rows.setdefault(pair.flaw.number, [None] * (len(comparisons) + 1))
            row[0] = pair.mine
            row[column] = pair.theirs
    return sorted((Compared(flaws[number], tuple(row)) for number, row in rows.items()), key=_rank)


def _rank(compared: Compared) -> tuple[int, int]:
    return SEVERITIES.index(compared.severity), -sum(case is not None for case in compared.cases)


async def compare(resources: Resources, mine: Journal, other: SessionInfo) -> Comparison:
    if not mine.saved:
        raise LocacError("This session is empty, so there is nothing to compare yet.")
    if other.id == mine.info.id:
        raise LocacError("That is the same session on both sides. Name another to compare it with.")
    repository = resources.repository
    workspace = resources.workspace
    theirs = resources.journal(other)
    await theirs.load()
    parted = mine.history.parted_from(theirs.history)
    pairings = await _paired(resources, mine, theirs)
    known = [await files_beside(repository, *pair) for pair in ((mine.info, other), (other, mine.info))]
    first, second = (event.id if event else "" for event in known)
    files: list[FileChange] | None = None if any(known) else []
    if workspace.snapshots.has(first) and workspace.snapshots.has(second):
        files = await workspace.changes(first, second)
    sides = await _side(resources, mine, parted + 1), await _side(resources, theirs, parted + 1)
    return Comparison(parted, *sides, pairings, files, (first, second))


async def _paired(resources: Resources, mine: Journal, theirs: Journal) -> list[Pairing]:
    """Those in only one branch come first."""
    flaws: dict[int, Flaw] = {}

    async def cases_by_flaw(journal: Journal) -> dict[int, list[Case]]:
        by_label = await resources.register.of_history(journal.history)
        cases: dict[int, list[Case]] = {}
        for case in journal.expected_state().cases():
            flaw = by_label.get(case.finding.label)
            if flaw is None:  # It waits in the inbox.
                flaw = await resources.register.foresee(
                    journal.history, case.finding, journal.waiting_facts()
                )
            if flaw:
                flaws[flaw.number] = flaw
                cases.setdefault(flaw.number, []).append(case)
        return cases

    ours = await cases_by_flaw(mine)
    others = await cases_by_flaw(theirs)
    pairings = [
        _pairing(flaw, ours.get(number, []), others.get(number, [])) for number, flaw in flaws.items()
    ]
    return sorted(pairings, key=lambda pair: (pair.mine is not None, pair.theirs is not None))


def _pairing(flaw: Flaw, mine: Sequence[Case], theirs: Sequence[Case]) -> Pairing:
    """Where a branch has several findings of the flaw, two of the same claim are set side by side."""
    by_claim = {case.finding.fingerprint: case for case in theirs}
    for case in mine:
        if twin := by_claim.get(case.finding.fingerprint):
            return Pairing(flaw, case, twin)
    return Pairing(flaw, next(iter(mine), None), next(iter(theirs), None))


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
