"""A scan's options, its plan, and the terms under which a review is remembered."""

import hashlib
from collections.abc import Mapping, Sequence

from msgspec import Struct

from locac_tui.core.brief import Briefs
from locac_tui.core.coverage import REASONS, SetAside
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Gap, Lead, Part, ScanOutcome
from locac_tui.core.flaw import Flaw
from locac_tui.core.session import SessionInfo
from locac_tui.core.text import listing, plural
from locac_tui.core.usage import Budget
from locac_tui.review.estimate import Estimate
from locac_tui.review.source import RETEST, Kind, Source, Today

MAX_JOBS = 64
MAX_PASSES = 10
MAX_FOCUS = 20_000  # characters; every worker is sent it
DIGEST = "scanned"  # the topic of the note with which a scan ends
GO_ON = "the same command goes on with what is left"
NOT_ENDED = ScanOutcome(gaps=(Gap("its parts", f"the scan did not end; {GO_ON}"),))


class ScanOptions(Struct, frozen=True):
    focus: str = ""
    jobs: int = 4  # workers at once
    passes: int = 1  # reviews of each part
    full: bool = False  # review unchanged files again
    challenge: bool = True
    verify: bool = False  # a second opinion may run commands, on a copy of the target
    survey: bool = True  # draft a brief, if the project has none
    part_tokens: int = 0  # the most source in a part, if the model's window is not to decide that
    dropped: tuple[Part, ...] = ()  # The auditor took these out of the plan.
    max_tokens: int | None = None  # This and the next replace the settings, for one scan.
    max_cost: float | None = None

    def __post_init__(self) -> None:
        for name, value, most in (("jobs", self.jobs, MAX_JOBS), ("passes", self.passes, MAX_PASSES)):
            if not 1 <= value <= most:
                raise LocacError(f"--{name} must be a whole number from 1 to {most}.")
        if len(self.focus) > MAX_FOCUS:
            raise LocacError(
                f"A focus can have at most {MAX_FOCUS:,} characters, since every worker is sent it. "
                f"This one has {len(self.focus):,}."
            )

    def limited(self, budget: Budget) -> Budget:
        """Give a fresh budget the limits that the auditor chose, and return it."""
        budget.tokens = self.max_tokens or budget.tokens
        budget.max_cost = self.max_cost or budget.max_cost
        return budget


class ScanPlan(Struct, frozen=True, kw_only=True):
    """All that its source has to review is in a part, was reviewed before, or is named here with its reason."""

    source: Source
    today: Today
    options: ScanOptions
    model: str
    terms: str
    part_tokens: int  # the most source in a part
    parts: Sequence[Part]  # in the order of their review
    reviewed: int  # lines that need no review, since they had one and have not changed
    estimate: Estimate
    obstacles: Sequence[Gap] = ()  # source that no worker can be given, so the scan will be incomplete
    leads: Sequence[Lead] = ()
    stray_leads: int = 0  # in no file that the scan reviews
    needs_survey: bool = False
    resumes: SessionInfo | None = None  # the session of a scan that was cut short, in which this one goes on
    since: int = 0  # see `ScanStart`
    # Earlier workers left these open. Each is listed under the file that is due for it.
    refusals: Sequence[Lead] = ()
    dependency_advice: str = ""  # It is set if no dependency's source is there to read.
    too_common: Mapping[str, Sequence[str]] = {}  # As in `Lapsed`.

    @property
    def kind(self) -> Kind:
        return self.source.kind

    @property
    def scope(self) -> tuple[str, ...]:
        return self.source.scope

    @property
    def files(self) -> int:
        return len(self.today.subjects)

    @property
    def lines(self) -> int:
        return self.today.lines

    @property
    def set_aside(self) -> Sequence[SetAside]:
        return self.today.set_aside

    @property
    def due(self) -> int:
        """The lines that are to be reviewed."""
        return sum(part.lines for part in self.parts)

    @property
    def headline(self) -> str:
        if self.kind is RETEST:
            return f"{plural(len(self.parts), 'flaw is', 'flaws are')} due for a re-test."
        if not (self.files or self.parts):
            return "There is no source in scope."
        amount = f"{self.kind.amount(self.lines)} in {plural(self.files, 'file')}"
        if not self.parts:
            if self.options.dropped:
                return f"Every {self.kind.part} that is due was dropped, of {amount}."
            return f"Nothing is left to review of {amount}."
        if self.due != self.lines:
            amount = f"{self.due:,} of {amount}"
        headline = f"{plural(len(self.parts), 'part')} to review{self._passes}: {amount}."
        if self.reviewed:
            headline += f" The other {self.reviewed:,} were reviewed before, and have not changed."
        return headline

    @property
    def _passes(self) -> str:
        wanted = self.options.passes
        lacking = {part.passes for part in self.parts}
        if wanted == 1:
            return ""
        if lacking == {wanted}:
            return f", {wanted} passes each"
        more = plural(max(lacking), "more pass", "more passes")
        if len(lacking) > 1:
            more = f"up to {more}"
        return f", {more} each to make {wanted}"

    @property
    def not_reviewed(self) -> dict[str, Sequence[str]]:
        """The paths that are in no part by design, under their headings."""
        groups: dict[str, Sequence[str]] = {
            heading: [file.path for file in self.set_aside if file.reason == reason]
            for reason, heading in REASONS.items()
        }
        return {heading: paths for heading, paths in {**groups, **self.today.left_out}.items() if paths}


def terms_of(briefs: Briefs, focus: str, model: str, kind: Kind) -> str:
    """A review holds only for this brief, focus and model. The scope says what is due, not how it is judged."""
    brief = briefs.saved.text or (briefs.draft.text if briefs.draft else "")
    return _digest(brief, " ".join(focus.split()), model, kind.terms)


def lead_key(lead: Lead) -> str:
    """It stays the same from one scan's session to the next, which a label does not."""
    return lead.origin or _digest(
        lead.scanner, lead.rule, lead.path, f"{lead.start_line}:{lead.column}", lead.message
    )


def refuted_in_words(flaws: Sequence[Flaw]) -> str:
    """Names the flaws that stopped counting on a second opinion's word alone."""
    refuted = [flaw for flaw in flaws if (flaw.status, flaw.judged_by) == ("refuted", "challenge")]
    named = [f"{flaw.id} ({flaw.finding.severity})" for flaw in refuted]
    return f"Refuted by a challenge, and not counted: {listing(named)}" if named else ""


def _digest(*words: str) -> str:
    return hashlib.sha256("\0".join(words).encode(errors="replace")).hexdigest()[:16]
