"""A session's files: rolling them back, offering them at a switch, and noticing that they have drifted."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.events import SnapshotEvent
from locac_tui.core.facts import Change
from locac_tui.core.log import Entry
from locac_tui.core.session import SessionInfo
from locac_tui.core.snapshots import FileChange, Restored, Snapshot, is_cache
from locac_tui.core.text import fence, listing, one_line, plural
from locac_tui.core.updates import Notice
from locac_tui.sessions.runner import Runner
from locac_tui.sessions.timeline import (
    RollbackPoint,
    change_after,
    files_beside,
    files_known_to_model,
    last_files,
    outside_changes,
    rollback_points,
    way_from,
)
from locac_tui.snapshots.outgrown import outgrown_in_words, outgrown_paths
from locac_tui.store.history import History
from locac_tui.target.disclosure import changes_for_model
from locac_tui.workspace.workspace import Workspace

if TYPE_CHECKING:
    from locac_tui.git.moves import HeadMove

_DIFFS = 30


class RollbackPreview(Struct, frozen=True):
    changes: list[FileChange]
    by_others: dict[str, bool]  # see `changed_by_others`
    unrestorable: list[tuple[str, str]]
    diffs: dict[str, str]  # for the first files


class RestoreOffer(Struct, frozen=True):
    """The files of a step or a branch, where they differ from those on disk."""

    event: SnapshotEvent  # of the snapshot that holds them
    what: str
    changes: list[FileChange]  # the marked ones first
    by_others: dict[str, bool]  # see `changed_by_others`
    only: list[str] | None = None  # After HEAD has moved, every other path stays as it is.


class Files:
    def __init__(self, runner: Runner) -> None:
        self.on_disk = True  # false while the working tree is known to hold another session's files
        self.head_move: HeadMove | None = None  # since the files that were last looked at for an offer
        self._runner = runner
        self._journal = runner.journal
        self._repository = runner.resources.repository
        self._workspace = runner.resources.workspace

    def look(self) -> AbstractAsyncContextManager[Snapshot]:
        """Take a temporary snapshot that lasts for the block."""
        return self._workspace.look(self._runner.progress)

    def has(self, snapshot: str) -> bool:
        return self._workspace.snapshots.has(snapshot)

    async def diff(self, old: str, new: str, path: str) -> str:
        return (await asyncio.to_thread(self._workspace.snapshots.diff, old, new, path)).text

    async def rollback_points(self) -> list[RollbackPoint]:
        """Raise with the reason if there are none."""
        if points := await rollback_points(self._journal.history):
            return points
        if await _unprotected(self._journal.history):
            raise LocacError(
                "Nothing can be rolled back: this session's changes were made without snapshots."
            )
        raise LocacError("There is nothing to roll back: no files were changed in this session.")

    async def preview(
        self, point: RollbackPoint, now: Snapshot, only: Sequence[str] | None = None
    ) -> RollbackPreview:
        others = await self.changed_by_others(point.event, SnapshotEvent(now.id, now.tree, "seen"))
        changes = sorted(
            await self._workspace.restore_changes(point.id, now.id),
            key=lambda change: change.path not in others,
        )
        skipped = await asyncio.to_thread(_unrestorable, self._workspace, point.id, now.id)
        if only is not None:
            chosen = set(only)
            changes = [change for change in changes if change.path in chosen]
            skipped = []
        diffs = {change.path: await self.diff(now.id, point.id, change.path) for change in changes[:_DIFFS]}
        return RollbackPreview(changes, others, skipped, diffs)

    async def changed_by_others(self, since: SnapshotEvent, *later: SnapshotEvent) -> dict[str, bool]:
        """Return the paths that others changed during this session, and whether that is certain.

        It is uncertain after an interrupted call, whose changes were never recorded.
        """
        events = [event for event in await self._journal.history.snapshots() if event.number >= since.number]
        return await self._outside_changes([*events, *later])

    async def _outside_changes(self, events: list[SnapshotEvent]) -> dict[str, bool]:
        found: dict[str, bool] = {}
        for first, second in outside_changes(events):
            if self.has(first.id) and self.has(second.id):
                for change in await self._workspace.changes(first.id, second.id, lost_reports=True):
                    found[change.path] = found.get(change.path) or first.reason != "before"
        return found

    async def roll_back(self, point: RollbackPoint, only: Sequence[str] | None = None) -> Restored:
        """With `only`, every other path stays as it is."""
        what = f"snapshot {point.id[:8]}, from before “{one_line(point.label, 60)}”"
        return await self._restore(point.id, what, "rollback", only)

    async def offer_of_step(self, left: "Files | None") -> RestoreOffer | None:
        """Offer a new fork its step's files. Given `left`, do so only if a later step changed files."""
        fork = self._journal.info
        parent = await self._repository.get(fork.parent or "")
        if left and not (parent and await change_after(self._repository, parent, fork.boundary)):
            self.on_disk = left.on_disk
            return None
        return await self._offer(await self._last_files(), _files_of(fork.boundary), parent)

    async def point_of_step(self, boundary: int) -> RollbackPoint | None:
        """The files of a step, if a later one changed them and their snapshot is at hand."""
        event = await change_after(self._repository, self._journal.info, boundary)
        return RollbackPoint(event) if event and self.has(event.id) else None

    async def offer_before_fork(self, seq: int) -> RestoreOffer | None:
        """What a fork would be offered, so that the auditor can be asked before it is made."""
        boundary = await self._journal.history.balanced_at(seq)
        on_disk = self.on_disk
        point = await self.point_of_step(boundary)
        offer = await self._offer(point.event if point else None, _files_of(boundary), self._journal.info)
        self.on_disk = on_disk
        return offer

    async def tell(self, note: Entry) -> None:
        await self._runner.note(note)

    async def offer_of_session(self, left: SessionInfo | None) -> RestoreOffer | None:
        """Offer the files that this session last had, when switching to it."""
        if self._runner.read_only:
            return None
        info = self._journal.info
        known = await (files_beside(self._repository, info, left) if left else self._last_files())
        return await self._offer(known, f"the files of session {info.short_id}", left)

    async def leave(self, *, to_be_replaced: bool) -> None:
        """Snapshot the auditor's edits, so that switching back can offer them.

        A session that has only read takes no snapshot, unless its files are about to be replaced.
        """
        if self.on_disk and not self._runner.busy and self._journal.saved and self._journal.writable:
            known = await self._last_files()
            if (to_be_replaced and not (known and self.has(known.id))) or await self._differences(known):
                await self._record("left")

    async def accept(self, offer: RestoreOffer) -> Restored:
        return await self._restore(offer.event.id, offer.what, "arrive", offer.only)

    async def tell_of_declined(self, offer: RestoreOffer) -> None:
        await self._record("seen")
        count = plural(len(offer.changes), "file differs", "files differ")
        names = fence("files", changes_for_model(self._workspace.target, offer.changes, kinds=False))
        text = (
            "This session was forked from an earlier step, but the auditor left the files as they are. These hold "
            f"changes from the abandoned attempt, so read them again:\n{names}"
        )
        await self._runner.note(
            log.note("files", f"The files stay as they are; {count} from {offer.what}", text, warning=True)
        )

    async def outgrown(self) -> str:
        """Describe the files of this session's last snapshot that a restore would not bring back; "" if none."""
        known = await self._last_files()
        if known is None or not self.has(known.id):
            return ""
        async with self.look() as now:
            paths = await asyncio.to_thread(outgrown_paths, self._workspace.snapshots, known.id, now.id)
        if not paths:
            return ""
        return outgrown_in_words(paths)

    async def tell_of_unprotected(self) -> str:
        """Tell a fork's model if the steps left behind changed files with no snapshot. Returns what was said."""
        fork = self._journal.info
        if not await _unprotected(await self._repository.history(fork.parent or ""), fork.boundary + 1):
            return ""
        said = "The files stay as they are: later steps may have changed them, and no snapshot covers that"
        text = f"This session was forked from an earlier step. {said}. Read them again."
        await self._runner.note(log.note("files", said, text, warning=True))
        return said

    async def drift(self) -> str:
        """Describe what changed since the session last saw the files. Nothing is stored."""
        with suppress(LocacError):  # the next change will say what is wrong with the snapshots
            known = await self._last_files()
            if known and (changes := await self._differences(known)):
                self.on_disk = False
                if move := await self._head_move_since(known, None):
                    return f"{move.in_words}, and {plural(len(changes), 'file')} changed"
                return _drift_in_words(changes)
        return ""

    async def tell_of_drift(self) -> None:
        """Tell the model before a run which files changed, so that it reads them again."""
        try:
            if changes := await self._differences(
                await files_known_to_model(self._repository, self._journal.info)
            ):
                await self._record("seen")
                names = fence("files", changes_for_model(self._workspace.target, changes))
                text = f"These files changed outside this session since it last saw them. Read them again.\n{names}"
                await self._journal.post(log.note("files", _drift_in_words(changes), text, warning=True))
        except LocacError as error:
            self._journal.emit(
                Notice(f"locac cannot tell whether the files have changed. {error}", "warning")
            )
        self.on_disk = True

    async def _last_files(self) -> SnapshotEvent | None:
        return await last_files(self._repository, self._journal.info)

    async def _differences(self, known: SnapshotEvent | None) -> list[FileChange]:
        """Return the changes since `known`; none if it is unavailable."""
        if known is None or not self.has(known.id):
            return []
        async with self.look() as now:
            return [] if now.tree == known.tree else await self._workspace.changes(known.id, now.id)

    async def _offer(
        self, known: SnapshotEvent | None, what: str, left: SessionInfo | None
    ) -> RestoreOffer | None:
        self.head_move = None
        if known is None or not self.has(known.id):
            return None
        async with self.look() as now:
            if now.tree == known.tree or not (
                changes := await self._workspace.restore_changes(known.id, now.id)
            ):
                return None
            leaving = await (await self._repository.history(left.id)).snapshots() if left else []
            way = way_from(known, await self._journal.history.snapshots(), leaving)
            others = await self._outside_changes([*way, SnapshotEvent(now.id, now.tree, "seen")])
        only = None
        self.head_move = await self._head_move_since(known, left)
        if self.head_move:
            own = await self._agents_own(self.head_move, others, left)
            changes = [change for change in changes if change.path in own]
            if not changes:
                return None
            only = [change.path for change in changes]
            others = {path: others[path] for path in only if path in others}
        self.on_disk = False
        changes.sort(key=lambda each: each.path not in others)
        return RestoreOffer(known, what, changes, others, only)

    async def _histories(self, left: SessionInfo | None) -> list[History]:
        if left is None:
            return [self._journal.history]
        return [self._journal.history, await self._repository.history(left.id)]

    async def _head_move_since(self, known: SnapshotEvent, left: SessionInfo | None) -> "HeadMove | None":
        """A snapshot belongs to the commit on which the last run before it began."""
        from locac_tui.git.head import head_commit
        from locac_tui.git.moves import HeadMove

        head = head_commit(self._workspace.locations.target)
        if not head:
            return None
        sessions = {each.session for history in await self._histories(left) for each in history.stretches}
        runs = []
        for session in sessions:
            runs += await self._repository.runs(await self._repository.history(session))
        earlier = [run for run in runs if run.started_at <= known.created_at]
        if not earlier:
            return None
        return HeadMove.between(max(earlier, key=lambda run: run.started_at).commit, head)

    async def _agents_own(
        self, move: "HeadMove", others: dict[str, bool], left: SessionInfo | None
    ) -> set[str]:
        """The paths that the agent changed, but for those in which the new commits changed something more."""
        paths: set[str] = set()
        for history in await self._histories(left):
            paths.update(path for _, change in await history.facts(Change) for path in change.paths)
        moved = await asyncio.to_thread(move.paths, self._workspace.target)
        return {path for path in paths if path not in others or (moved is not None and path not in moved)}

    async def _record(self, reason: str, label: str = "", only: Sequence[str] | None = None) -> Snapshot:
        snapshot = await self._workspace.snapshot(self._runner.progress)
        paths = None if only is None else tuple(only)
        await self._journal.record(
            SnapshotEvent(snapshot.id, snapshot.tree, reason, label=label, paths=paths)
        )
        return snapshot

    async def _restore(
        self, snapshot: str, what: str, reason: str, only: Sequence[str] | None = None
    ) -> Restored:
        """A snapshot comes first, so that the restore can itself be rolled back."""
        workspace = self._workspace
        if not self.has(snapshot):
            raise LocacError(
                f"Snapshot {snapshot[:8]} is unavailable: it was taken on another machine, or deleted."
            )

        async def job() -> Restored:
            async with workspace.restore_lease():
                if only is not None:
                    await self.tell_of_drift()  # hand edits stay, and the snapshots below would hide them
                part = "" if only is None else f" of {listing(list(only), 3)}"
                label = (
                    f"the rollback{part} to {snapshot[:8]}" if reason == "rollback" else f"restoring {what}"
                )
                now = await self._record(reason, label)
                self._runner.progress("restoring files")
                done = await asyncio.to_thread(workspace.snapshots.restore, snapshot, now.id, only)
                skipped = await asyncio.to_thread(_unrestorable, workspace, snapshot, now.id)
                lost = dict([*(skipped if only is None else ()), *done.problems])
                restored = Restored(done.changed, list(lost.items()))
                self.on_disk = True
                await self._journal.post(_note_of(workspace, restored, what, partly=only is not None))
                await self._record("restored", snapshot, only)
                return restored

        restored = await self._runner.work(job)
        await self._runner.catch_up_with_register()
        return restored


