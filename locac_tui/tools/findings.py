"""Tools that record and list findings: `record_finding` and `findings`."""

import asyncio
from dataclasses import replace
from typing import Any

from locac_tui.audit import citations, wording
from locac_tui.audit.verdicts import normal_cwe, recorded_as
from locac_tui.domain.choices import SEVERITIES, Severity
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Finding, Lead
from locac_tui.domain.state import AuditState, Case, standing_verdict
from locac_tui.domain.text import flatten, plural
from locac_tui.tools.citing import checked_citation, named
from locac_tui.tools.context import Denied, Output, ToolContext
from locac_tui.tools.tool import choice, integer, string, tool

MAX_TITLE = 200
MAX_PROSE = 8_000
_ROWS_A_PAGE = 50
_ROW = 320  # the most characters of a row

LABEL = string("A finding (F1) or a lead (L1).", 20)
PLACE: dict[str, Any] = {
    "path": string("The file, relative to the target."),
    "start_line": integer("The first line of the quote."),
    "end_line": integer("The last line of the quote."),
    "quote": string("Those lines, copied exactly, without their numbers.", citations.MAX_QUOTE_CHARS),
}


@tool(
    """Record a security flaw that you have traced in the code. locac checks the quote against the file and
    refuses one that is not there. Cite the few lines where the flaw is. Answers with the finding's id.""",
    title=string("The flaw in one line.", MAX_TITLE),
    severity=choice("By impact and how reachable it is.", SEVERITIES),
    cwe=string("Such as CWE-22.", 20),
    **PLACE,
    description=string(
        "Who controls the input, how it gets here, which guard is missing, the impact.", MAX_PROSE
    ),
    fix=string("The smallest change that closes it.", MAX_PROSE),
)
async def record_finding(
    context: ToolContext,
    title: str,
    severity: Severity,
    path: str,
    start_line: int,
    end_line: int,
    quote: str,
    description: str,
    cwe: str = "",
    fix: str = "",
) -> Output:
    if context.in_challenge:
        raise Denied("A second opinion judges one claim. Mention any other flaw in your answer.")
    if not (title.strip() and description.strip()):
        raise LocacError("A finding needs a `title` and a `description` that are not blank.")
    journal, bench = context.journal, context.bench
    citation = await checked_citation(journal, bench, path, start_line, end_line, quote)
    finding = Finding("", flatten(title), severity, citation, description, normal_cwe(cwe), fix)
    state = journal.expected_state()
    if known := await asyncio.to_thread(recorded_as, bench.target, finding, list(state.findings.values())):
        said = f"{known.label} already records this flaw, so nothing was added: "
        return Output(said + wording.case_line(state.case(known.label)), f"already {known.label}")
    finding = replace(finding, label=journal.next_label())
    checked = "quote checked" + ("; these are lines that the agent wrote" if citation.agent_written else "")
    return Output(
        f"{finding.label} recorded at {citation.place} ({checked}).",
        f"{finding.cwe} {citation.place} · {checked}".strip(),
        [finding],
        meta={"finding": finding.label, "severity": severity},
    )


@tool(
    """List this session's findings, then the leads from scanners (unchecked first), a page at a time. With
    `finding`, show one in full with its evidence and verdicts.""",
    only_reads=True,
    finding=LABEL,
    page=integer("Which page of the list. Default: 1."),
)
async def findings(context: ToolContext, finding: str = "", page: int = 1) -> Output:
    state = context.journal.expected_state()
    if finding:
        subject = await named(context.journal, finding)
        return Output(await asyncio.to_thread(_in_full, context, state, subject), subject.label)
    cases = state.cases()
    verdicts = {label: standing_verdict(given) for label, given in state.verdicts.items()}
    leads = [lead for _, lead in await context.journal.line.facts(Lead)]
    leads.sort(key=lambda lead: (lead.label in verdicts, not lead.located, SEVERITIES.index(lead.severity)))
    summary = plural(len(cases), "finding")
    if leads:
        unchecked = sum(lead.label not in verdicts for lead in leads)
        summary += f", {plural(len(leads), 'lead')} ({unchecked:,} unchecked)"
    size = max(1, min(_ROWS_A_PAGE, context.room // _ROW))
    pages = max(1, -(-(len(cases) + len(leads)) // size))
    if page > pages:
        raise LocacError(f"The list has only {plural(pages, 'page')}.")
    rows: list[Case | Lead] = [*cases, *leads]
    lines = [
        wording.lead_line(row, verdicts.get(row.label)) if isinstance(row, Lead) else wording.case_line(row)
        for row in rows[(page - 1) * size : page * size]
    ]
    foot = [f"[Page {page} of {pages:,}. Go on with page={page + 1}.]"] if page < pages else []
    return Output("\n".join([f"{summary}.", *lines, *foot]), summary)


def _in_full(context: ToolContext, state: AuditState, subject: Finding | Lead) -> str:
    if isinstance(subject, Finding):
        case = state.case(subject.label)
        return wording.case_in_full(case, wording.places_of(context.bench.target, [case]))
    verdicts = state.verdicts.get(subject.label, [])
    trail = wording.trail(state.evidence.get(subject.label, []), verdicts, {})
    return "\n\n".join([wording.lead_line(subject, standing_verdict(verdicts)), subject.message, *trail])
