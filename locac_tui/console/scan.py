"""A scan as plain text: the plan and the progress on stderr, and the digest on stdout."""

import asyncio
import os
import sys
from contextlib import aclosing, suppress

from locac_tui.console.output import can_draw, columns, say, show, show_progress, write
from locac_tui.console.run import Printer, stop_on_signals
from locac_tui.domain.board import Board, PartState, time_in_words
from locac_tui.domain.brief import scope_in_words
from locac_tui.domain.coverage import percent
from locac_tui.domain.errors import LocacError
from locac_tui.domain.log import NoteEntry
from locac_tui.domain.scan import DIGEST, ScanPlan
from locac_tui.domain.session import Run
from locac_tui.domain.text import clip, inside_fence, listing, plural, short_count, visible
from locac_tui.domain.updates import Notice, Progress, Recorded, Stored, Update
from locac_tui.domain.usage import dollars
from locac_tui.jsonl.records import json_line
from locac_tui.service.crashes import keep_logs_off_the_terminal
from locac_tui.service.invocation import Invocation, add_named_leads, require_project, start
from locac_tui.service.project import Project
from locac_tui.service.scan.scan import Scan
from locac_tui.service.session import Session

_REDRAW_SECONDS = 0.25
_BAR = 20
_NAMED = 5  # paths under each heading; `--dry-run --json` has them all
_CLEAR = "\r\x1b[K"


async def scan(invocation: Invocation) -> int:
    keep_logs_off_the_terminal()
    if invocation.dry_run:
        from locac_tui.service.scan.dry_run import dry_plan

        plan = await dry_plan(invocation)
        if invocation.json:
            write(json_line(_plan_record(plan)))
        else:
            show("\n\n".join(filter(None, [plan.headline, _part_table(plan), *_plan_notes(plan)])))
        return 0
    async with aclosing(await require_project(invocation, say)) as project:
        session, plan = await _planned(project, invocation)
        say("\n".join([plan.headline, *_plan_notes(plan)]))
        printer = Printer(session, as_json=invocation.json)
        ended = await watch(await _started(project, plan, session, printer), printer)
        incomplete = (await session.completeness(ended)).why_not
        code = await session.exit_code(invocation.fail_on)
    sum_up(session, ended, incomplete, invocation, project.unsaved)
    if printer.failure:
        raise printer.failure
    return code or int(bool(project.unsaved))


async def _planned(project: Project, invocation: Invocation) -> tuple[Session, ScanPlan]:
    options = invocation.scan_options
    session = await start(project, invocation, "read-only", say, show_progress)
    await add_named_leads(session, invocation, say)
    plan = await project.scans.plan(options, session, here=session.saved)
    if plan.resumes and plan.resumes.id != session.info.id:
        session = await project.open_session(plan.resumes, session.permissions.mode)
        if session.read_only:
            raise LocacError(f"This scan has not ended. {session.read_only} Wait for it, or close it there.")
    return session, plan


async def _started(project: Project, plan: ScanPlan, session: Session, printer: Printer) -> Scan:
    if printer.as_json:
        for update in session.repairs:
            printer.hear(update)
        session.subscribe(lambda each: printer.hear(each) if isinstance(each, Stored | Recorded) else None)
    return await project.scans.start(plan, session)


async def watch(running: Scan, printer: Printer) -> Run:
    """Show a scan's progress until it ends."""
    display = _Display(running, printer)
    running.session.subscribe(display.hear)
    running.subscribe(display.hear)
    printer.stop_if_unheard()
    stop_on_signals(running.session)
    try:
        return await running.wait() or Run("failed")
    finally:
        display.close()


class _Display:
    """A line for each part that ends. On a terminal, a bar stands below them."""

    def __init__(self, running: Scan, printer: Printer) -> None:
        self._scan, self._printer, self._has_bar = running, printer, can_draw(sys.stderr)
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
                self._doing = text
            case Stored(NoteEntry() as note) if note.topic == DIGEST and not self._printer.as_json:
                self._draw()
                self._clear()
                self._printer.answer(inside_fence(note.text))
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
                self._say(f"[{len(self._told)}/{len(board.parts)}] {_part_line(part)}")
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
    return f"{board.counts['done']:,}/{plural(len(board.parts), 'part')}"


