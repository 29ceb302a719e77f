"""What a live session tells its front end, and what it asks of it."""

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from msgspec import Struct

from locac_tui.domain.log import Entry, Event, ToolCall
from locac_tui.domain.model import Channel

Level = Literal["info", "hint", "warning", "error"]


class Stored(NamedTuple):
    """An entry joined the log. It is durable before anyone hears of it."""

    entry: Entry


class Recorded(NamedTuple):
    event: Event


class Delta(NamedTuple):
    channel: Channel
    text: str


class DraftDropped(NamedTuple):
    """The deltas since the last entry will not become a reply."""


class ToolStarted(NamedTuple):
    call: ToolCall


class ToolOutput(NamedTuple):
    call_id: str
    text: str


class Notice(NamedTuple):
    text: str
    level: Level = "info"


class Progress(NamedTuple):
    """What slow work is doing now; "" when it is done."""

    text: str


class Changed(NamedTuple):
    """The inbox, the meter or whether work is going on has changed."""


Update = Stored | Recorded | Delta | DraftDropped | ToolStarted | ToolOutput | Notice | Progress | Changed
Listener = Callable[[Update], None]


class Approval(Struct, frozen=True):
    kind: Literal["edit", "command", "unprotected"]  # the last: a change for which no snapshot could be taken
    question: str
    detail: str  # a diff for an edit, the whole command, or what went wrong
    warning: str = ""
    repeatable: bool = True  # whether all of its kind may be allowed for the session


class Decision(Struct, frozen=True):
    allow: bool
    always: bool = False
    reason: str = ""


Approver = Callable[[Approval], Awaitable[Decision]]
