"""Turns the records of a file into entries, events and facts. Only known keys of the right shape are kept."""

import re
import uuid
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, get_args

from msgspec.structs import replace

from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.clock import stamp
from locac_tui.domain.facts import (
    FACT_TYPES,
    Briefing,
    Change,
    Citation,
    Evidence,
    Fact,
    Finding,
    Lead,
    Read,
    Verdict,
)
from locac_tui.domain.log import Block, Entry, Event, Kind, Outcome, note, text_block
from locac_tui.domain.records import decode
from locac_tui.domain.session import RunStatus
from locac_tui.domain.text import clip, fence, one_line, valid_json
from locac_tui.domain.usage import Usage
from locac_tui.jsonl.blocks import Remark, clean_blocks, text_in
from locac_tui.jsonl.records import Record

MAX_COUNT = 10**9  # a seq, a line number, or the tokens of one reply
_MAX_LABEL = 2_000
_NAMESPACE = uuid.UUID("5f0c6d0e-8a53-4c0b-9d57-1b6f3a7c2e41")
_FINDING = re.compile(r"F[1-9][0-9]{0,7}")
_LEAD = re.compile(r"L[1-9][0-9]{0,7}")
_CWE = re.compile(r"CWE-[0-9]{1,9}")
_HEX = re.compile(r"[0-9a-f]{7,64}")
_MODEL = re.compile(r"[\w./][\w.:/@+\[\] -]{0,199}", re.ASCII)
_ENDINGS = tuple(status for status in get_args(RunStatus) if status != "running")
_ROLES = ("user", "assistant", "system", "tool")
_SPOKEN: tuple[Kind, ...] = ("prompt", "note", "compaction")


def count_in(value: object) -> int | None:
    return value if type(value) is int and 0 <= value <= MAX_COUNT else None


def model_in(value: object) -> str | None:
    return _matching(_MODEL, value)


def derived_id(*parts: str) -> str:
    """The same UUID for the same parts, in any store."""
    return str(uuid.uuid5(_NAMESPACE, ascii(parts)))


def id_in(value: object) -> str | None:
    if not (text := str(value) if type(value) is int else text_in(value).strip()):
        return None
    try:
        return str(uuid.UUID(text))
    except ValueError:
        return derived_id("id", text)


def time_in(value: object) -> str:
    """A stored time, never in the future, or "". One with no zone is taken as UTC."""
    if not value:
        return ""
    try:
        moment = datetime.fromisoformat(text_in(value).strip().upper())
        moment = min(moment if moment.tzinfo else moment.replace(tzinfo=UTC), datetime.now(UTC))
        return stamp(moment) if moment.year >= 1970 else ""
    except (ValueError, OverflowError):
        return ""


def _matching(pattern: re.Pattern[str], value: object) -> str | None:
    return value if isinstance(value, str) and pattern.fullmatch(value) else None


def _label(value: object) -> str | None:
    return clip(text_in(value), _MAX_LABEL) if isinstance(value, str) else None


def _flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else None


def _one_of(choices: tuple[str, ...]) -> Callable[[object], object]:
    return lambda value: value if value in choices else None


def _usage(value: object) -> dict[str, int] | None:
    if not isinstance(value, dict):
        return None
    return {name: count_in(value.get(name)) or 0 for name in Usage.__struct_fields__}


_Readers = Mapping[str, Callable[[object], object]]
_SPEND: _Readers = {"model": model_in, "usage": _usage}
_META: Mapping[str, _Readers] = {
    "prompt": {"command": lambda value: _label(value) or _flag(value)},
    "reply": {**_SPEND, "stop_reason": _label, "harness": _label, "window": count_in},
    "result": {
        **dict.fromkeys(("tool", "call", "summary"), _label),
        "outcome": _one_of(get_args(Outcome)),
        "diff": lambda value: text_in(value) or None,
        "finding": lambda value: _matching(_FINDING, value) or _matching(_LEAD, value),
        "severity": _one_of(SEVERITIES),
        "lost": _flag,
    },
    "note": {
        **_SPEND,
        **dict.fromkeys(("topic", "headline"), _label),
        **dict.fromkeys(("warning", "open", "floor", "lost"), _flag),
    },
    "compaction": {**_SPEND, "keep_from": count_in, "context": count_in, "headline": _label},
}


