"""Which flaw each finding belongs to. It is decided once, in the finding's transaction, so an id never changes."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import aiosqlite
import msgspec

from locac_tui.domain.facts import Citation, Evidence, Finding, Verdict, Withdrawal
from locac_tui.domain.register import NEAR_LINES, Remark, Sighting, are_related, flaw_number, is_flaw_id
from locac_tui.store.history import History, within
from locac_tui.store.rows import DELETED, IS_LISTED, RunQuery, dump, fact_from, load, unreadable

ABOUT_FINDINGS = (Finding, Verdict, Evidence, Withdrawal)
_KINDS = ", ".join(f"'{kind.kind}'" for kind in ABOUT_FINDINGS)
_DECODERS = {kind.kind: msgspec.json.Decoder(kind) for kind in ABOUT_FINDINGS}
_LIVE = f"JOIN sessions s ON s.key = g.session AND s.{IS_LISTED}"
_IN = "IN (SELECT value FROM json_each(?))"


ChooseFlaw = Callable[[RunQuery, History, Finding], Awaitable[int | None]]


async def enter_facts(
    connection: aiosqlite.Connection, session: str, key: int, start: int, choose: ChooseFlaw | None = None
) -> None:
    """Enter a session's own facts from the seq `start` on."""
    run = connection.execute_fetchall
    query = f"SELECT id, seq, kind, data FROM facts WHERE session = ? AND kind IN ({_KINDS}) AND seq >= ? ORDER BY id"
    history = await History.of(run, session)
    for number, seq, kind, data in await run(query, (key, start)):
        await _enter(run, history.until(seq), key, number, fact_from(kind, load(data)), choose)


async def enter_all_facts(connection: aiosqlite.Connection) -> None:
    """For a store from before the register: ids follow the order in which the findings were recorded."""
    run, histories = connection.execute_fetchall, dict[str, History]()
    for number, session, key, seq, kind, data in await run(
        f"SELECT g.id, s.id, s.key, g.seq, g.kind, g.data FROM facts g {_LIVE} WHERE g.kind IN ({_KINDS}) ORDER BY g.id"
    ):
        if session not in histories:
            histories[session] = await History.of(run, session)
        await _enter(run, histories[session].until(seq), key, number, fact_from(kind, load(data)))


async def _enter(
    run: RunQuery, history: History, key: int, number: int, fact: object, choose: ChooseFlaw | None = None
) -> None:
    if not isinstance(fact, ABOUT_FINDINGS):
        return
    sighting, _ = await _sighting_of(run, history, fact.label if isinstance(fact, Finding) else fact.finding)
    if sighting is None and isinstance(fact, Finding):
        flaw = await (choose or flaw_for)(run, history, fact) or await new_flaw(run)
        cited = fact.citation
        place = (cited.path, cited.start_line, cited.end_line, fact.cwe, dump(msgspec.to_builtins(cited)))
        await run(
            "INSERT INTO sightings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (key, history.length - 1, fact.label, flaw, fact.fingerprint, *place),
        )
        [(sighting,)] = await run("SELECT last_insert_rowid()", ())
    if sighting is not None:
        names_original = isinstance(fact, Verdict) and fact.duplicate_of
        original, _ = await _sighting_of(run, history, names_original) if names_original else (None, None)
        await run("INSERT INTO remarks VALUES (?, ?, ?)", (number, sighting, original))


async def _sighting_of(run: RunQuery, history: History, label: str) -> tuple[int | None, int | None]:
    query = f"SELECT e.id, e.flaw {within('sightings', 'AND e.label = ?')}"
    return next(map(tuple, await run(query, (history.ranges(), label))), (None, None))


async def new_flaw(run: RunQuery) -> int:
    await run("INSERT INTO flaws VALUES (NULL)", ())
    [(number,)] = await run("SELECT last_insert_rowid()", ())
    return int(number)


async def flaw_for(run: RunQuery, history: History, finding: Finding) -> int | None:
    """The flaw that a new finding of this history joins: an equal one, or a near one that it does not hold apart."""
    if equal := await flaws_by_fingerprint(run, [finding.fingerprint]):
        return equal[finding.fingerprint]
    # A copy of a finding that was revised has a fingerprint that no sighting began with.
    is_copy = finding.copied and not finding.imported and is_flaw_id(finding.origin)
    if is_copy and await run("SELECT 1 FROM sightings WHERE flaw = ?", (flaw_number(finding.origin),)):
        return flaw_number(finding.origin)
    cited = finding.citation
    rows = await run(
        f"SELECT g.flaw, g.cwe, abs(g.start_line - ?4) FROM sightings g {_LIVE} "
        "WHERE g.path = ?1 AND g.start_line <= ?2 AND g.end_line >= ?3 ORDER BY 3, g.flaw",
        (cited.path, cited.end_line + NEAR_LINES, cited.start_line - NEAR_LINES, cited.start_line),
    )
    near = list(dict.fromkeys(flaw for flaw, cwe, _ in rows if are_related(cwe, finding.cwe)))
    apart = set((await flaws_of(run, history)).values()) if near else set()
    return next((int(flaw) for flaw in near if flaw not in apart), None)


