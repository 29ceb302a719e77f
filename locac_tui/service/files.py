"""Taking the files back: a rollback, or the files of a fork or of another branch."""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from locac_tui.domain import log
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Change
from locac_tui.domain.log import Event
from locac_tui.domain.snapshots import FileChange, Restored, Snapshot, SnapshotError, is_cache
from locac_tui.domain.text import fence, listing, one_line, plural
from locac_tui.domain.updates import Notice
from locac_tui.service.session import Session
from locac_tui.service.timeline import (
    RollbackPoint,
    change_after,
    files_beside,
    files_known_to_model,
    last_files,
    outside_changes,
    rollback_points,
    why_taken,
)
from locac_tui.store.history import History
from locac_tui.tools.changes import sendable
from locac_tui.workspace.snapshots.repository import Snapshots

_DIFFS = 30
if TYPE_CHECKING:
    from locac_tui.service.session import Session


class RollbackPreview(Struct, frozen=True):
    """What a rollback would do."""

    changes: list[FileChange]
    by_others: dict[str, bool]  # see `changed_by_others`
    unrestorable: list[tuple[str, str]]
    diffs: dict[str, str]  # for the first files


class RestoreOffer(Struct, frozen=True):
    """The files of a step or a branch, where they differ from those on disk."""

    event: Event  # of the snapshot that holds them
    what: str
    changes: list[FileChange]


async def points_of(live: Session) -> list[RollbackPoint]:
    """The states to roll back to. It refuses, with the reason, if there is none."""
    if points := await rollback_points(live.journal.line):
        return points
    if await _unprotected(live.journal.line):
        raise LocacError("Nothing can be rolled back: this session's changes were made without snapshots.")
    raise LocacError("There is nothing to roll back: no files were changed in this session.")


def find_point(points: list[RollbackPoint], text: str) -> RollbackPoint:
    """By its number, or by the start of its id."""
    word = text.strip().lower()
    numbered = {str(point.number): point for point in points if point.number}
    if word in numbered:
        return numbered[word]
    found = {each.id: each for point in points for each in (*point.steps, point) if each.id.startswith(word)}
    if len(word) >= 4 and len(found) == 1:
        return found.popitem()[1]
    number = f"a number from 1 to {len(numbered)}, or " if numbered else ""
    raise LocacError(f"There is no snapshot `{one_line(text, 40)}`. Give {number}the start of an id.")


async def preview(live: Session, point: RollbackPoint, now: Snapshot) -> RollbackPreview:
    snapshots = live.project.bench.snapshots
    seen = Event("snapshot", {"id": now.id, "tree": now.tree, "reason": "seen"})
    others = await changed_by_others(live, point.event, seen)

    def compare() -> RollbackPreview:
        changes = snapshots.changes(now.id, point.id)
        changes.sort(key=lambda change: change.path not in others)
        diffs = {change.path: snapshots.diff(now.id, point.id, change.path) for change in changes[:_DIFFS]}
        return RollbackPreview(changes, others, _lost(snapshots, point.id, now.id), diffs)

    return await asyncio.to_thread(compare)


async def changed_by_others(live: Session, since: Event, *later: Event) -> dict[str, bool]:
    """The paths that someone other than the agent changed in this session's time, and whether that is certain.

    It is not after a call that was cut short, since what that call changed was never recorded.
    """
    snapshots = live.project.bench.snapshots
    events = [event for event in await live.journal.line.snapshots() if event.id >= since.id]
    found: dict[str, bool] = {}
    for first, second in outside_changes([*events, *later]):
        if all(map(snapshots.has, pair := (first.data["id"], second.data["id"]))):
            for change in await asyncio.to_thread(snapshots.changes, *pair):
                found[change.path] = found.get(change.path) or why_taken(first) != "before"
    return found


async def roll_back(live: Session, point: RollbackPoint) -> Restored:
    what = f"snapshot {point.id[:8]}, from before “{one_line(point.label, 60)}”"
    return await _restore(live, point.id, what, "rollback")


