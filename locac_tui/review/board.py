"""How far a scan has come. It is derived from the logs, so any process can show it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from locac_tui.core.facts import Covered, Gap, Part, ScanStart
from locac_tui.core.session import OVER_BUDGET_ADVICE, OVER_COST_ADVICE, Run
from locac_tui.core.text import listing, one_line, plural
from locac_tui.core.usage import Cost, Usage
from locac_tui.review.source import KINDS, SCOPE, Kind

Status = Literal["waiting", "running", "done", "refused", "failed", "stopped"]
Phase = Literal["surveying", "reviewing", "challenging", "ended"]
_FIRST_TO_SHOW: tuple[Status, ...] = ("running", "refused", "failed", "stopped", "waiting", "done")


class Worker(Struct, frozen=True):
    """One pass over a part."""

    session: str  # an id; while it is waiting, there may be no such session yet
    status: Status = "waiting"
    reason: str = ""  # why it is not done
    findings: int = 0  # that count
    spend: Mapping[str, Usage] = {}
    covered: int = 0  # lines
    ended_at: str = ""
    activity: str = ""  # its latest call, which only the process that runs it knows


class PartState(Struct, frozen=True):
    number: int  # from 1
    part: Part
    workers: Sequence[Worker]
    kind: Kind = SCOPE

    @property
    def status(self) -> Status:
        return min((worker.status for worker in self.workers), key=_FIRST_TO_SHOW.index)

    @property
    def reason(self) -> str:
        return next(worker.reason for worker in self.workers if worker.status == self.status)

    @property
    def findings(self) -> int:
        """Passes often find the same flaw, so this is the most that one of them found."""
        return max(worker.findings for worker in self.workers)

    @property
    def covered(self) -> int:
        return max(worker.covered for worker in self.workers)

    @property
    def gap(self) -> Gap | None:
        if self.status == "done":
            return None
        said = self.reason if self.reason.startswith(self.status) else f"{self.status}. {self.reason}"
        why = "not begun" if self.status == "waiting" else said.rstrip(". ")
        if done := sum(worker.status == "done" for worker in self.workers):
            why = f"{done} of {len(self.workers)} passes done; {why}"
        files = len({span.path for span in self.part.spans})  # a folder in the name may have more
        name = f"{plural(files, 'file')} from {self.part.name}" if files > 1 else self.part.name
        return Gap(
            f"{self.kind.part} {self.number}, {name}", why, tuple(span.place for span in self.part.spans)
        )


class Board(Struct, frozen=True):
    session: str  # the scan's own
    phase: Phase
    parts: Sequence[PartState]
    lines: int  # in scope
    reviewed_before: int
    cost: Cost | None  # of the scan's session, with all its children
    tokens: int  # the same, as a budget counts it
    started_at: str = ""  # of the reviews
    challenges: tuple[int, int] = (0, 0)  # done and due; only the process that runs the scan knows them
    command: str = "/scan"  # that goes on with it in the app
    kind: Kind = SCOPE

    @property
    def covered(self) -> int:
        """The lines that a finished worker was given, in this scan or before it."""
        return min(self.reviewed_before + sum(part.covered for part in self.parts), self.lines)

    @property
    def findings(self) -> int:
        return sum(part.findings for part in self.parts)

    @property
    def counts(self) -> Counter[Status]:
        return Counter(part.status for part in self.parts)

    @property
    def seconds_left(self) -> float | None:
        """For the reviews, at the pace so far. None until a worker has finished."""
        passes = [(each.part.tokens, worker) for each in self.parts for worker in each.workers]
        done = [(size, w.ended_at) for size, w in passes if w.covered and w.ended_at >= self.started_at]
        if self.phase != "reviewing" or not done:
            return None
        began, last = map(datetime.fromisoformat, (self.started_at, max(time for _, time in done)))
        waiting, running = (
            sum(size for size, worker in passes if worker.status == status)
            for status in ("waiting", "running")
        )
        finished = sum(size for size, _ in done)
        now = datetime.now(UTC)
        pace = (last - began).total_seconds() / finished
        # Time that passes does nothing for the parts that wait. If the running ones are overdue, the pace is slower.
        slowed = max(pace, (now - began).total_seconds() / (finished + running))
        for_waiting = max(slowed * waiting, 1) if waiting else 0
        return max(pace * running - (now - last).total_seconds(), 0) + for_waiting


def command_to_go_on(kind: Kind, focus: str) -> str:
    if not kind.focus_is_request:
        return kind.command
    if focus.startswith(f"{kind.command} "):
        return one_line(focus, 60)
    # It began on the command line, with a prompt that is no command of the app.
    return "/retry"


def part_states(start: ScanStart, workers: Mapping[str, Worker]) -> list[PartState]:
    return [
        PartState(number, part, [workers.get(id) or Worker(id) for id in part.workers], KINDS[start.source])
        for number, part in enumerate(start.parts, 1)
        if part.workers  # an imported file may name none
    ]


def status_of(kind: Kind, run: Run | None, covered: Covered | None) -> tuple[Status, str]:
    """A worker's, with the reason. Only `covered` makes it done: the auditor may have talked to it since."""
    if covered and covered.refused:
        findings = plural(len(covered.refused), "finding")
        named = listing(covered.refused, 3, "; ")
        return "failed", f"locac refused {findings} that the worker neither corrected nor withdrew: {named}"
    if covered and not covered.reviewed:
        reason = "The worker said that it did not review all of its part."
        if covered.reviewed is None:
            reason = kind.no_answer
        if covered.note:
            reason += f" Its words, unchecked: {one_line(covered.note, 200)}"
        return "failed", reason
    if covered and covered.missed:
        return "failed", f"Changed during the {kind.job}: {listing(covered.missed, 3)}"
    if covered:
        return "done", ""
    if run is None:
        return "stopped", ""
    reason = one_line(run.reason.removesuffix(OVER_BUDGET_ADVICE).removesuffix(OVER_COST_ADVICE), 400)
    match run.status:
        case "running" | "refused" | "failed" as status:
            return status, reason
    return "stopped", reason


def time_in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
