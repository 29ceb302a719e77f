"""Finds a file's place among the stored sessions, in one pass.

The file is compared with the stored session of its id, entry by entry. If it goes on past the end, the rest is
appended. If it differs, it becomes a fork whose id derives from where and how it differs. That fork may exist
already, and then the comparison goes on there: so no import makes a duplicate.
"""

import json
import re
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.events import Event, RunEnd, RunStart, SnapshotEvent, Spent
from locac_tui.core.facts import Citation, Evidence, Fact, Finding
from locac_tui.core.log import Block, Entry, PaidEntry, calls_waiting_after
from locac_tui.core.profiles import AUDIT
from locac_tui.core.session import START, SessionInfo, boundary_name, fork_title
from locac_tui.store.history import History
from locac_tui.store.numbering import Numbering
from locac_tui.store.repository import Repository
from locac_tui.store.writer import IMPORT_CUT_SHORT, Writer
from locac_tui.transfer.blocks import clean_blocks
from locac_tui.transfer.stored_steps import StoredStep, StoredSteps
from locac_tui.transfer.validation import derived_id

ImportOutcome = Literal["new", "unchanged", "appended", "forked"]
Recheck = Callable[[Citation], Citation]

_BATCH_ITEMS = 1_000
_BATCH_CHARACTERS = 1_000_000
_VALID_ID = re.compile(r"[a-zA-Z0-9_-]{1,128}")