async def flaws_by_fingerprint(run: RunQuery, fingerprints: Iterable[str]) -> dict[str, int]:
    query = f"SELECT fingerprint, min(flaw) FROM sightings g {_LIVE} WHERE fingerprint {_IN} GROUP BY 1"
    return dict(await run(query, (dump(list(fingerprints)),)))


async def flaws_of(run: RunQuery, history: History) -> dict[str, int]:
    """The flaw of each of a history's findings, by label."""
    return dict(await run(f"SELECT e.label, e.flaw {within('sightings')}", (history.ranges(),)))


class Mark(NamedTuple):
    """It is the same later, unless one of the facts up to `last_fact` was deleted."""

    last_fact: int
    writer: str  # SQLite gives a deleted fact's id again, but never to the same session
    facts: int
    being_deleted: int


async def mark_of(run: RunQuery, last_fact: int | None = None) -> Mark:
    [row] = await run(
        "WITH up_to AS (SELECT ifnull(max(fact), 0) AS last, count(*) AS facts FROM remarks "
        "WHERE fact <= ifnull(?, fact)) "
        "SELECT last, (SELECT s.id FROM facts f JOIN sessions s ON s.key = f.session WHERE f.id = last), facts, "
        "(SELECT count(*) FROM sessions WHERE kind = ?) FROM up_to",
        (last_fact, DELETED),
    )
    return Mark(*row)


async def flaws_spoken_of(run: RunQuery, after_fact: int) -> set[int]:
    query = "SELECT g.flaw FROM remarks r CROSS JOIN sightings g ON g.id = r.sighting WHERE r.fact > ?"
    return {flaw for (flaw,) in await run(query, (after_fact,))}


async def places_in(run: RunQuery, path: str) -> list[tuple[int, int, Citation]]:
    """Each sighting in a file, with the line at which it was last seen, and its citation."""
    rows = await run("SELECT id, start_line, citation FROM sightings WHERE path = ?", (path,))
    return [(number, line, msgspec.json.decode(cited, type=Citation)) for number, line, cited in rows]


async def read_sightings(run: RunQuery, flaws: Collection[int] | None, *, in_full: bool) -> list[Sighting]:
    """Those of some flaws, or of all. Evidence and times are read only `in_full`."""
    time = "(SELECT created_at FROM entries WHERE session = f.session AND seq = f.seq)" if in_full else "''"
    conditions = [] if in_full else ["f.kind IN ('finding', 'verdict')"]
    conditions += [] if flaws is None else [f"g.flaw {_IN}"]
    rows = await run(
        f"SELECT g.id, g.flaw, g.label, f.id, s.id, f.seq, f.kind, f.data, o.flaw, {time} "
        "FROM sightings g CROSS JOIN remarks r ON r.sighting = g.id CROSS JOIN facts f ON f.id = r.fact "
        f"CROSS JOIN sessions s ON s.key = f.session AND s.{IS_LISTED} LEFT JOIN sightings o ON o.id = r.original "
        f"WHERE {' AND '.join(conditions) or 1} ORDER BY g.id, r.fact",
        () if flaws is None else (dump(list(flaws)),),
    )
    found: dict[int, Sighting] = {}
    for number, flaw, label, order, session, seq, kind, data, original, created_at in rows:
        try:
            fact: Any = _DECODERS[kind].decode(data)
        except msgspec.DecodeError as error:
            raise unreadable(error) from None
        if number not in found:
            found[number] = Sighting(flaw, label, [])
        found[number].add(Remark(order, session, seq, fact, original, created_at or ""))
    return list(found.values())


async def ancestry_of(run: RunQuery, sightings: Sequence[Sighting]) -> dict[str, tuple[str | None, int]]:
    """The parent and boundary of each fork that spoke of an inherited finding, and of its ancestors."""
    forks = {
        remark.session for each in sightings for remark in each.remarks if remark.session != each.session
    }
    rows = await run(
        f"WITH RECURSIVE up (key) AS (SELECT key FROM sessions WHERE id {_IN} "
        "UNION SELECT parent FROM sessions JOIN up USING (key) WHERE parent IS NOT NULL) "
        "SELECT s.id, p.id, s.boundary FROM up JOIN sessions s USING (key) LEFT JOIN sessions p ON p.key = s.parent",
        (dump(list(forks)),),
    )
    return {session: (parent, boundary) for session, parent, boundary in rows}


async def part_by_fingerprint(run: RunQuery, flaw: int) -> list[int]:
    """Give a new id to each fingerprint of a flaw but its first. Returns the new numbers."""
    groups = defaultdict[str, list[int]](list)
    for number, fingerprint in await run(
        "SELECT id, fingerprint FROM sightings WHERE flaw = ? ORDER BY id", (flaw,)
    ):
        groups[fingerprint].append(number)
    made = []
    for numbers in list(groups.values())[1:]:
        made.append(await new_flaw(run))
        await run(f"UPDATE sightings SET flaw = ? WHERE id {_IN}", (made[-1], dump(numbers)))
    return made
