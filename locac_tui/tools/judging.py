"""Tools that weigh a finding or a lead: `add_evidence` and `set_verdict`."""

import asyncio
from typing import get_args

from locac_tui.audit.verdicts import rule
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Author, Evidence, Finding, Ruling, Verdict
from locac_tui.domain.state import standing_verdict
from locac_tui.tools.citing import checked_citation, open_to_judgement
from locac_tui.tools.context import Output, ToolContext
from locac_tui.tools.findings import LABEL, MAX_PROSE, PLACE
from locac_tui.tools.shell import COMMAND, run_command
from locac_tui.tools.tool import boolean, choice, string, tool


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
