"""Connections to one SQLite file: durable transactions, and reads that never wait for them."""

import asyncio
import os
import sqlite3
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import aiosqlite

from locac_tui.store.errors import StoreError, damaged, explained, not_a_database, read_only
from locac_tui.store.migrations import APPLICATION_ID, MIGRATIONS, migrate
from locac_tui.store.standby import Standby
from locac_tui.store.waiting import StoreWait
from locac_tui.system.folders import make_private
from locac_tui.system.locks import folder_lock, remove_free_locks

Rows = list[Any]
OLDEST_SQLITE = (3, 34, 0)
_BUSY_SECONDS = 60
_TRY_MILLISECONDS = 20  # of one try for the write lock
_GAP_SECONDS = 0.03  # between the parts of a long write: every waiting writer tries within it
_STEPS_BETWEEN_CHECKS = 100_000  # of SQLite's instructions: a few milliseconds
CHECKED_BYTES = 8_000_000  # larger stores take too long to check on opening


class Database:
    def __init__(self, path: Path, writer: aiosqlite.Connection, reader: aiosqlite.Connection) -> None:
        self.path = path
        self.wait = StoreWait()  # of the writes that bring none of their own
        self.is_copy = False  # An older format that is opened to read is migrated in memory.
        self._writer = writer
        self._reader = reader
        self._searcher: aiosqlite.Connection | None = None
        self._writing = asyncio.Lock()
        self._searching = asyncio.Lock()
        self._checked = False
        self._files = {} if reader is writer else {file: _identity(file) for file in _files_of(path)}
        self._lost_at_close: bool | None = None
        self._standby: Standby | None = None
        self._rebuilt: Path | None = None  # It serves in place of a file that was overwritten.
        self._retired: list[aiosqlite.Connection] = []

    @classmethod
    async def open(cls, path: Path) -> "Database":
        _require_sqlite()
        make_private(path.parent)
        with explained(path):
            # Switching to WAL ignores the busy timeout, so processes take turns here.
            async with folder_lock(path.parent):
                version = await _inspect(path)
                if not _is_writable(path):
                    raise StoreError(read_only(path))
                writer = await _connect(path)
                try:
                    await writer.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
                    await writer.execute_fetchall("PRAGMA journal_mode=WAL")
                    if 0 < version < len(MIGRATIONS):
                        await _refuse_damage(writer, path)
                    await migrate(writer, version)
                    await writer.execute_fetchall("SELECT 1 FROM sessions LIMIT 1")
                    await writer.execute_fetchall(f"PRAGMA busy_timeout = {_TRY_MILLISECONDS}")
                    remove_free_locks(_locks_folder(path))
                    reader = await _connect_to_read(path, "mode=ro")
                except BaseException:
                    await writer.close()
                    raise
                database = cls(path, writer, reader)
                try:
                    database._standby = Standby(path)
                    await database._standby.settle(writer)
                except BaseException:
                    await database.close()
                    raise
                return database

    @classmethod
    async def open_to_read(cls, path: Path) -> "Database":
        """Open read-only, without locking or migrating. It works on a full or read-only disk too."""
        _require_sqlite()
        with explained(path):
            *first_ways, last_way = _ways_to_read(path)
            for options in first_ways:
                with suppress(sqlite3.OperationalError):
                    return await cls._open_to_read(path, options)
            return await cls._open_to_read(path, last_way)

    @classmethod
    async def _open_to_read(cls, path: Path, options: str) -> "Database":
        if not path.exists() or not (version := await _inspect(path, options)):
            raise StoreError(
                f"There is no store of today's format at {path}. Run `locac sessions` on it first."
            )
        connection = await _connect_to_read(path, options)
        if version == len(MIGRATIONS):
            return cls(path, connection, connection)
        try:
            copy = await _migrated_in_memory(connection, version)
        finally:
            await connection.close()
        database = cls(path, copy, copy)
        database.is_copy = True
        return database

    @property
    def lost(self) -> bool:
        """Whether its files were deleted, moved or replaced. They can still be used until it is closed."""
        if self._lost_at_close is not None:
            return self._lost_at_close
        if self._is_overwritten():
            return True
        return any(_identity(file) != identity for file, identity in self._files.items())

    async def copy_to(self, path: Path) -> None:
        make_private(path.parent)
        with explained(path):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            try:
                async with self._writing:
                    await self._leave_if_overwritten()
                    await self._writer.execute_fetchall("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(path),))
            except BaseException:
                path.unlink()
                raise
            if self._rebuilt:
                for file in _files_of(self._rebuilt):
                    file.unlink(missing_ok=True)

    async def close(self) -> None:
        async with self._writing:
            if self._lost_at_close is None:
                await self._leave_the_path()
                self._lost_at_close = self.lost
            if self._standby:
                self._standby.close()
            # The last connection to close writes the log into the main file, unless it is read-only.
            connections = [self._searcher, self._reader, self._writer]
            if self._is_overwritten():
                connections = [*self._retired, *reversed(connections)]
            for connection in connections:
                if connection is not None:
                    with suppress(sqlite3.Error):
                        await connection.close()

    async def read(self, sql: str, parameters: Sequence[Any] = ()) -> Rows:
        with explained(self.path):
            if not self._writing.locked() and self._is_overwritten():
                async with self._writing:
                    await self._leave_if_overwritten()
            return list(await self._reader.execute_fetchall(sql, parameters))

    async def search(self, sql: str, parameters: Sequence[Any] = ()) -> Rows:
        """A read that may be slow. It has its own connection, and cancelling it stops the query."""
        async with self._searching:
            with explained(self.path):
                if self._reader is self._writer or self.lost:  # a new connection may not find these files
                    return await self.read(sql, parameters)
                self._searcher = self._searcher or await _connect(self.path, "mode=ro")
                # `interrupt` would be lost if the query's thread had not started it yet.
                abandoned = threading.Event()
                await self._searcher.set_progress_handler(abandoned.is_set, _STEPS_BETWEEN_CHECKS)
                try:
                    return list(await self._searcher.execute_fetchall(sql, parameters))
                finally:
                    abandoned.set()

    @asynccontextmanager
    async def transaction(self, wait: StoreWait | None = None) -> AsyncIterator[aiosqlite.Connection]:
        with explained(self.path):
            with (wait or self.wait).lasting(self.path) as check:
                while not await self._begin():
                    check()
            try:
                yield self._writer
                await self._writer.commit()
                if self._standby:
                    await self._standby.renew(self._writer)
            except BaseException:
                await self._writer.rollback()
                raise
            finally:
                self._writing.release()

    async def let_others_write(self) -> None:
        """Call it between the transactions of a long job, since SQLite keeps no queue of waiting writers."""
        await asyncio.sleep(_GAP_SECONDS)

    async def _begin(self) -> bool:
        """Try to begin. `_writing` stays held only on success, so each waiting write can be ended by itself."""
        await self._writing.acquire()
        try:
            await self._leave_the_path()
            await self._leave_if_overwritten()
            if not self._checked:
                await _refuse_damage(self._writer, self.path)
                self._checked = True
            # A deferred transaction fails at once when another process writes first.
            await self._writer.execute_fetchall("BEGIN IMMEDIATE")
        except BaseException as error:
            try:
                await self._writer.rollback()
            finally:
                self._writing.release()
            if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True

    async def _leave_the_path(self) -> None:
        """If only the main file went, unlink our log, which SQLite would apply to a database put in its place."""
        if not self._files:
            return
        is_overwritten = self._is_overwritten()
        if is_overwritten or _identity(self.path) != self._files[self.path]:
            for file in _files_of(self.path)[1:]:
                if _identity(file) == self._files[file]:
                    with suppress(sqlite3.Error, OSError):
                        if not is_overwritten:  # It completes a moved file.
                            await self._writer.execute_fetchall("PRAGMA wal_checkpoint")
                        file.unlink()

    def _is_overwritten(self) -> bool:
        return self._standby is not None and self._standby.is_overwritten()

    async def _leave_if_overwritten(self) -> None:
        """Go on in a database that is rebuilt from the standby. The caller holds `_writing`."""
        if self._rebuilt or self._standby is None or not self._standby.is_overwritten():
            return
        await self._leave_the_path()
        place = _locks_folder(self.path) / f"rebuilt-{uuid4().hex[:8]}.db"
        make_private(place.parent)
        if not self._standby.rebuild(place):
            raise StoreError(
                f"{self.path} was overwritten while it was open, and this locac has no copy of what it held. "
                "The new file was left as it is. Start locac again to use it."
            )
        self._retired += [self._writer, self._reader]
        self._writer = await _connect(place)
        await self._writer.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
        self._reader = await _connect_to_read(place, "mode=ro")
        self._rebuilt = place


def _locks_folder(path: Path) -> Path:
    return Path(f"{path}-locks")


def _files_of(path: Path) -> list[Path]:
    return [path, Path(f"{path}-wal"), Path(f"{path}-shm")]


def _identity(file: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _is_hot(path: Path) -> bool:
    """Whether a part of the database may be in a log beside it."""
    return any(Path(f"{path}{end}").exists() for end in ("-wal", "-journal"))


def _ways_to_read(path: Path) -> list[str]:
    """The first needs room for SQLite's shared memory. The second keeps that private. The last ignores the log."""
    ways = ["mode=ro", "mode=ro&readonly_shm=1"]
    if _is_hot(path):
        return ways
    return [*ways, "immutable=1"] if _is_writable(path) else ["immutable=1"]


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222) and os.access(path.parent, os.W_OK)


def _require_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StoreError(
            f"locac needs SQLite {OLDEST_SQLITE[0]}.{OLDEST_SQLITE[1]} or newer, and this Python has "
            f"{sqlite3.sqlite_version}. Upgrade the system's SQLite, or install locac with a newer Python."
        )


async def _connect_to_read(path: Path, options: str) -> aiosqlite.Connection:
    """The first read opens the log, so later ones work even if the files are deleted. None needs the disk."""
    connection = await _connect(path, options)
    try:
        await connection.executescript("PRAGMA temp_store=MEMORY; SELECT 1 FROM sessions LIMIT 1")
    except BaseException:
        await connection.close()
        raise
    return connection


async def _migrated_in_memory(source: aiosqlite.Connection, version: int) -> aiosqlite.Connection:
    copy = await aiosqlite.connect(":memory:", isolation_level=None, check_same_thread=False)
    try:
        await source.backup(copy)
        await migrate(copy, version)
    except BaseException:
        await copy.close()
        raise
    return copy


async def _connect(path: Path, options: str = "mode=rw") -> aiosqlite.Connection:
    return await aiosqlite.connect(
        f"{path.as_uri()}?{options}", uri=True, isolation_level=None, timeout=_BUSY_SECONDS
    )


async def _refuse_damage(connection: aiosqlite.Connection, path: Path) -> None:
    """Refuse to write to a damaged store, since that could overwrite salvageable data."""
    [(size,)] = await connection.execute_fetchall(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    )
    if size <= CHECKED_BYTES:
        [(found,)] = await connection.execute_fetchall("PRAGMA quick_check(1)")
        if found != "ok":
            raise StoreError(damaged(path, found.splitlines()[-1]))


class _Header(NamedTuple):
    owner: int
    version: int
    tables: int


async def _read_header(path: Path, options: str) -> _Header:
    if not options:
        options = "mode=ro" if _is_hot(path) else "immutable=1"
    connection = await _connect(path, options)
    try:
        [row] = await connection.execute_fetchall(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        return _Header(*row)
    except sqlite3.OperationalError as error:
        # Only a kill during the switch to WAL leaves our file with a journal, and it is empty then.
        if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK or path.stat().st_size > 4096:
            raise
        return _Header(owner=0, version=0, tables=0)
    finally:
        await connection.close()


async def _inspect(path: Path, options: str = "") -> int:
    """Return the format version without modifying the file, which may not be ours."""
    if not path.exists():
        # A process may still be using these for a deleted database, and sharing them would damage both.
        for leftover in _files_of(path)[1:]:
            leftover.unlink(missing_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        return 0
    if not path.is_file():
        raise StoreError(f"{path} is not a file. Give --db the path of a database.")
    if not os.access(path, os.R_OK):
        raise StoreError(f"You may not read the database {path}. Check its owner and permissions.")
    if path.stat().st_size == 1:  # SQLite takes such a file for an empty one, and would overwrite it
        raise StoreError(not_a_database(path))
    owner, version, tables = await _read_header(path, options)
    if owner != APPLICATION_ID and (owner or version or tables):
        raise StoreError(
            f"{path} is another program's database. It was left as it is; use another with --db."
        )
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} was written by a newer locac (format {version}; this one reads up to {len(MIGRATIONS)}). "
            "It was left as it is; upgrade locac to open it."
        )
    return version
