"""When work is complete. The exit code, the reports, the viewer and the tree have their answer from `gaps_of`.

A job has things that are due. Its gaps are what is due and not done, and it is complete if it has none.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from locac_tui.core.facts import Gap, Lead, PlanStep, SourceName
from locac_tui.core.session import Run, without_advice
from locac_tui.core.text import clip, listing, plural

GapKind = Literal["run", "plan", "reading", "pieces", "leads", "import"]

_ENDINGS = {"running": "is running", "failed": "failed", "over budget": "went over budget"}


class Job(Struct, frozen=True):
    """How a session's work stands. `review/jobs.py` gathers it from the log."""

    last_run: Run | None
    has_read: bool = True  # The model has read or cited a line of the target, or was given one to review.
    talked_past: Run | None = None  # An earlier run that did not finish, and that only talk has followed.
    open_steps: Sequence[PlanStep] = ()
    pieces_left: Sequence[Gap] = ()
    open_leads: Sequence[Lead] = ()  # Refused findings, and a scanner's leads that `--fail-on` makes due.
    lost_steps: Sequence[int] = ()  # The seqs of the entries that an imported file lacked.
    source: SourceName = "scope"  # The kind of its latest review, which has the words for its pieces.


class JobGap(Struct, frozen=True):
    kind: GapKind
    label: str  # A few words, for a status bar.
    why: str  # A clause that can follow "incomplete because".
    job: str = ""  # For pieces, what people call the work that left them.


def gaps_of(job: Job) -> list[JobGap]:
    # These are too slow to import at launch.
    from locac_tui.review.plan import GO_ON, NOT_ENDED
    from locac_tui.review.source import KINDS

    kind = KINDS[job.source]
    gaps = []
    if job.last_run is None:
        gaps.append(JobGap("run", "no run", "it has had no run of its own"))
    elif job.last_run.status != "finished":
        why = f"its last run {_ending(job.last_run)}"
        gaps.append(JobGap("run", f"last run: {job.last_run.status}", why))
    elif job.talked_past:
        why = f"an earlier run {_ending(job.talked_past)} and the model has read nothing since"
        gaps.append(JobGap("run", f"earlier run: {job.talked_past.status}", why))

    if job.open_steps:
        count = len(job.open_steps)
        why = f"its plan has {plural(count, 'open step')}"
        gaps.append(JobGap("plan", plural(count, "open plan step"), why))

    if NOT_ENDED.gaps[0] in job.pieces_left:
        label = f"its {kind.job} did not end"
        gaps.append(JobGap("pieces", label, f"{label} ({GO_ON})", kind.job))
    elif job.pieces_left:
        pieces = listing([*map(_piece, job.pieces_left)], 3, "; ")
        why = f"it did not {kind.verb} all of its scope ({pieces})"
        gaps.append(JobGap("pieces", f"not all was {kind.done}", why, kind.job))
    elif not job.has_read:
        gaps.append(JobGap("reading", "nothing was read", "no line of the target was read or cited"))

    if labels := [each.label for each in job.open_leads if each.came_from == "refusal"]:
        refused = plural(len(labels), "finding")
        why = f"locac refused {refused} that the model neither recorded nor withdrew ({listing(labels)})"
        gaps.append(JobGap("leads", plural(len(labels), "refused finding"), why))

    if labels := [each.label for each in job.open_leads if each.came_from == "scanner"]:
        leads = plural(len(labels), "scanner lead")
        why = f"nobody has confirmed or refuted {leads} at or above the severity of --fail-on ({listing(labels)})"
        gaps.append(JobGap("leads", plural(len(labels), "open lead"), why))

    if job.lost_steps:
        steps = plural(len(job.lost_steps), "step")
        gaps.append(JobGap("import", "damaged import", f"the imported file lacked {steps}"))
    return gaps


def in_words(gaps: Iterable[JobGap]) -> str:
    """Why the work is incomplete, or "" if it is complete."""
    return ", and ".join(gap.why for gap in gaps)


def _ending(run: Run) -> str:
    return _ENDINGS.get(run.status, f"was {run.status}")


def _piece(gap: Gap) -> str:
    return f"{clip(gap.what, 100)}: {clip(without_advice(gap.why).rstrip('.'), 300)}"
