"""The screen of `/open`: reading a file, moving through the target, and acting on selected lines."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

from textual import events
from textual.app import ComposeResult

from locac_tui.core.coverage import percent
from locac_tui.core.errors import LocacError
from locac_tui.core.hand_reviews import BY_HAND
from locac_tui.core.text import listing, plural
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session
from locac_tui.sessions.source import Place, TextFile, numbered
from locac_tui.sessions.triage import FindingForm
from locac_tui.ui.code.pane import READ_MARKS, CodePane
from locac_tui.ui.code.pickers import FilePicker, FlawPicker, HitPicker, OutlinePicker, search_remarks
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.finding_forms import FindingEditor, ReasonQuestion
from locac_tui.ui.render.labels import flaw_row
from locac_tui.ui.render.lines import ACCENT, BAD, GOOD, WARNING, Line, joined, paragraph, word
from locac_tui.ui.render.rows import shorten
from locac_tui.ui.render.safe import clean, one_line_content
from locac_tui.ui.widgets.dialog import Dialog, Key
from locac_tui.ui.widgets.picker import Action
from locac_tui.ui.widgets.questions import TextQuestion
from locac_tui.ui.widgets.sheet import TextPane, list_moves

T = TypeVar("T")
_TICK_SECONDS = 1.0
_MAX_TYPED = 500
_LEGEND: Line = joined(
    [
        [("●", BAD), (" flaw", "dim")],
        [("○ set apart", "dim")],
        [READ_MARKS[2], (" read by a model", "dim")],
        [READ_MARKS[1], (" imported", "dim")],
        [READ_MARKS[0], (" unread", "dim")],
    ],
    "  ",
)


class Question(NamedTuple):
    """What the auditor asks the model about some lines."""

    file: TextFile
    place: Place
    text: str


class _Typing(NamedTuple):
    """The line at the foot. It is no widget of its own, so keys that come in a burst stay in order."""

    label: str
    take: Callable[[str], None]
    text: str = ""


class CodeViewer(Dialog[Question]):
    def __init__(self, project: Project, session: Session, file: TextFile, place: Place) -> None:
        super().__init__("", ())
        self._project = project
        self._session = session
        self._source = project.source
        self._pane = CodePane(file)
        self._foot = TextPane(id="foot")
        self._trail: list[tuple[Place, int]] = []  # earlier places, each with its column
        self._typing: _Typing | None = None
        self._said: Line = ()  # until the next key
        self._stamp: object = None
        self._news: object = None
        self._shown_keys: list[Key] = []
        self._is_acting = self._is_ticking = False
        self._go(place)
        self._cited = self._pane.place if self._pane.anchor_line else None

    def compose_body(self) -> ComposeResult:
        yield from (self._pane, self._foot)

    def on_mount(self) -> None:
        self._sync()
        self.call_after_refresh(self._tick_soon)
        self.set_interval(_TICK_SECONDS, self._tick_soon)

    def on_resize(self) -> None:
        self._sync()

    def on_code_pane_moved(self) -> None:
        self._said = ()
        self._sync()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if self._typing:
            self._type(self._typing, self._typing.text + event.text.strip().partition("\n")[0])

    async def take_key(self, event: events.Key) -> bool:
        if self._typing and event.is_printable:
            self._type(self._typing, self._typing.text + (event.character or ""))
            return True
        return await super().take_key(event)

    async def press(self, key: str) -> bool:
        if not await self._is_free():
            return True
        self._said = ()
        if self._typing:
            self._edit(self._typing, key)
        elif move := self._moves().get(key):
            move()
        elif action := self._actions().get(key):
            # Use a worker, so that a dialog opened by the action can receive keys.
            self._is_acting = True
            self.run_worker(partial(self._act, action), group="actions")  # type: ignore[arg-type]
            await self._is_free()
        else:
            return False
        self._sync()
        return True

    def _moves(self) -> Mapping[str, Callable[[], object]]:
        pane = self._pane
        across = self._pane.size.width // 2
        rows = list_moves(pane.size.height, letters=True)
        return {
            **{key: partial(pane.move, lines) for key, lines in rows.items()},
            **{f"shift+{key}": partial(pane.move, lines, selecting=True) for key, lines in rows.items()},
            "left": partial(pane.step, -1),
            "right": partial(pane.step, 1),
            "shift+left": partial(pane.go_to_column, pane.column - across),
            "shift+right": partial(pane.go_to_column, pane.column + across),
            "0": partial(pane.go_to_column, 0),
            "dollar_sign": partial(pane.go_to_column, 10**9),
            "v": self._toggle_selection,
            "space": self._toggle_selection,
            "slash": partial(self._type, _Typing("Find", self._find), ""),
            "ctrl+f": partial(self._type, _Typing("Find", self._find), ""),
            "n": partial(self._find_again, 1),
            "N": partial(self._find_again, -1),
            "colon": partial(self._type, _Typing("Go to line", self._go_to_line), ""),
            "right_square_bracket": partial(self._go_to_flaw, 1),
            "left_square_bracket": partial(self._go_to_flaw, -1),
            "y": self._copy,
            "ctrl+c": self._copy,
            "escape": self._escape,
        }

    def _actions(self) -> Mapping[str, Action]:
        return {
            "enter": self._ask_model,
            "a": self._add_finding,
            "e": self._attach_evidence,
            "r": self._toggle_review,
            "o": self._outline,
            "m": self._mentions,
            "f": self._other_file,
            "b": self._back,
            "backspace": self._back,
        }

    def _keys(self) -> list[Key]:
        if self._typing:
            return [Key("enter", self._typing.label.lower()), Key("escape", "cancel")]
        pane = self._pane
        return [
            Key("v", "select"),
            Key("enter", "ask"),
            Key("a", "add flaw"),
            Key("e", "evidence", rare=True),
            *(
                []
                if pane.file.outside
                else [Key("r", "unmark" if self._is_marked else "reviewed", rare=True)]
            ),
            Key("y", "copy", rare=True),
            Key("slash", "find"),
            *([Key("n", "next", "n N")] if pane.sought else []),
            Key("colon", "line", ":", rare=True),
            Key("o", "outline", rare=True),
            Key("right", "word", "←→", rare=True),
            Key("m", "mentions", rare=True),
            *([Key("right_square_bracket", "flaws", "[ ]", rare=True)] if pane.marks.flaws else []),
            Key("f", "files", rare=True),
            *([Key("b", "back")] if self._trail else []),
            Key("escape", "deselect" if self._has_own_selection else "close"),
        ]

    @property
    def _has_own_selection(self) -> bool:
        """The lines at which the viewer opened are selected too, but one Esc still closes it."""
        return self._pane.anchor_line is not None and self._pane.place != self._cited

    @property
    def _is_marked(self) -> bool:
        return self._pane.marks.by_hand == "reviewed"

    def _sync(self) -> None:
        pane = self._pane
        marks = pane.marks
        count = len(pane.file.lines)
        place = pane.place
        state = [
            "outside the target" if pane.file.outside else "",
            f"{percent(count - marks.read.count(0), count)} read" if marks.read else "",
            BY_HAND.get(marks.by_hand, ""),
            "" if pane.file.encoding == "utf-8" else pane.file.encoding,
        ]
        after = "".join(f" · {each}" for each in state if each)
        path = pane.file.path
        room = max(self.app.size.width - len(after) - 10, 20)
        self.box.border_title = (
            one_line_content(path if len(path) <= room else f"…{path[-room:]}", "bold") + after
        )
        lines = f"lines {place.first:,}-{place.last:,}" if pane.anchor_line else f"line {place.first:,}"
        column = f", column {pane.column + 1:,}" if pane.column else ""
        self.box.border_subtitle = one_line_content(f"{lines} of {count:,}{column}" if count else "")
        foot = self._foot_line()
        self._foot.show(lambda width: [shorten(foot, width)])
        if (keys := self._keys()) != self._shown_keys:
            self._shown_keys = keys
            self.key_bar.show(keys)
        pane.refresh()

    def _foot_line(self) -> Line:
        pane = self._pane
        if typing := self._typing:
            return [(f"{typing.label}: ", f"bold {ACCENT}"), (clean(typing.text[-50:]), ""), ("▏", ACCENT)]
        if self._said:
            return self._said
        if here := {each.flaw.id: each.flaw for each in pane.flaws_at(pane.line)}:
            first, *others = here
            return joined([[(f"+{listing(others, 3)}" if others else "", "bold")], flaw_row(here[first])])
        if gone := [each.id for each in pane.marks.gone]:
            return [(f"The code that {listing(gone, 5)} cited here has changed. See /findings.", WARNING)]
        return _LEGEND if self._news and not pane.file.outside else ()

    def _say(self, text: str, style: str = "") -> None:
        self._said = [word(text, style)]

    async def _is_free(self) -> bool:
        """Wait for the last action, to keep keys in order. Return False while it asks a question."""
        while self._is_acting:
            if not self.is_active:
                return False
            await asyncio.sleep(0.005)
        return True

    async def _act(self, action: Action) -> None:
        try:
            await action()
        except LocacError as error:
            self.notify(one_line_content(str(error), limit=600).plain, severity="error", markup=False)
        finally:
            self._is_acting = False
        if not self._answer.done():
            self._sync()
            self._tick_soon()

    def _tick_soon(self) -> None:
        if self.is_active and not (self._is_ticking or self._is_acting):
            self._is_ticking = True
            self.run_worker(self._tick, group="marks")  # type: ignore[arg-type]

    async def _tick(self) -> None:
        """Take in what a run or another terminal has done to the file and to the register."""
        try:
            await self._update_marks()
            await self._update_text()
        except LocacError as error:
            self._say(str(error), WARNING)
            self._sync()
        finally:
            self._is_ticking = False

    async def _update_marks(self) -> None:
        file = self._pane.file
        lengths = [each.length for each in (self._session, *self._project.running)]
        news = (await self._source.version_of_marks(), lengths)
        if news != self._news:
            marks = await self._source.marks(file)
            if self._pane.file is file:
                self._news = news
                self._pane.show_marks(marks)
                self._sync()

    async def _update_text(self) -> None:
        pane = self._pane
        if (stamp := self._source.stamp(file := pane.file)) == self._stamp:
            return
        fresh = await self._source.read(file.path)
        if pane.file is not file or self._is_acting:
            return
        if fresh.lines != file.lines:
            line = pane.line
            self._load(fresh)
            pane.jump(line)
            self._say("The file has changed on disk. This is its new text.", WARNING)
            self._sync()
        self._stamp = stamp

    def _load(self, file: TextFile) -> None:
        self._pane.load(file)
        self._stamp = self._news = None

    def _go(self, place: Place, name: str = "") -> None:
        """With a name, the cursor goes to where it stands in the line."""
        pane = self._pane
        lines = pane.file.lines
        if place.first > max(len(lines), 1):
            self._say(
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
        self._go(place, name)

    async def _back(self) -> None:
        if not self._trail:
            self._say("This is where you began. Esc closes the viewer.")
            return
        place, column = self._trail.pop()
        if place.path != self._pane.file.path:
            self._load(await self._source.read(place.path))
        self._pane.jump(place.first, column)

    def _escape(self) -> None:
        if self._has_own_selection:
            self._pane.clear_selection()
        else:
            self.answer(None)

    def _toggle_selection(self) -> None:
        self._pane.clear_selection() if self._has_own_selection else self._pane.start_selection()

    def _copy(self) -> None:
        place = self._pane.place
        self.app.copy_to_clipboard("\n".join(self._pane.file.lines[place.first - 1 : place.last]))
        self._say(f"Copied {place}.")

    def _type(self, typing: _Typing, text: str) -> None:
        self._typing = typing._replace(text=text[:_MAX_TYPED])
        self._sync()

    def _edit(self, typing: _Typing, key: str) -> None:
        if key in ("backspace", "ctrl+u"):
            self._type(typing, typing.text[:-1] if key == "backspace" else "")
        elif key in ("enter", "escape"):
            self._typing = None
            if key == "enter":
                typing.take(typing.text)

    def _find(self, text: str) -> None:
        """Case counts only if the text has a capital."""
        flags = re.IGNORECASE if text == text.lower() else re.NOFLAG
        self._pane.sought = re.compile(re.escape(text), flags) if text else None
        if text:
            self._remember()
            if not self._pane.find(1, from_here=True):
                self._trail.pop()
                self._say(f"“{text}” is not in this file. /grep searches them all.", WARNING)

    def _find_again(self, direction: int) -> None:
        pane = self._pane
        before = pane.line, pane.column
        if not pane.find(direction):
            self._say(
                "No match in this file." if pane.sought else "Press / to find something first.", WARNING
            )
        elif (pane.line, pane.column) == before:
            self._say("It is the only match.")
        elif ((pane.line, pane.column) < before) == (direction > 0):
            self._say(f"On from the {'start' if direction > 0 else 'end'} of the file.")

    def _go_to_line(self, text: str) -> None:
        if lines := re.fullmatch(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?", text.replace(",", "")):
            self._remember()
            self._go(Place(self._pane.file.path, int(lines[1]), int(lines[2] or 0)))
        elif text:
            self._say("Give a line such as 40, or lines such as 40-52.", WARNING)

    def _go_to_flaw(self, direction: int) -> None:
        pane = self._pane
        if starts := sorted({each.first for each in pane.marks.flaws}, reverse=direction < 0):
            self._remember()
            pane.jump(next((at for at in starts if (at - pane.line) * direction > 0), starts[0]))
        else:
            self._say("The register has no flaw at a line of this file.")

    async def _outline(self) -> None:
        file = self._pane.file
        outline = await self._waiting("Reading the outline…", self._source.outline(file))
        if not outline.definitions:
            self._say(f"There is no outline: {outline.absent or 'the parser found no definition'}.", WARNING)
        elif chosen := await OutlinePicker(self._source, file, outline, self._pane.line).ask(self.app):
            name = chosen.name.rpartition(".")[2]
            head = range(chosen.first, min(chosen.last, chosen.first + 20) + 1)  # decorators come first
            named = re.compile(rf"(?<![\w@.]){re.escape(name)}(?!\w)")
            line = next((at for at in head if named.search("".join(file.lines[at - 1 : at]))), chosen.first)
            await self._visit(Place(file.path, line), name)

    async def _mentions(self) -> None:
        text = paragraph("Every line that has it as a whole word, whatever it means there.", "dim")
        if not (
            name := await TextQuestion("List the mentions of", text, self._pane.name_at_cursor).ask(self.app)
        ):
            return
        found = await self._waiting("Searching…", self._source.mentions(name))
        if not found.matches:
            raise LocacError(
                " ".join([f"No line that was searched mentions {name}.", *search_remarks(found)])
            )
        if hit := await HitPicker(f"Mentions of {name}", self._source, found).ask(self.app):
            await self._visit(Place(hit.path, hit.line), name)

    async def _other_file(self) -> None:
        paths = await self._waiting("Listing the files…", self._source.files())
        if path := await FilePicker(self._source, paths).ask(self.app):
            await self._visit(Place(path))

    async def _waiting(self, text: str, work: Awaitable[T]) -> T:
        self._say(text, "dim")
        self._sync()
        try:
            return await work
        finally:
            self._said = ()

    async def _chosen_lines(self) -> tuple[TextFile, Place]:
        """Refuse them before the auditor has typed anything, if they cannot be cited."""
        file = self._pane.file
        place = self._pane.place
        await self._source.require_unchanged(file)
        await self._session.triage.cite(str(place))
        return file, place

    async def _ask_model(self) -> None:
        file = self._pane.file
        place = self._pane.place
        numbered(file, place)  # so that too many lines are refused before the question is typed
        text = paragraph("The model is sent these lines with your question.", "dim")
        if question := await TextQuestion(f"Ask about {place}", text).ask(self.app):
            self.answer(Question(file, place, question))

    async def _add_finding(self) -> None:
        file, place = await self._chosen_lines()

        async def save(form: FindingForm) -> str:
            if form.place == str(place):
                await self._source.require_unchanged(file)
            return await self._session.triage.save(form)

        if label := await FindingEditor("Add a flaw of your own", FindingForm(place=str(place)), save).ask(
            self.app
        ):
            [flaw] = await self._session.triage.flaws_named([label])
            if len(flaw.sightings) > 1:
                self._done(f"Added it to {flaw.id}, which is near it. `p` in /findings parts them.")
            else:
                self._done(f"Added {flaw.id}.")

    async def _attach_evidence(self) -> None:
        file, place = await self._chosen_lines()
        if not (flaws := [each for each in await self._project.register.flaws() if not each.merged]):
            raise LocacError("The register has no flaw yet. `a` adds one at these lines.")
        picker = FlawPicker(place, flaws)
        if (flaw := await picker.ask(self.app)) is None:
            return
        side = f"evidence {'against' if picker.against else 'for'} {flaw.id}"

        async def attach(note: str) -> None:
            await self._source.require_unchanged(file)
            await self._session.triage.attach_lines(flaw.id, str(place), note, against=picker.against)

        question = ReasonQuestion(
            f"{place} as {side}", [flaw_row(flaw)], attach, "attach it", "what the lines show"
        )
        if await question.ask(self.app):
            self._done(f"Attached {place} as {side}.")

    async def _toggle_review(self) -> None:
        file = self._pane.file
        self._source.require_in_target(file)
        if (await self._source.marks(file)).by_hand == "reviewed":
            text = paragraph("Coverage and reports no longer count it as reviewed by hand.")
            if await confirm(
                self.app, f"Take back the mark on {file.path}?", text, "take it back", "keep it"
            ):
                await self._source.set_reviewed(file, False)
                self._done("The mark is taken back.")
            return
        text = paragraph(
            f"You vouch that you have reviewed its {plural(len(file.lines), 'line')}. Coverage and reports count "
            "that apart from what a model read. The mark lapses when the file changes."
        )
        if await confirm(self.app, f"Mark {file.path} as reviewed by hand?", text, "mark it", "cancel"):
            await self._source.set_reviewed(file, True)
            self._done("Marked as reviewed by hand. `r` takes that back.")

    def _done(self, text: str) -> None:
        self._pane.clear_selection()
        self._say(text, GOOD)
