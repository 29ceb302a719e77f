"""The entries of a session's append-only log, and the events between them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from locac_tui.domain.text import one_line
from locac_tui.domain.usage import Usage

if TYPE_CHECKING:
    from locac_tui.domain.facts import Fact

Block = dict[str, Any]  # a Messages API content block, exactly as it is sent
Kind = Literal["prompt", "reply", "result", "note", "compaction"]
Outcome = Literal["ok", "error", "denied", "interrupted", "unknown"]
EventKind = Literal["run_start", "run_end", "spent", "snapshot"]


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    input: Mapping[str, Any]

    @property
    def line(self) -> str:
        """The call in a line: `read_file a.py:10-20`."""
        given = self.input
        main = ("command", "pattern", "query", "finding", "path", "file_path", "key", "seq")
        subject = next((str(given[key]) for key in main if given.get(key) not in (None, "")), "")
        if "pattern" in given and given.get("path"):
            subject += f" in {given['path']}"
        if given.get("start_line") and subject == given.get("path"):
            subject += f":{given['start_line']}-{given.get('end_line') or ''}"
        return one_line(f"{self.name} {subject} {given.get('glob') or ''}")


class Entry(Struct, frozen=True):
    """One step of a session. `content` is what the model is sent; `meta` is for people and for locac.

    The keys of `meta`, all optional:

    - prompt: `command` if it is a slash command.
    - reply: `model`, `stop_reason`, `usage`, `window`, and `harness`, the hash of its system prompt and tools.
    - result (one `tool_result` block): `tool`, `call` (the call in a line), `summary` (the result in a few
      words), `outcome`, `diff`, and `finding` and `severity` where it recorded one.
    - note: `topic`, `headline` (the note in a line), `warning`, `open` (shown unfolded), and `floor` if
      no earlier thinking is replayed.
    - compaction (two text blocks, the summary and the closing text): `keep_from`, `headline`, and `context`,
      the estimated tokens after it.
    - any: `imported`.
    """

    kind: Kind
    content: Sequence[Block]
    meta: Mapping[str, Any] = {}
    facts: Sequence["Fact"] = ()  # written with the entry; a page of the transcript is read without them
    seq: int = -1  # given by the store
    created_at: str = ""  # given by the store, unless set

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
    def measured(self) -> int | None:
        """The size of the context up to and with this reply, as the server counted it."""
        if self.kind != "reply" or self.meta.get("imported"):
            return None
        usage = Usage(**self.meta.get("usage", {}))
        return usage.prompt + usage.output if usage.prompt else None

    @property
    def gist(self) -> str:
        """The entry in a line, for lists."""
        if self.kind == "result":
            parts = (self.meta.get("call", "tool result"), self.meta.get("summary"))
            return one_line(" → ".join(part for part in parts if part))
        said = self.meta.get("headline") or self.text.strip() or ", ".join(call.line for call in self.calls)
        return one_line(said) or "(no text)"


class Event(Struct, frozen=True):
    """Something that happened after the entry `seq` (-1 before the first).

    `data` by kind: run_start `model`, `mode`; run_end `status`, `reason`; spent (a discarded reply) `model`,
    `usage`; snapshot `id`, `tree`, `reason`, `label`, `run`.
    """

    kind: EventKind
    data: Mapping[str, Any]
    seq: int = -1
    created_at: str = ""
    id: int = 0  # orders the events of a store


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def prompt(text: str) -> Entry:
    return Entry("prompt", [text_block(text)])


def note(topic: str, headline: str, text: str = "", facts: Sequence["Fact"] = (), **meta: Any) -> Entry:
    """The app speaks. People see the headline; the model gets `text`, in which outside words are fenced."""
    body = f"[locac] {text or headline}"
    return Entry("note", [text_block(body)], {"topic": topic, "headline": one_line(headline), **meta}, facts)


def result(
    call: ToolCall,
    text: str,
    summary: str,
    outcome: Outcome = "ok",
    facts: Sequence["Fact"] = (),
    **meta: Any,
) -> Entry:
    block: Block = {"type": "tool_result", "tool_use_id": call.id, "content": text or "(no output)"}
    if outcome != "ok":
        block["is_error"] = True
    described = {"tool": call.name, "call": call.line, "summary": one_line(summary), "outcome": outcome}
    return Entry("result", [block], {**described, **meta}, facts)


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
