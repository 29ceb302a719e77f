from collections import defaultdict
from collections.abc import Iterable, Sequence

import aiosqlite
from msgspec.structs import replace

from locac_tui.core.events import Event
from locac_tui.core.facts import Fact
from locac_tui.core.log import Entry
from locac_tui.core.search import Passage, index_form, passage_of, passages_of
from locac_tui.store.rows import (
    ENTRY_COLUMNS,
    EVENT_COLUMNS,
    IS_LISTED,
    entry_from,
    event_from,
    fact_from,
    load,
)

_BATCH = 1_000


async def index_entries(connection: aiosqlite.Connection, session: int, entries: Iterable[Entry]) -> None:
    await _add(
        connection, session, [(e.seq, e.created_at, found) for e in entries for found in passages_of(e)]
    )


async def index_events(connection: aiosqlite.Connection, session: int, events: Iterable[Event]) -> None:
    await _add(
        connection, session, [(e.seq, e.created_at, found) for e in events if (found := passage_of(e))]
    )


async def _add(
    connection: aiosqlite.Connection, session: int, found: Sequence[tuple[int, str, Passage]]
) -> None:
    if not found:
        return
    latest = {passage.key: at for at, (_, _, passage) in enumerate(found) if passage.key}
    found = [item for at, item in enumerate(found) if latest.get(item[2].key, at) == at]
    if latest:
        await connection.executemany(
            "DELETE FROM documents WHERE session = ? AND key = ?", [(session, key) for key in latest]
        )
    [(last,)] = await connection.execute_fetchall("SELECT coalesce(max(id), 0) FROM documents")
    numbered = list(enumerate(found, last + 1))
    await connection.executemany(
        "INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(number, session, seq, d.field, time, d.key, d.text) for number, (seq, time, d) in numbered],
    )
    await connection.executemany(
        "INSERT INTO search (rowid, words) VALUES (?, ?)",
        [(number, index_form(passage.text)) for number, (_, _, passage) in numbered],
    )


async def rebuild_index(connection: aiosqlite.Connection) -> None:
    """Derive the whole index from the logs."""
    await connection.execute_fetchall("DELETE FROM documents")
    sessions = f"SELECT key, boundary, length FROM sessions WHERE {IS_LISTED} ORDER BY key"
    for session, boundary, length in await connection.execute_fetchall(sessions):
        facts: dict[int, list[Fact]] = defaultdict(list)
        for seq, kind, data in await connection.execute_fetchall(
            "SELECT seq, kind, data FROM facts WHERE session = ? AND kind NOT IN ('read', 'lead') ORDER BY id",
            (session,),
        ):
            facts[seq].append(fact_from(kind, load(data)))
        for start in range(boundary + 1, length, _BATCH):
            rows = await connection.execute_fetchall(
                f"SELECT {ENTRY_COLUMNS} FROM entries e WHERE session = ? AND seq BETWEEN ? AND ? ORDER BY seq",
                (session, start, start + _BATCH - 1),
            )
            entries = (replace(entry, facts=facts.get(entry.seq, ())) for entry in map(entry_from, rows))
            await index_entries(connection, session, entries)
        rows = await connection.execute_fetchall(
            f"SELECT {EVENT_COLUMNS} FROM events e WHERE session = ? ORDER BY id", (session,)
        )
        await index_events(connection, session, map(event_from, rows))
