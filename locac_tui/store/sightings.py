"""Which flaw each finding belongs to. It is decided once, so an id never changes.

A session learns a finding's id before the finding is stored, so its row is first `promise`d, and has no seq until then.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import aiosqlite
import msgspec

from locac_tui.core.ancestry import ForkPoint
from locac_tui.core.facts import Citation, Evidence, Finding, Verdict, Withdrawal
from locac_tui.core.flaw import Remark, Sighting
from locac_tui.core.grouping import NEAR_LINES, Known, first_open_to, near_flaws
from locac_tui.core.profiles import KEPT
from locac_tui.store.history import OPEN_END, History, within
from locac_tui.store.rows import (
    DELETED,
    IS_DELEGATED,
    IS_LISTED,
    PROJECT,
    RunQuery,
    dump,
    fact_from,
    load,
    unreadable,
)

ABOUT_FINDINGS = (Finding, Verdict, Evidence, Withdrawal)
_KINDS = ", ".join(f"'{kind.kind}'" for kind in ABOUT_FINDINGS)
_DECODERS = {kind.kind: msgspec.json.Decoder(kind) for kind in ABOUT_FINDINGS}
_LIVE = f"JOIN sessions s ON s.key = g.session AND s.{IS_LISTED}"
_IN = "IN (SELECT value FROM json_each(?))"
_PROMISED = -1  # as a seq

ChooseFlaw = Callable[[RunQuery, History, Finding], Awaitable[int | None]]


async def promise(run: RunQuery, history: History, finding: Finding, flaw: int) -> None:
    """Hold a place for a finding that the session is about to store, so that others can already join its flaw."""
    key = history.stretches[-1].key
    await run(
        "DELETE FROM sightings WHERE session = ? AND label = ? AND seq = ?", (key, finding.label, _PROMISED)
    )
    await _insert(run, key, _PROMISED, finding, flaw)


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
    run = connection.execute_fetchall
    histories: dict[str, History] = {}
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
    sighting = await _sighting_of(run, history, fact.label if isinstance(fact, Finding) else fact.finding)
    if sighting is None and isinstance(fact, Finding):
        sighting = await _first_sighting(run, history, key, fact, choose or flaw_for)
    if sighting is None:  # it is about a lead
        return
    original = None
    if isinstance(fact, Verdict) and fact.duplicate_of:
        original = await _sighting_of(run, history, fact.duplicate_of)
    await run("INSERT INTO remarks VALUES (?, ?, ?)", (number, sighting, original))


async def _first_sighting(
    run: RunQuery, history: History, key: int, finding: Finding, choose: ChooseFlaw
) -> int:
    seq = history.length - 1
    query = "SELECT id FROM sightings WHERE session = ? AND label = ? AND seq = ? AND fingerprint = ?"
    for (promised,) in await run(query, (key, finding.label, _PROMISED, finding.fingerprint)):
        await run("UPDATE sightings SET seq = ? WHERE id = ?", (seq, promised))
        return int(promised)
    flaw = await choose(run, history, finding) or await new_flaw(run)
    return await _insert(run, key, seq, finding, flaw)


async def _insert(run: RunQuery, key: int, seq: int, finding: Finding, flaw: int) -> int:
    cited = finding.citation
    place = (cited.path, cited.start_line, cited.end_line, finding.cwe, dump(msgspec.to_builtins(cited)))
    await run(
        "INSERT INTO sightings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (key, seq, finding.label, flaw, finding.fingerprint, *place),
    )
    [(sighting,)] = await run("SELECT last_insert_rowid()", ())
    return int(sighting)


async def _sighting_of(run: RunQuery, history: History, label: str) -> int | None:
    rows = await run(f"SELECT e.id {within('sightings', 'AND e.label = ?')}", (history.ranges(), label))
    return next((int(sighting) for (sighting,) in rows), None)


async def new_flaw(run: RunQuery) -> int:
    await run("INSERT INTO flaws VALUES (NULL)", ())
    [(number,)] = await run("SELECT last_insert_rowid()", ())
    return int(number)


async def flaw_for(run: RunQuery, history: History, finding: Finding) -> int | None:
    """The flaw of a finding that was promised none, such as an imported one. It goes by the lines as recorded."""
    if equal := await flaws_by_fingerprint(run, [finding.fingerprint]):
        return equal[finding.fingerprint]
    cited = finding.citation
    known = await known_in(
        run, cited.path, range(cited.start_line - NEAR_LINES, cited.end_line + NEAR_LINES + 1)
    )
    if near := near_flaws(finding, known):
        closed = set((await flaws_of(run, history)).values())
        if finding.imported:
            closed |= await _decided_among(run, near)
        return first_open_to(near, closed)
    return None


async def _decided_among(run: RunQuery, flaws: Sequence[int]) -> set[int]:
    """Those that a person has judged or edited. A near match from a file would reopen or raise them."""
    rows = await run(
        "SELECT g.flaw FROM sessions s CROSS JOIN facts f ON f.session = s.key "
        "AND f.kind IN ('flawverdict', 'flawedit') "
        "AND NOT coalesce(json_extract(f.data, '$.verdict.imported'), json_extract(f.data, '$.imported'), 0) "
        "CROSS JOIN json_each(f.data, '$.fingerprints') named CROSS JOIN sightings g ON g.fingerprint = named.value "
        f"WHERE s.id = ? AND g.flaw {_IN}",
        (PROJECT, dump(list(flaws))),
    )
    return {flaw for (flaw,) in rows}


async def known_in(run: RunQuery, path: str, lines: range) -> list[Known]:
    """The findings that were recorded or promised at some lines of a file."""
    rows = await run(
        f"SELECT g.id, g.flaw, g.fingerprint, g.cwe, g.citation FROM sightings g {_LIVE} "
        "WHERE g.path = ? AND g.start_line < ? AND g.end_line >= ? ORDER BY g.id",
        (path, lines.stop, lines.start),
    )
    return [
        Known(sighting, flaw, fingerprint, cwe, msgspec.json.decode(citation, type=Citation))
        for sighting, flaw, fingerprint, cwe, citation in rows
    ]


async def flaws_by_fingerprint(run: RunQuery, fingerprints: Iterable[str]) -> dict[str, int]:
    query = f"SELECT fingerprint, min(flaw) FROM sightings g {_LIVE} WHERE fingerprint {_IN} GROUP BY 1"
    return dict(await run(query, (dump(list(fingerprints)),)))


async def flaws_of(run: RunQuery, history: History) -> dict[str, int]:
    """The flaw of each of a history's findings, by label."""
    return dict(await run(f"SELECT e.label, e.flaw {within('sightings')}", (history.ranges(),)))


