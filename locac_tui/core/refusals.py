"""Makes a lead of each finding that the model tried to record and locac did not take, and knows a second try."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from locac_tui.core.choices import SEVERITIES, Severity, is_worse
from locac_tui.core.facts import Fact, Finding, Lead, Verdict
from locac_tui.core.log import ToolCall
from locac_tui.core.malformed import malformed_text
from locac_tui.core.opinions import CLEARING
from locac_tui.core.quotes import squeeze
from locac_tui.core.state import AuditState, highest_number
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


def refusals_of(calls: Iterable[ToolCall], reason: str, state: AuditState, reply_seq: int) -> list[Lead]:
    """A lead for each call that tried to record, raise or revive a finding. A second try keeps its label."""
    made: dict[str, Lead] = {}
    for call in calls:
        if (written := malformed_text(call.input)) is not None:
            named = _WRITTEN_CALL.search(written)
            call = ToolCall(call.id, named[1] if named else call.name, arguments_in(written))
        if attempt := _attempt_in(call, one_line(reason, 300), state):
            if (first := _earlier_try(attempt, state, reply_seq)) and first.label not in made:
                worst = first if is_worse(first.rating, attempt.rating) else attempt
                attempt = replace(
                    attempt,
                    label=first.label,
                    severity=worst.severity,
                    rated=worst.rated,
                    reminded=first.reminded,
                    origin=first.origin,
                )
            else:
                highest = highest_number([*state.refusals.values(), *made.values()], "R")
                attempt = replace(attempt, label=f"R{highest + 1}")
            made[attempt.label] = attempt
    return list(made.values())


def settled_by(finding: Finding, state: AuditState, reply_seq: int) -> list[Verdict]:
    """The verdict on the lead of which `finding` is a second try, if any. A milder rating settles nothing."""
    cited = finding.citation
    given = {
        "title": finding.title,
        "description": finding.description,
        "cwe": finding.cwe,
        "quote": cited.quote,
    }
    attempt = _attempt({**given, "path": cited.path, "start_line": cited.start_line}, "")
    first = _earlier_try(attempt, state, reply_seq)
    if first is None or is_worse(first.rating, finding.severity):
        return []
    return [recorded_as(first, finding)]


def recorded_as(lead: Lead, finding: Finding) -> Verdict:
    return Verdict(lead.label, "confirmed", f"It is now {finding.name}.", became=finding.label)


def settled_on_subject(facts: Sequence[Fact], state: AuditState) -> list[Verdict]:
    """The verdicts on the refused raises and confirmations that these facts carry out or overtake."""
    if not facts:
        return []
    verdicts = []
    for lead in state.open_refusals:
        given = (_verdict_through(fact, lead) for fact in facts)
        if verdict := next(filter(None, given), None):
            verdicts.append(verdict)
    return verdicts


def _verdict_through(fact: Fact, lead: Lead) -> Verdict | None:
    if isinstance(fact, Finding) and fact.label == lead.subject:
        is_raised = lead.rated and not is_worse(lead.severity, fact.severity)
        return recorded_as(lead, fact) if is_raised else None
    if not isinstance(fact, Verdict) or fact.finding != lead.subject:
        return None
    if lead.rated and fact.ruling != "refuted":
        return None  # Only a refutation overtakes a raise.
    reason = f"The verdict `{fact.ruling}` on what it is about settles it."
    if fact.ruling == "confirmed":
        return Verdict(lead.label, "confirmed", reason, became=fact.became or lead.subject)
    return Verdict(lead.label, "refuted", reason)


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


def refusal_line(refusal: Lead) -> str:
    place = f"{refusal.path}:{refusal.start_line}" if refusal.start_line else refusal.path
    head = " ".join(filter(None, (refusal.label, refusal.rating, place)))
    return f"{head}: {refusal.message or '(no title)'}"


def _attempt_in(call: ToolCall, reason: str, state: AuditState) -> Lead | None:
    """What the call tried to put on record, or None if nothing is lost with it."""
    rating = next((value for name, value in call.input.items() if "severity" in name.lower()), None)
    attempt = _attempt({**call.input, "severity": rating}, reason)
    label = _label_in(call, state)
    if call.name == "update_finding":
        return _attempt_to_raise(attempt, label, state) if rating else None
    if call.name == "set_verdict":
        raised = None
        if rating and label in state.findings:
            raised = _attempt_to_raise(attempt, label, state)
        return raised or _attempt_to_confirm(call, label, reason, state)
    if _LIKE_RECORD.search(call.name) or {"title", "severity"} <= call.input.keys():
        return attempt
    return None


def _label_in(call: ToolCall, state: AuditState) -> str:
    """The session's own label for what the call names, which may be a flaw's id."""
    named = str(call.input.get("finding") or call.input.get("id") or "").strip().upper()
    return next((each.label for each in state.findings.values() if each.flaw == named), named)


def _attempt_to_raise(attempt: Lead, label: str, state: AuditState) -> Lead | None:
    if label in state.refusals:
        return None
    known = state.findings.get(label)
    if known is None:
        return replace(
            attempt, message=attempt.message or f"Rate {one_line(label, 20)}, which does not exist"
        )
    # A word that is no severity may have meant a raise.
    rated = attempt.rating or SEVERITIES[max(SEVERITIES.index(known.severity) - 1, 0)]
    if not is_worse(rated, known.severity):
        return None
    return replace(_refused(f"Raise {known.name}: {known.title}", rated, attempt.reason), subject=label)


def _attempt_to_confirm(call: ToolCall, label: str, reason: str, state: AuditState) -> Lead | None:
    """A confirmation matters only if it would have made a finding of a lead, or revived a cleared finding."""
    if "confirm" not in str(call.input.get("verdict")).lower():
        return None
    verdict = state.verdict_on(label)
    ruling = verdict.ruling if verdict else ""
    is_unsettled_lead = re.fullmatch(r"L[0-9]{1,8}", label) and ruling != "confirmed"
    if not (is_unsettled_lead or ruling in CLEARING):
        return None
    known = state.findings.get(label)
    name = known.name if known else label
    return replace(_refused(f"Confirm {name}", None, reason), subject=label)


def _attempt(given: Mapping[str, Any], reason: str) -> Lead:
    """The arguments were refused, so any of them may be absent or of any type."""
    title, severity, path, line, description, quote, cwe = (
        one_line(str(given.get(name) or ""), 300)
        for name in ("title", "severity", "path", "start_line", "description", "quote", "cwe")
    )
    rated = next((each for each in SEVERITIES if each in severity.lower()), None)
    number = int(line) if re.fullmatch(r"[0-9]{1,9}", line) else 0
    weaknesses = re.findall(r"[1-9][0-9]*", cwe)
    return replace(
        _refused(title, rated, reason),
        path=path,
        located=bool(path),
        start_line=number,
        description=description,
        quote=quote,
        cwe=f"CWE-{weaknesses[0]}" if weaknesses else "",
        details=" ".join(weaknesses),
    )


def _refused(title: str, severity: Severity | None, reason: str) -> Lead:
    return Lead(
        label="",
        scanner="the model",
        rule="(refused)",
        message=title,
        severity=severity or "medium",
        path="",
        located=False,
        came_from="refusal",
        reason=reason,
        rated=severity is not None,
    )


def _earlier_try(attempt: Lead, state: AuditState, reply_seq: int) -> Lead | None:
    """The model cannot be correcting a refusal that it has not seen, so one of the same reply is another finding."""
    seen = (each for each in state.open_refusals if state.refused_at[each.label] < reply_seq)
    likeness, found = max(
        ((_likeness(each, attempt), each) for each in seen), key=lambda pair: pair[0], default=(0, None)
    )
    return found if likeness else None


def _likeness(first: Lead, second: Lead) -> int:
    """0 unless they are plainly the same claim: in doubt a refusal stays open, and the model is asked."""
    if first.subject or second.subject:
        return int((first.subject, first.message) == (second.subject, second.message))
    if first.details and second.details and set(first.details.split()).isdisjoint(second.details.split()):
        return 0
    first_title = first.message.casefold()
    second_title = second.message.casefold()
    if not (first.description or first.quote):
        # Little is known of a call that was cut, or written as text.
        return int(second_title.startswith(first_title) and first.path in ("", second.path))
    titles_differ = first_title and second_title and first_title != second_title
    if titles_differ and len(first.message) <= _LONG_TITLE:
        return 0
    score = _points_in_common(first, second)
    return score if score > 2 else 0


def _points_in_common(first: Lead, second: Lead) -> int:
    points = 0
    if first.message and first.message.casefold() == second.message.casefold():
        points += 2
    if first.description and first.description.casefold() == second.description.casefold():
        points += 2
    if first.path == second.path and abs(first.start_line - second.start_line) <= _NEAR_LINES:
        points += 1
    if first.quote and squeeze(first.quote) in squeeze(second.quote):
        points += 1
    return points
