"""Searching the target. The search runs in a child process, which can be stopped whatever the pattern."""

import asyncio
import contextlib
import json
import math
import os
import signal
import sys
import threading
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct

from locac_tui.domain.errors import LocacError, reason_of
from locac_tui.domain.paths import escape_name
from locac_tui.system.programs import find_program
from locac_tui.workspace.descriptors import MAX_FILE_BYTES
from locac_tui.workspace.patterns import ACROSS_LINES, doubts_about, other_readings
from locac_tui.workspace.target import Target
from locac_tui.workspace.walk import walk

MAX_PATTERN_CHARS = 2_000

# The child ignores the environment and the current folder. It imports only from where locac itself does.
_START = "import sys; sys.path += sys.argv[1:]; from locac_tui.workspace.searcher import main; main()"
_IMPORT_FOLDERS = [
    str(Path(spec.origin).parents[bool(spec.submodule_search_locations)])
    for spec in map(find_spec, ("bs4", "typing_extensions", "locac_tui"))
    if spec and spec.origin
]
_CHILD = (sys.executable, "-I", "-S", "-c", _START, *_IMPORT_FOLDERS)


class LineMatch(Struct, frozen=True):
    path: str
    line: int
    text: str
    hits: int = 0  # on a line that was cut, how many matches it has
    columns: tuple[int, ...] = ()  # where the first of them start


class GrepResult(Struct):
    """The matches, sorted by path and line, and the paths that were not searched."""

    matches: list[LineMatch] = []
    total: int = 0  # the matching lines, those past the limit included
    matching_files: int = 0
    read_as: str = ""  # the pattern that was searched for after the given one found nothing
    doubts: list[str] = []  # how the pattern may have been misread, and what to change
    across_lines: bool = False
    stopped_at: str = ""  # the first file that the search did not finish
    unreached: int = 0  # how many files there are from that one on
    timed_out: bool = False  # as a whole, or on the files in `too_slow`
    truncated: bool = False  # the target has more entries than a walk takes
    searched: int = 0  # the files that were searched to their end
    unmatched: int = 0  # the files that the glob ruled out
    guessed: list[str] = []  # searched for text outside ASCII, in an encoding that may be wrong
    links: list[str] = []
    binary: list[str] = []
    too_large: list[str] = []
    too_slow: list[str] = []
    unreadable: list[str] = []
    skipped: list[str] = []
    excluded: list[str] = []

    @property
    def more(self) -> bool:
        """Return whether there are matches past the limit."""
        return self.total > len(self.matches)


async def grep(
    target: Target, pattern: str, path: str = ".", glob: str = "", *, limit: int = 200, timeout_s: float = 20
) -> GrepResult:
    """The lines that match `pattern`, or those found so far if time runs out."""
    if not pattern:
        raise LocacError("The pattern is empty. Give a regular expression to search for.")
    if len(pattern) > MAX_PATTERN_CHARS:
        raise LocacError(f"A pattern can have at most {MAX_PATTERN_CHARS:,} characters. Split the search.")
    deadline = asyncio.get_running_loop().time() + timeout_s
    result = await _search(target, pattern, path, glob, limit, deadline)
    for other in (
        other_readings(pattern) if result.searched and not (result.total or result.timed_out) else ()
    ):
        with contextlib.suppress(LocacError):  # that reading may not be a valid pattern
            if (second := await _search(target, other, path, glob, limit, deadline)).total:
                second.read_as = "" if other.endswith(ACROSS_LINES) else other
                return second
    result.doubts = doubts_about(pattern)
    return result


async def _search(
    target: Target, pattern: str, path: str, glob: str, limit: int, deadline: float
) -> GrepResult:
    result, stop = GrepResult(), threading.Event()
    files: list[str] = []
    seconds = max(math.ceil(deadline - asyncio.get_running_loop().time()), 0) + 2
    request = {"pattern": pattern, "limit": max(limit, 0), "seconds": seconds, "encoding": target.encoding}
    try:
        async with asyncio.timeout_at(deadline):
            result, files, job = await asyncio.to_thread(_build_job, target, path, glob, request, stop)
            await _run_child(job, result)
    except TimeoutError:
        result.timed_out = True
    finally:
        stop.set()
    done = result.searched
    result.unreached, result.stopped_at = len(files) - done, files[done] if done < len(files) else ""
    result.searched = len(set(files[:done]).difference(result.binary, result.unreadable, result.too_slow))
    return result


def _build_job(
    target: Target, path: str, glob: str, request: Mapping[str, object], stop: threading.Event
) -> tuple[GrepResult, list[str], bytes]:
    listing = walk(target, path, glob, stop=stop)
    files = [(file.path, file.inode) for file in listing.files if file.size <= MAX_FILE_BYTES]
    result = GrepResult(
        truncated=listing.truncated,
        unmatched=listing.unmatched,
        links=[link for link, _ in listing.links],
        too_large=[file.path for file in listing.files if file.size > MAX_FILE_BYTES],
        unreadable=listing.unreadable,
        skipped=listing.skipped,
        excluded=listing.excluded,
    )
    ripgrep = find_program("rg", target.root)
    job = {**request, "root": escape_name(target.prefix), "files": files, "ripgrep": ripgrep}
    return result, [name for name, _ in files], json.dumps(job).encode()


async def _run_child(job: bytes, result: GrepResult) -> None:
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
                _record_event(result, line)
        if await child.wait():
            raise LocacError("The search ended unexpectedly. Try a simpler pattern or a narrower path.")
    finally:
        if child.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            await child.stdout.read()
            await child.wait()


def _record_event(result: GrepResult, line: bytes) -> None:
    match json.loads(line):
        case ["match", path, number, text, hits, columns]:
            result.matches.append(LineMatch(path, number, text, hits, tuple(columns)))
        case ["found", count]:
            result.total += count
            result.matching_files += 1
        case ["done", count]:
            result.searched = count
        case ["across"]:
            result.across_lines = True
        case ["guessed", path]:
            result.guessed.append(path)
        case ["binary", path]:
            result.binary.append(path)
        case ["unreadable", path]:
            result.unreadable.append(path)
        case ["too_slow", path]:
            result.too_slow.append(path)
            result.timed_out = True
        case ["error", message]:
            raise LocacError(message)