class Mark(NamedTuple):
    """It is the same later, unless one of the facts up to `last_fact` was deleted or moved."""

    last_fact: int
    writer: str  # SQLite gives a deleted fact's id again, but never to the same session
    facts: int
    being_deleted: int
    last_keeper: int | None  # the latest session to which findings of a deleted one were moved


async def mark_of(run: RunQuery, last_fact: int = OPEN_END) -> Mark:
    # SQLite counts a whole table without visiting its rows, so the few later ones are taken off that count.
    [row] = await run(
        "WITH up_to AS (SELECT (SELECT ifnull(max(fact), 0) FROM remarks WHERE fact <= ?1) AS last, "
        "(SELECT count(*) FROM remarks) - (SELECT count(*) FROM remarks WHERE fact > ?1) AS facts) "
        "SELECT last, (SELECT s.id FROM facts f JOIN sessions s ON s.key = f.session WHERE f.id = last), facts, "
        "(SELECT count(*) FROM sessions WHERE kind = ?2), (SELECT max(key) FROM sessions WHERE kind = ?3) FROM up_to",
        (last_fact, DELETED, KEPT.kind),
    )
    return Mark(*row)


async def flaws_spoken_of(run: RunQuery, after_fact: int) -> set[int]:
    query = "SELECT g.flaw FROM remarks r CROSS JOIN sightings g ON g.id = r.sighting WHERE r.fact > ?"
    return {flaw for (flaw,) in await run(query, (after_fact,))}


