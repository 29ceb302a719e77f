"""Builds the model's messages from the log alone."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from locac_tui.agent.tools.registry import definitions
from locac_tui.core import brief, prompts
from locac_tui.core.log import NOTE_PREFIX, Block, CompactionEntry, Entry, NoteEntry, ReplyEntry, text_block
from locac_tui.core.model import Counted, Message, user_message
from locac_tui.core.profiles import Profile
from locac_tui.core.text import clip_middle, fence
from locac_tui.store.history import History

_THINKING = ("thinking", "redacted_thinking")
# These notes are stored after the prompt that causes them, and sent before it: small models answer what is last.
_BEFORE_THE_PROMPT = ("briefing", brief.TOPIC, "files", "stdin", "register", "part")
_PART_OF_THE_PROMPT = ("historia", "fix")
_LAYOUT = 2  # of the messages. Thinking that was signed under another layout would be rejected.
_BYTES_A_TOKEN = 3.3  # on the low side, so that estimates are on the high side
ROOMY_WINDOW = 12_000  # in a smaller one, all the tools would leave no room for code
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
    """The system prompt and tools, which depend only on the profile and on whether the window is small."""

    system: str
    tools: list[dict[str, Any]]
    digest: str
    tokens: int

    @classmethod
    def of(cls, profile: Profile, window: int = ROOMY_WINDOW) -> "Harness":
        fixed = profile.system, definitions(profile, lean=window < ROOMY_WINDOW)
        digest = hashlib.sha256(json.dumps([*fixed, _LAYOUT]).encode()).hexdigest()[:16]
        return cls(*fixed, digest, estimate(fixed))


class _Turns:
    """Joins neighbouring entries of one role, since some chat templates refuse two user messages in a row.

    Tool results are a role of their own, as in those templates: llama.cpp would put text that shared their
    message before them.
    """

    def __init__(self, messages: Sequence[Message] = ()) -> None:
        self.messages = list(messages)
        self._prompt_at: int | None = None  # where the latest prompt begins, until something else follows it

    def add(self, role: str, blocks: Sequence[Block]) -> None:
        self._prompt_at = None
        if blocks and self.messages and _speaker(**self.messages[-1]) == _speaker(role, blocks):
            self.messages[-1]["content"] += blocks
        elif blocks:
            self.messages.append({"role": role, "content": list(blocks)})

    def add_prompt(self, blocks: Sequence[Block]) -> None:
        self.add("user", blocks)
        if blocks:
            self._prompt_at = len(self.messages[-1]["content"]) - len(blocks)

    def add_to_prompt(self, blocks: Sequence[Block]) -> None:
        prompt_at = self._prompt_at
        self.add("user", blocks)
        self._prompt_at = prompt_at

    def add_before_prompt(self, blocks: Sequence[Block]) -> None:
        if (at := self._prompt_at) is None:
            self.add("user", blocks)
        else:
            self.messages[-1]["content"][at:at] = blocks
            self._prompt_at = at + len(blocks)


def _speaker(role: str, content: Sequence[Block]) -> str:
    return "tool" if content[0]["type"] == "tool_result" else role


def followed_by(messages: Sequence[Message], text: str) -> list[Message]:
    turns = _Turns([*messages[:-1], *({**last, "content": [*last["content"]]} for last in messages[-1:])])
    turns.add("user", [text_block(text)])
    return turns.messages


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
        compacted = self.compaction.content if self.compaction else ()
        summary = compacted[:1]
        closing = compacted[1:]
        closes_at = self.compaction.seq if self.compaction else 0
        turns = _Turns([user_message(*summary)] if summary else [])
        for entry in entries:
            if closing and entry.seq > closes_at:
                turns.add_before_prompt(closing)
                closing = []
            blocks = self._blocks(entry)
            topic = entry.topic if isinstance(entry, NoteEntry) else None
            if entry.kind == "prompt":
                turns.add_prompt(blocks)
            elif topic in _BEFORE_THE_PROMPT:
                turns.add_before_prompt(blocks)
            elif topic in _PART_OF_THE_PROMPT:
                turns.add_to_prompt(blocks)
            else:
                turns.add(entry.role, blocks)
        if closing and closed:
            turns.add_before_prompt(closing)
        messages = turns.messages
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

    def largest_count(self, model: str) -> Counted | None:
        """The longest prompt of this context that the model has counted. A later one cannot have fewer tokens."""
        counts = (
            (entry.usage.prompt, at)
            for at, entry in enumerate(self.entries)
            if isinstance(entry, ReplyEntry)
            and entry.model == model
            and entry.usage
            and self.counted_at(entry)
        )
        tokens, at = max(counts, default=(0, len(self.entries)))
        added = [block for entry in self.entries[at:] for block in self._blocks(entry)]
        return Counted(tokens, added) if tokens else None

    @property
    def fixed_tokens(self) -> int:
        return self.overhead + (self.size_of(self.compaction) if self.compaction else 0)

    def size_of(self, entry: Entry) -> int:
        if entry.seq not in self._sizes:
            self._sizes[entry.seq] = tokens_of([block for block in entry.content if _is_sendable(block)])
        return self._sizes[entry.seq]

    def _blocks(self, entry: Entry) -> list[Block]:
        if entry.imported and isinstance(entry, NoteEntry) and entry.topic == brief.TOPIC:
            return [text_block(f"{NOTE_PREFIX}{prompts.UNSAVED_BRIEF}\n{fence('brief', entry.text)}")]
        unsent = () if entry.seq >= self._floor else _THINKING
        return [block for block in entry.content if block["type"] not in unsent and _is_sendable(block)]


def _is_sendable(block: Block) -> bool:
    """The API rejects blank text, and thinking without a signature, which local servers send."""
    if block["type"] == "text":
        return bool(block["text"].strip())
    return block["type"] != "thinking" or bool(block.get("signature"))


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
