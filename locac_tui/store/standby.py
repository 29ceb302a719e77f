"""Notices a database file that is overwritten in place, as by `cp backup.db sessions.db`, and rebuilds what it held.

In WAL mode only a checkpoint writes the main file, and each checkpoint shows in the log's index. So a write that does
not show there is another program's. The log holds whole pages, so a copy of the database that was taken since the log
last started afresh, with the log laid over it, is the database as it was last committed.
"""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import aiosqlite
from msgspec import Struct

MAX_STANDBY_BYTES = 256 * 2**20

# These offsets are from https://sqlite.org/walformat.html.
_SALT = slice(32, 40)
_FRAMES_CHECKPOINTED = slice(96, 100)
_FRAMES_ATTEMPTED = slice(128, 132)
_INDEX_HEADER_BYTES = 136
_DEFAULT_LOG_PAGES = 1_000


class _Checkpoints(Struct, frozen=True):
    salt: bytes  # It changes when the log starts afresh.
    done: bytes
    attempted: bytes


class Standby:
    """It must be closed before the database's connections are."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._index = _descriptor_of(Path(f"{path}-shm"))
        # Another locac may unlink the log before this one needs it. SQLite holds no lock on that file.
        self._log = None if self._index is None else open(f"{path}-wal", "rb")  # noqa: SIM115
        self._checkpoints = self._read_checkpoints()
        self._file = os.stat(path)
        self._overwritten = False
        self._copy: sqlite3.Connection | None = None
        self._salt_of_copy = b""

    async def settle(self, writer: aiosqlite.Connection) -> None:
        """After a crash a checkpoint seems to be under way, and any write would pass for it."""
        if self._checkpoints.done != self._checkpoints.attempted:
            with suppress(sqlite3.Error):
                await writer.execute_fetchall("PRAGMA wal_checkpoint")
            self.is_overwritten()

    def is_overwritten(self) -> bool:
        if self._overwritten or self._index is None:
            return self._overwritten
        before = self._read_checkpoints()
        try:
            file = os.stat(self._path)
        except OSError:
            return False
        if not os.path.samestat(file, self._file):
            return False  # The file that SQLite has open is unharmed.
        after = self._read_checkpoints()
        was_written = (file.st_mtime_ns, file.st_size) != (self._file.st_mtime_ns, self._file.st_size)
        was_idle = after == self._checkpoints and after.done == after.attempted
        self._overwritten = was_written and was_idle
        self._checkpoints = before
        self._file = file
        return self._overwritten

    async def renew(self, writer: aiosqlite.Connection) -> None:
        """Call it after each commit. It copies the database if the log has started afresh."""
        salt = self._read_checkpoints().salt
        if self.is_overwritten() or salt == self._salt_of_copy:
            return
        self._drop_copy()
        self._salt_of_copy = salt
        if self._file.st_size > MAX_STANDBY_BYTES:
            return
        # With no name, SQLite makes a temporary file that not even a kill leaves behind.
        copy = sqlite3.connect("", check_same_thread=False)
        with suppress(sqlite3.Error):  # The disk may have no room for it.
            await writer.backup(copy)
            self._copy = copy
            # A larger database gets a longer log, so that copying stays in proportion to what is written.
            [(pages,)] = await writer.execute_fetchall("PRAGMA page_count")
            await writer.execute_fetchall(
                f"PRAGMA wal_autocheckpoint = {max(_DEFAULT_LOG_PAGES, pages // 4)}"
            )

    def rebuild(self, place: Path) -> bool:
        """Write the database as it was last committed, and return whether that was possible."""
        if self._copy is None or self._log is None or self._read_checkpoints().salt != self._salt_of_copy:
            return False
        place.touch(0o600)
        with closing(sqlite3.connect(place)) as rebuilt:
            self._copy.backup(rebuilt)
        with open(f"{place}-wal", "wb") as log:
            self._log.seek(0)
            shutil.copyfileobj(self._log, log)
        return True

    def close(self) -> None:
        self._index = None
        if self._log is not None:
            self._log.close()
        self._drop_copy()

    def _drop_copy(self) -> None:
        if self._copy is not None:
            self._copy.close()
            self._copy = None

    def _read_checkpoints(self) -> _Checkpoints:
        header = b"" if self._index is None else os.pread(self._index, _INDEX_HEADER_BYTES, 0)
        return _Checkpoints(header[_SALT], header[_FRAMES_CHECKPOINTED], header[_FRAMES_ATTEMPTED])


def _descriptor_of(file: Path) -> int | None:
    """SQLite's own descriptor of a file. Closing one of ours would drop the locks that SQLite holds on it."""
    with suppress(OSError):
        wanted = os.stat(file)
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                if os.path.samestat(os.fstat(descriptor), wanted):
                    return descriptor
    return None
