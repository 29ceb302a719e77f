"""Asking yes or no, in a way that ordinary typing cannot answer."""

from textual import events
from textual.app import App

from locac_tui.ui.prompt import Prompt
from locac_tui.ui.widgets.dialog import AnswerBar, Key, KeyBar
from locac_tui.ui.widgets.questions import Reader
from locac_tui.ui.widgets.sheet import PaneText

_HOW = "A letter or ←→ selects · Enter answers · "
_WORDS = "Your words answer nothing, and are in the draft. ←→ selects."


class Confirmation(Reader):
    """A letter selects and Enter answers; no is the usual default. Words answer nothing, and go to the draft."""

    def __init__(
        self,
        title: str,
        text: PaneText,
        yes: str,
        no: str,
        draft: Prompt,
        escape: str,
        *,
        default: bool = False,
    ) -> None:
        super().__init__(title, text, [])
        self.key_bar = self._bar = AnswerBar([Key("y", yes), Key("n", no)])
        self._how = _HOW + escape
        self._bar.select("y" if default else "n", self._how)
        self._draft = draft
        self._letters = ""  # they have selected, but may yet turn out to begin a word

    async def take_key(self, event: events.Key) -> bool:
        if self._answer.done():
            return True
        typed = event.character or ""
        draft = self._draft
        if not event.is_printable or (typed == " " and not (self._letters or draft.mid_sentence)):
            return await self.press(event.key)
        # A question that opens in the middle of "why" must not take its last letter for a yes.
        if self._bar.offers(typed.lower()) and not draft.mid_sentence:
            self._letters += typed
            self._bar.select(typed.lower(), self._how)
        else:
            self._keep_words(typed)
        return True

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self._keep_words(event.text)

    async def press(self, key: str) -> bool:
        bar = self._bar
        draft = self._draft
        if key == "backspace" and draft.mid_sentence:
            draft.action_delete_left()
        elif key == "enter" and not draft.mid_sentence:
            self.answer(bar.selected)
        elif key in ("enter", "backspace", "left", "right", "tab"):
            self._letters = ""
            draft.mid_sentence = False
            bar.select("n" if key in ("enter", "backspace") else bar.beside(bar.selected, 1), self._how)
        else:
            return await super().press(key)
        return True

    async def on_key_bar_clicked(self, event: KeyBar.Clicked) -> None:
        self.answer(event.key)

    def _keep_words(self, text: str) -> None:
        self._draft.add(self._letters + text)
        self._letters = ""
        self._bar.select("n", _WORDS)


async def confirm(app: App[int], title: str, text: PaneText, yes: str = "yes", no: str = "no") -> bool:
    return bool(await yes_or_no(app, title, text, yes, no, "Esc is no"))


async def yes_or_no(
    app: App[int], title: str, text: PaneText, yes: str, no: str, escape: str, *, default: bool = False
) -> bool | None:
    """None for Esc, whose meaning `escape` gives."""
    draft = app.screen_stack[0].query_one(Prompt)
    answer = await Confirmation(title, text, yes, no, draft, escape, default=default).ask(app)
    return None if answer is None else answer == "y"
