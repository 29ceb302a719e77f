"""What `/findings` lists: the project's flaws, and what only this session has."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.facts import Lead, Verdict
from locac_tui.core.flaw import PROOFS, Flaw
from locac_tui.core.opinions import CLEARING, Voice, voice_of
from locac_tui.core.state import label_number
from locac_tui.findings.wording import unheeded_mark
from locac_tui.service.filters import passes_filter, words_of
from locac_tui.ui.render.labels import severity_word, status_word
from locac_tui.ui.render.lines import Line, joined, word

SIGNED = "★"
_PROOF_WORDS = dict(zip(PROOFS, ("tested", "held", "traced", ""), strict=True))
_PROOF_RANKS = {proof: rank for rank, proof in enumerate(_PROOF_WORDS.values())}
_STATUSES = (
    "open",
    "unchecked",
    "unproven",
    "confirmed",
    "accepted",
    "fixed",
    "duplicate",
    "refuted",
    "elsewhere",
)


class Item(NamedTuple):
    subject: Flaw | Lead
    id: str
    is_here: bool  # this branch has it
    severity: str
    status: str
    signed: bool  # the status is the auditor's word
    title: str
    path: str
    line: int
    proof: str = ""  # one word for the flaw's proof

    @property
    def is_low(self) -> bool:
        return self.severity in ("low", "info")

    @property
    def standing_mark(self) -> Line:
        """Where no person has confirmed it, the proof says who has."""
        if self.signed:
            return ruling_mark(self.status, self.signed)
        if self.status == "confirmed" and self.proof:
            return [(f" {self.proof}", "" if self.proof == "traced" else "bold")]
        return [(" ", ""), *ruling_mark(self.status, self.signed)]

    def place_within(self, width: int) -> str:
        """A place that is too long loses its folders, and then the start of its name."""
        place = f"{self.path}:{self.line}" if self.path else ""
        if len(place) > width:
            place = place.rpartition("/")[2]
        if len(place) > width:
            place = f"…{place[1 - width :]}"
        return place

    @property
    def flaw(self) -> Flaw | None:
        return self.subject if isinstance(self.subject, Flaw) else None

    @property
    def is_lead(self) -> bool:
        return isinstance(self.subject, Lead)

    @property
    def is_set_aside(self) -> bool:
        return not self.flaw.counts if self.flaw else self.status in CLEARING

    @property
    def awaits_verdict(self) -> bool:
        """A duplicate is judged as its original, a confirmed lead as its finding, and a fix by its test."""
        if self.is_lead:
            return not (self.signed or self.status == "confirmed")
        return not (self.signed or self.status in ("duplicate", "fixed", "elsewhere"))

    @property
    def marks(self) -> list[str]:
        if self.flaw is None:
            return []
        marks = [unheeded_mark(self.flaw)]
        if self.flaw.counts and self.flaw.is_gone:
            marks.append("changed")
        return list(filter(None, marks))

    @property
    def summary(self) -> Line:
        head = [[word(self.id, "bold")], severity_word(self.severity), ruling_mark(self.status, self.signed)]
        return [*joined(head, " "), ("  ", ""), word(self.title, limit=50)]

    def matches(self, query: str) -> bool:
        subject = self.subject
        columns = [self.severity, self.status, self.title, f"{self.path}:{self.line}", *self.marks]
        if isinstance(subject, Lead):
            columns += [subject.cwe, subject.rule]
        else:
            columns.append(words_of(subject))
        if self.awaits_verdict:
            columns.append("unjudged")
        if self.signed:
            columns.append("auditor")
        columns.append(self.proof)
        return passes_filter(query, self.id, " ".join(columns))


ORDERS: Mapping[str, Callable[[Item], Any]] = {
    "severity": lambda item: (item.is_set_aside, SEVERITIES.index(item.severity), _PROOF_RANKS[item.proof]),
    "status": lambda item: _STATUSES.index(item.status),
    "place": lambda item: (item.path, item.line),
    "id": lambda item: 0,
}


def flaw_item(flaw: Flaw, *, is_here: bool) -> Item:
    finding = flaw.finding
    return Item(
        flaw,
        flaw.id,
        is_here,
        severity=finding.severity,
        status=flaw.status,
        signed=flaw.judged_by_a_person,
        title=finding.title,
        path=finding.citation.path,
        line=finding.citation.start_line,
        proof=_PROOF_WORDS[flaw.proof],
    )


def lead_item(lead: Lead, verdict: Verdict | None) -> Item:
    return Item(
        lead,
        lead.label,
        is_here=True,
        severity=lead.severity,
        status=verdict.ruling if verdict else "unchecked",
        signed=verdict is not None and voice_of(verdict) == Voice.PERSON and verdict.ruling != "open",
        title=lead.message,
        path=lead.path,
        line=lead.start_line,
    )


def in_order(items: Iterable[Item], order: str) -> list[Item]:
    """Flaws come before leads in every order."""
    key = ORDERS[order]
    return sorted(items, key=lambda item: (item.is_lead, key(item), label_number(item.id)))


def ruling_mark(status: str, signed: bool) -> Line:
    text, style = status_word(status)
    return [(SIGNED, "bold"), (text, style)] if signed else [(text, style)]
