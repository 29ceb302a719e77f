"""Stops work only at safe points, so that no write is left half done."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


class Stopped(Exception):
    pass


class Stopper:
    def __init__(self) -> None:
        self.requested = False
        self.reason = ""
        self._guarded: set[asyncio.Future[object]] = set()

    def stop(self, reason: str = "stopped by the auditor") -> None:
        if not self.requested:  # a second cancellation would cut the first one's clean-up short
            self.requested = True
            self.reason = reason
            for task in self._guarded:
                task.cancel()

    def check(self) -> None:
        if self.requested:
            raise Stopped

    async def guard(self, work: Awaitable[T]) -> T:
        """Await `work`. A stop cancels it, waits for its clean-up, and raises `Stopped`."""
        task = asyncio.ensure_future(work)
        self._guarded.add(task)  # type: ignore[arg-type]
        if self.requested:
            task.cancel()
        try:
            return await task
        except asyncio.CancelledError:
            current = asyncio.current_task()
            if self.requested and current is not None and not current.cancelling():
                raise Stopped from None
            raise
        finally:
            self._guarded.discard(task)
