"""What `/findings` lists: the project's flaws, and what only this session has."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.facts import Lead
from locac_tui.domain.register import Flaw
from locac_tui.domain.state import SET_ASIDE, AuditState, Case, label_number
from locac_tui.ui.render.labels import severity_word, status_word
from locac_tui.ui.render.lines import Line, joined, word
from locac_tui.ui.widgets.picker import matches_filter

SIGNED = "★"
_STATUSES = ("open", "unchecked", "unproven", "confirmed", "accepted", "fixed", "duplicate", "refuted")


class Item(NamedTuple):
    subject: Flaw | Case | Lead  # a case is a finding that the register does not hold yet
    id: str  # the flaw's, or else the label
    label: str  # "" if this branch does not have it
    severity: str
    status: str
    signed: bool  # the status is the auditor's word
    title: str
    path: str
    line: int

    @property
    def case(self) -> Case | None:
        subject = self.subject
        return subject.case if isinstance(subject, Flaw) else subject if isinstance(subject, Case) else None

    @property
    def is_lead(self) -> bool:
        return isinstance(self.subject, Lead)

    @property
    def awaits_verdict(self) -> bool:
        """A duplicate is judged as its original, and a confirmed lead as its finding."""
        return not (
            self.signed or self.status == "duplicate" or (self.is_lead and self.status == "confirmed")
        )

    @property
    def marks(self) -> list[str]:
        flaw = self.subject
        return ["reopened"] * flaw.reopened + ["hint"] * bool(flaw.hint) if isinstance(flaw, Flaw) else []

    @property
    def summary(self) -> Line:
        head = [[word(self.id, "bold")], severity_word(self.severity), ruling_mark(self.status, self.signed)]
        return [*joined(head, " "), ("  ", ""), word(self.title, limit=50)]

    def matches(self, query: str) -> bool:
        subject, case = self.subject, self.case
        if isinstance(subject, Lead):
            about = [subject.cwe, subject.rule]
        else:
            about = [case.finding.cwe, case.finding.citation.place] if case else []
        judge = "unjudged" if self.awaits_verdict else "auditor" * self.signed
        columns = (self.id, self.label, self.severity, self.status, self.title, f"{self.path}:{self.line}")
        return matches_filter(query, *columns, judge, *self.marks, *about)


ORDERS: Mapping[str, Callable[[Item], Any]] = {
    "severity": lambda item: (item.status in SET_ASIDE, SEVERITIES.index(item.severity)),
    "status": lambda item: _STATUSES.index(item.status),
    "place": lambda item: (item.path, item.line),
    "id": lambda item: 0,
}


def items_of(
    flaws: Iterable[Flaw], own: Mapping[str, Flaw], state: AuditState, leads: Sequence[Lead]
) -> list[Item]:
    """`own` has the flaw of each of the session's labels."""
    labels = {own[label].number: label for label in sorted(own, key=label_number, reverse=True)}
    items = [_of_case(flaw, flaw.case, labels.get(flaw.number, "")) for flaw in flaws]
    items += [
        _of_case(case := state.case(label), case, label) for label in state.findings if label not in own
    ]
    for lead in leads:
        verdict = state.verdict_on(lead.label)
        signed = bool(
            verdict and verdict.author == "auditor" and not verdict.imported and verdict.ruling != "open"
        )
        status = verdict.ruling if verdict else "unchecked"
        items.append(
            Item(
                lead,
                lead.label,
                lead.label,
                lead.severity,
                status,
                signed,
                lead.message,
                lead.path,
                lead.start_line,
            )
        )
    return items


def _of_case(subject: Flaw | Case, case: Case, label: str) -> Item:
    finding, cited = case.finding, case.finding.citation
    standing = (finding.severity, case.status, case.judged_by_a_person)
    return Item(subject, finding.label, label, *standing, finding.title, cited.path, cited.start_line)


def in_order(items: Iterable[Item], order: str) -> list[Item]:
    """Flaws come before leads in every order."""
    key = ORDERS[order]
    return sorted(items, key=lambda item: (item.is_lead, key(item), label_number(item.id)))


def ruling_mark(status: str, signed: bool) -> Line:
    text, style = status_word(status)
    return [(SIGNED, "bold"), (text, style)] if signed else [(text, style)]
