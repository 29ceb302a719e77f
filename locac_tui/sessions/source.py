"""The target's source for a person to read. Every file comes through the rules of the model's file tools."""

import asyncio
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import HandReview, Read
from locac_tui.core.flaw import Flaw, worst_first
from locac_tui.core.hand_reviews import ByHand, by_hand, standing_reviews
from locac_tui.core.paths import split_place
from locac_tui.core.places import MAX_WRITTEN
from locac_tui.core.text import clip, fence
from locac_tui.coverage.contents import contents_of
from locac_tui.coverage.measuring import belonging_to
from locac_tui.resources import Resources
from locac_tui.sessions.other_stores import leave_marker
from locac_tui.store.reads import project_reads
from locac_tui.system.decoding import mark_separators
from locac_tui.target.descriptors import MAX_FILE_BYTES
from locac_tui.target.files import TextFile, read_text
from locac_tui.target.grep import GrepResult, LineMatch, grep, name_definitions
from locac_tui.target.outlines.outline import Definition, Outline, outline_of
from locac_tui.target.walk import walk

__all__ = [
    "Definition",
    "GrepResult",
    "LineMatch",
    "Marks",
    "Outline",
    "Place",
    "PlacedFlaw",
    "Source",
    "TextFile",
    "lines_note",
    "numbered",
]

MAX_HITS = 5_000
MAX_ASKED = 50_000  # characters of code that go with a question


class Place(NamedTuple):
    path: str
    first: int = 0  # 0 for the file as a whole
    last: int = 0

    def __str__(self) -> str:
        end = f"-{self.last}" if self.last > self.first else ""
        return f"{self.path}:{self.first}{end}" if self.first else self.path


class PlacedFlaw(NamedTuple):
    flaw: Flaw
    first: int  # where its code stands today
    last: int


class Marks(Struct, frozen=True):
    """What the project knows of a file as it is now."""

    flaws: Sequence[PlacedFlaw] = ()  # worst first, and those that no longer count last
    gone: Sequence[Flaw] = ()  # they count, but the code that they cite has changed
    read: bytes = b""  # for each line: 0 if no model read it, 1 if only an imported file says so, or else 2
    by_hand: ByHand = ""


def numbered(file: TextFile, place: Place) -> str:
    """The lines as the model is shown them with a question."""
    lines = file.lines[place.first - 1 : place.last]
    if not lines:
        raise LocacError(f"{file.path} has no line to ask about.")
    if sum(map(len, lines)) + 8 * len(lines) > MAX_ASKED:
        raise LocacError(
            f"At most {MAX_ASKED:,} characters go with a question. Select less, or name the file in a prompt."
        )
    return "\n".join(f"{number}\t{mark_separators(line)}" for number, line in enumerate(lines, place.first))


def lines_note(file: TextFile, place: Place) -> log.Entry:
    text = (
        f"The auditor selected these lines.\n{fence('selection', f'{place}{chr(10)}{numbered(file, place)}')}"
    )
    return log.note("selection", f"The auditor selected {place}", text)


