"""Tools that change files: `write_file`, `edit_file` and `undo`."""

import asyncio
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from locac_tui.agent.tools.changes import after_change, before_change, checkpoint, go_ahead_unprotected
from locac_tui.agent.tools.tool import Output, ToolContext, string, tool
from locac_tui.core.errors import LocacError
from locac_tui.core.events import SnapshotEvent
from locac_tui.core.facts import Change
from locac_tui.core.log import Outcome
from locac_tui.core.snapshots import SKIP_REASONS, Diff, Snapshot
from locac_tui.core.text import clip, listing, plural
from locac_tui.core.updates import Approval
from locac_tui.snapshots.outgrown import outgrown_in_words, outgrown_paths
from locac_tui.snapshots.repository import Snapshots
from locac_tui.target.diffs import unified_diff
from locac_tui.target.disclosure import changes_for_model, without_excluded
from locac_tui.target.target import Target
from locac_tui.workspace import edits
from locac_tui.workspace.workspace import Workspace

MAX_CONTENT = 1_000_000
_STORED_DIFF = 20_000
_SHOWN_FILES = 20


class Standing(NamedTuple):
    """A change that is in force. After a rollback of chosen files, that may hold for only some of its paths."""

    seq: int
    change: Change
    by_path: Mapping[str, bool] = {}
    otherwise: bool = True

    def holds_for(self, path: str) -> bool:
        return self.by_path.get(path, self.otherwise)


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
        context, await asyncio.to_thread(edits.plan_write, context.workspace.target, path, content)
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
        context, await asyncio.to_thread(edits.plan_edit, context.workspace.target, path, old, new)
    )


@tool(
    """Revert your latest change to the files, whether an edit or a command made it. Call it again for the one
    before. It refuses if one of those files was edited since."""
)
async def undo(context: ToolContext) -> Output:
    context.require_writing()
    workspace = context.workspace
    history = context.journal.history
    if not (standing := in_force(await history.facts(Change), await history.snapshots())):
        raise LocacError("There is no change to undo.")
    async with workspace.look(context.progress, context.stopper) as seen:
        chosen = await asyncio.to_thread(
            latest_to_undo, workspace.snapshots, workspace.target, standing, seen.id
        )
        diff = await asyncio.to_thread(_diff_of, workspace, seen.id, chosen)
        question = f"Undo the change of step {chosen.seq}?"
        await context.permit(Approval("edit", question, diff.text, partial=diff.partial))
        async with context.lease():
            # Edits that the auditor made while deciding must not be credited to the agent.
            now = await checkpoint(context, "before", context.stopper)
            try:
                restored = await asyncio.to_thread(
                    workspace.snapshots.restore, chosen.before, seen.id, chosen.paths
                )
            finally:
                aftermath = await after_change(context, now, undoes=chosen.seq)
    lines = [
        f"Reverted the change of step {chosen.seq}:",
        changes_for_model(workspace.target, restored.changed),
    ]
    if problems := dict(restored.problems):
        lines.append(f"{plural(len(problems), 'path')} not restored:")
        lines += [
            f"{path} ({problems[path]})"
            for path in without_excluded(workspace.target, problems)[:_SHOWN_FILES]
        ]
    summary = f"step {chosen.seq}, {plural(len(restored.changed), 'file')}"
    outcome: Outcome = "error" if problems else "ok"
    return Output("\n".join(lines), summary, aftermath.facts, outcome, clip(diff.text, _STORED_DIFF))


async def _apply(context: ToolContext, edit: edits.Edit) -> Output:
    if edit.before == edit.after:
        return Output(f"{edit.path} already reads so.", "no change")
    diff = await asyncio.to_thread(
        unified_diff, edit.path, edit.before, edit.after, encoding=context.workspace.target.encoding
    )
    verb = "Create" if edit.before is None else "Change"
    await context.permit(Approval("edit", f"{verb} {edit.path}?", diff.text, partial=diff.partial))
    async with context.lease():
        before = await before_change(context)
        try:
            if before is not None and (why := _why_skipped(context, before, edit.path)):
                await go_ahead_unprotected(context, why)
            context.stopper.check()
            await asyncio.to_thread(edits.apply, context.workspace.target, edit)
        except Exception:
            await after_change(context, before)
            raise
        aftermath = await after_change(context, before, (edit.path,))
    summary = f"+{diff.added} -{diff.removed}"
    text = "\n".join([f"{verb}d {edit.path} ({summary}).", *aftermath.warnings])
    return Output(text, summary, aftermath.facts, diff=clip(diff.text, _STORED_DIFF))


def _why_skipped(context: ToolContext, snapshot: Snapshot, path: str) -> str:
    parts = path.split("/")
    for depth, part in enumerate(parts, 1):
        above = "/".join(parts[:depth])
        if above in snapshot.skipped or part in context.workspace.target.skip:
            why = SKIP_REASONS.get(snapshot.skipped.get(above, ""), "on the skip list")
            return f"Snapshots leave out {above} ({why})."
    return ""


