"""Facts are rows attached to entries. Applying them in order gives a session's state."""

import hashlib
from typing import ClassVar, Literal, get_args

from msgspec import Struct
from msgspec.structs import force_setattr

from locac_tui.core.choices import Severity
from locac_tui.core.kept_test import KeptTest

Judgement = Literal["confirmed", "refuted", "unproven"]
Ruling = Literal[Judgement, "fixed", "accepted", "duplicate", "open"]  # `open` takes an earlier ruling back
Author = Literal["model", "auditor", "challenge"]
RetestOutcome = Literal["fixed", "partly fixed", "still there", "cannot tell"]
AnchorKind = Literal["function", "cited", "added", "removed"]
LeadOrigin = Literal["scanner", "refusal", "suspicion"]
SourceName = Literal["scope", "change", "retest"]
StepStatus = Literal["pending", "active", "done"]


class _Fact(Struct, frozen=True, tag_field="kind", tag=str.lower):
    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.kind = cls.__name__.lower()

    def __deepcopy__(self, memo: object) -> "_Fact":
        """A fact never changes, so a copy of a session's state shares it."""
        return self


class Citation(Struct, frozen=True):
    """Lines of the target. `quote` holds them whole, as the file had them when locac checked."""

    path: str
    start_line: int
    end_line: int
    quote: str
    occurrence: int = 0  # how often the same text stood earlier in the file
    agent_written: bool = False
    checked: bool = True  # false for an imported quote that is not in the target
    copies: int = 0  # how often the same text stood in the file in all; 0 if unknown
    revision: str = ""  # the id of the commit that has these lines; "" for the working tree
    outside: bool = False  # it is in a toolchain, and no part of the target

    @property
    def place(self) -> str:
        end = f"-{self.end_line}" if self.end_line != self.start_line else ""
        then = f" (revision {self.revision[:8]})" if self.revision else ""
        return f"{self.path}:{self.start_line}{end}{then}"


WHOLE_FILE = ""
TOP_LEVEL = "<top level>"


class Anchor(Struct, frozen=True, omit_defaults=True):
    """Code that something rests on. It is known by digests of its content, without layout and comments."""

    path: str
    function: str  # the name of the definition, or `TOP_LEVEL`, or `WHOLE_FILE`
    code: str  # a digest of that function
    version: str = ""  # a digest of the file as it was; while that is the same, nothing needs parsing
    # It rests on the whole function, or on lines in it: the cited ones, or those that a fix added or removed.
    kind: AnchorKind = "function"
    lines: str = ""  # a digest of those lines
    length: int = 0  # their characters
    times: int = 0  # how often they stood in the function
    above: str = ""  # for added lines, a digest of the cited lines if they were put above those
    above_length: int = 0
    namesakes: int = 0  # how many other definitions in the file had the function's name

    @property
    def place(self) -> str:
        if self.function in (WHOLE_FILE, TOP_LEVEL):
            return self.path
        return f"{self.function} in {self.path}"

    @property
    def breach(self) -> str:
        """What has happened, if today's code no longer bears it out."""
        return {
            "function": f"{self.place} has changed",
            "cited": f"the cited lines of {self.place} have changed",
            "added": f"lines that the fix added to {self.place} are gone or have moved",
            "removed": f"lines that were removed from {self.place} are back",
        }[self.kind]


class Site(Struct, frozen=True):
    """The function around cited lines, as it was."""

    anchor: Anchor  # of the cited lines
    text: str  # the function, or of a long one the part around those lines
    first_line: int  # of that text


class Finding(_Fact, frozen=True):
    """A claimed flaw. A later one with the same label is an edit."""

    label: str
    title: str
    severity: Severity
    citation: Citation
    description: str
    cwe: str = ""
    fix: str = ""
    author: Author = "model"
    origin: str = ""  # describes the session or lead that it came from
    impact: str = ""
    revised_by: Author | None = None
    revised_because: str = ""
    copied: bool = False  # it was taken over from another session, and not found again
    imported: bool = False
    flaw: str = ""  # the id that the model was given for it
    identity: str = ""  # the fingerprint that the register gave it
    site: Site | None = None
    commit: str = ""  # this and the next were checked out when it was recorded
    branch: str = ""
    assumes: str = ""  # the attacker's role, and the settings and outside behaviour that it needs

    @property
    def name(self) -> str:
        """What the model and the auditor were told to call it."""
        return self.flaw or self.label

    @property
    def fingerprint(self) -> str:
        """Its identity across sessions and stores. Findings of the same code and weakness share one."""
        if self.identity:
            return self.identity
        cited = self.citation
        parts = [cited.path, " ".join(cited.quote.split()), str(cited.occurrence), self.cwe]
        # That lines were removed is another claim than that they are flawed, and no verdict carries between them.
        if cited.revision:
            parts.append("revision")
        return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:32]

    def is_in_function_of(self, other: "Finding") -> bool:
        if not (self.site and other.site):
            return False
        same_file = self.citation.path == other.citation.path
        return same_file and self.site.anchor.function == other.site.anchor.function


