"""What a scan leaves in its own session: the flaws, the lines that were read, and a digest built in code."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from locac_tui.domain import log, prompts
from locac_tui.domain.board import Board
from locac_tui.domain.brief import scope_in_words
from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.coverage import WITHHELD, not_counting, percent
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import (
    Agreement,
    Fact,
    Gap,
    Lead,
    Read,
    ScanOutcome,
    ScanStart,
    Span,
    Verdict,
)
from locac_tui.domain.log import Entry
from locac_tui.domain.masking import masked
from locac_tui.domain.refusals import refusal_line
from locac_tui.domain.register import Flaw, Sighting
from locac_tui.domain.scan import DIGEST, ScanPlan, lead_key, refuted_in_words
from locac_tui.domain.state import AuditState
from locac_tui.domain.text import clip, fence, listing, one_line, plural
from locac_tui.domain.wording import attribution
from locac_tui.service.runner import Runner
from locac_tui.service.scan.planning import source_today
from locac_tui.service.scan.refusals import by_file, unsettled_refusals
from locac_tui.service.session_flaws import flaws_of_session
from locac_tui.store import scans as stored
from locac_tui.store.reads import history_reads
from locac_tui.store.workers import closing_notes

_LISTED_FLAWS = 100
_LISTED_GAPS = 30


class Reviews(NamedTuple):
    """The finished workers that bear on a scan, its own and earlier ones."""

    finished: list[stored.Finished]
    spans: Mapping[str, Sequence[tuple[str, Span]]]  # by path, each with its worker; only of today's version
    outdated: set[tuple[str, str]]  # a worker, and a file that has changed since it was given it
    workers: set[str]  # and also this scan's own that did not finish
    versions: Mapping[str, str]  # of each file, as it was planned or given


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
    return Reviews(
        [each for each in found.values() if each.worker in workers], spans, outdated, workers, versions
    )


async def flaws_of_scan(runner: Runner) -> tuple[list[Flaw], list[Flaw]]:
    """The flaws that it answers for, and then the rest of the register."""
    held = await flaws_of_session(runner.resources, runner.journal)
    numbers = {flaw.number for flaw in held}
    return held, [flaw for flaw in await runner.resources.register.flaws() if flaw.number not in numbers]


async def digest_of(
    runner: Runner, plan: ScanPlan, board: Board, leads: Sequence[Lead], *, finished: bool
) -> Entry:
    journal = runner.journal
    reviews = await reviews_of(runner, plan, board)
    flaws, outside = await flaws_of_scan(runner)
    agreements = {flaw.id: _agreement(flaw, reviews) for flaw in flaws}
    flaws.sort(key=lambda flaw: _rank(flaw, agreements[flaw.id]))
    facts = _lead_verdicts(runner, leads, reviews.finished, flaws)
    had = await history_reads(journal.repository.database, journal.history)
    facts += await asyncio.to_thread(_coverage, plan, reviews, had)
    late = await _changed_meanwhile(runner, plan, board, reviews)
    besides = await _refusal_gaps(runner, plan, board)
    if late:
        why = f"added or changed during the scan, so the same command reviews {'them' if len(late) > 1 else 'it'}"
        why += ". Write a log of the scan outside the target"
        besides.insert(0, Gap(listing([clip(path, 60) for path in late], 3), why, tuple(late)))
    gaps = lasting = (*besides, *filter(None, (part.gap for part in board.parts)), *plan.obstacles)
    if plan.change:  # its review tells what was not shown, and the session itself can make up for that
        refusing = {each.worker for each in reviews.finished if each.covered.refused}
        lasting = (
            *besides,
            *(part.gap for part in board.parts if part.gap and refusing.intersection(part.part.workers)),
        )
        if journal.state.scan and not all(
            each.of_change for _, each in await journal.history.facts(ScanStart)
        ):
            lasting += journal.state.scan.gaps  # of an earlier scan in this session
    notes = closing_notes(reviews.finished)
    facts.append(ScanOutcome(finished, lasting, agreements, notes))
    gone = sum(max((span.last for _, span in reviews.spans.get(path, ())), default=0) for path in late)
    covered, total = max(board.covered - gone, 0), board.lines - gone + sum(late.values())
    headline = _headline(plan, covered, total, flaws, gaps)
    rows = [_flaw_row(flaw, agreements[flaw.id]) for flaw in flaws]
    lines = [headline, listing(rows, _LISTED_FLAWS, "\n"), refuted_in_words(flaws)]
    lines += [*_gap_rows(gaps, board), await _unchallenged_row(runner, plan, flaws)]
    lines.append(_leads_row(leads, journal.expected_state(), facts))
    if not plan.change and (beyond := [flaw for flaw in outside if flaw.counts]):
        lines.append(
            f"Outside the scope ({scope_in_words(plan.scope)}), and not counted here, {_standing(beyond)}."
        )
    if notes:
        lines.append(f"The report has {plural(len(notes), 'closing note')} from the workers, unchecked.")
    text = "\n".join(filter(None, [*lines, *_aside_rows(plan)]))
    said = f"{prompts.SCAN_DIGEST}\n{fence('scan', text)}"
    return log.note(DIGEST, headline, said, facts, open=True, warning=bool(gaps))


async def _changed_meanwhile(
    runner: Runner, plan: ScanPlan, board: Board, reviews: Reviews
) -> dict[str, int]:
    """The lines of each file that no worker saw as it is now, and that no other gap names."""
    if not (board.parts or board.challenges[1]):  # the plan was made a moment ago
        return {}
    workspace = runner.resources.workspace
    if plan.change:
        from locac_tui.service.review import change_since

        try:
            files = (await change_since(workspace, plan.change.base)).files
        except LocacError:
            return {"the change, which can no longer be compared": 0}
        today = [(file.path, file.version, file.rows) for file in files]
    else:
        source = await asyncio.to_thread(source_today, workspace, plan.scope)
        today = [(file.path, file.version, file.lines or 0) for file in source]
    named = {span.path for part in board.parts if part.gap for span in part.part.spans}
    named |= {gap.what for gap in plan.obstacles}
    return {
        path: lines
        for path, version, lines in today
        if version != reviews.versions.get(path) and path not in named
    }


async def _refusal_gaps(runner: Runner, plan: ScanPlan, board: Board) -> list[Gap]:
    """For those that no part of this scan answers for."""
    unsettled = await unsettled_refusals(runner.resources.repository.database.read)
    own = {id for part in board.parts for id in part.part.workers}
    return [
        Gap(path, f"locac refused a finding that no worker has recorded or withdrawn: {refusal_line(each)}")
        for path, refusals in by_file(unsettled, plan.versions, own).items()
        for each in refusals
    ]


async def _unchallenged_row(runner: Runner, plan: ScanPlan, flaws: Sequence[Flaw]) -> str:
    if not (plan.options.challenge and flaws):
        return ""
    from locac_tui.service.scan.challenges import unchallenged

    if not (ids := [flaw.id for flaw in await unchallenged(runner, flaws)]):
        return ""
    return f"No second opinion yet on {plural(len(ids), 'flaw')} of medium severity or above: {listing(ids)}."


def _leads_row(leads: Sequence[Lead], state: AuditState, facts: Sequence[Fact]) -> str:
    if not leads:
        return ""
    new = {each.finding: each for each in facts if isinstance(each, Verdict)}
    verdicts = [new.get(lead.label) or state.verdict_on(lead.label) for lead in leads]
    counts = Counter(each.ruling for each in verdicts if each)
    said = [f"{count:,} {ruling}" for ruling, count in sorted(counts.items())]
    left = [
        f"{lead.label} {clip(lead.path, 80)}" for lead, each in zip(leads, verdicts, strict=True) if not each
    ]
    said += [f"{len(left):,} unchecked ({listing(left, 5)})"] * bool(left)
    return f"{plural(len(leads), 'lead')}: {', '.join(said)}."


def _coverage(plan: ScanPlan, reviews: Reviews, had: Mapping[Read, bool]) -> list[Fact]:
    spans = dict.fromkeys(span for each in reviews.spans.values() for _, span in each)
    if not plan.change:
        return [read for span in spans if had.get(read := span.read, True)]
    reads = (read for each in reviews.finished for read in each.covered.reads)
    return [*(span.shown for span in spans), *(read for read in reads if had.get(read, True))]


def _agreement(flaw: Flaw, reviews: Reviews) -> Agreement:
    """Of the workers that were given these lines as they are, or that found the flaw from another part."""
    cited = flaw.finding.citation
    given = reviews.spans.get(cited.path, ())
    reviewers = {
        worker for worker, span in given if span.whole or span.first <= cited.start_line <= span.last
    }
    sightings = [
        each
        for each in flaw.found_by
        if each.session in reviews.workers and (each.session, cited.path) not in reviews.outdated
    ]
    recorders = {each.session for each in sightings}
    finders = {each.session for each in sightings if not _is_withdrawn(each)}
    return Agreement(len(finders), len(reviewers | recorders), len(recorders - finders))


def _is_withdrawn(sighting: Sighting) -> bool:
    """Whether the worker's own last word refutes it. What a challenge, a fork or the auditor says is not its word."""
    own = [
        fact.ruling
        for each in sighting.remarks
        if each.session == sighting.session
        and isinstance(fact := each.fact, Verdict)
        and fact.author == "model"
    ]
    return own[-1:] == ["refuted"]


