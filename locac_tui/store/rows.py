import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from locac_tui.core.events import EVENT_TYPES, Event
from locac_tui.core.facts import FACT_TYPES, Fact
from locac_tui.core.log import ENTRY_TYPES, Entry
from locac_tui.core.profiles import PROFILES
from locac_tui.core.text import valid_json
from locac_tui.store.errors import StoreError
from locac_tui.store.old_facts import in_todays_form

T = TypeVar("T")
RunQuery = Callable[[str, Sequence[Any]], Awaitable[Any]]

ENTRY_COLUMNS = "e.seq, e.kind, e.created_at, e.meta, e.content"
EVENT_COLUMNS = "e.id, e.seq, e.kind, e.created_at, e.data"
SESSION_COLUMNS = (
    "s.id, s.title, s.model, s.target, s.created_at, s.updated_at, "
    "(SELECT id FROM sessions WHERE key = s.parent), s.boundary, s.kind, s.origin, s.length"
)
IS_LISTED, IS_DELEGATED, IS_FOLDED = (
    f"kind IN ({', '.join(repr(kind) for kind, profile in PROFILES.items() if getattr(profile, trait))})"
    for trait in ("listed", "delegated", "folded")
)
# The keys of a session, and of all that it delegated work to. It takes the session's id.
FAMILY = (
    "WITH RECURSIVE family (key) AS (SELECT key FROM sessions WHERE id = ?1 UNION ALL "
    f"SELECT s.key FROM family CROSS JOIN sessions s ON s.parent = family.key AND s.{IS_DELEGATED})"
)
DELETED = "deleted"  # the kind of a session whose rows are still being removed
PROJECT = "project"  # the id and the kind of the project's own log
EXISTS = f"s.kind NOT IN ('{DELETED}', '{PROJECT}')"
# Whether a row of `facts` is a finding that locac refused. A scanner's leads are many, so no JSON is parsed.
IS_REFUSED = """instr({}.data, '"came_from":"refusal"')"""

dump = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def load(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, TypeError) as error:
        raise unreadable(error) from None


def storable(entry: Entry, seq: int = -1, time: str = "") -> Entry:
    """The entry as it will read back. It is valid Unicode throughout, so that it can always be sent."""
    fields = valid_json({"content": entry.content, "facts": msgspec.to_builtins(entry.facts), **entry.meta})
    return msgspec.convert({**fields, "seq": seq, "created_at": entry.created_at or time}, type(entry))


def entry_from(row: Sequence[Any]) -> Entry:
    seq, kind, created_at, meta, content = row
    entry = _record(ENTRY_TYPES, kind, load(meta), content=load(content), seq=seq, created_at=created_at)
    if not all("type" in block for block in entry.content):
        raise unreadable(ValueError(f"step {seq} holds no content blocks"))
    return entry


def event_from(row: Sequence[Any]) -> Event:
    number, seq, kind, created_at, data = row
    return _record(EVENT_TYPES, kind, load(data), seq=seq, created_at=created_at, number=number)


def fact_from(kind: str, data: Any) -> Fact:
    return _record(FACT_TYPES, kind, data)


def fact_data(fact: Fact) -> dict[str, Any]:
    """Return the fact's fields without its kind, which has its own column."""
    data: dict[str, Any] = msgspec.to_builtins(fact)
    del data["kind"]
    return data


def dump_waiting(entry: Entry) -> str:
    return dump(
        [entry.kind, entry.content, entry.meta, [[fact.kind, fact_data(fact)] for fact in entry.facts]]
    )


def load_waiting(text: str) -> Entry:
    kind, content, meta, facts = load(text)
    facts = [in_todays_form(*fact) for fact in facts]
    return replace(
        _record(ENTRY_TYPES, kind, meta, content=content), facts=[fact_from(*fact) for fact in facts]
    )


def _record(types: Mapping[str, type[T]], kind: str, fields: Any, **columns: Any) -> T:
    try:
        return msgspec.convert({**fields, **columns}, types[kind])
    except (msgspec.ValidationError, KeyError, TypeError) as error:
        raise unreadable(error) from None


def unreadable(error: Exception) -> StoreError:
    return StoreError(f"A row of the database is damaged ({error}). Restore it from a backup, or use --db.")
