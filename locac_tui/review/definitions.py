"""What a file defines, as a digest for each name, so that a later scan can tell which definitions have changed."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Defined
from locac_tui.target.files import TextFile, digest, text_file
from locac_tui.target.outlines.outline import Outline, outlines_of
from locac_tui.target.target import Target

WORD = re.compile(r"\w+")
_BATCH = 500  # The files that are in memory at once.
_DIGEST_LENGTH = 12
# A list of allowed hosts is as much a guard as a function is, and no outline has it.
_CONSTANT = re.compile(
    r"#define (\w+)|(?:export )?(?:const |let |var )?(\w+) ?(?::[^=]{1,200})?[+|]?=(?!=)",
)


async def defined_in(target: Target, paths: Sequence[str]) -> dict[str, Defined]:
    """By path. A file that is gone, or can no longer be read, defines nothing."""
    found = dict.fromkeys(paths, Defined("", ""))
    for start in range(0, len(paths), _BATCH):
        files = await asyncio.to_thread(_readable, target, paths[start : start + _BATCH])
        outlines = await outlines_of(((file.path, "\n".join(file.lines)) for file in files), bare=True)
        for file, outline in zip(files, outlines, strict=True):
            found[file.path] = await asyncio.to_thread(_defined, file, outline)
    return found


def names_that_differ(earlier: Defined, later: Defined) -> set[str]:
    """The names that were changed, added or removed. One that was renamed is both of the last two."""
    differing = set(earlier.digests.split()) ^ set(later.digests.split())
    return {each.partition("=")[0] for each in differing}


def read_or_none(target: Target, path: str) -> TextFile | None:
    try:
        return text_file(target, path)
    except LocacError:
        return None


def _readable(target: Target, paths: Sequence[str]) -> list[TextFile]:
    files = (read_or_none(target, path) for path in paths)
    return [file for file in files if file]


def _defined(file: TextFile, outline: Outline) -> Defined:
    """A class changes with each of its methods, since code that relies on a mixin names only the class."""
    lines = file.lines
    if outline.bare:
        lines = outline.bare.split("\n")
    code = defaultdict[str, list[str]](list)
    starts = set()
    for definition in outline.definitions:
        starts.add(definition.first)
        if words := WORD.findall(definition.name):
            code[words[-1]] += lines[definition.first - 1 : definition.last]

    # A constant goes on until the next constant or definition.
    constant = ""
    for number, line in enumerate(lines, 1):
        if number in starts:
            constant = ""
        elif found := _CONSTANT.match(line):
            constant = found[1] or found[2]
        if constant:
            code[constant].append(line)
    return Defined(file.version, " ".join(f"{name}={_digest_of(held)}" for name, held in code.items()))


def _digest_of(lines: Sequence[str]) -> str:
    """White space can go, since bare text marks where it matters: in a literal, and at the end of a block."""
    return digest("".join("".join(lines).split()))[:_DIGEST_LENGTH]
