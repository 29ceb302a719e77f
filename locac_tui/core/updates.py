"""What a session tells its subscribers, and what it asks of the auditor."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from locac_tui.core.choices import Mode
from locac_tui.core.events import Event
from locac_tui.core.log import Entry, ToolCall
from locac_tui.core.model import Channel

Level = Literal["info", "hint", "warning", "error"]
WAITING_FOR_STORE = "waiting for the store, which another program is writing to"  # as `Progress`


class Update(Struct, frozen=True, kw_only=True):
    session: str = ""  # the session's id, filled in by its journal


class Stored(Update, frozen=True):
    """An entry was written durably to the log."""

    entry: Entry


class Recorded(Update, frozen=True):
    event: Event


class Delta(Update, frozen=True):
    channel: Channel
    text: str


class DraftDropped(Update, frozen=True):
    """The deltas since the last entry will not become a reply."""


class ToolStarted(Update, frozen=True):
    call: ToolCall


class ToolOutput(Update, frozen=True):
    call_id: str
    text: str


class Notice(Update, frozen=True):
    text: str
    level: Level = "info"


class Progress(Update, frozen=True):
    """What slow work is doing now; "" when it is done."""

    text: str


class Changed(Update, frozen=True):
    """The inbox, the meter or whether work is going on has changed."""


class Crashed(Update, frozen=True):
    """A fault in locac itself ended the session's work."""

    error: BaseException


Listener = Callable[[Update], None]


class Subscribers:
    def __init__(self) -> None:
        self._listeners: dict[object, Listener] = {}

    def subscribe(self, listener: Listener) -> Callable[[], object]:
        """Returns a function that ends the subscription."""
        self._listeners[key := object()] = listener
        return lambda: self._listeners.pop(key, None)

    def publish(self, update: Update) -> None:
        for listener in list(self._listeners.values()):
            listener(update)


class Approval(Struct, frozen=True):
    kind: Literal["edit", "command", "unprotected"]  # unprotected: no snapshot could be taken
    question: str
    detail: str  # a diff for an edit, the whole command, or what went wrong
    warning: str = ""
    repeatable: bool = True  # whether all of its kind may be allowed for the session
    partial: bool = False  # `detail` leaves out part of the change
    why: str = ""  # the reason that the model gave with the call
    last_words: str = ""  # with no such reason, the end of what the model last said in this run


class Decision(Struct, frozen=True):
    allow: bool
    always: bool = False
    reason: str = ""


Approver = Callable[[Approval], Awaitable[Decision]]


class Permissions(Struct):
    """What the auditor allows in a session. It is never stored, so no file can grant it."""

    mode: Mode
    approver: Approver | None = None
    standing: set[str] = set()  # the kinds of approval that were given for the whole session
    barred: str = ""  # why it may not change the files for now, whatever the mode

    @property
    def in_force(self) -> Mode:
        return "read-only" if self.barred else self.mode
