"""Joins the events of a stream into blocks that can be stored and replayed as they are."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from locac_tui.core.log import Block
from locac_tui.core.malformed import malformed_input
from locac_tui.core.model import OnDelta, OnUsage, ProviderError, Reply
from locac_tui.core.text import valid_json, valid_unicode
from locac_tui.core.usage import Usage
from locac_tui.provider.failures import garbled
from locac_tui.provider.whole_prompt import Receipt
from locac_tui.system.untyped import count_at, dig, text_at

MAX_REPLY_CHARACTERS = 16_000_000  # thirty times what the largest output limit allows
MAX_INPUT_DEPTH = 64
MAX_ID_LENGTH = 64
MAX_NAME_LENGTH = 128
_OUT_OF_ROOM = ("max_tokens", "model_context_window_exceeded")
_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_NOT_IN_ID = re.compile(r"[^a-zA-Z0-9_-]")
# A tool's name as chat templates have a model write it: in JSON, in XML, or after a marker.
_WRITTEN_NAME = re.compile(r"""(?:name\\?["']?\s*[:=]\s*\\?["']?|function=|functions\.|\[TOOL_CALLS])(\w+)""")
# Each kind of delta: the block that it belongs to, and the key that holds its text.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("thinking", "signature"),
    "input_json_delta": ("tool_use", "partial_json"),
}


class _Draft(Struct):
    kind: str
    start: object
    parts: list[str] = []
    signature: str = ""
    half_pair: str = ""  # a high surrogate that waits for its other half
    unparsed: bool = False  # the server gave up on this call

    def extend(self, text: str) -> str:
        """Add `text`, and return as much of it as can be shown."""
        if self.half_pair or not text.isascii():
            text = self.half_pair + text
            self.half_pair = ""
            if "\ud800" <= text[-1] <= "\udbff":
                self.half_pair = text[-1]
                text = text[:-1]
            text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        self.parts.append(text)
        return text

    @property
    def name(self) -> str:
        return valid_unicode(text_at(self.start, "name"))[:MAX_NAME_LENGTH] or "unnamed"


class Assembly:
    def __init__(self, on_delta: OnDelta, on_usage: OnUsage) -> None:
        self._on_delta = on_delta
        self._on_usage = on_usage
        self._drafts: list[_Draft] = []
        self._by_index: dict[int | None, _Draft] = {}
        self._counts = dict.fromkeys(_COUNTS, 0)
        self._size = 0
        self._stop_reason = ""
        self._stop_details: object = None
        self._ended = False
        self._model = ""
        self._announced = 0
        self._id = ""
        self._cache_miss = ""

    def add(self, event: Mapping[str, Any]) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._delta(count_at(event, "index"), event.get("delta"))
            case "content_block_start":
                self._start(count_at(event, "index"), event.get("content_block"))
            case "message_start":
                if self._drafts:
                    raise garbled("it began twice")
                self._update_usage(dig(event, "message", "usage"))
                self._model = text_at(event, "message", "model")
                self._announced = self._usage.prompt
                self._id = text_at(event, "message", "id")
                self._cache_miss = text_at(event, "message", "diagnostics", "cache_miss_reason", "type")
            case "message_delta":
                self._stop_reason = text_at(event, "delta", "stop_reason") or self._stop_reason
                self._stop_details = dig(event, "delta", "stop_details") or self._stop_details
                self._update_usage(event.get("usage"))
            case "message_stop":
                self._ended = True

    def end_unparsed(self, written: str) -> None:
        """End the reply with the call that the server could not parse, which it may have begun to send."""
        last = self._drafts[-1] if self._drafts else None
        if last is None or last.kind != "tool_use" or _as_object("".join(last.parts)) is not None:
            named = _WRITTEN_NAME.search(written)
            self._start(None, {"type": "tool_use", "name": named and named[1]})
            last = self._drafts[-1]
        last.parts = [written or "".join(last.parts)]
        last.unparsed = True
        self._stop_reason = "tool_use"
        self._ended = True

    @property
    def receipt(self) -> Receipt:
        return Receipt(self._model, self._announced, self._usage)

    @property
    def _usage(self) -> Usage:
        return Usage.of(*self._counts.values())

    def reply(self, history: Sequence[Mapping[str, Any]]) -> Reply:
        if not self._ended:
            raise ProviderError("The reply ended before it was complete.", "transient")
        if not self._stop_reason:
            raise garbled("it gave no stop reason")
        content: list[Block] = []
        cut_call = cut_input = ""
        for draft in self._drafts:
            out_of_room = draft is self._drafts[-1] and self._stop_reason in _OUT_OF_ROOM
            if block := _finished_block(draft, out_of_room):
                content.append(block)
            elif draft.kind == "tool_use" and not cut_call:
                cut_call = draft.name
                cut_input = valid_unicode("".join(draft.parts))
        _make_ids_unique([block for block in content if block["type"] == "tool_use"], history)
        return Reply(
            content,
            valid_unicode(self._stop_reason),
            self._usage,
            cut_call=cut_call,
            refusal=self._refusal(),
            cut_input=cut_input,
            id=self._id,
            cache_miss=self._cache_miss,
        )

    def _start(self, index: int | None, start: object) -> None:
        draft = self._by_index[index] = _Draft(text_at(start, "type"), start)
        self._drafts.append(draft)
        self._check_size(len(str(start)))
        if draft.kind == "tool_use":
            self._on_delta("tool", draft.name)
        elif draft.kind in ("text", "thinking"):
            draft.signature = text_at(start, "signature")
            self._extend(draft, text_at(start, draft.kind))

    def _delta(self, index: int | None, delta: object) -> None:
        if (draft := self._by_index.get(index)) is None:
            raise garbled("it continued a block that had not begun")
        kind, key = _DELTAS.get(text_at(delta, "type"), (None, ""))
        if kind != draft.kind:
            return  # the API may add kinds of block and delta
        if not isinstance(text := dig(delta, key), str):
            raise garbled("a piece of it held no text")
        self._check_size(len(text))
        if key == "signature":
            draft.signature += text
        else:
            self._extend(draft, text)

    def _extend(self, draft: _Draft, text: str) -> None:
        if text and (shown := draft.extend(text)) and draft.kind != "tool_use":
            self._on_delta("text" if draft.kind == "text" else "thinking", shown)

    def _check_size(self, characters: int) -> None:
        self._size += characters
        if self._size > MAX_REPLY_CHARACTERS:
            raise ProviderError(
                f"The reply ran past {MAX_REPLY_CHARACTERS:,} characters. Check that the server obeys max_tokens."
            )

    def _update_usage(self, usage: object) -> None:
        for name in _COUNTS:
            if (count := count_at(usage, name)) is not None:
                self._counts[name] = count
        self._on_usage(self._usage)

    def _refusal(self) -> str:
        if self._stop_reason != "refusal":
            return ""
        said = (text_at(self._stop_details, key) for key in ("category", "explanation"))
        return valid_unicode(": ".join(filter(None, said))) or "no reason was given"


def _finished_block(draft: _Draft, out_of_room: bool) -> Block | None:
    """The block with only the keys that a request may hold, or None if it is not worth keeping."""
    text = "".join(draft.parts) + valid_unicode(draft.half_pair)
    match draft.kind:
        case "text" if text.strip():
            return {"type": "text", "text": text}
        case "thinking" if draft.signature or text.strip():  # without a signature it is only shown
            return {"type": "thinking", "thinking": text, "signature": valid_unicode(draft.signature)}
        case "redacted_thinking" if data := text_at(draft.start, "data"):
            return {"type": "redacted_thinking", "data": valid_unicode(data)}
        case "tool_use" if (given := _input_of(draft, text, out_of_room)) is not None:
            return {"type": "tool_use", "id": text_at(draft.start, "id"), "name": draft.name, "input": given}
    return None


def _input_of(draft: _Draft, streamed: str, out_of_room: bool) -> object:
    """None if the output limit cut the call."""
    at_start = dig(draft.start, "input")
    if draft.unparsed:
        given = None
    elif streamed.strip():
        given = _as_object(streamed)
    elif out_of_room and not at_start:
        return None  # it looks like a call without arguments, but they had not begun
    else:
        given = _sendable({} if at_start is None else at_start)
    if given is None and not out_of_room:
        return malformed_input(streamed or (at_start if isinstance(at_start, str) else ""))
    return given


def _as_object(text: str) -> object:
    try:
        return _sendable(json.loads(text))
    except (ValueError, RecursionError):
        return None


def _sendable(given: object) -> object:
    return valid_json(given) if isinstance(given, dict) and _is_shallow(given) else None


def _is_shallow(value: object, depth: int = 0) -> bool:
    if depth >= MAX_INPUT_DEPTH:
        return False
    if isinstance(value, dict):
        return all(_is_shallow(item, depth + 1) for item in value.values())
    if isinstance(value, list):
        return all(_is_shallow(item, depth + 1) for item in value)
    return True


def _make_ids_unique(calls: list[Block], history: Sequence[Mapping[str, Any]]) -> None:
    """Local servers repeat ids or leave them out, and the service would reject that history for ever."""
    if not calls:
        return
    taken = {
        block.get("id")
        for message in history
        if message["role"] == "assistant" and not isinstance(message["content"], str)
        for block in message["content"]
    }
    for call in calls:
        call["id"] = stem = _NOT_IN_ID.sub("_", call["id"][:MAX_ID_LENGTH]) or "call"
        number = len(taken)
        while call["id"] in taken:
            number += 1
            call["id"] = f"{stem}_{number}"
        taken.add(call["id"])