async def offer_on_fork(
    fork: Session, left: Session | None = None, *, only_if_changed_later: bool = True
) -> RestoreOffer | None:
    """The files of the step at which `fork` branched. With no offer, `left` is taken leave of here."""
    repository, session, offer = fork.project.repository, fork.session, None
    parent = await repository.get(session.parent or "")
    if not only_if_changed_later or (parent and await change_after(repository, parent, session.boundary)):
        step = f"step {session.boundary}" if session.boundary >= 0 else "the start"
        offer = await _offer(fork, await last_files(repository, session), f"the files of {step}")
    elif left is not None:
        fork.files_are_own = left.files_are_own
    if offer is None and left is not None:
        await _keep_hand_edits(left)
    return offer


async def offer_on_switch(live: Session, left: Session) -> RestoreOffer | None:
    """The files of the session that is being switched to. With no offer, `left` is taken leave of here."""
    repository, offer = live.project.repository, None
    if not live.read_only:
        known = await (
            files_beside(repository, live.session, left.session)
            if left.journal.saved
            else last_files(repository, live.session)
        )
        offer = await _offer(live, known, f"the files of session {live.session.short_id}")
    if offer is None:
        await _keep_hand_edits(left)
    return offer


async def leave(live: Session) -> None:
    """Keep the files of a session that is being left, hand edits too, so that a switch back can offer them."""
    if _owns_files(live):
        known = await last_files(live.project.repository, live.session)
        if not (known and live.project.bench.snapshots.has(known.data["id"])) or await differences(
            live, known
        ):
            await record_files(live, "left")


async def accept(live: Session, offer: RestoreOffer) -> Restored:
    return await _restore(live, offer.event.data["id"], offer.what, "arrive")


async def decline_on_fork(fork: Session, offer: RestoreOffer) -> None:
    await record_files(fork, "seen")
    count = plural(len(offer.changes), "file differs", "files differ")
    names = fence("files", sendable(fork.project.bench.target, offer.changes, kinds=False))
    await fork.note(
        log.note(
            "files",
            f"The files stay as they are; {count} from {offer.what}",
            "This session branched from an earlier step, but the auditor left the files as they are. These hold "
            f"changes from the abandoned attempt, so read them again:\n{names}",
            warning=True,
        )
    )


async def tell_of_unprotected(fork: Session) -> str:
    """Where steps that `fork` left behind changed files with no snapshot, tell the model. Returns the news."""
    session = fork.session
    if not await _unprotected(await fork.project.repository.line(session.parent or ""), session.boundary + 1):
        return ""
    said = "The files stay as they are: later steps may have changed them, and no snapshot covers that"
    text = f"This session branched from an earlier step. {said}. Read them again."
    await fork.note(log.note("files", said, text, warning=True))
    return said


async def _unprotected(line: History, start: int = 0) -> bool:
    return any(not change.before for _, change in await line.facts(Change, start))


def _owns_files(live: Session) -> bool:
    return live.files_are_own and live.journal.saved and live.journal.writable


async def _keep_hand_edits(live: Session) -> None:
    """As `leave`, where the files stay on disk: a session that has only read pays for no snapshot."""
    with suppress(SnapshotError):
        if _owns_files(live) and await differences(
            live, await last_files(live.project.repository, live.session)
        ):
            await record_files(live, "left")


def _lost(snapshots: Snapshots, then: str, now: str) -> list[tuple[str, str]]:
    """What happened since `then` to content that snapshots leave out."""
    return [(path, why) for path, why in snapshots.unrestorable(then, now) if not is_cache(path)]


async def _offer(live: Session, known: Event | None, what: str) -> RestoreOffer | None:
    changes = await differences(live, known, to_restore=True)
    return RestoreOffer(known, what, changes) if known and changes else None


