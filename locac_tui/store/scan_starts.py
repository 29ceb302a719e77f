"""How each of the project's scans began."""

import msgspec

from locac_tui.core.facts import ScanStart
from locac_tui.store.rows import RunQuery, unreadable

_QUERY = (
    "SELECT f.data FROM sessions s CROSS JOIN facts f ON f.session = s.key AND f.kind = ? "
    "CROSS JOIN entries e ON e.session = s.key AND e.seq = f.seq "
    "AND json_extract(e.meta, '$.imported') IS NULL ORDER BY f.id"
)


async def scan_starts(run: RunQuery) -> list[ScanStart]:
    """Oldest first. An imported scan is left out, since a file cannot vouch for what the code was."""
    try:
        return [msgspec.json.decode(data, type=ScanStart) for (data,) in await run(_QUERY, (ScanStart.kind,))]
    except msgspec.DecodeError as error:
        raise unreadable(error) from None
