"""All that a report is written from, and the words that its two formats share."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.domain.facts import Citation, CommandRun, Evidence, Lead, Plan, Verdict
from locac_tui.domain.session import Run, SessionInfo, why_incomplete
from locac_tui.domain.state import Case
from locac_tui.domain.text import listing, plural
from locac_tui.domain.usage import Usage
from locac_tui.findings.citations import Located
from locac_tui.findings.coverage import Coverage

Places = Mapping[Citation, Located]

SCRIPTED = (
    "This is a demonstration. A scripted stand-in wrote it, not a model, "
    "so do not rely on it as an audit of the code."
)
AUTHORS = {"model": "the model", "auditor": "the auditor", "challenge": "a challenge"}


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
    cost: float | None
    inherited: bool  # a fork, whose cost leaves out the shared steps
    changed_files: list[str]  # by the agent
    scripted: bool
    generated_at: str
    lead_lines: Mapping[str, int] = {}  # as of today, by label; 0 if it is gone
    lost_steps: Sequence[int] = ()  # damaged or absent in an imported file

    @property
    def damage(self) -> str:
        if not self.lost_steps:
            return ""
        steps = f"{plural(len(self.lost_steps), 'step')} ({listing([*map(str, self.lost_steps)])})"
        return f"The imported file lacked {steps}, so findings, evidence or verdicts may be missing."

    @property
    def incomplete(self) -> str:
        """Why the audit is not complete, or "" if it is."""
        return why_incomplete(self.runs, self.plan)

    @property
    def commits(self) -> list[str]:
        """Those that were checked out when its runs began, the latest first."""
        return list(dict.fromkeys(run.commit for run in reversed(self.runs) if run.commit))

    @property
    def moved_on(self) -> bool:
        """Whether the target is no longer at the commit that was audited last."""
        return bool(self.head) and self.commits[:1] not in ([], [self.head])

    @property
    def standing(self) -> list[Case]:
        return [case for case in self.cases if case.status != "refuted"]

    @property
    def refuted(self) -> list[Case]:
        return [case for case in self.cases if case.status == "refuted"]

    @property
    def cut_short(self) -> list[tuple[int, Run]]:
        """Each run that did not finish, with its number. Its reason loses the advice on how to go on."""
        runs = (
            replace(run, reason=run.reason.partition(". ")[0]) if run.status == "over budget" else run
            for run in self.runs
        )
        return [(number, run) for number, run in enumerate(runs, 1) if run.status != "finished"]

    def leads_that_are(self, status: str) -> list[Lead]:
        """Those with this ruling, or `unchecked` for those with none."""
        rulings = {label: verdict.ruling for label, verdict in self.lead_verdicts.items()}
        return [lead for lead in self.leads if rulings.get(lead.label, "unchecked") == status]


def today(citation: Citation, places: Places) -> Citation:
    return located.citation if (located := places.get(citation)) else citation


def cautions(citation: Citation, places: Places) -> dict[str, str]:
    """What a reader must know before relying on a citation: a short mark, and its meaning."""
    state = located.state if (located := places.get(citation)) else "current"
    marks = {}
    if state == "stale":
        marks["stale"] = "the file no longer has these lines, which are quoted as they were recorded"
    if state == "moved":
        marks["moved"] = f"these lines began at line {citation.start_line} when they were recorded"
    if citation.agent_written:
        marks["written by the agent"] = "these lines are not the target's original code"
    if not citation.checked:
        marks["unchecked quote"] = "it was imported, and the target does not bear it out"
    return marks


def attribution(claim: Evidence | Verdict) -> str:
    author = AUTHORS[claim.author]
    return f"imported, attributed to {author}" if claim.imported else f"by {author}"


def dissent(case: Case) -> str:
    return f"a challenge found it {verdict.ruling}" if (verdict := case.dissent) else ""


def outcome(run: CommandRun, *, imported: bool) -> str:
    """How a command ran and ended, in sentences."""
    where = "in the sandbox" if run.sandboxed else "without a sandbox"
    files = f", on snapshot {run.snapshot[:12]}" if run.snapshot else ""
    ending = (
        "was stopped before it ended" if run.exit_status is None else f"exited with status {run.exit_status}"
    )
    if imported:
        return f"locac did not run this command. The imported file says that it ran {where} and {ending}."
    return f"locac ran this command {where}{files}. It {ending}."


def percent(read: int, lines: int) -> str:
    """Rounded down, so that 100% means every line."""
    share = 100 * read // (lines or 1)
    return "under 1%" if read and not share else f"{share}%"
