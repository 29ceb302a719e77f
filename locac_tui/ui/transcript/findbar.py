"""The input bar for searching the transcript."""

from textual import events
from textual.widget import Widget

from locac_tui.ui.transcript.view import Transcript
from locac_tui.ui.widgets.field import Field

_KEYS = "Enter or ↑ earlier · ↓ later · Tab to the match · Esc close"


class FindBar(Field):
    def __init__(self, transcript: Transcript, prompt: Widget) -> None:
        super().__init__(placeholder="text to find", hook=self._take)
        self.border_title = f"Find · {_KEYS}"
        self._transcript = transcript
        self._prompt = prompt
        self._sought = ""

    def on_mount(self) -> None:
        self.screen.set_focus(self)

    async def _take(self, event: events.Key) -> bool:
        if event.key in ("enter", "up", "down"):
            self.run_worker(self._find(backwards=event.key != "down"), exclusive=True)
        elif event.key == "escape":
            self._transcript.clear_find()
            self._close(self._prompt)
        elif event.key == "tab":
            self._close(self._transcript)
        else:
            return False
        return True

    async def _find(self, *, backwards: bool) -> None:
        again = self.value == self._sought
        self._sought = self.value
        found = await self._transcript.find(self.value, backwards=backwards, again=again)
        self.border_title = f"{'Find' if found or not self.value else 'No match'} · {_KEYS}"

    def _close(self, focus: Widget) -> None:
        self.screen.set_focus(focus)
        self.remove()
