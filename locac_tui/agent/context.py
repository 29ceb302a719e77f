"""Builds the model's messages from the log alone."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from locac_tui.domain.log import Block, CompactionEntry, Entry, NoteEntry, ReplyEntry, text_block
from locac_tui.domain.model import Message, user_message
from locac_tui.domain.profiles import Profile
from locac_tui.domain.text import clip_middle
from locac_tui.store.history import History
from locac_tui.tools.registry import definitions

_THINKING = ("thinking", "redacted_thinking")
_BYTES_A_TOKEN = 3.3  # on the low side, so that estimates are on the high side
_IMAGE_TOKENS = 2_000
_OPENING = text_block("[locac] This session was imported, and starts with a reply.")


def estimate(value: Any) -> int:
    return int(len(json.dumps(value, ensure_ascii=False).encode()) / _BYTES_A_TOKEN) + 1


def characters_in(tokens: int, like: str = "") -> int:
    """Estimate how many characters of text like `like` fit in `tokens`. CJK costs three times more."""
    return int(tokens * len(like) / estimate(like)) if len(like) > 100 else int(tokens * _BYTES_A_TOKEN)


def shortened(text: str, tokens: int) -> str:
    """Both ends of `text`, in about `tokens`."""
    return clip_middle(text, characters_in(tokens, text))


class Harness(NamedTuple):
    """The system prompt and tools, which depend only on the profile."""

    system: str
    tools: list[dict[str, Any]]
    digest: str
    tokens: int

    @classmethod
    def of(cls, profile: Profile) -> "Harness":
        fixed = profile.system, definitions(profile)
        return cls(*fixed, hashlib.sha256(json.dumps(fixed).encode()).hexdigest()[:16], estimate(fixed))


class Context:
    """The latest compaction's summary, the entries that it kept, its closing text, then what came later."""

    def __init__(self, harness: str, overhead: int = 0) -> None:
        self.harness = harness
        self.overhead = overhead  # the tokens of the system prompt and the tools
        self.compaction: CompactionEntry | None = None
        self.entries: list[Entry] = []  # without compactions
        self.length = 0  # how much of the log it has taken in
        self._floor = 0  # no thinking is replayed from before this seq
        self._sizes: dict[int, int] = {}

    @classmethod
    async def load(cls, history: History, harness: str, overhead: int = 0) -> "Context":
        context = cls(harness, overhead)
        for compaction in await history.latest(CompactionEntry):
            context.length = min(compaction.keep_from, compaction.seq)
        await context.catch_up(history)
        return context

    async def catch_up(self, history: History) -> None:
        async for entry in history.entries(self.length):
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self.length = entry.seq + 1
        foreign = entry.imported or (isinstance(entry, ReplyEntry) and entry.harness != self.harness)
        if foreign or entry.kind == "compaction" or (isinstance(entry, NoteEntry) and entry.floor):
            self._floor = entry.seq + 1
        if isinstance(entry, CompactionEntry):
            self.compaction = entry
            self.entries = [kept for kept in self.entries if kept.seq >= entry.keep_from]
        else:
            self.entries.append(entry)

    @property
    def messages(self) -> list[Message]:
        return self.messages_of(self.entries, closed=True)

    def messages_of(self, entries: Sequence[Entry], *, closed: bool = False) -> list[Message]:
        """Return the messages for `entries`. Every earlier request of the history is a prefix of them."""
        summary, *closing = self.compaction.content if self.compaction else [None]
        closes_at = self.compaction.seq if self.compaction else 0
        messages = [user_message(summary)] if summary else []
        previous = ""
        for entry in entries:
            if closing and entry.seq > closes_at:
                messages.append(user_message(*closing))
                closing = []
            blocks = self._blocks(entry)
            if entry.kind == previous == "result":
                messages[-1]["content"] += blocks
            elif blocks:
                messages.append({"role": entry.role, "content": blocks})
            previous = entry.kind
        if closing and closed:
            messages.append(user_message(*closing))
        if messages and messages[0]["role"] != "user":
            messages.insert(0, user_message(_OPENING))
        return messages

    @property
    def tokens(self) -> int:
        """The last count by the server, plus an estimate for what came after it."""
        total = 0
        for entry in reversed(self.entries):
            if (counted := self.counted_at(entry)) is not None:
                return total + counted
            total += self.size_of(entry)
        return total + self.fixed_tokens

    def counted_at(self, entry: Entry) -> int | None:
        """Return the server's token count up to this entry, if that count still applies."""
        return entry.context if isinstance(entry, ReplyEntry) and entry.seq >= self._floor else None

    @property
    def fixed_tokens(self) -> int:
        return self.overhead + (self.size_of(self.compaction) if self.compaction else 0)

    def size_of(self, entry: Entry) -> int:
        if entry.seq not in self._sizes:
            self._sizes[entry.seq] = tokens_of(entry.content)
        return self._sizes[entry.seq]

    def _blocks(self, entry: Entry) -> list[Block]:
        unsent = () if entry.seq >= self._floor else _THINKING
        return [
            block
            for block in entry.content
            if (block["text"].strip() if block["type"] == "text" else block["type"] not in unsent)
        ]


def tokens_of(blocks: Sequence[Block]) -> int:
    """An image costs by its area, however long its encoding is."""
    total = 0
    for block in blocks:
        if block["type"] == "image":
            total += _IMAGE_TOKENS
        elif block["type"] == "tool_result" and isinstance(block.get("content"), list):
            total += tokens_of(block["content"]) + 20
        else:
            total += estimate(block)
    return total + 10
