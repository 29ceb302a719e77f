"""Writes imported entries and events to one session, in batches."""

import hashlib
import re
import struct
import uuid
from collections.abc import Callable
from dataclasses import replace

from locac_tui.domain.facts import Citation, Evidence, Fact, Finding
from locac_tui.domain.log import Block, Entry, Event
from locac_tui.store.writer import Writer

Recheck = Callable[[Citation], Citation]

_BATCH_ITEMS = 1_000
_BATCH_CHARACTERS = 4_000_000
_VALID_ID = re.compile(r"[a-zA-Z0-9_-]{1,128}")
_FILTER_BITS = 2**25


class CallIds:
    """Keeps tool ids valid and unique in fixed memory: a Bloom filter, whose rare mistake only renames a call."""

    def __init__(self) -> None:
        self._bits = bytearray()
        self._renamed: dict[str, str] = {}

    def reserve(self, entry: Entry) -> None:
        """Note the ids of an entry that is already stored."""
        for call in entry.calls:
            self._claim(call.id)

    def settled(self, entry: Entry) -> Entry:
        if entry.kind == "reply":
            taken = (
                call.id for call in entry.calls if not (_VALID_ID.fullmatch(call.id) and self._claim(call.id))
            )
            self._renamed = {given: f"toolu_{uuid.uuid4().hex}" for given in taken}
        return replace(entry, content=list(map(self._block, entry.content))) if self._renamed else entry

    def _block(self, block: Block) -> Block:
        key = "id" if block["type"] == "tool_use" else "tool_use_id"
        return {**block, key: self._renamed[block[key]]} if block.get(key) in self._renamed else block

    def _claim(self, given: str) -> bool:
        self._bits = self._bits or bytearray(_FILTER_BITS // 8)
        new = False
        for number in struct.unpack("<4I", hashlib.blake2s(given.encode(), digest_size=16).digest()):
            at, bit = divmod(number % _FILTER_BITS, 8)
            new |= not self._bits[at] >> bit & 1
            self._bits[at] |= 1 << bit
        return new


def rechecked(entry: Entry, recheck: Recheck) -> Entry:
    def checked(fact: Fact) -> Fact:
        if isinstance(fact, Finding | Evidence) and fact.citation:
            return replace(fact, citation=recheck(fact.citation))
        return fact

    return replace(entry, facts=list(map(checked, entry.facts))) if entry.facts else entry


class Batches:
    def __init__(self, writer: Writer, session: str) -> None:
        self.session = session
        self.added = 0  # entries
        self._writer = writer
        self._entries: list[Entry] = []
        self._events: list[Event] = []
        self._characters = 0

    async def add(self, item: Entry | Event) -> None:
        if isinstance(item, Entry):
            self._entries.append(item)
            self._characters += _weight(item.content) + len(item.meta.get("diff", ""))
            self._characters += len(repr(item.facts))
            self.added += 1
        else:
            self._events.append(item)
        if len(self._entries) + len(self._events) >= _BATCH_ITEMS or self._characters >= _BATCH_CHARACTERS:
            await self.flush()

    async def flush(self) -> None:
        await self._writer.append(self.session, self._entries)
        await self._writer.record_anchored(self.session, self._events)
        self._entries, self._events, self._characters = [], [], 0


def _weight(value: object) -> int:
    if isinstance(value, dict):
        return sum(map(_weight, value.values()))
    if isinstance(value, list):
        return sum(map(_weight, value))
    return len(value) if isinstance(value, str) else 8