class CommandRun(Struct, frozen=True):
    """A command that locac itself ran."""

    command: str
    output: str
    exit_status: int | None = None  # None if it was stopped
    snapshot: str = ""  # the files that it ran on
    sandboxed: bool = True


class SearchHit(Struct, frozen=True):
    path: str
    line: int
    text: str
    origin: Literal["", "claim", "agent"] = ""  # one of the claim's own lines, or one that the agent wrote


class SearchGap(Struct, frozen=True):
    """What a search left out for one reason."""

    why: str
    count: int  # 0 if unknown
    paths: tuple[str, ...] = ()  # the first of them
    unsound: bool = False  # text that it was meant to search, so finding nothing shows no absence


class Search(Struct, frozen=True):
    """A search that locac itself ran."""

    pattern: str
    glob: str = ""
    path: str = ""  # "" for the whole target
    searched: int = 0  # files
    total: int = 0  # matching lines
    hits: tuple[SearchHit, ...] = ()  # the first of them
    gaps: tuple[SearchGap, ...] = ()
    doubts: tuple[str, ...] = ()  # how the pattern may have been misread, if it found nothing
    outside: bool = False  # it was in a toolchain
    changed: tuple[str, ...] = ()  # the files in its reach that the agent had changed, added or deleted


class Evidence(_Fact, frozen=True):
    finding: str  # the label of a finding or a lead
    note: str
    against: bool = False
    citation: Citation | None = None
    run: CommandRun | None = None
    author: Author = "model"
    imported: bool = False
    withdrawn: str = ""  # the reason, once a `Withdrawal` has taken it back
    search: Search | None = None
    site: Site | None = None  # of the citation
    rests_on: tuple[Anchor, ...] = ()  # set if it speaks against the finding, and locac could check it
    in_new_code: bool = False  # it speaks for a dismissed flaw, and cites code that has changed since
    test: KeptTest | None = None  # the regression test of which `run` is a failure

    @property
    def substance(self) -> object:
        """It is equal for two pieces that show the same thing, whoever gave them."""
        shown = self.citation.quote if self.citation else self.note
        return self.against, bool(self.withdrawn), self.run or self.search, shown


class Withdrawal(_Fact, frozen=True):
    """Takes back a piece of evidence. That stays in the history, and supports nothing."""

    finding: str
    number: int  # of the evidence on that finding, from 1
    reason: str


class Verdict(_Fact, frozen=True):
    finding: str  # the label of a finding or a lead
    ruling: Ruling
    reason: str
    author: Author = "model"
    imported: bool = False
    duplicate_of: str = ""  # a label
    known_by: Literal["", "test", "reading", "word"] = ""  # for `fixed`, and for a test that undoes it
    severity: Severity | None = None  # the one that was judged
    rests_on: tuple[Anchor, ...] = ()  # for a person or a test; a model's verdict rests on its evidence
    commit: str = ""  # that was checked out
    became: str = ""  # for a lead that is confirmed, the label of its finding, or a worker's flaw
    judge: str = ""  # the name of the person who gave it, if they have set one
    retest: Literal["", RetestOutcome] = ""  # set if it is what a re-test found, at `commit`
    accepts_model: bool = False  # a person took the outcome and its reason from a model's re-test


class Heard(_Fact, frozen=True):
    """What a session was last told of people's decisions on one of its flaws. It only prevents a repeat."""

    flaw: str
    news: str


class Waypoint(Struct, frozen=True):
    """A further place that a scanner names for a lead. With no path, it is only a remark."""

    path: str = ""  # relative to the target if `located`, otherwise as the scanner wrote it
    line: int = 0  # as the scanner saw the file; 0 if it named none
    note: str = ""
    located: bool = False


