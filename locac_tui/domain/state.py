"""A session's state at a step, built from its facts."""

from collections.abc import Iterable, Sequence
from copy import deepcopy

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from locac_tui.domain.choices import SEVERITIES, is_worse
from locac_tui.domain.facts import (
    Briefing,
    Citation,
    Evidence,
    Fact,
    Finding,
    Memory,
    Plan,
    Refusal,
    Review,
    ScanOutcome,
    Scratchpad,
    Shown,
    Verdict,
    Withdrawal,
)

SET_ASIDE = ("refuted", "duplicate", "fixed", "accepted")  # the rulings under which a finding does not count


def standing_verdict(verdicts: Iterable[Verdict]) -> Verdict | None:
    """The latest verdict, except that the auditor's own outranks every other."""
    standing = None
    for verdict in verdicts:
        if standing is None or not _outranks(standing, verdict):
            standing = verdict
    return standing


def _outranks(earlier: Verdict, later: Verdict) -> bool:
    if earlier.ruling == "open":
        return False
    if later.known_by == "test" and not later.imported and earlier.ruling not in SET_ASIDE:
        return False  # a tested fix disputes nothing that the auditor said
    # A file can claim any author, so imported verdicts are ranked only against each other.
    if earlier.imported != later.imported:
        return earlier.author == "auditor" and later.imported
    return earlier.author == "auditor" and later.author != "auditor"


def counts(verdict: Verdict | None) -> bool:
    """Whether a finding with this standing verdict counts: in tallies, in reports and for `--fail-on`."""
    # Only the auditor can accept a flaw, and a file cannot speak in their name.
    return (
        verdict is None
        or verdict.ruling not in SET_ASIDE
        or (verdict.ruling == "accepted" and verdict.imported)
    )


def label_number(label: str) -> int:
    digits = label[1:]
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else 0


class Case(Struct, frozen=True):
    """A finding with all that was said about it."""

    finding: Finding
    seq: int  # the entry that first recorded it
    evidence: tuple[Evidence, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    from_lead: bool = False
    earlier: tuple[Finding, ...] = ()  # the finding before each revision, oldest first
    # The register sets this, since it weighs the verdicts of many sessions.
    standing: Verdict | UnsetType | None = UNSET

    @property
    def verdict(self) -> Verdict | None:
        return standing_verdict(self.verdicts) if self.standing is UNSET else self.standing

    @property
    def dissent(self) -> Verdict | None:
        """Return the latest challenge's verdict if a different one overrode it."""
        latest = next((each for each in reversed(self.verdicts) if each.author == "challenge"), None)
        return latest if latest and latest.ruling != self.status else None

    @property
    def judged_by_a_person(self) -> bool:
        """A file can claim any author, so an imported verdict does not count."""
        return (
            (verdict := self.verdict) is not None
            and verdict.author == "auditor"
            and not (verdict.imported or verdict.ruling == "open")
        )

    @property
    def lowered_from(self) -> str:
        """The worst earlier rating, if a model's edit is the last word on a lower one."""
        worst = min((each.severity for each in (*self.earlier, self.finding)), key=SEVERITIES.index)
        return worst if worst != self.finding.severity and self.finding.revised_by == "model" else ""

    @property
    def citations(self) -> list[Citation]:
        return [self.finding.citation, *(each.citation for each in self.evidence if each.citation)]

    @property
    def counts(self) -> bool:
        return counts(self.verdict)

    @property
    def status(self) -> str:
        """`open`, or the standing ruling."""
        verdict = self.verdict
        return (
            "open" if verdict is None or (verdict.ruling in SET_ASIDE and counts(verdict)) else verdict.ruling
        )


class AuditState(Struct):
    """The small, always-loaded facts. Leads, reads and changes can be many, and are read when needed."""

    findings: dict[str, Finding] = {}
    recorded_at: dict[str, int] = {}
    evidence: dict[str, list[Evidence]] = {}  # by finding or lead label
    verdicts: dict[str, list[Verdict]] = {}
    earlier: dict[str, list[Finding]] = {}
    command_at: dict[
        str, int
    ] = {}  # by label, the seq of the latest command or search that was attached as evidence
    refusals: dict[str, Refusal] = {}
    refused_at: dict[str, int] = {}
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
                if fact.run or fact.search:
                    self.command_at[fact.finding] = seq
            case Withdrawal() if 0 < fact.number <= len(evidence := self.evidence.get(fact.finding, [])):
                evidence[fact.number - 1] = replace(evidence[fact.number - 1], withdrawn=fact.reason)
            case Refusal():
                self.refusals[fact.label], self.refused_at[fact.label] = fact, seq
            case Verdict():
                self.verdicts.setdefault(fact.finding, []).append(fact)
                if fact.ruling == "confirmed" and fact.finding not in self.findings:
                    self.leads_confirmed_at.add(seq)
            case Memory(text=""):
                self.memory.pop(fact.key, None)
            case Memory():
                self.memory[fact.key] = fact.text
            case Review():
                self.review, self.shown = fact, []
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
    def open_refusals(self) -> list[Refusal]:
        return [refusal for refusal in self.refusals.values() if not refusal.settled]

    def duplicates_to_reopen(self, facts: Sequence[Fact]) -> list[Verdict]:
        """A duplicate is set aside only while its original counts and is rated no lower. `facts` may end that."""
        if not any(isinstance(fact, Finding | Verdict) for fact in facts) or not any(
            each.duplicate_of for verdicts in self.verdicts.values() for each in verdicts
        ):
            return []
        after = deepcopy(self)
        for fact in facts:
            after.apply(0, fact)
        return [
            Verdict(label, "open", f"It can no longer stand as a duplicate of {verdict.duplicate_of}.")
            for label, finding in after.findings.items()
            if (verdict := after.verdict_on(label))
            and verdict.duplicate_of
            and not after.stands_for(verdict.duplicate_of, finding)
        ]

    def stands_for(self, label: str, duplicate: Finding) -> bool:
        """Whether this finding, or the one of which it is in turn a duplicate, counts and is rated no lower."""
        for _ in self.findings:  # an imported file may hold a circle
            if not ((verdict := self.verdict_on(label)) and verdict.duplicate_of):
                original = self.findings.get(label)
                return bool(
                    original and counts(verdict) and not is_worse(duplicate.severity, original.severity)
                )
            label = verdict.duplicate_of
        return False

    def verdict_on(self, label: str) -> Verdict | None:
        return standing_verdict(self.verdicts.get(label, ()))

    def cases(self) -> list[Case]:
        """Worst first, then in the order of recording."""
        cases = map(self.case, self.findings)
        return sorted(cases, key=lambda case: (SEVERITIES.index(case.finding.severity), case.seq))
