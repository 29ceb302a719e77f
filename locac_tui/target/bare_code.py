"""A file's code without layout and comments, so that it can be known again by its content."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate

from locac_tui.core.facts import TOP_LEVEL, WHOLE_FILE
from locac_tui.target.files import digest
from locac_tui.target.outlines.grammars import BLOCK_END, KEPT_SPACE
from locac_tui.target.outlines.outline import Definition, Outline

_WITH_BODY = ("function", "method", "constructor")  # what is defined inside one of these is part of it


def loose(text: str) -> str:
    """Lines are found again by this form, which a bare row and a plain quote of it share."""
    text = text.replace(BLOCK_END, "").replace(KEPT_SPACE, "")
    return "".join(text.split()).replace("'", '"')


class Function:
    """A definition, or the code outside all definitions, or a whole file."""

    def __init__(self, name: str, rows: dict[int, str], namesakes: int = 0) -> None:
        self.name = name
        self.namesakes = namesakes  # the other definitions of that name in its file
        self._rows = rows  # by line number

    @cached_property
    def lines(self) -> dict[int, str]:
        """Those that hold code, by number, with no white space."""
        lines = {number: loose(row) for number, row in self._rows.items()}
        return {number: line for number, line in lines.items() if line}

    @cached_property
    def code(self) -> str:
        """A digest of it all."""
        return self.code_of(self._rows)

    def code_of(self, numbers: Iterable[int]) -> str:
        """A digest of these lines."""
        return digest("".join(self._rows[number] for number in numbers))

    @property
    def numbers(self) -> list[int]:
        return list(self._rows)

    def has_line(self, number: int) -> bool:
        return number in self._rows

    def text_of(self, first: int, last: int) -> str:
        return "".join(self.lines.get(number, "") for number in range(first, last + 1))

    def find(self, lines: str, length: int) -> list[range]:
        """Each run of whole lines that has this digest and this many characters."""
        numbers = list(self.lines)
        text = "".join(self.lines.values())
        offsets = [0, *accumulate(map(len, self.lines.values()))]
        index_at = {offset: index for index, offset in enumerate(offsets)}
        found = []
        for index, start in enumerate(offsets[:-1]):
            end = index_at.get(start + length)
            if length and end and digest(text[start : start + length]) == lines:
                found.append(range(numbers[index], numbers[end - 1] + 1))
        return found


class BareFile:
    """A file with no parser is one function, and its comments count as code."""

    def __init__(self, lines: list[str], outline: Outline) -> None:
        bare = outline.bare.split("\n")
        if len(bare) != len(lines):
            bare = lines
        self._rows = {number: "".join(line.split()) for number, line in enumerate(bare, 1)}
        self._outline = outline
        self._functions: dict[Definition | None, Function] = {}

    @cached_property
    def whole(self) -> Function:
        return Function(WHOLE_FILE, self._rows)

    @property
    def definitions(self) -> Sequence[Definition]:
        return self._outline.definitions

    def around(self, first: int, last: int) -> Function:
        """The function that holds all these lines. An inner one relies on its outer one's guards, so that is taken."""
        definition = self._outline.enclosing(first)
        if definition and definition.depth:
            holding = (each for each in self.definitions if _holds(each, definition))
            definition = next((each for each in holding if each.kind in _WITH_BODY), definition)
        function = self.function_of(definition)
        if all(function.has_line(number) for number in range(first, last + 1)):
            return function
        return self.whole

    def named(self, name: str) -> list[Function]:
        if name == WHOLE_FILE:
            return [self.whole]
        if name == TOP_LEVEL:
            return [self.function_of(None)]
        return [self.function_of(each) for each in self._definitions_by_name.get(name, ())]

    def functions(self) -> list[Function]:
        return [self.function_of(each) for each in (None, *self._outline.definitions)]

    @cached_property
    def _definitions_by_name(self) -> dict[str, list[Definition]]:
        by_name = defaultdict[str, list[Definition]](list)
        for definition in self._outline.definitions:
            by_name[definition.name].append(definition)
        return by_name

    def function_of(self, definition: Definition | None) -> Function:
        """None stands for the top level."""
        if definition not in self._functions:
            rows = {
                number: self._rows[number] for number in self._numbers_of(definition) if number in self._rows
            }
            if definition is None:
                self._functions[definition] = Function(TOP_LEVEL, rows)
            else:
                namesakes = len(self._definitions_by_name[definition.name]) - 1
                self._functions[definition] = Function(definition.name, rows, namesakes)
        return self._functions[definition]

    def _numbers_of(self, definition: Definition | None) -> list[int]:
        """A class, like the top level, is only the code between the definitions in it."""
        if definition is None:
            numbers = range(1, len(self._rows) + 1)
            depth = 0
        else:
            numbers = range(definition.first, definition.last + 1)
            depth = definition.depth + 1
        if definition and definition.kind in _WITH_BODY:
            return list(numbers)
        inner = set[int]()
        for each in self._outline.definitions:
            if each.depth == depth and each.first in numbers:
                inner.update(range(each.first, each.last + 1))
        return [number for number in numbers if number not in inner]


def _holds(outer: Definition, inner: Definition) -> bool:
    return outer.depth < inner.depth and outer.first <= inner.first and inner.last <= outer.last
