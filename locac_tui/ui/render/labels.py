"""How statuses, findings and plans look wherever they are listed. Each has a word or a glyph, not just a colour."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from locac_tui.core.choices import SEVERITIES, Severity
from locac_tui.core.facts import Plan
from locac_tui.ui.render.lines import ACCENT, BAD, GOOD, WARNING, Line, joined, word
from locac_tui.ui.render.rows import Styled

if TYPE_CHECKING:
    from locac_tui.core.flaw import Flaw

SEVERITY_STYLES: Mapping[str, str] = {
    "critical": "bold underline $text-error",
    "high": "bold $text-error",
    "medium": "bold $text-warning",
    "low": "$text-primary",
    "info": "dim",
}
_STATUS_STYLES = {
    "finished": GOOD,
    "running": ACCENT,
    "failed": BAD,
    "refused": BAD,
    "interrupted": WARNING,
    "over budget": WARNING,
    "confirmed": "bold",
    "refuted": "dim",
    "unproven": WARNING,
}
_STEPS = {"done": ("✓ ", "dim"), "active": ("▸ ", "bold"), "pending": ("○ ", "")}


def status_word(status: str | None) -> Styled:
    return word(status or "no run", _STATUS_STYLES.get(status or "", "dim"))


def severity_word(severity: str, width: int = 0) -> Line:
    return [word(severity.upper(), SEVERITY_STYLES.get(severity, "")), (" " * (width - len(severity)), "")]


def tally(findings: Mapping[Severity, int]) -> Line:
    counts = (
        [(f"{findings[each]} {each}", SEVERITY_STYLES[each])] for each in SEVERITIES if findings.get(each)
    )
    return joined(counts, ", ")


def flaw_head(flaw: "Flaw") -> Line:
    return joined(
        [[word(flaw.id, "bold")], severity_word(flaw.finding.severity), [status_word(flaw.status)]], " "
    )


def flaw_title(flaw: "Flaw") -> Styled:
    return word(flaw.finding.title, "" if flaw.counts else "dim strike")


def flaw_row(flaw: "Flaw") -> Line:
    return [*flaw_head(flaw), ("  ", ""), flaw_title(flaw)]


def plan_rows(plan: Plan) -> list[Line]:
    return [[_STEPS[step.status], word(step.text, _STEPS[step.status][1])] for step in plan.steps]


def marked(text: str, terms: Sequence[str]) -> Line:
    """Safe text, with each of the terms that were searched for standing out."""
    if not terms:
        return [(text, "")]
    pattern = "|".join(map(re.escape, sorted(terms, key=len, reverse=True)))
    pieces = re.split(f"({pattern})", text, flags=re.IGNORECASE)
    return [(piece, f"bold underline {ACCENT}" if place % 2 else "") for place, piece in enumerate(pieces)]
