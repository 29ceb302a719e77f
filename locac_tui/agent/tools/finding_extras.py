"""What comes with `record_finding`: evidence, a verdict and a suspicion. A fault in them never loses the finding."""

import json
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import NamedTuple, get_args

from locac_tui.agent.tools.arguments import validated_input
from locac_tui.agent.tools.evidence import add_evidence
from locac_tui.agent.tools.finding_parts import if_unheeded
from locac_tui.agent.tools.tool import Output, ToolContext, array, boolean, choice, integer, record, string
from locac_tui.agent.tools.verdicts import set_verdict
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Fact, Finding, Judgement, Lead
from locac_tui.core.refusals import recorded_as
from locac_tui.findings.citations import MAX_QUOTE_CHARS
from locac_tui.findings.findings import MAX_PROSE
from locac_tui.store.errors import StoreError

MAX_EVIDENCE = 20
_CITATION = record(
    {
        "note": string("What it shows.", MAX_PROSE),
        "path": string("The file."),
        "start_line": integer("First line."),
        "end_line": integer("Last line."),
        "quote": string("Copied exactly.", MAX_QUOTE_CHARS),
        "against": boolean("True if against."),
    },
    ["note", "path", "start_line", "quote"],
)
EXTRAS = {
    "evidence": array("The other links of the chain.", _CITATION, MAX_EVIDENCE),
    "verdict": choice("`confirmed` needs evidence.", get_args(Judgement)),
    "settles": string("The suspicion (L1) that it bears out.", 20),
}
_REASON = "The finder gave this verdict with the finding, on its description and evidence."


class Extras(NamedTuple):
    facts: list[Fact]
    text: str  # A line for each thing that was given, which says whether it is kept.


async def extras_of(
    context: ToolContext,
    finding: Finding,
    recorded: Sequence[Fact],
    evidence: object,
    verdict: object,
    settles: object,
) -> Extras:
    """Do as further calls would after the `recorded` facts. The arguments are unchecked."""
    # The tools see what the journal has brought as if it were stored. If one of them crashes, it is stored.
    brought = context.journal.brought
    before = len(brought)
    brought += recorded
    lines = []

    async def attempt(call: Awaitable[Output], failure: str) -> None:
        try:
            output = await call
        except StoreError:
            raise
        except LocacError as error:
            lines.append(f"{failure}: {error}")
        else:
            brought.extend(output.facts)
            lines.append(output.text)

    pieces = _pieces(evidence)
    for index, piece in enumerate(pieces[:MAX_EVIDENCE]):
        name = f"evidence[{index}]"
        await attempt(
            _add(context, finding, piece, name), f"`{name}` is not kept; mend it with `add_evidence`"
        )
    if len(pieces) > MAX_EVIDENCE:
        lines.append(f"Only the first {MAX_EVIDENCE} pieces are taken. Give the rest to `add_evidence`.")
    if verdict:
        await attempt(_judge(context, finding, verdict), "No verdict is set; give it with `set_verdict`")
    if settles:
        await attempt(_settle(context, finding, settles), "No suspicion is settled")

    facts = brought[before + len(recorded) :]
    del brought[before:]
    return Extras(facts, "".join(f"\n{line}" for line in lines))


def _pieces(evidence: object) -> list[object]:
    """Some models send a list as JSON text, or one piece without the list."""
    if isinstance(evidence, str):
        with suppress(ValueError, RecursionError):
            evidence = json.loads(evidence)
    if not evidence:
        return []
    if isinstance(evidence, list):
        return evidence
    return [evidence]


async def _add(context: ToolContext, finding: Finding, piece: object, name: str) -> Output:
    return await add_evidence.handler(context, finding.label, **validated_input(_CITATION, piece, name))


async def _judge(context: ToolContext, finding: Finding, verdict: object) -> Output:
    if finding.copied:
        raise LocacError(f"{finding.name} is the flaw that you were given, and no finding of yours.")
    ruling = validated_input(EXTRAS["verdict"], verdict, "verdict")
    return await set_verdict.handler(context, finding=finding.label, verdict=ruling, reason=_REASON)


async def _settle(context: ToolContext, finding: Finding, settles: object) -> Output:
    lead = await context.findings.look_up_to_judge(validated_input(EXTRAS["settles"], settles, "settles"))
    if not (isinstance(lead, Lead) and lead.came_from == "suspicion"):
        raise LocacError(f"{lead.name} is no suspicion.")
    return await settle_as_duplicate(context, lead, finding)


async def settle_as_duplicate(context: ToolContext, lead: Lead, original: Finding | Lead | None) -> Output:
    """For a refused finding or a suspicion."""
    if original is None:
        raise LocacError(f"{lead.label} is not on record. Use `record_finding`, or give `duplicate_of`.")
    same = await context.findings.original_of(lead.label, lead.rating, original)
    if (flaw := await context.findings.flaw_of(same)) and not flaw.counts:
        raise LocacError(
            f"{same.name} no longer counts ({flaw.status}), so nothing can be its duplicate. "
            f"Settle {lead.label} on its own merits."
        )
    said = f"recorded as {same.name}"
    verdict = recorded_as(lead, same)
    if unheeded := await if_unheeded(context, lead, verdict, [verdict]):
        return unheeded
    return Output(f"{lead.label} is settled: it is {said}.", said, [verdict])
