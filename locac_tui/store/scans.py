"""What the logs remember of scans. Nothing that was imported counts: a file cannot vouch for a review."""

from collections.abc import Collection
from typing import NamedTuple, TypeVar

import msgspec

from locac_tui.core.facts import Covered, Fact, Finding, Lead, ScanOutcome, ScanStart, Verdict
from locac_tui.core.profiles import SCAN_CHALLENGE, VERIFYING_CHALLENGE, WORKER, WORKER_KINDS
from locac_tui.core.usage import Spending, Usage
from locac_tui.store.rows import EXISTS, IS_LISTED, IS_REFUSED, RunQuery, dump, unreadable

F = TypeVar("F", bound=Fact)
_HISTORY = 200  # workers
_FACTS = (
    "FROM sessions s CROSS JOIN facts f ON f.session = s.key AND f.kind = ? CROSS JOIN entries e "
    "ON e.session = s.key AND e.seq = f.seq"
)
_OWN_FACTS = f"{_FACTS} AND json_extract(e.meta, '$.imported') IS NULL"


class Finished(NamedTuple):
    worker: str  # an id
    time: str
    covered: Covered


async def finished_under(run: RunQuery, terms: str, since: int = 0) -> list[Finished]:
    """Of the workers that were made after the session whose key is `since`."""
    where = "s.kind IN (?, ?) AND s.key > ? AND json_extract(f.data, '$.terms') = ?"
    return await _finished(run, where, *WORKER_KINDS, since, terms)


async def finished_among(run: RunQuery, workers: Collection[str]) -> dict[str, Finished]:
    found = await _finished(run, "s.id IN (SELECT value FROM json_each(?))", dump(list(workers)))
    return {each.worker: each for each in found}


async def finished_for(run: RunQuery, start: ScanStart, *, imported: bool = False) -> list[Finished]:
    """The scan's own workers, and any others whose reviews hold for it, oldest first.

    An imported scan is told as its file tells it, so its workers count for it, though for no other scan.
    """
    where = (
        "s.kind IN (?, ?) AND (s.id IN (SELECT value FROM json_each(?)) "
        "OR (s.key > ? AND json_extract(f.data, '$.terms') = ?))"
    )
    workers = dump(start.workers)
    if imported:
        # Its `since` is a key of another store.
        return await _finished(run, where, *WORKER_KINDS, workers, 0, start.terms, among=_FACTS)
    return await _finished(run, where, *WORKER_KINDS, workers, start.since, start.terms)


async def finding_counts(run: RunQuery, workers: Collection[str]) -> dict[str, int]:
    query = (
        f"SELECT s.id, count(DISTINCT json_extract(f.data, '$.label')) {_FACTS} "
        "WHERE s.id IN (SELECT value FROM json_each(?)) AND json_extract(f.data, '$.copied') IS NOT 1 GROUP BY s.id"
    )
    return dict(await run(query, (Finding.kind, dump(list(workers)))))


async def newest_key(run: RunQuery) -> int:
    [(key,)] = await run("SELECT coalesce(max(key), 0) FROM sessions", ())
    return int(key)


async def unfinished_scan(run: RunQuery, terms: str, within: str = "") -> tuple[str, ScanStart] | None:
    """The latest scan under these terms with its session, if it was cut short. `within` names one session."""
    for session, key, seq, data in await run(
        f"SELECT s.id, s.key, f.seq, f.data {_OWN_FACTS} WHERE s.{IS_LISTED} AND ? IN ('', s.id) "
        "AND json_extract(f.data, '$.terms') = ? ORDER BY f.id DESC LIMIT 1",
        (ScanStart.kind, within, terms),
    ):
        later = await run(
            "SELECT kind, data FROM facts WHERE session = ? AND kind IN (?, ?) AND seq > ?",
            (key, ScanStart.kind, ScanOutcome.kind, seq),
        )
        if not any(kind == ScanStart.kind or _decoded(text, ScanOutcome).finished for kind, text in later):
            return session, _decoded(data, ScanStart)
    return None


async def spending_of_workers(run: RunQuery, model: str) -> list[Spending]:
    rows = await run(
        "SELECT json_extract(f.data, '$.tokens'), s.boundary >= 0, p.input, p.cache_write, p.cache_read, p.output "
        f"{_OWN_FACTS} CROSS JOIN spend p ON p.session = s.key AND p.model = ? "
        "WHERE s.kind = ? ORDER BY s.key DESC LIMIT ?",
        (Covered.kind, model, WORKER.kind, _HISTORY),
    )
    return [Spending(tokens, Usage.of(*used), bool(is_fork)) for tokens, is_fork, *used in rows]


async def challenged_in_vain(run: RunQuery) -> set[str]:
    """The fingerprints on which a scan's challenge was refused or gave no verdict. Asking again would not help."""
    rows = await run(
        f"SELECT f.data {_OWN_FACTS} WHERE s.kind IN (?, ?) AND f.seq = 0 AND (s.status = 'refused' OR (s.status = "
        "'finished' AND NOT EXISTS (SELECT 1 FROM facts WHERE session = s.key AND kind = 'verdict')))",
        (Finding.kind, SCAN_CHALLENGE.kind, VERIFYING_CHALLENGE.kind),
    )
    return {_decoded(data, Finding).fingerprint for (data,) in rows}


async def challenged_with_tests(run: RunQuery) -> set[str]:
    """The fingerprints that a challenge under `--verify` has judged, or on which asking again would not help."""
    rows = await run(
        f"SELECT f.data {_OWN_FACTS} WHERE s.kind = ? AND f.seq = 0 AND s.status = 'finished' AND EXISTS (SELECT 1 "
        "FROM facts v WHERE v.session = s.key AND v.kind = 'verdict' "
        "AND json_extract(v.data, '$.finding') = json_extract(f.data, '$.label'))",
        (Finding.kind, VERIFYING_CHALLENGE.kind),
    )
    return {_decoded(data, Finding).fingerprint for (data,) in rows} | await challenged_in_vain(run)


async def workers_among(run: RunQuery, sessions: Collection[str]) -> set[str]:
    query = "SELECT id FROM sessions WHERE kind = ? AND id IN (SELECT value FROM json_each(?))"
    return {id for (id,) in await run(query, (WORKER.kind, dump(list(sessions))))}


async def sessions_with_refusals(run: RunQuery) -> list[tuple[str, str]]:
    """The sessions that wrote a refused finding or a verdict on one, oldest first, each with its kind."""
    rows = await run(
        f"SELECT s.id, s.kind, s.key {_OWN_FACTS} WHERE {EXISTS} AND {IS_REFUSED.format('f')} "
        f"UNION SELECT s.id, s.kind, s.key {_OWN_FACTS} WHERE {EXISTS} AND json_extract(f.data, '$.finding') GLOB 'R*' "
        "ORDER BY 3",
        (Lead.kind, Verdict.kind),
    )
    return [(id, kind) for id, kind, _ in rows]


async def _finished(run: RunQuery, where: str, *values: object, among: str = _OWN_FACTS) -> list[Finished]:
    query = f"SELECT s.id, e.created_at, f.data {among} WHERE {where} ORDER BY f.id"
    rows = await run(query, (Covered.kind, *values))
    return [Finished(worker, time, _decoded(data, Covered)) for worker, time, data in rows]


def _decoded(data: str, kind: type[F]) -> F:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise unreadable(error) from None
