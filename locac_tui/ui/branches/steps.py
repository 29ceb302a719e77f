"""The picker of `/fork`: every step at which the session can branch, beside what a retry would leave behind."""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial

from msgspec.structs import replace

from locac_tui.core.choices import EFFORTS
from locac_tui.core.errors import LocacError
from locac_tui.core.log import Entry, ResultEntry
from locac_tui.core.snapshots import Snapshot
from locac_tui.core.steps import MAX_ATTEMPTS, REPEATABLE, StepRow, needs_whole_rows
from locac_tui.core.text import plural
from locac_tui.service.project import Project
from locac_tui.sessions.files import RollbackPreview
from locac_tui.sessions.session import Session
from locac_tui.sessions.view import ForkPreview
from locac_tui.ui.render.labels import severity_word
from locac_tui.ui.render.lines import ACCENT, BLANK, WARNING, Line, heading, unmarked, word
from locac_tui.ui.render.rows import shorten
from locac_tui.ui.retry import Retry
from locac_tui.ui.rollback import preview_lines
from locac_tui.ui.transcript.entries import entry_parts
from locac_tui.ui.transcript.painter import gutter_width
from locac_tui.ui.transcript.parts import GAP, rows_of
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Options, Picker, matches_filter
from locac_tui.ui.widgets.sheet import ListRow, PaneText

_STYLES = {"prompt": "bold", "note": "dim", "compaction": "dim"}
_BATCH = 1_000  # rows that are read between two turns of the screen
_KEPT_ENTRIES = 8
_STEP_ENTRIES = 40
_LISTED = 50


