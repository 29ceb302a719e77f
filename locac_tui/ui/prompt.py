"""The prompt: a multi-line editor with history, under a menu of slash commands and paths."""

import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from heapq import nsmallest
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widgets import TextArea

from locac_tui.core.errors import LocacError
from locac_tui.core.text import valid_unicode
from locac_tui.sessions.runner import MAX_PROMPT
from locac_tui.ui.commands import matching_commands
from locac_tui.ui.internals import take_in_order
from locac_tui.ui.render.lines import word
from locac_tui.ui.widgets.sheet import ListRow, RowList

MAX_MENU_ROWS = 8
_MAX_PATHS = 50
_FRESH_SECONDS = 10
_MENTION = re.compile(r"(?:^|(?<=\s))@\S*$")
_NEW_LINE = ("ctrl+j", "shift+enter", "alt+enter")
# TextArea would consume these keys, but the screen needs them.
_SCREEN_KEYS = ("pageup", "pagedown", "ctrl+c")
_DRAFT_KEYS = ("ctrl+g", "ctrl+r", "alt+up")
_IDLE = "Say what to audit · / commands · @ paths · ctrl+r history · ctrl+g editor"
_BUSY = "Type to steer: your message waits for the next step"
_WAITING = "↑ takes your waiting message back"


def _pasted(text: str) -> str:
    return valid_unicode(text.replace("\r\n", "\n").replace("\r", "\n"))


def as_prompt(text: str) -> str:
    """A stored prompt as a draft. It may be imported, and must not run as a command when it is sent again."""
    return f" {text}" if text.startswith("!") else text


class Choice(NamedTuple):
    text: str  # replaces the word being typed
    row: ListRow
    complete: bool = False  # a command that can run as it stands


class Menu(RowList):
    def __init__(self, list_paths: Callable[[], Awaitable[list[str]]]) -> None:
        super().__init__(id="menu")
        self.word = ""  # what is being completed
        self._choices: list[Choice] = []
        self._dismissed = ""
        self._list_paths = list_paths
        self._paths: list[tuple[str, str]] = []  # each in lower case, and as it is
        self._listed_at = -float(_FRESH_SECONDS)

    @property
    def is_open(self) -> bool:
        return bool(self._choices)

    @property
    def choice(self) -> Choice:
        return self._choices[self.cursor]

    @property
    def is_typed_out(self) -> bool:
        return self.choice.text.strip() == self.word

    def suggest(self, before: str, *, is_all: bool) -> None:
        """`before` is the line up to the cursor; `is_all` if the prompt holds nothing else."""
        mention = _MENTION.search(before) if "@" in before else None
        typed = before if is_all and re.fullmatch(r"/\w*", before) else mention[0] if mention else ""
        if typed != self.word:
            self.word = typed
            self._dismissed = ""
            self._fill()

    def dismiss(self) -> None:
        self._dismissed = self.word
        self._fill()

    def close(self) -> None:
        self.suggest("", is_all=False)

    def _fill(self) -> None:
        if self.word in ("", self._dismissed):
            choices = []
        elif self.word[0] == "/":
            choices = [
                Choice(
                    f"/{each.name} ",
                    ListRow([(f"{each.usage:<26}", "bold"), (each.about, "dim")]),
                    not each.needs_argument,
                )
                for each in matching_commands(self.word[1:])
            ]
        else:
            choices = self._path_choices(self.word[1:].lower())
        self._choices = choices
        self.show(len(choices), lambda index, width: choices[index].row)
        self.display = bool(choices)
        self.styles.height = min(len(choices), MAX_MENU_ROWS)

    def _path_choices(self, wanted: str) -> list[Choice]:
        if time.monotonic() - self._listed_at > _FRESH_SECONDS:
            self._listed_at = time.monotonic()
            self.run_worker(self._load_paths, group="paths", exclusive=True)  # type: ignore[arg-type]

        def rank(found: tuple[str, str]) -> tuple[bool, int, str]:
            lower = found[0]
            starts = lower.startswith(wanted) or lower.rstrip("/").rpartition("/")[2].startswith(wanted)
            return not starts, lower.rstrip("/").count("/"), lower

        best = nsmallest(_MAX_PATHS, [found for found in self._paths if wanted in found[0]], key=rank)
        choices = []
        for _, path in best:
            text = f"@{path}"
            if not path.endswith("/"):  # After a folder, typing goes on.
                text += " "
            choices.append(Choice(text, ListRow([word(path)])))
        return choices

    async def _load_paths(self) -> None:
        with suppress(LocacError):
            self._paths = [(path.lower(), path) for path in await self._list_paths()]
        self._listed_at = time.monotonic()
        if self.word.startswith("@") and not self.cursor:
            self._fill()


