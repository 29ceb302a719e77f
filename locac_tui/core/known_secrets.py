"""Finds given credentials where a text repeats them. The cost does not grow with their number."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from locac_tui.core.secrets import Span

_WORD = re.compile(r"[^\W_]+")
_LONGEST = 500


class _Shape(NamedTuple):
    lead: int  # how many characters must stand before the credential
    offset: int  # of its first word
    length: int


class KnownSecrets:
    def __init__(self) -> None:
        self._phrases: set[str] = set()
        self._shapes: dict[str, frozenset[_Shape]] = {}  # by a credential's first word

    def __bool__(self) -> bool:
        return bool(self._phrases)

    def copy(self) -> "KnownSecrets":
        known = KnownSecrets()
        known._phrases.update(self._phrases)
        known._shapes.update(self._shapes)
        return known

    def add(self, secret: str, lead: str = "") -> None:
        """With a `lead`, it is found only right after that text."""
        word = _WORD.search(secret)
        if word and len(secret) <= _LONGEST:
            self._phrases.add(lead + secret)
            shapes = self._shapes.get(word[0], frozenset())
            self._shapes[word[0]] = shapes | {_Shape(len(lead), word.start(), len(secret))}

    def spans(self, text: str) -> Iterator[Span]:
        if not self._shapes or self._shapes.keys().isdisjoint(_WORD.findall(text)):
            return
        for word in _WORD.finditer(text):
            for shape in self._shapes.get(word[0], ()):
                start = word.start() - shape.offset
                end = start + shape.length
                if start >= shape.lead and text[start - shape.lead : end] in self._phrases:
                    yield start, end
