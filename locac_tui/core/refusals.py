"""Findings that the model tried to record and locac did not take. Each stays open until it is recorded or withdrawn."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from locac_tui.core.choices import SEVERITIES, is_worse
from locac_tui.core.facts import Fact, Finding, Refusal, Verdict
from locac_tui.core.log import ToolCall
from locac_tui.core.malformed import malformed_text
from locac_tui.core.opinions import CLEARING
from locac_tui.core.quotes import squeeze
from locac_tui.core.state import AuditState
from locac_tui.core.text import one_line

RECORD = "record_finding"
_NEAR_LINES = 20
_LONG_TITLE = 200  # a longer one is refused, so the second try has another
_LIKE_RECORD = re.compile(r"(?i)(record|report|add|create|submit|log|new)[_ -]?finding")
# The tool's name as a call writes it in JSON, XML, YAML or code, and not as prose mentions it.
_WRITTEN_CALL = re.compile(rf"({RECORD}|update_finding)(?:[\"'>]|\s*[({{]|:?\s*\n\s*\w+\s*[:=])")
_ANY_WRITTEN_CALL = re.compile(
    r"""^\s*<(?:tool_call>|function=\w+>|invoke name=)|\A\s*(?:```\w*\s*)?\[?\s*\{\s*"(?:name|tool)"\s*:\s*"\w+"\s*,""",
    re.MULTILINE,
)


def refusals_of(calls: Iterable[ToolCall], reason: str, state: AuditState, reply_seq: int) -> list[Refusal]:
    """A refusal for each call that tried to record, raise or revive a finding. A second try keeps its label."""
    made: dict[str, Refusal] = {}
    for call in calls:
        if (written := malformed_text(call.input)) is not None:
            named = _WRITTEN_CALL.search(written)
            call = ToolCall(call.id, named[1] if named else call.name, arguments_in(written))
        if attempt := _attempt_in(call, one_line(reason, 300), state):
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
    given = {
        "title": finding.title,
        "description": finding.description,
        "cwe": finding.cwe,
        "quote": cited.quote,
    }
    attempt = _attempt({**given, "path": cited.path, "start_line": cited.start_line}, "")
    first = _earlier_try(attempt, state, reply_seq)
    if first is None or is_worse(first.severity, finding.severity):
        return []
    return [replace(first, recorded_as=finding.label)]


def settled_on_subject(facts: Sequence[Fact], state: AuditState) -> list[Refusal]:
    """The refused raises and confirmations that these facts carry out or overtake."""

    def settles(fact: Fact, refusal: Refusal) -> bool:
        if isinstance(fact, Verdict) and fact.finding == refusal.subject:
            return refusal.severity is None or fact.ruling == "refuted"
        raised = isinstance(fact, Finding) and fact.label == refusal.subject and fact.severity
        return bool(raised and refusal.severity and not is_worse(refusal.severity, raised))

    return [
        replace(refusal, recorded_as=refusal.subject)
        for refusal in (state.open_refusals if facts else ())
        if any(settles(fact, refusal) for fact in facts)
    ]


def call_written_as_text(text: str) -> ToolCall | None:
    """Some models write a call into their words. It does not run, so the finding would be lost."""
    names = _WRITTEN_CALL.findall(text)
    if not (names and "severity" in text):
        return None
    return ToolCall("", RECORD if RECORD in names else names[0], arguments_in(text))


def arguments_in(text: str) -> dict[str, str]:
    """What can be made out of a finding in a call that is not valid."""
    values = (
        (name, re.search(rf"\b{name}\\?[\"']?\s*[:=>]\s*\\?[\"']?([^\"'<\\\n]+)", text))
        for name in ("finding", "title", "severity", "cwe", "path", "start_line")
    )
    return {
        name: re.sub(r"\D.*", "", found[1]) if name == "start_line" else found[1]
        for name, found in values
        if found
    }


def is_written_call(answer: str) -> bool:
    """Whether an answer is really a call of some tool, which did not run."""
    return bool(_ANY_WRITTEN_CALL.search(answer))


def refusal_line(refusal: Refusal) -> str:
    place = f"{refusal.path}:{refusal.start_line}" if refusal.start_line else refusal.path
    head = " ".join(filter(None, (refusal.label, refusal.severity, place)))
    return f"{head}: {refusal.title or '(no title)'}"


def _attempt_in(call: ToolCall, reason: str, state: AuditState) -> Refusal | None:
    rating = next((value for name, value in call.input.items() if "severity" in name.lower()), None)
    attempt = _attempt({**call.input, "severity": rating}, reason)
    label = str(call.input.get("finding") or call.input.get("id") or "").strip().upper()
    label = next((each.label for each in state.findings.values() if each.flaw == label), label)
    known = state.findings.get(label)
    verdict = state.verdict_on(label)
    if call.name == "update_finding" or (call.name == "set_verdict" and rating and known):
        if not rating or label in state.refusals:
            return None
        if known is None:
            return replace(
                attempt, title=attempt.title or f"Rate {one_line(label, 20)}, which does not exist"
            )
        # A word that is no severity may have meant a raise.
        rated = attempt.severity or SEVERITIES[max(SEVERITIES.index(known.severity) - 1, 0)]
        if is_worse(rated, known.severity):
            return Refusal("", reason, f"Raise {known.name}: {known.title}", rated, subject=label)
    if call.name == "set_verdict":
        unsettled_lead = re.fullmatch(r"L[0-9]{1,8}", label) and not (
            verdict and verdict.ruling == "confirmed"
        )
        if "confirm" in str(call.input.get("verdict")).lower() and (
            unsettled_lead or (verdict and verdict.ruling in CLEARING)
        ):
            return Refusal("", reason, f"Confirm {known.name if known else label}", subject=label)
    elif call.name != "update_finding" and (
        _LIKE_RECORD.search(call.name) or {"title", "severity"} <= call.input.keys()
    ):
        return attempt
    return None


def _attempt(given: Mapping[str, Any], reason: str) -> Refusal:
    """The arguments were refused, so any of them may be absent or of any type."""
    title, severity, path, line, description, quote, cwe = (
        one_line(str(given.get(name) or ""), 300)
        for name in ("title", "severity", "path", "start_line", "description", "quote", "cwe")
    )
    rated = next((each for each in SEVERITIES if each in severity.lower()), None)
    number = int(line) if re.fullmatch(r"[0-9]{1,9}", line) else 0
    weaknesses = " ".join(re.findall(r"[1-9][0-9]*", cwe))
    return Refusal("", reason, title, rated, path, number, description, quote, weaknesses)


def _earlier_try(attempt: Refusal, state: AuditState, reply_seq: int) -> Refusal | None:
    """The model cannot be correcting a refusal that it has not seen, so one of the same reply is another finding."""
    seen = (each for each in state.open_refusals if state.refused_at[each.label] < reply_seq)
    likeness, found = max(
        ((_likeness(each, attempt), each) for each in seen), key=lambda pair: pair[0], default=(0, None)
    )
    return found if likeness else None


def _likeness(first: Refusal, second: Refusal) -> int:
    """0 unless they are plainly the same claim: in doubt a refusal stays open, and the model is asked."""
    if first.subject or second.subject:
        return int((first.subject, first.title) == (second.subject, second.title))
    if first.cwe and second.cwe and set(first.cwe.split()).isdisjoint(second.cwe.split()):
        return 0
    titles = first.title.casefold(), second.title.casefold()
    if not (
        first.description or first.quote
    ):  # a call that was cut or written as text, of which little is known
        return int(titles[1].startswith(titles[0]) and first.path in ("", second.path))
    if all(titles) and titles[0] != titles[1] and len(first.title) <= _LONG_TITLE:
        return 0
    words = sum(
        bool(one) and one.casefold() == other.casefold()
        for one, other in ((first.title, second.title), (first.description, second.description))
    )
    near = first.path == second.path and abs(first.start_line - second.start_line) <= _NEAR_LINES
    quoted = bool(first.quote) and squeeze(first.quote) in squeeze(second.quote)
    score = 2 * words + near + quoted
    return score if score > 2 else 0
