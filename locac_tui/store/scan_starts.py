"""How each of the project's scans began."""

import msgspec

from locac_tui.core.facts import ScanStart
from locac_tui.store.rows import RunQuery, unreadable

_QUERY = (
    "SELECT f.data FROM sessions s CROSS JOIN facts f ON f.session = s.key AND f.kind = ? "
    "CROSS JOIN entries e ON e.session = s.key AND e.seq = f.seq "
    "AND (json_extract(e.meta, '$.imported') IS NOT NULL) = ? ORDER BY f.id"
)


async def scan_starts(run: RunQuery, *, imported: bool = False) -> list[ScanStart]:
    """Oldest first. Imported scans are kept apart, since a file cannot vouch for what the code was."""
    rows = await run(_QUERY, (ScanStart.kind, imported))
    try:
        return [msgspec.json.decode(data, type=ScanStart) for (data,) in rows]
    except msgspec.DecodeError as error:
        raise unreadable(error) from None