class Lead(_Fact, frozen=True):
    """A place that someone wants checked. It counts only once it is confirmed and becomes a finding.

    All that it says is unchecked. A later one with its label replaces it, and a verdict settles it.
    """

    label: str
    scanner: str
    rule: str
    message: str
    severity: Severity
    path: str  # relative to the target if `located`, otherwise as the scanner wrote it
    start_line: int = 0  # 0 if the scanner named no line
    end_line: int = 0
    cwe: str = ""
    located: bool = True
    source: str = ""  # the name of the SARIF file
    anchor: str = ""  # a digest of its first line, to find it again if it moves
    column: int = 0
    flows: tuple[tuple[Waypoint, ...], ...] = ()  # each runs from a source to the flaw
    related: tuple[Waypoint, ...] = ()
    details: str = ""  # a digest of what else tells the result from others, such as its fingerprints
    came_from: LeadOrigin = "scanner"
    origin: str = ""  # `SESSION:LABEL`: of a suspicion always, and of a refusal if a scan took it over
    description: str = ""  # This and the rest are only for a finding that locac refused.
    quote: str = ""
    reason: str = ""  # why it was refused
    subject: str = ""  # the finding or lead that it tried to raise or confirm; "" for a new finding
    rated: bool = True  # It is False if the model gave no severity, so that `severity` is only a default.
    reminded: bool = False

    @property
    def rating(self) -> Severity | None:
        return self.severity if self.rated else None

    @property
    def name(self) -> str:
        return self.label


class PlanStep(Struct, frozen=True):
    text: str
    status: StepStatus


class Plan(_Fact, frozen=True):
    steps: tuple[PlanStep, ...]

    @property
    def open_steps(self) -> list[PlanStep]:
        return [step for step in self.steps if step.status != "done"]


class Scratchpad(_Fact, frozen=True):
    text: str


class Memory(_Fact, frozen=True):
    """A lasting fact. Empty text forgets the key."""

    key: str
    text: str


class Read(_Fact, frozen=True):
    """Lines that the model was shown whole."""

    path: str
    start_line: int
    end_line: int
    version: str = ""  # a digest of the whole file as it was then


class ChangedFile(Struct, frozen=True):
    path: str
    kind: Literal["added", "modified", "deleted"]
    version: str  # a digest of its old and new content
    # Each is the first old line, how many were removed, the first new line, and how many were added.
    edits: tuple[tuple[int, int, int, int], ...] = ()
    rows: int = 1  # that its changed lines take to show; if it has none, its heading counts as one
    old_path: str = ""  # if it was renamed
    remark: str = ""  # what changed apart from its lines
    obstacle: str = ""  # why it cannot be compared

    @property
    def removed(self) -> int:
        return sum(edit[1] for edit in self.edits)

    @property
    def added(self) -> int:
        return sum(edit[3] for edit in self.edits)


class Review(_Fact, frozen=True):
    """The change that a session is to review. A later one replaces it."""

    named: str  # the base, as the auditor gave it
    base: str  # the id of the merge base
    head: str
    files: tuple[ChangedFile, ...]
    uncommitted: bool = False  # the working tree differed from `head`
    excluded: int = 0  # changed files
    passed_over: tuple[str, ...] = ()  # untracked, and ignored or skipped
    left_over: tuple[
        tuple[str, str, str], ...
    ] = ()  # each base, path and version that an earlier review missed
    withheld: tuple[str, ...] = ()  # the changed files that hold credentials
    base_in_doubt: bool = False  # a shallow clone may lack the true merge base


class Shown(_Fact, frozen=True):
    """Changed rows of a file under review that the model was given, counted from 0."""

    path: str
    version: str
    start: int
    stop: int

    @property
    def span(self) -> "Span":
        return Span(self.path, self.version, self.start + 1, self.stop, True)


class Change(_Fact, frozen=True):
    """Files that one tool call really changed, between two snapshots ("" where none could be taken)."""

    paths: tuple[str, ...]
    before: str = ""
    after: str = ""
    undoes: int | None = None  # the seq of the change that this one reverted


class Briefing(_Fact, frozen=True):
    """The circumstances last reported to the model. It grants no permission."""

    date: str
    target: str
    mode: str
    surroundings: str = ""  # the sandbox and the toolchains, in words


