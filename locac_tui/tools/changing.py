"""What every changing tool shares: a snapshot before, a snapshot after, and the files that differ."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Change
from locac_tui.domain.stopping import Stopper
from locac_tui.domain.text import listing
from locac_tui.domain.updates import Approval, Notice, Progress
from locac_tui.tools.context import ToolContext
from locac_tui.workspace.snapshots.model import FileChange, Snapshot, SnapshotError
from locac_tui.workspace.target import Target

MAX_PATHS = 10_000  # kept with one change; its snapshots hold the rest


@dataclass(frozen=True, slots=True)
class Aftermath:
    facts: list[Change] = field(default_factory=list)
    changes: list[FileChange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


async def before_change(context: ToolContext) -> Snapshot | None:
    """None if no snapshot could be taken and the auditor chose to go ahead without one."""
    try:
        return await _checkpoint(context, "before", context.stopper)
    except SnapshotError as error:
        await go_ahead_unprotected(context, str(error))
        return None


async def go_ahead_unprotected(context: ToolContext, why: str) -> None:
    warning = f"No snapshot covers this change, so it could not be rolled back. {why}"
    await context.permit(
        Approval("unprotected", "Go ahead without a snapshot?", context.call.line, warning, False)
    )


async def after_change(
    context: ToolContext, before: Snapshot | None, known: tuple[str, ...] = (), undoes: int | None = None
) -> Aftermath:
    """`known` names files that the tool is sure it changed. This is never stopped: the record must be true."""
    unrecorded = [Change(known, before.id if before else "", "", undoes)] if known else []
    if before is None:
        return Aftermath(unrecorded)
    snapshots = context.bench.snapshots
    try:
        after = await _checkpoint(context, "after", None)
        changes = (
            []
            if after.tree == before.tree
            else await asyncio.to_thread(snapshots.changes, before.id, after.id)
        )
    except SnapshotError as error:
        return Aftermath(unrecorded, warnings=[_warn(context, f"What this changed is not recorded. {error}")])
    warnings = []
    if fresh := [f"{path} ({why})" for path, why in after.skipped.items() if path not in before.skipped]:
        repository = any(path.split(" (")[0].rsplit("/", 1)[-1].lower() == ".git" for path in fresh)
        said = f"New, and outside the snapshots, so no rollback removes it: {listing(fresh, 5)}."
        warnings.append(
            _warn(context, f"{said} Inspect a new .git before you run git there.") if repository else said
        )
    paths = tuple(dict.fromkeys([*known, *(change.path for change in changes[:MAX_PATHS])]))
    return Aftermath([Change(paths, before.id, after.id, undoes)] if paths else [], changes, warnings)


def sendable(target: Target, changes: list[FileChange], limit: int = 40, *, kinds: bool = True) -> str:
    """The changes as the model may read them: without the names of excluded files."""
    lines = []
    for change in changes[:limit]:
        with suppress(LocacError):
            if target.exclude:
                target.resolve(change.path)
            lines.append(f"{change.kind} {change.path}" if kinds else change.path)
    more = [f"and {len(changes) - len(lines):,} more"] if len(lines) < len(changes) else []
    return "\n".join(lines + more)


async def _checkpoint(context: ToolContext, reason: str, stopper: Stopper | None) -> Snapshot:
    journal = context.journal
    snapshot = await context.bench.snapshot(lambda text: journal.emit(Progress(text)), stopper)
    await journal.record(
        "snapshot",
        id=snapshot.id,
        tree=snapshot.tree,
        reason=reason,
        run=context.run,
        label=context.call.line,
    )
    return snapshot


def _warn(context: ToolContext, text: str) -> str:
    context.journal.emit(Notice(text, "warning"))
    return text
