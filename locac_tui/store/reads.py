"""The lines that the project's sessions have read. Logs only grow, so each look takes in only what is new."""

import asyncio
from collections import defaultdict
from weakref import WeakKeyDictionary

import msgspec

from locac_tui.core.facts import Read, ScanStart
from locac_tui.store.database import Database
from locac_tui.store.history import History, within
from locac_tui.store.rows import EXISTS, RunQuery, dump, unreadable
from locac_tui.store.scans import finished_for

Reads = dict[Read, bool]  # each with whether only an imported file vouches for it

_DECODER = msgspec.json.Decoder(Read)


class _Known:
    def __init__(self) -> None:
        self.lengths: dict[int, int] = {}  # of each session, by key
        self.reads: Reads = {}
        self.reading = asyncio.Lock()


_known = WeakKeyDictionary[Database, _Known]()


async def project_reads(database: Database) -> Reads:
    """Those of every session, challenges and other children among them."""
    known = _known.setdefault(database, _Known())
    async with known.reading:
        lengths = dict(await database.read(f"SELECT s.key, s.length FROM sessions s WHERE {EXISTS}"))
        if known.lengths.keys() - lengths.keys():  # a session was deleted
            known.lengths = {}
            known.reads = {}
        seen = defaultdict(int, known.lengths)
        if ranges := [(key, seen[key], length - 1) for key, length in lengths.items() if length > seen[key]]:
            known.reads = await _with_reads(dict(known.reads), database.read, dump(ranges))
        known.lengths = lengths
        return known.reads


async def history_reads(database: Database, history: History) -> Reads:
    """Those of a session, and of the workers whose reviews hold for its scans."""
    reads = await _with_reads({}, database.read, history.ranges())
    for seq, start in await history.facts(ScanStart):
        if start.source != "scope":
            continue
        is_imported = bool((await history.entry(seq)).imported)
        for finished in await finished_for(database.read, start, imported=is_imported):
            for span in finished.covered.spans:
                reads[span.read] = is_imported and reads.get(span.read, True)
    return reads


async def _with_reads(reads: Reads, run: RunQuery, ranges: str) -> Reads:
    imported = (
        "(SELECT json_extract(meta, '$.imported') FROM entries WHERE session = e.session AND seq = e.seq)"
    )
    reads_only = within("facts", "AND e.kind = 'read'")
    for data, is_imported in await run(f"SELECT e.data, {imported} {reads_only}", (ranges,)):
        try:
            read = _DECODER.decode(data)
        except msgspec.DecodeError as error:
            raise unreadable(error) from None
        reads[read] = bool(is_imported) and reads.get(read, True)
    return reads
