"""What every dialog shares: a titled box, and keys at its foot that the mouse can press too."""

import asyncio
from collections.abc import Sequence
from typing import Generic, TypeVar

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen

from locac_tui.ui.render.safe import line
from locac_tui.ui.widgets.keybar import Key, KeyBar

T = TypeVar("T")


class Dialog(ModalScreen[None], Generic[T]):
    """`await dialog.ask(app)` gives its answer, or None if it was closed with Esc."""

    def __init__(self, title: str, keys: Sequence[Key]) -> None:
        super().__init__()
        self.box = Vertical(id="box")
        self.box.border_title = line(title, "bold")
        self.key_bar = KeyBar(keys)
        self._answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        self._early: list[events.Event] | None = []  # typed before there was a field to take it

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.compose_body()
            yield self.key_bar

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    async def press(self, key: str) -> bool:
        """Act on a key. False if it means nothing here."""
        raise NotImplementedError

    async def ask(self, app: App[int]) -> T | None:
        """If the asker is cancelled, as an approval is by Esc, the dialog goes away."""
        app.push_screen(self)
        try:
            return await self._answer
        finally:
            self._leave()

    def answer(self, value: T | None) -> None:
        if not self._answer.done():
            self._answer.set_result(value)
            self._leave()

    async def take_key(self, event: events.Key) -> bool:
        return self._answer.done() or await self.press(event.key)

    async def on_key(self, event: events.Key) -> None:
        if self.focused is None and await self.take_key(event):
            event.stop()
            event.prevent_default()

    async def on_key_bar_clicked(self, event: KeyBar.Clicked) -> None:
        await self.press(event.key)

    def on_screen_resume(self) -> None:
        if self._answer.done():  # it was answered or withdrawn while another dialog lay over it
            self._leave()
        elif self._early is not None:
            if self.focused is None:
                self.focus_next()
            early, self._early = self._early, None
            for event in early:
                self._forward_event(event)

    def _forward_event(self, event: events.Event) -> None:
        if self._early is not None and isinstance(event, events.Key | events.Paste):
            self._early.append(event)
        else:
            super()._forward_event(event)

    def _leave(self) -> None:
        if self.is_attached and self.app.screen_stack and self.app.screen_stack[-1] is self:
            self.app.pop_screen()
