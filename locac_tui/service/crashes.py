"""Logs locac's own crashes. It records locations but no values, which could be secrets."""

import logging
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from locac_tui import __version__
from locac_tui.config.locations import log_folder
from locac_tui.core.clock import now
from locac_tui.core.errors import LocacError
from locac_tui.system.folders import make_private

MAX_LOG_BYTES = 1_000_000


def log_file() -> Path:
    return log_folder() / "errors.log"


def log_crash(error: BaseException) -> Path | None:
    """Return the log's path, or None if it cannot be written."""
    lines = [f"{now()} locac {__version__}, Python {sys.version.split()[0]}, {sys.platform}\n"]
    cause: BaseException | None = error
    for _ in range(10):
        if cause is not None:
            # An exception's message may quote a key, a prompt or the target's code, so only its type is kept.
            lines += [
                f"{type(cause).__module__}.{type(cause).__qualname__}\n",
                *traceback.format_tb(cause.__traceback__),
            ]
            cause = cause.__cause__ or cause.__context__
    with suppress(OSError, LocacError):
        make_private(log_folder())
        path = log_file()
        if path.exists() and path.stat().st_size > MAX_LOG_BYTES:
            path.replace(path.with_suffix(".old"))
        with open(
            os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "w", errors="replace"
        ) as file:
            file.write("".join(lines) + "\n")
        return path
    return None


def crash_in_words(error: BaseException, resume: str = "locac -c", unsaved: str = "") -> str:
    path = log_crash(error)
    where = f" The details are in {path}." if path else ""
    fault = f"A fault in locac stopped it ({type(error).__name__}).{where}"
    return f"{fault}\n" + (unsaved or f"All that was shown is stored. Resume with: {resume}")


class _CrashHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            log_crash(record.exc_info[1])


def keep_logs_off_the_terminal() -> None:
    for name in ("locac", "asyncio", "aiosqlite"):
        logger = logging.getLogger(name)
        logger.handlers = [_CrashHandler()]
        logger.propagate = False
