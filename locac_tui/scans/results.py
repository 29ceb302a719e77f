"""What a scan leaves in its own session: a digest built in code, and its workers' verdicts on its leads."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from locac_tui.core import log, prompts
from locac_tui.core.brief import scope_in_words
from locac_tui.core.choices import SEVERITIES, is_worse
from locac_tui.core.coverage import WITHHELD, not_counting, percent
from locac_tui.core.facts import (
    Agreement,
    Fact,
    Lead,
    ScanOutcome,
    Verdict,
)
from locac_tui.core.flaw import PROOFS, Flaw
from locac_tui.core.log import Entry
from locac_tui.core.state import AuditState
from locac_tui.core.text import clip, fence, listing, one_line, plural
from locac_tui.coverage.scope import Scope
from locac_tui.findings.descriptions import lead_place
from locac_tui.findings.lead_index import all_leads
from locac_tui.findings.masking import masked
from locac_tui.findings.wording import attribution
from locac_tui.review.due import Progress
from locac_tui.review.plan import DIGEST, ScanPlan, lead_key, refuted_in_words
from locac_tui.review.reviewers import Reviewers
from locac_tui.review.session_flaws import flaws_of_session
from locac_tui.review.suspicions import Suspicion, copies_for
from locac_tui.review.worker_leads import open_in, taken_over, worker_leads
from locac_tui.sessions.runner import Runner
from locac_tui.store import scans as stored

_LISTED_FLAWS = 100
_LISTED_GAPS = 30


async def flaws_of_scan(runner: Runner) -> tuple[list[Flaw], list[Flaw]]:
    """The flaws that it answers for, and then the rest of the register."""
    held = await flaws_of_session(runner.resources, runner.journal)
    numbers = {flaw.number for flaw in held}
    return held, [flaw for flaw in await runner.resources.register.flaws() if flaw.number not in numbers]


async def digest_of(
    runner: Runner,
    plan: ScanPlan,
    progress: Progress,
    reviewers: Reviewers,
    leads: Sequence[Lead],
    suspicions: Sequence[Suspicion],
    *,
    finished: bool,
) -> Entry:
    journal = runner.journal
    flaws, outside = await flaws_of_scan(runner)
    agreements = reviewers.agreements(flaws)
    flaws.sort(key=lambda flaw: _rank(flaw, agreements[flaw.id]))
    verdicts = _lead_verdicts(runner, leads, reviewers.finished, flaws)
    known = await all_leads(journal)
    copies = copies_for(known, [each.lead for each in suspicions])
    labels = {lead.origin: lead.label for lead in (*known, *copies)}
    told = _suspicion_verdicts(suspicions, labels, journal.expected_state(), [*flaws, *outside])
    listed = [flaw for flaw in flaws if not _is_minor(flaw)]

    # The session also answers for its earlier scans' scopes, so only this scan's scope can divide the counts.
    beyond = _standing_outside_the_scope(plan, [*flaws, *outside])
    uncounted = {flaw.number for flaw in beyond}
    headline = _headline(plan, progress, [flaw for flaw in flaws if flaw.number not in uncounted])
    lines = [
        headline,
        listing([_flaw_row(flaw, agreements[flaw.id]) for flaw in listed], _LISTED_FLAWS, "\n"),
        _folded_row([flaw for flaw in flaws if _is_minor(flaw)]),
        refuted_in_words(flaws),
        _gap_rows(progress),
        await _unchallenged_row(runner, plan, flaws),
        _leads_row(leads, journal.expected_state(), verdicts),
        _suspicion_rows(suspicions, labels),
    ]
    if beyond:
        lines.append(
            f"Outside the scope ({scope_in_words(plan.scope)}), and not counted here, {_standing(beyond)}."
        )
    if notes := reviewers.notes:
        lines.append(f"The report has {plural(len(notes), 'closing note')} from the workers, unchecked.")
    lines += _aside_rows(plan)

    text = fence("scan", "\n".join(filter(None, lines)))
    raised = open_in(await worker_leads(journal.repository.database.read), plan.today.subjects)
    left = taken_over(raised, list(journal.state.refusals.values()))
    facts = [*left, *copies, *verdicts, *told, *reviewers.receipts, ScanOutcome(finished)]
    return log.note(
        DIGEST, headline, f"{prompts.SCAN_DIGEST}\n{text}", facts, open=True, warning=bool(progress.gaps)
    )


def _standing_outside_the_scope(plan: ScanPlan, flaws: Sequence[Flaw]) -> list[Flaw]:
    if not plan.kind.has_scope:
        return []
    scope = Scope(plan.scope)
    return [flaw for flaw in flaws if flaw.counts and not scope.has(flaw.finding.citation.path)]


async def _unchallenged_row(runner: Runner, plan: ScanPlan, flaws: Sequence[Flaw]) -> str:
    if not (plan.options.challenge and flaws):
        return ""
    from locac_tui.scans.challenges import unchallenged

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
    if left:
        said.append(f"{len(left):,} unchecked ({listing(left, 5)})")
    return f"{plural(len(leads), 'lead')}: {', '.join(said)}."


def _suspicion_rows(suspicions: Sequence[Suspicion], labels: Mapping[str, str]) -> str:
    if not suspicions:
        return ""
    counts = Counter(each.verdict.ruling if each.verdict else "unchecked" for each in suspicions)
    said = ", ".join(f"{count:,} {ruling}" for ruling, count in sorted(counts.items()))
    rows = []
    for each in suspicions:
        if each.is_open:
            lead = masked(each.lead)
            rows.append(
                f"Open: {labels[lead.origin]} {clip(lead_place(lead), 200)}: {one_line(lead.message, 200)}"
            )
    listed = listing(rows, _LISTED_GAPS, "\n")
    return f"{plural(len(suspicions), 'suspicion')}: {said}.\n{listed}".strip()


def _suspicion_verdicts(
    suspicions: Sequence[Suspicion], labels: Mapping[str, str], state: AuditState, flaws: Sequence[Flaw]
) -> list[Verdict]:
    """The verdicts that other sessions gave, under the scan's own labels."""
    ids = {(each.session, each.label): flaw.id for flaw in flaws for each in flaw.sightings}
    verdicts = []
    for each in suspicions:
        label = labels[each.lead.origin]
        own = state.verdict_on(label)
        if each.verdict and (own is None or own.ruling != each.verdict.ruling):
            became = ids.get((each.judged_in, each.verdict.became), "")
            verdicts.append(replace(each.verdict, finding=label, became=became))
    return verdicts


