"""What every changing tool shares: a snapshot before, a snapshot after, and the files that differ."""

import asyncio

from msgspec import Struct

from locac_tui.agent.tools.tool import ToolContext
from locac_tui.core.events import SnapshotEvent
from locac_tui.core.facts import Change
from locac_tui.core.snapshots import (
    MAX_CHANGED_PATHS,
    SKIP_REASONS,
    FileChange,
    Snapshot,
    SnapshotError,
    is_cache,
)
from locac_tui.core.stopper import Stopper
from locac_tui.core.text import listing
from locac_tui.core.updates import Approval, Notice
from locac_tui.target.disclosure import without_excluded

_EXPECTED_SKIPS = ("git", "own", "name")


class Aftermath(Struct, frozen=True):
    facts: list[Change] = []
    changes: list[FileChange] = []
    warnings: list[str] = []
    after: Snapshot | None = None


async def before_change(context: ToolContext, *, own: bool = False) -> Snapshot | None:
    """Take a snapshot. Return None if that failed and the auditor chose to go on. `own` is for their command."""
    try:
        return await checkpoint(context, "command" if own else "before", context.stopper)
    except SnapshotError as error:
        await go_ahead_unprotected(context, str(error))
        return None


async def go_ahead_unprotected(context: ToolContext, why: str) -> None:
    if context.permissions.approver is None:  # the refusal, and so the warning, goes to the model
        why = _cause_for_model(context, why)
    warning = f"No snapshot covers this change, so it could not be rolled back. {why}"
    await context.permit(
        Approval("unprotected", "Go ahead without a snapshot?", context.call.line, warning, repeatable=False)
    )


async def after_change(
    context: ToolContext,
    before: Snapshot | None,
    known: tuple[str, ...] = (),
    undoes: int | None = None,
    *,
    own: bool = False,
) -> Aftermath:
    """Record what changed, including the `known` files. Esc cannot interrupt the recording."""
    if before is None:
        return Aftermath([Change(known, "", "", undoes)])
    try:
        after = await checkpoint(context, "ran" if own else "after", None)
        differs = after.tree != before.tree
        changes = await context.workspace.changes(before.id, after.id, lost_reports=True) if differs else []
    except SnapshotError as error:
        said = f"What this changed is not recorded. {_cause_for_model(context, str(error))}".strip()
        context.journal.emit(Notice(said, "warning"))
        unrecorded = [Change(known, before.id, "", undoes)] if known else []
        return Aftermath(unrecorded, warnings=[said])
    warnings = _warn_of_newly_skipped(context, before, after)
    # Digests and historia pass these paths on to the model.
    paths = [change.path for change in changes[:MAX_CHANGED_PATHS]]
    found = await asyncio.to_thread(without_excluded, context.workspace.target, paths)
    facts = []
    # Even if only an export differs, a fact is needed: without one, `undo` takes the call as cut short.
    if known or differs:
        facts.append(Change(tuple(dict.fromkeys([*known, *found])), before.id, after.id, undoes))
    return Aftermath(facts, changes, warnings, after)


def _warn_of_newly_skipped(context: ToolContext, before: Snapshot, after: Snapshot) -> list[str]:
    """Tell the auditor of any new repository, and return the warnings for the model."""
    fresh = [path for path in after.skipped if path not in before.skipped and not is_cache(path)]
    warnings = []
    if told := without_excluded(context.workspace.target, fresh):
        names = listing([f"{path} ({SKIP_REASONS[after.skipped[path]]})" for path in told], 5)
        warnings.append(f"Now outside the snapshots, so a rollback leaves it as it is: {names}.")
    if repositories := [path for path in fresh if after.skipped[path] == "git"]:
        said = f"A new {listing(repositories, 5)} appeared. Inspect it before you run git there."
        context.journal.emit(Notice(said, "warning"))
    return warnings


async def checkpoint(context: ToolContext, reason: str, stopper: Stopper | None) -> Snapshot:
    journal = context.journal
    snapshot = await context.workspace.snapshot(context.progress, stopper)
    await journal.record(SnapshotEvent(snapshot.id, snapshot.tree, reason, context.run, context.call.line))
    _name_skipped(context, snapshot)
    return snapshot


def _name_skipped(context: ToolContext, snapshot: Snapshot) -> None:
    reported = context.workspace.named_as_skipped
    new = {
        path: why
        for path, why in snapshot.skipped.items()
        if why not in _EXPECTED_SKIPS and path not in reported
    }
    if new:
        reported.update(new)
        names = listing([f"{path} ({SKIP_REASONS[why]})" for path, why in new.items()], 5)
        context.journal.emit(
            Notice(f"Snapshots leave this out, so no rollback covers it: {names}.", "warning")
        )


def _cause_for_model(context: ToolContext, cause: str) -> str:
    """Describe the failure, unless that would name an excluded file to the model."""
    if not context.workspace.target.exclude:
        return cause
    context.journal.emit(Notice(cause, "warning"))
    return ""
