"""Imports the SDK, which takes seconds, without holding up the screen or the exit."""

import asyncio
import gc
import logging
import sys
import threading
import warnings
from concurrent.futures import Future
from typing import TYPE_CHECKING

from locac_tui.domain.errors import reason_of
from locac_tui.domain.model import ProviderError

if TYPE_CHECKING:
    from locac_tui.provider.connection import Connection

LIBRARIES = ("anthropic", "httpx2", "httpcore2", "opentelemetry", "pydantic")


class Loader:
    def __init__(self, stall_seconds: float) -> None:
        self._stall_seconds = stall_seconds
        self._future: Future[Connection] | None = None

    async def connection(self) -> "Connection":
        # A failure is not kept: a profile may have been written or mended since.
        if self._future is None or (self._future.done() and self._future.exception()):
            self._future = Future()
            self._future.set_running_or_notify_cancel()  # from here on, no waiter can cancel it for the rest
            threading.Thread(target=self._load, args=(self._future,), name="load-sdk", daemon=True).start()
        return self._future.result() if self._future.done() else await asyncio.wrap_future(self._future)

    async def close(self) -> None:
        """Does not wait for an import: a client that has sent nothing holds no socket."""
        future, self._future = self._future, None
        if future is not None and future.done() and not future.exception():
            await future.result().close()

    def _load(self, future: "Future[Connection]") -> None:
        try:
            future.set_result(_connect(self._stall_seconds))
        except ProviderError as error:
            future.set_exception(error)
        except Exception as error:
            message = f"The anthropic package could not be loaded: {reason_of(error)}. Reinstall locac."
            future.set_exception(ProviderError(message))


def _connect(stall_seconds: float) -> "Connection":
    # Each full collection during the import would stop the screen for a tenth of a second,
    # and freezing keeps the SDK's objects out of every later one.
    pause_collector = "anthropic" not in sys.modules and gc.isenabled()
    if pause_collector:
        gc.disable()
    try:
        _silence_libraries()
        from locac_tui.provider.connection import Connection

        return Connection(stall_seconds)
    finally:
        if pause_collector:
            gc.freeze()
            gc.enable()


def _silence_libraries() -> None:
    """Whatever they printed would land in the middle of the screen."""
    for name in LIBRARIES:
        logger = logging.getLogger(name)
        logger.handlers = [logging.NullHandler()]
        logger.propagate = False
    warnings.filterwarnings("ignore", module=rf"({'|'.join(LIBRARIES)}|locac_tui\.provider)(\.|$)")
