from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.domain.completeness import Completeness
from locac_tui.domain.coverage import Coverage, percent
from locac_tui.domain.facts import Lead, Plan, Refusal, Verdict
from locac_tui.domain.session import OVER_BUDGET_ADVICE, OVER_COST_ADVICE, Run, SessionInfo
from locac_tui.domain.state import Case
from locac_tui.domain.text import listing, plural
from locac_tui.domain.usage import Cost, Usage
from locac_tui.domain.wording import Places

SCRIPTED = (
    "This is a demonstration. A scripted stand-in wrote it, not a model, "
    "so do not rely on it as an audit of the code."
)


UNCHECKED = (
    "These are the model's own words. locac did not check them; the coverage says what was really read."
)


class Account(Struct, frozen=True):
    """What the model said as it ended its turn."""

    seq: int
    request: str
    text: str


class Report(Struct, frozen=True):
    session: SessionInfo
    target_name: str
    head: str  # the commit that is checked out now; "" if unknown
    requests: list[str]  # the auditor's prompts, which set the scope
    runs: list[Run]
    plan: Plan
    cases: list[Case]
    places: Places  # every citation of the cases, as of today's files
    leads: list[Lead]
    lead_verdicts: Mapping[str, Verdict]  # the standing verdict by label; a lead with none is unchecked
    coverage: Coverage
    models: list[str]
    spend: Mapping[str, Usage]
    cost: Cost | None
    inherited: bool  # a fork, whose cost leaves out the shared steps
    changed_files: list[str]  # changed by the agent
    scripted: bool
    generated_at: str
    examined: bool  # any line of the target was read or cited
    refusals: Sequence[Refusal] = ()
    accounts: Sequence[Account] = ()  # oldest first
    lead_lines: Mapping[str, int] = {}  # as of today, by label; 0 if it is gone
    lost_steps: Sequence[int] = ()  # damaged or absent in an imported file
    prefix: str = ""  # the target's folder in its repository, such as `services/api/`
    confirmed_leads: Mapping[str, Sequence[Lead]] = {}  # by the label of the finding that they became

    @property
    def damage(self) -> str:
        if not self.lost_steps:
            return ""
        steps = f"{plural(len(self.lost_steps), 'step')} ({listing([*map(str, self.lost_steps)])})"
        return f"The imported file lacked {steps}, so findings, evidence or verdicts may be missing."

    @property
    def incomplete(self) -> str:
        """Why the audit is not complete, or "" if it is."""
        last_run = self.runs[-1] if self.runs else None
        return Completeness.of(last_run, self.plan, self.refusals, examined=self.examined).why_not

    @property
    def unjudged(self) -> int:
        """The findings on which no person has given a verdict, those that the model set aside among them."""
        return sum(not case.judged_by_a_person for case in self.cases)

    @property
    def extent(self) -> str:
        """What must stand beside the status, so that `complete` is never read as `safe`."""
        read = f"{percent(self.coverage.read, self.coverage.lines)} of {self.coverage.whole} were read"
        if earlier := sum(run.status != "finished" for run in self.runs[:-1]):
            read = f"{plural(earlier, 'earlier run')} did not finish, {read}"
        if not self.cases:
            return f"{read}, and no finding was recorded"
        unjudged = f"{self.unjudged:,} of {plural(len(self.cases), 'recorded finding')}"
        return f"{read}, and {unjudged} {'has' if self.unjudged == 1 else 'have'} not been judged by a person"

    @property
    def commits(self) -> list[str]:
        """Return the commits at which the runs began, latest first."""
        return list(dict.fromkeys(run.commit for run in reversed(self.runs) if run.commit))

    @property
    def moved_on(self) -> bool:
        """Whether the target is no longer at the commit that was audited last."""
        return bool(self.head) and self.commits[:1] not in ([], [self.head])

    @property
    def standing(self) -> list[Case]:
        return [case for case in self.cases if case.counts]

    @property
    def refuted(self) -> list[Case]:
        return [case for case in self.cases if case.status == "refuted"]

    @property
    def duplicates(self) -> list[Case]:
        return [case for case in self.cases if case.status == "duplicate"]

    @property
    def cut_short(self) -> list[tuple[int, Run]]:
        """Return each unfinished run with its number, without the advice on how to continue."""
        runs = (
            replace(run, reason=run.reason.removesuffix(OVER_BUDGET_ADVICE).removesuffix(OVER_COST_ADVICE))
            for run in self.runs
        )
        return [(number, run) for number, run in enumerate(runs, 1) if run.status != "finished"]

    def leads_that_are(self, status: str) -> list[Lead]:
        """Return the leads with this ruling; `unchecked` means none."""
        rulings = {label: verdict.ruling for label, verdict in self.lead_verdicts.items()}
        return [lead for lead in self.leads if rulings.get(lead.label, "unchecked") == status]
