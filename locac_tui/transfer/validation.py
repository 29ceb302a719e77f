"""Turns the records of a file into entries, events and facts. Only known keys of the right shape are kept."""

import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.clock import stamp
from locac_tui.core.events import EVENT_TYPES, Event, RunEnd, SnapshotEvent, Spent
from locac_tui.core.facts import (
    FACT_TYPES,
    PROJECT_FACTS,
    Briefing,
    Change,
    Citation,
    Evidence,
    Fact,
    Finding,
    FlawEdit,
    FlawVerdict,
    Lead,
    Read,
    Review,
    Site,
    TriageFile,
    Verdict,
    Waypoint,
    Withdrawal,
)
from locac_tui.core.flaw import STATUSES
from locac_tui.core.log import (
    ENTRY_TYPES,
    Block,
    CompactionEntry,
    Entry,
    Kind,
    NoteEntry,
    note,
    text_block,
)
from locac_tui.core.text import clip, fence, one_line, valid_json, valid_unicode
from locac_tui.core.usage import COUNTS
from locac_tui.store.old_facts import in_todays_form
from locac_tui.transfer.blocks import Remark, clean_blocks, text_in
from locac_tui.transfer.records import Record

MAX_COUNT = 10**9  # a seq, a line number, or the tokens of one reply
_MAX_LABEL = 2_000
_NAMESPACE = uuid.UUID("5f0c6d0e-8a53-4c0b-9d57-1b6f3a7c2e41")
_FINDING = re.compile(r"F[1-9][0-9]{0,7}")
_LEAD = re.compile(r"[LR][1-9][0-9]{0,7}")

_CWE = re.compile(r"CWE-[0-9]{1,9}")
_HEX = re.compile(r"[0-9a-f]{7,64}")
_MODEL = re.compile(r"[\w./][\w.:/@+\[\] -]{0,199}", re.ASCII)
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
    """Return a stored time, never in the future, or "". A missing zone means UTC."""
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


def _valid_fields(record_type: type[Struct], names: Iterable[str], raw: object) -> dict[str, Any]:
    """The values in `raw` that fit the record's own definition and the limits of an import."""
    types = _field_types(record_type)
    given = raw if isinstance(raw, dict) else {}
    valid = {}
    for name in filter(given.__contains__, names):
        with suppress(msgspec.ValidationError):
            if (value := msgspec.convert(_bounded(name, given[name]), types[name])) is not None:
                valid[name] = value
    return valid


@cache
def _field_types(record_type: type[Struct]) -> dict[str, Any]:
    return {each.name: each.type for each in msgspec.structs.fields(record_type)}


def _bounded(name: str, value: object) -> object:
    match name, value:
        case "model", _:
            return model_in(value)
        case "finding", _:
            return _matching(_FINDING, value) or _matching(_LEAD, value)
        case "flaw", _:  # This store gives its own ids.
            return None
        case "id" | "tree" | "commit", _:
            return _hex(value)
        case "mode", _:  # a file grants no mode
            return None
        case "usage", dict(counts):
            return {each: count_in(counts.get(each)) or 0 for each in COUNTS}
        case "paths", _:
            return [text_in(path) for path in value] if isinstance(value, list) else None
        case "run", dict():
            return valid_json(value)
        case "diff", _:
            return text_in(value) or None
        case _, str(text):
            return clip(valid_unicode(text), _MAX_LABEL)
    return value if isinstance(value, bool) else count_in(value)


def clean_event(record: Record) -> Event | None:
    """Return None for an unknown kind of event."""
    if (event_type := EVENT_TYPES.get(text_in(record.get("kind")))) is None:
        return None
    data = _valid_fields(event_type, event_type.data_names(), record.get("data"))
    if event_type is RunEnd and data.get("status", "running") == "running":
        raise ValueError("the end of a run has no known `status`")
    if event_type is Spent and "usage" not in data:
        raise ValueError("a cost has no `usage`")
    if event_type is SnapshotEvent and not data.get("id"):
        raise ValueError("a snapshot's id is not hexadecimal")
    return msgspec.convert({"model": "", **data}, event_type, from_attributes=True)