def _kept(raw: object, readers: _Readers) -> dict[str, Any]:
    given = raw.items() if isinstance(raw, dict) else ()
    read = ((key, readers[key](value)) for key, value in given if key in readers)
    return {key: value for key, value in read if value is not None}


def clean_meta(kind: str, raw: object) -> dict[str, Any]:
    return _kept(raw, _META[kind])


def clean_event(record: Record) -> Event | None:
    """None for a kind that this version does not know. A run's mode is dropped: a file grants none."""
    kind, raw = record.get("kind"), record.get("data")
    match kind:
        case "run_start":
            return Event("run_start", {"model": "", **_kept(raw, {"model": model_in, "commit": _hex})})
        case "run_end":
            data = _kept(raw, {"status": _one_of(_ENDINGS), "reason": _label})
            if "status" not in data:
                raise ValueError("the end of a run has no known `status`")
            return Event("run_end", {"reason": "", **data})
        case "spent":
            if "usage" not in (data := _kept(raw, _SPEND)):
                raise ValueError("a cost has no `usage`")
            return Event("spent", {"model": "", **data})
        case "snapshot":
            data = _kept(raw, {"id": _hex, "tree": _hex, "reason": _label, "label": _label, "run": count_in})
            if not data.get("id"):
                raise ValueError("a snapshot's id is not hexadecimal")
            return Event("snapshot", {"tree": "", "reason": "", **data})
    return None


def _hex(value: object) -> str:
    return _matching(_HEX, value) or ""


def clean_facts(raw: object, remark: Remark) -> list[Fact]:
    facts = []
    for given in raw if isinstance(raw, list) else ():
        kind = FACT_TYPES.get(text_in(given.get("kind"))) if isinstance(given, dict) else None
        if kind is None or kind is Briefing:
            continue
        try:
            facts.append(_distrusted(decode(kind, valid_json(given))))
        except ValueError as error:
            remark(f"a {kind.kind} record was left out: {error}")
        except RecursionError:
            remark(f"a {kind.kind} record was left out: it is nested too deeply")
    return facts


def _distrusted(fact: Fact) -> Fact:
    match fact:
        case Finding():
            _require(fact.label, _FINDING)
            return replace(fact, citation=_placed(fact.citation), cwe=_matching(_CWE, fact.cwe) or "")
        case Evidence():
            _require(fact.finding, _FINDING, _LEAD)
            run = fact.run and replace(fact.run, snapshot=_hex(fact.run.snapshot))
            return replace(fact, citation=fact.citation and _placed(fact.citation), run=run, imported=True)
        case Verdict():
            _require(fact.finding, _FINDING, _LEAD)
            return replace(fact, imported=True)
        case Lead():
            _require(fact.label, _LEAD)
            return replace(
                fact,
                start_line=count_in(fact.start_line) or 0,
                end_line=count_in(fact.end_line) or 0,
                cwe=_matching(_CWE, fact.cwe) or "",
                located=fact.located and _inside(fact.path),
            )
        case Read() if count_in(fact.start_line) is None or count_in(fact.end_line) is None:
            raise ValueError("its lines are out of range")
        case Change() if all(map(_inside, fact.paths)):
            return replace(fact, before=_hex(fact.before), after=_hex(fact.after))
        case Change():  # with no snapshots, nothing will try to restore these paths
            return replace(fact, before="", after="")
    return fact


def _require(label: str, *patterns: re.Pattern[str]) -> None:
    if not any(pattern.fullmatch(label) for pattern in patterns):
        raise ValueError(f"`{one_line(label, 20)}` is not a valid label")


def _placed(cited: Citation) -> Citation:
    start = count_in(cited.start_line) or 1
    end = max(start, count_in(cited.end_line) or start)
    return replace(cited, start_line=start, end_line=end, occurrence=count_in(cited.occurrence) or 0)


def _inside(path: str) -> bool:
    return bool(path) and not path.startswith("/") and "\0" not in path and ".." not in path.split("/")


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
