"""Searching the target. The search runs in a child process, which can be stopped whatever the pattern."""

import asyncio
import contextlib
import json
import math
import threading
from collections.abc import Callable, Collection, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.paths import escape_name
from locac_tui.system.programs import find_program
from locac_tui.target.files import read_text
from locac_tui.target.isolated import Child, isolated
from locac_tui.target.outlines.outline import Definition, outlines_of
from locac_tui.target.patterns import ACROSS_LINES, doubts_about, other_readings
from locac_tui.target.target import Target
from locac_tui.target.walk import Listing, walk

MAX_PATTERN_CHARS = 2_000
MAX_CONTEXT = 20  # lines on each side
NAMING_SECONDS = 5.0
MAX_NAMED_CHARS = 50_000_000  # more than can be parsed in that time

_SEARCHER = "locac_tui.target.searcher"
_LIBRARIES = ("bs4", "soupsieve", "typing_extensions")
_BATCH_FILES = 10_000
_BATCH_BYTES = 100_000  # of folders' names, well within every system's limit on arguments
_RIPGREP_GAIN = 10  # about how many times as fast as Python it is


class LineMatch(Struct, frozen=True):
    path: str
    line: int
    text: str
    hits: int = 0  # on a line that was cut, how many matches it has
    columns: tuple[int, ...] = ()  # where the first of them start
    before: tuple[str, ...] = ()  # the lines of context
    after: tuple[str, ...] = ()
    offset: int = 0  # where in `text` the first match starts
    inside: Definition | None = None  # set by `name_definitions`


class GrepResult(Struct):
    """The matches, sorted by path and line, and the paths that were not searched."""

    matches: list[LineMatch] = []
    total: int = 0  # the matching lines, those past the limit included
    counts: dict[str, int] = {}  # the same for each file that has any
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
    in_left_out: list[str] = []  # The pattern matches what their reviewable text leaves out.
    links: list[str] = []
    binary: list[str] = []
    too_large: list[str] = []
    too_slow: list[str] = []
    unreadable: list[str] = []
    skipped: list[str] = []
    excluded: list[str] = []
    withheld: list[str] = []
    ignored: list[str] = []  # They match, but are untracked and ignored. Only `grep_for_model` sets it.
    no_outline: dict[str, str] = {}  # why, for each file whose matches `name_definitions` could not place

    @property
    def more(self) -> bool:
        """Return whether there are matches past the limit."""
        return self.total > len(self.matches)

    def drop(self, paths: Collection[str]) -> None:
        """Forget what matched in these files."""
        for path in paths:
            self.total -= self.counts.pop(path)
        self.matches = [match for match in self.matches if match.path in self.counts]


class _Query(Struct, frozen=True):
    pattern: str
    path: str
    glob: str
    limit: int
    context: int
    files_only: bool
    among: Sequence[str] | None = None


async def grep(
    target: Target,
    pattern: str,
    path: str = ".",
    glob: str = "",
    *,
    limit: int = 200,
    context: int = 0,
    files_only: bool = False,
    without: Collection[str] = (),
    timeout_s: float = 20,
) -> GrepResult:
    """The lines that match `pattern`, or those found so far if time runs out.

    With `files_only` there are only `counts`, and `limit` is in files. The files in `without` are passed over.
    """
    if not pattern:
        raise LocacError("The pattern is empty. Give a regular expression to search for.")
    if len(pattern) > MAX_PATTERN_CHARS:
        raise LocacError(f"A pattern can have at most {MAX_PATTERN_CHARS:,} characters. Split the search.")
    deadline = asyncio.get_running_loop().time() + timeout_s
    query = _Query(pattern, path, glob, max(limit, 0), min(context, MAX_CONTEXT), files_only)
    result = await _search(target, query, without, deadline)
    for other in (
        other_readings(pattern) if result.searched and not (result.total or result.timed_out) else ()
    ):
        with contextlib.suppress(LocacError):  # that reading may not be a valid pattern
            if (second := await _search(target, replace(query, pattern=other), without, deadline)).total:
                second.read_as = "" if other.endswith(ACROSS_LINES) else other
                return second
    result.doubts = doubts_about(pattern)
    return result


async def grep_among(
    target: Target, pattern: str, paths: Collection[str], *, limit: int, timeout_s: float = 20
) -> GrepResult:
    """Search files that a walk has already listed, with a pattern that is known to be right."""
    query = _Query(pattern, ".", "", limit, context=0, files_only=False, among=sorted(paths))
    return await _search(target, query, (), asyncio.get_running_loop().time() + timeout_s)


async def name_definitions(target: Target, result: GrepResult) -> None:
    """Give each match the definition that it is inside."""
    sources = await asyncio.to_thread(_sources, target, result)
    outlines = dict(zip(sources, await outlines_of(sources.items(), timeout_s=NAMING_SECONDS), strict=True))
    result.no_outline |= {path: outline.absent for path, outline in outlines.items() if outline.absent}
    result.matches = [
        replace(match, inside=outlines[match.path].enclosing(match.line)) if match.path in outlines else match
        for match in result.matches
    ]


