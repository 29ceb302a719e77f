"""Text inputs that handle each key in the order typed.

Textual runs a binding only after its key has bubbled up to the app, by which time the keys typed after it have
been inserted. In a burst, Enter would send too little and Backspace would delete the wrong letter.
"""

from collections.abc import Awaitable, Callable

from textual import events
from textual.widget import Widget

KeyHook = Callable[[events.Key], Awaitable[bool]]  # true if it took the key


async def take_in_order(editor: Widget, event: events.Key, hook: KeyHook | None) -> None:
    """Give the key to `hook`, or else to the editor's own binding for it. Plain letters are left to the editor."""
    taken = hook is not None and await hook(event)
    if not taken and not event.is_printable:
        for binding in editor._bindings.key_to_bindings.get(event.key, ()):
            taken = taken or await editor.app.run_action(binding.action, editor)
    if taken:
        event.stop()
        event.prevent_default()
