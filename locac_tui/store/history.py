"""A session's history: its ancestors' entries up to each boundary, then its own."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.events import Event, RunEnd, RunStart, SnapshotEvent
from locac_tui.core.facts import (
    FACT_TYPES,
    Briefing,
    Evidence,
    Fact,
    Finding,
    Heard,
    Lead,
    Memory,
    Plan,
    Review,
    ScanOutcome,
    Scratchpad,
    Shown,
    Verdict,
    Withdrawal,
)
from locac_tui.core.log import Entry, ReplyEntry
from locac_tui.core.session import START
from locac_tui.core.state import AuditState
from locac_tui.store.rows import (
    ENTRY_COLUMNS,
    EVENT_COLUMNS,
    IS_REFUSED,
    RunQuery,
    dump,
    entry_from,
    event_from,
    fact_from,
    load,
)

F = TypeVar("F", bound=Fact)
E = TypeVar("E", bound=Entry)
V = TypeVar("V", bound=Event)
OPEN_END = 2**62
_PAGE = 500

# A fork may cut inside inherited history, so each step up keeps the smallest bound so far.
_ANCESTRY = f"""
WITH RECURSIVE line (key, id, title, parent, boundary, last_inherited_event, last, last_event) AS (
    SELECT key, id, title, parent, boundary, last_inherited_event, {OPEN_END}, {OPEN_END} FROM sessions WHERE id = ?
    UNION ALL
    SELECT s.key, s.id, s.title, s.parent, s.boundary, s.last_inherited_event,
           min(line.last, line.boundary), min(line.last_event, line.last_inherited_event)
    FROM sessions s JOIN line ON s.key = line.parent AND s.key < line.key
)
SELECT key, id, title, boundary + 1, last, last_event FROM line ORDER BY key
"""


def within(table: str, also: str = "") -> str:
    """A FROM clause that takes `History.ranges()` as its first parameter and names the table `e`."""
    return (
        f"FROM json_each(?) r CROSS JOIN {table} e ON e.session = json_extract(r.value, '$[0]') "
        f"AND e.seq BETWEEN json_extract(r.value, '$[1]') AND json_extract(r.value, '$[2]') {also}"
    )


class Stretch(Struct, frozen=True):
    """The part of a history that one session wrote. It is empty where `last` is below `first`."""

    key: int
    session: str
    title: str
    first: int
    last: int
    last_event: int


class History:
    """A read-only view of the first `length` entries. The session's journal advances `length`."""

    def __init__(self, read: RunQuery, stretches: Sequence[Stretch] = (), length: int = 0) -> None:
        self.read = read
        self.stretches = stretches
        self.length = length

    @classmethod
    async def of(cls, read: RunQuery, session: str) -> "History":
        lengths = list(await read("SELECT length FROM sessions WHERE id = ?", (session,)))
        if not lengths:
            raise LocacError(f"Session {session[:8]} no longer exists: it was deleted.")
        return cls(read, [Stretch(*row) for row in await read(_ANCESTRY, (session,))], lengths[0][0])

    def until(self, seq: int) -> "History":
        """The history as it was when `seq` was its last entry."""
        return History(self.read, self.stretches, min(self.length, seq + 1))

    def holds(self, session: str, seq: int) -> bool:
        """Whether an entry that a session wrote is part of it."""
        return any(each.session == session and each.first <= seq <= each.last for each in self.stretches)

    def ranges(self, start: int = 0, stop: int = OPEN_END) -> str:
        last = min(stop, self.length) - 1
        spans = ((each.key, max(each.first, start), min(each.last, last)) for each in self.stretches)
        return dump([span for span in spans if span[1] <= span[2]])

    def parted_from(self, other: "History") -> int:
        """The last seq that both histories share, or START."""
        theirs = {each.key: min(each.last, other.length - 1) for each in other.stretches}
        ends = (
            (each, min(each.last, self.length - 1, theirs.get(each.key, START))) for each in self.stretches
        )
        return max((end for each, end in ends if end >= each.first), default=START)

    async def page(self, start: int, stop: int) -> list[Entry]:
        rows = await self.read(f"SELECT {ENTRY_COLUMNS} {within('entries')}", (self.ranges(start, stop),))
        return sorted(map(entry_from, rows), key=lambda entry: entry.seq)

    async def entry(self, seq: int) -> Entry:
        if not 0 <= seq < self.length or not (found := await self.page(seq, seq + 1)):
            raise LocacError(f"There is no step {seq}: this session has steps 0 to {self.length - 1}.")
        return found[0]

    async def entries(self, start: int = 0, *, with_facts: bool = False) -> AsyncIterator[Entry]:
        """Every entry from `start`, read a page at a time."""
        for first in range(start, self.length, _PAGE):
            attached: dict[int, list[Fact]] = defaultdict(list)
            if with_facts:
                for seq, fact in await self._facts(FACT_TYPES, first, first + _PAGE):
                    attached[seq].append(fact)
            for entry in await self.page(first, first + _PAGE):
                yield replace(entry, facts=attached[entry.seq]) if entry.seq in attached else entry

    async def entries_and_events(
        self, events: Iterable[Event], start: int = 0
    ) -> AsyncIterator[Entry | Event]:
        """The entries from `start` with their facts, and `events` in their places. Later events are left out."""
        ahead = deque(sorted(events, key=lambda event: (event.seq, event.number)))
        async for entry in self.entries(start, with_facts=True):
            while ahead and ahead[0].seq < entry.seq:
                yield ahead.popleft()
            yield entry
        for event in ahead:
            if event.seq < self.length:
                yield event

    async def latest(self, kind: type[E], count: int = 1, start: int = 0) -> list[E]:
        """The last `count` entries of a kind from `start` on, newest first."""
        rows = await self._last_rows(ENTRY_COLUMNS, "entries", kind.kind, count, start)
        return cast(list[E], list(map(entry_from, rows)))

    async def first(self, kind: type[E], start: int = 0) -> list[E]:
        """The first entry of a kind from `start` on, if there is one."""
        query = f"SELECT {ENTRY_COLUMNS} {within('entries', 'AND e.kind = ?')} LIMIT 1"
        return cast(list[E], list(map(entry_from, await self.read(query, (self.ranges(start), kind.kind)))))

    async def last_answer(self, start: int = 0) -> Entry | None:
        return next((reply for reply in await self.latest(ReplyEntry, 20, start) if reply.text.strip()), None)

    async def facts(self, kind: type[F], start: int = 0) -> list[tuple[int, F]]:
        """The facts of a kind from `start` on, oldest first, each with its entry's seq."""
        return [(seq, fact) for seq, fact in await self._facts([kind.kind], start) if isinstance(fact, kind)]

    async def last_fact(self, kind: type[F]) -> tuple[int, F] | None:
        for seq, data in await self._last_rows("e.seq, e.data", "facts", kind.kind, 1):
            if isinstance(fact := fact_from(kind.kind, load(data)), kind):
                return seq, fact
        return None

    async def state(self) -> AuditState:
        state = AuditState()
        for seq, fact in await self._facts(
            [
                kind.kind
                for kind in (Finding, Evidence, Withdrawal, Lead, Verdict, Heard, Memory, Review, Shown)
            ],
            only=f"(e.kind != 'lead' OR {IS_REFUSED.format('e')})",
        ):
            state.apply(seq, fact)
        for last in (
            await self.last_fact(Plan),
            await self.last_fact(Scratchpad),
            await self.last_fact(Briefing),
            await self.last_fact(ScanOutcome),
        ):
            if last:
                state.apply(*last)
        return state

    async def own_events(self, *kinds: type[V], start: int = START, after: int = 0) -> list[V]:
        """The session's own events from the seq `start` and past the number `after`. A fork inherits none."""
        if not self.stretches:
            return []
        rows = await self.read(
            f"SELECT {EVENT_COLUMNS} FROM events e WHERE session = ? "
            "AND kind IN (SELECT value FROM json_each(?)) AND seq >= ? AND id > ? ORDER BY id",
            (self.stretches[-1].key, dump([kind.kind for kind in kinds]), start, after),
        )
        return cast(list[V], list(map(event_from, rows)))

    async def snapshots(self) -> list[SnapshotEvent]:
        return await self._inherited_events(SnapshotEvent)

    async def last_start(self) -> RunStart | None:
        return next(reversed(await self._inherited_events(RunStart)), None)

    async def run_ends(self) -> list[RunEnd]:
        return await self._inherited_events(RunEnd)

    async def _inherited_events(self, kind: type[V]) -> list[V]:
        """The events of this history, oldest first: its own, and those from before it forked."""
        spans = [
            (each.key, START, min(each.last, self.length - 1), each.last_event) for each in self.stretches
        ]
        also = f"AND e.kind = '{kind.kind}' AND e.id <= json_extract(r.value, '$[3]')"
        rows = await self.read(
            f"SELECT {EVENT_COLUMNS} {within('events', also)} ORDER BY e.id", (dump(spans),)
        )
        return cast(list[V], list(map(event_from, rows)))

    async def balanced_at(self, seq: int) -> int:
        """The last point up to `seq` at which no tool call waits for its result."""
        for stop in range(min(seq + 1, self.length), 0, -_PAGE):
            query = f"SELECT max(e.seq) {within('entries', 'AND e.waiting = 0')}"
            [(found,)] = await self.read(query, (self.ranges(stop - _PAGE, stop),))
            if found is not None:
                return int(found)
        return START

    async def find(self, text: str, start: int, backwards: bool) -> int | None:
        """The nearest entry from `start` whose words, thinking or call hold `text`, in any case."""
        wanted = text.casefold()
        as_stored = dump(wanted)[1:-1]
        start = min(start, self.length - 1) if backwards else max(start, 0)
        for first in (
            range(start + 1 - _PAGE, -_PAGE, -_PAGE) if backwards else range(start, self.length, _PAGE)
        ):
            query = f"SELECT {ENTRY_COLUMNS} {within('entries')}"
            for row in sorted(
                await self.read(query, (self.ranges(first, first + _PAGE),)), reverse=backwards
            ):
                if as_stored in (row[3] + row[4]).casefold() and wanted in _words(entry_from(row)).casefold():
                    return int(row[0])
        return None

    async def _facts(
        self, kinds: Iterable[str], start: int = 0, stop: int = OPEN_END, only: str = "1"
    ) -> list[tuple[int, Fact]]:
        names = ", ".join(f"'{kind}'" for kind in kinds)
        rows = within("facts", f"AND e.kind IN ({names}) AND {only}")
        query = f"SELECT e.seq, e.kind, e.data {rows} ORDER BY e.seq, e.id"
        facts = []
        for at, (seq, kind, data) in enumerate(await self.read(query, (self.ranges(start, stop),)), 1):
            facts.append((seq, fact_from(kind, load(data))))
            if at % _PAGE == 0:
                await asyncio.sleep(0)  # 25,000 leads must not stall the screen
        return facts

    async def _last_rows(self, columns: str, table: str, kind: str, count: int, start: int = 0) -> list[Any]:
        # A subquery for each stretch walks the index backwards, whatever the stretch's length.
        newest = (
            f"SELECT rowid FROM {table} WHERE session = json_extract(r.value, '$[0]') AND kind = ?2 AND seq "
            "BETWEEN json_extract(r.value, '$[1]') AND json_extract(r.value, '$[2]') "
            "ORDER BY seq DESC, rowid DESC LIMIT ?3"
        )
        query = (
            f"SELECT {columns} FROM json_each(?1) r CROSS JOIN {table} e ON e.rowid IN ({newest}) "
            "ORDER BY e.seq DESC LIMIT ?3"
        )
        return list(await self.read(query, (self.ranges(start), kind, count)))


def _words(entry: Entry) -> str:
    thinking = (block.get("thinking", "") for block in entry.content)
    return "\n".join([entry.text, *thinking, entry.caption])
