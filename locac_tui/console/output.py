"""Plain-text output, with terminal control characters escaped."""

import errno
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.text import visible


class ReaderGone(Exception):
    """Standard output was closed, as `head` does."""


def write(text: str) -> None:
    """Write already escaped `text` to stdout, as UTF-8 whatever the locale."""
    try:
        _write(sys.stdout, text)
    except OSError as error:
        _silence(sys.stdout)
        if error.errno in (errno.EPIPE, errno.EIO):
            raise ReaderGone from None
        raise LocacError(f"Cannot write the output: {reason_of(error)}.") from None


def show(text: str) -> None:
    write(visible(text.replace("\r\n", "\n")) + "\n")


def say(text: str, end: str = "\n") -> None:
    """Write to stderr. A closed stderr does not stop the work."""
    try:
        _write(sys.stderr, visible(text) + end)
    except OSError:
        _silence(sys.stderr)


def show_progress(done: int, size: int) -> None:
    """Show how much of a file has been read, on a terminal only."""
    if size > 1_000_000 and can_draw(sys.stderr):
        say("", f"\rimporting: {100 * done // size}%" if done < size else "\r\x1b[K")


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def is_terminal(*streams: TextIO | None) -> bool:
    return all(stream is not None and stream.isatty() for stream in streams)


def can_draw(*streams: TextIO | None) -> bool:
    """Whether they are a terminal that can move its cursor."""
    return is_terminal(*streams) and os.environ.get("TERM") not in ("dumb", "unknown")


def _write(stream: TextIO | None, text: str) -> None:
    if stream is not None:
        stream.buffer.write(text.encode(errors="replace"))
        stream.buffer.flush()


def _silence(stream: TextIO) -> None:
    """Discard further output, or Python would report the same error on exit."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
