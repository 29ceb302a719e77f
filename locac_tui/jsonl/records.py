"""Sessions, entries and events as the records of format 1."""

import json
import re
from typing import Any

import msgspec

from locac_tui.domain.events import Event
from locac_tui.domain.log import Entry
from locac_tui.domain.session import SessionInfo

Record = dict[str, Any]
FORMAT = 1
CHILD_RECORD = "challenge"  # the type that wraps a record of any unlisted child session

# JSON itself escapes only the controls below U+0020.
_UNSAFE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")


def session_record(session: SessionInfo) -> Record:
    record = {
        "type": "session",
        "format": FORMAT,
        "id": session.id,
        "title": session.title,
        "kind": session.kind,
        "model": session.model,
        "target": session.target,
        "created_at": session.created_at,
        "updated_at": session.updated_at,
    }
    if session.parent:
        record |= {"parent": session.parent, "boundary": session.boundary}
    if session.origin:
        record["origin"] = session.origin
    return record


def message_record(entry: Entry) -> Record:
    return {"type": "message", "seq": entry.seq, "time": entry.created_at, **_body(entry)}


def inbox_record(entry: Entry) -> Record:
    """A prompt or note that has not joined the log yet."""
    return {"type": "inbox", **_body(entry)}


def event_record(event: Event) -> Record:
    return {
        "type": "event",
        "seq": event.seq,
        "time": event.created_at,
        "kind": event.kind,
        "data": event.data,
    }


def child_record(record: Record) -> Record:
    """A record of an unlisted child, wrapped so that no reader takes it for one of the session's own."""
    return {"type": CHILD_RECORD, "record": record}


def json_line(record: Record) -> str:
    """One line, with its newline, that is safe to print on a terminal."""
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def _body(entry: Entry) -> Record:
    return {
        "role": entry.role,
        "kind": entry.kind,
        "content": list(entry.content),
        "meta": entry.meta,
        "facts": msgspec.to_builtins(list(entry.facts)),
    }