class Span(Struct, frozen=True, array_like=True):
    """Lines of one version of a file."""

    path: str
    version: str  # as in `Read`
    first: int
    last: int
    whole: bool  # they are all of the file

    @property
    def lines(self) -> int:
        return self.last - self.first + 1

    @property
    def place(self) -> str:
        return self.path if self.whole else f"{self.path}:{self.first}-{self.last}"

    @property
    def read(self) -> Read:
        return Read(self.path, self.first, self.last, self.version)

    @property
    def shown(self) -> Shown:
        """If it is of a change."""
        return Shown(self.path, self.version, self.first - 1, self.last)


class Part(Struct, frozen=True):
    """What one worker of a scan is given."""

    name: str
    spans: tuple[Span, ...]
    tokens: int  # an estimate
    passes: int = 1  # that it lacks
    workers: tuple[str, ...] = ()  # a session's id for each pass, chosen when the scan starts
    changed: tuple[str, ...] = ()  # The changed definitions for whose mention it is due again.

    @property
    def lines(self) -> int:
        return sum(span.lines for span in self.spans)


class Defined(Struct, frozen=True, array_like=True):
    """What one version of a file defines."""

    version: str  # It is empty if the file is gone.
    digests: str  # Each is `name=digest`, with blanks between them.


class ScanStart(_Fact, frozen=True):
    terms: str  # a digest of the brief, the focus and the model
    focus: str = ""
    passes: int = 1
    full: bool = False
    since: int = 0  # only the reviews of sessions with a higher key count
    lines: int = 0  # in scope
    reviewed: int = 0  # of those, by earlier workers
    parts: tuple[Part, ...] = ()
    scope: tuple[str, ...] = ()
    of_change: bool = False  # 0.2.0 wrote this in place of `source`. The two always agree.
    source: SourceName = "scope"  # It tells what the lines of its spans are.
    part_tokens: int = 0  # The most source in a part, or 0 if that is unknown.
    own_output: tuple[str, ...] = ()  # The files that the scan's own command wrote its output to.
    dropped: tuple[Part, ...] = ()  # The auditor took these out of the plan, so they stay due.
    defined: dict[str, Defined] = {}  # By path, for the files that differ from what earlier scans stored.

    def __post_init__(self) -> None:
        if self.of_change:
            force_setattr(self, "source", "change")
        force_setattr(self, "of_change", self.source == "change")

    @property
    def workers(self) -> list[str]:
        return [worker for part in self.parts for worker in part.workers]


class Assigned(_Fact, frozen=True):
    """Lines that were given. They count as read only once a worker has finished, or a reviewer has replied."""

    spans: tuple[Span, ...]
    missed: tuple[str, ...] = ()  # the files of its part that had changed too much since the plan
    reads: tuple[Read, ...] = ()  # for a piece of a change, the lines of today's files in it
    changed: dict[str, str] = {}  # Only 0.2.0 wrote it, and nothing reads it.


class LeadCheck(Struct, frozen=True):
    key: str
    ruling: Ruling | None = None
    reason: str = ""
    finding: str = ""  # the worker's label of the finding that it became


class Covered(_Fact, frozen=True):
    """A worker has finished. A later scan under the same terms leaves these lines out."""

    terms: str
    spans: tuple[Span, ...]
    tokens: int  # of its part
    missed: tuple[str, ...] = ()  # the files that changed
    refused: tuple[str, ...] = ()  # the findings that it left refused; with any, the lines are due again
    leads: tuple[LeadCheck, ...] = ()
    reads: tuple[Read, ...] = ()  # as in `Assigned`
    reviewed: bool | None = True  # as the worker said, or None if it did not. Only with True has it spans.
    part: str = ""  # its name
    note: str = ""  # the worker's closing words

    @property
    def lines(self) -> int:
        return sum(span.lines for span in self.spans)


class Gap(Struct, frozen=True):
    """Something in a scan's scope that was not reviewed."""

    what: str
    why: str
    places: tuple[str, ...] = ()  # the files of a part
    is_later: bool = False  # The scan did its work here, and the code has changed since.


