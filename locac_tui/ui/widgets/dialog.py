"""What every dialog shares: a titled box, and keys at its foot that the mouse can press too."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Vertical
from textual.message import Message

from locac_tui.ui.internals import PatientModal
from locac_tui.ui.render.lines import ACCENT, Line, width_of
from locac_tui.ui.render.rows import Styled, shorten
from locac_tui.ui.render.safe import one_line_content
from locac_tui.ui.widgets.sheet import Sheet

_NAMES = {"escape": "Esc", "enter": "Enter", "tab": "Tab", "slash": "/", "space": "Space"}
_GAP = 2
Answer = TypeVar("Answer")


class Key(NamedTuple):
    key: str  # as Textual names it
    does: str
    shown: str = ""
    rare: bool = False  # The foot shows it only after F1.

    def listed_if(self, is_of_use: bool) -> "Key":
        return self if is_of_use else self._replace(does="")

    @property
    def name(self) -> str:
        return self.shown or _NAMES.get(self.key, self.key)


class KeyBar(Sheet):
    ALLOW_SELECT = False

    class Clicked(Message):
        def __init__(self, key: str) -> None:
            super().__init__()
            self.key = key

    def __init__(self, keys: Sequence[Key]) -> None:
        super().__init__()
        self._keys = keys
        self._shows_all = False

    @property
    def has_rare_keys(self) -> bool:
        return any(key.rare for key in self._keys)

    def toggle_rare_keys(self) -> None:
        self._shows_all = not self._shows_all
        self.refresh(layout=True)

    def _listed(self) -> Sequence[Key]:
        if not self.has_rare_keys:
            return self._keys
        if self._shows_all:
            return [*self._keys, Key("f1", "fewer", "F1")]
        return [*(key for key in self._keys if not key.rare), Key("f1", "more", "F1")]

    def show(self, keys: Sequence[Key]) -> None:
        if keys != self._keys:
            self._keys = keys
            self.refresh(layout=True)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self.lines(width))

    def lines(self, width: int) -> Sequence[Line]:
        rows: dict[int, list[Styled]] = {}
        for key, _, y in self._key_positions(width):
            row = rows.setdefault(y, [])
            gap = " " * _GAP if row else ""
            row += [(gap, ""), *self._label(key)]
        return list(rows.values())

    def _label(self, key: Key) -> Line:
        return [(key.name, f"bold {ACCENT}"), (f" {key.does}", "dim")]

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset_capture(self)
        for key, columns, y in self._key_positions(self.size.width):
            if y == at.y and at.x in columns:
                self.post_message(self.Clicked(key.key))

    def _key_positions(self, width: int) -> Iterator[tuple[Key, range, int]]:
        x = y = 0
        for key in self._listed():
            size = width_of(self._label(key))
            if x and x + size > width:
                x = 0
                y += 1
            yield key, range(x, x + size), y
            x += size + _GAP


class AnswerBar(KeyBar):
    """The answers to a question, with a mark on the one that Enter would give, above a line of help."""

    selected = _hint = ""

    def select(self, key: str, hint: str) -> None:
        if (key, hint) != (self.selected, self._hint):
            self.selected = key
            self._hint = hint
            self.refresh()

    def offers(self, key: str) -> bool:
        return any(each.key == key for each in self._keys)

    def beside(self, key: str, step: int) -> str:
        keys = [each.key for each in self._keys]
        return keys[(keys.index(key) + step) % len(keys)]

    def lines(self, width: int) -> Sequence[Line]:
        return [*super().lines(width), shorten([(self._hint, "dim")], width)]

    def _label(self, key: Key) -> Line:
        if key.key == self.selected:
            return [(f"❯ {key.name} {key.does} ", f"bold reverse {ACCENT}")]
        return [("  ", ""), (key.name, f"bold {ACCENT}"), (f" {key.does} ", "")]


class Dialog(PatientModal, Generic[Answer]):
    """`await dialog.ask(app)` gives its answer, or None if it was closed with Esc."""

    def __init__(self, title: str, keys: Sequence[Key]) -> None:
        super().__init__()
        self.box = Vertical(id="box")
        self.box.border_title = one_line_content(title, "bold")
        self.key_bar = KeyBar(keys)
        self._answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.compose_body()
            yield self.key_bar

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    async def press(self, key: str) -> bool:
        """Handle a key, and return whether it was used."""
        raise NotImplementedError

    async def ask(self, app: App[int]) -> Answer | None:
        """Show the dialog and await its answer. Cancelling the caller closes it."""
        app.push_screen(self)
        try:
            return await self._answer
        finally:
            self._leave()

    def answer(self, value: Answer | None) -> None:
        if not self._answer.done():
            self._answer.set_result(value)
            self._leave()

    async def take_key(self, event: events.Key) -> bool:
        asks_for_keys = event.key == "f1" or (event.key == "question_mark" and self.focused is None)
        if asks_for_keys and self.key_bar.has_rare_keys:
            self.key_bar.toggle_rare_keys()
            return True
        return self._answer.done() or await self.press(event.key)

    async def on_key(self, event: events.Key) -> None:
        if self.focused is None and await self.take_key(event):
            event.stop()
            event.prevent_default()

    async def on_key_bar_clicked(self, event: KeyBar.Clicked) -> None:
        if event.key == "f1":
            self.key_bar.toggle_rare_keys()
        else:
            await self.press(event.key)

    def on_screen_resume(self) -> None:
        if self._answer.done():  # it was answered or withdrawn while another dialog lay over it
            self._leave()
        else:
            self.release_keys()

    def _leave(self) -> None:
        if self.is_attached and self.app.screen_stack and self.app.screen_stack[-1] is self:
            self.app.pop_screen()
