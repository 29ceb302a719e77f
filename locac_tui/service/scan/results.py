"""What a scan leaves in its own session: the flaws, the lines that were read, and a digest built in code."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.domain import log, prompts
from locac_tui.domain.board import Board
from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.coverage import percent
from locac_tui.domain.facts import Agreement, Fact, Gap, Lead, Read, ScanOutcome, Span, Verdict
from locac_tui.domain.log import Entry
from locac_tui.domain.register import Flaw, Sighting
from locac_tui.domain.scan import DIGEST, ScanPlan, lead_key
from locac_tui.domain.text import clip, fence, listing, one_line, plural
from locac_tui.domain.wording import Places, attribution, citation_today
from locac_tui.service.runner import Runner
from locac_tui.store import scans as stored
from locac_tui.store.reads import history_reads
from locac_tui.workspace.scope import Scope

_LISTED_FLAWS = 100
_LISTED_GAPS = 30


class Reviews(NamedTuple):
    """The finished workers that bear on a scan, its own and earlier ones."""

    finished: list[stored.Finished]
    spans: Mapping[str, Sequence[tuple[str, Span]]]  # by path, each with its worker; only of today's version
    outdated: set[tuple[str, str]]  # a worker, and a file that has changed since it was given it
    workers: set[str]  # and also this scan's own that did not finish


async def reviews_of(runner: Runner, plan: ScanPlan, board: Board) -> Reviews:
    read = runner.resources.repository.database.read
    ids = {worker.session for part in board.parts for worker in part.workers}
    own = await stored.finished_among(read, ids)
    found = {each.worker: each for each in await stored.finished_under(read, plan.terms, plan.since)} | own
    versions = {
        **plan.versions,
        **{span.path: span.version for each in own.values() for span in each.covered.spans},
    }
    spans, outdated = defaultdict[str, list[tuple[str, Span]]](list), set[tuple[str, str]]()
    for worker, _, covered in found.values():
        for span in covered.spans:
            if span.version == versions.get(span.path):
                spans[span.path].append((worker, span))
            else:
                outdated.add((worker, span.path))
    workers = ids | {worker for each in spans.values() for worker, _ in each}
    return Reviews([each for each in found.values() if each.worker in workers], spans, outdated, workers)


async def flaws_of_scan(runner: Runner, plan: ScanPlan, reviews: Reviews) -> list[Flaw]:
    """What its workers found, and all else that the register has within the scope. A change has no such scope."""
    scope = Scope(plan.scope)

    def is_held(sighting: Sighting) -> bool:
        in_scope = not plan.change and scope.has(sighting.versions[-1].citation.path)
        return in_scope or sighting.session in reviews.workers

    flaws = await runner.resources.register.flaws(in_full=True)
    return [flaw for flaw in flaws if not flaw.duplicate_of and any(map(is_held, flaw.sightings))]


async def digest_of(
    runner: Runner, plan: ScanPlan, board: Board, leads: Sequence[Lead], *, finished: bool, unchallenged: int
) -> Entry:
    journal, register = runner.journal, runner.resources.register
    reviews = await reviews_of(runner, plan, board)
    flaws = await flaws_of_scan(runner, plan, reviews)
    places = await register.places((flaw.case.finding.citation for flaw in flaws), 0)
    known = {flaw.id: label for label, flaw in (await register.of_history(journal.history)).items()}
    agreements = {flaw.id: _agreement(flaw, places, reviews) for flaw in flaws}
    flaws.sort(key=lambda flaw: _rank(flaw, agreements[flaw.id]))
    labels = {flaw.id: known.get(flaw.id) or journal.next_label() for flaw in flaws}
    facts = [fact for flaw in flaws for fact in _copy_of(runner, flaw, labels[flaw.id])]
    facts += _lead_verdicts(runner, leads, reviews.finished, flaws, labels)
    had = await history_reads(journal.repository.database, journal.history)
    facts += await asyncio.to_thread(_coverage, plan, reviews, had)
    gaps = lasting = (*filter(None, (part.gap for part in board.parts)), *plan.obstacles)
    if plan.change:  # its review tells what was not shown, and the session itself can make up for that
        refusing = {each.worker for each in reviews.finished if each.covered.refused}
        lasting = tuple(
            part.gap for part in board.parts if part.gap and refusing.intersection(part.part.workers)
        )
        lasting += journal.state.scan.gaps if journal.state.scan else ()  # of an earlier scan in this session
    facts.append(ScanOutcome(finished, lasting, {labels[id]: each for id, each in agreements.items()}))
    headline = _headline(plan, board, flaws, gaps)
    rows = [_flaw_row(flaw, labels[flaw.id], agreements[flaw.id], places) for flaw in flaws]
    lines = [headline, listing(rows, _LISTED_FLAWS, "\n"), *_gap_rows(gaps)]
    if unchallenged:
        lines.append(f"No second opinion yet on {plural(unchallenged, 'flaw')} of medium severity or above.")
    text = "\n".join(filter(None, [*lines, *_aside_rows(plan)]))
    said = f"{prompts.SCAN_DIGEST}\n{fence('scan', text)}"
    return log.note(DIGEST, headline, said, facts, open=True, warning=bool(gaps))


def _coverage(plan: ScanPlan, reviews: Reviews, had: Mapping[Read, bool]) -> list[Fact]:
    spans = dict.fromkeys(span for each in reviews.spans.values() for _, span in each)
    if not plan.change:
        return [read for span in spans if had.get(read := span.read, True)]
    reads = (read for each in reviews.finished for read in each.covered.reads)
    return [*(span.shown for span in spans), *(read for read in reads if had.get(read, True))]


def _agreement(flaw: Flaw, places: Places, reviews: Reviews) -> Agreement:
    """Of the workers that were given these lines as they are, or that found the flaw from another part."""
    cited = citation_today(flaw.case.finding.citation, places)
    given = reviews.spans.get(cited.path, ())
    reviewers = {
        worker for worker, span in given if span.whole or span.first <= cited.start_line <= span.last
    }
    finders = {each.session for each in flaw.found_by if (each.session, cited.path) not in reviews.outdated}
    finders &= reviews.workers
    return Agreement(len(finders), len(reviewers | finders))


def _rank(flaw: Flaw, agreement: Agreement) -> tuple[bool, int, float, int]:
    severity = SEVERITIES.index(flaw.case.finding.severity)
    return not flaw.case.counts, severity, -agreement.found / (agreement.of or 1), flaw.number


def _copy_of(runner: Runner, flaw: Flaw, label: str) -> list[Fact]:
    """What makes the session's finding stand as the flaw does. A carried verdict has no vote in the register."""
    state, case = runner.journal.expected_state(), flaw.case
    facts: list[Fact] = []
    if (own := state.findings.get(label)) is None:
        facts.append(replace(case.finding, label=label, origin=flaw.id, copied=True))
    elif own.severity != case.finding.severity:
        facts.append(replace(own, severity=case.finding.severity, revised_because=f"{flaw.id} is rated so."))
    evidence = (replace(each, finding=label) for each in case.evidence if not each.withdrawn)
    facts += [each for each in evidence if each not in state.evidence.get(label, ())]
    had, standing = state.verdict_on(label), case.verdict
    if standing is None and (had or case.dissent):
        standing = Verdict(
            label, "open", "At least one finding of it has no verdict.", had.author if had else "model"
        )
    if standing and (had is None or (had.ruling, had.reason) != (standing.ruling, standing.reason)):
        verdicts = [*([case.dissent] if case.dissent else []), standing]
        facts += [replace(each, finding=label, carried=flaw.id, duplicate_of="") for each in verdicts]
    return facts


