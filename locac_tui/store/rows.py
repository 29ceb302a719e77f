"""Domain objects to and from rows."""

import json
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from locac_tui.domain.log import Entry, Event
from locac_tui.domain.records import decode, encode
from locac_tui.domain.session import SessionInfo
from locac_tui.domain.text import valid_json
from locac_tui.store.errors import StoreError

if TYPE_CHECKING:
    from locac_tui.domain.facts import Fact

RunQuery = Callable[[str, Sequence[Any]], Awaitable[Any]]  # runs a query and gives its rows

ENTRY_COLUMNS = "e.seq, e.kind, e.created_at, e.meta, e.content"
EVENT_COLUMNS = "e.id, e.seq, e.kind, e.created_at, e.data"
SESSION_COLUMNS = (
    "s.id, s.title, s.model, s.target, s.created_at, s.updated_at, "
    "(SELECT id FROM sessions WHERE key = s.parent), s.boundary, s.kind, s.origin, s.length"
)
UNTALLIED = ""  # the tally of a fork that has no entry of its own yet

dump = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def load(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, TypeError) as error:
        raise _unreadable(error) from None


def storable(entry: Entry, seq: int = -1, time: str = "") -> Entry:
    """The entry as it will read back: valid Unicode throughout, so that it stays sendable for ever."""
    facts = list(map(_storable_fact, entry.facts))
    content, meta = valid_json(entry.content), valid_json(dict(entry.meta))
    return Entry(entry.kind, content, meta, facts, seq, entry.created_at or time)


def _storable_fact(fact: "Fact") -> "Fact":
    data = encode(fact)
    return fact if (valid := valid_json(data)) == data else decode(type(fact), valid)


def entry_from(row: Sequence[Any]) -> Entry:
    seq, kind, created_at, meta, content = row
    blocks = load(content)
    if not (
        isinstance(blocks, list) and all(isinstance(block, dict) and "type" in block for block in blocks)
    ):
        raise _unreadable(ValueError(f"entry {seq} holds no content blocks"))
    return Entry(kind, blocks, load(meta), (), seq, created_at)


def event_from(row: Sequence[Any]) -> Event:
    number, seq, kind, created_at, data = row
    return Event(kind, load(data), seq, created_at, number)


def session_from(row: Sequence[Any]) -> SessionInfo:
    return SessionInfo(*row)


def fact_from(kind: str, data: Any) -> "Fact":
    try:
        return decode(_fact_types()[kind], data)
    except (ValueError, KeyError) as error:
        raise _unreadable(error) from None


@cache
def _fact_types() -> dict[str, type["Fact"]]:
    from locac_tui.domain.facts import FACT_TYPES  # a listing starts sooner without it

    return FACT_TYPES


def dump_waiting(entry: Entry) -> str:
    return dump([entry.kind, entry.content, entry.meta, [[fact.kind, encode(fact)] for fact in entry.facts]])


def load_waiting(text: str) -> Entry:
    kind, content, meta, facts = load(text)
    return Entry(kind, content, meta, [fact_from(*fact) for fact in facts])


def _unreadable(error: Exception) -> StoreError:
    return StoreError(f"A row of the database is damaged ({error}). Restore it from a backup, or use --db.")
