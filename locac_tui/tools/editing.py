"""Tools that change files: `write_file`, `edit_file` and `undo`."""

import asyncio

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Change
from locac_tui.domain.log import Outcome
from locac_tui.domain.text import clip, listing, plural
from locac_tui.domain.updates import Approval
from locac_tui.tools.changing import after_change, before_change, go_ahead_unprotected, sendable
from locac_tui.tools.context import Output, ToolContext
from locac_tui.tools.tool import string, tool
from locac_tui.workspace import editing
from locac_tui.workspace.diffs import unified_diff
from locac_tui.workspace.snapshots.model import Snapshot
from locac_tui.workspace.snapshots.repository import Snapshots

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
    snapshots = context.bench.snapshots
    made = await context.journal.line.facts(Change)
    undone = {change.undoes for _, change in made}
    if not (standing := [(seq, c) for seq, c in made if c.undoes is None and seq not in undone]):
        raise LocacError("There is no change to undo.")
    if (now := await before_change(context)) is None:
        raise LocacError("Nothing can be undone without snapshots.")
    try:
        seq, change = await asyncio.to_thread(_latest_in_force, snapshots, standing, now)
        diff = await asyncio.to_thread(_diff_of, snapshots, now.id, change)
        await context.permit(Approval("edit", f"Undo the change of step {seq}?", diff))
        restored = await asyncio.to_thread(snapshots.restore, change.before, now.id, change.paths)
    except Exception:
        await after_change(context, now)
        raise
    aftermath = await after_change(context, now, undoes=seq)
    lines = [f"Reverted the change of step {seq}:", sendable(context.bench.target, restored.changed)]
    lines += [f"Not restored: {path} ({why})" for path, why in restored.problems[:_SHOWN_FILES]]
    summary = f"step {seq}, {plural(len(restored.changed), 'file')}"
    outcome: Outcome = "error" if restored.problems else "ok"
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


def _latest_in_force(
    snapshots: Snapshots, made: list[tuple[int, Change]], now: Snapshot
) -> tuple[int, Change]:
    """The latest change that a rollback has not already taken back."""
    for seq, change in reversed(made):
        if not (snapshots.has(change.before) and snapshots.has(change.after)):
            raise LocacError(f"The change of step {seq} cannot be undone: its snapshots are unavailable.")
        paths = set(change.paths)
        if not any(each.path in paths for each in snapshots.changes(change.before, now.id)):
            continue
        if edited := [each.path for each in snapshots.changes(change.after, now.id) if each.path in paths]:
            raise LocacError(
                f"The change of step {seq} was not undone, since this was edited after it: {listing(edited)}. "
                "Edit by hand, or ask the auditor for a rollback."
            )
        return seq, change
    raise LocacError("There is no change to undo: each one is reverted already, or outside the snapshots.")


def _diff_of(snapshots: Snapshots, now: str, change: Change) -> str:
    diffs = [snapshots.diff(now, change.before, path) for path in change.paths[:_SHOWN_FILES]]
    more = len(change.paths) - _SHOWN_FILES
    return "\n".join(diffs + ([f"[… and {plural(more, 'more file')} …]"] if more > 0 else []))
