"""Which entries a page of a transcript holds, and what it shows of each."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from locac_tui.core.log import NOTE_PREFIX, Entry, ToolCall

ENTRIES = 50  # on a page
CLIPPED = 20_000  # characters of one text, unless the whole entry is asked for
WHOLE = 1_000_000


class Shown(NamedTuple):
    entry: Entry
    text: str
    thinking: str
    arguments: str  # of the call that a result answers
    title: str  # of the finding that it recorded
    is_whole: bool

    @property
    def limit(self) -> int:
        return WHOLE if self.is_whole else CLIPPED

    @property
    def is_clipped(self) -> bool:
        return max(len(self.text), len(self.thinking), len(self.arguments)) > self.limit


def span_around(seq: int) -> range:
    """Pages begin at fixed seqs, so a step's address holds as the log grows."""
    start = max(seq, 0) // ENTRIES * ENTRIES
    return range(start, start + ENTRIES)


def latest_span(length: int) -> range:
    return range(max(length - ENTRIES, 0), length)


def shown(entry: Entry, calls: Mapping[str, ToolCall], *, whole: bool) -> Shown:
    thoughts = [str(block.get("thinking") or "") for block in entry.content if block["type"] == "thinking"]
    call = calls.get(entry.content[0].get("tool_use_id", "")) if entry.kind == "result" else None
    return Shown(
        entry,
        entry.text.removeprefix(NOTE_PREFIX) if entry.kind == "note" else entry.text,
        "\n\n".join(thoughts).strip(),
        "\n".join(
            f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for name, value in (call.input if call else {}).items()
        ),
        str(call.input.get("title", "")) if call else "",
        whole,
    )
