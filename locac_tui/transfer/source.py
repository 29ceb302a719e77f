"""Reads the lines of a JSONL file in bounded memory."""

import asyncio
import io
import json
import os
import select
import stat
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.paths import escape_name
from locac_tui.core.text import valid_unicode
from locac_tui.transfer.records import Record

MAX_LINE = 32_000_000  # characters; the API takes no larger request
MAX_PIPED = 4 * 2**30  # bytes
PIPE_PATIENCE = 10.0  # seconds of silence
MAX_REMARKS = 100

_POLL_SECONDS = 0.1
_PADDING = " \t\n\f\0\x1a\xa0\ufeff"  # a crash can leave zeros, and joined files leave byte order marks
_parse = json.JSONDecoder(strict=False).decode


class SourceLine(Struct, frozen=True):
    number: int
    record: Record  # empty if the line is damaged
    problem: str = ""
    digest: int = 0  # equal for identical lines

    @property
    def type(self) -> str:
        return kind.strip().lower() if isinstance(kind := self.record.get("type"), str) else ""

    @property
    def is_stray_message(self) -> bool:
        """Whether this may be a message with a mistyped `type`, which must be reported rather than ignored."""
        return self.type not in ("message", "inbox") and "role" in self.record and "content" in self.record


class Remarks(Struct):
    """Line numbers with a reason each: the first few, and how many there were."""

    first: list[tuple[int, str]] = []
    total: int = 0

    def add(self, number: int, reason: str) -> None:
        self.total += 1
        if len(self.first) < MAX_REMARKS:
            self.first.append((number, reason))


class SourceFile:
    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file = file
        self.name = escape_name(os.fspath(path))
        self.size = os.fstat(file.fileno()).st_size

    @property
    def done(self) -> int:
        return min(self._file.tell(), self.size)

    def lines(self) -> Iterator[SourceLine]:
        """Yield each non-blank line, from the start."""
        try:
            self._file.seek(0)
            start = os.pread(self._file.fileno(), 16, 0)
            encoding = json.detect_encoding(start) if any(start) else "utf-8"  # a crash can leave zeros
            errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
            # The wrapper gets a descriptor that it cannot close, as `done` is read after the last line.
            with open(self._file.fileno(), encoding=encoding, errors=errors, closefd=False) as text:
                for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
                    if len(line) > MAX_LINE and not line.endswith("\n"):
                        raise LocacError(
                            f"Line {number:,} of {self.name} is longer than {MAX_LINE:,} characters, the most "
                            "that locac imports. Nothing was stored; remove or shorten that line."
                        )
                    if line := line.strip(_PADDING):
                        yield _parse_line(number, line)
        except OSError as error:
            raise _read_error(self.name, error) from None


@asynccontextmanager
async def opened(path: Path) -> AsyncIterator[SourceFile]:
    """Open a file. A pipe is copied first, so that it can be read twice."""
    name = escape_name(os.fspath(path))
    with ExitStack() as stack:
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
            stack.callback(os.close, descriptor)
            mode = os.fstat(descriptor).st_mode
            if stat.S_ISFIFO(mode):
                with tempfile.TemporaryFile() as copy:
                    await _copy_pipe(descriptor, copy, name)
                    copy.seek(0)
                    descriptor = os.dup(copy.fileno())
                    stack.callback(os.close, descriptor)
            elif not stat.S_ISREG(mode):
                what = "a folder" if stat.S_ISDIR(mode) else "a terminal or a device"
                raise LocacError(f"{name} is {what}. Give the path of a .jsonl file.")
        except OSError as error:
            raise _read_error(name, error) from None
        yield SourceFile(io.FileIO(descriptor, closefd=False), path)


async def _copy_pipe(descriptor: int, copy: BinaryIO, name: str) -> None:
    silence = 0.0
    while silence < PIPE_PATIENCE:
        ready, _, _ = await asyncio.to_thread(select.select, [descriptor], [], [], _POLL_SECONDS)
        if not ready:
            silence += _POLL_SECONDS
        elif chunk := os.read(descriptor, 2**20):
            silence = 0.0
            if copy.tell() + len(chunk) > MAX_PIPED:
                raise LocacError(f"{name} gave more than {MAX_PIPED >> 30} GiB. Save it as a file first.")
            copy.write(chunk)
        else:
            return
    raise LocacError(
        f"{name} is a pipe that gave nothing for {PIPE_PATIENCE:g} seconds. Save the session as a file first."
    )


def _parse_line(number: int, line: str) -> SourceLine:
    text = valid_unicode(line)
    try:
        record = _parse(text)
    except RecursionError:
        return SourceLine(number, {}, "it is nested too deeply")
    except json.JSONDecodeError:
        return SourceLine(number, {}, "it is not valid JSON")
    except ValueError:
        return SourceLine(number, {}, "it holds a number that is too long")
    if not isinstance(record, dict) or not isinstance(record.get("type"), str):
        what = "a JSON array, not one record" if isinstance(record, list) else "not an object with a `type`"
        return SourceLine(number, {}, f"it is {what}")
    problem = "" if text == line else "bytes that are not UTF-8 were replaced"
    return SourceLine(number, record, problem, hash(text))


def _read_error(name: str, error: OSError) -> LocacError:
    return LocacError(f"Cannot read {name}: {reason_of(error)}.")
