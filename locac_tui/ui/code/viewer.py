"""The screen of `/open`: its keys and its frame, kept up with the file and the register."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial

from textual import events
from textual.app import ComposeResult

from locac_tui.core.coverage import percent
from locac_tui.core.errors import LocacError
from locac_tui.core.hand_reviews import BY_HAND
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session
from locac_tui.sessions.source import Place, TextFile
from locac_tui.ui.code.foot import Foot
from locac_tui.ui.code.line_actions import LineActions, Question
from locac_tui.ui.code.navigation import Navigator
from locac_tui.ui.code.pane import CodePane
from locac_tui.ui.render.lines import WARNING
from locac_tui.ui.render.safe import one_line_content
from locac_tui.ui.widgets.dialog import Dialog, Key
from locac_tui.ui.widgets.picker import Action
from locac_tui.ui.widgets.sheet import list_moves

_TICK_SECONDS = 1.0


class CodeViewer(Dialog[Question]):
    def __init__(self, project: Project, session: Session, file: TextFile, place: Place) -> None:
        super().__init__("", ())
        self._project = project
        self._session = session
        self._source = project.source
        self._pane = CodePane(file)
        self._foot = Foot(self._pane)
        self._navigator = Navigator(self._source, self._pane, self._foot, self._load)
        self._line_actions = LineActions(project, session, self._pane, self._foot)
        self._stamp: object = None
        self._news: object = None
        self._shown_keys: list[Key] = []
        self._is_acting = self._is_ticking = False
        self._navigator.go(place)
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
        self._foot.forget_message()
        self._sync()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self._foot.add(event.text.strip().partition("\n")[0])

    async def take_key(self, event: events.Key) -> bool:
        if self._foot.typing and event.is_printable:
            self._foot.add(event.character or "")
            return True
        return await super().take_key(event)

    async def press(self, key: str) -> bool:
        if not await self._is_free():
            return True
        self._foot.forget_message()
        if typing := self._foot.typing:
            self._foot.edit(typing, key)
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
        navigator = self._navigator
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
            "slash": partial(self._foot.ask, "Find", navigator.find),
            "ctrl+f": partial(self._foot.ask, "Find", navigator.find),
            "n": partial(navigator.find_again, 1),
            "N": partial(navigator.find_again, -1),
            "colon": partial(self._foot.ask, "Go to line", navigator.go_to_line),
            "right_square_bracket": partial(navigator.go_to_flaw, 1),
            "left_square_bracket": partial(navigator.go_to_flaw, -1),
            "y": self._copy,
            "ctrl+c": self._copy,
            "escape": self._escape,
        }

    def _actions(self) -> Mapping[str, Action]:
        return {
            "enter": self._ask_model,
            "a": self._line_actions.add_finding,
            "e": self._line_actions.attach_evidence,
            "r": self._line_actions.toggle_review,
            "o": self._navigator.pick_definition,
            "m": self._navigator.pick_mention,
            "f": self._navigator.pick_file,
            "b": self._navigator.back,
            "backspace": self._navigator.back,
        }

    def _keys(self) -> list[Key]:
        if typing := self._foot.typing:
            return [Key("enter", typing.label.lower()), Key("escape", "cancel")]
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
            *([Key("b", "back")] if self._navigator.can_go_back else []),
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
        self._foot.has_marks = self._news is not None
        self._foot.draw()
        if (keys := self._keys()) != self._shown_keys:
            self._shown_keys = keys
            self.key_bar.show(keys)
        pane.refresh()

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
            self._foot.say(str(error), WARNING)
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
            self._foot.say("The file has changed on disk. This is its new text.", WARNING)
            self._sync()
        self._stamp = stamp

    def _load(self, file: TextFile) -> None:
        self._pane.load(file)
        self._stamp = self._news = None

    async def _ask_model(self) -> None:
        if question := await self._line_actions.question():
            self.answer(question)

    def _escape(self) -> None:
        if self._has_own_selection:
            self._pane.clear_selection()
        else:
            self.answer(None)

    def _toggle_selection(self) -> None:
        if self._has_own_selection:
            self._pane.clear_selection()
        else:
            self._pane.start_selection()

    def _copy(self) -> None:
        place = self._pane.place
        self.app.copy_to_clipboard("\n".join(self._pane.file.lines[place.first - 1 : place.last]))
        self._foot.say(f"Copied {place}.")