def _diff_of(workspace: Workspace, now: str, chosen: Undoing) -> Diff:
    """Leave out excluded files, since the diff is stored and exported."""
    shown = without_excluded(workspace.target, chosen.paths[:_SHOWN_FILES])
    diffs = [workspace.snapshots.diff(now, chosen.before, path) for path in shown]
    more = len(chosen.paths) - len(shown)
    texts = [diff.text for diff in diffs] + ([f"[… and {plural(more, 'more file')} …]"] if more else [])
    return Diff("\n".join(texts), partial=bool(more) or any(diff.partial for diff in diffs))


def in_force(made: Sequence[tuple[int, Change]], events: Sequence[SnapshotEvent]) -> list[Standing]:
    """The changes that no undo or restore has taken back, oldest first."""
    steps: list[tuple[int, Change | SnapshotEvent]] = [*made, *_unrecorded(made, events)]
    steps += [(event.seq, event) for event in events]
    standing: list[Standing] = []
    at_snapshot: dict[str, list[Standing]] = {}
    for seq, step in sorted(steps, key=lambda step: step[0]):
        if isinstance(step, Change):
            kept = [each for each in standing if each.seq != step.undoes]
            standing = [*kept, Standing(seq, step)] if step.undoes is None else kept
        elif step.reason != "after":  # an "after" snapshot precedes its change's result
            if step.reason == "restored":
                then = at_snapshot.get(step.label or "", standing)
                standing = then if step.paths is None else _partly_restored(standing, then, step.paths)
            at_snapshot[step.id] = standing
    return standing


def _partly_restored(now: list[Standing], then: list[Standing], paths: Sequence[str]) -> list[Standing]:
    """Each change stands for `paths` as it did then, and for the other paths as it does now."""
    earlier = {each.seq: each for each in then}
    merged = {each.seq: Standing(each.seq, each.change, otherwise=False) for each in then}
    merged |= {each.seq: each for each in now}
    standing = []
    for seq, each in sorted(merged.items()):
        restored = {path: seq in earlier and earlier[seq].holds_for(path) for path in paths}
        standing.append(each._replace(by_path={**each.by_path, **restored}))
    return [each for each in standing if each.otherwise or any(each.by_path.values())]


def latest_to_undo(snapshots: Snapshots, target: Target, standing: Sequence[Standing], now: str) -> Undoing:
    """Skip changes that were reverted by hand, but not those that cannot be undone."""

    def differing(old: str, new: str) -> list[str]:
        return [each.path for each in snapshots.changes(old, new, lost_reports=True)]

    for candidate in reversed(standing):
        seq = candidate.seq
        change = candidate.change
        refusal = f"The change of step {seq} was not undone"
        if snapshots.has(change.before) and not change.after:
            raise LocacError(
                f"{refusal}: it was cut short, so what it changed is unknown. Edit it back, or ask for a rollback."
            )
        if not (snapshots.has(change.before) and snapshots.has(change.after)):
            raise LocacError(
                f"{refusal}: its snapshots are unavailable. Edit it back, or ask for a rollback."
            )
        if not (paths := differing(change.before, change.after)) and change.paths:
            raise LocacError(f"{refusal}: snapshots leave out its files. Edit them back instead.")
        outgrown = outgrown_paths(snapshots, change.before, change.after)
        still_outgrown = set(outgrown).intersection(outgrown_paths(snapshots, change.before, now))
        if names := without_excluded(target, sorted(filter(candidate.holds_for, still_outgrown))):
            raise LocacError(f"{refusal}. {outgrown_in_words(names)}")
        paths = list(filter(candidate.holds_for, [*paths, *outgrown]))
        if set(paths).isdisjoint(differing(change.before, now)):
            continue
        if edited := set(paths).intersection(differing(change.after, now)):
            names = without_excluded(target, sorted(edited))
            names += [plural(len(edited) - len(names), "excluded file")] if len(names) < len(edited) else []
            raise LocacError(
                f"{refusal}, since this was edited after it: {listing(names)}. "
                "Edit it back instead, or ask the auditor for a rollback."
            )
        return Undoing(seq, change.before, paths)
    raise LocacError("There is no change to undo.")


def _unrecorded(
    made: Sequence[tuple[int, Change]], events: Sequence[SnapshotEvent]
) -> list[tuple[int, Change]]:
    """Return the changes of interrupted calls, so that undo does not skip over them."""
    recorded = {change.before for _, change in made}
    return [
        (event.seq + 1, Change((), event.id))
        for event, following in pairwise(events)
        if event.reason == "before" and event.id not in recorded and event.tree != following.tree
    ]
