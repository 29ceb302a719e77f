"""What a report says, of one session or of the whole project. Each format renders this one structure."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.coverage import Coverage, percent
from locac_tui.core.facts import Finding, Lead, PlanStep, ScanOutcome, Verdict
from locac_tui.core.flaw import Flaw
from locac_tui.core.session import Run, SessionInfo, without_advice
from locac_tui.core.state import settles
from locac_tui.core.text import listing, plural
from locac_tui.core.usage import Cost, Usage
from locac_tui.findings.wording import AUTHORS, Places, citation_today
from locac_tui.git.change_text import Reviewed, size_of
from locac_tui.reports.cover import NO_COVER, Cover
from locac_tui.reports.retest_words import UNREVIEWED, is_unreviewed, standing_retest
from locac_tui.review.gaps import Job, gaps_of, in_words

SCRIPTED = (
    "This is a demonstration. A scripted stand-in wrote it, not a model, "
    "so do not rely on it as an audit of the code."
)


UNCHECKED = (
    "These are the model's own words. locac did not check them; the coverage says what was really read."
)


IMPORT_UNFINISHED = (
    "the import of a project did not end or lost lines, so sessions or verdicts may be missing"
)
# The statuses under which a flaw does not count, each with what one of them is called.
APART = {
    "fixed": "fixed flaw",
    "accepted": "accepted risk",
    "refuted": "refuted flaw",
    "duplicate": "duplicate",
    "elsewhere": "flaw on another branch",
}


class Account(Struct, frozen=True):
    """What the model said as it ended its turn."""

    seq: int
    request: str
    text: str


class Sitting(Struct, frozen=True):
    """One session, as the project's report tells of it."""

    session: SessionInfo
    runs: Sequence[Run]
    job: Job | None = None  # None if the project does not answer for it, so that what it left is history.
    requests: Sequence[str] = ()  # only if the prompts were asked for
    reviewed: Reviewed | None = None
    name: str = ""  # A name quotes a prompt, so it too is given only if those were asked for.

    @property
    def incomplete(self) -> str:
        return in_words(gaps_of(self.job)) if self.job else ""


