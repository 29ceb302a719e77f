"""File locks. The kernel frees each one when its process dies, so none goes stale."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from locac_tui.core.errors import LocacError
from locac_tui.system.folders import make_private

_POLL_SECONDS = 0.01
_FOLDER_PATIENCE = 300.0  # another process may be migrating a large store
_PROBE_PATIENCE = 0.15  # `is_held` takes the lock for an instant, which must not look like a holder


async def _take(descriptor: int, kind: int, patience: float) -> bool:
    for _ in range(int(patience / _POLL_SECONDS) + 1):
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            await asyncio.sleep(_POLL_SECONDS)
        else:
            return True
    return False


@asynccontextmanager
async def folder_lock(folder: Path) -> AsyncIterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not await _take(descriptor, fcntl.LOCK_EX, _FOLDER_PATIENCE):
            raise LocacError(f"Another program keeps {folder} locked. Try again when it is done.")
        yield
    finally:
        os.close(descriptor)


class FileLock:
    """A lock on a file, which its sole holder removes on leaving. A lock on a removed file counts for nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._shared = False

    async def acquire(self, *, shared: bool = False, patience: float = _PROBE_PATIENCE) -> bool:
        self._shared = shared
        while self._descriptor is None:
            make_private(self._path.parent)
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            try:
                if not await _take(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX, patience):
                    return False
                if _is_at(descriptor, self._path):
                    self._descriptor = descriptor
                    _sign(descriptor)
            finally:
                if self._descriptor != descriptor:
                    os.close(descriptor)
        return True

    def close(self) -> None:
        if self._descriptor is None:
            return
        if not self._shared:
            _remove_held(self._descriptor, self._path)
        os.close(self._descriptor)
        self._descriptor = None

    def is_held(self) -> bool:
        try:
            descriptor = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError:
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False

    def holder(self) -> str:
        with suppress(OSError), self._path.open("rb") as file:
            if signature := file.read(100).decode(errors="replace").strip():
                return f"another locac ({signature})"
        return "another locac"


def remove_free_locks(folder: Path) -> None:
    """Remove the lock files that nobody holds, as a kill leaves them. A file with a suffix is no lock."""
    with suppress(OSError):
        for path in folder.iterdir():
            if not path.suffix:
                _remove_if_free(path)


def _remove_if_free(path: Path) -> None:
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove_held(descriptor, path)
        finally:
            os.close(descriptor)


def _remove_held(descriptor: int, path: Path) -> None:
    with suppress(OSError):
        if _is_at(descriptor, path):
            path.unlink()


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.lstat(path))
    except FileNotFoundError:
        return False


def _sign(descriptor: int) -> None:
    terminal = f" on {os.ttyname(0)}" if os.isatty(0) else ""
    with suppress(OSError):  # on a full disk the lock still works
        os.pwrite(descriptor, f"process {os.getpid()}{terminal}".ljust(100).encode(), 0)
