"""Connections to one SQLite file: durable transactions, and reads that never wait for them."""

import asyncio
import os
import sqlite3
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import aiosqlite

from locac_tui.store.errors import StoreError, damaged, explained, not_a_database, read_only
from locac_tui.store.migrations import APPLICATION_ID, MIGRATIONS, migrate
from locac_tui.system.folders import make_private
from locac_tui.system.locks import folder_lock

Rows = list[Any]
_BUSY_SECONDS = 60
_STEPS_BETWEEN_CHECKS = 100_000  # of SQLite's instructions: a few milliseconds
CHECKED_BYTES = 8_000_000  # larger stores take too long to check on opening


class Database:
    def __init__(self, path: Path, writer: aiosqlite.Connection, reader: aiosqlite.Connection) -> None:
        self.path = path
        self._writer, self._reader = writer, reader
        self._searcher: aiosqlite.Connection | None = None
        self._writing, self._searching = asyncio.Lock(), asyncio.Lock()
        self._checked = False

    @classmethod
    async def open(cls, path: Path) -> "Database":
        make_private(path.parent)
        with explained(path):
            # Switching to WAL ignores the busy timeout, so processes take turns here.
            async with folder_lock(path.parent):
                version = await _inspect(path)
                if not (
                    os.access(path, os.W_OK)
                    and path.stat().st_mode & 0o222
                    and os.access(path.parent, os.W_OK)
                ):
                    raise StoreError(read_only(path))
                writer = await _connect(path)
                try:
                    await writer.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
                    await writer.execute_fetchall("PRAGMA journal_mode=WAL")
                    if 0 < version < len(MIGRATIONS):
                        await _refuse_damage(writer, path)
                    await migrate(writer, version)
                    await writer.execute_fetchall("SELECT 1 FROM sessions LIMIT 1")
                    return cls(path, writer, await _connect(path))
                except BaseException:
                    await writer.close()
                    raise

    @classmethod
    async def open_to_read(cls, path: Path) -> "Database":
        """Open read-only, without locking or migrating."""
        with explained(path):
            if not path.exists() or await _inspect(path) < len(MIGRATIONS):
                raise StoreError(
                    f"There is no store of today's format at {path}. Run `locac sessions` on it first."
                )
            connection = await _connect(path, "mode=ro")
            return cls(path, connection, connection)

    async def close(self) -> None:
        async with self._writing:
            for connection in (self._searcher, self._reader, self._writer):
                if connection is not None:
                    with suppress(sqlite3.Error):
                        await connection.close()

    async def read(self, sql: str, parameters: Sequence[Any] = ()) -> Rows:
        with explained(self.path):
            return list(await self._reader.execute_fetchall(sql, parameters))

    async def search(self, sql: str, parameters: Sequence[Any] = ()) -> Rows:
        """A read that may be slow. It has its own connection, and cancelling it stops the query."""
        async with self._searching:
            with explained(self.path):
                self._searcher = self._searcher or await _connect(self.path, "mode=ro")
                # `interrupt` would be lost if the query's thread had not started it yet.
                abandoned = threading.Event()
                await self._searcher.set_progress_handler(abandoned.is_set, _STEPS_BETWEEN_CHECKS)
                try:
                    return list(await self._searcher.execute_fetchall(sql, parameters))
                finally:
                    abandoned.set()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[aiosqlite.Connection]:
        async with self._writing:
            with explained(self.path):
                if not self._checked:
                    await _refuse_damage(self._writer, self.path)
                    self._checked = True
                try:
                    # A deferred transaction fails at once when another process writes first.
                    await self._writer.execute_fetchall("BEGIN IMMEDIATE")
                    yield self._writer
                    await self._writer.commit()
                except BaseException:
                    await self._writer.rollback()
                    raise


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


async def _inspect(path: Path) -> int:
    """Return the format version without modifying the file, which may not be ours."""
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        return 0
    if not path.is_file():
        raise StoreError(f"{path} is not a file. Give --db the path of a database.")
    if not os.access(path, os.R_OK):
        raise StoreError(f"You may not read the database {path}. Check its owner and permissions.")
    if path.stat().st_size == 1:  # SQLite takes such a file for an empty one, and would overwrite it
        raise StoreError(not_a_database(path))
    hot = any(Path(f"{path}{end}").exists() for end in ("-wal", "-journal"))
    connection = await _connect(path, "mode=ro" if hot else "immutable=1")
    try:
        [(owner, version, tables)] = await connection.execute_fetchall(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
    except sqlite3.OperationalError as error:
        # Only a kill during the switch to WAL leaves our file with a journal, and it is empty then.
        if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK or path.stat().st_size > 4096:
            raise
        owner = version = tables = 0
    finally:
        await connection.close()
    if owner != APPLICATION_ID and (owner or version or tables):
        raise StoreError(
            f"{path} is another program's database. It was left as it is; use another with --db."
        )
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} was written by a newer locac (format {version}; this one reads up to {len(MIGRATIONS)}). "
            "It was left as it is; upgrade locac to open it."
        )
    return int(version)
