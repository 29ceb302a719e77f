"""What a file defines: its functions, classes and top-level constants, each with a digest of its code.

Rescans and re-tests both compare these, so that they agree on what has changed.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from locac_tui.core.facts import TOP_LEVEL
from locac_tui.target.bare_code import BareFile, Function
from locac_tui.target.outlines.outline import Definition

# A list of allowed hosts is as much a guard as a function is, and no outline has it.
_CONSTANT = re.compile(r"#\s*define\s+(\w+)|(?:\w+\s+){0,4}\$?(\w+)\s*(?::[^=]*)?[+|]?=(?!=)")
_LONGEST_OPENING = 300  # The characters of a line in which an assignment is looked for.


class NamedCode(NamedTuple):
    name: str  # As the outline has it, such as `Shelf.add`.
    digest: str  # Layout and comments do not change it. That of a class leaves out its methods.
    function: Function  # For a constant, this is the file's top level.
    inside: tuple[str, ...] = ()  # The names of the definitions around it.


def definitions_in(lines: Sequence[str], bare: BareFile) -> Iterator[NamedCode]:
    around: list[Definition] = []
    for definition in bare.definitions:
        around = [outer for outer in around if outer.depth < definition.depth]
        function = bare.function_of(definition)
        yield NamedCode(definition.name, function.code, function, tuple(outer.name for outer in around))
        around.append(definition)

    [top_level] = bare.named(TOP_LEVEL)
    for name, numbers in _lines_of_constants(lines, top_level).items():
        yield NamedCode(name, top_level.code_of(numbers), top_level)


def _lines_of_constants(lines: Sequence[str], top_level: Function) -> dict[str, list[int]]:
    """A constant runs to the next constant or definition at the margin, since what follows it often adds to it."""
    numbers = defaultdict[str, list[int]](list)
    name = ""
    for number, line in enumerate(lines, 1):
        if number in top_level.lines:
            if assigned := _CONSTANT.match(line[:_LONGEST_OPENING]):
                name = assigned[1] or assigned[2]
            if name:
                numbers[name].append(number)
        elif not top_level.has_line(number) and line[:1].strip():
            name = ""
    return numbers
