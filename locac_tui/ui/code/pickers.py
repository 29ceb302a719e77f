"""The lists that lead to a place: files, an outline, the hits of a search, and the places that a text names."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Generic, TypeVar

from rich.cells import cell_len

from locac_tui.core.flaw import Flaw
from locac_tui.core.text import clip, listing, plural
from locac_tui.sessions.source import Definition, GrepResult, LineMatch, Outline, Place, Source, TextFile
from locac_tui.system.lexing import MAX_LEXED_LINE
from locac_tui.ui.code.colours import Colours
from locac_tui.ui.render.labels import flaw_row
from locac_tui.ui.render.lines import ACCENT, WARNING, Line, paragraph, word
from locac_tui.ui.render.rows import shorten
from locac_tui.ui.render.safe import clean
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Picker, matches_filter
from locac_tui.ui.widgets.sheet import ListRow, PaneText

T = TypeVar("T")
Visit = Callable[
    [Place], Awaitable[bool]
]  # shows a place, and returns whether the lists above it should close


class _CodePicker(Picker[T], Generic[T]):
    """Its preview is the code at the highlighted place. With `visit`, the list is still there afterwards."""

    choose = "open"

    def __init__(self, title: str, source: Source, visit: Visit | None = None) -> None:
        super().__init__(title)
        self._source = source
        self._visit = visit
        self._shown: tuple[TextFile, Colours] | None = None
        self._remarks: list[Line] = []

    def place_of(self, item: T) -> Place:
        raise NotImplementedError

    async def chosen(self, item: T) -> None:
        if self._visit is None or await self._visit(self.place_of(item)):
            self.answer(item)
        self._shown = None  # the file may have changed meanwhile

    async def preview(self, item: T) -> PaneText:
        place = self.place_of(item)
        if self._shown is None or self._shown[0].path != place.path:
            file = await self._source.read(place.path)
            self._shown = file, Colours(file.path, file.lines)
        return partial(self._excerpt, place, *self._shown)

    def _excerpt(self, place: Place, file: TextFile, colours: Colours, width: int) -> list[Line]:
        lines = [*self._remarks, [word(str(place), ACCENT)]]
        height = max(self.preview_height, 6)
        first = max(place.first - height // 4, 1)
        for number in range(first, min(first + height * 3, len(file.lines) + 1)):
            text = file.lines[number - 1]
            is_cited = place.first <= number <= max(place.last, place.first)
            gutter = (f"{'▶' if is_cited else ' '}{number:>5} │ ", f"bold {ACCENT}" if is_cited else "dim")
            runs = colours.runs(number - 1) if len(text) <= MAX_LEXED_LINE else [(clean(text[:width]), "")]
            lines.append(shorten([gutter, *runs], width))
        return lines


class FilePicker(_CodePicker[str]):
    beside = True
    when_empty = "No file matches. Excluded and skipped files are not listed."

    def __init__(self, source: Source, paths: Sequence[str], visit: Visit | None = None) -> None:
        super().__init__("Open a file", source, visit)
        self._paths = paths

    async def matching(self, query: str) -> Sequence[str]:
        def ranked() -> list[str]:
            found = [path for path in self._paths if matches_filter(query, path)]
            return sorted(found, key=lambda path: not matches_filter(query, path.rpartition("/")[2]))

        return await asyncio.to_thread(ranked) if query else self._paths

    def row(self, item: str, width: int) -> ListRow:
        folder, slash, name = _tail(item, width).rpartition("/")
        return ListRow([word(folder + slash, "dim"), word(name)])

    def place_of(self, item: str) -> Place:
        return Place(item)


class PlacePicker(_CodePicker[Place]):
    def __init__(self, title: str, source: Source, places: Mapping[Place, str], visit: Visit) -> None:
        super().__init__(title, source, visit)
        self._places = places

    async def matching(self, query: str) -> Sequence[Place]:
        return [place for place, about in self._places.items() if matches_filter(query, str(place), about)]

    def row(self, item: Place, width: int) -> ListRow:
        return ListRow([word(_tail(str(item), width)), ("  ", ""), word(self._places[item], "dim")])

    def place_of(self, item: Place) -> Place:
        return item


class OutlinePicker(_CodePicker[Definition]):
    choose = "go there"
    beside = True

    def __init__(self, source: Source, file: TextFile, outline: Outline, line: int) -> None:
        super().__init__(f"Outline of {file.path}", source)
        self._path = file.path
        self._outline = outline
        self._line = line
        if outline.partial:
            self._remarks = paragraph(
                "The parser did not understand all of it, so some may be missing.", WARNING
            )

    async def matching(self, query: str) -> Sequence[Definition]:
        return [each for each in self._outline.definitions if matches_filter(query, each.name, each.kind)]

    def opens_on(self, items: Sequence[Definition], query: str) -> int:
        return 0 if query else max(sum(each.first <= self._line for each in items) - 1, 0)

    def row(self, item: Definition, width: int) -> ListRow:
        indent = "" if self.query_text else "  " * min(item.depth, 8)
        left = [(indent, ""), word(item.name), (" ", ""), word(item.kind, "dim")]
        return ListRow(left, [(f"{item.first}-{item.last}", "dim")])

    def place_of(self, item: Definition) -> Place:
        return Place(self._path, item.first)


class HitPicker(_CodePicker[LineMatch]):
    def __init__(self, subject: str, source: Source, found: GrepResult, visit: Visit | None = None) -> None:
        count = f"{plural(found.total, 'line')} in {plural(len(found.counts), 'file')}"
        super().__init__(f"{subject}: {count}", source, visit)
        self._found = found
        self._remarks = [[word(each, WARNING, 600)] for each in search_remarks(found)]

    async def on_mount(self) -> None:
        self.run_worker(self._name_definitions, group="definitions")  # type: ignore[arg-type]

    async def _name_definitions(self) -> None:
        await self._source.name_definitions(self._found)
        at = self.current
        await self.reload(lambda each: at is not None and (each.path, each.line) == (at.path, at.line))

    async def matching(self, query: str) -> Sequence[LineMatch]:
        return [
            each for each in self._found.matches if matches_filter(query, each.path, each.text, _inside(each))
        ]

    def row(self, item: LineMatch, width: int) -> ListRow:
        place = _tail(f"{item.path}:{item.line}", width * 2 // 5)
        inside = word(_inside(item), "dim", width // 4)
        room = width - cell_len(place) - cell_len(inside[0]) - 4
        return ListRow([word(place, ACCENT), ("  ", ""), word(_from_match(item, room))], [inside])

    def place_of(self, item: LineMatch) -> Place:
        return Place(item.path, item.line)


class FlawPicker(Picker[Flaw]):
    """After a choice, `against` says on which side the evidence is."""

    choose = "evidence for it"
    when_empty = "No flaw matches."

    def __init__(self, place: Place, flaws: Sequence[Flaw]) -> None:
        super().__init__(f"Attach {place} to a flaw")
        self.against = False
        self._flaws = flaws

    async def matching(self, query: str) -> Sequence[Flaw]:
        def words(flaw: Flaw) -> tuple[str, ...]:
            finding = flaw.finding
            return flaw.id, flaw.status, finding.severity, finding.title, finding.cwe, finding.citation.place

        return [each for each in self._flaws if matches_filter(query, *words(each))]

    def opens_on(self, items: Sequence[Flaw], query: str) -> int:
        return next((at for at, each in enumerate(items) if each.id == query.upper()), 0)

    def row(self, item: Flaw, width: int) -> ListRow:
        return ListRow(flaw_row(item), [word(_tail(item.finding.citation.place, width // 3), "dim")])

    async def preview(self, item: Flaw) -> PaneText:
        finding = item.finding
        return [
            [word(finding.citation.place, ACCENT)],
            *paragraph(finding.citation.quote, "dim", limit=1_000),
            *paragraph(finding.description),
        ]

    def actions(self) -> Mapping[Key, Action]:
        return {Key("ctrl+n", "evidence against it"): self._choose_against}

    async def _choose_against(self) -> None:
        if self.current is not None:
            self.against = True
            self.answer(self.current)


def search_remarks(found: GrepResult) -> list[str]:
    """All that keeps the hits from being the whole answer."""
    left_out = {
        "excluded": found.excluded,
        "withheld": found.withheld,
        "skipped": found.skipped,
        "binary": found.binary,
        "a match in a notebook's outputs or prose, or in encoded data": found.in_left_out,
        "too large": found.too_large,
        "too slow": found.too_slow,
        "unreadable": found.unreadable,
        "symlinks": found.links,
    }
    gaps = "; ".join(f"{listing(paths, 2)} ({why})" for why, paths in left_out.items() if paths)
    remarks = [
        f"Only the first {len(found.matches):,} are listed. Narrow the pattern." if found.more else "",
        f"Time ran out before {plural(found.unreached, 'file')}."
        if found.timed_out and found.unreached
        else "",
        "The target is too large to search whole." if found.truncated else "",
        f"Nothing matched as typed, so this is for {clip(found.read_as, 100)}" if found.read_as else "",
        f"The encoding of {listing(found.guessed, 2)} is a guess." if found.guessed else "",
        *found.doubts,
        f"Not searched: {gaps}." if gaps else "",
    ]
    return [each for each in remarks if each]


def _from_match(match: LineMatch, room: int) -> str:
    """If the line is too long for the room, what comes before the match gives way first."""
    before = match.text[: match.offset].lstrip()
    rest = match.text[match.offset :]
    lead = max(room - cell_len(rest), room // 5)
    if cell_len(before) <= lead:
        return match.text
    while before and cell_len(before) >= lead:
        before = before[1:]
    return f"…{before}{rest}"


def _inside(match: LineMatch) -> str:
    return f"in {match.inside.name}" if match.inside else ""


def _tail(path: str, width: int) -> str:
    """The end of a path says most."""
    return path if len(path) <= width else f"…{path[len(path) - width + 1 :]}"
