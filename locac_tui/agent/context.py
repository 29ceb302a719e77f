"""What the model is sent: a pure function of the log."""

import json
from collections.abc import Sequence
from typing import Any

from locac_tui.domain.log import Block, Entry, text_block
from locac_tui.domain.model import Message
from locac_tui.domain.text import clip_middle
from locac_tui.store.history import History

_THINKING = ("thinking", "redacted_thinking")
_BYTES_A_TOKEN = 3.3  # on the low side, so that estimates are on the high side
_IMAGE_TOKENS = 2_000
_OPENING = text_block("[locac] This session was imported, and starts with a reply.")


def estimate(value: Any) -> int:
    return int(len(json.dumps(value, ensure_ascii=False).encode()) / _BYTES_A_TOKEN) + 1


def characters_in(tokens: int, like: str = "") -> int:
    """How many characters of text such as `like` make up `tokens`. CJK takes three times the room."""
    return int(tokens * len(like) / estimate(like)) if len(like) > 100 else int(tokens * _BYTES_A_TOKEN)


def shortened(text: str, tokens: int) -> str:
    """Both ends of `text`, in about `tokens`."""
    return clip_middle(text, characters_in(tokens, text))


class Context:
    """The latest compaction's summary, the entries that it kept, its closing text, then what came later."""

    def __init__(self, harness: str, overhead: int = 0) -> None:
        self.harness = harness
        self.overhead = overhead  # the tokens of the system prompt and the tools
        self.compaction: Entry | None = None
        self.entries: list[Entry] = []  # without compactions
        self.length = 0  # how much of the log it has taken in
        self._floor = 0  # no thinking is replayed from before this seq
        self._sizes: dict[int, int] = {}

    @classmethod
    async def load(cls, line: History, harness: str, overhead: int = 0) -> "Context":
        context = cls(harness, overhead)
        for compaction in await line.latest("compaction"):
            context.length = min(compaction.meta["keep_from"], compaction.seq)
        await context.catch_up(line)
        return context

    async def catch_up(self, line: History) -> None:
        async for entry in line.entries(self.length):
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self.length = entry.seq + 1
        foreign = entry.kind == "reply" and entry.meta.get("harness") != self.harness
        if entry.kind == "compaction" or foreign or entry.meta.get("imported") or entry.meta.get("floor"):
            self._floor = entry.seq + 1
        if entry.kind == "compaction":
            self.compaction = entry
            self.entries = [kept for kept in self.entries if kept.seq >= entry.meta["keep_from"]]
        else:
            self.entries.append(entry)

    @property
    def messages(self) -> list[Message]:
        return self.messages_of(self.entries, closed=True)

    def messages_of(self, entries: Sequence[Entry], *, closed: bool = False) -> list[Message]:
        """The request for the first `entries`. Each earlier request of the line is a prefix of it."""
        summary, *closing = self.compaction.content if self.compaction else [None]
        closes_at = self.compaction.seq if self.compaction else 0
        messages: list[Message] = [{"role": "user", "content": [summary]}] if summary else []
        previous = ""
        for entry in entries:
            if closing and entry.seq > closes_at:
                messages.append({"role": "user", "content": closing})
                closing = []
            blocks = self._blocks(entry)
            if entry.kind == previous == "result":
                messages[-1]["content"] += blocks
            elif blocks:
                messages.append({"role": entry.role, "content": blocks})
            previous = entry.kind
        if closing and closed:
            messages.append({"role": "user", "content": closing})
        if messages and messages[0]["role"] != "user":
            messages.insert(0, {"role": "user", "content": [_OPENING]})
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
        """The server's count of all up to the end of this entry, if that is still sent as it was."""
        return entry.measured if entry.seq >= self._floor else None

    @property
    def fixed_tokens(self) -> int:
        return self.overhead + (self.size_of(self.compaction) if self.compaction else 0)

    def size_of(self, entry: Entry) -> int:
        if entry.seq not in self._sizes:
            self._sizes[entry.seq] = tokens_of(entry.content)
        return self._sizes[entry.seq]

    def _blocks(self, entry: Entry) -> list[Block]:
        thinks = entry.seq >= self._floor
        return [
            block
            for block in entry.content
            if (
                block["text"].strip() if block["type"] == "text" else thinks or block["type"] not in _THINKING
            )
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
