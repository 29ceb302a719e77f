"""Tools that change files: `write_file`, `edit_file` and `undo`."""

import asyncio

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Change
from locac_tui.domain.log import Outcome
from locac_tui.domain.text import clip, plural
from locac_tui.domain.updates import Approval
from locac_tui.tools.changing import (
    after_change,
    before_change,
    checkpoint,
    go_ahead_unprotected,
    sendable,
    tellable,
)
from locac_tui.tools.context import Output, ToolContext
from locac_tui.tools.tool import string, tool
from locac_tui.tools.undoing import Undoing, in_force, latest_to_undo
from locac_tui.tools.workbench import Workbench
from locac_tui.workspace import editing
from locac_tui.workspace.diffs import unified_diff
from locac_tui.workspace.snapshots.model import Snapshot

MAX_CONTENT = 1_000_000
_STORED_DIFF = 20_000
_SHOWN_FILES = 20


@tool(
    "Create a file, or replace one whole. To change part of a file, use `edit_file`.",
    path=string("The file, relative to the target."),
    content=string("All of its text.", MAX_CONTENT),
)
async def write_file(context: ToolContext, path: str, content: str) -> Output:
    context.require_writing()
    return await _apply(
        context, await asyncio.to_thread(editing.plan_write, context.bench.target, path, content)
    )


@tool(
    "Replace the one place in a file that reads `old` exactly. The file keeps its encoding, line ends and mode.",
    path=string("The file, relative to the target."),
    old=string("The text to replace, with enough around it to occur only once.", MAX_CONTENT),
    new=string("What replaces it.", MAX_CONTENT),
)
async def edit_file(context: ToolContext, path: str, old: str, new: str) -> Output:
    context.require_writing()
    return await _apply(
        context, await asyncio.to_thread(editing.plan_edit, context.bench.target, path, old, new)
    )


@tool(
    """Revert your latest change to the files, whether an edit or a command made it. Call it again for the one
    before. It refuses if one of those files was edited since."""
)
async def undo(context: ToolContext) -> Output:
    context.require_writing()
    bench, line = context.bench, context.journal.line
    if not (standing := in_force(await line.facts(Change), await line.snapshots())):
        raise LocacError("There is no change to undo.")
    async with bench.look(context.progress, context.stopper) as seen:
        chosen = await asyncio.to_thread(latest_to_undo, bench.snapshots, bench.target, standing, seen.id)
        diff = await asyncio.to_thread(_diff_of, bench, seen.id, chosen)
        await context.permit(Approval("edit", f"Undo the change of step {chosen.seq}?", diff))
        # What the auditor edited while deciding belongs before this snapshot, and is not the agent's.
        now = await checkpoint(context, "before", context.stopper)
        try:
            restored = await asyncio.to_thread(bench.snapshots.restore, chosen.before, seen.id, chosen.paths)
        finally:
            aftermath = await after_change(context, now, undoes=chosen.seq)
    lines = [f"Reverted the change of step {chosen.seq}:", sendable(bench.target, restored.changed)]
    if problems := dict(restored.problems):
        lines.append(f"{plural(len(problems), 'path')} not restored:")
        lines += [f"{path} ({problems[path]})" for path in tellable(bench.target, problems)[:_SHOWN_FILES]]
    summary = f"step {chosen.seq}, {plural(len(restored.changed), 'file')}"
    outcome: Outcome = "error" if problems else "ok"
    return Output("\n".join(lines), summary, aftermath.facts, outcome, {"diff": clip(diff, _STORED_DIFF)})


async def _apply(context: ToolContext, edit: editing.Edit) -> Output:
    if edit.before == edit.after:
        return Output(f"{edit.path} already reads so.", "no change")
    diff = await asyncio.to_thread(unified_diff, edit.path, edit.before, edit.after)
    verb = "Create" if edit.before is None else "Change"
    await context.permit(Approval("edit", f"{verb} {edit.path}?", diff))
    before = await before_change(context)
    try:
        if before is not None and (why := _uncovered(context, before, edit.path)):
            await go_ahead_unprotected(context, why)
        context.stopper.check()
        await asyncio.to_thread(editing.apply, context.bench.target, edit)
    except Exception:
        await after_change(context, before)
        raise
    aftermath = await after_change(context, before, (edit.path,))
    marks = [line[:1] for line in diff.split("\n")[2:]]
    summary = f"+{marks.count('+')} -{marks.count('-')}"
    text = "\n".join([f"{verb}d {edit.path} ({summary}).", *aftermath.warnings])
    return Output(text, summary, aftermath.facts, meta={"diff": clip(diff, _STORED_DIFF)})


def _uncovered(context: ToolContext, snapshot: Snapshot, path: str) -> str:
    parts = path.split("/")
    for depth, part in enumerate(parts, 1):
        above = "/".join(parts[:depth])
        if above in snapshot.skipped or part in context.bench.target.skip:
            return f"Snapshots leave out {above} ({snapshot.skipped.get(above, 'on the skip list')})."
    return ""


def _diff_of(bench: Workbench, now: str, chosen: Undoing) -> str:
    """It is stored and exported with the result, so it holds nothing of an excluded file."""
    shown = tellable(bench.target, chosen.paths[:_SHOWN_FILES])
    diffs = [bench.snapshots.diff(now, chosen.before, path) for path in shown]
    more = len(chosen.paths) - len(shown)
    return "\n".join(diffs + ([f"[… and {plural(more, 'more file')} …]"] if more else []))
