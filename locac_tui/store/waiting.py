"""The wait for a store that another program is writing to: it is shown, and the auditor can end it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from locac_tui.core.updates import WAITING_FOR_STORE
from locac_tui.store.errors import StoreError

QUIET_SECONDS = 0.5  # a shorter wait is not shown
GRACE_SECONDS = 2.0  # a stopped run has its last writes to make, so a short wait goes on after a stop
PATIENCE_MINUTES = 5


class StoreWait:
    def __init__(self, show: Callable[[str], None] = lambda _: None) -> None:
        self.stopped = False
        self._show = show
        self._shown: set[object] = set()

    @property
    def shown(self) -> bool:
        return bool(self._shown)

    @contextmanager
    def lasting(self, path: Path) -> Iterator[Callable[[], None]]:
        """Yield a function to call after each failed try. It raises when the wait is to end."""
        began = time.monotonic()
        key = object()

        def check() -> None:
            waited = time.monotonic() - began
            if self.stopped and waited >= GRACE_SECONDS:
                raise StoreError(f"Stopped waiting for {path}, which another program keeps locked.")
            if waited >= PATIENCE_MINUTES * 60:
                raise StoreError(
                    f"Another program has kept {path} locked for {PATIENCE_MINUTES} minutes. "
                    "Try again when it is done."
                )
            if waited >= QUIET_SECONDS and key not in self._shown:
                self._shown.add(key)
                self._show(WAITING_FOR_STORE)

        try:
            yield check
        finally:
            if key in self._shown:
                self._shown.remove(key)
                self._show(WAITING_FOR_STORE if self._shown else "")