class Prompt(TextArea):
    class Submitted(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    class Passed(Message):
        """A key that is meant for the screen."""

        def __init__(self, key: str) -> None:
            super().__init__()
            self.key = key

    def __init__(self, menu: Menu, past: Callable[[], Awaitable[list[str]]]) -> None:
        """`past` gives the project's stored prompts, newest first."""
        super().__init__(compact=True, highlight_cursor_line=False, soft_wrap=True, id="prompt")
        self.cursor_blink = False  # a blinking cursor would keep the idle app awake
        self.match_cursor_bracket = False
        self._menu = menu
        self._past = past
        self._typed: list[str] = []  # in this run of the app, newest first
        self._browsing: list[str] = []  # the draft, then the history; empty unless Up was pressed
        self._place = 0
        self._rows = 1
        self.mid_sentence = False  # the last key was part of a text that is not yet sent
        # A docked question sees each key and paste first, and returns whether it used it.
        self.question: Callable[[events.Key | events.Paste], bool] | None = None
        self._hint = ""
        self._usual_hint = _IDLE
        self._can_take_back = False
        self._show_hint()

    @property
    def hint(self) -> str:
        """What the empty prompt says in place of its usual words. Set it to "" to bring those back."""
        return self._hint

    @hint.setter
    def hint(self, text: str) -> None:
        self._hint = text
        self._show_hint()

    @property
    def typed(self) -> list[str]:
        """What was sent or cleared since the app started, newest first."""
        return self._typed

    def sync(self, *, busy: bool, approving: bool, can_take_back: bool) -> None:
        self._can_take_back = can_take_back
        self._usual_hint = "" if approving else _WAITING if can_take_back else _BUSY if busy else _IDLE
        self._show_hint()

    def _show_hint(self) -> None:
        text = word(self._hint or self._usual_hint)[0]
        self.placeholder = Content(text)  # a string would be read as markup

    def put(self, text: str) -> None:
        """Replace the text. A draft goes to the history, so Up brings it back."""
        self._remember(self.text)
        self._browsing = []
        self.mid_sentence = False
        self._set(text)

    def add(self, text: str) -> None:
        """Take text that was typed or pasted while a dialog had the keys."""
        self.mid_sentence = True
        if self._has_room_for(text):
            self.insert(_pasted(text), maintain_selection_offset=False)

    def accept_choice(self, *, run: bool) -> None:
        """Put the menu's choice into the text. With `run`, a command that needs no argument is sent."""
        choice = self._menu.choice
        (row, column) = self.cursor_location
        self.replace(
            choice.text, (row, column - len(self._menu.word)), (row, column), maintain_selection_offset=False
        )
        if run and choice.complete:
            self._submit()

    async def on_key(self, event: events.Key) -> None:
        await take_in_order(self, event, self._take)

    async def on_paste(self, event: events.Paste) -> None:
        if self.question:
            self.question(event)
        if not self._has_room_for(event.text):
            event.prevent_default()
        event.text = _pasted(event.text)
        self.mid_sentence = True
        event.stop()

    def _has_room_for(self, text: str) -> bool:
        if not (fits := len(self.text) + len(text) <= MAX_PROMPT):
            said = f"That is too much to paste: a prompt can have {MAX_PROMPT:,} characters. Name a file instead."
            self.notify(said, severity="error", markup=False)
        return fits

    def on_text_area_changed(self) -> None:
        self._suggest()
        self._fit()

    def on_resize(self) -> None:
        self.call_after_refresh(self._fit)

    def _fit(self) -> None:
        """Resize to the text by hand, since an automatic height costs a layout for each key."""
        rows = max(min(self.wrapped_document.height, self.app.size.height // 3), 1)
        if rows != self._rows:
            self.styles.height = self._rows = rows

    def on_blur(self) -> None:
        self._menu.close()

    async def _take(self, event: events.Key) -> bool:
        key = event.key
        self.mid_sentence = event.is_printable or (key == "backspace" and len(self.text) > 1)
        if event.is_printable:
            return bool(self.question and self.question(event))
        self._suggest()  # the text may be ahead of its Changed messages
        if self._menu.is_open and self._take_for_menu(key):
            return True
        if self.question and self.question(event):
            return True
        return await self._take_for_prompt(key)

    async def _take_for_prompt(self, key: str) -> bool:
        if key == "enter":
            self._submit()
        elif key in _NEW_LINE:
            self.replace("\n", *self.selection, maintain_selection_offset=False)
        elif key == "up" and self._can_take_back and not (self.text or self._browsing):
            self._can_take_back = False  # a repeated key must not ask twice
            self.post_message(self.Passed("alt+up"))
        elif key in _DRAFT_KEYS:
            self.post_message(self.Passed(key))
        elif key in ("up", "down") and self._is_at_edge(key):
            await self._browse(1 if key == "up" else -1)
        elif self._is_for_the_screen(key):
            self.post_message(self.Passed(key))
        else:
            return False
        return True

    def _is_for_the_screen(self, key: str) -> bool:
        if key == "end" and self.cursor_at_end_of_text:
            return True
        return key in _SCREEN_KEYS and not self.selected_text

    def _take_for_menu(self, key: str) -> bool:
        menu = self._menu
        if key in ("up", "down"):
            menu.point((menu.cursor + (1 if key == "down" else -1)) % menu.count)
        elif key == "escape":
            menu.dismiss()
        elif key == "tab" or (key == "enter" and not menu.is_typed_out):
            self.accept_choice(run=key == "enter")
        else:
            return False
        return True

    def _suggest(self) -> None:
        row, column = self.cursor_location
        if self._browsing and self.text == self._browsing[self._place] and self._place:
            self._menu.close()  # or a recalled command would take the arrows
        else:
            before = self.document[row][max(column - 500, 0) : column]
            self._menu.suggest(
                before, is_all=self.document.line_count == 1 and len(self.document[0]) == len(before)
            )

    def _submit(self) -> None:
        if (text := self.text).strip():
            self.put("")
            self._menu.close()
            self.post_message(self.Submitted(text))
        else:
            self.post_message(self.Submitted(""))

    def _is_at_edge(self, key: str) -> bool:
        at = self.cursor_location
        return (
            self.navigator.is_first_wrapped_line(at)
            if key == "up"
            else self.navigator.is_last_wrapped_line(at)
        )

    async def _browse(self, step: int) -> None:
        if not self._browsing:
            history = dict.fromkeys(self._typed)
            with suppress(LocacError):
                history |= dict.fromkeys(map(as_prompt, await self._past()))
            self._browsing = [self.text, *history]
            self._place = 0
        if 0 <= self._place + step < len(self._browsing):
            self._browsing[self._place] = self.text
            self._place += step
            self._set(self._browsing[self._place])

    def _remember(self, text: str) -> None:
        if text.strip():
            self._typed.insert(0, text)

    def _set(self, text: str) -> None:
        self.replace(text, (0, 0), self.document.end, maintain_selection_offset=False)