def find_point(points: list[RollbackPoint], text: str) -> RollbackPoint:
    """Find a point by its number or id prefix."""
    word = text.strip().lower()
    numbered = {str(point.number): point for point in points if point.number}
    if word in numbered:
        return numbered[word]
    found = {each.id: each for point in points for each in (*point.steps, point) if each.id.startswith(word)}
    if len(word) >= 4 and len(found) == 1:
        return found.popitem()[1]
    number = f"a number from 1 to {len(numbered)}, or " if numbered else ""
    raise LocacError(f"There is no snapshot `{one_line(text, 40)}`. Give {number}the start of an id.")


def _files_of(boundary: int) -> str:
    return f"the files of step {boundary}" if boundary >= 0 else "the files of the start"


def _drift_in_words(changes: list[FileChange]) -> str:
    names = listing([change.path for change in changes], 5)
    files = plural(len(changes), "file has", "files have")
    them = "it" if len(changes) == 1 else "them"
    return f"{files} changed since this session last saw {them}: {names}"


def problems_in_words(restored: Restored) -> str:
    return "Not restored: " + listing([f"{path} ({why})" for path, why in restored.problems])


async def _unprotected(history: History, start: int = 0) -> bool:
    return any(not change.before for _, change in await history.facts(Change, start))


def _unrestorable(workspace: Workspace, then: str, now: str) -> list[tuple[str, str]]:
    """Return the changes since `then` that snapshots cannot restore."""
    return [(path, why) for path, why in workspace.snapshots.unrestorable(then, now) if not is_cache(path)]


def _note_of(workspace: Workspace, restored: Restored, what: str, *, partly: bool) -> Entry:
    target = workspace.target
    names = listing([change.path for change in restored.changed], 3)
    files = plural(len(restored.changed), "file")
    if not names:
        headline = f"No file was changed by going back to {what}"
    elif partly:
        headline = f"Restored only {files} ({names}) to match {what}"
    else:
        headline = f"Restored {files} ({names}) to match {what}"
    lines = [changes_for_model(target, restored.changed)]
    if restored.problems:
        headline = f"{plural(len(restored.problems), 'path')} not restored. {headline}"
        lines += [
            "Not restored:",
            changes_for_model(
                target, [FileChange(path, "modified") for path, _ in restored.problems], kinds=False
            ),
        ]
    did = (
        "took only these files back to an earlier state, and left all others as they are"
        if partly
        else "took the files back to an earlier state"
    )
    text = f"The auditor {did}. What you read or did since may no longer hold.\n"
    return log.note(
        "rollback", headline, text + fence("files", "\n".join(lines)), warning=bool(restored.problems)
    )
