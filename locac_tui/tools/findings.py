"""Tools for findings and leads: `record_finding`, `add_evidence`, `set_verdict` and `findings`."""

from typing import Any, get_args

from locac_tui.domain.choices import SEVERITIES, Severity
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Evidence, Finding, Lead, Ruling, Verdict
from locac_tui.domain.state import AuditState, Case, standing_verdict
from locac_tui.domain.text import flatten, plural
from locac_tui.findings import citations
from locac_tui.findings.descriptions import (
    case_in_full,
    case_line,
    evidence_and_verdicts,
    lead_claim,
    lead_line,
)
from locac_tui.findings.findings import MAX_PROSE, MAX_TITLE, normal_cwe
from locac_tui.tools.bash import COMMAND, run_command
from locac_tui.tools.tool import Output, ToolContext, boolean, choice, integer, string, tool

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
    if not (title.strip() and description.strip()):
        raise LocacError("A finding needs a `title` and a `description` that are not blank.")
    citation = await context.findings.cite(path, start_line, end_line, quote)
    author = context.journal.info.profile.author
    finding, is_new = await context.findings.admit(
        Finding("", flatten(title), severity, citation, description, normal_cwe(cwe), fix, author)
    )
    if not is_new:
        known = case_line(context.journal.expected_state().case(finding.label))
        return Output(
            f"{finding.label} already records this flaw, so nothing was added: {known}",
            f"already {finding.label}",
        )
    checked = "quote checked" + ("; these are lines that the agent wrote" if citation.agent_written else "")
    return Output(
        f"{finding.label} recorded at {citation.place} ({checked}).",
        f"{finding.cwe} {citation.place} · {checked}".strip(),
        [finding],
        recorded=finding,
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
        subject = await context.findings.look_up(finding)
        return Output(await _in_full(context, state, subject), subject.label)
    cases = state.cases()
    verdicts = {label: standing_verdict(given) for label, given in state.verdicts.items()}
    leads = await context.findings.leads()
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
        lead_line(row, verdicts.get(row.label)) if isinstance(row, Lead) else case_line(row)
        for row in rows[(page - 1) * size : page * size]
    ]
    foot = [f"[Page {page} of {pages:,}. Go on with page={page + 1}.]"] if page < pages else []
    return Output("\n".join([f"{summary}.", *lines, *foot]), summary)


async def _in_full(context: ToolContext, state: AuditState, subject: Finding | Lead) -> str:
    if isinstance(subject, Finding):
        case = state.case(subject.label)
        return case_in_full(case, await context.findings.places(case.citations))
    verdicts = state.verdicts.get(subject.label, [])
    trail = evidence_and_verdicts(state.evidence.get(subject.label, []), verdicts, {})
    column = [f"It begins at column {subject.column}."] if subject.column else []
    return "\n\n".join([lead_line(subject, standing_verdict(verdicts)), *column, lead_claim(subject), *trail])


@tool(
    """Attach evidence for or against a finding or a lead. Give either a citation (`path`, `start_line`,
    `end_line` and `quote`), which locac checks against the file, or a `command`, which locac runs as `bash`
    would and whose output it keeps.""",
    finding=LABEL,
    note=string("What this shows.", MAX_PROSE),
    against=boolean("True if it speaks against the finding."),
    **PLACE,
    command=COMMAND,
)
async def add_evidence(
    context: ToolContext,
    finding: str,
    note: str,
    against: bool = False,
    path: str = "",
    start_line: int = 0,
    end_line: int = 0,
    quote: str = "",
    command: str = "",
) -> Output:
    label = (await context.findings.look_up_to_judge(finding)).label
    place = (path, start_line, end_line, quote)
    if any(place) if command else not all(place):
        raise LocacError("Give either a `command`, or all of `path`, `start_line`, `end_line` and `quote`.")
    if not note.strip():
        raise LocacError("`note` is blank. Say what the evidence shows.")
    side, author = "against" if against else "for", context.journal.info.profile.author
    if command:
        ran = await run_command(context, command)
        if ran.run.exit_status is None:
            text = f"{ran.report}\nThe command did not end by itself, so it was not kept as evidence."
            return Output(text, ran.summary, ran.facts, ran.outcome)
        evidence = Evidence(label, note, against, run=ran.run, author=author)
        return Output(
            f"Evidence {side} {label} is kept.\n{ran.report}",
            f"{side}: {ran.summary}",
            [*ran.facts, evidence],
        )
    citation = await context.findings.cite(*place)
    known = context.journal.state.evidence.get(label, [])
    if any((each.citation, each.against, each.imported) == (citation, against, False) for each in known):
        return Output(f"{label} already has this evidence.", "already kept")
    own = " These are lines that you wrote, and are marked so." if citation.agent_written else ""
    return Output(
        f"Evidence {side} {label} is kept: {citation.place} (quote checked).{own}",
        f"{side}: {citation.place} · quote checked",
        [Evidence(label, note, against, citation, author=author)],
    )


@tool(
    """Judge a finding or a lead. `confirmed` needs supporting evidence beyond its own lines, and makes a finding
    of a lead. Use `unproven` where the code cannot settle it. The auditor's own verdict outranks yours.""",
    finding=LABEL,
    verdict=choice("Your judgement.", get_args(Ruling)),
    reason=string("What settles it.", MAX_PROSE),
)
async def set_verdict(context: ToolContext, finding: str, verdict: Ruling, reason: str) -> Output:
    journal = context.journal
    subject, state = await context.findings.look_up_to_judge(finding), journal.expected_state()
    given = Verdict(subject.label, verdict, reason, context.journal.info.profile.author)
    facts = await context.findings.judge(subject, given)
    standing = standing_verdict([*state.verdicts.get(subject.label, []), given])
    if standing is not None and standing is not given:
        text = f"Noted, but the auditor's verdict on {subject.label} stands: {standing.ruling}. {standing.reason}"
        return Output(text, f"{verdict}; the auditor's {standing.ruling} stands", facts)
    label = next(fact.finding for fact in facts if isinstance(fact, Verdict))
    if label == subject.label:
        return Output(f"{label} is {verdict}.", verdict, facts)
    made = next((fact for fact in facts if isinstance(fact, Finding)), None)
    text = f"{subject.label} is confirmed, and is {'now' if made else 'the same flaw as'} {label}."
    return Output(text, f"{subject.label} confirmed as {label}", facts, recorded=made)
