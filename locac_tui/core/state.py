"""A session's state at a step, built from its facts."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.facts import (
    Briefing,
    Citation,
    Evidence,
    Fact,
    Finding,
    Heard,
    Lead,
    Memory,
    Plan,
    Review,
    ScanOutcome,
    Scratchpad,
    Shown,
    Verdict,
    Withdrawal,
)
from locac_tui.core.opinions import Voice, voice_of


def last_word(verdicts: Sequence[Verdict]) -> Verdict | None:
    """A session's last verdict on a lead or a finding. The auditor's word on a lead outranks the model's."""
    own = [each for each in verdicts if voice_of(each) == Voice.PERSON]
    if own and own[-1].ruling != "open":
        return own[-1]
    return verdicts[-1] if verdicts else None


def settles(verdict: Verdict | None) -> bool:
    """Whether a lead with this last word needs no more checking."""
    return verdict is not None and verdict.ruling not in ("open", "unproven")


def highest_number(leads: Iterable[Lead], letter: str) -> int:
    """The highest number among the labels that begin with this letter, or 0."""
    return max((label_number(lead.label) for lead in leads if lead.label.startswith(letter)), default=0)


def label_number(label: str) -> int:
    digits = label[1:]
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else 0


class Case(Struct, frozen=True):
    """A finding with all that its own session said of it. It has no status: only its flaw has."""

    finding: Finding
    seq: int  # the entry that first recorded it
    evidence: tuple[Evidence, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    from_lead: bool = False
    earlier: tuple[Finding, ...] = ()  # the finding before each revision, oldest first

    @property
    def last_verdict(self) -> Verdict | None:
        return self.verdicts[-1] if self.verdicts else None

    @property
    def citations(self) -> list[Citation]:
        return [self.finding.citation, *(each.citation for each in self.evidence if each.citation)]


class AuditState(Struct):
    """The small, always-loaded facts. A scanner's leads, reads and changes can be many, and are read when needed."""

    findings: dict[str, Finding] = {}
    recorded_at: dict[str, int] = {}
    evidence: dict[str, list[Evidence]] = {}  # by finding or lead label
    verdicts: dict[str, list[Verdict]] = {}
    earlier: dict[str, list[Finding]] = {}
    refusals: dict[str, Lead] = {}  # the leads that are findings which locac refused
    refused_at: dict[str, int] = {}
    heard: dict[str, str] = {}  # by flaw
    memory: dict[str, str] = {}
    plan: Plan = Plan(())
    scratchpad: str = ""
    briefing: Briefing | None = None
    leads_confirmed_at: set[int] = set()
    review: Review | None = None
    shown: list[Shown] = []  # since that review began
    scan: ScanOutcome | None = None

    def apply(self, seq: int, fact: Fact) -> None:
        match fact:
            case Finding():
                if fact.label in self.findings:
                    self.earlier.setdefault(fact.label, []).append(self.findings[fact.label])
                self.findings[fact.label] = fact
                self.recorded_at.setdefault(fact.label, seq)
            case Evidence():
                self.evidence.setdefault(fact.finding, []).append(fact)
            case Withdrawal() if 0 < fact.number <= len(evidence := self.evidence.get(fact.finding, [])):
                evidence[fact.number - 1] = replace(evidence[fact.number - 1], withdrawn=fact.reason)
            case Lead(came_from="refusal"):
                self.refusals[fact.label] = fact
                self.refused_at[fact.label] = seq
            case Verdict():
                self.verdicts.setdefault(fact.finding, []).append(fact)
                if fact.ruling == "confirmed" and fact.finding.startswith("L"):
                    self.leads_confirmed_at.add(seq)
            case Heard():
                self.heard[fact.flaw] = fact.news
            case Memory(text=""):
                self.memory.pop(fact.key, None)
            case Memory():
                self.memory[fact.key] = fact.text
            case Review():
                self.review = fact
                self.shown = []
            case Shown():
                self.shown.append(fact)
            case Plan():
                self.plan = fact
            case ScanOutcome():
                self.scan = fact
            case Scratchpad():
                self.scratchpad = fact.text
            case Briefing():
                self.briefing = fact

    def case(self, label: str) -> Case:
        return Case(
            self.findings[label],
            self.recorded_at[label],
            tuple(self.evidence.get(label, ())),
            tuple(self.verdicts.get(label, ())),
            self.recorded_at[label] in self.leads_confirmed_at,
            tuple(self.earlier.get(label, ())),
        )

    @property
    def open_refusals(self) -> list[Lead]:
        return [lead for lead in self.refusals.values() if not settles(self.verdict_on(lead.label))]

    def verdict_on(self, label: str) -> Verdict | None:
        return last_word(self.verdicts.get(label, ()))

    def cases(self) -> list[Case]:
        """Worst first, then in the order of recording."""
        cases = map(self.case, self.findings)
        return sorted(cases, key=lambda case: (SEVERITIES.index(case.finding.severity), case.seq))
