"""Moving through a file and through the target, with a trail that leads back."""

import re
from collections.abc import Callable

from locac_tui.core.errors import LocacError
from locac_tui.core.text import plural
from locac_tui.sessions.source import Place, Source, TextFile
from locac_tui.ui.code.foot import Foot
from locac_tui.ui.code.pane import CodePane
from locac_tui.ui.code.pickers import FilePicker, HitPicker, OutlinePicker, search_remarks
from locac_tui.ui.render.lines import WARNING, paragraph
from locac_tui.ui.widgets.questions import TextQuestion


class Navigator:
    def __init__(self, source: Source, pane: CodePane, foot: Foot, load: Callable[[TextFile], None]) -> None:
        """`load` puts another file into the pane."""
        self._source = source
        self._pane = pane
        self._foot = foot
        self._load = load
        self._trail: list[tuple[Place, int]] = []  # earlier places, each with its column

    @property
    def can_go_back(self) -> bool:
        return bool(self._trail)

    def go(self, place: Place, name: str = "") -> None:
        """With a name, the cursor goes to where it stands in the line."""
        pane = self._pane
        lines = pane.file.lines
        if place.first > max(len(lines), 1):
            self._foot.say(
                f"There is no line {place.first:,}: the file has {plural(len(lines), 'line')}.", WARNING
            )
        text = "".join(lines[place.first - 1 : place.first]) if name else ""
        found = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)
        pane.jump(place.first, found.start() if found else 0, place.last)

    def _remember(self) -> None:
        self._trail.append((Place(self._pane.file.path, self._pane.line), self._pane.column))

    async def _visit(self, place: Place, name: str = "") -> None:
        file = self._pane.file if place.path == self._pane.file.path else await self._source.read(place.path)
        self._remember()
        if file is not self._pane.file:
            self._load(file)
        self.go(place, name)

    async def back(self) -> None:
        if not self._trail:
            self._foot.say("This is where you began. Esc closes the viewer.")
            return
        place, column = self._trail.pop()
        if place.path != self._pane.file.path:
            self._load(await self._source.read(place.path))
        self._pane.jump(place.first, column)

    def find(self, text: str) -> None:
        """Case counts only if the text has a capital."""
        flags = re.IGNORECASE if text == text.lower() else re.NOFLAG
        self._pane.sought = re.compile(re.escape(text), flags) if text else None
        if text:
            self._remember()
            if not self._pane.find(1, from_here=True):
                self._trail.pop()
                self._foot.say(f"“{text}” is not in this file. /grep searches them all.", WARNING)

    def find_again(self, direction: int) -> None:
        pane = self._pane
        before = pane.line, pane.column
        if not pane.find(direction):
            self._foot.say(
                "No match in this file." if pane.sought else "Press / to find something first.", WARNING
            )
        elif (pane.line, pane.column) == before:
            self._foot.say("It is the only match.")
        elif ((pane.line, pane.column) < before) == (direction > 0):
            self._foot.say(f"On from the {'start' if direction > 0 else 'end'} of the file.")

    def go_to_line(self, text: str) -> None:
        if lines := re.fullmatch(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?", text.replace(",", "")):
            self._remember()
            self.go(Place(self._pane.file.path, int(lines[1]), int(lines[2] or 0)))
        elif text:
            self._foot.say("Give a line such as 40, or lines such as 40-52.", WARNING)

    def go_to_flaw(self, direction: int) -> None:
        pane = self._pane
        if starts := sorted({each.first for each in pane.marks.flaws}, reverse=direction < 0):
            self._remember()
            pane.jump(next((at for at in starts if (at - pane.line) * direction > 0), starts[0]))
        else:
            self._foot.say("The register has no flaw at a line of this file.")

    async def pick_definition(self) -> None:
        file = self._pane.file
        outline = await self._foot.waiting("Reading the outline…", self._source.outline(file))
        if not outline.definitions:
            self._foot.say(
                f"There is no outline: {outline.absent or 'the parser found no definition'}.", WARNING
            )
        elif chosen := await OutlinePicker(self._source, file, outline, self._pane.line).ask(self._pane.app):
            name = chosen.name.rpartition(".")[2]
            head = range(chosen.first, min(chosen.last, chosen.first + 20) + 1)  # decorators come first
            named = re.compile(rf"(?<![\w@.]){re.escape(name)}(?!\w)")
            line = next((at for at in head if named.search("".join(file.lines[at - 1 : at]))), chosen.first)
            await self._visit(Place(file.path, line), name)

    async def pick_mention(self) -> None:
        text = paragraph("Every line that has it as a whole word, whatever it means there.", "dim")
        if not (
            name := await TextQuestion("List the mentions of", text, self._pane.name_at_cursor).ask(
                self._pane.app
            )
        ):
            return
        found = await self._foot.waiting("Searching…", self._source.mentions(name))
        if not found.matches:
            raise LocacError(
                " ".join([f"No line that was searched mentions {name}.", *search_remarks(found)])
            )
        if hit := await HitPicker(f"Mentions of {name}", self._source, found).ask(self._pane.app):
            await self._visit(Place(hit.path, hit.line), name)

    async def pick_file(self) -> None:
        paths = await self._foot.waiting("Listing the files…", self._source.files())
        if path := await FilePicker(self._source, paths).ask(self._pane.app):
            await self._visit(Place(path))
