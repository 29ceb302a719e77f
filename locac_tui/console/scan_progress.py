"""What plain text shows of a scan: its plan, a line for each part, and a bar on a terminal."""

import asyncio
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress

from locac_tui.console.output import can_draw, say
from locac_tui.core.coverage import percent
from locac_tui.core.log import NoteEntry
from locac_tui.core.session import Run
from locac_tui.core.text import clip, inside_fence, listing, plural, visible
from locac_tui.core.updates import WAITING_FOR_STORE, Notice, Progress, Stored, Update
from locac_tui.core.usage import dollars
from locac_tui.review.board import Board, PartState, time_in_words
from locac_tui.review.plan import DIGEST, ScanPlan
from locac_tui.review.plan_notes import notes_on
from locac_tui.review.source import Kind
from locac_tui.scans.scan import Scan

_REDRAW_SECONDS = 0.25
_BAR = 20
_NAMED = 5  # paths under each heading; `--dry-run --json` has them all
_CLEAR = "\r\x1b[K"


async def watch(running: Scan, answer: Callable[[str], None] | None) -> Run:
    """Show a scan's progress until it ends. `answer` is given its digest."""
    display = _Display(running, answer)
    running.session.subscribe(display.hear)
    running.subscribe(display.hear)
    try:
        return await running.wait() or Run("failed")
    finally:
        display.close()


class _Display:
    """A line for each part that ends. On a terminal, a bar stands below them."""

    def __init__(self, running: Scan, answer: Callable[[str], None] | None) -> None:
        self._scan = running
        self._answer = answer
        self._has_bar = can_draw(sys.stderr)
        self._told: set[int] = set()
        self._said: set[str] = set()
        self._phase = self._doing = ""
        self._timer: asyncio.TimerHandle | None = None

    def hear(self, update: Update) -> None:
        match update:
            case Notice(text, level) if level != "error" and text not in self._said:
                self._said.add(text)  # every worker would give the same warning
                self._say(text)
            case Progress(text):
                self._doing = text if self._scan.phase == "surveying" or text == WAITING_FOR_STORE else ""
            case Stored(NoteEntry() as note) if note.topic == DIGEST and self._answer:
                self._draw()
                self._clear()
                self._answer(inside_fence(note.text))
        self._timer = self._timer or asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self._tick)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._draw()
        self._clear()
        self._has_bar = False

    def _tick(self) -> None:
        self._draw()
        # The time left changes while nothing else does.
        self._timer = (
            asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self._tick) if self._has_bar else None
        )

    def _draw(self) -> None:
        board = self._scan.board
        for part in board.parts:
            if part.number not in self._told and part.status not in ("waiting", "running"):
                self._told.add(part.number)
                self._say(f"[{len(self._told)}/{len(board.parts)}] {_part_line(part, board.kind)}")
        if board.phase != self._phase and not self._has_bar and board.phase in ("surveying", "challenging"):
            self._say(f"… {_doing(board)}")
        self._phase = board.phase
        if self._has_bar:
            say("", _CLEAR + clip(visible(_bar(board, self._doing)), _width() - 1))

    def _say(self, text: str) -> None:
        self._clear()
        say(text)

    def _clear(self) -> None:
        if self._has_bar:
            say("", _CLEAR)


def _width() -> int:
    with suppress(OSError):
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return 80


def _doing(board: Board) -> str:
    if board.phase == "surveying":
        return "surveying the target, to draft its brief"
    if board.phase == "challenging":
        return f"challenging {plural(board.challenges[1], 'flaw')}"
    return f"{board.counts['done']:,}/{plural(len(board.parts), board.kind.part)}"


def _bar(board: Board, doing: str) -> str:
    done, whole = board.challenges if board.phase == "challenging" else (board.covered, board.lines)
    filled = _BAR * done // (whole or 1)
    left = board.seconds_left
    words = [
        f"{'█' * filled}{'░' * (_BAR - filled)} {percent(done, whole)}",
        doing or _doing(board),
        plural(board.findings, "flaw") if board.parts else "",
        dollars(board.cost) if board.cost else "",
        "" if left is None else f"{time_in_words(left)} left",
    ]
    return " · ".join(filter(None, words))


def _part_line(state: PartState, kind: Kind) -> str:
    words = [
        f"{state.status}: {kind.part} {state.number}, {state.part.name}",
        kind.amount(state.part.lines),
        plural(state.findings, "flaw") if state.findings else "",
        " ".join(
            worker.session[:8] for worker in state.workers if worker.spend or worker.status == "refused"
        ),
        state.reason,
    ]
    return " · ".join(filter(None, words))


def _with_scope(plan: ScanPlan, glob: str) -> str:
    """`--scope` replaces the project's scope, so the flags repeat it."""
    globs = [*plan.scope, glob]
    if all(each.startswith("!") for each in plan.scope) and not glob.startswith("!"):
        globs.insert(0, ".")
    return " ".join(f"--scope {shlex.quote(each)}" for each in globs)


def plan_notes(plan: ScanPlan) -> list[str]:
    notes = notes_on(plan)
    if groups := plan.not_reviewed:
        lines = [f"In no {plan.kind.part}:"]
        lines += [f"  {name} ({len(paths):,}): {listing([*paths], _NAMED)}" for name, paths in groups.items()]
        if plan.set_aside:
            lines.append(f"To bring back a file that is set aside: {_with_scope(plan, 'PATH')}")
        notes.append("\n".join(lines))
    if plan.obstacles:
        rows = (f"  {gap.what}: {gap.why}" for gap in plan.obstacles)
        head = f"These cannot be reviewed, so the {plan.kind.job} will be incomplete. To leave one out: "
        head += _with_scope(plan, "!PATH")
        notes.append(f"{head}\n{listing([*rows], 20, chr(10))}")
    if plan.stray_leads:
        notes.append(
            f"{plural(plan.stray_leads, 'lead')} in no file that the {plan.kind.job} reviews will stay unchecked."
        )
    if plan.dependency_advice:
        notes.append(plan.dependency_advice)
    if plan.parts:
        estimate = plan.estimate
        notes.append(
            f"Estimate for {plan.model}: {estimate.in_words}.\n"
            f"It assumes that {'; '.join(estimate.assumptions)}.\n{estimate.reach_in_words}"
        )
    return notes