async def _restore(live: Session, snapshot: str, what: str, reason: str) -> Restored:
    """A snapshot comes first, so that the restore can itself be rolled back."""
    snapshots = live.project.bench.snapshots
    if not snapshots.has(snapshot):
        raise LocacError(
            f"Snapshot {snapshot[:8]} is unavailable: it was taken on another machine, or deleted."
        )

    async def job() -> Restored:
        lock = live.target_lock()
        if not await lock.acquire():
            raise LocacError(
                "Another locac is in the middle of a run on this target. Restore when it has ended."
            )
        try:
            label = f"the rollback to {snapshot[:8]}" if reason == "rollback" else f"restoring {what}"
            now = await record_files(live, reason, label)
            live.progress("restoring files")
            done = await asyncio.to_thread(snapshots.restore, snapshot, now.id)
            lost = dict([*await asyncio.to_thread(_lost, snapshots, snapshot, now.id), *done.problems])
            restored = Restored(done.changed, list(lost.items()))
            live.files_are_own = True
            await live.journal.post(_note_of(live, restored, what))
            await record_files(live, "restored", snapshot)
            return restored
        finally:
            live.progress("")
            lock.release()

    return await live.work(job)


def problems_in_words(restored: Restored) -> str:
    return "Not restored: " + listing([f"{path} ({why})" for path, why in restored.problems])


def _note_of(live: Session, restored: Restored, what: str) -> log.Entry:
    target = live.project.bench.target
    names = listing([change.path for change in restored.changed], 3)
    headline = (
        f"Restored {plural(len(restored.changed), 'file')} ({names}) to match {what}"
        if names
        else f"No file was changed by going back to {what}"
    )
    lines = [sendable(target, restored.changed)]
    if restored.problems:
        headline = f"{plural(len(restored.problems), 'path')} not restored. {headline}"
        lines += [
            "Not restored:",
            sendable(target, [FileChange(path, "modified") for path, _ in restored.problems], kinds=False),
        ]
    text = "The auditor took the files back to an earlier state. What you read or did since may no longer hold.\n"
    return log.note(
        "rollback", headline, text + fence("files", "\n".join(lines)), warning=bool(restored.problems)
    )


def present_files(live: "Session") -> AbstractAsyncContextManager[Snapshot]:
    """A snapshot of the files as they are, which lasts only for the block."""
    return live.project.bench.look(live.progress)


async def differences(live: "Session", known: Event | None, *, to_restore: bool = False) -> list[FileChange]:
    """What has changed since `known`, or what restoring it would change. Nothing, if it is unavailable."""
    if known is None or not (snapshots := live.project.bench.snapshots).has(known.data["id"]):
        return []
    async with present_files(live) as now:
        pair = (now.id, known.data["id"]) if to_restore else (known.data["id"], now.id)
        return [] if now.tree == known.data["tree"] else await asyncio.to_thread(snapshots.changes, *pair)


async def record_files(live: "Session", reason: str, label: str = "") -> Snapshot:
    snapshot = await live.project.bench.snapshot(live.progress)
    await live.journal.record("snapshot", id=snapshot.id, tree=snapshot.tree, reason=reason, label=label)
    return snapshot


def drift_in_words(changes: list[FileChange]) -> str:
    names = listing([change.path for change in changes], 5)
    files, them = plural(len(changes), "file has", "files have"), "it" if len(changes) == 1 else "them"
    return f"{files} changed since this session last saw {them}: {names}"


async def look_for_drift(live: "Session") -> str:
    """What to tell the auditor on opening a session. It writes nothing."""
    with suppress(LocacError):  # the next change will say what is wrong with the snapshots
        if changes := await differences(live, await last_files(live.project.repository, live.session)):
            live.files_are_own = False
            return drift_in_words(changes)
    return ""


async def tell_of_drift(live: "Session") -> None:
    """Before a run: the model must not trust what it read of files that have changed since."""
    try:
        known = await files_known_to_model(live.project.repository, live.session)
        if changes := await differences(live, known):
            await record_files(live, "seen")
            names = fence("files", sendable(live.project.bench.target, changes))
            text = (
                f"These files changed outside this session since it last saw them. Read them again.\n{names}"
            )
            await live.journal.post(log.note("files", drift_in_words(changes), text, warning=True))
    except LocacError as error:
        live.journal.emit(Notice(f"locac cannot tell whether the files have changed. {error}", "warning"))
    live.files_are_own = True
