"""Connections to one SQLite file: durable transactions, and reads that never wait for them."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import aiosqlite

from locac_tui.config.locations import make_private
from locac_tui.store.errors import StoreError, explained, read_only
from locac_tui.store.locks import folder_lock
from locac_tui.store.migrations import APPLICATION_ID, MIGRATIONS, migrate

Rows = list[Any]
_BUSY_SECONDS = 60


class Database:
    def __init__(self, path: Path, writer: aiosqlite.Connection, reader: aiosqlite.Connection) -> None:
        self.path = path
        self._writer, self._reader = writer, reader
        self._searcher: aiosqlite.Connection | None = None
        self._writing, self._searching = asyncio.Lock(), asyncio.Lock()

    @classmethod
    async def open(cls, path: Path) -> "Database":
        make_private(path.parent)
        with explained(path):
            # Switching to WAL ignores the busy timeout, so processes take turns here.
            async with folder_lock(path.parent):
                version = await _inspect(path)
                writer = await _connect(path)
                try:
                    await writer.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
                    await writer.execute_fetchall("PRAGMA journal_mode=WAL")
                    await migrate(writer, version)
                    await writer.execute_fetchall("SELECT 1 FROM sessions LIMIT 1")
                    return cls(path, writer, await _connect(path))
                except BaseException:
                    await writer.close()
                    raise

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
                self._searcher = self._searcher or await _connect(self.path)
                try:
                    return list(await self._searcher.execute_fetchall(sql, parameters))
                except asyncio.CancelledError:
                    await self._searcher.interrupt()
                    with suppress(sqlite3.Error):  # let the interrupt land before the next query starts
                        await self._searcher.execute_fetchall("SELECT 1")
                    raise

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[aiosqlite.Connection]:
        async with self._writing:
            with explained(self.path):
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


async def _inspect(path: Path) -> int:
    """The file's format version, found without changing a byte of a file that may not be ours."""
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        return 0
    if not path.is_file():
        raise StoreError(f"{path} is not a file. Give --db the path of a database.")
    if not os.access(path, os.R_OK):
        raise StoreError(f"You may not read the database {path}. Check its owner and permissions.")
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
    if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222 and os.access(path.parent, os.W_OK)):
        raise StoreError(read_only(path))
    return int(version)
