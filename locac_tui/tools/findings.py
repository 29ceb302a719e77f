"""Tools for findings and leads: `record_finding`, `add_evidence`, `set_verdict` and `findings`."""

import asyncio
from typing import Any, get_args

from msgspec.structs import replace

from locac_tui.domain.choices import SEVERITIES, Severity
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Author, Evidence, Finding, Lead, Ruling, Verdict
from locac_tui.domain.state import AuditState, Case, standing_verdict
from locac_tui.domain.text import flatten, plural
from locac_tui.findings import citations, descriptions
from locac_tui.findings.findings import (
    checked_citation,
    named,
    normal_cwe,
    open_to_judgement,
    recorded_as,
    rule,
)
from locac_tui.tools.bash import COMMAND, run_command
from locac_tui.tools.tool import Denied, Output, ToolContext, boolean, choice, integer, string, tool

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
        return Output(said + descriptions.case_line(state.case(known.label)), f"already {known.label}")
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
        descriptions.lead_line(row, verdicts.get(row.label))
        if isinstance(row, Lead)
        else descriptions.case_line(row)
        for row in rows[(page - 1) * size : page * size]
    ]
    foot = [f"[Page {page} of {pages:,}. Go on with page={page + 1}.]"] if page < pages else []
    return Output("\n".join([f"{summary}.", *lines, *foot]), summary)


def _in_full(context: ToolContext, state: AuditState, subject: Finding | Lead) -> str:
    if isinstance(subject, Finding):
        case = state.case(subject.label)
        return descriptions.case_in_full(case, descriptions.places_of(context.bench.target, [case]))
    verdicts = state.verdicts.get(subject.label, [])
    trail = descriptions.trail(state.evidence.get(subject.label, []), verdicts, {})
    return "\n\n".join([descriptions.lead_line(subject, standing_verdict(verdicts)), subject.message, *trail])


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
    label = (await open_to_judgement(context.journal, finding)).label
    place = (path, start_line, end_line, quote)
    if any(place) if command else not all(place):
        raise LocacError("Give either a `command`, or all of `path`, `start_line`, `end_line` and `quote`.")
    if not note.strip():
        raise LocacError("`note` is blank. Say what the evidence shows.")
    side, author = "against" if against else "for", _author(context)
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
    citation = await checked_citation(context.journal, context.bench, *place)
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
    subject, state = await open_to_judgement(journal, finding), journal.expected_state()
    given = Verdict(subject.label, verdict, reason, _author(context))
    facts = await asyncio.to_thread(rule, context.bench.target, state, subject, given, journal.next_label)
    standing = standing_verdict([*state.verdicts.get(subject.label, []), given])
    if standing is not None and standing is not given:
        text = f"Noted, but the auditor's verdict on {subject.label} stands: {standing.ruling}. {standing.reason}"
        return Output(text, f"{verdict}; the auditor's {standing.ruling} stands", facts)
    label = next(fact.finding for fact in facts if isinstance(fact, Verdict))
    if label == subject.label:
        return Output(f"{label} is {verdict}.", verdict, facts)
    made = [fact for fact in facts if isinstance(fact, Finding)]
    meta = {"finding": label, "severity": made[0].severity} if made else {}
    text = f"{subject.label} is confirmed, and is {'now' if made else 'the same flaw as'} {label}."
    return Output(text, f"{subject.label} confirmed as {label}", facts, meta=meta)


def _author(context: ToolContext) -> Author:
    return "challenge" if context.in_challenge else "model"
