"""The dock above the prompt in which the auditor allows or denies an edit or a command.

It never takes the focus, so all that is typed goes to the draft. A letter selects an answer only while it is
the whole draft, and only Enter or a click answers.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical

from locac_tui.core.updates import Approval, Decision
from locac_tui.ui.prompt import Prompt
from locac_tui.ui.render.code import code_runs, diff_runs
from locac_tui.ui.render.lines import BLANK, WARNING, Line, paragraph, unmarked, word, wrapped
from locac_tui.ui.render.rows import shorten
from locac_tui.ui.widgets.dialog import AnswerBar, Key, KeyBar
from locac_tui.ui.widgets.sheet import TextPane

ALLOW = "y"
ALWAYS = "a"
EXPLAIN = "r"
DENY = "n"
_PARTIAL = "! Part of this change cannot be shown. Allowing it allows that part too."
_WHY_ROWS = 2  # so that the model's words cannot push the command out of sight
_ROWS = {"up": -1, "down": 1}
_PAGES = {"shift+up": -1, "ctrl+up": -1, "shift+down": 1, "ctrl+down": 1}


class Waiting(NamedTuple):
    approval: Approval
    decision: "asyncio.Future[Decision]"


class ApprovalDock(Vertical):
    def __init__(self, prompt: Prompt) -> None:
        super().__init__()
        self._prompt = prompt
        self._waiting: Waiting | None = None
        self._head = TextPane()
        self._body = TextPane()
        self._bar = AnswerBar([])
        self._chosen = ""  # the answer that a letter or an arrow selected
        self._letter = ""  # the draft, while it is only the letter that selected
        self._explaining = False  # the draft is the reason for a denial

    def compose(self) -> ComposeResult:
        yield from (self._head, self._body, self._bar)

    def show(self, waiting: Waiting | None) -> None:
        if waiting is self._waiting:
            return
        self._drop_letter()
        self._waiting = waiting
        self._chosen = ""
        self._explaining = False
        self.display = waiting is not None
        self._prompt.question = self._take if waiting else None
        if waiting:
            approval = waiting.approval
            what = "command" if approval.kind == "command" else "change"
            whole = f"This is not the whole {what}."
            self._head.show(lambda width: _head_lines(approval, width))
            self._body.more = [(f"▼ {whole} ↓ or shift+↓ shows the rest.", f"bold {WARNING}")]
            self._body.earlier = [(f"▲ {whole} ↑ or shift+↑ shows its start.", f"bold {WARNING}")]
            self._body.show(_body_lines(approval))
            self._bar.show(_answers(approval))
            for pane in (self._head, self._body):
                pane.refresh(layout=True)
            self.fit()
            self.sync()

    def fit(self) -> None:
        """Leave the transcript some rows, yet show a one-line edit on a small terminal."""
        self._body.styles.max_height = max(self._prompt.app.size.height * 2 // 3 - 6, 3)

    def sync(self) -> None:
        self._bar.select(self._selected, self._hint())

    def deny(self) -> bool:
        """Return whether there was anything to deny."""
        if self._waiting is None:
            return False
        self._answer(DENY)
        return True

    def on_key_bar_clicked(self, event: KeyBar.Clicked) -> None:
        event.stop()
        self._answer(event.key)
        self.sync()

    @property
    def _words(self) -> str:
        return "" if self._prompt.text == self._letter else self._prompt.text.strip()

    @property
    def _selected(self) -> str:
        return EXPLAIN if self._explaining else self._chosen or ("" if self._words else DENY)

    def _hint(self) -> str:
        if not self._prompt.has_focus:
            return "To answer, go back to the prompt with Tab, or click."
        if self._explaining:
            return "Why not? Type your reason for the model, then Enter. Esc goes back."
        if not self._words:
            return "A letter or ←→ selects · Enter answers · PageUp scrolls the transcript"
        if self._chosen == EXPLAIN:
            return "Not sent. Enter again denies, with your words as the reason · → selects"
        if self._chosen:
            return "Enter answers, and your words stay in the draft · → selects"
        return "Your words answer nothing. To answer, clear them, or press Enter and then →."

    def _take(self, event: events.Key | events.Paste) -> bool:
        """See each key or paste before the prompt does, and return whether it was used."""
        if isinstance(event, events.Paste):
            self._note_typing("")
            return False
        key = event.key
        if key == "enter" and self._is_typing_a_command:
            return False
        if self._take_to_answer(key) or self._take_to_move(key):
            self.sync()
            return True
        if key not in ("pageup", "pagedown"):
            self._note_typing(event.character or "")
        return False

    @property
    def _is_typing_a_command(self) -> bool:
        return self._words.startswith("/") and not (self._chosen or self._explaining)

    def _take_to_answer(self, key: str) -> bool:
        if key == "enter" and self._selected:
            self._answer(self._selected)
        elif key == "enter":
            self._chosen = EXPLAIN
        elif key == "escape" and self._explaining:
            self._explaining = False
            self._chosen = ""
        elif key == "escape":
            self._answer(DENY)
        else:
            return False
        return True

    def _take_to_move(self, key: str) -> bool:
        selected = self._selected
        is_sideways = key == "right" or (key == "left" and not self._words)
        if is_sideways and selected and not self._explaining:
            self._drop_letter()
            self._chosen = self._bar.beside(selected, 1 if key == "right" else -1)
        elif key in _PAGES:
            self._body.turn(_PAGES[key])
        elif key in _ROWS and self._prompt.wrapped_document.height == 1:
            self._body.move(_ROWS[key])
        else:
            return False
        return True

    def _note_typing(self, character: str) -> None:
        selects = not (self._prompt.text or self._explaining) and self._bar.offers(character.lower())
        self._letter = character if selects else ""
        self._chosen = self._letter.lower()
        self.sync()

    def _drop_letter(self) -> None:
        if self._letter and self._prompt.text == self._letter:
            self._prompt.clear()
        self._letter = ""

    def _answer(self, answer: str) -> None:
        if (waiting := self._waiting) is None:
            return
        self._drop_letter()
        reason = self._words if answer == EXPLAIN else ""
        if answer == EXPLAIN and not (reason or self._explaining):
            self._explaining = True
            self._prompt.focus()
            return
        self.show(None)
        if not waiting.decision.done():
            if reason:
                self._prompt.put("")
            waiting.decision.set_result(Decision(answer in (ALLOW, ALWAYS), answer == ALWAYS, reason))


def _answers(approval: Approval) -> list[Key]:
    always = [Key(ALWAYS, f"allow {approval.kind}s this session")] if approval.repeatable else []
    return [Key(ALLOW, "allow"), *always, Key(EXPLAIN, "deny with a reason"), Key(DENY, "deny")]


def _head_lines(approval: Approval, width: int) -> Sequence[Line]:
    question = [word(approval.question, "bold")]
    if not (said := approval.why.strip() or unmarked(approval.last_words)):
        return [question, [("The model gave no reason.", "dim")]]
    label = "The model's reason: " if approval.why.strip() else "The model last said: "
    rows = wrapped([(label, "dim"), word(said, "italic", 1_000)], max(width, 4))
    if len(rows) > _WHY_ROWS:
        rows[_WHY_ROWS - 1 :] = [shorten([*rows[_WHY_ROWS - 1], (" …", "dim")], width)]
    return [question, *rows]


def _body_lines(approval: Approval) -> list[Line]:
    lines = [*paragraph(f"! {approval.warning}", f"bold {WARNING}"), BLANK] if approval.warning else []
    if approval.kind == "edit":
        if approval.partial:
            lines += [[(_PARTIAL, f"bold {WARNING}")], BLANK]
        return [*lines, *diff_runs(approval.detail.removesuffix("\n"))]
    command = code_runs(approval.detail, language="bash" if approval.kind == "command" else "")
    if len(command) > 1:  # blank lines must not push the rest of a command out of sight unnoticed
        lines.append([(f"{len(command):,} lines", "dim")])
    return [*lines, *([("│ ", "dim"), *line] for line in command)]