def _rank(flaw: Flaw, agreement: Agreement) -> tuple[bool, int, float, int]:
    severity = SEVERITIES.index(flaw.finding.severity)
    return not flaw.counts, severity, -agreement.found / (agreement.of or 1), flaw.number


def _lead_verdicts(
    runner: Runner,
    leads: Sequence[Lead],
    reviews: Sequence[stored.Finished],
    flaws: Sequence[Flaw],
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
        elif flaw := found.get((worker, check.finding)):
            facts.append(
                Verdict(lead.label, "confirmed", f"It is now {flaw.id}. {check.reason}", became=flaw.id)
            )
    return facts


def _standing(flaws: Sequence[Flaw], when: str = "") -> str:
    standing = Counter(flaw.finding.severity for flaw in flaws if flaw.counts)
    found = plural(standing.total(), "flaw stands", "flaws stand")
    found += when
    if standing:
        found += f" ({', '.join(f'{standing[name]} {name}' for name in SEVERITIES if standing[name])})"
    return found


def _headline(plan: ScanPlan, covered: int, lines: int, flaws: Sequence[Flaw], gaps: Sequence[Gap]) -> str:
    whole, found = plural(lines, plan.line), _standing(flaws, " so far" * bool(gaps))
    reviewed = f"{percent(covered, lines)} of {whole} in scope were reviewed"
    if gaps and covered >= lines:
        reviewed = f"workers read {whole}, but {plural(len(gaps), 'gap remains', 'gaps remain')}"
    reviewed += not_counting(plan.code_aside)
    return f"{'Scan incomplete' if gaps else 'Scan'}: {reviewed}, and {found}."


def _flaw_row(flaw: Flaw, agreement: Agreement) -> str:
    finding = masked(flaw.finding)
    marks = [agreement.in_words]
    if flaw.verdict:
        marks.append(f"{flaw.status}, {attribution(flaw.verdict)}")
    if flaw.dissent:
        marks.append(f"a challenge holds it {flaw.dissent.ruling}")
    if flaw.counts and flaw.is_gone:
        marks.append(f"its code has changed; if that fixed it: locac findings set {flaw.id} fixed WHY")
    words = (flaw.id, finding.severity, finding.cwe, finding.citation.place)
    return f"{' '.join(filter(None, words))}: {one_line(finding.title)} [{'; '.join(marks)}]"


def _gap_rows(gaps: Sequence[Gap], board: Board) -> list[str]:
    read = {part.gap for part in board.parts if part.covered >= part.part.lines}
    rows = [
        f"{'Read, but not finished' if gap in read else 'Not reviewed'}: {clip(gap.what, 200)}: {clip(gap.why, 400)}"
        for gap in gaps
    ]
    return [listing(rows, _LISTED_GAPS, "\n")] if rows else []


def _aside_rows(plan: ScanPlan) -> list[str]:
    groups = [f"{heading} ({len(paths):,})" for heading, paths in plan.not_reviewed.items()]
    rows = [f"In no part: {'; '.join(groups)}."] if groups else []
    if withheld := plan.left_out.get(WITHHELD):
        rows.append(f"{WITHHELD}: {listing([clip(path, 80) for path in withheld], _LISTED_GAPS)}.")
    return rows
