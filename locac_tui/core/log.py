"""The entries of a session's append-only log, with a type for each kind."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import msgspec
from msgspec import Struct

from locac_tui.core.choices import Severity
from locac_tui.core.facts import CommandRun, Fact
from locac_tui.core.text import one_line
from locac_tui.core.usage import Usage

Block = dict[str, Any]  # a Messages API content block, exactly as it is sent
Kind = Literal["prompt", "reply", "result", "note", "compaction"]
Outcome = Literal["ok", "error", "denied", "interrupted", "unknown"]

NOTE_PREFIX = "[locac] "


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    input: Mapping[str, Any]

    @property
    def line(self) -> str:
        """Describe the call briefly, as in `read_file a.py:10-20`."""
        given = self.input
        main = ("command", "pattern", "query", "finding", "path", "file_path", "key", "seq")
        subject = next((str(given[key]) for key in main if given.get(key) not in (None, "")), "")
        if "pattern" in given and given.get("path"):
            subject += f" in {given['path']}"
        if given.get("start_line") and subject == given.get("path"):
            subject += f":{given['start_line']}-{given.get('end_line') or ''}"
        for word, key in (("at", "revision"), ("since", "base")):
            subject += f" {word} {given[key]}" if given.get(key) else ""
        return one_line(f"{self.name} {subject} {given.get('glob') or given.get('symbol') or ''}")


class Entry(Struct, frozen=True):
    """The model is sent `content`. The fields that a subclass adds are its *meta*, which is for people and locac."""

    kind: ClassVar[Kind]
    content: Sequence[Block]
    facts: Sequence[Fact] = ()  # stored with the entry, but a page of the transcript is read without them
    seq: int = -1  # given by the store
    created_at: str = ""  # given by the store, unless set
    imported: bool | None = None

    @classmethod
    def meta_names(cls) -> tuple[str, ...]:
        return (*cls.__struct_fields__[len(Entry.__struct_fields__) :], "imported")

    @property
    def meta(self) -> dict[str, Any]:
        """Return the meta in its stored form."""
        return set_fields(self, self.meta_names())

    @property
    def role(self) -> Literal["user", "assistant"]:
        return "assistant" if self.kind == "reply" else "user"

    @property
    def text(self) -> str:
        """Its words, without thinking or tool calls."""
        return _text_of(self.content)

    @property
    def calls(self) -> list[ToolCall]:
        return [ToolCall(b["id"], b["name"], b["input"]) for b in self.content if b["type"] == "tool_use"]

    @property
    def failed(self) -> bool:
        return self.kind == "result" and bool(self.content[0].get("is_error"))

    @property
    def caption(self) -> str:
        """Return locac's summary of the entry, if any."""
        return ""

    @property
    def gist(self) -> str:
        """The entry on one line, for lists."""
        said = self.caption or self.text.strip() or ", ".join(call.line for call in self.calls)
        return one_line(said) or "(no text)"


class PromptEntry(Entry, frozen=True):
    kind: ClassVar[Kind] = "prompt"
    command: bool | str | None = None  # set if it is a slash command


class ReplyEntry(Entry, frozen=True):
    kind: ClassVar[Kind] = "reply"
    stop_reason: str | None = None
    harness: str | None = None  # a digest of the system prompt and tools that it answered
    window: int | None = None
    model: str | None = None
    usage: Usage | None = None

    @property
    def context(self) -> int | None:
        """Return the server's token count up to and including this reply."""
        usage = None if self.imported else self.usage
        return usage.prompt + usage.output if usage and usage.prompt else None


class ResultEntry(Entry, frozen=True):
    """Its content is one `tool_result` block."""

    kind: ClassVar[Kind] = "result"
    tool: str | None = None
    call: str | None = None  # the call on one line
    summary: str | None = None  # the result in a few words
    outcome: Outcome | None = None
    diff: str | None = None
    finding: str | None = None  # the label of the finding that it recorded
    flaw: str | None = None  # and the id that was given for it
    severity: Severity | None = None
    lost: bool | None = None  # it stands in for an entry that an imported file lacked

    @property
    def flaw_name(self) -> str:
        """What the finding that it recorded is called, or "" if it recorded none."""
        return self.flaw or self.finding or ""

    @property
    def caption(self) -> str:
        return " → ".join(filter(None, (self.call or "tool result", self.summary)))


class NoteEntry(Entry, frozen=True):
    """A message from locac. People see the headline; the model gets the content."""

    kind: ClassVar[Kind] = "note"
    topic: str | None = None
    headline: str | None = None
    warning: bool | None = None
    open: bool | None = None  # it is shown unfolded
    skill: str | None = None  # the name of the skill that it adds, whose files the model may then read
    run: CommandRun | None = None  # a command that the auditor ran
    floor: bool | None = None  # no earlier thinking is sent again
    lost: bool | None = None
    model: str | None = None  # with `usage`, on an imported compaction that became a note
    usage: Usage | None = None

    @property
    def caption(self) -> str:
        return self.headline or ""


class CompactionEntry(Entry, frozen=True):
    """Its content is two text blocks: the summary, and the digest that follows the kept entries."""

    kind: ClassVar[Kind] = "compaction"
    keep_from: int = -1
    headline: str | None = None
    context: int | None = None  # the estimated tokens after it
    model: str | None = None
    usage: Usage | None = None

    @property
    def caption(self) -> str:
        return self.headline or ""


PaidEntry = ReplyEntry | NoteEntry | CompactionEntry
ENTRY_TYPES: dict[str, type[Entry]] = {each.kind: each for each in Entry.__subclasses__()}


def set_fields(record: Struct, names: Iterable[str]) -> dict[str, Any]:
    """The named fields as JSON values, without those that are None."""
    return {
        name: msgspec.to_builtins(value) for name in names if (value := getattr(record, name)) is not None
    }


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def prompt(text: str, command: bool | None = None) -> PromptEntry:
    return PromptEntry([text_block(text)], command=command)


def note(topic: str, headline: str, text: str = "", facts: Sequence[Fact] = (), **meta: Any) -> NoteEntry:
    """Build a note. The caller must `fence` any untrusted words in `text`."""
    content = [text_block(NOTE_PREFIX + (text or headline))]
    return NoteEntry(content, facts, topic=topic, headline=one_line(headline), **meta)


def result(
    call: ToolCall, text: str, summary: str, outcome: Outcome = "ok", facts: Sequence[Fact] = (), **meta: Any
) -> ResultEntry:
    if not text.strip():  # The API refuses a blank result.
        text = "(no output)"
    block: Block = {"type": "tool_result", "tool_use_id": call.id, "content": text}
    if outcome != "ok":
        block["is_error"] = True
    return ResultEntry(
        [block], facts, tool=call.name, call=call.line, summary=one_line(summary), outcome=outcome, **meta
    )


def calls_waiting_after(entry: Entry, waiting: int) -> int:
    """How many calls wait for a result after `entry`. Where none does, the log is *balanced*."""
    return waiting - 1 if entry.kind == "result" else waiting + len(entry.calls)


def _text_of(blocks: Sequence[Block]) -> str:
    parts = []
    for block in blocks:
        if block["type"] == "text":
            parts.append(block["text"])
        elif block["type"] == "tool_result":
            inner = block.get("content", "")
            parts.append(inner if isinstance(inner, str) else _text_of(inner))
        elif block["type"] == "image":
            parts.append("(image)")
    return "\n\n".join(parts)
