"""What an audit's status may claim."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from locac_tui.domain.facts import Plan, Refusal, ScanOutcome
from locac_tui.domain.review import Reviewed
from locac_tui.domain.scan import gaps_in_words
from locac_tui.domain.session import Run
from locac_tui.domain.text import listing, plural

NOTHING_READ = "no line of the target was read or cited"
_ENDINGS = {"running": "is running", "failed": "failed", "over budget": "went over budget"}


class Completeness(Struct, frozen=True):
    """Each field holds reasons why the audit is incomplete."""

    unfinished: Sequence[str]  # the run or the plan
    unsound: Sequence[
        str
    ]  # the result cannot be trusted, however the run ended, so `--fail-on` must not pass

    @classmethod
    def of(
        cls,
        last_run: Run | None,
        plan: Plan,
        refusals: Iterable[Refusal],
        *,
        examined: bool,
        reviewed: Reviewed | None = None,
        scan: ScanOutcome | None = None,
    ) -> "Completeness":
        unfinished, unsound = [], [*(reviewed.gaps if reviewed else ()), *gaps_in_words(scan)]
        # A change that only deletes has no line of today's to read, so a review goes by what it was shown.
        if not (examined or (reviewed and reviewed.review.files)):
            unsound.append(NOTHING_READ)
        if last_run is None:
            unfinished.append("it has had no run of its own")
        elif last_run.status != "finished":
            unfinished.append(f"its last run {_ENDINGS.get(last_run.status, f'was {last_run.status}')}")
        elif steps := plan.open_steps:
            unfinished.append(f"its plan has {plural(len(steps), 'open step')}")
        if labels := [each.label for each in refusals if not each.settled]:
            unsound.append(
                f"locac refused {plural(len(labels), 'finding')} that the model neither recorded nor withdrew "
                f"({listing(labels)})"
            )
        return cls(unfinished, unsound)

    @property
    def why_not(self) -> str:
        """Why the audit is incomplete, or "" if it is complete."""
        return ", and ".join([*self.unfinished, *self.unsound])
