import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from locac_tui.core.errors import LocacError, reason_of


class StoreError(LocacError):
    pass


class SessionHeld(LocacError):
    """Another process is this session's writer."""


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(_explain(path, error)) from error
    except OSError as error:
        raise StoreError(f"Cannot use the database {path}: {reason_of(error)}.") from error


def read_only(path: Path) -> str:
    return f"The database {path} is read-only. Make it and its folder writable, or copy it and use --db."


def not_a_database(path: Path) -> str:
    return f"{path} is not a database, or its start is damaged. It was left as it is; use another with --db."


def damaged(path: Path, how: str) -> str:
    return (
        f"The database {path} is damaged ({how}). Restore it from a backup, salvage it with "
        "`sqlite3 FILE .recover`, or use another with --db."
    )


def _explain(path: Path, error: sqlite3.Error) -> str:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_NOTADB:
            return not_a_database(path)
        case sqlite3.SQLITE_CORRUPT:
            return damaged(path, str(error))
        case sqlite3.SQLITE_READONLY:
            return read_only(path)
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            return f"Cannot write to {path} ({error}). Free some disk space; all that was shown is stored."
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return f"Another program keeps {path} locked. Try again when it is done."
    if missing := re.match(r"no such (?:module|function|table): (fts5|json)", str(error)):
        return f"locac needs SQLite's {missing[1].upper()} extension, and this Python's SQLite was built without it."
    return f"Cannot use the database {path}: {error}."
