"""Searches the transcript: the source finds the entry, then its rows give the line."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import TypeVar

from locac_tui.ui.render.safe import clean
from locac_tui.ui.transcript.document import Document, NotLoaded, Position
from locac_tui.ui.transcript.parts import CACHED_PARTS, Part, rows_of

T = TypeVar("T")
Spans = tuple[tuple[int, int], ...]


@lru_cache(CACHED_PARTS)
def match_spans(part: Part, width: int, text: str) -> Sequence[Spans]:
    """The characters that match in each row of `part`. A match may run over a wrapped line's end."""
    rows = rows_of(part, width)
    bodies = [row.text[row.lead :] for row in rows]
    unwrapped = "".join(body + row.glue for body, row in zip(bodies, rows, strict=True))
    matches = [match.span() for match in re.finditer(re.escape(clean(text)), unwrapped, re.IGNORECASE)]
    spans = []
    at = 0
    for body, row in zip(bodies, rows, strict=True):
        end = at + len(body)
        shift = row.lead - at
        spans.append(
            tuple((max(a, at) + shift, min(b, end) + shift) for a, b in matches if a < end and b > at)
        )
        at = end + len(row.glue)
    return spans


class Finder:
    def __init__(self, document: Document, text: str) -> None:
        self.text = text
        self._document = document
        self._folded = text.casefold()

    async def next(self, origin: Position, backwards: bool) -> tuple[Position, bool] | None:
        """The nearest match beyond `origin`, wrapping round, and whether its entry must be expanded."""
        edge = self._document.end if backwards else Position(-1)
        return await self._sweep(origin, backwards) or await self._sweep(edge, backwards)

    async def _sweep(self, origin: Position, backwards: bool) -> tuple[Position, bool] | None:
        document = self._document
        seq: int | None = max(min(origin.seq, document.length - 1), 0)
        while document.source and seq is not None and seq < document.length:
            # A call is stored in its reply but drawn by its result, so they are searched together.
            step = await self._loaded(partial(document.step_around, seq))
            for member in reversed(step) if backwards else step:
                if found := await self._loaded(partial(self._within, member, origin, backwards)):
                    return found
            start = step.start - 1 if backwards else step.stop
            if not 0 <= start < document.length:
                break
            seq = await document.find(self.text, start, backwards)
        return None

    async def _loaded(self, read: Callable[[], T]) -> T:
        while True:
            try:
                return read()
            except NotLoaded as missing:
                await self._document.load(missing.seq)

    def _within(self, seq: int, origin: Position, backwards: bool) -> tuple[Position, bool] | None:
        expanded = self._document.is_expanded(seq) or self._is_hidden(seq)
        for at in self._matches(seq, self._document.own_parts(seq, expanded), origin, backwards):
            if at < origin if backwards else at > origin:
                return at, expanded
        return None

    def _is_hidden(self, seq: int) -> bool:
        """Whether the entry's details hold matches that its collapsed line does not show."""
        details = [part for part in self._document.own_parts(seq, True) if part.role == "detail"]
        if not (hidden := sum(part.text.casefold().count(self._folded) for part in details)):
            return False
        heads = [part for part in self._document.own_parts(seq, False) if part.role == "head"]
        return hidden > sum(len(row) for part in heads for row in self._spans(part))

    def _matches(
        self, seq: int, parts: Sequence[Part], origin: Position, backwards: bool
    ) -> Iterator[Position]:
        order = -1 if backwards else 1
        for number, part in list(enumerate(parts))[::order]:
            passed = (seq, number) > origin[:2] if backwards else (seq, number) < origin[:2]
            if not passed and self._folded in part.text.casefold():
                # Text that includes Markdown's marks is in the part but on none of its rows.
                rows = [n for n, spans in enumerate(self._spans(part)) if spans] or [0]
                yield from (Position(seq, number, row) for row in rows[::order])

    def _spans(self, part: Part) -> Sequence[Spans]:
        return match_spans(part, self._document.width, self.text)