class CallIds:
    """Renames the calls whose ids the API would refuse as malformed or repeated."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._renamed: dict[str, str] = {}

    def reserve(self, entry: Entry) -> None:
        """Note the ids of an entry that is already stored."""
        for call in entry.calls:
            self._claim(call.id)

    def reserve_inherited(self, steps: Sequence[StoredStep]) -> None:
        self._taken.update(id for step in steps for id in step.call_ids)

    def settled(self, entry: Entry) -> Entry:
        if entry.kind == "reply":
            taken = (
                call.id for call in entry.calls if not (_VALID_ID.fullmatch(call.id) and self._claim(call.id))
            )
            self._renamed = {given: f"toolu_{uuid.uuid4().hex}" for given in taken}
        return replace(entry, content=list(map(self._block, entry.content))) if self._renamed else entry

    def _block(self, block: Block) -> Block:
        key = "id" if block["type"] == "tool_use" else "tool_use_id"
        return {**block, key: self._renamed[block[key]]} if block.get(key) in self._renamed else block

    def _claim(self, given: str) -> bool:
        known = given in self._taken
        self._taken.add(given)
        return not known


class Destination(Struct, frozen=True):
    repository: Repository
    locks: ExitStack  # released when the import ends
    recheck: Recheck
    created: list[str] = []  # the listed sessions that the import has begun to store
    numbering: Numbering | None = None
    stored_steps: StoredSteps = field(default_factory=StoredSteps)


class Batches:
    """Writes a session in short transactions, so that a live audit can write between them.

    Until the last one, the session ends as interrupted. An unlisted session is written in one.
    """

    def __init__(
        self, to: Destination, session: SessionInfo, *, is_new: bool, is_marked: bool = False
    ) -> None:
        self.session = session.id
        self.added = 0  # entries
        self._to = to
        self._listed = session.profile.listed
        self._is_marked = is_marked
        self._to_create = session if is_new else None
        self._entries: list[Entry] = []
        self._events: list[Event] = []
        self._characters = 0

    async def add(self, item: Entry | Event) -> None:
        filled = max(
            (len(self._entries) + len(self._events)) / _BATCH_ITEMS, self._characters / _BATCH_CHARACTERS
        )
        # Where it can, a batch ends between rounds, so that opening a part of the session repairs nothing.
        if self._listed and filled >= (1 if isinstance(item, Entry) and item.kind != "result" else 2):
            async with self._writing() as writer:
                await writer.mark_import_cut_short(self.session)
            self._is_marked = True
        if isinstance(item, Entry):
            self._entries.append(item)
            self._characters += _size_of(item.content) + _size_of(item.meta)
            self._characters += len(repr(item.facts))
            self.added += 1
        else:
            self._events.append(item)

    async def finish(self, inbox: Sequence[Entry] | None) -> None:
        async with self._writing() as writer:
            if inbox is not None:
                await writer.replace_inbox(self.session, inbox)

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator[Writer]:
        repository = self._to.repository
        if self._is_marked:
            await repository.database.let_others_write()
        async with repository.writing() as writer:
            if numbering := self._to.numbering:
                writer.choose_flaw = numbering.flaw_for
            if self._to_create:
                await writer.create(self._to_create)
                if self._listed:
                    self._to.created.append(self.session)
            if self._is_marked:
                await writer.unmark_import(self.session)
            await writer.append(self.session, self._entries)
            await writer.record_anchored(self.session, self._events)
            yield writer
        self._to_create = None
        self._entries = []
        self._events = []
        self._characters = 0


class _Base(Struct):
    """The stored history that the file has matched so far."""

    session: SessionInfo
    history: History
    entries: AsyncIterator[Entry]
    is_parent: bool  # of the file's session, which is not stored yet
    round: list[Entry] = []  # matched since the last balanced point
    waiting: int = 0


class Merger:
    def __init__(self, destination: Destination, wanted: SessionInfo, *, may_fork: bool = True) -> None:
        self.outcome: ImportOutcome = "unchanged"
        self.resumed = False  # it goes on with an import that was cut short
        self._to = destination
        self._wanted = wanted
        self._may_fork = may_fork
        self._base: _Base | None = None
        self._batches: Batches | None = None
        self._balanced = START  # the last balanced seq that matched
        self._held: list[Entry | Event] = []  # read from the file since then
        self._ids = CallIds()
        self._inbox: list[Entry] = []
        self._inbox_changed = False

    @property
    def session(self) -> str:
        if self._batches:
            return self._batches.session
        return self._base.session.id if self._base else self._wanted.id

    @property
    def added(self) -> int:
        return self._batches.added if self._batches else 0

    async def start(self) -> None:
        get = self._to.repository.get
        wanted = self._wanted
        if known := await get(wanted.id):
            await self._follow(known)
        elif wanted.parent and (parent := await get(wanted.parent)) and parent.profile.listed:
            await self._follow(parent, is_parent=True)
        else:
            await self._create(_detached(wanted, "which is not in this store"), "new")

    async def start_new(self) -> None:
        """Store the session as it is described, without looking for it or its parent."""
        await self._create(self._wanted, "new")

    async def skip_shared(self, stored: History) -> list[StoredStep]:
        """The file begins with `stored`. Skip and return those of its steps that would be compared with themselves.

        The last round is left, since the file may go on from the middle of it.
        """
        if (base := self._base) is None:
            return []
        self._balanced = await stored.balanced_at(stored.parted_from(base.history) - 1)
        base.entries = base.history.entries(self._balanced + 1)
        steps = await self._to.stored_steps.of(stored.until(self._balanced))
        self._ids.reserve_inherited(steps)
        return steps

    async def add(self, item: Entry | Event) -> None:
        if self._batches:
            await self._write(self._batches, item)
        elif base := self._base:
            self._held.append(item)
            if isinstance(item, Entry):
                await self._compare(base, item)

    async def finish(self, closing: Sequence[Entry], inbox: Sequence[Entry]) -> None:
        """`closing` answers the file's last calls. It is skipped if the file added nothing."""
        if not self._batches and (base := self._base):
            if base.is_parent:
                await self._branch(base)
            elif self._balanced + 1 + len(base.round) == base.history.length and (
                await self._new_events(base, base.history.length - 1)
                or await _was_cut_short(base.history)
                or _lacking(inbox, await self._to.repository.inbox(base.session.id))
            ):
                await self._extend(base)
                closing = ()
        if batches := self._batches:
            for entry in closing:
                await self._write(batches, entry)
            lacking = [rechecked(entry, self._to.recheck) for entry in _lacking(inbox, self._inbox)]
            await batches.finish([*self._inbox, *lacking] if lacking or self._inbox_changed else None)

    async def _follow(self, session: SessionInfo, *, is_parent: bool = False) -> None:
        history = await self._to.repository.history(session.id)
        history = history.until(self._wanted.boundary) if is_parent else history
        self._base = _Base(session, history, history.entries(self._balanced + 1), is_parent)

    async def _compare(self, base: _Base, entry: Entry) -> None:
        stored = await anext(base.entries, None)
        if stored and _same_step(stored, entry):
            base.round.append(stored)
            base.waiting = calls_waiting_after(stored, base.waiting)
            if not base.waiting:
                self._ids.reserve(base.round[0])
                self._balanced = entry.seq
                self._held = []
                base.round = []
        elif not stored and not base.is_parent and _ids_of(base.round) == _ids_of(self._held[:-1]):
            await self._extend(base)
            await self.add(entry)
        else:
            await self._branch(base)

    async def _extend(self, base: _Base) -> None:
        self._to.locks.callback((await self._to.repository.hold(base.session.id)).close)
        self._inbox = await self._to.repository.inbox(base.session.id)
        if (await self._to.repository.history(base.session.id)).length != base.history.length:
            raise LocacError(
                f"Session {base.session.short_id} went on during the import. Import the file again."
            )
        self.resumed = await _was_cut_short(base.history)
        self.outcome = "appended"
        self._batches = Batches(self._to, base.session, is_new=False, is_marked=self.resumed)
        for stored in base.round:
            self._ids.reserve(stored)
        for event in await self._new_events(base, base.history.length - 1):
            await self.add(event)

    async def _branch(self, base: _Base) -> None:
        wanted = self._wanted
        parent = base.session
        boundary = self._balanced
        later = [item for item in self._held if isinstance(item, Entry) or item.seq > boundary]
        if base.is_parent and boundary == START != wanted.boundary:
            await self._create(_detached(wanted, "whose stored steps differ"), "new")
            later = self._held
        elif base.is_parent:
            later = [*await self._new_events(base, boundary), *later]
            await self._create(replace(wanted, boundary=boundary), "new")
        elif not self._may_fork or not parent.profile.listed:
            raise LocacError(
                f"The file differs from the stored session {parent.short_id} after step {boundary}, and is not "
                "a whole session that could become a fork. Nothing was stored; import a full export instead."
            )
        else:
            first = next(item for item in later if isinstance(item, Entry))
            fork = derived_id("fork", parent.id, str(boundary), json.dumps(_step_key(first), sort_keys=True))
            later = [*await self._new_events(base, boundary), *later]
            self._held = []
            if known := await self._to.repository.get(fork):
                await self._follow(known)
            else:
                branch = replace(
                    wanted, id=fork, title=fork_title(parent, boundary), kind=AUDIT.kind, created_at=""
                )
                await self._create(replace(branch, parent=parent.id, boundary=boundary), "forked")
        for item in later:
            await self.add(item)

    async def _create(self, session: SessionInfo, outcome: ImportOutcome) -> None:
        if session.profile.listed:
            self._to.locks.callback((await self._to.repository.hold(session.id)).close)
        self._batches = Batches(self._to, session, is_new=True)
        self.outcome = outcome

    async def _write(self, batches: Batches, item: Entry | Event) -> None:
        if isinstance(item, Entry):
            # A fork inherits no cost, even where it stands alone.
            if item.seq <= self._wanted.boundary and isinstance(item, PaidEntry):
                item = replace(item, usage=None)
            if self._inbox and (delivered := next((e for e in self._inbox if _same_step(e, item)), None)):
                self._inbox.remove(delivered)
                self._inbox_changed = True
            item = rechecked(self._ids.settled(item), self._to.recheck)
        await batches.add(item)

    async def _new_events(self, base: _Base, seq: int) -> list[Event]:
        """Return the file's events after `seq` that the stored history lacks."""
        given = [
            item for item in self._held if isinstance(item, Event) and item.seq == seq and not _is_mark(item)
        ]
        if not given:
            return []
        runs = [] if base.is_parent else await base.history.own_events(RunStart, RunEnd, Spent, start=seq)
        runs = [event for event in runs if not _is_mark(event)]
        stored = Counter(
            _event_key(event) for event in [*runs, *await base.history.snapshots()] if event.seq == seq
        )
        new = []
        for event in given:
            stored[_event_key(event)] -= 1
            if stored[_event_key(event)] < 0:
                new.append(event)
        return new


