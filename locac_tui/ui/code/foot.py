"""The line under the code: what is being typed, the last message, or what lies at the cursor."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from locac_tui.core.text import listing
from locac_tui.ui.code.pane import READ_MARKS, CodePane
from locac_tui.ui.render.labels import flaw_row
from locac_tui.ui.render.lines import ACCENT, BAD, WARNING, Line, joined, word
from locac_tui.ui.render.rows import shorten
from locac_tui.ui.render.safe import clean
from locac_tui.ui.widgets.sheet import TextPane

T = TypeVar("T")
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


class Typing(NamedTuple):
    """What is being typed. It has no input widget, so keys that come in a burst stay in order."""

    label: str
    take: Callable[[str], None]
    text: str = ""


class Foot(TextPane):
    def __init__(self, pane: CodePane) -> None:
        super().__init__(id="foot")
        self.typing: Typing | None = None
        self.has_marks = False  # Whether the marks that the legend explains have been read.
        self._pane = pane
        self._said: Line = ()  # until the next key

    def say(self, text: str, style: str = "") -> None:
        self._said = [word(text, style)]

    def forget_message(self) -> None:
        self._said = ()

    async def waiting(self, text: str, work: Awaitable[T]) -> T:
        self.say(text, "dim")
        self.draw()
        try:
            return await work
        finally:
            self.forget_message()

    def ask(self, label: str, take: Callable[[str], None]) -> None:
        self.typing = Typing(label, take)

    def add(self, text: str) -> None:
        if typing := self.typing:
            self.typing = typing._replace(text=(typing.text + text)[:_MAX_TYPED])
            self.draw()

    def edit(self, typing: Typing, key: str) -> None:
        if key == "backspace":
            self.typing = typing._replace(text=typing.text[:-1])
        elif key == "ctrl+u":
            self.typing = typing._replace(text="")
        elif key == "escape":
            self.typing = None
        elif key == "enter":
            self.typing = None
            typing.take(typing.text)

    def draw(self) -> None:
        line = self._line()
        self.show(lambda width: [shorten(line, width)])

    def _line(self) -> Line:
        pane = self._pane
        if typing := self.typing:
            return [(f"{typing.label}: ", f"bold {ACCENT}"), (clean(typing.text[-50:]), ""), ("▏", ACCENT)]
        if self._said:
            return self._said
        if here := {each.flaw.id: each.flaw for each in pane.flaws_at(pane.line)}:
            first, *others = here
            return joined([[(f"+{listing(others, 3)}" if others else "", "bold")], flaw_row(here[first])])
        if gone := [each.id for each in pane.marks.gone]:
            return [(f"The code that {listing(gone, 5)} cited here has changed. See /findings.", WARNING)]
        if self.has_marks and not pane.file.outside:
            return _LEGEND
        return ()
