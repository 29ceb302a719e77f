"""A `message` record as entries, each sound by itself but not yet placed in a log."""

from dataclasses import replace

from locac_tui.domain.log import Block, Entry, Kind, note, text_block
from locac_tui.domain.text import fence, one_line
from locac_tui.interchange.blocks import Remark, clean_blocks, text_in
from locac_tui.interchange.cleaning import clean_facts, clean_meta
from locac_tui.interchange.records import Record

_ROLES = ("user", "assistant", "system", "tool")
_SPOKEN: tuple[Kind, ...] = ("prompt", "note", "compaction")


def quoted_note(headline: str, text: str) -> Entry:
    """Words from a file that are neither a person's nor the model's, kept as data."""
    return note("import", headline, f"From an imported session:\n{fence('import', text)}")


def entries_of(record: Record, remark: Remark, *, as_note: bool = False) -> list[Entry]:
    """A reply; or an entry for each tool result, then one for the rest. Raises ValueError for no message."""
    role = text_in(record.get("role")).strip().lower()
    if role not in _ROLES:
        raise ValueError("its `role` is neither user nor assistant")
    blocks = clean_blocks(record.get("content"), reply=role == "assistant", remark=remark)
    if role == "assistant":
        entries = [_entry("reply", blocks, record)]
        if as_note and not entries[0].calls:
            entries = [_aside(entries[0])]
    else:
        results = [block for block in blocks if block["type"] == "tool_result"]
        # The record's meta describes its first entry only.
        entries = [_entry("result", [block], {} if at else record) for at, block in enumerate(results)]
        rest = [block for block in blocks if block["type"] != "tool_result"]
        if rest or not entries:
            # A message with nothing in it still takes its seq, so that later ones keep theirs.
            kind: Kind = record["kind"] if record.get("kind") in _SPOKEN else "prompt"
            spoken = _entry(kind, rest or [text_block("(empty message)")], {} if entries else record)
            entries.append(_aside(spoken) if as_note or role != "user" else spoken)
    if facts := clean_facts(record.get("facts"), remark):
        entries[0] = replace(entries[0], facts=facts)
    return entries


def _entry(kind: Kind, blocks: list[Block], record: Record) -> Entry:
    entry = Entry(kind, blocks, clean_meta(kind, record.get("meta")))
    if kind not in ("note", "compaction"):
        return entry
    topic = {"topic": "import"} if kind == "note" else {}
    return replace(entry, meta={**topic, "headline": one_line(entry.text), **entry.meta})


def _aside(entry: Entry) -> Entry:
    return quoted_note(entry.gist, entry.text)
