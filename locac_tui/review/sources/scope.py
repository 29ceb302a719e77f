"""The pieces of a scan are the source files in its scope, cut at definitions where they are large."""

import asyncio
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import TYPE_CHECKING

from locac_tui.core import log
from locac_tui.core.coverage import WITHHELD
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Assigned, Covered, Fact, Gap, Part, Read, Span
from locac_tui.core.log import Entry
from locac_tui.core.text import clip, fence, listing
from locac_tui.coverage.contents import Content
from locac_tui.coverage.scope import Division, Scope, survey
from locac_tui.review.parts import (
    BYTES_A_TOKEN,
    LINE_BYTES,
    Piece,
    cuts,
    density,
    heading_size,
    pack,
)
from locac_tui.review.plan import NOT_ENDED
from locac_tui.review.risk import riskiest_first
from locac_tui.review.source import SCOPE, Code, Cut, Due, Handout, Subject, Today
from locac_tui.system.own_output import output_files
from locac_tui.target.files import TextFile, text_file
from locac_tui.target.outlines.outline import Parser, open_parser
from locac_tui.target.target import Target
from locac_tui.target.walk import Listing
from locac_tui.workspace.workspace import Workspace

if TYPE_CHECKING:
    from locac_tui.review.openings import CodeHandouts

_OUTLINED_BYTES = 4_000_000  # in one plan; further files are cut where a line starts at the margin
_AT_THE_MARGIN = 100  # the rank of such a cut, which is worse than that of any definition
_NAMED_CHANGES = 50
_CHANGED_DEFINITIONS = (
    "Your part mentions definitions that were changed, added or removed since its last review. "
    "Read each as it is now, and check whether it still does what your part relies on. Their names, as data:"
)
_UNREADABLE = "it is too large, closed, binary or no regular file"


class ScopeSource:
    """`own_output` names the files that a stored scan's own command wrote its output to."""

    def __init__(self, workspace: Workspace, scope: tuple[str, ...], own_output: Sequence[str] = ()) -> None:
        self.kind = SCOPE
        self.scope = scope
        self.command = SCOPE.command
        self._workspace = workspace
        self._globs = Scope(scope)
        self._own_output = own_output
        self._contents: dict[str, Content] = {}
        self._obstacles: list[Gap] = []
        self._paths: list[str] = []  # These are all the target's files, for the map around a part.
        self._handouts: CodeHandouts | None = None

    def title(self, focus: str) -> str:
        return f"Scan: {focus}" if focus else "Scan"

    def opening_note(self) -> Entry:
        return log.note("scan", "The scan begins", facts=[NOT_ENDED])

    async def today(self) -> Today:
        return await asyncio.to_thread(self._look)

    def _look(self) -> Today:
        target = self._workspace.target
        division, found = survey(target, self.scope, self._workspace.exports())
        own_output = sorted({*self._own_output, *_own_output(target, found)})
        source = [file for file in division.in_scope if file.lines and file.path not in own_output]
        left_out = _left_out(division, found, self._globs, own_output)
        self._contents = {file.path: file for file in source}
        self._obstacles = _obstacles(target, division, found, self._globs)
        self._paths = [file.path for file in found.files]
        return Today(
            {file.path: Subject(file.version, file.lines or 0) for file in source},
            obstacles=self._obstacles,
            set_aside=division.set_aside,
            left_out=left_out,
            withheld=left_out[WITHHELD],
            own_output=tuple(own_output),
            code_aside=division.code_aside,
            code=Code(target, self._may_read),
        )

    def _may_read(self, path: str) -> bool:
        return self._globs.has(path) and not self._workspace.target.hides(path)

    async def cut(self, due: Sequence[Due], tokens: int, leads: Mapping[str, int]) -> Cut:
        by_passes = defaultdict[int, list[Piece]](list)
        async with open_parser() as parser:
            cutter = _Cutter(self._workspace.target, int(tokens * BYTES_A_TOKEN), parser)
            for each in due:
                content = self._contents[each.path]
                by_passes[each.passes] += await cutter.pieces(content, each.first, each.last)
        return Cut(await asyncio.to_thread(self._parts, by_passes, cutter.size, leads), cutter.obstacles)

    def _parts(self, by_passes: Mapping[int, list[Piece]], size: int, leads: Mapping[str, int]) -> list[Part]:
        parts = []
        for passes, pieces in by_passes.items():
            # Tables get parts of their own, so that they can come last, unless one part holds everything.
            if sum(piece.weight for piece in pieces) <= size:
                parts += pack(pieces, size, passes)
                continue
            code = [piece for piece in pieces if not self._contents[piece.span.path].is_table]
            tables = [piece for piece in pieces if self._contents[piece.span.path].is_table]
            parts += pack(code, size, passes)
            parts += pack(tables, size, passes)
        return riskiest_first(parts, Counter(leads), self._contents)

    async def hand_out(self, part: Part, tokens: int) -> Handout | None:
        from locac_tui.review.openings import CodeHandouts

        if self._handouts is None:
            self._handouts = CodeHandouts(self._workspace.target, self._paths)
        handout = await self._handouts.of(part, tokens)
        if handout is None or not part.changed:
            return handout
        names = fence("names", listing([clip(name, 100) for name in part.changed], _NAMED_CHANGES))
        return handout._replace(sections=[*handout.sections, f"{_CHANGED_DEFINITIONS}\n{names}"])

    def includes(self, span: Span) -> bool:
        return self._globs.has(span.path)

    def lines_read(self, assigned: Assigned) -> Sequence[Read]:
        return [span.read for span in assigned.spans]

    def receipts(self, reviews: Sequence[Covered]) -> list[Fact]:
        """Only workers scan, and what they read is derived from their own logs."""
        return []

    async def gaps(self, due: Sequence[Due], tokens: int) -> list[Gap]:
        """The scan's plan had a part for all that could be put in one, so a piece that still can be is newer."""
        parts, too_long = await self.cut(due, tokens, {})
        gaps = [*self._obstacles, *too_long]
        if late := sorted({span.path for part in parts for span in part.spans}):
            names = listing([clip(path, 60) for path in late], 3)
            why = "added or changed since the scan began. Scan again"
            gaps.insert(0, Gap(names, why, tuple(late), is_later=True))
        return gaps