class Source:
    """Get it from a `Project`. Only `set_reviewed` writes."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._repository = resources.repository
        self._target = resources.workspace.target

    async def read(self, path: str) -> TextFile:
        return await asyncio.to_thread(self._read, path)

    async def files(self, folder: str = ".") -> list[str]:
        prefix, root, folder = self._target.locate(folder)
        return sorted(prefix + file.path for file in (await asyncio.to_thread(walk, root, folder)).files)

    def has(self, path: str) -> bool:
        _, root, path = self._target.locate(path)
        return root.has(path)

    def place(self, text: str) -> Place:
        """A name that exists is taken as it is. Only then is it read as `path:line`."""
        return Place(text) if self.has(text) else Place(*split_place(text))

    def folder(self, path: str) -> str | None:
        """The folder that `path` names, or None if it names none."""
        with suppress(LocacError):
            prefix, root, path = self._target.locate(path)
            if os.path.isdir(root.raw(resolved := root.resolve(path))):
                return prefix + resolved
        return None

    async def places(self, written: Iterable[Sequence[str]]) -> list[Place]:
        """The places that prose names, each given by its readings. A path that lacks its folders may name several."""
        return await asyncio.to_thread(self._places, list(islice(written, MAX_WRITTEN)))

    async def why_closed(self, written: Iterable[Sequence[str]]) -> str:
        """Why the first of these that exists cannot be opened; "" if none exists."""
        for readings in islice(written, MAX_WRITTEN):
            for path, _, _ in map(split_place, readings):
                try:
                    if self.has(path):
                        await self.read(path)
                except LocacError as error:
                    return str(error)
        return ""

    def stamp(self, file: TextFile) -> object:
        """It changes whenever the file does, and costs little to ask for."""
        _, root, path = self._target.locate(file.path)
        with suppress(OSError):
            status = os.lstat(root.raw(path))
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None

    async def require_unchanged(self, file: TextFile) -> None:
        if (await self.read(file.path)).lines != file.lines:
            raise LocacError(f"{file.path} has changed since you opened it. Look at it again first.")

    async def outline(self, file: TextFile) -> Outline:
        return await outline_of(file.path, "\n".join(file.lines))

    async def version_of_marks(self) -> object:
        """It changes with any flaw, and with any mark of a review by hand."""
        register = self._resources.register
        await register.look()
        return register.version, len(await self._repository.project_log.facts())

    async def marks(self, file: TextFile) -> Marks:
        register = self._resources.register
        await register.look()
        placed: dict[tuple[int, int, int], PlacedFlaw] = {}
        gone: dict[int, Flaw] = {}
        for flaw in worst_first(register.flaws_in(file.path)):
            cited = [
                each
                for each in flaw.known_as
                if each.citation.path == file.path and not each.citation.revision
            ]
            present = [each.citation for each in cited if not each.is_gone]
            for each in present:
                placed[flaw.number, each.start_line, each.end_line] = PlacedFlaw(
                    flaw, each.start_line, each.end_line
                )
            if cited and not present and flaw.counts:
                gone[flaw.number] = flaw
        if file.outside:  # coverage is of the target alone
            return Marks(list(placed.values()), list(gone.values()))
        reads = await project_reads(self._repository.database)
        return Marks(
            list(placed.values()),
            list(gone.values()),
            await asyncio.to_thread(self._lines_read, file, reads),
            by_hand(await self._reviews(file), await asyncio.to_thread(lambda: file.version)),
        )

    def require_in_target(self, file: TextFile) -> None:
        if file.outside:
            raise LocacError(f"{file.path} is outside the target, so coverage cannot count a review of it.")

    async def set_reviewed(self, file: TextFile, reviewed: bool) -> None:
        """Mark the file, as the auditor saw it, as reviewed by hand; or take all its marks back."""
        if reviewed:
            self.require_in_target(file)
            await self.require_unchanged(file)
            facts = [HandReview(file.path, file.version)]
        else:
            facts = [HandReview(old.path, old.version, taken_back=True) for old in await self._reviews(file)]
        if facts:
            headline = f"{file.path} {'was' if reviewed else 'is no longer marked as'} reviewed by hand"
            async with self._repository.writing() as writer:
                await self._repository.project_log.append(writer, log.note("review", headline, facts=facts))
            leave_marker(self._resources.locations)

    async def grep(self, pattern: str) -> GrepResult:
        """The model's own search. `name_definitions` adds what each hit is inside."""
        return await grep(self._target, pattern, limit=MAX_HITS)

    async def mentions(self, name: str) -> GrepResult:
        """Where the name stands as a whole word, in comments and strings too. It may mean other things there."""
        before, after = (r"\b" if re.match(r"\w", end) else "" for end in (name[:1], name[-1:]))
        return await self.grep(f"{before}{re.escape(name)}{after}")

    async def name_definitions(self, found: GrepResult) -> None:
        await name_definitions(self._target, found)

    def _read(self, path: str) -> TextFile:
        """The file tools' refusals advise the model, so the usual ones are put in words for a person."""
        prefix, target, within = self._target.locate(path)
        if not prefix and target.hides(target.as_written(path)):
            raise LocacError(
                f"{clip(path, 200)} is excluded by the `exclude` setting, so locac does not read it."
            )
        resolved = target.resolve(within)
        try:
            return read_text(self._target, prefix + resolved)
        except LocacError:
            for content in contents_of(target, [resolved] if os.path.isfile(target.raw(resolved)) else []):
                if content.binary or content.size > MAX_FILE_BYTES:
                    why = "a binary file" if content.binary else f"over the limit of {MAX_FILE_BYTES:,} bytes"
                    raise LocacError(
                        f"{prefix}{resolved} is {why} ({content.size:,} bytes). Look at it with another program."
                    ) from None
            raise

    def _places(self, written: Sequence[Sequence[str]]) -> list[Place]:
        found: list[Place] = []
        by_name: dict[str, list[str]] | None = None
        for readings in written:
            places = [Place(*split_place(each)) for each in readings]
            if exact := next(filter(None, map(self._existing, places)), None):
                found.append(exact)
                continue
            if by_name is None:
                by_name = {}
                for file in walk(self._target).files:
                    by_name.setdefault(os.path.basename(file.path), []).append(file.path)
            for place in places:
                paths = by_name.get(os.path.basename(place.path), ())
                if near := [place._replace(path=each) for each in paths if each.endswith(f"/{place.path}")]:
                    found += sorted(near)
                    break
        return list(dict.fromkeys(found))

    def _existing(self, place: Place) -> Place | None:
        with suppress(LocacError):
            prefix, root, path = self._target.locate(place.path)
            if root.has(path) and os.path.isfile(root.raw(resolved := root.resolve(path))):
                return place._replace(path=prefix + resolved)
        return None

    def _lines_read(self, file: TextFile, reads: dict[Read, bool]) -> bytes:
        lines = bytearray(len(file.lines))
        version = file.version
        current = [each for each in reads if each.version == version]
        for read in sorted(
            belonging_to(self._target, file.path, version, current), key=lambda r: not reads[r]
        ):
            first = max(read.start_line, 1)
            last = min(read.end_line, len(lines))
            if first <= last:
                lines[first - 1 : last] = (b"\1" if reads[read] else b"\2") * (last - first + 1)
        return bytes(lines)

    async def _reviews(self, file: TextFile) -> list[HandReview]:
        reviews = standing_reviews(each.fact for each in await self._repository.project_log.facts())
        return await asyncio.to_thread(lambda: belonging_to(self._target, file.path, file.version, reviews))
