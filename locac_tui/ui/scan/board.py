"""The board of a scan: a row for each part, kept current, and the keys that steer its workers."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from textual.app import App

from locac_tui.core.errors import LocacError
from locac_tui.core.session import SessionInfo
from locac_tui.core.text import plural
from locac_tui.core.usage import Usage, add_usage, cost, dollars
from locac_tui.review.board import Board, PartState, Worker
from locac_tui.scans.scan import Scan
from locac_tui.service.names import name_of
from locac_tui.service.project import Project
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.gaps import gap_lines
from locac_tui.ui.render.labels import flaw_row
from locac_tui.ui.render.lines import ACCENT, BLANK, WARNING, Line, heading, joined, padded, paragraph, word
from locac_tui.ui.render.safe import one_line_content
from locac_tui.ui.scan.headed import HeadedPicker, file_lines
from locac_tui.ui.scan.progress import status_mark, summary
from locac_tui.ui.shell import scan_lines
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, matches_filter
from locac_tui.ui.widgets.sheet import ListRow, PaneText

_TICK_SECONDS = 0.25
_REST = 20  # times as long as the last reading took, so that a board of any size leaves the keys their turn


class BoardScreen(HeadedPicker[int]):
    """Its items are the parts' numbers. If it returns one, `opened` is the worker to put on screen."""

    when_empty = "Nothing to show."

    def __init__(self, project: Project, session: SessionInfo, board: Board, shown: str = "") -> None:
        """`shown` is the session on screen. If it is a worker, the board opens on its part."""
        super().__init__("")
        self.opened: SessionInfo | None = None
        self.wants_fork = False
        self._project = project
        self._session = session
        self._board = board
        self._shown = shown
        self._passes: dict[int, int] = {}  # by part, the index of the pass that the auditor chose
        self._due = 0.0
        self._session_name = ""  # It is read when the board opens.
        self._gaps: list[Line] = []
        self._is_final = False
        self._show_summary()

    async def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, self._tick)
        await self._look_for_gaps()

    async def matching(self, query: str) -> Sequence[int]:
        if not query:
            return range(1, len(self._board.parts) + 1)
        return [each.number for each in self._board.parts if matches_filter(query, *_words(each))]

    def opens_on(self, items: Sequence[int], query: str) -> int:
        parts = [self._part(number) for number in items]
        own = (at for at, part in enumerate(parts) if self._shown in part.part.workers)
        return next(own, next((at for at, part in enumerate(parts) if part.status == "running"), 0))

    def row(self, item: int, width: int) -> ListRow:
        if item > len(self._board.parts):  # another process has begun a new scan there
            return ListRow(())
        state = self._part(item)
        passes = len(state.workers)
        done = sum(worker.status == "done" for worker in state.workers)
        left = [
            (f"{item:>{len(str(len(self._board.parts)))}} ", "dim"),
            *padded([status_mark(state.status)], 10),
            word(state.part.name),
        ]
        right: list[Line] = [
            [(plural(state.findings, "flaw") if state.findings else "", WARNING)],
            [(f"{done}/{passes}" if passes > 1 else "", "dim")],
            [(self._price(state.workers).rjust(6), "dim")],
        ]
        return ListRow(left, joined(right, " "))

    async def preview(self, item: int) -> PaneText:
        state = self._part(item)
        chosen = self._worker_of(state)
        many = len(state.workers) > 1
        size = f"  {self._board.kind.amount(state.part.lines)}"
        lines: list[Line] = [
            [word(f"{self._board.kind.part_named(item)}: {state.part.name}", "bold"), (size, "dim")]
        ]
        for number, worker in enumerate(state.workers, 1):
            name: Line = ()
            if many:
                name = [("▸ " if worker is chosen else "  ", ACCENT), (f"pass {number}", "")]
            session = "" if worker.status == "waiting" else worker.session[:8]
            about = (session, self._price([worker]))
            lines.append(
                joined(
                    [
                        name,
                        [status_mark(worker.status)],
                        *([(each, "dim")] for each in about),
                        [word(worker.activity if worker.status == "running" else "", "italic", 80)],
                    ]
                )
            )
            lines += paragraph(worker.reason, WARNING, "  " if many else "") if worker.reason else []
        if chosen.findings and (info := await self._info(chosen)):
            view = (self._live and self._live.worker(info.id)) or await self._project.view(info)
            lines += [BLANK, heading("Flaws"), *map(flaw_row, await view.flaws())]
        if files := file_lines(state.part, self._board.kind):
            lines += [BLANK, heading("Files"), *files]
        return lines

    async def chosen(self, item: int) -> None:
        await self._open(item, to_fork=False)

    def actions(self) -> Mapping[Key, Action]:
        runs = self._live is not None
        has_passes = self.current is not None and len(self._part(self.current).workers) > 1
        is_reviewing = self._board.phase == "reviewing"
        return {
            Key("ctrl+f", "fork it"): self._fork,
            Key("ctrl+x", "stop it", rare=True).listed_if(runs): self._stop_worker,
            Key("ctrl+r", "run it again", rare=True).listed_if(runs): self._retry,
            Key("right", "pass", "←→").listed_if(has_passes): partial(self._turn_pass, 1),
            Key("left", ""): partial(self._turn_pass, -1),
            Key("tab", "next running", rare=True).listed_if(is_reviewing): self._next_running,
            Key("ctrl+k", f"stop the {self._board.kind.job}").listed_if(runs): self._stop_scan,
        }

    def keys(self) -> Sequence[Key]:
        leave = "close" if self._board.phase == "ended" else f"leave; the {self._board.kind.job} goes on"
        return [
            Key("enter", "open the worker"),
            *(key for key in self.actions() if key.does),
            Key("escape", leave),
        ]

    @property
    def _live(self) -> Scan | None:
        scan = self._project.scans.live(self._session.id)
        return scan if scan and scan.phase != "ended" else None

    def _part(self, number: int) -> PartState:
        return self._board.parts[min(number, len(self._board.parts)) - 1]

    def _worker_of(self, state: PartState) -> Worker:
        """The pass that the auditor chose, or else the one that gives the part its status."""
        if (at := self._passes.get(state.number)) is not None:
            return state.workers[at % len(state.workers)]
        return next(worker for worker in state.workers if worker.status == state.status)

    def _price(self, workers: Sequence[Worker]) -> str:
        spend: dict[str, Usage] = {}
        for worker in workers:
            for model, usage in worker.spend.items():
                add_usage(spend, model, usage)
        return dollars(spent, short=True) if (spent := cost(spend, self._project.settings.prices)) else ""

    async def _info(self, worker: Worker) -> SessionInfo | None:
        return next((each.session for each in await self._project.overviews(only=[worker.session])), None)

    async def _tick(self) -> None:
        if self.is_active and not self._is_final and (began := time.monotonic()) >= self._due:
            with suppress(LocacError):  # the board keeps what it last read
                await self._read()
            self._due = began + min((time.monotonic() - began) * _REST, 3)

    async def _read(self) -> None:
        if (board := await self._project.scans.board(self._session)) is None:
            return
        old = self._board
        number = self.current
        self._board = board
        await self._look_for_gaps()
        is_other = len(board.parts) != len(old.parts)
        if is_other or (self.query_text and await self.matching(self.query_text) != self.items):
            await self.reload(lambda each: each == number)
        changed = number is not None and not is_other and old.parts[number - 1] != board.parts[number - 1]
        self.redraw(preview=changed)

    async def _look_for_gaps(self) -> None:
        self._session_name = await name_of(self._project, self._session)
        if self._board.phase == "ended":
            # The digest is stored a moment before the end of its run.
            overviews = await self._project.overviews(only=[self._session.id])
            self._is_final = all(each.status != "running" for each in overviews)
        if self._is_final:
            self._gaps = await gap_lines(self._project, self._session)
        self._show_summary()

    def _show_summary(self) -> None:
        elsewhere = self._board.phase != "ended" and self._live is None
        title = f"Board of {self._session_name}"
        if elsewhere:
            title += ", which runs in another terminal"
        self.box.border_title = one_line_content(title, "bold")
        self.show_head([*summary(self._board), *self._gaps])

    async def _open(self, number: int, *, to_fork: bool) -> None:
        worker = self._worker_of(self._part(number))
        live = self._live
        # Opening one that the scan is about to take would lock the scan out of it.
        is_starting = live and not live.worker(worker.session) and worker.status == "running"
        if is_starting:
            await self._read()
            is_starting = any(
                each.session == worker.session and each.status == "running"
                for each in self._part(number).workers
            ) and not (live and live.worker(worker.session))
        if is_starting or (info := await self._info(worker)) is None:
            raise LocacError(
                f"The worker of {self._board.kind.part} {number} has not begun. {worker.reason}".strip()
            )
        self.opened = info
        self.wants_fork = to_fork
        self.answer(number)

    async def _fork(self) -> None:
        if self.current is not None:
            await self._open(self.current, to_fork=True)

    async def _turn_pass(self, step: int) -> None:
        if self.current is not None:
            state = self._part(self.current)
            self._passes[state.number] = state.workers.index(self._worker_of(state)) + step
            self.redraw(preview=True)

    async def _next_running(self) -> None:
        running = [number for number in self.items if self._part(number).status == "running"]
        if running:
            wanted = next((number for number in running if number > (self.current or 0)), running[0])
            await self.reload(lambda number: number == wanted)

    def _require_live(self) -> Scan:
        if live := self._live:
            return live
        job = self._board.kind.job
        if self._board.phase == "ended":
            raise LocacError(
                f"The {job} has ended. {self._board.command} goes on with anything that is left."
            )
        raise LocacError(f"The {job} runs in another terminal. Steer it there.")

    async def _stop_worker(self) -> None:
        live = self._require_live()
        if self.current is None:
            return
        state = self._part(self.current)
        if not (session := live.worker(self._worker_of(state).session)):
            raise LocacError("That worker is not running.")
        kind = self._board.kind
        kept = (
            f"The other {kind.part}s go on. This one counts as not {kind.done} "
            f"until ctrl+r or a later {self._board.command} finishes it."
        )
        lines: list[Line] = [[word(await name_of(self._project, session.info), "bold")], *paragraph(kept)]
        if await confirm(self.app, "Stop this worker?", lines, "stop", "let it run") and session.busy:
            session.stop()

    async def _retry(self) -> None:
        live = self._require_live()
        if self.current is None:
            return
        if any(worker.status == "refused" for worker in self._part(self.current).workers):
            raise LocacError(
                f"The model declined this {self._board.kind.part}, and locac does not retry a request that was refused."
            )
        live.retry(self.current)

    async def _stop_scan(self) -> None:
        await ask_to_stop(self.app, self._require_live())


async def ask_to_stop(app: App[int], scan: Scan) -> None:
    stops = await confirm(
        app, f"Stop the whole {scan.plan.kind.job}?", scan_lines(scan), "stop", "let it run"
    )
    if stops and scan.phase != "ended":
        scan.stop()


def _words(state: PartState) -> list[str]:
    found = "flaws" if state.findings else ""
    return [str(state.number), state.status, found, *(span.path for span in state.part.spans)]
