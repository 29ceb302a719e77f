"""Two branches side by side from the step where they parted, and adopting a finding from the other."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.domain import log
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Citation, Evidence, Fact, Read
from locac_tui.domain.log import Entry
from locac_tui.domain.session import Run, SessionInfo
from locac_tui.domain.snapshots import FileChange
from locac_tui.domain.state import Case
from locac_tui.domain.text import fence
from locac_tui.domain.usage import cost
from locac_tui.findings.citations import locate, same_flaw
from locac_tui.findings.descriptions import case_line
from locac_tui.findings.findings import checked_citation, recorded_as
from locac_tui.service.branches import changed_files, last_answer
from locac_tui.service.project import Project
from locac_tui.service.session import Session
from locac_tui.service.timeline import files_beside
from locac_tui.store.history import History

_PROMPTS = 20


class Side(Struct, frozen=True):
    """What one branch did after the two parted."""

    session: SessionInfo
    entries: int
    run: Run | None
    cost: float | None
    asked: list[Entry]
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
    findings: list[Pairing]  # those that only one has come first
    files: list[FileChange] | None  # from mine to theirs; None where the snapshots are unavailable
    snapshots: tuple[str, str]


async def compare(live: Session, other: SessionInfo) -> Comparison:
    project, repository = live.project, live.project.repository
    if not live.journal.saved:
        raise LocacError("This session is empty, so there is nothing to compare yet.")
    if other.id == live.session.id:
        raise LocacError("That is the live session itself. Name another to compare it with.")
    mine, theirs = live.journal.line, await repository.line(other.id)
    parted = mine.parted_from(theirs)
    pairings = _paired(live.journal.expected_state().cases(), (await theirs.state()).cases())
    known = [await files_beside(repository, *pair) for pair in ((live.session, other), (other, live.session))]
    first, second = (event.data["id"] if event else "" for event in known)
    snapshots = project.bench.snapshots
    files: list[FileChange] | None = None if any(known) else []
    if snapshots.has(first) and snapshots.has(second):
        files = await asyncio.to_thread(snapshots.changes, first, second)
    sides = await _side(project, live.session, mine, parted), await _side(project, other, theirs, parted)
    return Comparison(parted, *sides, pairings, files, (first, second))


async def file_difference(project: Project, comparison: Comparison, path: str) -> str:
    return await asyncio.to_thread(project.bench.snapshots.diff, *comparison.snapshots, path)


async def adopt(live: Session, other: SessionInfo, case: Case) -> str:
    """Check a finding of `other` against today's files, and add it here. Returns its new label."""
    if (citation := await _rechecked(live, case.finding.citation)) is None:
        place = case.finding.citation.place
        raise LocacError(
            f"{case.finding.label} was not adopted: its quote is no longer at {place} or near it."
        )
    origin = f"{case.finding.label} of session {other.short_id} ({other.name})"
    finding, journal = replace(case.finding, citation=citation, origin=origin), live.journal
    present = list(journal.expected_state().findings.values())
    if known := await asyncio.to_thread(recorded_as, live.project.bench.target, finding, present):
        raise LocacError(f"This session already has that flaw, as {known.label}.")
    evidence: list[Evidence] = []
    for each in case.evidence:
        cited = await _rechecked(live, each.citation) if each.citation else None
        if cited or not each.citation:
            evidence.append(replace(each, citation=cited))
    # A verdict comes along only with all the evidence that it rested on.
    verdicts = case.verdicts if len(evidence) == len(case.evidence) else ()
    finding = replace(finding, label=(label := journal.next_label()))
    facts: list[Fact] = [finding, *(replace(each, finding=label) for each in evidence)]
    facts += [replace(each, finding=label) for each in verdicts]
    line = fence("finding", case_line(Case(finding, 0, (), verdicts)))
    text = (
        f"The auditor adopted a finding from another branch, as {label}. `findings` has it in full.\n{line}"
    )
    await live.note(log.note("finding", f"{label} adopted from {origin}: {finding.title}", text, facts))
    return label


async def _rechecked(live: Session, citation: Citation) -> Citation | None:
    bench = live.project.bench
    located = await asyncio.to_thread(locate, bench.target, citation)
    if located.state == "stale":
        return None
    now = located.citation
    checked = await checked_citation(live.journal, bench, now.path, now.start_line, now.end_line, now.quote)
    return replace(checked, agent_written=checked.agent_written or citation.agent_written)


def _paired(mine: list[Case], theirs: list[Case]) -> list[Pairing]:
    unmatched, pairings = list(theirs), []
    for case in mine:
        twin = next((other for other in unmatched if same_flaw(case.finding, other.finding)), None)
        if twin is not None:
            unmatched.remove(twin)
        pairings.append(Pairing(case, twin))
    return [Pairing(None, case) for case in unmatched] + sorted(
        pairings, key=lambda pair: pair.theirs is not None
    )


async def _side(project: Project, session: SessionInfo, line: History, parted: int) -> Side:
    start, repository = parted + 1, project.repository
    return Side(
        session,
        line.length - start,
        await repository.last_run(line),
        cost(await repository.spend(session.id), project.settings.prices),
        (await line.latest("prompt", _PROMPTS, start))[::-1],
        list(dict.fromkeys(read.path for _, read in await line.facts(Read, start))),
        await changed_files(line, start),
        await last_answer(line, start),
    )
