"""Sir Bone's session files, which have no header and no seqs."""

from collections import deque
from itertools import islice

from msgspec.structs import replace

from locac_tui.core.events import Event
from locac_tui.core.facts import Change, Fact, Plan, PlanStep, StepStatus
from locac_tui.core.log import Entry, ReplyEntry, ToolCall
from locac_tui.core.paths import escape_name
from locac_tui.transfer.blocks import Remark, text_in
from locac_tui.transfer.records import Record
from locac_tui.transfer.validation import clean_event, entries_of

MAX_TAIL = 5_000  # entries that a compaction is expected to repeat, at most

_SUMMARY = "[Previous conversation summary"
_ACKNOWLEDGEMENT = "Understood. I have the context from the summary."
_ENDINGS = {"done": "finished", "cancelled": "interrupted", "error": "failed"}
_STEPS: dict[str, StepStatus] = {"in_progress": "active", "completed": "done", "done": "done"}


class SirBone:
    """Turns records into entries, skipping those that a compaction repeats."""

    def __init__(self) -> None:
        self._recent: deque[int] = deque(maxlen=MAX_TAIL)
        self._system: int | None = None
        self.model: str | None = None

    def message(self, record: Record, remark: Remark) -> list[Entry]:
        entries = self._entries(record, remark)
        if record.get("role") == "system":
            self._system = _identity(entries[-1])
        self._recent.extend(map(_identity, entries))
        return entries

    def compaction(self, record: Record, remark: Remark) -> list[Entry]:
        """Return the messages that are not repeats, then the summary."""
        if not isinstance(messages := record.get("messages"), list):
            raise ValueError("a compaction has no list of `messages`")
        summary: list[Entry] = []
        tail: list[Entry] = []
        for message in messages:
            try:
                if not isinstance(message, dict):
                    raise ValueError("it is not an object")
                entries = self._entries(message, remark)
            except ValueError as error:
                remark(f"a message in a compaction was left out: {error}")
                continue
            if message.get("role") == "system":
                if self._system != (identity := _identity(entries[-1])):
                    self._system = identity
                    summary += entries
            elif not tail and _is_boilerplate(message):
                summary += entries
            else:
                tail += entries
        identities = list(map(_identity, tail))
        # The tail repeats only the latest messages, so older equal ones are not copies.
        window = list(islice(reversed(self._recent), 2 * len(tail) + 8))[::-1]
        unseen = []
        start = 0
        for entry, identity in zip(tail, identities, strict=True):
            try:
                start = window.index(identity, start) + 1
            except ValueError:
                unseen.append(entry)
        summary = [entry for entry in summary[:1] if _identity(entry) not in window] and summary
        self._recent = deque([*map(_identity, summary), *identities], MAX_TAIL)
        return [*unseen, *summary]

    def _entries(self, message: Record, remark: Remark) -> list[Entry]:
        as_note = message.get("injected") is True or _is_boilerplate(message)
        entries = entries_of(message, remark, as_note=as_note)
        if isinstance(first := entries[0], ReplyEntry):
            return [replace(first, model=first.model or self.model)]
        return entries


def run_end(record: Record) -> Event | None:
    data = {"status": _ENDINGS.get(text_in(record.get("status"))), "reason": record.get("reason")}
    return clean_event({"kind": "run_end", "data": data})


def facts_of(call: ToolCall) -> list[Fact]:
    """Return the facts from a successful call."""
    if call.name == "todo" and isinstance(todos := call.input.get("todos"), list):
        steps = (
            PlanStep(text_in(todo.get("content")), _STEPS.get(text_in(todo.get("status")), "pending"))
            for todo in todos
            if isinstance(todo, dict)
        )
        return [Plan(tuple(step for step in steps if step.text.strip()))]
    path = text_in(call.input.get("path")) or text_in(call.input.get("file_path"))
    return [Change((escape_name(path.encode()),))] if path and call.name in ("write", "edit", "sed") else []


def _is_boilerplate(message: Record) -> bool:
    content = message.get("content")
    first = content[0] if isinstance(content, list) and content else content
    text = text_in(first.get("text") if isinstance(first, dict) else first)
    return text.startswith(_ACKNOWLEDGEMENT if message.get("role") == "assistant" else _SUMMARY)


def _identity(entry: Entry) -> int:
    if entry.kind == "result":  # a repeated result may have been shortened
        return hash(("result", entry.content[0]["tool_use_id"]))
    return hash((entry.role, entry.text, repr(entry.calls)))
