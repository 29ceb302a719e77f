"""A model may say where a flaw is now. Moving a flaw never makes it stop counting, and takes no dismissal along."""

import asyncio

from msgspec.structs import replace

from locac_tui.agent.tools.finding_parts import checked_citation
from locac_tui.agent.tools.tool import ToolContext
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Citation, Finding, FlawEdit
from locac_tui.core.flaw import Flaw
from locac_tui.core.grouping import is_same_code
from locac_tui.core.opinions import Voice
from locac_tui.coverage.scope import Scope
from locac_tui.findings.grounds import site_of
from locac_tui.git.head import head_commit
from locac_tui.store.briefs import briefs_of


async def new_place(
    context: ToolContext, finding: Finding, path: str, start_line: int, end_line: int, quote: str
) -> Citation | None:
    """The checked place that a model gave, or None if it gave none or the finding is there already."""
    if not (path.strip() or start_line or end_line or quote.strip()):
        return None
    if not quote.strip():
        raise LocacError(f"To move {finding.name}, give the `quote` of its new lines.")
    today = await context.findings.own_citation(finding) or finding.citation
    place, _ = await checked_citation(context, path.strip() or today.path, start_line, end_line, quote, "")
    if is_same_code(place, today):
        return None
    return place


async def moved(context: ToolContext, finding: Finding, place: Citation) -> Finding:
    """The finding at its new place, with the code around that."""
    from locac_tui.git.repository import current_branch

    if obstacle := await _obstacle(context, finding, place):
        raise LocacError(
            f"{finding.name} cannot be moved: {obstacle}. If {place.place} has a flaw, use `record_finding`."
        )
    target = context.workspace.target
    return replace(
        finding,
        citation=place,
        site=await site_of(context.findings.code, place),
        commit=await asyncio.to_thread(head_commit, target.root),
        branch=await asyncio.to_thread(current_branch, target),
    )


async def _obstacle(context: ToolContext, finding: Finding, place: Citation) -> str:
    if place.outside and not finding.citation.outside:
        return "that place is outside the target"
    scope = Scope((await briefs_of(context.journal.repository)).saved.scope)
    was_in_scope = finding.citation.outside or scope.has(finding.citation.path)
    if was_in_scope and not (place.outside or scope.has(place.path)):
        return "that place is outside the scope"

    flaw = await context.findings.flaw_of(finding)
    if flaw is None:
        return ""
    if _was_cleared(flaw):
        return "a verdict on it rests on its old place"
    if any(isinstance(each.fact, FlawEdit) and each.fact.citation for each in flaw.decisions):
        return "the auditor chose its place"
    return ""


def _was_cleared(flaw: Flaw) -> bool:
    """A verdict that has lapsed stands again if its code comes back, so it must not be taken along either."""
    if flaw.standing.opinion.would_clear:
        return True
    for note in flaw.standing.unheeded:
        opinion = note.opinion
        is_proposal = opinion.ruling == "fixed" and opinion.voice < Voice.TEST
        if opinion.voice > Voice.FILE and not is_proposal:
            return True
    return False