class Report(Struct, frozen=True):
    session: SessionInfo | None  # None for the whole project
    target_name: str
    head: str  # the commit that is checked out now; "" if unknown
    requests: list[str]  # the auditor's prompts, which set the scope
    runs: list[Run]
    job: Job | None  # None for the whole project, whose sittings have the jobs
    flaws: list[Flaw]
    places: Places  # every citation of the flaws, as of today's files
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
    accounts: Sequence[Account] = ()  # oldest first
    lead_lines: Mapping[str, int] = {}  # as of today, by label; 0 if it is gone
    prefix: str = ""  # the target's folder in its repository, such as `services/api/`
    confirmed_leads: Mapping[str, Sequence[Lead]] = {}  # by the flaw that they became
    labels: Mapping[str, str] = {}  # by flaw, the label that it has in the session's log
    confirmed_only: bool = False  # what the auditor has not signed is only counted
    sittings: Sequence[Sitting] = ()  # this and the next two are for the whole project; oldest first
    brief: str = ""
    import_unfinished: bool = False
    reviewed: Reviewed | None = None  # if the session is a review of a change
    scan: ScanOutcome | None = None  # if it is a scan's
    with_prompts: bool = False  # All the working detail was asked for.
    cover: Cover = NO_COVER

    @property
    def is_for_client(self) -> bool:
        """Whether it must hold nothing internal: no cost, session, prompt, refused claim or advice to the model."""
        return self.confirmed_only and not self.with_prompts

    @property
    def has_all_detail(self) -> bool:
        """Whether it has the brief and the prompts, and gives low flaws in full."""
        return self.with_prompts or (self.session is not None and not self.confirmed_only)

    @property
    def jobs(self) -> list[Job]:
        """Those that its status answers for."""
        if self.job:
            return [self.job]
        return [each.job for each in self.sittings if each.job]

    @property
    def open_steps(self) -> Sequence[PlanStep]:
        return self.job.open_steps if self.job else ()

    @property
    def damage(self) -> str:
        if self.job and (seqs := self.job.lost_steps):
            lacked = f"{plural(len(seqs), 'step')} ({listing([*map(str, seqs)])})"
        elif ids := [each.session.short_id for each in self.sittings if each.job and each.job.lost_steps]:
            lacked = f"steps of {plural(len(ids), 'session')} ({listing(ids)})"
        else:
            return ""
        return f"The imported file lacked {lacked}, so findings, evidence or verdicts may be missing."

    @property
    def incomplete(self) -> str:
        """Why the audit is not complete, or "" if it is."""
        if self.job:
            return in_words(gaps_of(self.job))
        reasons = []
        if count := len(self.incomplete_sittings):
            total = plural(len(self.sittings), "session")
            reasons.append(f"{count:,} of its {total} {'is' if count == 1 else 'are'} incomplete")
        if not self.runs:
            reasons.append("no session has had a run")
        elif not self.jobs:
            reasons.append("no run has read or cited a line of the target")
        if self.import_unfinished:
            reasons.append(IMPORT_UNFINISHED)
        return ", and ".join(reasons)

    @property
    def incomplete_sittings(self) -> list[Sitting]:
        return [each for each in self.sittings if each.incomplete]

    @property
    def unjudged(self) -> int:
        """The flaws on which no person has given a verdict, those that the model set aside among them."""
        return sum(not is_judged(flaw) for flaw in self.flaws)

    @property
    def extent(self) -> str:
        """What must stand beside the status, so that `complete` is never read as `safe`."""
        read = f"{percent(self.coverage.read, self.coverage.lines)} of {self.coverage.whole} were read"
        read += self.coverage.not_counting
        if changed := len(self.coverage.changed):
            read += f" (not counting {plural(changed, 'file')} that changed since)"
        if later := len(self.coverage.changed_since):
            read += f" at the audited commit ({plural(later, 'file has', 'files have')} changed since)"
        if self.reviewed:
            read = f"it is a review of one change ({size_of(self.reviewed.review)}), {read}"
        series = [each.runs for each in self.sittings] or [self.runs]
        earlier = sum(run.status != "finished" for runs in series for run in runs[:-1])
        if earlier and not self.is_for_client:
            read = f"{plural(earlier, 'earlier run')} did not finish, {read}"
        if not self.flaws:
            return f"{read}, and no flaw was recorded"
        if not self.unjudged:
            return f"{read}, and a person has judged each recorded flaw"
        unjudged = f"{self.unjudged:,} of {plural(len(self.flaws), 'recorded flaw')}"
        return f"{read}, and {unjudged} {'has' if self.unjudged == 1 else 'have'} not been judged by a person"

    @property
    def commits(self) -> list[str]:
        """Return the commits at which the runs began, latest first."""
        return _commits_of(self.runs)

    @property
    def audited_commit(self) -> str:
        return audited_commit(self.runs, self.flaws)

    @property
    def retest_commit(self) -> str:
        """The latest commit at which a run re-tested a flaw, or "" if none did."""
        retested = _retested_commits(self.flaws)
        return next((commit for commit in self.commits if commit in retested), "")

    @property
    def moved_on(self) -> bool:
        """Whether the target is no longer at the commit that was audited last."""
        return bool(self.head) and self.commits[:1] not in ([], [self.head])

    @property
    def shown(self) -> list[Flaw]:
        return [flaw for flaw in self.flaws if not self.confirmed_only or flaw.is_signed]

    @property
    def standing(self) -> list[Flaw]:
        return [flaw for flaw in self.shown if flaw.counts]

    def apart(self, status: str) -> list[Flaw]:
        """Those with one of the statuses in `APART`."""
        return [flaw for flaw in self.shown if flaw.status == status]

    @property
    def left_out(self) -> list[Flaw]:
        return [flaw for flaw in self.flaws if self.confirmed_only and not flaw.is_signed]

    @property
    def omission(self) -> str:
        """Says how many flaws were left out and how bad they may be, so that the rest never passes for all."""
        if not self.confirmed_only:
            return ""
        said = "This report holds only what the auditor has confirmed, accepted or marked as fixed."
        if any(map(is_unreviewed, filter(None, map(standing_retest, self.shown)))):
            said += f" The exception is each re-test outcome marked “{UNREVIEWED}”."
        if not (flaws := self.left_out):
            return f"{said} No flaw was left out."
        counting = [flaw for flaw in flaws if flaw.counts]
        statuses = Counter(flaw.status for flaw in flaws)
        parts = [f"{len(counting):,} not ruled out ({by_severity(counting)})"] if counting else []
        parts += [f"{statuses[status]:,} {status}" for status in APART if statuses[status]]
        return f"{said} It leaves out {plural(len(flaws), 'flaw')}: {', '.join(parts)}."

    def finders_of(self, flaw: Flaw) -> str:
        """Who found a flaw of the project, and in which sessions."""
        found = flaw.found_by
        firsts = [each.versions[0] for each in found]
        authors = [AUTHORS[each.author] + (" (imported)" if each.imported else "") for each in firsts]
        places = listing(list(dict.fromkeys(f"session {each.session[:8]}" for each in found)), 5)
        times = f", {len(found):,} times" if len(found) > 1 else ""
        return f"by {' and '.join(dict.fromkeys(authors))}{times}, in {places}"

    def claim_line(self, claim: Finding) -> str:
        about = (claim.severity, claim.cwe, citation_today(claim.citation, self.places).place)
        return f"{claim.title} ({', '.join(filter(None, about))})"

    @property
    def cut_short(self) -> list[tuple[int, Run]]:
        """Return each unfinished run with its number, without the advice on how to continue."""
        if self.session is None:
            return []
        runs = (replace(run, reason=without_advice(run.reason)) for run in self.runs)
        return [(number, run) for number, run in enumerate(runs, 1) if run.status != "finished"]

    @property
    def open_refusals(self) -> list[Lead]:
        """The leads that are findings which locac refused, and which nobody has settled."""
        refused = (lead for lead in self.leads if lead.came_from == "refusal")
        return [lead for lead in refused if not settles(self.lead_verdicts.get(lead.label))]

    @property
    def open_suspicions(self) -> list[Lead]:
        suspicions = (lead for lead in self.leads if lead.came_from == "suspicion")
        return [lead for lead in suspicions if not settles(self.lead_verdicts.get(lead.label))]

    @property
    def lead_noun(self) -> str:
        if all(lead.came_from == "scanner" for lead in self.leads):
            return "scanner lead"
        return "lead"

    def leads_that_are(self, status: str) -> list[Lead]:
        """Return the leads with this ruling; `unchecked` means none."""
        rulings = {label: verdict.ruling for label, verdict in self.lead_verdicts.items()}
        return [lead for lead in self.leads if rulings.get(lead.label, "unchecked") == status]


def is_judged(flaw: Flaw) -> bool:
    """A person's word that a flaw was fixed is no verdict on its return."""
    return flaw.judged_by_a_person or (flaw.is_signed and not flaw.counts)


def audited_commit(runs: Sequence[Run], flaws: Sequence[Flaw]) -> str:
    """The commit that a report names, and that its coverage belongs to. A re-test does not move it."""
    commits = _commits_of(runs)
    if not commits:
        return ""
    retested = _retested_commits(flaws)
    return next((commit for commit in commits if commit not in retested), commits[-1])


def _commits_of(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(run.commit for run in reversed(runs) if run.commit))


def _retested_commits(flaws: Sequence[Flaw]) -> set[str]:
    verdicts = (verdict for flaw in flaws for verdict in flaw.verdicts)
    return {each.commit for each in verdicts if each.retest}


def by_severity(flaws: Sequence[Flaw]) -> str:
    found = Counter(flaw.finding.severity for flaw in flaws)
    return ", ".join(f"{found[name]:,} {name}" for name in SEVERITIES if found[name])
