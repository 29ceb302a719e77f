"""Sessions, entries and events as the records of format 1, and what format 2 adds for a whole project."""

import json
import re
from typing import Any

import msgspec

from locac_tui.core.events import Event
from locac_tui.core.facts import Fact
from locac_tui.core.flaw import Flaw
from locac_tui.core.log import Entry
from locac_tui.core.session import SessionInfo

Record = dict[str, Any]
FORMAT = 1
PROJECT_FORMAT = 2
END_RECORD = "end"
CHILD_RECORD = "challenge"  # the type that wraps a record of any unlisted child session
_OF_SESSION = ("id", "title", "kind", "model", "target", "created_at", "updated_at")

# JSON itself escapes only the controls below U+0020.
_UNSAFE = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")


def session_record(session: SessionInfo) -> Record:
    record = {"type": "session", "format": FORMAT, **{name: getattr(session, name) for name in _OF_SESSION}}
    if session.parent:
        record |= {"parent": session.parent, "boundary": session.boundary}
    if session.origin:
        record["origin"] = session.origin
    return record


def project_record(sessions: int) -> Record:
    """Its type is `session`, so that a locac which reads only format 1 asks for an upgrade."""
    return {"type": "session", "format": PROJECT_FORMAT, "kind": "project", "sessions": sessions}


def is_project_record(record: Record) -> bool:
    return (record.get("type"), record.get("kind"), record.get("format")) == (
        "session",
        "project",
        PROJECT_FORMAT,
    )


def flaw_record(flaw: Flaw) -> Record:
    own = dict.fromkeys(each.versions[0].fingerprint for each in flaw.sightings if each.flaw == flaw.number)
    return {"type": "flaw", "id": flaw.id, "fingerprints": list(own)}


def decision_record(time: str, fact: Fact) -> Record:
    return {"type": "decision", "time": time, "fact": msgspec.to_builtins(fact)}


def message_record(entry: Entry) -> Record:
    return {"type": "message", **_place(entry), **_body(entry)}


def inbox_record(entry: Entry) -> Record:
    """A prompt or note that has not joined the log yet."""
    return {"type": "inbox", **_body(entry)}


def event_record(event: Event) -> Record:
    return {"type": "event", **_place(event), "kind": event.kind, "data": event.data}


def json_line(record: Record) -> str:
    """One line, with its newline, that is safe to print on a terminal."""
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def _place(item: Entry | Event) -> Record:
    return {"seq": item.seq, "time": item.created_at}


def _body(entry: Entry) -> Record:
    return {
        "role": entry.role,
        "kind": entry.kind,
        "content": list(entry.content),
        "meta": entry.meta,
        "facts": msgspec.to_builtins(list(entry.facts)),
    }
