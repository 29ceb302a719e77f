"""A review of a change: what it covers, what the model is asked, and how much of it the model was shown."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.closing import NOT_REVIEWED
from locac_tui.core.coverage import WITHHELD
from locac_tui.core.facts import ChangedFile, Citation, Review, Shown
from locac_tui.core.flaw import Flaw
from locac_tui.core.state import AuditState
from locac_tui.core.text import clip, fence, listing, one_line, plural

TASK = """\
The auditor asks for a review of a change: all that differs between the commit {base} and the files as they are now. \
locac gives you the change, in pieces if it is large. Ask of it what it introduces (a new way in, a new sink, more \
trust or privilege, a new dependency) and what it takes away (a check, a limit, a safe default). Read the callers and \
the code around it wherever that decides the matter. Record a flaw that was there before only if you come across it.

In the change, `+` marks an added line and `-` a removed one. A removed line has its old number, and every other line \
its number today. To cite a removed line, or to read a file as it was, give `revision` as {base}, with the file's old \
path. Quote without the mark and the number."""
_IF_NOT_REVIEWED = f"If you did not review it, for any reason, end with the line {NOT_REVIEWED}."
MORE_TO_COME = (
    "Review this part of the change, and record what you find in it. Then end your turn with a line or two, and locac "
    "gives you the next of {pieces}. Removed lines are cited with `revision` {base}. " + _IF_NOT_REVIEWED
)
LAST_PIECE = (
    "That is the last of the change. Review it, record what you find, and end with your account of the whole change: "
    "what it introduces, what it takes away, and what you could not settle. Removed lines are cited with `revision` "
    "{base}. " + _IF_NOT_REVIEWED
)
OTHER_VERSION = "another version is committed or staged, and is not shown"
_LISTED_FILES = 60


def opening_text(review: Review) -> str:
    rows = [file_line(each) for each in review.files[:_LISTED_FILES]]
    if more := len(review.files) - len(rows):
        rows.append(f"and {plural(more, 'more file')}")
    listed = fence("changed files", "\n".join([*rows, *left_out(review)]))
    return f"{TASK.format(base=review.base[:12])}\n\n{listed}"


def file_line(file: ChangedFile) -> str:
    kind = f"renamed from {clip(file.old_path, 200)}" if file.old_path else file.kind
    said = [kind, f"+{file.added} -{file.removed}" if file.edits else "", clip(file.remark, 200)]
    said.append(f"NOT SHOWN, since {clip(file.obstacle, 200)}" if file.obstacle else "")
    return f"{clip(file.path, 200)} ({'; '.join(filter(None, said))})"


def span_of(review: Review) -> str:
    """The two ends of the change, in words."""
    base = review.base[:12]
    if not review.base.startswith(review.named):
        base += f" (the merge base with {one_line(review.named, 80)})"
    head = review.head[:12]
    if review.uncommitted:
        head += " with uncommitted changes"
    return f"from {base} to {head}"


def size_of(review: Review) -> str:
    added = sum(each.added for each in review.files)
    removed = sum(each.removed for each in review.files)
    return f"{plural(len(review.files), 'file')}, +{added:,} -{removed:,}"


def left_out(review: Review) -> list[str]:
    """A sentence for each kind of thing that is no part of the change. An excluded file is not even named."""
    said = []
    if review.excluded:
        said.append(f"Left out by the `exclude` setting: {plural(review.excluded, 'changed file')}.")
    if review.withheld:
        said.append(_withheld_in_words(review))
    if review.passed_over:
        names = listing([clip(each, 80) for each in review.passed_over], 5)
        said.append(f"Left out as untracked, and ignored or skipped: {names}.")
    return said


def _withheld_in_words(review: Review) -> str:
    names = listing([clip(each, 80) for each in review.withheld], _LISTED_FILES)
    return f"{WITHHELD}, and so not reviewed: {names}."


def nothing_to_review(review: Review) -> str:
    return " ".join([f"There is no change to review {span_of(review)}.", *left_out(review)])


def warnings_of(review: Review) -> list[str]:
    """What the auditor should know before a review is paid for."""
    blocked = [f"{clip(each.path, 80)} ({each.obstacle})" for each in review.files if each.obstacle]
    said = (
        f"The review will be incomplete, since these cannot be compared: {listing(blocked, 3)}. Commit or stash "
        "a change that is not on disk. Check any other yourself, name it in the `exclude` setting, and start "
        "locac again."
    )
    warnings = [said] if blocked else []
    if review.withheld:
        warnings.append(_withheld_in_words(review))
    if other := [clip(each.path, 80) for each in review.files if OTHER_VERSION in each.remark]:
        warnings.append(f"Reviewed as on disk, and not as committed or staged: {listing(other, 3)}.")
    if review.base_in_doubt:
        warnings.append(
            "The base may be wrong, since this clone is shallow, so the review may hold changes that are not this "
            "branch's. Run `git fetch --unshallow`; in CI, set `fetch-depth: 0` (GitHub) or `GIT_DEPTH: 0` (GitLab)."
        )
    if earlier := _left_over(review):
        warnings.append(
            f"The session will stay incomplete, since {earlier[0]}. Review from that base again, or in a new session."
        )
    return warnings