def _sources(target: Target, result: GrepResult) -> dict[str, str]:
    sources = {}
    room = MAX_NAMED_CHARS
    for path in dict.fromkeys(match.path for match in result.matches):
        if room < 0:
            result.no_outline[path] = "the files before it were too large"
            continue
        try:
            sources[path] = "\n".join(read_text(target, path).lines)
            room -= len(sources[path])
        except LocacError:
            result.no_outline[path] = "it could not be read again"
    return sources


async def _search(target: Target, query: _Query, without: Collection[str], deadline: float) -> GrepResult:
    result = GrepResult()
    stop = threading.Event()
    files: list[str] = []
    loop = asyncio.get_running_loop()
    job = {
        **asdict(query),
        "seconds": max(math.ceil(deadline - loop.time()), 0) + 2,
        "encoding": target.encoding,
        "root": escape_name(target.prefix),
        "store": list(target.store_identities()),
        "ripgrep": find_program("rg", target.root),
    }
    try:
        async with asyncio.timeout_at(deadline), isolated(_SEARCHER, _LIBRARIES) as child:

            def send(message: object) -> None:
                if not stop.is_set():
                    loop.call_soon_threadsafe(_write, child, json.dumps(message).encode() + b"\n")

            send(job)
            result, files = await asyncio.to_thread(_send_walk, target, query, without, send, stop)
            async for line in child.stdout:
                if line.endswith(b"\n"):
                    _record_event(result, line)
            if await child.process.wait():
                raise LocacError("The search ended unexpectedly. Try a simpler pattern or a narrower path.")
    except TimeoutError:
        result.timed_out = True
    except OSError as error:
        raise LocacError(f"The search could not start: {reason_of(error)}. Try it again.") from error
    finally:
        stop.set()
    await asyncio.to_thread(_drop_withheld, target, result)
    done = result.searched
    result.unreached = len(files) - done
    result.stopped_at = files[done] if done < len(files) else ""
    failed = {*result.binary, *result.unreadable, *result.too_large, *result.too_slow}
    result.searched -= len(failed.intersection(files[:done]))
    return result


def _drop_withheld(target: Target, result: GrepResult) -> None:
    """The walk saw only names. These files are not named here, since that would tell what matches in them."""
    result.drop([path for path in result.counts if target.hides(path)])


def _write(child: Child, line: bytes) -> None:
    if not child.stdin.is_closing():  # it ends at once on a bad pattern
        child.stdin.write(line)


def _send_walk(
    target: Target,
    query: _Query,
    without: Collection[str],
    send: Callable[[object], None],
    stop: threading.Event,
) -> tuple[GrepResult, list[str]]:
    """Folders are sent as they are found, so that ripgrep works while the walk goes on."""
    if query.among is not None:
        send({"paths": query.among})
        return GrepResult(), list(query.among)

    folders: list[str] = []
    count = size = 0

    def on_folder(folder: str, taken: int, total: int) -> None:
        nonlocal folders, count, size
        # ripgrep reads the whole folder, which does not pay if the glob takes little of it.
        if taken * _RIPGREP_GAIN > total:
            folders.append(folder)
            count = count + total
            size = size + len(folder.encode()) + 12
        if count > _BATCH_FILES or size > _BATCH_BYTES:
            send({"folders": folders})
            folders = []
            count = 0
            size = 0

    listing = walk(target, query.path, query.glob, stop=stop, on_folder=on_folder, names_only=True)
    send({"folders": folders})
    paths = [file.path for file in listing.files if file.path not in without]
    send({"paths": paths})
    return _left_out_of(listing), paths


def _left_out_of(listing: Listing) -> GrepResult:
    return GrepResult(
        truncated=listing.truncated,
        unmatched=listing.unmatched,
        links=[link for link, _ in listing.links],
        unreadable=listing.unreadable,
        skipped=listing.skipped,
        excluded=listing.excluded,
        withheld=listing.withheld,
    )


def _record_event(result: GrepResult, line: bytes) -> None:
    match json.loads(line):
        case ["match", path, number, text, offset, hits, columns, before, after]:
            result.matches.append(
                LineMatch(path, number, text, hits, tuple(columns), tuple(before), tuple(after), offset)
            )
        case ["found", path, count]:
            result.total += count
            result.counts[path] = count
        case ["done", count]:
            result.searched = count
        case ["across"]:
            result.across_lines = True
        case ["guessed", path]:
            result.guessed.append(path)
        case ["in_left_out", path]:
            result.in_left_out.append(path)
        case ["binary", path]:
            result.binary.append(path)
        case ["too_large", path]:
            result.too_large.append(path)
        case ["unreadable", path]:
            result.unreadable.append(path)
        case ["too_slow", path]:
            result.too_slow.append(path)
            result.timed_out = True
        case ["error", message]:
            raise LocacError(message)
