"""The tool with which a model judges a finding or a lead."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from typing import Literal, get_args

from msgspec.structs import replace

from locac_tui.agent.tools.finding_parts import LABEL, if_unheeded, visible_flaw, what_stands
from locac_tui.agent.tools.tool import Output, ToolContext, choice, string, tool
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import (
    Fact,
    Finding,
    Judgement,
    Verdict,
)
from locac_tui.core.snapshots import SnapshotError
from locac_tui.core.state import Case
from locac_tui.findings.findings import MAX_PROSE
from locac_tui.findings.fix_files import FixFiles
from locac_tui.findings.judging import Judging


@tool(
    """Judge a finding or a lead. `confirmed` needs evidence for it beyond its own lines, and makes a finding of a
    lead. `refuted` clears a finding only with evidence against it. Use `unproven` where the code cannot settle it.
    `fixed` proposes to the auditor that a change which you read closes it: use `verify_fix` where a test can run.
    The auditor's own verdict outranks yours.""",
    finding=LABEL,
    verdict=choice("Your judgement.", (*get_args(Judgement), "fixed")),
    reason=string("What settles it.", MAX_PROSE),
)
async def set_verdict(
    context: ToolContext, finding: str, verdict: Literal[Judgement, "fixed"], reason: str
) -> Output:
    subject = await context.findings.look_up_to_judge(finding)
    if context.journal.state.command_at.get(subject.label, -1) > context.reply_seq:
        raise LocacError(
            f"No verdict was set: you have not yet seen the output of the command or search that you attached to "
            f"{subject.name}. Read it, `withdraw` it if it shows nothing, and then judge."
        )
    facts = await Judging(context.findings).judge(
        subject, Verdict(subject.label, verdict, reason, context.author)
    )
    given = facts[-1]
    assert isinstance(given, Verdict)
    if verdict == "fixed":
        return await _propose_fixed(context, context.findings.case_to_fix(subject), given)
    if given.became:
        return _lead_confirmed(context, given, facts)
    return await if_unheeded(context, subject, given, facts) or Output(
        f"{subject.name} is {verdict}.", verdict, facts
    )


def _lead_confirmed(context: ToolContext, verdict: Verdict, facts: Sequence[Fact]) -> Output:
    made = next((fact for fact in facts if isinstance(fact, Finding)), None)
    known = context.journal.expected_state().findings.get(verdict.became)
    finding = made or known
    assert finding is not None
    text = f"{verdict.finding} is confirmed, and is {'the same flaw as' if known else 'now'} {finding.name}."
    if made and known:
        text += f" That is raised to the scanner's severity, {made.severity}."
    return Output(text, f"{verdict.finding} confirmed as {finding.name}", facts, recorded=made)


async def _propose_fixed(context: ToolContext, case: Case, given: Verdict) -> Output:
    if context.author != "model":
        raise LocacError(
            "A second opinion judges the claim, and cannot call it fixed. If the code has changed since, say so, "
            "and judge it `unproven`."
        )
    name = case.finding.name
    flaw = await visible_flaw(context, case.finding, ())
    if flaw and flaw.status == "fixed":
        return Output(f"{name} is fixed already. {what_stands(flaw)}", "no change")
    async with AsyncExitStack() as stack:
        now = None
        if await context.journal.repository.snapshots_since("", 1):  # else there is nothing to compare with
            with suppress(SnapshotError):
                now = await stack.enter_async_context(
                    context.workspace.look(context.progress, context.stopper)
                )
        await FixFiles(context.journal, context.workspace, context.findings, case).require_a_change(now)
    text = (
        f"That {name} is fixed is kept as your proposal. It counts until `verify_fix` or the auditor says so."
    )
    return Output(text, "proposed as fixed, untested", [replace(given, known_by="reading")])
