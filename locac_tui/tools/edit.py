"""Tools that change files: `write_file`, `edit_file` and `undo`."""

import asyncio
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Change
from locac_tui.domain.log import Event, Outcome
from locac_tui.domain.snapshots import Snapshot
from locac_tui.domain.text import clip, listing, plural
from locac_tui.domain.updates import Approval
from locac_tui.tools.changes import (
    after_change,
    before_change,
    checkpoint,
    go_ahead_unprotected,
    sendable,
    tellable,
)
from locac_tui.tools.tool import Output, ToolContext, string, tool
from locac_tui.workspace import edits
from locac_tui.workspace.diffs import unified_diff
from locac_tui.workspace.snapshots.repository import Snapshots
from locac_tui.workspace.target import Target
from locac_tui.workspace.workspace import Workspace

MAX_CONTENT = 1_000_000
_STORED_DIFF = 20_000
_SHOWN_FILES = 20


class Undoing(NamedTuple):
    seq: int
    before: str
    paths: list[str]


@tool(
    "Create a file, or replace one whole. To change part of a file, use `edit_file`.",
    path=string("The file, relative to the target."),
    content=string("All of its text.", MAX_CONTENT),
)
async def write_file(context: ToolContext, path: str, content: str) -> Output:
    context.require_writing()
    return await _apply(
        context, await asyncio.to_thread(edits.plan_write, context.bench.target, path, content)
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
        context, await asyncio.to_thread(edits.plan_edit, context.bench.target, path, old, new)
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


async def _apply(context: ToolContext, edit: edits.Edit) -> Output:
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
        await asyncio.to_thread(edits.apply, context.bench.target, edit)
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


def _diff_of(bench: Workspace, now: str, chosen: Undoing) -> str:
    """It is stored and exported with the result, so it holds nothing of an excluded file."""
    shown = tellable(bench.target, chosen.paths[:_SHOWN_FILES])
    diffs = [bench.snapshots.diff(now, chosen.before, path) for path in shown]
    more = len(chosen.paths) - len(shown)
    return "\n".join(diffs + ([f"[… and {plural(more, 'more file')} …]"] if more else []))


def in_force(made: Sequence[tuple[int, Change]], events: Sequence[Event]) -> list[tuple[int, Change]]:
    """The changes that no undo or restore has taken back, oldest first."""
    steps: list[tuple[int, Change | Event]] = [*made, *_unrecorded(made, events)]
    steps += [(event.seq, event) for event in events]
    standing: list[tuple[int, Change]] = []
    at_snapshot: dict[str, list[tuple[int, Change]]] = {}
    for seq, step in sorted(steps, key=lambda step: step[0]):
        if isinstance(step, Change):
            kept = [each for each in standing if each[0] != step.undoes]
            standing = [*kept, (seq, step)] if step.undoes is None else kept
        elif step.data["reason"] != "after":  # that one precedes the result that records its change
            if step.data["reason"] == "restored":
                standing = at_snapshot.get(step.data.get("label", ""), standing)
            at_snapshot[step.data["id"]] = standing
    return standing


def latest_to_undo(
    snapshots: Snapshots, target: Target, standing: Sequence[tuple[int, Change]], now: str
) -> Undoing:
    """A change that someone has reverted by hand is passed over; one that cannot be undone is not."""

    def differing(old: str, new: str) -> list[str]:
        return [each.path for each in snapshots.changes(old, new)]

    for seq, change in reversed(standing):
        refusal = f"The change of step {seq} was not undone"
        if snapshots.has(change.before) and not change.after:
            raise LocacError(
                f"{refusal}: it was cut short, so what it changed is unknown. Edit it back, or ask for a rollback."
            )
        if not (snapshots.has(change.before) and snapshots.has(change.after)):
            raise LocacError(
                f"{refusal}: its snapshots are unavailable. Edit it back, or ask for a rollback."
            )
        if not (paths := differing(change.before, change.after)):
            raise LocacError(f"{refusal}: snapshots leave out its files. Edit them back instead.")
        if set(paths).isdisjoint(differing(change.before, now)):
            continue
        if edited := set(paths).intersection(differing(change.after, now)):
            names = tellable(target, sorted(edited))
            names += [plural(len(edited) - len(names), "excluded file")] if len(names) < len(edited) else []
            raise LocacError(
                f"{refusal}, since this was edited after it: {listing(names)}. "
                "Edit it back instead, or ask the auditor for a rollback."
            )
        return Undoing(seq, change.before, paths)
    raise LocacError("There is no change to undo.")


def _unrecorded(made: Sequence[tuple[int, Change]], events: Sequence[Event]) -> list[tuple[int, Change]]:
    """Calls that were cut short with files changed. An undo must not take an earlier change for the latest."""
    recorded = {change.before for _, change in made}
    return [
        (event.seq + 1, Change((), event.data["id"]))
        for event, following in pairwise(events)
        if event.data["reason"] == "before"
        and event.data["id"] not in recorded
        and event.data["tree"] != following.data["tree"]
    ]
