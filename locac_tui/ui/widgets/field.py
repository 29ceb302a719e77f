from textual import events
from textual.widgets import Input

from locac_tui.ui.internals import KeyHook, take_in_order

MAX_CHARS = 8_000


class Field(Input):
    def __init__(
        self, value: str = "", placeholder: str = "", hook: KeyHook | None = None, id: str | None = None
    ) -> None:
        super().__init__(value, placeholder, max_length=MAX_CHARS, select_on_focus=False, compact=True, id=id)
        self.cursor_blink = False
        self._hook = hook

    async def on_key(self, event: events.Key) -> None:
        await take_in_order(self, event, self._hook)
