"""All writes to a store. A `Writer` lasts for one transaction."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import aiosqlite
import msgspec
from msgspec.structs import replace

from locac_tui.core.clock import now
from locac_tui.core.errors import LocacError
from locac_tui.core.events import Event, RunEnd, RunStart, Spent
from locac_tui.core.log import Entry, PaidEntry, calls_waiting_after
from locac_tui.core.session import SessionInfo, refuse_to_delete_parent
from locac_tui.core.text import valid_json, valid_unicode, visible
from locac_tui.core.usage import COUNTS
from locac_tui.store.index import index_entries, index_events
from locac_tui.store.rows import (
    DELETED,
    FAMILY,
    IS_LISTED,
    dump,
    dump_waiting,
    fact_data,
    load_waiting,
    storable,
)
from locac_tui.store.sightings import ABOUT_FINDINGS, ChooseFlaw, enter_facts

T = TypeVar("T")
_MANY_FACTS = 500
_PURGE_ROWS = 200
_PURGE_SECONDS = 0.2
IMPORT_CUT_SHORT = RunEnd(
    "interrupted", "its import has not ended, so later steps are missing; import the file again"
)


async def _without_stalling(entries: Sequence[Entry], work: Callable[[], T]) -> T:
    """Uses a thread if an entry has many facts, since 25,000 leads must not stall the screen."""
    return await asyncio.to_thread(work) if any(len(e.facts) > _MANY_FACTS for e in entries) else work()


class Writer:
    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection
        self.run = connection.execute_fetchall
        self.choose_flaw: ChooseFlaw | None = None  # the import of a project brings its own ids

    async def create(self, session: SessionInfo) -> SessionInfo:
        """Add a session. One with a parent is a fork, and its boundary must be a balanced point."""
        created = session.created_at or now()
        session = replace(
            session,
            title=valid_unicode(session.title),
            origin=valid_unicode(session.origin),
            created_at=created,
            updated_at=session.updated_at or created,
            length=session.boundary + 1,
        )
        parent = (await self._row(session.parent))[0] if session.parent else None
        names = [name for name in session.__struct_fields__ if name != "parent"]
        await self.run(
            f"INSERT INTO sessions (parent, last_inherited_event, {', '.join(names)}) "
            f"VALUES (?, (SELECT coalesce(max(id), 0) FROM events){', ?' * len(names)})",
            (parent, *(getattr(session, name) for name in names)),
        )
        return session

    async def append(self, session: str, entries: Sequence[Entry]) -> list[Entry]:
        """Add entries with their facts, and return them as stored."""
        key, length, waiting, listed = await self._row(session)
        moment = now()
        stored = await _without_stalling(
            entries, lambda: [storable(e, seq, moment) for seq, e in enumerate(entries, length)]
        )
        rows = []
        for entry in stored:
            if (entry.kind == "result") != (waiting > 0):
                raise ValueError(f"a {entry.kind} cannot follow {waiting} waiting tool calls")
            waiting = calls_waiting_after(entry, waiting)
            texts = (visible(entry.gist), entry.created_at, dump(entry.meta), dump(entry.content))
            rows.append((key, entry.seq, entry.kind, waiting, *texts))
        if not stored:
            return []
        await self._connection.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        await self._insert_facts(key, stored)
        first_prompt = next((entry.gist for entry in stored if entry.kind == "prompt"), "")
        await self.run(
            "UPDATE sessions SET length = ?, waiting = ?, updated_at = ?, "
            "first_prompt = coalesce(nullif(first_prompt, ''), ?) WHERE key = ?",
            (length + len(stored), waiting, stored[-1].created_at, first_prompt, key),
        )
        await self._add_spend(key, [entry for entry in stored if isinstance(entry, PaidEntry)])
        if listed:
            await index_entries(self._connection, key, stored)
            if any(isinstance(fact, ABOUT_FINDINGS) for entry in stored for fact in entry.facts):
                await enter_facts(self._connection, session, key, length, self.choose_flaw)
        return stored

    async def _insert_facts(self, key: int, entries: Sequence[Entry]) -> None:
        def rows_of_facts() -> list[tuple[int, int, str, str]]:
            return [
                (key, entry.seq, fact.kind, dump(fact_data(fact)))
                for entry in entries
                for fact in entry.facts
            ]

        if rows := await _without_stalling(entries, rows_of_facts):
            await self._connection.executemany("INSERT INTO facts VALUES (NULL, ?, ?, ?, ?)", rows)

    async def record(self, session: str, event: Event) -> Event:
        """Add an event after the last entry, and return it as stored."""
        [stored] = await self.record_anchored(
            session, [replace(event, seq=(await self._row(session))[1] - 1)]
        )
        [(number,)] = await self.run("SELECT max(id) FROM events")
        return replace(stored, number=number)

    async def record_anchored(self, session: str, events: Sequence[Event]) -> list[Event]:
        """Add events, each at its own `seq`, and bring the session's status, spend and index up to date."""
        key, _, _, listed = await self._row(session)
        moment = now()
        events = [
            msgspec.convert(
                {**valid_json(e.data), "seq": e.seq, "created_at": e.created_at or moment}, type(e)
            )
            for e in events
        ]
        await self._connection.executemany(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)",
            [(key, e.seq, e.kind, e.created_at, dump(e.data)) for e in events],
        )
        if runs := [event for event in events if isinstance(event, RunStart | RunEnd)]:
            status = runs[-1].status if isinstance(runs[-1], RunEnd) else "running"
            await self.run("UPDATE sessions SET status = ? WHERE key = ?", (status, key))
        await self._add_spend(key, [event for event in events if isinstance(event, Spent)])
        if listed:
            await index_events(self._connection, key, events)
        return events

    async def enqueue(self, session: str, entry: Entry) -> Entry:
        """Put an entry in the inbox, to join the log at the next balanced point."""
        stored = await _without_stalling([entry], lambda: storable(entry))
        text = await _without_stalling([entry], lambda: dump_waiting(stored))
        await self.run("INSERT INTO inbox VALUES (NULL, ?, ?)", ((await self._row(session))[0], text))
        return stored

    async def dequeue(self, session: str, place: int, count: int) -> None:
        """Remove `count` entries of the inbox, from the one at `place`."""
        await self.run(
            "DELETE FROM inbox WHERE id IN (SELECT id FROM inbox WHERE session = ? ORDER BY id LIMIT ? OFFSET ?)",
            ((await self._row(session))[0], count, place),
        )

    async def deliver(self, session: str) -> list[Entry]:
        """Move the inbox into the log."""
        key = (await self._row(session))[0]
        texts = [
            text
            for (text,) in await self.run("SELECT entry FROM inbox WHERE session = ? ORDER BY id", (key,))
        ]
        await self.run("DELETE FROM inbox WHERE session = ?", (key,))
        return await self.append(session, await asyncio.to_thread(lambda: list(map(load_waiting, texts))))

    async def replace_inbox(self, session: str, entries: Sequence[Entry]) -> None:
        await self.run("DELETE FROM inbox WHERE session = ?", ((await self._row(session))[0],))
        for entry in entries:
            await self.enqueue(session, entry)

    async def rename(self, session: str, title: str) -> None:
        key = (await self._row(session))[0]
        await self.run("UPDATE sessions SET title = ? WHERE key = ?", (valid_unicode(title), key))

    async def set_model(self, session: str, model: str) -> None:
        await self.run("UPDATE sessions SET model = ?1 WHERE id = ?2 AND model != ?1", (model, session))

    async def delete(self, session: str) -> list[str]:
        """Hide a leaf and those that work for it for `purge`. Returns the snapshots that nothing uses any more."""
        key = (await self._row(session))[0]
        rows = await self.run(
            f"{FAMILY} SELECT id, title FROM sessions WHERE parent IN family AND key NOT IN family",
            (session,),
        )
        refuse_to_delete_parent(session, ((fork, title) for fork, title in rows))
        snapshots = "SELECT json_extract(data, '$.id') FROM events WHERE kind = 'snapshot' AND session"
        unused = await self.run(f"{snapshots} = ?1 EXCEPT {snapshots} != ?1", (key,))
        await self.run("DELETE FROM events WHERE session = ? AND kind = 'snapshot'", (key,))
        await self.run(
            f"UPDATE sessions SET kind = ?2, id = ?2 || key, parent = NULL "
            f"WHERE key IN ({FAMILY} SELECT * FROM family)",
            (session, DELETED),
        )
        return [snapshot for (snapshot,) in unused]

    async def purge(self) -> bool:
        """Remove rows of deleted sessions for a moment, and return whether all are gone."""
        deadline = time.monotonic() + _PURGE_SECONDS
        for (key,) in await self.run("SELECT key FROM sessions WHERE kind = ?", (DELETED,)):
            for table in ("documents", "entries", "facts", "events"):
                some = f"SELECT rowid FROM {table} WHERE session = ? LIMIT {_PURGE_ROWS}"
                while await self.run(some, (key,)):
                    if time.monotonic() > deadline:
                        return False
                    await self.run(f"DELETE FROM {table} WHERE rowid IN ({some})", (key,))
            await self.run("DELETE FROM sessions WHERE key = ?", (key,))
        return True

    async def mark_import_cut_short(self, session: str) -> None:
        """End a partly imported session as interrupted, so that it never passes for a whole audit."""
        key, length, *_ = await self._row(session)
        await self.run(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)",
            (key, length - 1, IMPORT_CUT_SHORT.kind, now(), dump(IMPORT_CUT_SHORT.data)),
        )
        await self.run("UPDATE sessions SET status = ? WHERE key = ?", (IMPORT_CUT_SHORT.status, key))

    async def unmark_import(self, session: str) -> None:
        key, length, *_ = await self._row(session)
        await self.run(
            "DELETE FROM events WHERE session = ? AND kind = 'run_end' AND seq = ? "
            "AND json_extract(data, '$.reason') = ?",
            (key, length - 1, IMPORT_CUT_SHORT.reason),
        )
        last = (
            "SELECT * FROM (SELECT id, coalesce(json_extract(data, '$.status'), 'running') AS status FROM events "
            "WHERE session = ?1 AND kind = '{}' ORDER BY seq DESC, id DESC LIMIT 1)"
        )
        await self.run(
            f"UPDATE sessions SET status = (SELECT status FROM ({last.format('run_start')} UNION ALL "
            f"{last.format('run_end')}) ORDER BY id DESC LIMIT 1) WHERE key = ?1",
            (key,),
        )

    async def _row(self, session: str) -> Sequence[Any]:
        for row in await self.run(
            f"SELECT key, length, waiting, {IS_LISTED} FROM sessions WHERE id = ?", (session,)
        ):
            return row
        raise LocacError(f"Session {session[:8]} no longer exists: it was deleted.")

    async def _add_spend(self, key: int, paid: Sequence[PaidEntry | Spent]) -> None:
        if rows := [(key, each.model or "", *each.usage.as_total().counts) for each in paid if each.usage]:
            columns = [*COUNTS, *(f"long_{name}" for name in COUNTS)]
            added = ", ".join(f"{name} = {name} + excluded.{name}" for name in columns)
            await self._connection.executemany(
                f"INSERT INTO spend VALUES (?, ?{', ?' * len(columns)}) "
                f"ON CONFLICT (session, model) DO UPDATE SET {added}",
                rows,
            )
