"""Dialogs that show text and take a yes, a no or one line."""

from collections.abc import Sequence

from textual import events
from textual.app import App, ComposeResult

from locac_tui.ui.prompt import Prompt
from locac_tui.ui.render.lines import Line
from locac_tui.ui.widgets.dialog import AnswerBar, Dialog, Key, KeyBar
from locac_tui.ui.widgets.field import Field
from locac_tui.ui.widgets.sheet import PaneText, TextPane

_ROWS = {"up": -1, "down": 1, "home": -(10**9), "end": 10**9}
_PAGES = {"pageup": -1, "pagedown": 1, "space": 1}
_MORE: Line = [("▼ more", "bold"), (" · ↓ or PageDown scrolls", "dim")]


_HOW = "A letter or ←→ selects · Enter answers · Esc is no"
_WORDS = "Your words answer nothing, and are in the draft. ←→ selects."


class Reader(Dialog[str]):
    """Shows text that scrolls, until Esc."""

    def __init__(self, title: str, text: PaneText, keys: Sequence[Key]) -> None:
        super().__init__(title, keys)
        self._reader = TextPane(text, more=_MORE)

    def compose_body(self) -> ComposeResult:
        yield self._reader

    def on_resize(self) -> None:
        self._reader.styles.max_height = max(self.size.height - 8, 2)

    async def press(self, key: str) -> bool:
        if key == "escape":
            self.answer(None)
        elif key in _ROWS:
            self._reader.move(_ROWS[key])
        elif key in _PAGES:
            self._reader.turn(_PAGES[key])
        else:
            return False
        return True


class Confirmation(Reader):
    """A letter selects and Enter answers, with no selected first. Words answer nothing, and go to the draft."""

    def __init__(self, title: str, text: PaneText, yes: str, no: str, draft: Prompt) -> None:
        super().__init__(title, text, [])
        self.key_bar = self._bar = AnswerBar([Key("y", yes), Key("n", no)])
        self._bar.select("n", _HOW)
        self._draft = draft
        self._letters = ""  # they have selected, but may yet turn out to begin a word

    async def take_key(self, event: events.Key) -> bool:
        if self._answer.done():
            return True
        typed, draft = event.character or "", self._draft
        if not event.is_printable or (typed == " " and not (self._letters or draft.mid_sentence)):
            return await self.press(event.key)
        # A question that opens in the middle of "why" must not take its last letter for a yes.
        if self._bar.offers(typed.lower()) and not draft.mid_sentence:
            self._letters += typed
            self._bar.select(typed.lower(), _HOW)
        else:
            self._keep_words(typed)
        return True

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self._keep_words(event.text)

    async def press(self, key: str) -> bool:
        bar, draft = self._bar, self._draft
        if key == "backspace" and draft.mid_sentence:
            draft.action_delete_left()
        elif key == "enter" and not draft.mid_sentence:
            self.answer(bar.selected)
        elif key in ("enter", "backspace", "left", "right", "tab"):
            self._letters, draft.mid_sentence = "", False
            bar.select("n" if key in ("enter", "backspace") else bar.beside(bar.selected, 1), _HOW)
        else:
            return await super().press(key)
        return True

    async def on_key_bar_clicked(self, event: KeyBar.Clicked) -> None:
        self.answer(event.key)

    def _keep_words(self, text: str) -> None:
        self._draft.add(self._letters + text)
        self._letters = ""
        self._bar.select("n", _WORDS)


class TextQuestion(Dialog[str]):
    def __init__(
        self, title: str, text: Sequence[Line] = (), value: str = "", *, required: bool = True
    ) -> None:
        super().__init__(title, [Key("enter", "done"), Key("escape", "cancel")])
        self._text, self._required = text, required
        self._field = Field(value, hook=self.take_key)

    def compose_body(self) -> ComposeResult:
        if self._text:
            yield TextPane(self._text)
        yield self._field

    def on_mount(self) -> None:
        self._field.cursor_position = len(self._field.value)

    async def press(self, key: str) -> bool:
        if key == "escape":
            self.answer(None)
        elif key == "enter" and (self._field.value.strip() or not self._required):
            self.answer(self._field.value.strip())
        elif key == "enter":
            self.notify("Type an answer first, or press Esc.", markup=False)
        return key in ("escape", "enter")


async def confirm(app: App[int], title: str, text: PaneText, yes: str = "yes", no: str = "no") -> bool:
    draft = app.screen_stack[0].query_one(Prompt)
    return await Confirmation(title, text, yes, no, draft).ask(app) == "y"