class Agreement(Struct, frozen=True, omit_defaults=True):
    found: int  # by this many workers
    of: int  # of those that reviewed its lines
    withdrawn: int = 0  # further workers that recorded it, and then refuted it themselves

    @property
    def in_words(self) -> str:
        if self.withdrawn:
            return f"found by {self.found} of {self.of}, withdrawn by {self.withdrawn}"
        if self.found:
            return f"found by {self.found} of {self.of}"
        if self.of:
            return f"found elsewhere or earlier, and by 0 of {self.of} now"
        return "found elsewhere or earlier"


class ClosingNote(Struct, frozen=True):
    """What a worker said as it ended. Nobody checked it."""

    worker: str
    part: str
    text: str


class ScanOutcome(_Fact, frozen=True):
    """A scan has begun or ended. Its gaps, agreements and notes are derived. Only 0.2.0 stored them."""

    finished: bool = False  # it was not cut short, whatever became of its parts
    gaps: tuple[Gap, ...] = ()
    agreements: dict[str, Agreement] = {}  # by the id of a flaw
    notes: tuple[ClosingNote, ...] = ()


class FlawVerdict(_Fact, frozen=True):
    """The auditor's word on a flaw. It and the next four are facts of the project's own log."""

    fingerprints: tuple[str, ...]  # of the flaw's findings at the time
    verdict: Verdict
    trusted: bool = False  # it came from `import --trust` or a triage file

    @property
    def judge(self) -> str:
        return self.verdict.judge


class FlawEdit(_Fact, frozen=True):
    fingerprints: tuple[str, ...]
    title: str
    severity: Severity
    description: str
    impact: str
    fix: str
    imported: bool = False
    over: Severity | None = None  # the worst that its finders had given it
    cwe: str | None = None  # this and the next two are None where the finder's are kept
    citation: Citation | None = None
    site: Site | None = None
    assumes: str | None = None  # It is None where the finder's is kept.
    judge: str = ""  # as in `Verdict`
    trusted: bool = False  # as in `FlawVerdict`


class FlawMerge(_Fact, frozen=True):
    fingerprints: tuple[str, ...]
    into: tuple[str, ...]
    imported: bool = False


class FlawSplit(_Fact, frozen=True):
    fingerprints: tuple[str, ...]
    imported: bool = False


class ProjectBrief(_Fact, frozen=True):
    text: str  # the threat model and standing instructions
    scope: tuple[str, ...] = ()  # globs
    imported: bool = False  # it is then data, until the auditor saves it


class ReportCover(_Fact, frozen=True):
    """The front of the project's report, as the auditor saved it. It is a fact of the project's own log."""

    text: str  # Markdown, with any front matter
    imported: bool = False  # It is then not printed until the auditor saves it.


class HandReview(_Fact, frozen=True):
    """The auditor reviewed a file by hand, as it was then. It is a fact of the project's own log."""

    path: str
    version: str  # as in `Read`
    taken_back: bool = False
    imported: bool = False


class Filed(Struct, frozen=True, array_like=True):
    """A decision in a triage file."""

    key: str
    title: str
    cwe: str
    fingerprint: str
    cited: Anchor | None  # None if the flaw is in no function of today's files
    time: str
    verdict: Verdict


class TriageFile(_Fact, frozen=True):
    """The file under which the latest run was made. It is a fact of the project's own log, and is never exported."""

    name: str  # "" if it had none
    decisions: tuple[Filed, ...] = ()
    path: str = ""  # where it can be read again; "" if it came from a commit
    base: str = ""  # the id of the review's merge base


Decision = FlawVerdict | FlawEdit | FlawMerge | FlawSplit
PROJECT_FACTS = (
    FlawVerdict,
    FlawEdit,
    FlawMerge,
    FlawSplit,
    ProjectBrief,
    ReportCover,
    HandReview,
    TriageFile,
)
Fact = (
    Finding
    | Evidence
    | Withdrawal
    | Verdict
    | Heard
    | Lead
    | Plan
    | Scratchpad
    | Memory
    | Read
    | Review
    | Shown
    | Change
    | Briefing
    | ScanStart
    | Assigned
    | Covered
    | ScanOutcome
    | FlawVerdict
    | FlawEdit
    | FlawMerge
    | FlawSplit
    | ProjectBrief
    | ReportCover
    | HandReview
    | TriageFile
)
FACT_TYPES: dict[str, type[Fact]] = {fact.kind: fact for fact in get_args(Fact)}
