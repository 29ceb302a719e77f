"""Outlines of source text. Parsers are native code, so they run in a child process, under limits."""

import asyncio
import contextlib
import hashlib
import json
import signal
from bisect import bisect
from collections import OrderedDict, defaultdict, deque
from collections.abc import AsyncIterator, Iterable
from operator import attrgetter

from msgspec import Struct

from locac_tui.core.errors import reason_of
from locac_tui.system.decoding import with_line_feeds
from locac_tui.target.isolated import Child, isolated
from locac_tui.target.languages import language_of
from locac_tui.target.outlines.grammars import GRAMMARS

MAX_CHARS = 10_000_000
MAX_SECONDS = 5.0  # of processor time, for one file
MAX_CACHED = 200_000  # definitions

_PARSER = "locac_tui.target.outlines.parser"
_LIBRARIES = ("tree_sitter", *dict.fromkeys(grammar.module for grammar in GRAMMARS.values()))
_PATIENCE_SECONDS = 60  # for a child that hangs without using the processor


class Definition(Struct, frozen=True):
    name: str  # after those that it is inside, with dots in every language: `Class.method`
    kind: str  # function, method, class, struct and so on
    first: int  # its first line, decorators included
    last: int
    depth: int  # how many definitions it is inside


class Outline(Struct, frozen=True):
    definitions: tuple[Definition, ...] = ()  # in the order of the text, so each comes before those inside it
    absent: str = ""  # why there is no outline, as a clause: "it crashed the parser"
    partial: bool = False  # the parser did not understand all of it, as is usual with C's macros
    bare: str = ""  # if it was asked for: the text, line for line, without comments

    def enclosing(self, line: int) -> Definition | None:
        """The innermost definition that holds the line. Two side by side, as in minified code, do not count."""
        by_depth = defaultdict(list)
        for at in reversed(range(bisect(self.definitions, line, key=attrgetter("first")))):
            each = self.definitions[at]
            if line <= each.last:
                by_depth[each.depth].append(each)
            if (not each.depth and each.first < line) or len(by_depth[0]) > 1:
                break
        found = None
        depth = 0
        while len(by_depth[depth]) == 1:
            found = by_depth[depth][0]
            depth = depth + 1
        return found

    def named(self, symbol: str) -> list[Definition]:
        """The definitions with this whole name, or else those whose name ends with it."""
        symbol = symbol.strip()
        dotted = symbol.removesuffix("()")
        for separator in ("::", "->", "#", "\\"):
            dotted = dotted.replace(separator, ".")
        whole = [each for each in self.definitions if each.name in (symbol, dotted)]
        ends = (f".{symbol}", f".{dotted}")
        found = whole or [each for each in self.definitions if each.name.endswith(ends)]
        return [each for each in found if each.kind != "constructor"] or found  # it shares its class's name


class _Cache:
    """Outlines by content. The one that was used longest ago goes first."""

    def __init__(self) -> None:
        self._outlines: OrderedDict[bytes, Outline] = OrderedDict()
        self._size = 0

    def get(self, key: bytes) -> Outline | None:
        if key in self._outlines:
            self._outlines.move_to_end(key)
        return self._outlines.get(key)

    def put(self, key: bytes, outline: Outline) -> Outline:
        if key not in self._outlines:
            self._outlines[key] = outline
            self._size += _size_of(outline)
        while self._size > MAX_CACHED:
            self._size -= _size_of(self._outlines.popitem(last=False)[1])
        return outline


def _size_of(outline: Outline) -> int:
    """A definition takes about as much memory as 100 characters."""
    return 1 + len(outline.definitions) + len(outline.bare) // 100


_cache = _Cache()


async def outline_of(path: str, text: str) -> Outline:
    """`path` only tells the language, and need not exist. No text makes this raise."""
    return (await outlines_of([(path, text)]))[0]


async def outlines_of(
    sources: Iterable[tuple[str, str]], *, timeout_s: float | None = None, bare: bool = False
) -> list[Outline]:
    """An outline for each path and text, in order. Those that are not done in `timeout_s` say so."""
    waiting = deque(sources)
    done = list[Outline]()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout_s), open_parser() as parser:
            while waiting:
                done.append(await parser.outline(*waiting[0], bare))
                waiting.popleft()
    return done + [Outline(absent="time ran out")] * len(waiting)


@contextlib.asynccontextmanager
async def open_parser() -> AsyncIterator["Parser"]:
    """For several files, since it takes longer to start a child than to parse most of them."""
    async with contextlib.AsyncExitStack() as stack:
        yield Parser(stack)


class Parser:
    """Starts a child when one is first needed, and another after one has died."""

    def __init__(self, stack: contextlib.AsyncExitStack) -> None:
        self._stack = stack
        self._child: Child | None = None

    async def outline(self, path: str, text: str, bare: bool = False) -> Outline:
        if len(text) > MAX_CHARS:
            return Outline(absent=f"it has more than {MAX_CHARS:,} characters")
        text = with_line_feeds(text)
        if (language := language_of(path, text)) not in GRAMMARS:
            return Outline(absent=f"locac has no parser for {language or 'this kind of file'}")
        data = text.encode(errors="replace")
        request = json.dumps([language, len(data), MAX_SECONDS, bare]).encode() + b"\n" + data
        key = hashlib.sha256(request).digest()
        await asyncio.sleep(0)  # a long row of cached files must not hold up the screen
        if known := _cache.get(key):
            return known
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return _cache.put(key, await self._parse(request))
        except OSError as error:  # the text is not to blame, so this is not cached
            await self._end_child()
            return Outline(absent=f"the parser could not run ({reason_of(error) or 'it hung'})")

    async def _parse(self, request: bytes) -> Outline:
        child = self._child = self._child or await self._stack.enter_async_context(
            isolated(_PARSER, _LIBRARIES)
        )
        child.stdin.write(request)
        if (line := await child.stdout.readline()).endswith(b"\n"):
            rows, absent, partial, bare = json.loads(line)
            return Outline(tuple(Definition(*row) for row in rows), absent, partial, bare)
        stalled = await child.process.wait() == -signal.SIGPROF
        await self._end_child()
        return Outline(absent="it took the parser too long" if stalled else "it crashed the parser")

    async def _end_child(self) -> None:
        self._child = None
        await self._stack.aclose()
