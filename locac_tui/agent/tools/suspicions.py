"""The tool that records a suspicion as a lead."""

import asyncio

from locac_tui.agent.tools.tool import Output, ToolContext, integer, string, tool
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Lead
from locac_tui.core.paths import split_place
from locac_tui.core.state import highest_number
from locac_tui.core.text import flatten, one_line, plural
from locac_tui.findings.descriptions import lead_place
from locac_tui.findings.leads import anchored
from locac_tui.target.files import text_file
from locac_tui.target.target import Target

MAX_WHY = 1_000


@tool(
    """Record a suspicion that you will not trace, for someone else to check. It is no finding.""",
    path=string("The file."),
    start_line=integer("First line."),
    end_line=integer("Last line."),
    why=string("What may be wrong, and what would settle it.", MAX_WHY),
)
async def record_lead(
    context: ToolContext, path: str, why: str, start_line: int = 0, end_line: int = 0
) -> Output:
    if not why.strip():
        raise LocacError("`why` is blank. Say what may be wrong.")
    target = context.workspace.target
    if not start_line and not target.has(path):
        path, start_line, end_line = split_place(path)
    path = await asyncio.to_thread(_checked_path, target, path, start_line)
    why = flatten(why)

    known = await context.findings.leads()
    for each in known:
        if (each.path, each.start_line, each.message) == (path, start_line, why):
            return Output(f"{each.label} already records this.", f"already {each.label}")

    label = f"L{highest_number(known, 'L') + 1}"
    lead = Lead(
        label=label,
        scanner="the model",
        rule="(suspicion)",
        message=why,
        severity="medium",
        rated=False,
        path=path,
        start_line=start_line,
        end_line=max(start_line, end_line) if start_line else 0,
        came_from="suspicion",
        origin=f"{context.journal.info.id}:{label}",
    )
    [lead] = await asyncio.to_thread(anchored, target, [lead], [""])
    place = lead_place(lead)
    return Output(f"{label} is recorded at {place}, as a suspicion.", f"{label} at {place}", [lead])


def _checked_path(target: Target, path: str, line: int) -> str:
    file = text_file(target, target.resolve(path))
    if file is None:
        raise LocacError(f"There is no file {one_line(path, 200)}. Name the code that you suspect.")
    if line > len(file.lines):
        raise LocacError(f"{file.path} has only {plural(len(file.lines), 'line')}.")
    return file.path
