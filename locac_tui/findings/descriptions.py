"""Describes findings and leads for the model."""

from collections.abc import Sequence

from locac_tui.domain.facts import Citation, Evidence, Lead, Plan, Search, Verdict
from locac_tui.domain.register import Flaw
from locac_tui.domain.searches import hit_lines, search_outcome, search_terms
from locac_tui.domain.state import Case
from locac_tui.domain.text import clip_middle, one_line, plural
from locac_tui.domain.wording import Places, attribution, cautions, citation_today, revisions, waypoint_text


def case_line(case: Case) -> str:
    finding = case.finding
    words = (finding.label, finding.severity, case.status, finding.cwe, finding.citation.place)
    return f"{' '.join(filter(None, words))}: {one_line(finding.title)}"


def marks_of(case: Case, places: Places, *more: str) -> str:
    """Who judged a finding and whether its code has changed, in brackets; "" if there is nothing to say."""
    stale = "stale" if "stale" in cautions(case.finding.citation, places) else ""
    marks = [*more, f"judged {attribution(case.verdict)}" if case.verdict else "", stale]
    return f" [{'; '.join(filter(None, marks))}]" if any(marks) else ""


def flaw_line(flaw: Flaw, places: Places | None = None) -> str:
    found = f"found {plural(len(flaw.found_by), 'time')}"
    return case_line(flaw.case) + marks_of(
        flaw.case, places or {}, found, "reopened" if flaw.reopened else ""
    )


def lead_line(lead: Lead, verdict: Verdict | None) -> str:
    place = f"{lead.path}:{lead.start_line}" if lead.start_line else lead.path or "(no place)"
    status = verdict.ruling if verdict else "unchecked"
    words = (lead.label, lead.severity, status, lead.scanner, lead.rule, lead.cwe, place)
    missing = "" if lead.located else " (not in the target)"
    flow = " (has a flow)" if lead.flows else ""
    return one_line(f"{' '.join(filter(None, words))}{missing}{flow}: {lead.message}", 300)


def lead_claim(lead: Lead) -> str:
    """All that the scanner says, as Markdown. It becomes the description of a confirmed lead."""
    parts = [lead.message]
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
    finding = case.finding
    parts = [case_line(case), citation_text(finding.citation, places), finding.description]
    more = {"Impact": finding.impact, "Fix": finding.fix, "Origin": finding.origin}
    parts += [f"{name}: {text}" for name, text in more.items() if text] + revisions(case)
    return "\n\n".join(parts + evidence_and_verdicts(case.evidence, case.verdicts, places))
