"""Finds cited lines in today's files, and checks whether those still bear out each anchor.

Text that has no twin in its file is known by that alone. Other code is looked for in the function that had it. If
the file no longer has a function of that name, it is looked for under that name in other files, or else in the rest
of the file. So a line is never taken for its twin in another function.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import TOP_LEVEL, WHOLE_FILE, Anchor, Citation
from locac_tui.findings.anchors import anchor_of_quote
from locac_tui.findings.citations import cite, locate_all
from locac_tui.findings.cited_files import CitedFiles
from locac_tui.findings.dossier import Cited
from locac_tui.findings.moves import Lost, Moves
from locac_tui.target.bare_code import Function
from locac_tui.target.target import Target


class Survey(NamedTuple):
    places: dict[Cited, Citation | None]  # None where the lines are gone
    broken: set[Anchor]
    # The answer on these anchors and citations depends on other files than their own.
    searched_for: set[Anchor | Cited]


class _Home(NamedTuple):
    path: str
    function: Function


class CodeToday:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.files = CitedFiles(target)
        self.moves = Moves(target)

    async def survey(self, cited: Collection[Cited], anchors: Collection[Anchor]) -> Survey:
        paths = [each.citation.path for each in cited] + [each.anchor.path for each in cited if each.anchor]
        await self.files.read([*paths, *(each.path for each in anchors)])
        places = await asyncio.to_thread(self._exact_places, cited)
        unplaced = {
            each: each.anchor or anchor_of_quote(each.citation)
            for each in cited
            if places[each] is None or self._may_be_a_twin(each)
        }
        doubtful = [each for each in anchors if not self._is_untouched(each)]
        if not (unplaced or doubtful):
            return Survey(places, set(), set())

        await self.files.parse(each.path for each in [*unplaced.values(), *doubtful])
        lost = self._lost_among(unplaced, doubtful)
        elsewhere = await self._candidates(lost)
        broken = await asyncio.to_thread(self._conclude, places, unplaced, doubtful, elsewhere)
        return Survey(places, broken, set(lost))

    def _lost_among(
        self, unplaced: Mapping[Cited, Anchor], doubtful: Collection[Anchor]
    ) -> dict[Anchor | Cited, Lost]:
        """What to look for in other files, for each whose function has left its own."""
        lost: dict[Anchor | Cited, Lost] = {}
        for each, anchor in unplaced.items():
            if self._is_lost(anchor):
                lost[each] = Lost.of(anchor.path, _name_of(anchor) or each.citation.quote)
        for anchor in doubtful:
            if self._is_lost(anchor) and _name_of(anchor):
                lost[anchor] = Lost.of(anchor.path, _name_of(anchor))
        return lost

    def _conclude(
        self,
        places: dict[Cited, Citation | None],
        unplaced: Mapping[Cited, Anchor],
        doubtful: Collection[Anchor],
        elsewhere: Mapping[Anchor | Cited, list[str]],
    ) -> set[Anchor]:
        """Put each of the `unplaced` in `places`, and return those of the `doubtful` that are broken."""
        moved_to = defaultdict[str, list[str]](list)
        for each, anchor in unplaced.items():
            place = self._followed(each.citation, anchor, elsewhere.get(each, ()), places[each])
            places[each] = place
            if place and place.path not in (anchor.path, *moved_to[anchor.path]):
                moved_to[anchor.path].append(place.path)
        # Code outside a function has no name to be found by, so it goes where its file's citations went.
        return {each for each in doubtful if not self._holds(each, elsewhere.get(each, moved_to[each.path]))}

    async def function_of(self, anchor: Anchor) -> tuple[str, Function] | None:
        """The function that has the anchor's name today, with its file."""
        await self.files.read([anchor.path])
        await self.files.parse([anchor.path])
        paths = [anchor.path]
        if self._is_lost(anchor) and _name_of(anchor):
            paths = (await self._candidates({anchor: Lost.of(anchor.path, _name_of(anchor))}))[anchor]
        return next(self._named(anchor, paths), None)

    def _exact_places(self, cited: Collection[Cited]) -> dict[Cited, Citation | None]:
        places: dict[Cited, Citation | None] = {}
        due = []
        for each in cited:
            file = self.files[each.citation.path]
            if each.citation.revision or file.is_hidden or self._is_as_cited(each):
                places[each] = each.citation
            else:
                due.append(each)
        located = locate_all(self.target, [each.citation for each in due], 0)
        for each in due:
            now = located[each.citation]
            places[each] = None if now.state == "stale" else now.citation
        return places

    def _is_as_cited(self, cited: Cited) -> bool:
        anchor = cited.anchor
        return anchor is not None and anchor.path == cited.citation.path and self._is_untouched(anchor)

    def _may_be_a_twin(self, cited: Cited) -> bool:
        """Whether the text alone may have led to another copy of the cited lines."""
        anchor = cited.anchor
        if anchor is None or anchor.kind != "cited" or self._is_untouched(anchor):
            return False
        citation = cited.citation
        return citation.copies > 1 or self.files[citation.path].may_repeat(citation.quote)

    def _is_untouched(self, anchor: Anchor) -> bool:
        """Excluding a file changes no code, so it lets nothing lapse."""
        file = self.files[anchor.path]
        return file.is_hidden or bool(file.version and file.version == anchor.version)

    def _is_lost(self, anchor: Anchor) -> bool:
        return not any(self._named(anchor, [anchor.path]))

    async def _candidates(self, lost: dict[Anchor | Cited, Lost]) -> dict[Anchor | Cited, list[str]]:
        if not lost:
            return {}
        found = await asyncio.to_thread(self.moves.candidates, set(lost.values()))
        paths = {path for each in found.values() for path in each}
        await self.files.read(paths)
        await self.files.parse(paths)
        return {key: found[each] for key, each in lost.items()}

    def _named(self, anchor: Anchor, paths: Collection[str]) -> Iterator[_Home]:
        for path in paths:
            if bare := self.files[path].bare:
                yield from (_Home(path, function) for function in bare.named(anchor.function))

    def _homes(self, anchor: Anchor, elsewhere: Collection[str]) -> list[_Home]:
        """The functions that the anchor's may have become."""
        for paths in ([anchor.path], elsewhere):
            if homes := list(self._named(anchor, paths)):
                return homes
        bare = self.files[anchor.path].bare
        if bare is None:
            return []
        return [_Home(anchor.path, function) for function in bare.functions()]

    def _followed(
        self, citation: Citation, anchor: Anchor, elsewhere: Collection[str], likely: Citation | None
    ) -> Citation | None:
        """`likely` is where the text alone puts the lines. It is taken if that is in the right function."""
        homes = self._homes(anchor, elsewhere)
        if self._has_lost_a_copy(citation, anchor):
            homes = list(self._named(anchor, elsewhere))

        matches: list[tuple[_Home, range]] = []
        for home in homes:
            spans = home.function.find(anchor.lines, anchor.length)
            # With fewer copies than there were, the one that is gone may be the cited one.
            if len(spans) >= max(anchor.times, 1):
                matches += [(home, span) for span in spans]
        expected = likely or citation

        def remoteness(match: tuple[_Home, range]) -> tuple[bool, int]:
            home, span = match
            is_changed = home.function.code != anchor.code
            return is_changed, abs(span.start - expected.start_line)

        for home, span in sorted(matches, key=remoteness):
            if likely and home.path == likely.path and likely.start_line <= span.start <= likely.end_line:
                return likely
            with suppress(LocacError):
                return cite(self.target, home.path, span.start, span.stop - 1)
        return None

    def _has_lost_a_copy(self, citation: Citation, anchor: Anchor) -> bool:
        """Whether the function has left its file, and what is left there are only the twins of its lines."""
        bare = self.files[anchor.path].bare
        if bare is None or not self._is_lost(anchor):
            return False
        return len(bare.whole.find(anchor.lines, anchor.length)) < citation.copies

    def _holds(self, anchor: Anchor, elsewhere: Collection[str]) -> bool:
        functions = [home.function for home in self._homes(anchor, elsewhere)]
        # A further definition of the name may take the place of the one that was judged.
        is_redefined = any(f.name == anchor.function and f.namesakes > anchor.namesakes for f in functions)
        if is_redefined and anchor.kind in ("function", "added"):
            return False
        if any(function.code == anchor.code for function in functions):
            return True
        counts = [len(function.find(anchor.lines, anchor.length)) for function in functions]
        match anchor.kind:
            case "function":
                return False
            case "cited":
                return anchor.times in counts
            case "added":
                return any(_has_added_lines(function, anchor) for function in functions)
            case "removed":
                return all(count <= anchor.times for count in counts)


def _has_added_lines(function: Function, anchor: Anchor) -> bool:
    added = function.find(anchor.lines, anchor.length)
    if len(added) < anchor.times:
        return False
    guarded = function.find(anchor.above, anchor.above_length)
    return not (added and guarded) or added[0].start < guarded[0].start


def _name_of(anchor: Anchor) -> str:
    return "" if anchor.function in (WHOLE_FILE, TOP_LEVEL) else anchor.function
