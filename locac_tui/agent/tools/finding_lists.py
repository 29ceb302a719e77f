"""The tool that lists findings, leads and the register, or shows one in full."""

import math
from collections.abc import Sequence
from typing import TypeVar

from locac_tui.agent.tools.finding_parts import (
    LABEL,
    visible_flaw,
)
from locac_tui.agent.tools.tool import Output, ToolContext, boolean, integer, tool
from locac_tui.core.choices import SEVERITIES
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import (
    Lead,
)
from locac_tui.core.flaw import Flaw, is_flaw_id
from locac_tui.core.state import Case
from locac_tui.core.text import plural
from locac_tui.findings.descriptions import (
    case_in_full,
    case_line,
    evidence_and_verdicts,
    flaw_in_full,
    flaw_line,
    lead_claim,
    lead_line,
)

T = TypeVar("T")
_ROWS_A_PAGE = 50
_ROW = 320  # the most characters of a row


@tool(
    """List this session's findings, then its leads (unchecked first), a page at a time. With
    `finding`, show one in full with its evidence and verdicts.""",
    only_reads=True,
    finding=LABEL,
    page=integer("Which page of the list. Default: 1."),
    project=boolean(
        "True to list the register instead: the flaws that any session of this project has found."
    ),
)
async def findings(context: ToolContext, finding: str = "", page: int = 1, project: bool = False) -> Output:
    if finding.strip():
        return await _in_full(context, finding.strip().upper())
    if project:
        return await _register_page(context, page)

    state = context.journal.expected_state()
    cases = state.cases()
    leads = await context.findings.leads()
    leads.sort(
        key=lambda lead: (
            lead.label in state.verdicts,
            lead.came_from == "scanner",
            not lead.located,
            SEVERITIES.index(lead.severity),
        )
    )
    summary = plural(len(cases), "flaw")
    if leads:
        unchecked = sum(lead.label not in state.verdicts for lead in leads)
        summary += f", {plural(len(leads), 'lead')} ({unchecked:,} unchecked)"

    everything: list[Case | Lead] = [*cases, *leads]
    rows, foot = _page_of(everything, page, context.room // _ROW, "list")
    flaws: dict[str, Flaw] = {}
    if not context.journal.info.profile.blind:
        flaws = await context.register.of_history(context.journal.history)
    lines = []
    for row in rows:
        if isinstance(row, Lead):
            lines.append(lead_line(row, state.verdict_on(row.label)))
        elif flaw := flaws.get(row.finding.label):
            lines.append(flaw_line(flaw))
        else:
            lines.append(case_line(row))
    return Output("\n".join([f"{summary}.", *lines, *foot]), summary)


async def _register_page(context: ToolContext, page: int) -> Output:
    flaws = await context.findings.register.flaws()
    shown, foot = _page_of(flaws, page, context.room // (2 * _ROW), "register")
    summary = f"{plural(len(flaws), 'flaw')} in the register"
    return Output("\n".join([f"{summary}.", *map(flaw_line, shown), *foot]), summary)


def _page_of(rows: Sequence[T], page: int, room: int, name: str) -> tuple[Sequence[T], list[str]]:
    """The rows of a page, and the line that leads to the next if there is one."""
    size = max(1, min(_ROWS_A_PAGE, room))
    pages = max(1, math.ceil(len(rows) / size))
    if page > pages:
        raise LocacError(f"The {name} has only {plural(pages, 'page')}.")
    foot = [f"[Page {page} of {pages:,}. Go on with page={page + 1}.]"] if page < pages else []
    return rows[(page - 1) * size : page * size], foot


async def _in_full(context: ToolContext, name: str) -> Output:
    findings = context.findings
    state = context.journal.expected_state()
    if is_flaw_id(name) and not findings.given_as(name):
        other = await findings.register.flaw(name)
        if not await findings.label_of(other):
            return Output(flaw_in_full(other, await context.register.places([other])), other.id)

    subject = await findings.look_up(name)
    evidence = state.evidence.get(subject.label, [])
    if isinstance(subject, Lead):
        parts = [lead_line(subject, state.verdict_on(subject.label))]
        if subject.reason:
            parts.append(f"Refused because: {subject.reason}")
        if subject.column:
            parts.append(f"It begins at column {subject.column}.")
        parts += [
            lead_claim(subject),
            *evidence_and_verdicts(evidence, state.verdicts.get(subject.label, []), {}),
        ]
        return Output("\n\n".join(parts), subject.label)

    case = state.case(subject.label)
    places = await findings.places(case.citations)
    if flaw := await visible_flaw(context, subject, ()):
        return Output(
            flaw_in_full(flaw, {**places, **await context.register.places([flaw])}, evidence), flaw.id
        )
    return Output(case_in_full(case, places), subject.name)
