"""A review is a list of pieces, given to one or more workers. A source is all that differs between its kinds.

The planner, the workers, the digest and the gaps ask the source, and never which source it is. A new kind needs a
`Kind`, a `Source`, and its place in `service/sources/__init__.py`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import Struct

from locac_tui.core import prompts, retest_prompts
from locac_tui.core.coverage import SetAside
from locac_tui.core.facts import Assigned, Covered, Fact, Gap, Part, Read, Review, SourceName, Span
from locac_tui.core.log import Entry
from locac_tui.core.profiles import RETEST_WORKER, WORKER
from locac_tui.core.text import plural
from locac_tui.review.parts import reviews_lacking

if TYPE_CHECKING:
    from locac_tui.target.target import Target


class Kind(Struct, frozen=True):
    """The words and the few rules of one kind of review. They hold for a stored one too."""

    name: SourceName
    job: str  # What people call it.
    doing: str  # What is said while it runs.
    unit: str  # What the lines of its spans are.
    task: str  # What a worker is asked to do with its part.
    command: str  # The command of the app that starts it.
    terms: str = ""  # It goes into the terms, so that one kind's reviews never count for another's.
    settings: tuple[str, ...] = ("jobs",)  # What the auditor can choose in its plan.
    obstacle_advice: str = ""
    has_scope: bool = False  # It answers for every line and every flaw in a scope.
    focus_is_request: bool = False  # Its focus is a whole prompt, and not the words after a command.
    goes_on_anywhere: bool = False  # Its begun workers can go on under another session than their first.
    worker: str = WORKER.kind  # The kind of its workers' sessions.
    part: str = "part"  # What people call one worker's share.
    verb: str = "review"  # What a worker does with that share.
    done: str = "reviewed"  # What the share then is.
    no_answer: str = "The worker did not say that it reviewed its part."

    def amount(self, lines: int) -> str:
        """This many lines of its spans, in words."""
        return plural(lines, self.unit)

    def part_named(self, number: int) -> str:
        """As a sentence or a row begins."""
        return f"{self.part.capitalize()} {number}"

    def request(self, focus: str) -> str:
        """The prompt that begins it."""
        if self.focus_is_request:
            return focus
        return f"{self.command} {focus}".strip()

    def session_title(self, focus: str) -> str:
        if self.focus_is_request:
            return focus.strip()
        if focus.strip():
            return f"{self.job}: {focus.strip()}"
        return self.job


SCOPE = Kind(
    "scope",
    job="scan",
    doing="scanning",
    unit="line",
    task=prompts.WORKER_TASK,
    command="/scan",
    settings=("brief", "jobs", "passes", "challenge", "verify", "full", "max_tokens", "max_cost", "effort"),
    obstacle_advice="!PATH in the brief's scope leaves one out.",
    has_scope=True,
)
CHANGE = Kind(
    "change",
    job="review",
    doing="reviewing",
    unit="changed line",
    task=prompts.PIECE_TASK,
    command="/review",
    terms="change",
    settings=("jobs", "verify"),
    focus_is_request=True,
    goes_on_anywhere=True,
)
RETEST = Kind(
    "retest",
    job="re-test",
    doing="re-testing",
    unit="flaw",
    task=retest_prompts.TASK,
    command="/retest",
    terms="retest",
    settings=("jobs", "verify", "full"),
    worker=RETEST_WORKER.kind,
    part="check",
    verb="check",
    done="re-tested",
    no_answer="The worker gave no outcome for its flaw.",
)
KINDS: Mapping[SourceName, Kind] = {kind.name: kind for kind in (SCOPE, CHANGE, RETEST)}


class Subject(NamedTuple):
    """What there is to review under one path. Spans count its lines from 1."""

    version: str
    lines: int


class Code(NamedTuple):
    """Where to read the subjects, if they are whole files, so that their definitions can be followed."""

    target: "Target"
    may_read: Callable[[str], bool]  # Whether a path is in the scope, though its file may be gone.


class Today(Struct, frozen=True):
    """All that a source has to review now, and what it leaves out."""

    subjects: Mapping[str, Subject]  # By path.
    obstacles: Sequence[Gap] = ()  # What should be reviewed, and no worker can be given.
    set_aside: Sequence[SetAside] = ()
    left_out: Mapping[str, Sequence[str]] = {}  # Other paths that need no review, under a heading.
    withheld: Sequence[str] = ()  # The files that hold credentials.
    own_output: tuple[str, ...] = ()  # The files that this command writes its output to.
    code_aside: int = 0  # As in `Coverage`.
    code: Code | None = None

    @property
    def versions(self) -> dict[str, str]:
        return {path: subject.version for path, subject in self.subjects.items()}

    @property
    def lines(self) -> int:
        return sum(subject.lines for subject in self.subjects.values())


class Due(NamedTuple):
    """Lines of a subject that lack some passes."""

    path: str
    version: str
    first: int
    last: int
    passes: int

    @property
    def lines(self) -> int:
        return self.last - self.first + 1

    def overlaps(self, span: Span) -> bool:
        is_same = (span.path, span.version) == (self.path, self.version)
        return is_same and span.first <= self.last and self.first <= span.last


class Cut(NamedTuple):
    parts: Sequence[Part]  # In the order of their review.
    obstacles: Sequence[Gap] = ()  # What is due, and could be put in no part.


class Handout(NamedTuple):
    """A part, in the words that its worker is given."""

    assigned: Assigned
    sections: Sequence[str]
    facts: Sequence[Fact] = ()  # What else its session must hold.


class Source(Protocol):
    kind: Kind
    scope: tuple[str, ...]
    command: str  # What to type in the app to plan it.

    def title(self, focus: str) -> str:
        """The heading of its plan."""

    def opening_note(self) -> Entry:
        """Storing it begins the review, which is incomplete from then on until its pieces are done."""

    async def today(self) -> Today:
        """Look at the files. `cut` and `gaps` go by the latest look."""

    async def cut(self, due: Sequence[Due], tokens: int, leads: Mapping[str, int]) -> Cut:
        """Divide what is due into parts of at most `tokens`. `leads` counts the leads in each file."""

    async def hand_out(self, part: Part, tokens: int) -> Handout | None:
        """Word a part that was cut for `tokens`. It is None if the files are no longer as they were planned."""

    def includes(self, span: Span) -> bool:
        """Whether a review of the span is part of this one, whoever paid for it. It looks at no file."""

    def lines_read(self, assigned: Assigned) -> Sequence[Read]:
        """The lines of the target's files that a worker has read once it has finished."""

    def receipts(self, reviews: Sequence[Covered]) -> list[Fact]:
        """What the review's own session must know of its workers' reviews, if it can go on with the rest itself."""

    async def gaps(self, due: Sequence[Due], tokens: int) -> list[Gap]:
        """Word what no worker can be given, and what is due for another reason than a part that failed."""