class StepPicker(Picker[int]):
    """Its items are the last seqs of the steps. After it has answered, `retry` says what to do."""

    beside = True

    def __init__(self, project: Project, session: Session, cleanup: AsyncExitStack) -> None:
        super().__init__("Fork: retry a step in a new session")
        self.retry = Retry(0, model=session.info.model, effort=session.effort)
        self._project = project
        self._session = session
        self._cleanup = cleanup
        self._rows: dict[int, StepRow] = {}
        self._texts: dict[int, str] = {}  # of the rows, once a filter has needed them
        self._prompts_only = False
        self._opens_on: int | None = None
        self._files_now: asyncio.Task[Snapshot] | None = None

    @property
    def choose(self) -> str:  # type: ignore[override]
        step = self._rows.get(self.current or 0)
        return "fork without this note" if step and step.kind not in REPEATABLE else "do this step again"

    async def matching(self, query: str) -> Sequence[int]:
        findings = self._session.state
        recorded = [
            findings.recorded_at[label]
            for label, each in (findings.findings.items() if query else ())
            if query.upper() in (label, each.flaw) or matches_filter(query, each.title)
        ]
        steps = await self._session.steps(query, prompts_only=self._prompts_only, also=recorded)
        if needs_whole_rows(query):
            steps = sorted({*steps, *await self._showing(query)})
        if query.isascii() and query.isdigit() and len(query) < 12:
            self._opens_on = int(query)
        elif query:
            self._opens_on = next(reversed(await self._session.steps(query, prompts_only=True)), None)
        else:
            self._opens_on = await self._session.last_worth_retrying(steps)
        return steps

    async def _showing(self, query: str) -> list[int]:
        """The steps whose rows have each word."""
        steps = await self._session.steps(prompts_only=self._prompts_only)
        unread = [seq for seq in steps if seq not in self._texts]
        for start in range(0, len(unread), _BATCH):
            rows = await self._session.step_rows(unread[start : start + _BATCH])
            self._texts |= {seq: f"{row.number} {row.who} {_said(row)}" for seq, row in rows.items()}
        return [seq for seq in steps if matches_filter(query, self._texts.get(seq, ""))]

    def opens_on(self, items: Sequence[int], query: str) -> int:
        return min(
            len(items) if self._opens_on is None else bisect_left(items, self._opens_on), len(items) - 1
        )

    async def prepare(self, items: Sequence[int]) -> None:
        self._rows |= await self._session.step_rows([seq for seq in items if seq not in self._rows])

    def row(self, item: int, width: int) -> ListRow:
        step = self._rows.get(item, StepRow(item, "note", "…"))
        digits = len(str(self._session.length))
        style = WARNING if any(call.finding for call in step.calls) else _STYLES.get(step.kind, "")
        return ListRow(
            [
                (f"{step.number:>{2 * digits + 1}}  ", "dim"),
                (f"{step.who:<6}", "dim"),
                word(_said(step), style),
            ]
        )

    async def preview(self, item: int) -> PaneText:
        await self.prepare([item])
        self.redraw()  # what Enter does depends on the row
        session = self._session
        first = self._rows[item].first
        kept = await session.page(max(first - _KEPT_ENTRIES, 0), first)
        step = await session.page(first, min(item + 1, first + _STEP_ENTRIES))
        left = _left_behind(await session.fork_preview(first - 1), await self._files_going_back(first - 1))
        return partial(self._preview_lines, kept, step, left)

    async def chosen(self, item: int) -> None:
        await self.prepare([item])
        self.retry = Retry.of(self._rows[item], self.retry)
        self.answer(item)

    def actions(self) -> Mapping[Key, Action]:
        retry = self.retry
        return {
            Key("ctrl+g", "keep it, and go on after it"): self._keep,
            Key("ctrl+t", f"attempts: {retry.attempts}"): self._count,
            Key("ctrl+o", f"model: {retry.model.removeprefix('claude-')}"): self._model,
            Key("ctrl+e", f"effort: {retry.effort or 'default'}"): self._effort,
            Key("tab", "all steps" if self._prompts_only else "prompts only"): self._toggle,
        }

    async def _keep(self) -> None:
        if (item := self.current) is not None:
            self.retry = replace(self.retry, boundary=item)
            self.answer(item)

    async def _count(self) -> None:
        self.retry = replace(self.retry, attempts=self.retry.attempts % MAX_ATTEMPTS + 1)

    async def _model(self) -> None:
        if not (models := await self._project.provider.models()):
            raise LocacError("The server lists no models. Fork first, then name one with /model ID.")
        options = {each.id: (each.name, "") for each in models}
        if model := await Options("The model for the retry", options, self.retry.model).ask(self.app):
            self.retry = replace(self.retry, model=model)

    async def _effort(self) -> None:
        levels = [None, *EFFORTS]
        self.retry = replace(self.retry, effort=levels[(levels.index(self.retry.effort) + 1) % len(levels)])

    async def _toggle(self) -> None:
        self._prompts_only = not self._prompts_only
        was = self.current or 0
        items = await self.matching(self.query_text)
        nearest = items[max(bisect_right(items, was) - 1, 0)] if items else None
        await self.reload(lambda seq: seq == nearest)

    async def _files_going_back(self, boundary: int) -> RollbackPreview | None:
        files = self._session.files
        if (point := await files.point_of_step(boundary)) is None:
            return None
        # One look at the files serves every row. It is shielded, since each move cancels the last preview.
        if self._files_now is None:
            self._files_now = asyncio.create_task(self._cleanup.enter_async_context(files.look()))
        return await files.preview(point, await asyncio.shield(self._files_now))

    async def finish_looking(self) -> None:
        if self._files_now:
            await asyncio.wait([self._files_now])

    def _preview_lines(
        self, kept: Sequence[Entry], step: Sequence[Entry], left: Sequence[Line], width: int
    ) -> list[Line]:
        gutter = gutter_width(self._session.length)
        height = self.preview_height
        does = "and does this again" if all(each.kind in REPEATABLE for each in step[:1]) else "without this"
        rule = shorten([(f"── the fork starts here, {does} ".ljust(width, "─"), f"bold {ACCENT}")], width)
        titles = {label: each.title for label, each in self._session.state.findings.items()}
        before = _transcript_lines(kept, titles, gutter, width)[-max(height // 5, 1) :]
        shown = _transcript_lines(step, titles, gutter, width)
        if len(shown) > (room := max(height // 3, 2)):
            shown[room - 1 :] = [[(" " * gutter + f"… {len(shown) - room + 1} more rows", "dim")]]
        return [*before, rule, *shown, BLANK, *left]


def _said(step: StepRow) -> str:
    return step.did if step.calls else unmarked(step.gist) if step.kind == "reply" else step.gist


def _transcript_lines(
    entries: Sequence[Entry], titles: Mapping[str, str], gutter: int, width: int
) -> list[Line]:
    lines: list[Line] = []
    for entry in entries:
        title = titles.get(entry.finding or "", "") if isinstance(entry, ResultEntry) else ""
        parts = [
            part for part in entry_parts(entry, expanded=False, title=title)[:_LISTED] if part is not GAP
        ]
        rows = [row for part in parts for row in rows_of(part, width - gutter)]
        lines += [
            [(("" if at else f"{entry.seq} ").rjust(gutter), "dim"), *row.runs] for at, row in enumerate(rows)
        ]
    return lines


def _left_behind(cut: ForkPreview, files: RollbackPreview | None) -> list[Line]:
    lines = [[*heading("The retry leaves behind"), (f"  {plural(cut.entries, 'step')}", "dim")]]
    findings = [
        [
            ("  ", ""),
            word(each.name, "bold"),
            (" ", ""),
            *severity_word(each.severity),
            (" ", ""),
            word(each.title),
        ]
        for each in cut.findings
    ]
    own = [[("  ", ""), (f"{entry.seq} ", "dim"), word(entry.gist, WARNING)] for entry in cut.auditors]
    prompts = [[("  ", ""), (f"{entry.seq} › ", "dim"), word(entry.gist)] for entry in cut.prompts]
    for rows, total in ((own, len(own)), (findings, len(findings)), (prompts, cut.prompt_count)):
        lines += rows[:_LISTED]
        if total > _LISTED:
            lines.append([(f"  and {total - _LISTED:,} more", "dim")])
    if cut.verdicts:
        lines.append([(f"  {plural(cut.verdicts, 'verdict')} of the model", "")])
    if files and (files.changes or files.unrestorable):
        return [*lines, BLANK, heading("Files that would go back"), *preview_lines(files)]
    return [*lines, *([[("  changes to ", ""), word(", ".join(cut.files), WARNING)]] if cut.files else [])]
