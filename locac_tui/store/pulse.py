"""Cheap questions, for a reader that must notice what other processes write."""

from typing import get_args

from locac_tui.core.facts import Decision, ScanStart
from locac_tui.store.repository import Repository
from locac_tui.store.rows import EXISTS, PROJECT, dump


def needs_migration(repository: Repository) -> bool:
    return repository.database.is_copy


async def write_count(repository: Repository) -> int:
    """It changes whenever another connection has written."""
    [(count,)] = await repository.database.read("PRAGMA data_version")
    return int(count)


async def mark_of_work(repository: Repository) -> object:
    """It changes with each entry, event and session, except the entries that hold a decision on a flaw."""
    read = repository.database.read
    sessions = await read(
        "SELECT count(*), max(key), total(length), (SELECT max(id) FROM events) "
        f"FROM sessions s WHERE id != ? AND {EXISTS}",
        (PROJECT,),
    )
    last_note = await read(
        "SELECT e.seq FROM entries e WHERE e.session = (SELECT key FROM sessions WHERE id = ?) AND NOT EXISTS ("
        "SELECT 1 FROM facts f WHERE f.session = e.session AND f.seq = e.seq "
        "AND +f.kind IN (SELECT value FROM json_each(?))) ORDER BY e.seq DESC LIMIT 1",
        (PROJECT, dump([each.kind for each in get_args(Decision)])),
    )
    return [*sessions, *last_note]


async def with_open_runs(repository: Repository) -> list[str]:
    """The ids of the sessions that are running, or whose process died in a run."""
    rows = await repository.database.read(f"SELECT id FROM sessions s WHERE status = 'running' AND {EXISTS}")
    return [session for (session,) in rows]


async def with_scans(repository: Repository) -> list[str]:
    """The ids of the sessions that began a scan, the latest scan first."""
    rows = await repository.database.read(
        "SELECT s.id FROM sessions s CROSS JOIN facts f ON f.session = s.key AND f.kind = ? "
        f"WHERE {EXISTS} GROUP BY s.key ORDER BY max(f.id) DESC",
        (ScanStart.kind,),
    )
    return [session for (session,) in rows]
