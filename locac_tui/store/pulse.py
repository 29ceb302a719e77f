"""Cheap questions, for a reader that must notice what other processes write."""

from locac_tui.domain.facts import ScanStart
from locac_tui.store.repository import Repository
from locac_tui.store.rows import EXISTS


def needs_migration(repository: Repository) -> bool:
    return repository.database.is_copy


async def write_count(repository: Repository) -> int:
    """It changes whenever another connection has written."""
    [(count,)] = await repository.database.read("PRAGMA data_version")
    return int(count)


async def session_count(repository: Repository) -> tuple[int, int]:
    """It changes when a session is made or deleted."""
    [(count, last)] = await repository.database.read(
        f"SELECT count(*), max(key) FROM sessions s WHERE {EXISTS}"
    )
    return count, last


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
