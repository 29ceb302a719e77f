"""The tool with which a re-test's worker says what became of its flaw. No other session is offered it."""

import asyncio
from typing import get_args

from msgspec.structs import replace

from locac_tui.agent.tools.finding_parts import PLACE, checked_citation
from locac_tui.agent.tools.tool import Output, ToolContext, choice, string, tool
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Evidence, Fact, Finding, RetestOutcome
from locac_tui.core.text import listing
from locac_tui.findings.findings import MAX_PROSE
from locac_tui.findings.grounds import site_of
from locac_tui.findings.last_checks import outcome_in_words
from locac_tui.findings.retests import retest_verdict
from locac_tui.findings.support import adds_to_claim
from locac_tui.target.target import Target

LABEL = "F1"


@tool(
    """Record what became of the flaw that you were given. `fixed` needs evidence against it, and is a proposal to
    the auditor. `partly fixed` and `still there` need evidence for it. If its code was rewritten, here or elsewhere,
    give the lines where the flaw is now.""",
    outcome=choice("`partly fixed` if some input or path still reaches it.", get_args(RetestOutcome)),
    reason=string("What settles it, for the client to read. Say what a fix missed.", MAX_PROSE),
    **{name: PLACE[name] for name in ("path", "start_line", "end_line", "quote")},
)
async def record_retest(
    context: ToolContext,
    outcome: RetestOutcome,
    reason: str,
    path: str = "",
    start_line: int = 0,
    end_line: int = 0,
    quote: str = "",
) -> Output:
    findings = context.findings
    finding = await findings.look_up(LABEL)
    assert isinstance(finding, Finding)
    if not reason.strip():
        raise LocacError("`reason` is blank. Say what settles it.")
    await _require_evidence(context, outcome)

    remains = outcome in ("partly fixed", "still there")
    facts: list[Fact] = []
    text = ""
    if remains and (path or quote):
        citation, text = await checked_citation(context, path, start_line, end_line, quote, "")
        moved = replace(finding, citation=citation, site=await site_of(findings.code, citation))
        facts.append(await findings.revise(moved, context.author, "A re-test found it there."))

    flaw = await findings.flaw_of(finding, facts)
    if flaw is None:
        raise LocacError(f"{finding.name} is no longer in the register, so there is nothing to record.")
    if remains and flaw.is_gone and not facts:
        raise LocacError(
            "The cited lines are gone. Give the `path`, `start_line` and `quote` of where the flaw is now."
        )
    verdict = await retest_verdict(findings.code, flaw, finding.label, outcome, reason.strip())
    said = f"{finding.name}: {outcome_in_words(verdict)}"
    return Output(f"That is recorded. {said}.{text}", said, [*facts, verdict])


async def _require_evidence(context: ToolContext, outcome: RetestOutcome) -> None:
    state = context.journal.expected_state()
    if refused := [each.label for each in state.open_refusals]:
        raise LocacError(f"First record or `withdraw` what locac refused: {listing(refused)}.")
    attached = await context.journal.history.facts(Evidence, context.reply_seq)
    if any(each.finding == LABEL and each.search for _, each in attached):
        raise LocacError("You have not yet seen the result of the search that you attached. Read it first.")
    if outcome == "cannot tell":
        return
    against = outcome == "fixed"
    given = [each for each in state.evidence.get(LABEL, ()) if each.against == against]
    target = context.workspace.target
    if not await asyncio.to_thread(any, (_is_of_today(target, each) for each in given)):
        wanted = "what closes the flaw, with `against`" if against else "what still reaches the flaw"
        raise LocacError(
            f"`{outcome}` needs checked evidence from today's code. First use `add_evidence` to cite {wanted}."
        )


def _is_of_today(target: Target, evidence: Evidence) -> bool:
    if evidence.citation and evidence.citation.revision:
        return False
    return adds_to_claim(target, evidence, None)
