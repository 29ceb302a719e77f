"""Every use of a private name of Textual's. Check this module on each upgrade of Textual."""

import asyncio
from collections.abc import Awaitable, Callable

from textual import events
from textual.app import App
from textual.notifications import Notify
from textual.screen import ModalScreen
from textual.widget import Widget


class TerminalApp(App[int]):
    failure: BaseException | None = None

    def __init__(self) -> None:
        super().__init__()
        # It is set after the first paint. Textual's `wait_for_refresh` can wait for ever once dialogs come and go.
        self.painted = asyncio.Event()

    def on_ready(self) -> None:
        self.painted.set()

    @property
    def has_terminal(self) -> bool:
        """Return False while painting is paused, since an editor may have the terminal."""
        return not self._batch_count

    def write_to_terminal(self, text: str) -> None:
        if self._driver and not self.is_headless:
            self._driver.write(text)

    def crash(self, error: BaseException) -> None:
        self.failure = self.failure or error
        self.exit(1)

    def _on_notify(self, event: Notify) -> None:
        """A toast takes the place of one with the same words. Textual's own handler runs next, and adds it."""
        for shown in list(self._notifications):
            if shown.message == event.notification.message:
                self._unnotify(shown, refresh=False)

    def _handle_exception(self, error: Exception) -> None:
        # Textual would print a traceback with local variables, which may hold a key or the target's code.
        self.crash(getattr(error, "error", error))
        if self.is_headless:
            super()._handle_exception(error)


class PatientModal(ModalScreen[None]):
    """Buffers keys that are typed before its input field exists."""

    def __init__(self) -> None:
        super().__init__()
        self._early: list[events.Event] | None = []

    def release_keys(self) -> None:
        if self._early is not None:
            if self.focused is None:
                self.focus_next()
            early = self._early
            self._early = None
            for event in early:
                self._forward_event(event)

    def _forward_event(self, event: events.Event) -> None:
        if self._early is not None and isinstance(event, events.Key | events.Paste):
            self._early.append(event)
        else:
            super()._forward_event(event)


KeyHook = Callable[[events.Key], Awaitable[bool]]  # true if it took the key


async def take_in_order(editor: Widget, event: events.Key, hook: KeyHook | None) -> None:
    """Give the key to `hook`, or else to the editor's own binding for it. Plain letters are left to the editor.

    Textual runs a binding only after its key has bubbled up to the app, when later keys have already been
    inserted. In a burst, Enter would then send too little, and Backspace would delete the wrong letter.
    """
    taken = hook is not None and await hook(event)
    if not taken and not event.is_printable:
        for binding in editor._bindings.key_to_bindings.get(event.key, ()):
            taken = taken or await editor.app.run_action(binding.action, editor)
    if taken:
        event.stop()
        event.prevent_default()
