"""What a file defines, as a digest for each name, so that a later scan can tell which definitions have changed."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Defined
from locac_tui.target.bare_code import BareFile
from locac_tui.target.definitions import definitions_in
from locac_tui.target.files import TextFile, digest, text_file
from locac_tui.target.outlines.outline import Outline, outlines_of
from locac_tui.target.target import Target

WORD = re.compile(r"\w+")
_BATCH = 500  # The files that are in memory at once.
_DIGEST_LENGTH = 12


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
    by_word = defaultdict[str, list[str]](list)
    for code in definitions_in(file.lines, BareFile(file.lines, outline)):
        for name in (*code.inside, code.name):
            if words := WORD.findall(name):
                by_word[words[-1]].append(code.digest)
    pairs = [f"{word}={digest(''.join(digests))[:_DIGEST_LENGTH]}" for word, digests in by_word.items()]
    return Defined(file.version, " ".join(pairs))
