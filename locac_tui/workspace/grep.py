"""Searching the target. The search runs in a child process, which can be stopped whatever the pattern."""

import asyncio
import contextlib
import json
import math
import os
import signal
import sys
import threading
from pathlib import Path

from msgspec import Struct

from locac_tui.domain.errors import LocacError, reason_of
from locac_tui.domain.paths import escape_name
from locac_tui.workspace.descriptors import MAX_FILE_BYTES
from locac_tui.workspace.target import Target
from locac_tui.workspace.walk import walk

MAX_PATTERN_CHARS = 2_000

# Isolated and without site packages, the child can import only the standard library and locac.
_START = "import sys; sys.path.append(sys.argv[1]); from locac_tui.workspace.searcher import main; main()"
_CHILD = (sys.executable, "-I", "-S", "-c", _START, str(Path(__file__).parents[2]))


class LineMatch(Struct, frozen=True):
    path: str
    line: int
    text: str


class GrepResult(Struct):
    """Matches by path and line, then the paths that were not searched, as far as the search got."""

    matches: list[LineMatch] = []
    more: bool = False  # there are matches past the limit
    timed_out: bool = False  # as a whole, or on the files in `too_slow`
    truncated: bool = False  # the target has more entries than a walk takes
    searched: int = 0  # the files in scope
    binary: list[str] = []
    too_large: list[str] = []
    too_slow: list[str] = []
    unreadable: list[str] = []
    skipped: list[str] = []
    excluded: list[str] = []


async def grep(
    target: Target, pattern: str, path: str = ".", glob: str = "", *, limit: int = 200, timeout_s: float = 20
) -> GrepResult:
    """The lines that match `pattern`. At the time limit, those found so far."""
    if not pattern:
        raise LocacError("The pattern is empty. Give a regular expression to search for.")
    if len(pattern) > MAX_PATTERN_CHARS:
        raise LocacError(f"A pattern can have at most {MAX_PATTERN_CHARS:,} characters. Split the search.")
    if "\n" in pattern:
        raise LocacError("The pattern holds a line break, but lines are matched one by one. Search for one.")
    result, stop = GrepResult(), threading.Event()
    request = {"pattern": pattern, "limit": max(limit, 0), "seconds": math.ceil(timeout_s) + 2}
    try:
        async with asyncio.timeout(timeout_s):
            result, job = await asyncio.to_thread(_prepare, target, path, glob, request, stop)
            await _run(job, result)
    except TimeoutError:
        result.timed_out = True
    finally:
        stop.set()
    return result


def find_ripgrep(target: Target) -> str | None:
    """Never one that the target could have supplied."""
    for folder in os.get_exec_path():
        real = os.path.realpath(os.path.join(folder, "rg"))
        places = (os.path.abspath(folder), os.path.realpath(folder), real)
        trusted = os.path.isabs(folder) and not any(Path(at).is_relative_to(target.root) for at in places)
        if trusted and os.path.isfile(real) and os.access(real, os.X_OK):
            return real
    return None


def _prepare(
    target: Target, path: str, glob: str, request: dict[str, object], stop: threading.Event
) -> tuple[GrepResult, bytes]:
    listing = walk(target, path, glob, stop=stop)
    files = [(file.path, file.inode) for file in listing.files if file.size <= MAX_FILE_BYTES]
    result = GrepResult(
        truncated=listing.truncated,
        searched=len(files),
        too_large=[file.path for file in listing.files if file.size > MAX_FILE_BYTES],
        unreadable=listing.unreadable,
        skipped=listing.skipped,
        excluded=listing.excluded,
    )
    job = {**request, "root": escape_name(target.prefix), "files": files, "ripgrep": find_ripgrep(target)}
    return result, json.dumps(job).encode()


async def _run(job: bytes, result: GrepResult) -> None:
    pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    # Some builds of Python cannot start without the library path.
    libraries = [at for at in os.environ.get("LD_LIBRARY_PATH", "").split(":") if os.path.isabs(at)]
    env = {"LD_LIBRARY_PATH": ":".join(libraries)} if libraries else {}
    try:
        child = await asyncio.create_subprocess_exec(
            *_CHILD, stdin=pipe, stdout=pipe, stderr=nowhere, cwd="/", env=env, start_new_session=True
        )
    except OSError as error:
        raise LocacError(f"The search could not start: {reason_of(error)}. Try it again.") from error
    assert child.stdin and child.stdout
    try:
        child.stdin.write(job)
        child.stdin.close()
        async for line in child.stdout:
            if line.endswith(b"\n"):
                _record(result, line)
        if await child.wait():
            raise LocacError("The search ended unexpectedly. Try a simpler pattern or a narrower path.")
    finally:
        if child.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            await child.stdout.read()
            await child.wait()


def _record(result: GrepResult, line: bytes) -> None:
    match json.loads(line):
        case ["match", path, number, text]:
            result.matches.append(LineMatch(path, number, text))
        case ["more"]:
            result.more = True
        case ["binary", path]:
            result.binary.append(path)
        case ["unreadable", path]:
            result.unreadable.append(path)
        case ["too_slow", path]:
            result.too_slow.append(path)
            result.timed_out = True
        case ["error", message]:
            raise LocacError(message)
