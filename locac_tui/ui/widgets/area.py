"""Several lines of text in a dialog."""

from textual import events
from textual.widgets import TextArea

from locac_tui.ui.internals import KeyHook, take_in_order


class Area(TextArea):
    """The dialog is offered each key first, through `hook`."""

    def __init__(self, text: str, hook: KeyHook, *, hint: str = "", id: str | None = None) -> None:
        super().__init__(text, placeholder=hint, compact=True, highlight_cursor_line=False, id=id)
        self.cursor_blink = False
        self._hook = hook

    async def on_key(self, event: events.Key) -> None:
        await take_in_order(self, event, self._hook)