async def read_sightings(run: RunQuery, flaws: Collection[int] | None = None) -> list[Sighting]:
    """Those of some flaws, or of all."""
    rows = await run(
        "SELECT g.id, g.flaw, g.label, f.id, s.id, f.seq, f.kind, f.data, o.flaw, e.created_at "
        "FROM sightings g CROSS JOIN remarks r ON r.sighting = g.id CROSS JOIN facts f ON f.id = r.fact "
        f"CROSS JOIN sessions s ON s.key = f.session AND s.{IS_LISTED} "
        "LEFT JOIN entries e ON e.session = f.session AND e.seq = f.seq LEFT JOIN sightings o ON o.id = r.original "
        f"WHERE {1 if flaws is None else f'g.flaw {_IN}'} ORDER BY g.id, r.fact",
        () if flaws is None else (dump(list(flaws)),),
    )
    found: dict[int, Sighting] = {}
    for key, flaw, label, order, session, seq, kind, data, original, created_at in rows:
        try:
            fact: Any = _DECODERS[kind].decode(data)
        except msgspec.DecodeError as error:
            raise unreadable(error) from None
        if key not in found:
            found[key] = Sighting(key, flaw, label)
        found[key].add(Remark(order, session, seq, fact, original, created_at or ""))
    return [each for each in found.values() if each.versions]


async def ancestry_of(run: RunQuery, sessions: Collection[str]) -> dict[str, ForkPoint]:
    """Where each of these sessions, and each of their ancestors, was forked."""
    rows = await run(
        f"WITH RECURSIVE up (key) AS (SELECT key FROM sessions WHERE id {_IN} "
        "UNION SELECT parent FROM sessions JOIN up USING (key) WHERE parent IS NOT NULL) "
        "SELECT s.id, p.id, s.boundary FROM up JOIN sessions s USING (key) LEFT JOIN sessions p ON p.key = s.parent",
        (dump(list(sessions)),),
    )
    return {session: ForkPoint(parent, boundary) for session, parent, boundary in rows}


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


async def move_to(run: RunQuery, session: str, sightings: Sequence[Sighting]) -> None:
    """Make these findings, with all that was said of them, facts of another session's first entry."""
    [(key,)] = await run("SELECT key FROM sessions WHERE id = ?", (session,))
    facts = [remark.order for each in sightings for remark in each.remarks]
    await run(f"UPDATE facts SET session = ?, seq = 0 WHERE id {_IN}", (key, dump(facts)))
    await run(
        f"UPDATE sightings SET session = ?, seq = 0 WHERE id {_IN}", (key, dump([s.key for s in sightings]))
    )


class SessionFindings(NamedTuple):
    parent: str | None
    boundary: int
    is_delegated: bool
    findings: list[tuple[int, int]]  # the seq and the flaw of each that it recorded itself


async def findings_by_session(run: RunQuery) -> dict[str, SessionFindings]:
    """Of every listed session, a parent before its forks. It is empty if the project has no finding."""
    recorded = defaultdict[int, list[tuple[int, int]]](list)
    for key, seq, flaw in await run("SELECT session, seq, flaw FROM sightings WHERE seq != ?", (_PROMISED,)):
        recorded[key].append((seq, flaw))
    if not recorded:
        return {}
    rows = await run(
        f"SELECT s.key, s.id, p.id, s.boundary, s.{IS_DELEGATED} FROM sessions s "
        f"LEFT JOIN sessions p ON p.key = s.parent WHERE s.{IS_LISTED} ORDER BY s.key",
        (),
    )
    return {
        id: SessionFindings(parent, boundary, bool(is_delegated), recorded[key])
        for key, id, parent, boundary, is_delegated in rows
    }


async def reviewers_from(run: RunQuery, base: str) -> set[str]:
    """The sessions that have reviewed a change from this base, with their workers."""
    rows = await run(
        "WITH reviews AS (SELECT s.key FROM sessions s CROSS JOIN facts f ON f.session = s.key AND f.kind = 'review' "
        "WHERE json_extract(f.data, '$.base') = ?) "
        f"SELECT id FROM sessions WHERE key IN reviews OR (parent IN reviews AND {IS_DELEGATED})",
        (base,),
    )
    return {session for (session,) in rows}
