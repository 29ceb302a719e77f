import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from contextlib import asynccontextmanager, closing
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, cast

from locac_tui.core.errors import LocacError
from locac_tui.core.events import RunEnd, RunStart, SnapshotEvent
from locac_tui.core.log import Entry
from locac_tui.core.session import START, Overview, RetriedStep, Run, SessionInfo, fork_title, runs_of
from locac_tui.core.text import listing, one_line, valid_unicode
from locac_tui.core.usage import COUNTS, LONG_PROMPT, Usage
from locac_tui.store.backlog import Backlog
from locac_tui.store.database import Database
from locac_tui.store.errors import SessionHeld, explained
from locac_tui.store.history import History, within
from locac_tui.store.project_log import ProjectLog
from locac_tui.store.rows import (
    EVENT_COLUMNS,
    EXISTS,
    FAMILY,
    IS_DELEGATED,
    IS_FOLDED,
    IS_LISTED,
    SESSION_COLUMNS,
    dump,
    event_from,
    load_waiting,
)
from locac_tui.store.waiting import StoreWait
from locac_tui.system.locks import FileLock

if TYPE_CHECKING:
    from locac_tui.store.writer import Writer

_NEWEST_FIRST = "ORDER BY s.updated_at DESC, s.key DESC"
# A parent may have inherited the step itself, so each look-up climbs to the session that wrote it.
_STEPS_AT = """
WITH RECURSIVE up (place, seq, key, parent, boundary) AS (
    SELECT r.key, json_extract(r.value, '$[1]'), s.key, s.parent, s.boundary
    FROM json_each(?) r CROSS JOIN sessions s ON s.id = json_extract(r.value, '$[0]')
    UNION ALL
    SELECT place, seq, s.key, s.parent, s.boundary FROM up JOIN sessions s ON s.key = up.parent AND s.key < up.key
    WHERE up.seq <= up.boundary
)
SELECT place, e.created_at, e.seq, e.kind, e.gist, e.waiting, json_extract(result.meta, '$.call')
FROM up CROSS JOIN entries e ON e.session = up.key AND e.seq = up.seq
LEFT JOIN entries result ON e.waiting > 0 AND result.session = e.session AND result.seq = e.seq + 1
"""
_PROMPTED_LATE = """
CASE WHEN s.parent IS NOT NULL AND s.first_prompt != '' THEN (
    SELECT e.kind = 'reply' OR EXISTS (SELECT 1 FROM events WHERE session = s.key AND kind = 'run_end' AND seq < e.seq)
    FROM entries e WHERE e.session = s.key AND e.kind IN ('prompt', 'reply') ORDER BY e.seq LIMIT 1
) END
"""


def new_id() -> str:
    return str(uuid.uuid4())