class _Cutter:
    """Cuts what is larger than a part, at definitions."""

    def __init__(self, target: Target, size: int, parser: Parser) -> None:
        self._parser = parser
        self.size = size
        self.obstacles: list[Gap] = []
        self._target = target
        self._to_outline = _OUTLINED_BYTES

    async def pieces(self, content: Content, first: int, last: int) -> list[Piece]:
        path = content.path
        length = content.lines or 0
        heading = heading_size(path)
        size = content.shown_size + LINE_BYTES * (length - content.omitted_lines) + heading
        room = int(self.size / density(path))
        if size <= room and (first, last) == (1, length):
            return [Piece(Span(path, content.version, 1, length, True), size)]
        try:
            file = await asyncio.to_thread(text_file, self._target, path)
        except LocacError:
            file = None
        if file is None or len(file.lines) != length:
            self.obstacles.append(Gap(path, "it changed while the scan was planned"))
            return []
        ends, starts = await asyncio.to_thread(_measured, file)
        if content.size <= self._to_outline:
            self._to_outline -= content.size
            starts |= await _definitions(self._parser, file)
        pieces = []
        for start, end in cuts(ends, first, last, max(room - heading, 1), starts):
            size = ends[end] - ends[start - 1] + heading
            if size > 2 * self.size:
                self.obstacles.append(
                    Gap(f"{path}:{start}", "this one line is too long for the model's window")
                )
            else:
                pieces.append(Piece(Span(path, content.version, start, end, end - start + 1 == length), size))
        return pieces


def _measured(file: TextFile) -> tuple[list[int], dict[int, int]]:
    lines = file.lines
    sizes = [len(line if line.isascii() else line.encode(errors="replace")) + LINE_BYTES for line in lines]
    for number in file.omitted:
        sizes[number - 1] = 0
    starts = (at + 1 for at in range(1, len(lines)) if not lines[at - 1] and lines[at][:1].strip())
    return list(accumulate(sizes, initial=0)), dict.fromkeys(starts, _AT_THE_MARGIN)


async def _definitions(parser: Parser, file: TextFile) -> dict[int, int]:
    outline = await parser.outline(file.path, "\n".join(file.lines))
    return {each.first: each.depth for each in reversed(outline.definitions)}


def _own_output(target: Target, found: Listing) -> list[str]:
    """The files that this command's output goes to. They grow during the scan, so it could never be complete."""
    paths = set()
    for own in output_files():
        for file in found.files:
            if file.inode == own.st_ino:
                with suppress(OSError):
                    if os.path.samestat(own, os.lstat(target.raw(file.path))):
                        paths.add(file.path)
    return sorted(paths)


def _left_out(
    division: Division, found: Listing, scope: Scope, own_output: list[str]
) -> dict[str, Sequence[str]]:
    empty = (file.path for file in division.in_scope if file.lines == 0)
    return {
        "Empty files": [path for path in empty if path not in own_output],
        "This command's own output": own_output,
        "Symlinks, not followed": [path for path, _ in found.links if scope.has(path)],
        "Skipped by the `skip` setting": found.skipped,
        "Left out by the `exclude` setting, or locac's own": found.excluded,
        WITHHELD: [path for path in found.withheld if scope.has(path)],
        "Deleted, and not yet committed": division.deleted,
        "Outside the scope": division.outside,
    }


def _obstacles(target: Target, division: Division, found: Listing, scope: Scope) -> list[Gap]:
    # Nobody can tell what a closed folder holds, so it is named whatever the scope.
    paths = [path for path in found.unreadable if scope.has(path) or os.path.isdir(target.raw(path))]
    paths += [file.path for file in division.in_scope if file.lines is None]
    causes = {file.path: file.obstacle for file in division.in_scope if file.obstacle}
    gaps = [Gap(path, causes.get(path, _UNREADABLE)) for path in sorted(paths)]
    gaps += division.absent
    if found.truncated:
        gaps.append(
            Gap("the rest of the target", "it has too many files to list. Scan a part of it with --cwd")
        )
    return gaps
