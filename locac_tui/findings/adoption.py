"""Brings a finding of another session into this one."""

from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import (
    Citation,
    Fact,
)
from locac_tui.core.state import Case
from locac_tui.findings.findings import Findings


async def adopt(findings: Findings, case: Case, origin: str) -> list[Fact]:
    """Another session's finding and evidence, each quote checked in today's files. Verdicts stay behind."""
    theirs = case.finding
    citation = await _cite_again(findings, theirs.citation)
    if citation is None:
        raise LocacError(
            f"{theirs.name} was not adopted: its quote is no longer at {theirs.citation.place} or near it."
        )
    if known := await findings.repeated_by(replace(theirs, label="", citation=citation)):
        raise LocacError(f"This session already has that flaw, as {known.name}.")
    finding = replace(
        theirs,
        label=findings.journal.next_label(),
        identity=(case.earlier or [theirs])[0].fingerprint,
        citation=citation,
        origin=origin,
        copied=True,
    )
    facts: list[Fact] = [finding]
    for each in case.evidence:
        cited = each.citation and await _cite_again(findings, each.citation)
        if cited or not each.citation:
            facts.append(replace(each, finding=finding.label, citation=cited, in_new_code=False))
    return facts


async def _cite_again(findings: Findings, citation: Citation) -> Citation | None:
    located = (await findings.places([citation]))[citation]
    if located.state == "stale":
        return None
    now = located.citation
    checked = await findings.cite(now.path, now.start_line, now.end_line, now.quote, now.revision)
    return replace(checked, agent_written=checked.agent_written or citation.agent_written)
