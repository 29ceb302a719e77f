"""Which snapshot holds the files of a step, and which states a session can be rolled back to."""

from collections.abc import Sequence
from itertools import count, pairwise

from msgspec import Struct

from locac_tui.core.events import SnapshotEvent
from locac_tui.core.log import PromptEntry
from locac_tui.core.session import SessionInfo
from locac_tui.store.history import History
from locac_tui.store.repository import Repository


class RollbackPoint(Struct, frozen=True):
    """A state to roll back to: before a run that changed files, before a restore, or before one step."""

    event: SnapshotEvent
    # From 1 for the newest; 0 for a single step, or for the files that a fork or a switch replaced.
    number: int = 0
    prompt: str = ""
    steps: list["RollbackPoint"] = []  # of a run, newest first

    @property
    def id(self) -> str:
        return self.event.id

    @property
    def is_step(self) -> bool:
        return not self.number and self.event.reason == "before"

    @property
    def label(self) -> str:
        """Describe what happened after this point."""
        return self.prompt or self.event.label or "a change"


def turning_points(events: Sequence[SnapshotEvent]) -> list[SnapshotEvent]:
    """The snapshots that a change followed. A call whose end was not recorded may have changed anything."""
    return [
        event
        for event, following in zip(events, [*events[1:], None], strict=False)
        if event.reason in ("rollback", "arrive")
        or (event.reason in ("before", "command") and not _unchanged(event, following))
    ]


def outside_changes(events: Sequence[SnapshotEvent]) -> list[tuple[SnapshotEvent, SnapshotEvent]]:
    """Return the snapshot pairs between which someone other than the agent or locac changed files.

    Files that a switch replaced do not count: they are another branch's work. The files that it brought do.
    """
    ours = (("before", "after"), ("rollback", "restored"))
    kept = (event for event in events if event.reason != "arrive")
    return [(a, b) for a, b in pairwise(kept) if a.tree != b.tree and (a.reason, b.reason) not in ours]


def way_from(
    offered: SnapshotEvent, arriving: Sequence[SnapshotEvent], leaving: Sequence[SnapshotEvent]
) -> list[SnapshotEvent]:
    """The snapshots that tell how the files on disk came to differ from those offered to the arriving session."""
    later = [event for event in leaving if event.number > offered.number]
    if not later or any(event.number == offered.number for event in leaving):
        return [offered, *later]
    if len(later) == len(leaving) and later[0].reason != "arrive":  # they share no past
        return [offered, *later]
    shared = {event.number for event in arriving} & {event.number for event in leaving}
    parted = max(shared, default=0)
    return [event for event in leaving if event.number >= parted]


async def rollback_points(history: History) -> list[RollbackPoint]:
    """Newest first."""
    groups: list[list[SnapshotEvent]] = []
    for event in turning_points(await history.snapshots()):
        if any(event.seq == each.last and event.number <= each.last_event for each in history.stretches):
            continue  # an ancestor's restore that this history does not include
        first = groups[-1][0] if groups else None
        if first and event.reason == first.reason == "before" and first.run == event.run:
            groups[-1].append(event)
        else:
            groups.append([event])
    points = []
    numbers = count(1)
    for group in reversed(groups):
        number = 0 if group[0].reason == "arrive" else next(numbers)
        if group[0].reason != "before":
            points.append(RollbackPoint(group[0], number))
            continue
        prompts = await history.until(group[0].seq).latest(PromptEntry)
        steps = [RollbackPoint(event) for event in reversed(group)]
        points.append(RollbackPoint(group[0], number, prompts[0].gist if prompts else "", steps))
    return points


async def change_after(repository: Repository, session: SessionInfo, seq: int) -> SnapshotEvent | None:
    """Return the snapshot before the first change after a step, here or in an ancestor."""
    found: list[SnapshotEvent] = []
    for stretch in reversed((await repository.history(session.id)).stretches):
        events = await repository.snapshots_of(stretch.session)
        found += [each for each in turning_points(events) if each.seq >= seq and each.reason != "arrive"][:1]
        if stretch.first <= seq:
            break
    return min(found, key=lambda event: event.number, default=None)


async def last_files(repository: Repository, session: SessionInfo) -> SnapshotEvent | None:
    """The files as a session last had them. A fork with no snapshot of its own has those of its step."""
    own = await repository.snapshots_of(session.id)
    return own[-1] if own else await _inherited_files(repository, session)


async def files_known_to_model(repository: Repository, session: SessionInfo) -> SnapshotEvent | None:
    """As `last_files`, but without the hand edits that were kept when the session was left."""
    own = await repository.snapshots_of(session.id)
    untold = None
    for place in reversed(range(len(own))):
        if own[place].reason == "left":
            untold = place
        elif own[place].reason not in ("arrive", "restored"):
            break
    if untold is None:
        return await last_files(repository, session)
    return own[untold - 1] if untold else await _inherited_files(repository, session) or own[0]


async def files_beside(
    repository: Repository, session: SessionInfo, other: SessionInfo
) -> SnapshotEvent | None:
    """Like `last_files`, but fall back to the files from before `other` changed them."""
    if known := await last_files(repository, session):
        return known
    mine = await repository.history(session.id)
    theirs = await repository.history(other.id)
    if mine.stretches[0].key != theirs.stretches[0].key:
        return None
    return await change_after(repository, other, mine.parted_from(theirs))


async def _inherited_files(repository: Repository, session: SessionInfo) -> SnapshotEvent | None:
    while session.parent and (parent := await repository.get(session.parent)):
        if later := await change_after(repository, parent, session.boundary):
            return later
        if own := await repository.snapshots_of(parent.id):
            return own[-1]
        session = parent
    return None


def _unchanged(before: SnapshotEvent, following: SnapshotEvent | None) -> bool:
    return following is not None and following.reason in ("after", "ran") and following.tree == before.tree
