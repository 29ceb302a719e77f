"""The tool with which a model judges a finding or a lead."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Literal, get_args

from msgspec.structs import replace

from locac_tui.agent.tools import second_opinions
from locac_tui.agent.tools.bash import MAX_COMMAND
from locac_tui.agent.tools.finding_parts import (
    LABEL,
    if_groundless,
    if_too_early,
    if_unheeded,
    visible_flaw,
    what_stands,
)
from locac_tui.agent.tools.tool import Output, ToolContext, array, choice, record, string, tool
from locac_tui.core.choices import SEVERITIES, Severity
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import (
    Evidence,
    Fact,
    Finding,
    Judgement,
    Lead,
    Verdict,
)
from locac_tui.core.kept_test import MAX_TEST_CHARS, MAX_TEST_FILES
from locac_tui.core.snapshots import SnapshotError
from locac_tui.core.state import Case
from locac_tui.findings.findings import MAX_PROSE
from locac_tui.findings.fix_files import FixFiles
from locac_tui.findings.judging import Judging

_NO_FIX = (
    "A second opinion judges the claim, and cannot call it fixed. If the code has changed since, say so, and judge "
    "it `unproven`."
)


@tool(
    """Judge a finding or a lead. `confirmed` needs evidence for it beyond its own lines, and makes a finding of a
    lead. `refuted` clears either only with evidence against it. Use `unproven` where the code cannot settle it.
    `fixed` proposes to the auditor that a change which you read closes it: use `verify_fix` where a test can run.
    The auditor's own verdict outranks yours.""",
    finding=LABEL,
    verdict=choice("Your judgement.", (*get_args(Judgement), "fixed", "duplicate")),
    reason=string("What settles it.", MAX_PROSE),
    severity=choice("Another rating. This and the rest are only for a second opinion.", SEVERITIES),
    duplicate_of=string("With `duplicate`: the claim that stays.", 20),
    test_command=string("With `confirmed`: runs a regression test.", MAX_COMMAND),
    test_files=array(
        "The test's new files.",
        record(
            {"path": string("In the target."), "content": string("Its text.", MAX_TEST_CHARS)},
            ["path", "content"],
        ),
        MAX_TEST_FILES,
    ),
    fails_with=string("What the test prints only when it fails on the flaw.", 200),
)
async def set_verdict(
    context: ToolContext,
    finding: str,
    verdict: Literal[Judgement, "fixed", "duplicate"],
    reason: str,
    severity: Severity | None = None,
    duplicate_of: str = "",
    test_command: str = "",
    test_files: Sequence[Mapping[str, str]] = (),
    fails_with: str = "",
) -> Output:
    subject = await context.findings.look_up_to_judge(finding)
    if held_back := await if_too_early(context, subject, verdict, reason):
        return held_back
    given = Verdict(subject.label, verdict, reason, context.author)
    has_test = bool(test_command.strip() or test_files)
    is_rerated = severity not in (None, subject.severity)
    if has_test or is_rerated or duplicate_of.strip() or verdict == "duplicate":
        claim = _claim_for_second_opinion(context, subject, given, duplicate_of, has_test=has_test)
        added: list[Fact] = []
        if severity and is_rerated:
            claim = await second_opinions.rerated(context, claim, severity, reason)
            added.append(claim)
        if duplicate_of.strip():
            original = await second_opinions.original_of(context, claim, duplicate_of)
            given = replace(given, duplicate_of=original.label)
        if has_test:
            added.append(
                await second_opinions.failing_test(context, claim, test_command, test_files, fails_with)
            )
        return await _judge_claim(context, claim, given, added)

    if groundless := if_groundless(context, subject, given):
        return groundless
    facts = await Judging(context.findings).judge(subject, given)
    judged = facts[-1]
    assert isinstance(judged, Verdict)
    if verdict == "fixed":
        return await _propose_fixed(context, context.findings.case_to_fix(subject), judged)
    if judged.became:
        return _lead_confirmed(context, judged, facts)
    return await if_unheeded(context, subject, judged, facts) or Output(
        f"{subject.name} is {verdict}.", verdict, facts
    )


def _claim_for_second_opinion(
    context: ToolContext, subject: Finding | Lead, given: Verdict, duplicate_of: str, *, has_test: bool
) -> Finding:
    """Raise unless a second opinion gives the verdict, and its arguments go together."""
    if context.author != "challenge" or isinstance(subject, Lead):
        raise LocacError(
            "No verdict was set: give only `finding`, `verdict` and `reason`. For a severity or a duplicate use "
            "`update_finding`, and for a test `add_evidence` with a `command`."
        )
    if given.ruling == "fixed":
        raise LocacError(_NO_FIX)
    if not given.reason.strip():
        raise LocacError("A verdict needs a reason. Say what settles it.")
    if (given.ruling == "duplicate") != bool(duplicate_of.strip()):
        raise LocacError("The verdict `duplicate` and `duplicate_of` go together.")
    if has_test and given.ruling != "confirmed":
        raise LocacError("A test goes only with `confirmed`.")
    return subject


async def _judge_claim(context: ToolContext, claim: Finding, given: Verdict, added: list[Fact]) -> Output:
    said = f"{given.ruling}, at {claim.severity}"
    if any(isinstance(each, Evidence) for each in added):
        # The test is all the support that a confirmation needs.
        facts = [*added, replace(given, severity=claim.severity)]
        return Output(
            f"{claim.name} is {said}. Its test failed twice, and is kept.", f"{said}, by a test", facts
        )
    facts = [*added, *await Judging(context.findings).judge(claim, given)]
    return Output(f"{claim.name} is {said}.", said, facts)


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
        raise LocacError(_NO_FIX)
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
