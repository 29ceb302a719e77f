"""What a session knows at a step: the fold of its facts."""

from collections.abc import Iterable

from msgspec import Struct, field

from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.facts import Briefing, Evidence, Fact, Finding, Memory, Plan, Scratchpad, Verdict


def standing_verdict(verdicts: Iterable[Verdict]) -> Verdict | None:
    """The latest verdict, except that the auditor's own outranks every other."""
    standing = None
    for verdict in verdicts:
        if standing is None or not _outranks(standing, verdict):
            standing = verdict
    return standing


def _outranks(earlier: Verdict, later: Verdict) -> bool:
    # A file can claim any author, so an imported verdict has its rank only among imported ones.
    if earlier.imported != later.imported:
        return earlier.author == "auditor" and later.imported
    return earlier.author == "auditor" and later.author != "auditor"


def label_number(label: str) -> int:
    digits = label[1:]
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else 0


class Case(Struct, frozen=True):
    """A finding with all that was said about it."""

    finding: Finding
    seq: int  # the entry that first recorded it
    evidence: tuple[Evidence, ...] = ()
    verdicts: tuple[Verdict, ...] = ()

    @property
    def verdict(self) -> Verdict | None:
        return standing_verdict(self.verdicts)

    @property
    def dissent(self) -> Verdict | None:
        """The latest challenge's verdict, if another that differs has taken its place."""
        latest = next((each for each in reversed(self.verdicts) if each.author == "challenge"), None)
        return latest if latest and latest.ruling != self.status else None

    @property
    def status(self) -> str:
        """`open`, or the standing ruling."""
        return verdict.ruling if (verdict := self.verdict) else "open"


class AuditState(Struct):
    """The small, always-loaded facts. Leads, reads and changes can be many, and are read when needed."""

    findings: dict[str, Finding] = {}
    recorded_at: dict[str, int] = {}
    evidence: dict[str, list[Evidence]] = {}  # by finding or lead label
    verdicts: dict[str, list[Verdict]] = {}
    memory: dict[str, str] = {}
    plan: Plan = field(default_factory=lambda: Plan(()))
    scratchpad: str = ""
    briefing: Briefing | None = None

    def apply(self, seq: int, fact: Fact) -> None:
        match fact:
            case Finding():
                self.findings[fact.label] = fact
                self.recorded_at.setdefault(fact.label, seq)
            case Evidence():
                self.evidence.setdefault(fact.finding, []).append(fact)
            case Verdict():
                self.verdicts.setdefault(fact.finding, []).append(fact)
            case Memory(text=""):
                self.memory.pop(fact.key, None)
            case Memory():
                self.memory[fact.key] = fact.text
            case Plan():
                self.plan = fact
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
        )

    def cases(self) -> list[Case]:
        """Worst first, then in the order of recording."""
        cases = map(self.case, self.findings)
        return sorted(cases, key=lambda case: (SEVERITIES.index(case.finding.severity), case.seq))