def _is_minor(flaw: Flaw) -> bool:
    return is_worse("medium", flaw.finding.severity)


def _folded_row(flaws: Sequence[Flaw]) -> str:
    if not flaws:
        return ""
    ids = [flaw.id if flaw.counts else f"{flaw.id} ({flaw.status})" for flaw in flaws]
    return f"{plural(len(flaws), 'flaw')} below medium, folded: {listing(ids, _LISTED_FLAWS)}."


def _rank(flaw: Flaw, agreement: Agreement) -> tuple[bool, int, int, float, int]:
    """As `worst_first`, but of two that are otherwise equal, more workers found the first."""
    severity = SEVERITIES.index(flaw.finding.severity)
    share = agreement.found / (agreement.of or 1)
    return not flaw.counts, severity, PROOFS.index(flaw.proof), -share, flaw.number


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
    by_key = {check.key: (worker, check) for worker, check in checks}
    facts = list[Fact]()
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


def _headline(plan: ScanPlan, progress: Progress, flaws: Sequence[Flaw]) -> str:
    whole = plural(progress.lines, plan.kind.unit)
    aside = not_counting(plan.today.code_aside)
    reviewed = f"{percent(progress.read, progress.lines)} of {whole} in scope were reviewed"
    if not progress.gaps:
        return f"Scan: {reviewed}{aside}, and {_standing(flaws)}."
    if progress.read >= progress.lines:
        reviewed = f"workers read {whole}, but {plural(len(progress.gaps), 'gap remains', 'gaps remain')}"
    return f"Scan incomplete: {reviewed}{aside}, and {_standing(flaws, ' so far')}."


def _flaw_row(flaw: Flaw, agreement: Agreement) -> str:
    finding = masked(flaw.finding)
    marks = [agreement.in_words]
    if flaw.verdict:
        marks.append(f"{flaw.status}, {attribution(flaw.verdict)}")
    if flaw.counts and flaw.proof:
        marks.append(flaw.proof)
    if flaw.dissent:
        marks.append(f"a challenge holds it {flaw.dissent.ruling}")
    if flaw.counts and flaw.is_gone:
        marks.append(f"its code has changed; if that fixed it: locac findings set {flaw.id} fixed WHY")
    words = (flaw.id, finding.severity, finding.cwe, finding.citation.place)
    row = f"{' '.join(filter(None, words))}: {one_line(finding.title)} [{'; '.join(marks)}]"
    if flaw.counts and finding.assumes:
        row += f" Assumes: {one_line(finding.assumes, 160)}"
    return row


def _gap_rows(progress: Progress) -> str:
    read = {part.gap for part in progress.parts if part.covered >= part.part.lines}
    rows = []
    for gap in progress.gaps:
        state = "Read, but not finished" if gap in read else "Not reviewed"
        rows.append(f"{state}: {clip(gap.what, 200)}: {clip(gap.why, 400)}")
    return listing(rows, _LISTED_GAPS, "\n")


def _aside_rows(plan: ScanPlan) -> list[str]:
    groups = [f"{heading} ({len(paths):,})" for heading, paths in plan.not_reviewed.items()]
    rows = [f"In no part: {'; '.join(groups)}."] if groups else []
    if withheld := plan.today.withheld:
        rows.append(f"{WITHHELD}: {listing([clip(path, 80) for path in withheld], _LISTED_GAPS)}.")
    return rows