def subjects_of(review: Review) -> dict[str, Subject]:
    return {file.path: Subject(file.version, file.rows) for file in review.files}


def lines_due(subjects: Mapping[str, Subject], done: Iterable[Span], passes: int = 1) -> list[Due]:
    """The lines that fewer than `passes` of the spans hold, as their files are now.

    A file that was moved is due: the same code can be safe in one place and not in another.
    """
    spans = defaultdict[tuple[str, str], list[Span]](list)
    for span in done:
        spans[span.path, span.version].append(span)
    due = []
    for path, (version, lines) in subjects.items():
        known = spans.get((path, version), ())
        # Most files were reviewed whole, which is quick to see.
        if sum(span.lines == lines for span in known) >= passes:
            continue
        for first, last, lacking in reviews_lacking(known, lines, passes):
            due.append(Due(path, version, first, last, lacking))
    return due


def without(due: Sequence[Due], spans: Iterable[Span]) -> list[Due]:
    """What is left of the due lines once those of the spans are taken out."""
    taken = defaultdict[tuple[str, str], list[Span]](list)
    for span in spans:
        taken[span.path, span.version].append(span)
    if not taken:
        return list(due)
    left = []
    for each in due:
        for first, last, _ in reviews_lacking(taken[each.path, each.version], each.last, passes=1):
            if last >= each.first:
                left.append(each._replace(first=max(first, each.first), last=min(last, each.last)))
    return left