def _lead_verdicts(
    runner: Runner,
    leads: Sequence[Lead],
    reviews: Sequence[stored.Finished],
    flaws: Sequence[Flaw],
    labels: Mapping[str, str],
) -> list[Fact]:
    """Where passes disagree, a lead is confirmed before it is unproven, and unproven before it is refuted."""
    found = {(each.session, each.label): flaw for flaw in flaws for each in flaw.sightings}
    checks = [(each.worker, check) for each in reviews for check in each.covered.leads if check.ruling]
    checks.sort(key=lambda pair: {"confirmed": 2, "unproven": 1}.get(pair[1].ruling or "", 0))
    by_key, facts = {check.key: (worker, check) for worker, check in checks}, list[Fact]()
    for lead in leads:
        worker, check = by_key.get(lead_key(lead), ("", None))
        if check is None or check.ruling is None or runner.journal.state.verdict_on(lead.label):
            continue
        if check.ruling != "confirmed":
            facts.append(Verdict(lead.label, check.ruling, check.reason))
        elif (flaw := found.get((worker, check.finding))) and (standing := flaw.case.verdict):
            label = labels[flaw.id]
            facts.append(replace(standing, finding=label, carried=flaw.id, duplicate_of=""))
            facts.append(Verdict(lead.label, "confirmed", f"It is now {label}. {check.reason}"))
    return facts


def _headline(plan: ScanPlan, board: Board, flaws: Sequence[Flaw], gaps: Sequence[Gap]) -> str:
    standing = Counter(flaw.case.finding.severity for flaw in flaws if flaw.case.counts)
    found = plural(standing.total(), "flaw stands", "flaws stand")
    found += " so far" * bool(gaps)
    if standing:
        found += f" ({', '.join(f'{standing[name]} {name}' for name in SEVERITIES if standing[name])})"
    reviewed = (
        f"{percent(board.covered, board.lines)} of {plural(board.lines, plan.line)} in scope were reviewed"
    )
    return f"{'Scan incomplete' if gaps else 'Scan'}: {reviewed}, and {found}."


def _flaw_row(flaw: Flaw, label: str, agreement: Agreement, places: Places) -> str:
    case, finding = flaw.case, flaw.case.finding
    marks = [agreement.in_words, f"{case.status}, {attribution(case.verdict)}" if case.verdict else ""]
    marks.append(f"a challenge holds it {case.dissent.ruling}" if case.dissent else "")
    if case.counts and places[finding.citation].state == "stale":
        marks.append(f"its code has changed; if that fixed it: locac findings set {flaw.id} fixed WHY")
    words = (
        flaw.id,
        f"({label})",
        finding.severity,
        finding.cwe,
        citation_today(finding.citation, places).place,
    )
    return f"{' '.join(filter(None, words))}: {one_line(finding.title)} [{'; '.join(filter(None, marks))}]"


def _gap_rows(gaps: Sequence[Gap]) -> list[str]:
    rows = [f"Not reviewed: {clip(gap.what, 200)}: {clip(gap.why, 300)}" for gap in gaps]
    return [listing(rows, _LISTED_GAPS, "\n")] if rows else []


def _aside_rows(plan: ScanPlan) -> list[str]:
    groups = [f"{heading} ({len(paths):,})" for heading, paths in plan.not_reviewed.items()]
    return [f"In no part: {'; '.join(groups)}."] if groups else []
