"""Findings that the model tried to record and locac did not take. Each stays open until it is recorded or withdrawn."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from locac_tui.domain.choices import SEVERITIES, is_worse
from locac_tui.domain.facts import Finding, Refusal
from locac_tui.domain.flaws import squeeze
from locac_tui.domain.log import ToolCall
from locac_tui.domain.state import AuditState
from locac_tui.domain.text import one_line

RECORD = "record_finding"
_NEAR_LINES = 20
# The tool's name as a call writes it in JSON, XML or code, and not as prose mentions it.
_WRITTEN_CALL = re.compile(rf"{RECORD}(?:[\"'>]|\s*[({{])")


def refusals_of(calls: Iterable[ToolCall], reason: str, state: AuditState, reply_seq: int) -> list[Refusal]:
    """A refusal for each of the calls that tried to record a finding. A second try keeps the first one's label."""
    made: dict[str, Refusal] = {}
    for call in calls:
        if call.name == RECORD:
            attempt = _attempt(call.input, one_line(reason, 300))
            if (first := _earlier_try(attempt, state, reply_seq)) and first.label not in made:
                worst = first if is_worse(first.severity, attempt.severity) else attempt
                attempt = replace(
                    attempt, label=first.label, severity=worst.severity, reminded=first.reminded
                )
            else:
                attempt = replace(attempt, label=f"R{len({*state.refusals, *made}) + 1}")
            made[attempt.label] = attempt
    return list(made.values())


def settled_by(finding: Finding, state: AuditState, reply_seq: int) -> list[Refusal]:
    """The refusal of which `finding` is a second try, if any, as it stands now. A milder rating settles nothing."""
    cited = finding.citation
    given = {"title": finding.title, "description": finding.description, "quote": cited.quote}
    attempt = _attempt({**given, "path": cited.path, "start_line": cited.start_line}, "")
    first = _earlier_try(attempt, state, reply_seq)
    if first is None or is_worse(first.severity, finding.severity):
        return []
    return [replace(first, recorded_as=finding.label)]


def call_written_as_text(text: str) -> ToolCall | None:
    """Some models write a call into their answer. It does not run, so the finding would be lost."""
    if not (_WRITTEN_CALL.search(text) and "severity" in text):
        return None
    values = (
        (name, re.search(rf"\b{name}\\?[\"']?\s*[:=>]\s*\\?[\"']?([^\"'<\\\n]+)", text))
        for name in ("title", "severity", "path", "start_line")
    )
    return ToolCall("", RECORD, {name: found[1] for name, found in values if found})


def refusal_line(refusal: Refusal) -> str:
    place = f"{refusal.path}:{refusal.start_line}" if refusal.start_line else refusal.path
    head = " ".join(filter(None, (refusal.label, refusal.severity, place)))
    return f"{head}: {refusal.title or '(no title)'}"


def _attempt(given: Mapping[str, Any], reason: str) -> Refusal:
    """The arguments were refused, so any of them may be absent or of any type."""
    title, severity, path, line, description, quote = (
        one_line(str(given.get(name) or ""), 300)
        for name in ("title", "severity", "path", "start_line", "description", "quote")
    )
    rated = next((each for each in SEVERITIES if each == severity.lower()), None)
    number = int(line) if re.fullmatch(r"[0-9]{1,9}", line) else 0
    return Refusal("", reason, title, rated, path, number, description, quote)


def _earlier_try(attempt: Refusal, state: AuditState, reply_seq: int) -> Refusal | None:
    """The model cannot be correcting a refusal that it has not seen, so one of the same reply is another finding."""
    seen = (each for each in state.open_refusals if state.refused_at[each.label] < reply_seq)
    likeness, found = max(
        ((_likeness(each, attempt), each) for each in seen), key=lambda pair: pair[0], default=(0, None)
    )
    return found if likeness else None


def _likeness(first: Refusal, second: Refusal) -> int:
    """0 unless they are plainly the same claim: in doubt a refusal stays open, and the model is asked."""
    if not (first.title or first.description):  # a call that was cut, of which nothing is known
        return 1
    words = sum(
        bool(one) and one.casefold() == other.casefold()
        for one, other in ((first.title, second.title), (first.description, second.description))
    )
    near = first.path == second.path and abs(first.start_line - second.start_line) <= _NEAR_LINES
    quoted = bool(first.quote) and squeeze(first.quote) in squeeze(second.quote)
    score = 2 * words + near + quoted
    return score if score > 2 else 0
