"""What the editors of the brief and of the cover share."""

from collections.abc import Sequence
from typing import TypeVar

from textual.content import Content
from textual.widgets import Static

from locac_tui.core.errors import LocacError
from locac_tui.core.text import visible
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.editor import edited
from locac_tui.ui.render.lines import BAD, paragraph
from locac_tui.ui.render.safe import plain_content
from locac_tui.ui.widgets.area import Area
from locac_tui.ui.widgets.dialog import Dialog, Key

Answer = TypeVar("Answer")


class TextEditor(Dialog[Answer]):
    """A text above a remark. ctrl+g hands the text to $EDITOR, and Esc asks before it drops a change."""

    def __init__(self, title: str, keys: Sequence[Key], noun: str, text: str = "", hint: str = "") -> None:
        super().__init__(title, keys)
        self._noun = noun
        self._text = Area(text, self.take_key, hint=hint, id="text")
        self._remark = Static(Content(), id="remark")

    @property
    def is_edited(self) -> bool:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.set_focus(self._text)

    async def press(self, key: str) -> bool:
        if key == "ctrl+g":
            self.run_worker(self._edit_outside())
        elif key == "escape":  # It is a worker, so that the question can receive keys.
            self.run_worker(self._close(), exclusive=True)
        else:
            return False
        return True

    def _say(self, text: str, style: str) -> None:
        self._remark.update(plain_content(text, style))
        self._remark.display = bool(text)

    def _say_error(self, error: LocacError) -> None:
        self._say(f"✗ {error}", BAD)

    def _say_saved_elsewhere(self, error: LocacError) -> None:
        self._say(f"✗ {error} Save again to replace that one, or close and reopen to see it.", BAD)

    def _replace_text(self, text: str) -> None:
        """Unlike loading, this can be undone."""
        self._text.history.checkpoint()
        self._text.replace(visible(text), (0, 0), self._text.document.end)
        self._text.move_cursor((0, 0))

    async def _edit_outside(self) -> None:
        try:
            self._replace_text(await edited(self.app, self._text.text))
        except LocacError as error:
            self._say_error(error)

    async def _close(self) -> None:
        lost = paragraph(f"Your changes to the {self._noun} are not saved.")
        if not self.is_edited or await confirm(
            self.app, "Discard your changes?", lost, "discard", "keep editing"
        ):
            self.answer(None)
