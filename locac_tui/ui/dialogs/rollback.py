"""The picker of `/rollback`: whole runs first, which unfold into their single steps."""

from collections.abc import Mapping, Sequence

from locac_tui.domain.clock import local
from locac_tui.domain.text import plural
from locac_tui.service.live import LiveSession
from locac_tui.service.restoring import preview
from locac_tui.service.timeline import Point
from locac_tui.ui.dialogs.picker import Action, Picker, holds
from locac_tui.ui.previews.files import preview_lines
from locac_tui.ui.render.lines import WARNING, word
from locac_tui.ui.widgets.keybar import Key
from locac_tui.ui.widgets.rowlist import Row
from locac_tui.ui.widgets.sheet import Text
from locac_tui.workspace.snapshots.model import Snapshot


class RollbackPicker(Picker[Point]):
    choose = "roll back"

    def __init__(self, live: LiveSession, points: list[Point], now: Snapshot) -> None:
        super().__init__("Rollback: take the files back to how they were")
        self._live, self._points, self._now = live, points, now
        self._unfolded: set[int] = set()

    async def matching(self, query: str) -> Sequence[Point]:
        rows = []
        for point in self._points:
            steps = [step for step in point.steps if holds(query, step.id[:8], step.label)]
            if steps or holds(query, str(point.number), point.id[:8], point.label):
                rows += [point, *(steps if query or point.number in self._unfolded else ())]
        return rows

    def row(self, item: Point, width: int) -> Row:
        fold = "  " if not item.steps else "▾ " if item.number in self._unfolded or self.query_text else "▸ "
        left = [
            (f"{item.number or '':>2} ", "bold"),
            word(item.id[:8], "dim"),
            ("     " if item.is_step else f" {fold}", ""),
            ("before ", "dim"),
            word(f"“{item.label}”" if item.prompt else item.label, "bold" if item.prompt else ""),
        ]
        if not self._live.project.bench.snapshots.has(item.id):
            return Row(left, [("unavailable", WARNING)])
        steps = f"{plural(len(item.steps), 'change')} · " if len(item.steps) > 1 else ""
        return Row(left, [(f"{steps}step {item.event.seq} · {local(item.event.created_at)[5:]}", "dim")])

    async def preview(self, item: Point) -> Text:
        return preview_lines(await preview(self._live, item, self._now))

    def actions(self) -> Mapping[Key, Action]:
        return {Key("right", "single steps", "→←"): self._unfold, Key("left", ""): self._fold}

    async def _unfold(self) -> None:
        if (item := self.current) is not None and item.steps:
            self._unfolded.add(item.number)
            await self.reload()

    async def _fold(self) -> None:
        item = self.current
        for run in self._points:
            if item is run or any(item is step for step in run.steps):
                self._unfolded.discard(run.number)
                await self.reload(lambda row, run=run: row is run)  # type: ignore[misc]