def following(earlier: "Reviewed | None", review: Review) -> Review:
    """`review`, with what the session's earlier one missed, unless this one has the same base or the same change."""
    if earlier is None:
        return review
    missed = [(earlier.review.base, each.path, each.version) for each in earlier.missed]
    own = {(each.path, each.version) for each in review.files}
    left = (
        (base, path, version)
        for base, path, version in dict.fromkeys([*earlier.review.left_over, *missed])
        if base != review.base and (path, version) not in own
    )
    return replace(review, left_over=tuple(left))


def _left_over(review: Review) -> list[str]:
    paths = defaultdict[str, list[str]](list)
    for base, path, _ in review.left_over:
        paths[base].append(clip(path, 80))
    return [
        f"an earlier review, from {base[:12]}, missed {plural(len(names), 'changed file')} ({listing(names, 3)})"
        for base, names in paths.items()
    ]


def gap_sentences(review: Review, waiting: Sequence[str], blocked: Sequence[str]) -> list[str]:
    """`waiting` are the files that the model was not shown whole, and `blocked` those that cannot be compared."""

    def sentence(paths: Sequence[str], what: str) -> str:
        names = listing([clip(path, 80) for path in paths], 3)
        return f"{plural(len(paths), 'changed file')} {what} ({names})"

    said = []
    if waiting:
        verb = "was" if len(waiting) == 1 else "were"
        said.append(sentence(waiting, f"{verb} not shown whole to the model"))
    if blocked:
        said.append(sentence(blocked, "could not be compared"))
    return [*said, *_left_over(review)]


def rows_shown(shown: Iterable[Shown]) -> dict[tuple[str, str], list[range]]:
    """By path and version, in order, with neighbouring ranges joined."""
    joined: dict[tuple[str, str], list[range]] = defaultdict(list)
    for each in sorted(shown, key=lambda each: each.start):
        ranges = joined[each.path, each.version]
        if ranges and each.start <= ranges[-1].stop:
            ranges[-1] = range(ranges[-1].start, max(each.stop, ranges[-1].stop))
        else:
            ranges.append(range(each.start, each.stop))
    return dict(joined)


class Reviewed(Struct, frozen=True):
    """A review, and how far it has come."""

    review: Review
    shown: Sequence[Shown]

    @classmethod
    def of(cls, state: AuditState) -> "Reviewed | None":
        return cls(state.review, tuple(state.shown)) if state.review else None

    @property
    def unshown(self) -> list[ChangedFile]:
        """The files of which the model has not been given every changed line."""
        seen = rows_shown(self.shown)
        return [
            file
            for file in self.review.files
            if not any(
                rows.start <= 0 and file.rows <= rows.stop for rows in seen.get((file.path, file.version), ())
            )
        ]

    @property
    def missed(self) -> list[ChangedFile]:
        return [each for each in self.review.files if each.obstacle] + [
            each for each in self.unshown if not each.obstacle
        ]

    @property
    def gaps(self) -> list[str]:
        """What the model was not shown of the change as it was when the review began."""
        blocked = [each.path for each in self.review.files if each.obstacle]
        waiting = [each.path for each in self.unshown if not each.obstacle]
        return gap_sentences(self.review, waiting, blocked)

    def holds(self, flaw: Flaw) -> bool:
        """Whether a flaw is in the change: it cites a changed line, or evidence that stands for it does."""
        claimed = [each.citation for each in (flaw.finding, *flaw.other_claims)]
        backing = (each.citation for each in flaw.evidence if not (each.against or each.withdrawn))
        return any(self._touches(cited) for cited in (*claimed, *backing) if cited)

    def bears_on(self, flaw: Flaw) -> bool:
        """Whether the flaw is in the change, or a verdict on it has lapsed and rested on a changed file."""
        changed = {each.path for each in self.review.files}
        rested_on = {anchor.path for each in flaw.standing.unheeded for anchor in each.opinion.rests_on}
        return self.holds(flaw) or not changed.isdisjoint(rested_on)

    def line_today(self, cited: Citation) -> tuple[str, int] | None:
        """Where lines of the base stand, or stood, after the change. None if their file is gone."""
        if cited.revision != self.review.base:
            return None
        file = self._file_of(cited)
        line = cited.start_line
        if file is None:
            return cited.path, line
        if file.kind == "deleted":
            return None
        for old, removed, new, added in reversed(file.edits):
            if old <= line:
                # Where nothing took their place, the line before is sure to exist.
                return file.path, max(
                    new - (not added) if line < old + removed else line - old - removed + new + added, 1
                )
        return file.path, line

    def _file_of(self, cited: Citation) -> ChangedFile | None:
        was = cited.revision == self.review.base
        return next(
            (each for each in self.review.files if cited.path == ((was and each.old_path) or each.path)), None
        )

    def _touches(self, cited: Citation) -> bool:
        if cited.revision not in ("", self.review.base, self.review.head) or not (
            file := self._file_of(cited)
        ):
            return False
        first = cited.start_line
        last = cited.end_line
        if cited.revision == self.review.base:
            return any(count and at <= last and first < at + count for at, count, _, _ in file.edits)
        return alters_lines(file, range(first, last + 1))


def alters_lines(file: ChangedFile, lines: range) -> bool:
    """Whether the change touches these of today's lines."""
    for _, _, at, added in file.edits:
        # The lines on either side of a removal count, since a flaw that it causes has no added line to cite.
        touched = range(at, at + added) if added else range(at - 1, at + 1)
        if touched.start < lines.stop and lines.start < touched.stop:
            return True
    return False