def _is_mark(event: Event) -> bool:
    return isinstance(event, RunEnd) and event.reason == IMPORT_CUT_SHORT.reason


async def _was_cut_short(history: History) -> bool:
    return any(map(_is_mark, await history.own_events(RunEnd, start=history.length - 1)))


def _detached(session: SessionInfo, why: str) -> SessionInfo:
    if not session.parent:
        return session
    was = f"a fork @{boundary_name(session.boundary)}" if session.profile.listed else f"a {session.kind}"
    origin = f"{session.origin}; {was} of {session.parent}, {why}"
    return replace(session, parent=None, boundary=START, kind=AUDIT.kind, origin=origin)


def _step_key(entry: Entry) -> list[object]:
    """Return the fields to compare. An import may change ids, thinking and meta."""
    calls = [[call.name, call.input] for call in entry.calls]
    return [entry.role, entry.kind == "result", entry.failed, entry.text, calls]


def _same_step(stored: Entry, given: Entry) -> bool:
    if _step_key(stored) == (given_key := _step_key(given)):
        return True
    blocks = clean_blocks(list(stored.content), reply=stored.kind == "reply", remark=lambda _: None)
    return _step_key(replace(stored, content=blocks)) == given_key


def _lacking(given: Sequence[Entry], stored: Sequence[Entry]) -> list[Entry]:
    texts = {entry.text for entry in stored}
    return [entry for entry in given if entry.text not in texts]


def _ids_of(items: Sequence[Entry | Event]) -> list[object]:
    blocks = (block for item in items if isinstance(item, Entry) for block in item.content)
    return [
        block.get("id", block.get("tool_use_id")) for block in blocks if block["type"].startswith("tool_")
    ]


def _event_key(event: Event) -> tuple[object, ...]:
    return (
        event.kind,
        isinstance(event, RunEnd) and event.status,
        isinstance(event, SnapshotEvent) and event.id,
    )


def rechecked(entry: Entry, recheck: Recheck) -> Entry:
    def checked(fact: Fact) -> Fact:
        if isinstance(fact, Finding | Evidence) and fact.citation:
            return replace(fact, citation=recheck(fact.citation))
        return fact

    return replace(entry, facts=list(map(checked, entry.facts))) if entry.facts else entry


def _size_of(value: object) -> int:
    if isinstance(value, dict):
        return sum(map(_size_of, value.values()))
    if isinstance(value, list):
        return sum(map(_size_of, value))
    return len(value) if isinstance(value, str) else 8