def _hex(value: object) -> str:
    return _matching(_HEX, value) or ""


def clean_facts(raw: object, remark: Remark) -> list[Fact]:
    facts = []
    for given in raw if isinstance(raw, list) else ():
        if isinstance(given, dict):
            name, data = in_todays_form(text_in(given.get("kind")), given)
            given = {**data, "kind": name}
        kind = FACT_TYPES.get(text_in(given.get("kind"))) if isinstance(given, dict) else None
        if kind is None or kind in (Briefing, *PROJECT_FACTS):
            continue
        try:
            facts.append(_clean_fact(msgspec.convert(_without_nulls(valid_json(given)), kind)))
        except (ValueError, msgspec.ValidationError) as error:
            remark(f"a {kind.kind} record was left out: {error}")
        except RecursionError:
            remark(f"a {kind.kind} record was left out: it is nested too deeply")
    return facts


def clean_decision(raw: object) -> Fact:
    """A fact of a project's own log, marked as imported. Raise ValueError if it is none."""
    kind = FACT_TYPES.get(text_in(raw.get("kind"))) if isinstance(raw, dict) else None
    if kind is None or kind not in PROJECT_FACTS or kind is TriageFile:
        raise ValueError("it holds no decision that locac knows")
    try:
        fact = msgspec.convert(_without_nulls(valid_json(raw)), kind)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(f"its {kind.kind} is malformed: {one_line(str(error), 100)}") from None
    if isinstance(fact, FlawVerdict) and fact.verdict.ruling not in STATUSES:
        raise ValueError("its verdict is none that an auditor can give")
    return as_imported(fact)


def as_imported(decision: Fact) -> Fact:
    if isinstance(decision, FlawVerdict):
        return replace(decision, verdict=replace(decision.verdict, imported=True), trusted=False)
    if isinstance(decision, FlawEdit):
        return replace(decision, imported=True, trusted=False)
    return replace(decision, imported=True)


def _without_nulls(value: Any) -> Any:
    """Other writers give null for a field that they leave out."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return value


def _clean_fact(fact: Fact) -> Fact:
    match fact:
        case Finding():
            return _clean_finding(fact)
        case Evidence():
            return _clean_evidence(fact)
        case Verdict():
            _require(fact.finding, _FINDING, _LEAD)
            return replace(fact, imported=True, became=_matching(_FINDING, fact.became) or _became_in(fact))
        case Withdrawal():
            _require(fact.finding, _FINDING, _LEAD)
        case Lead():
            return _clean_lead(fact)
        case Read() if count_in(fact.start_line) is None or count_in(fact.end_line) is None:
            raise ValueError("its lines are out of range")
        case Review() if not (_hex(fact.base) and _hex(fact.head)):
            raise ValueError("a commit's id is not hexadecimal")
        case Change() if all(map(_inside, fact.paths)):
            return replace(fact, before=_hex(fact.before), after=_hex(fact.after))
        case Change():  # with no snapshots, nothing will try to restore these paths
            return replace(fact, before="", after="")
    return fact


def _clean_finding(finding: Finding) -> Finding:
    _require(finding.label, _FINDING)
    return replace(
        finding,
        citation=_clamped(finding.citation),
        cwe=_matching(_CWE, finding.cwe) or "",
        imported=True,
        flaw="",  # This store gives its own ids.
        site=_kept_site(finding),
        commit=_hex(finding.commit),
    )


def _clean_evidence(evidence: Evidence) -> Evidence:
    _require(evidence.finding, _FINDING, _LEAD)
    return replace(
        evidence,
        citation=evidence.citation and _clamped(evidence.citation),
        run=evidence.run and replace(evidence.run, snapshot=_hex(evidence.run.snapshot)),
        imported=True,
        site=_kept_site(evidence),
    )


def _clean_lead(lead: Lead) -> Lead:
    _require(lead.label, _LEAD)
    return replace(
        lead,
        start_line=count_in(lead.start_line) or 0,
        end_line=count_in(lead.end_line) or 0,
        cwe=_matching(_CWE, lead.cwe) or "",
        located=lead.located and _inside(lead.path),
        column=count_in(lead.column) or 0,
        flows=tuple(tuple(map(_clean_waypoint, flow)) for flow in lead.flows if flow),
        related=tuple(map(_clean_waypoint, lead.related)),
    )


def _kept_site(fact: Finding | Evidence) -> Site | None:
    """A file must not vouch that its lines are in today's files, so they are always looked for."""
    if fact.site is None or fact.citation is None or fact.site.anchor.path != fact.citation.path:
        return None
    return replace(fact.site, anchor=replace(fact.site.anchor, version=""))