def _bar(board: Board, doing: str) -> str:
    done, whole = board.challenges if board.phase == "challenging" else (board.covered, board.lines)
    filled, left = _BAR * done // (whole or 1), board.seconds_left
    words = [
        f"{'█' * filled}{'░' * (_BAR - filled)} {percent(done, whole)}",
        doing or _doing(board),
        plural(board.findings, "finding") if board.parts else "",
        dollars(board.cost) if board.cost else "",
        "" if left is None else f"{time_in_words(left)} left",
    ]
    return " · ".join(filter(None, words))


def _part_line(state: PartState) -> str:
    words = [
        f"{state.status}: part {state.number}, {state.part.name}",
        plural(state.part.lines, "line"),
        plural(state.findings, "finding") if state.findings else "",
        " ".join(
            worker.session[:8] for worker in state.workers if worker.spend or worker.status == "refused"
        ),
        state.reason,
    ]
    return " · ".join(filter(None, words))


def _part_table(plan: ScanPlan) -> str:
    rows = [
        [str(number), f"{len(part.spans):,}", f"{part.lines:,}", short_count(part.tokens), visible(part.name)]
        for number, part in enumerate(plan.parts, 1)
    ]
    return columns([["Part", "Files", "Lines", "Tokens", "What"], *rows]) if rows else ""


def _plan_notes(plan: ScanPlan) -> list[str]:
    notes = [f"The scope is {scope_in_words(plan.scope)}."] * bool(plan.scope)
    if plan.resumes:
        notes.append(f"It goes on with the scan of session {plan.resumes.short_id}, which was cut short.")
    if groups := plan.not_reviewed:
        rows = (f"  {name} ({len(paths):,}): {listing([*paths], _NAMED)}" for name, paths in groups.items())
        back = " --scope brings back a file that it names." * bool(plan.set_aside)
        notes.append("\n".join([f"In no part:{back}", *rows]))
    if plan.obstacles:
        rows = (f"  {gap.what}: {gap.why}" for gap in plan.obstacles)
        head = "These cannot be reviewed, so the scan will be incomplete. --scope '!PATH' leaves one out."
        notes.append(f"{head}\n{listing([*rows], 20, chr(10))}")
    if plan.stray_leads:
        notes.append(
            f"{plural(plan.stray_leads, 'lead')} in no file that the scan reviews will stay unchecked."
        )
    if plan.parts:
        estimate = plan.estimate
        notes.append(
            f"Estimate for {plan.model}: {estimate.in_words}.\n"
            f"It assumes that {'; '.join(estimate.assumptions)}.\n{estimate.reach_in_words}"
        )
    return notes


def _plan_record(plan: ScanPlan) -> dict[str, object]:
    estimate = plan.estimate
    return {
        "model": plan.model,
        "files": plan.files,
        "lines": plan.lines,
        "reviewed_before": plan.reviewed,
        "parts": [
            {
                "name": part.name,
                "tokens": part.tokens,
                "passes": part.passes,
                "files": [{"path": s.path, "start_line": s.first, "end_line": s.last} for s in part.spans],
            }
            for part in plan.parts
        ],
        "in_no_part": {name: [*paths] for name, paths in plan.not_reviewed.items()},
        "cannot_be_reviewed": {gap.what: gap.why for gap in plan.obstacles},
        "estimate": {
            "tokens": estimate.tokens,
            "dollars": estimate.dollars,
            "share_within_budget": estimate.reach,
            "assumptions": estimate.assumptions,
        },
    }


def sum_up(session: Session, ended: Run, incomplete: str, invocation: Invocation, unsaved: str) -> None:
    if ended.status != "finished":
        say(f"Scan {ended.status}: {ended.reason}")
    parts = [f"the audit is incomplete: {incomplete}"] * bool(incomplete)
    parts += [plural(sum(case.counts for case in session.state.cases()), "finding")]
    parts += [dollars(session.cost)] if session.cost else []
    if unsaved:
        parts.append(unsaved)
    elif ended.status != "finished":
        parts.append("the same command goes on with what is left")
    else:
        parts.append(f'go on with: {invocation.resume_command(session.info.short_id)} "<prompt>"')
    say(" · ".join(parts))
