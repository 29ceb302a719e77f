"""Describes findings and leads for the model."""

from collections.abc import Sequence

from locac_tui.core.facts import Citation, Evidence, Finding, Lead, Plan, Search, Verdict
from locac_tui.core.flaw import Flaw
from locac_tui.core.state import Case
from locac_tui.core.text import clip_middle, one_line
from locac_tui.findings.search_wording import hit_lines, search_outcome, search_terms
from locac_tui.findings.wording import (
    Places,
    attribution,
    cautions,
    citation_today,
    revisions,
    waypoint_text,
    why_it_counts,
)


def case_line(case: Case) -> str:
    """A finding with its own session's last verdict, for a session to which the register is closed."""
    verdict = case.last_verdict
    return finding_line(case.finding, verdict.ruling if verdict else "open")


def finding_line(finding: Finding, status: str = "") -> str:
    words = (finding.name, finding.severity, status, finding.cwe, finding.citation.place)
    return f"{' '.join(filter(None, words))}: {one_line(finding.title)}"


def flaw_line(flaw: Flaw) -> str:
    return finding_line(flaw.finding, flaw.status) + marks_of(flaw)


def marks_of(flaw: Flaw) -> str:
    """Who judged a flaw and whether its code has changed, in brackets; "" if there is nothing to say."""
    marks = []
    if len(flaw.found_by) > 1:
        marks.append(f"found {len(flaw.found_by):,} times")
    if flaw.reopened:
        marks.append("reopened")
    if flaw.verdict:
        marks.append(f"judged {attribution(flaw.verdict)}")
    if flaw.counts and flaw.proof:
        marks.append(flaw.proof)
    if flaw.is_gone:
        marks.append("changed")
    return f" [{'; '.join(marks)}]" if marks else ""


def lead_place(lead: Lead) -> str:
    if lead.start_line:
        return f"{lead.path}:{lead.start_line}"
    return lead.path or "(no place)"


def lead_line(lead: Lead, verdict: Verdict | None) -> str:
    status = verdict.ruling if verdict else "unchecked"
    words = (lead.label, lead.rating, status, lead.scanner, lead.rule, lead.cwe, lead_place(lead))
    missing = "" if lead.located else " (not in the target)"
    flow = " (has a flow)" if lead.flows else ""
    return one_line(f"{' '.join(filter(None, words))}{missing}{flow}: {lead.message}", 300)


def lead_claim(lead: Lead) -> str:
    """All that the lead says, as Markdown. It becomes the description of a confirmed lead."""
    parts = [lead.message]
    if lead.description:
        parts.append(lead.description)
    for flow in lead.flows:
        steps = (f"{number}. {waypoint_text(step)}" for number, step in enumerate(flow, 1))
        parts.append("\n".join(["The scanner's flow, source first (its lines, unchecked):", *steps]))
    if lead.related:
        places = (f"- {waypoint_text(each)}" for each in lead.related)
        parts.append("\n".join(["The scanner also names (its lines, unchecked):", *places]))
    return "\n\n".join(parts)


def plan_lines(plan: Plan) -> list[str]:
    return [f"[{step.status}] {step.text}" for step in plan.steps]


def citation_text(citation: Citation, places: Places) -> str:
    marks = "".join(f" ({mark}: {meaning})" for mark, meaning in cautions(citation, places).items())
    return f"{citation_today(citation, places).place}{marks}\n{citation.quote}"


def search_text(search: Search, hits: int, *, imported: bool = False) -> str:
    outcome = search_outcome(search, imported=imported)
    return "\n".join([f"Search: {search_terms(search)}", outcome, *hit_lines(search, hits)])


def evidence_and_verdicts(
    evidence: Sequence[Evidence], verdicts: Sequence[Verdict], places: Places, first: int = 1
) -> list[str]:
    parts = []
    for number, each in enumerate(evidence, first):
        head = f"Evidence {number}, {'against' if each.against else 'for'} ({attribution(each)}): {each.note}"
        if each.citation:
            parts.append(f"{head}\n{citation_text(each.citation, places)}")
        elif run := each.run:
            ending = "stopped" if run.exit_status is None else f"exit {run.exit_status}"
            parts.append(f"{head}\n$ {run.command}\n{clip_middle(run.output, 2_000)}\n({ending})")
        elif search := each.search:
            parts.append(f"{head}\n{search_text(search, 10, imported=each.imported)}")
        else:
            parts.append(head)
    return parts + [f"Verdict ({attribution(each)}): {each.ruling}. {each.reason}" for each in verdicts]


def case_in_full(case: Case, places: Places) -> str:
    parts = [case_line(case), *_claim_in_full(case.finding, places)]
    return "\n\n".join(parts + evidence_and_verdicts(case.evidence, case.verdicts, places))


def flaw_in_full(flaw: Flaw, places: Places, own: Sequence[Evidence] = ()) -> str:
    """The session's `own` evidence comes first, so that it keeps the numbers by which it can be withdrawn."""
    parts = [flaw_line(flaw), *filter(None, [why_it_counts(flaw)]), *_claim_in_full(flaw.finding, places)]
    parts += [f"Also reported as {finding_line(each)}. {each.description}" for each in flaw.other_claims]
    parts += revisions(flaw)
    shown = {each.substance for each in own}
    evidence = [*own, *(each for each in flaw.evidence if each.substance not in shown)]
    return "\n\n".join(parts + evidence_and_verdicts(evidence, flaw.verdicts, places))


def _claim_in_full(finding: Finding, places: Places) -> list[str]:
    parts = [citation_text(finding.citation, places), finding.description]
    more = {
        "Assumes": finding.assumes,
        "Impact": finding.impact,
        "Fix": finding.fix,
        "Origin": finding.origin,
    }
    return parts + [f"{name}: {text}" for name, text in more.items() if text]