class Repository:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._read = database.read
        self.project_log = ProjectLog(database)
        self._backlogs: dict[str, Backlog] = {}

    @classmethod
    async def open(cls, path: Path, *, read_only: bool = False) -> "Repository":
        return cls(await (Database.open_to_read if read_only else Database.open)(path))

    async def aclose(self) -> None:
        await self.database.close()

    @asynccontextmanager
    async def writing(self, wait: StoreWait | None = None) -> AsyncIterator["Writer"]:
        """One transaction: durable when the block ends, and undone if it raises."""
        from locac_tui.store.writer import Writer

        async with self.database.transaction(wait) as connection:
            yield Writer(connection)

    async def sessions(
        self, limit: int = -1, *, listed_only: bool = False, folded_too: bool = False
    ) -> list[SessionInfo]:
        """Return the sessions, most recently updated first."""
        only = f"WHERE {IS_LISTED if listed_only else EXISTS}" + (
            "" if folded_too else f" AND NOT {IS_FOLDED}"
        )
        rows = await self._read(
            f"SELECT {SESSION_COLUMNS} FROM sessions s {only} {_NEWEST_FIRST} LIMIT ?", (limit,)
        )
        return list(starmap(SessionInfo, rows))

    async def get(self, session: str) -> SessionInfo | None:
        rows = await self._read(f"SELECT {SESSION_COLUMNS} FROM sessions s WHERE s.id = ?", (session,))
        return SessionInfo(*rows[0]) if rows else None

    async def resolve(self, prefix: str) -> SessionInfo:
        """The session whose id is or starts with `prefix`."""
        wanted = valid_unicode(prefix).strip().lower()
        query = f"SELECT {SESSION_COLUMNS} FROM sessions s WHERE substr(s.id, 1, ?) = ? AND {EXISTS} {_NEWEST_FIRST}"
        found = list(starmap(SessionInfo, await self._read(query, (len(wanted), wanted)))) if wanted else []
        if not found:
            raise LocacError(f"No session has the id `{one_line(prefix, 60)}`. `locac sessions` lists them.")
        if len(found) > 1:
            ids = listing([session.id for session in found], 5)
            raise LocacError(f"The id `{wanted}` is ambiguous: it fits {ids}. Give more of it.")
        return found[0]

    async def family(self, session: str) -> set[str]:
        """The ids of the session, and of all that work for it."""
        rows = await self._read(f"{FAMILY} SELECT id FROM sessions WHERE key IN family", (session,))
        return {id for (id,) in rows}

    async def unlisted_children(self, session: str) -> list[SessionInfo]:
        query = (
            f"SELECT {SESSION_COLUMNS} FROM sessions s WHERE NOT {IS_LISTED} "
            "AND s.parent = (SELECT key FROM sessions WHERE id = ?) ORDER BY s.key"
        )
        return list(starmap(SessionInfo, await self._read(query, (session,))))

    async def overviews(
        self, *, only: Collection[str] | None = None, forks_of: str = "", at: int | None = None
    ) -> list[Overview]:
        """Return an overview of every session, most recently updated first.

        `only` narrows it to some ids, `forks_of` to the children of one session, and `at` to one boundary.
        """
        conditions = {
            "s.id IN (SELECT value FROM json_each(?))": None if only is None else dump(list(only)),
            "s.parent = (SELECT key FROM sessions WHERE id = ?)": forks_of or None,
            "s.boundary = ?": at,
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        where = " AND ".join([EXISTS, *given])
        values = tuple(given.values())
        spend: dict[int, dict[str, Usage]] = defaultdict(dict)
        for key, model, *tokens in await self._read(
            f"SELECT spend.* FROM sessions s JOIN spend ON session = s.key WHERE {where}", values
        ):
            spend[key][model] = Usage.of(*tokens)
        rows = await self._read(
            f"SELECT key, first_prompt, status, {_PROMPTED_LATE}, {SESSION_COLUMNS} FROM sessions s "
            f"WHERE {where} {_NEWEST_FIRST}",
            values,
        )
        sessions = [SessionInfo(*row[4:]) for row in rows]
        retried = await self._retried_steps(sessions)
        overviews = []
        for session, (key, first_prompt, status, late, *_) in zip(sessions, rows, strict=True):
            if status == "running" and not self.is_held(session.id):
                status = "interrupted"
            step = retried.get(session.id)
            overviews.append(
                Overview(
                    session, first_prompt, status, spend=spend[key], retried=step, prompted_late=bool(late)
                )
            )
        return overviews

    async def _retried_steps(self, sessions: Iterable[SessionInfo]) -> dict[str, RetriedStep]:
        forks = defaultdict[tuple[str, int], list[SessionInfo]](list)
        for session in sessions:
            if session.parent and not session.profile.delegated:
                forks[session.parent, session.boundary + 1].append(session)
        places = list(forks)
        retried = dict[str, RetriedStep]()
        for place, written, seq, kind, gist, calls, call in await self._read(_STEPS_AT, (dump(places),)):
            if call:  # the transcript shows a call under the number of its result
                seq = seq + 1
                gist = call + (f" and {calls - 1} more" if calls > 1 else "")
            step = RetriedStep(seq, kind, gist)
            # What the parent wrote after a fork was made is not what that fork retries.
            retried |= {fork.id: step for fork in forks[places[place]] if written <= fork.created_at}
        return retried

    async def history(self, session: str) -> History:
        return await History.of(self._read, session)

    async def runs(self, history: History) -> list[Run]:
        events = await history.own_events(RunStart, RunEnd)
        return runs_of(events, held=bool(events) and self.is_held(history.stretches[-1].session))

    async def last_run(self, history: History) -> Run | None:
        query = (
            f"SELECT {EVENT_COLUMNS} FROM events e WHERE id IN (SELECT id FROM events WHERE session = ?1 AND kind = ?2 "
            "ORDER BY seq DESC, id DESC LIMIT 1)"
        )
        if not history.stretches:
            return None
        own = history.stretches[-1]
        rows = [row for kind in ("run_start", "run_end") for row in await self._read(query, (own.key, kind))]
        events = list(map(event_from, sorted(rows)))
        return next(reversed(runs_of(events, held=bool(events) and self.is_held(own.session))), None)

    async def snapshots_of(self, session: str) -> list[SnapshotEvent]:
        """The snapshots that a session took itself, oldest first."""
        query = (
            f"SELECT {EVENT_COLUMNS} FROM sessions s JOIN events e ON e.session = s.key "
            "WHERE s.id = ? AND e.kind = 'snapshot' ORDER BY e.id"
        )
        return cast(list[SnapshotEvent], list(map(event_from, await self._read(query, (session,)))))

    async def snapshots_since(self, time: str, limit: int) -> list[SnapshotEvent]:
        """The first snapshots that any session took from a time on."""
        query = (
            f"SELECT {EVENT_COLUMNS} FROM events e WHERE e.kind = 'snapshot' AND e.created_at >= ? "
            "ORDER BY e.id LIMIT ?"
        )
        return cast(list[SnapshotEvent], list(map(event_from, await self._read(query, (time, limit)))))

    async def last_event_number(self) -> int:
        return int((await self._read("SELECT coalesce(max(id), 0) FROM events"))[0][0])

    async def has_open_run(self, session: str) -> bool:
        return bool(
            await self._read("SELECT 1 FROM sessions WHERE id = ? AND status = 'running'", (session,))
        )

    async def spend(self, session: str) -> dict[str, Usage]:
        """Return the usage by model of the session and those that work for it, but not its ancestors."""
        query = f"{FAMILY} SELECT * FROM spend WHERE session IN family ORDER BY model"
        spend: dict[str, Usage] = {}
        for _, model, *tokens in await self._read(query, (session,)):
            spend[model] = spend.get(model, Usage()) + Usage.of(*tokens)
        return spend

    async def spend_after(self, history: History, seq: int) -> dict[str, Usage]:
        """Return the usage by model that followed `seq` in a history, whichever session paid for it."""
        stretches = [each for each in history.stretches if each.last > seq and each.last >= each.first]
        # An event has the seq of the entry before it.
        spans = dump([(each.key, max(each.first - 1, seq), each.last - 1) for each in stretches])
        found = []
        for table, column, also, ranges in (
            ("entries", "e.meta", "AND e.kind != 'result'", history.ranges(seq + 1)),
            ("events", "e.data", "AND e.kind = 'spent'", spans),
        ):
            counts = [f"coalesce(json_extract({column}, '$.usage.{name}'), 0)" for name in COUNTS]
            is_long = f"({' + '.join(counts[:3])} > {LONG_PROMPT})"
            sums = ", ".join(f"total({count} * {part})" for part in (1, is_long) for count in counts)
            found += await self._read(
                f"SELECT 0, json_extract({column}, '$.model'), {sums} {within(table, also)} "
                f"WHERE json_extract({column}, '$.usage') IS NOT NULL GROUP BY 2",
                (ranges,),
            )
        since = (await history.entry(seq)).created_at if seq > START else ""
        # A challenge counts if it began after `seq`, and before the last step that was inherited from its parent.
        # So does all that works for it, such as a worker's later pass.
        found += await self._read(
            "WITH RECURSIVE family (key) AS (SELECT s.key FROM json_each(?) r "
            "CROSS JOIN sessions s ON s.parent = json_extract(r.value, '$[0]') "
            f"WHERE {IS_DELEGATED} AND s.created_at > ? AND s.created_at <= coalesce((SELECT e.created_at "
            "FROM entries e WHERE e.session = s.parent AND e.seq = json_extract(r.value, '$[1]')), s.created_at) "
            f"UNION ALL SELECT s.key FROM family CROSS JOIN sessions s ON s.parent = family.key AND s.{IS_DELEGATED}) "
            "SELECT * FROM spend WHERE session IN family",
            (dump([(each.key, each.last) for each in stretches]), since),
        )
        spend: dict[str, Usage] = {}
        for _, model, *tokens in found:
            spend[model or ""] = spend.get(model or "", Usage()) + Usage.of(*map(int, tokens))
        return spend

    async def inbox(self, session: str) -> list[Entry]:
        query = "SELECT entry FROM inbox JOIN sessions s ON s.key = session WHERE s.id = ? ORDER BY inbox.id"
        return [load_waiting(entry) for (entry,) in await self._read(query, (session,))]

    async def fork(self, parent: SessionInfo, seq: int) -> SessionInfo:
        """Fork at the last balanced point up to `seq`. It writes one row and copies nothing."""
        history = await self.history(parent.id)
        if not START <= seq < history.length:
            raise LocacError(f"There is no step {seq}: give one from 0 to {history.length - 1}, or `start`.")
        if not parent.profile.listed:
            raise LocacError(f"A {parent.kind} cannot be forked. Fork the session that it belongs to.")
        boundary = await history.balanced_at(seq)
        title = fork_title(parent, boundary)
        async with self.writing() as writer:
            return await writer.create(
                SessionInfo(new_id(), title, parent.model, parent.target, parent=parent.id, boundary=boundary)
            )

    async def delete(
        self, session: SessionInfo, first: Callable[["Writer"], Awaitable[None]] | None = None
    ) -> list[str]:
        """Remove a leaf that nobody has open. Returns the ids of the snapshots that only it used.

        `first` writes in the same transaction, before the session goes.
        """
        with closing(await self.hold(session.id)):
            return await self.delete_held(session.id, first)

    async def delete_held(
        self, session: str, first: Callable[["Writer"], Awaitable[None]] | None = None
    ) -> list[str]:
        """It vanishes at once, and its rows go in short transactions. The next deletion ends one that was killed."""
        async with self.writing() as writer:
            if first:
                await first(writer)
            unused = await writer.delete(session)
            done = await writer.purge()
        self.backlog(session).clear()
        del self._backlogs[session]
        while not done:
            await self.database.let_others_write()
            async with self.writing() as writer:
                done = await writer.purge()
        return unused

    async def hold_imports(self) -> FileLock:
        """Imports take turns, since two of one file would each find the other's half."""
        lock = self._lock("imports")
        with explained(self.database.path), self.database.wait.lasting(self.database.path) as check:
            while not await lock.acquire():
                check()
        return lock

    def backlog(self, session: str) -> Backlog:
        return self._backlogs.setdefault(session, Backlog(self._file_of(session).with_suffix(".kept")))

    def failed_writes(self) -> list[str]:
        """In words, each session whose last write failed."""
        return [backlog.in_words(session) for session, backlog in self._backlogs.items() if backlog.failure]

    async def hold(self, session: str) -> FileLock:
        """Become the session's one writer, until the lock is released or this process ends."""
        lock = self._lock(session)
        with explained(self.database.path):
            if not await lock.acquire():
                raise SessionHeld(f"Session {session[:8]} is open in {lock.holder()}.")
        return lock

    def is_held(self, session: str) -> bool:
        return self._lock(session).is_held()

    async def integrity(self) -> list[str]:
        """What SQLite finds wrong with the file."""
        return [problem for (problem,) in await self._read("PRAGMA integrity_check") if problem != "ok"]

    def _lock(self, session: str) -> FileLock:
        return FileLock(self._file_of(session))

    def _file_of(self, session: str) -> Path:
        # Hash the id, so that a crafted database cannot make it name another file.
        return Path(f"{self.database.path}-locks") / uuid.uuid5(uuid.NAMESPACE_OID, session).hex