def _became_in(verdict: Verdict) -> str:
    """Exports of 0.1.0 and 0.2.0 name the finding of a confirmed lead only in the verdict's words."""
    named = re.match(rf"It is now ({_FINDING.pattern})\.", verdict.reason)
    return named[1] if named and _LEAD.fullmatch(verdict.finding) else ""


def _clean_waypoint(point: Waypoint) -> Waypoint:
    return replace(point, line=count_in(point.line) or 0, located=point.located and _inside(point.path))


def _require(label: str, *patterns: re.Pattern[str]) -> None:
    if not any(pattern.fullmatch(label) for pattern in patterns):
        raise ValueError(f"`{one_line(label, 20)}` is not a valid label")


def _clamped(cited: Citation) -> Citation:
    start = count_in(cited.start_line) or 1
    end = max(start, count_in(cited.end_line) or start)
    cited = replace(cited, revision=_hex(cited.revision))
    return replace(cited, start_line=start, end_line=end, occurrence=count_in(cited.occurrence) or 0)


def _inside(path: str) -> bool:
    return bool(path) and not path.startswith("/") and "\0" not in path and ".." not in path.split("/")


def quoted_note(headline: str, text: str) -> Entry:
    """Wrap text that is neither a prompt nor a reply in a note, as data."""
    return note("import", headline, f"From an imported session:\n{fence('import', text)}")


def entries_of(record: Record, remark: Remark, *, as_note: bool = False) -> list[Entry]:
    """Return a reply, or an entry per tool result and one for the rest. Raise ValueError if no message."""
    role = text_in(record.get("role")).strip().lower()
    if role not in _ROLES:
        raise ValueError("its `role` is neither user nor assistant")
    blocks = clean_blocks(record.get("content"), reply=role == "assistant", remark=remark)
    if role == "assistant":
        entries = [_entry("reply", blocks, record)]
        if as_note and not entries[0].calls:
            entries = [_as_note(entries[0])]
    else:
        entries = _entries_for_the_model(record, blocks, as_note=as_note or role != "user")
    if facts := clean_facts(record.get("facts"), remark):
        entries[0] = replace(entries[0], facts=facts)
    return entries


def _entries_for_the_model(record: Record, blocks: list[Block], *, as_note: bool) -> list[Entry]:
    entries = []
    described_by = record  # The record's meta describes its first entry only.
    rest = []
    for block in blocks:
        if block["type"] == "tool_result":
            entries.append(_entry("result", [block], described_by))
            described_by = {}
        else:
            rest.append(block)
    if entries and not rest:
        return entries

    # A message with nothing in it still takes its seq, so that later ones keep theirs.
    kind: Kind = record["kind"] if record.get("kind") in _SPOKEN else "prompt"
    spoken = _entry(kind, rest or [text_block("(empty message)")], described_by)
    if as_note:
        spoken = _as_note(spoken)
    return [*entries, spoken]


def _entry(kind: Kind, blocks: list[Block], record: Record) -> Entry:
    entry_type = ENTRY_TYPES[kind]
    entry = entry_type(blocks, **_valid_fields(entry_type, entry_type.meta_names(), record.get("meta")))
    if isinstance(entry, NoteEntry) and entry.topic is None:
        entry = replace(entry, topic="import")
    if isinstance(entry, NoteEntry | CompactionEntry) and entry.headline is None:
        entry = replace(entry, headline=one_line(entry.text))
    return entry


def _as_note(entry: Entry) -> Entry:
    return quoted_note(entry.gist, entry.text)
