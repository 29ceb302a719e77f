"""Entries and events from the JSON that the store and the exports hold."""

import msgspec
from msgspec.structs import replace

from locac_tui.core.events import EVENT_TYPES
from locac_tui.core.log import ENTRY_TYPES


def entry_of(kind, content, meta=None, facts=(), seq=-1, created_at=""):
    entry = msgspec.convert({**(meta or {}), "content": content}, ENTRY_TYPES[kind])
    return replace(entry, facts=facts, seq=seq, created_at=created_at)


def event_of(kind, data, seq=-1, created_at="", number=0):
    return msgspec.convert(
        {**data, "seq": seq, "created_at": created_at, "number": number}, EVENT_TYPES[kind]
    )
