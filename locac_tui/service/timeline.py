"""Which snapshot holds the files of a step, and which states a session can be rolled back to.

A snapshot event's `reason` says why it was taken:

- `before`, `after`: around one call of the agent's.
- `rollback`, `arrive`: just before a restore, which the auditor asked for or took on a fork or a switch.
- `restored`: just after a restore. Its label is the id of the snapshot that was restored.
- `seen`: the session found the files so, and the model was told.
- `left`: the auditor switched away, and the model has not heard of what they had edited.
"""

from collections.abc import Sequence
from itertools import count, pairwise

from msgspec import Struct

from locac_tui.domain.log import Event
from locac_tui.domain.session import SessionInfo
from locac_tui.store.history import History
from locac_tui.store.repository import Repository


class RollbackPoint(Struct, frozen=True):
    """A state to roll back to: before a run that changed files, before a restore, or before one step."""

    event: Event
    # From 1 for the newest; 0 for a single step, or for the files that a fork or a switch replaced.
    number: int = 0
    prompt: str = ""
    steps: list["RollbackPoint"] = []  # of a run, newest first

    @property
    def id(self) -> str:
        return str(self.event.data["id"])

    @property
    def is_step(self) -> bool:
        return not self.number and why_taken(self.event) == "before"

    @property
    def label(self) -> str:
        """What came after it."""
        return self.prompt or str(self.event.data.get("label", "a change"))


def why_taken(event: Event) -> str:
    return str(event.data["reason"])


def turning_points(events: Sequence[Event]) -> list[Event]:
    """The snapshots that a change followed. A call whose end was not recorded may have changed anything."""
    return [
        event
        for event, following in zip(events, [*events[1:], None], strict=False)
        if why_taken(event) in ("rollback", "arrive")
        or (why_taken(event) == "before" and not _unchanged(event, following))
    ]


def outside_changes(events: Sequence[Event]) -> list[tuple[Event, Event]]:
    """The neighbouring snapshots between which someone other than the agent or locac changed files.

    What a session finds on arriving is another branch's work, and is replaced at once.
    """
    ours = (("before", "after"), ("rollback", "restored"), ("arrive", "restored"))
    return [
        (a, b)
        for a, b in pairwise(events)
        if a.data["tree"] != b.data["tree"]
        and (why_taken(a), why_taken(b)) not in ours
        and why_taken(b) != "arrive"
    ]


async def rollback_points(line: History) -> list[RollbackPoint]:
    """Newest first."""
    groups: list[list[Event]] = []
    for event in turning_points(await line.snapshots()):
        if any(event.seq == each.last and event.id <= each.last_event for each in line.stretches):
            continue  # an ancestor's restore just after the boundary, which this line left behind
        first = groups[-1][0] if groups else None
        if (
            first
            and why_taken(event) == why_taken(first) == "before"
            and first.data.get("run") == event.data.get("run")
        ):
            groups[-1].append(event)
        else:
            groups.append([event])
    points, numbers = [], count(1)
    for group in reversed(groups):
        number = 0 if why_taken(group[0]) == "arrive" else next(numbers)
        if why_taken(group[0]) != "before":
            points.append(RollbackPoint(group[0], number))
            continue
        prompts = await line.until(group[0].seq).latest("prompt")
        steps = [RollbackPoint(event) for event in reversed(group)]
        points.append(RollbackPoint(group[0], number, prompts[0].gist if prompts else "", steps))
    return points


async def change_after(repository: Repository, session: SessionInfo, seq: int) -> Event | None:
    """The snapshot before the first change after a step, in this session or in those it has the step from."""
    found: list[Event] = []
    for stretch in reversed((await repository.line(session.id)).stretches):
        events = await repository.snapshots_of(stretch.session)
        found += [each for each in turning_points(events) if each.seq >= seq and why_taken(each) != "arrive"][
            :1
        ]
        if stretch.first <= seq:
            break
    return min(found, key=lambda event: event.id, default=None)


async def last_files(repository: Repository, session: SessionInfo) -> Event | None:
    """The files as a session last had them. A fork with no snapshot of its own has those of its step."""
    own = await repository.snapshots_of(session.id)
    return own[-1] if own else await _inherited_files(repository, session)


async def files_known_to_model(repository: Repository, session: SessionInfo) -> Event | None:
    """As `last_files`, but without the hand edits that were kept when the session was left."""
    own = await repository.snapshots_of(session.id)
    untold = None
    for place in reversed(range(len(own))):
        if why_taken(own[place]) == "left":
            untold = place
        elif why_taken(own[place]) not in ("arrive", "restored"):
            break
    if untold is None:
        return await last_files(repository, session)
    return own[untold - 1] if untold else await _inherited_files(repository, session) or own[0]


async def files_beside(repository: Repository, session: SessionInfo, other: SessionInfo) -> Event | None:
    """As `last_files`. A session that never took a snapshot has the files from before `other` changed them."""
    if known := await last_files(repository, session):
        return known
    mine, theirs = await repository.line(session.id), await repository.line(other.id)
    if mine.stretches[0].key != theirs.stretches[0].key:
        return None
    return await change_after(repository, other, mine.parted_from(theirs))


async def _inherited_files(repository: Repository, session: SessionInfo) -> Event | None:
    while session.parent and (parent := await repository.get(session.parent)):
        if later := await change_after(repository, parent, session.boundary):
            return later
        if own := await repository.snapshots_of(parent.id):
            return own[-1]
        session = parent
    return None


def _unchanged(before: Event, following: Event | None) -> bool:
    return (
        following is not None
        and why_taken(following) == "after"
        and following.data["tree"] == before.data["tree"]
    )
