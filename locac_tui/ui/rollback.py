"""`/rollback`, its pickers, and the list of files that a restore would change."""

from collections.abc import Mapping, Sequence

from locac_tui.core.clock import local
from locac_tui.core.errors import LocacError
from locac_tui.core.snapshots import FileChange, Restored, Snapshot
from locac_tui.core.text import plural
from locac_tui.sessions.files import RollbackPreview, find_point, problems_in_words
from locac_tui.sessions.session import Session
from locac_tui.sessions.timeline import RollbackPoint
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.render.code import diff_runs
from locac_tui.ui.render.lines import ACCENT, BAD, BLANK, GOOD, WARNING, Line, word
from locac_tui.ui.shell import Shell
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Picker, matches_filter
from locac_tui.ui.widgets.sheet import ListRow, PaneText

_VERBS = {"added": ("restore", GOOD), "modified": ("revert", ""), "deleted": ("delete", BAD)}
_BY_OTHERS = {True: "  ! not the agent's change", False: "  ? by a call that was cut short, or since"}
_MOST_FILES = 500


async def rollback(screen: Shell, argument: str) -> None:
    session = screen.session
    if session.read_only:
        raise LocacError(f"{session.read_only} Its files can be rolled back only from there.")
    points = await session.files.rollback_points()
    if argument:
        find_point(points, argument)  # refuse before any run is stopped
    if not await screen.may_stop():
        return
    points = await session.files.rollback_points()
    only: list[str] | None = None
    async with session.files.look() as now:
        if argument:
            point: RollbackPoint | None = find_point(points, argument)
        else:
            picker = RollbackPicker(session, points, now)
            point = await picker.ask(screen.app)
            only = picker.only
        if point is None:
            return
        preview = await session.files.preview(point, now, only)
    part = "" if only is None else f"only {plural(len(only), 'file')} "
    if not (preview.changes or preview.unrestorable):
        screen.say(f"The files are already as they were in snapshot {point.id[:8]}.")
    elif await confirm(
        screen.app,
        f"Roll back {part}to {point.id[:8]}, before “{point.label}”?",
        preview_lines(preview),
        "roll back",
        "cancel",
    ):
        tell_of_problems(screen, await session.files.roll_back(point, only))


class RollbackPicker(Picker[RollbackPoint]):
    """After a choice, `only` holds the paths to restore, or None for all."""

    choose = "roll back"

    def __init__(self, session: Session, points: list[RollbackPoint], now: Snapshot) -> None:
        super().__init__("Rollback: take the files back to how they were")
        self._session = session
        self._points = points
        self._now = now
        self._unfolded: set[int] = set()
        self.only: list[str] | None = None

    async def matching(self, query: str) -> Sequence[RollbackPoint]:
        rows = []
        for point in self._points:
            steps = [step for step in point.steps if matches_filter(query, step.id[:8], step.label)]
            if steps or matches_filter(query, str(point.number), point.id[:8], point.label):
                rows += [point, *(steps if query or point.number in self._unfolded else ())]
        return rows

    def row(self, item: RollbackPoint, width: int) -> ListRow:
        fold = "  " if not item.steps else "▾ " if item.number in self._unfolded or self.query_text else "▸ "
        left = [
            (f"{item.number or '':>2} ", "bold"),
            word(item.id[:8], "dim"),
            ("     " if item.is_step else f" {fold}", ""),
            ("before ", "dim"),
            word(f"“{item.label}”" if item.prompt else item.label, "bold" if item.prompt else ""),
        ]
        if not self._session.files.has(item.id):
            return ListRow(left, [("unavailable", WARNING)])
        steps = f"{plural(len(item.steps), 'change')} · " if len(item.steps) > 1 else ""
        step = f"step {item.event.seq}" if item.event.seq >= 0 else "the start"
        return ListRow(left, [(f"{steps}{step} · {local(item.event.created_at)[5:]}", "dim")])

    async def preview(self, item: RollbackPoint) -> PaneText:
        return preview_lines(await self._session.files.preview(item, self._now))

    def actions(self) -> Mapping[Key, Action]:
        return {
            Key("tab", "choose files"): self._choose_files,
            Key("right", "single steps", "→←"): self._unfold,
            Key("left", ""): self._fold,
        }

    async def _choose_files(self) -> None:
        if (point := self.current) is None:
            return
        preview = await self._session.files.preview(point, self._now)
        if not preview.changes:
            raise LocacError("No file would change, so there is none to choose.")
        files = FilePicker(self._session, point, self._now, preview)
        if await files.ask(self.app):
            self.only = files.paths
            self.answer(point)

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


class FilePicker(Picker[FileChange]):
    """After a choice, `paths` holds the marked files, or the highlighted one."""

    choose = "roll back the marked files, or this one"
    beside = True

    def __init__(
        self, session: Session, point: RollbackPoint, now: Snapshot, preview: RollbackPreview
    ) -> None:
        super().__init__(f"Choose the files to take back to before “{point.label}”")
        self._session = session
        self._point_id = point.id
        self._now = now
        self._whole = preview
        self.paths: list[str] = []

    async def matching(self, query: str) -> Sequence[FileChange]:
        return [change for change in self._whole.changes if matches_filter(query, change.path)]

    def row(self, item: FileChange, width: int) -> ListRow:
        mark = ("✓" if item.path in self.paths else " ", f"bold {ACCENT}")
        return ListRow([mark, *change_lines([item], self._whole.by_others)[0]])

    async def preview(self, item: FileChange) -> PaneText:
        diff = await self._session.files.diff(self._now.id, self._point_id, item.path)
        return [*change_lines([item], self._whole.by_others), BLANK, *diff_runs(diff)]

    async def chosen(self, item: FileChange) -> None:
        self.paths = self.paths or [item.path]
        self.answer(item)

    def actions(self) -> Mapping[Key, Action]:
        return {Key("tab", "mark"): self._mark}

    async def _mark(self) -> None:
        if (item := self.current) is not None:
            (self.paths.remove if item.path in self.paths else self.paths.append)(item.path)
            await self.move(1)


def change_lines(changes: Sequence[FileChange], by_others: Mapping[str, bool]) -> list[Line]:
    lines: list[Line] = []
    for change in changes[:_MOST_FILES]:
        verb, style = _VERBS[change.kind]
        mark = _BY_OTHERS[by_others[change.path]] if change.path in by_others else ""
        lines.append([(f"  {verb:<9}", style), word(change.path), (mark, f"bold {WARNING}")])
    more = len(changes) - len(lines)
    return [*lines, [(f"  and {more:,} more", "dim")]] if more else lines


def preview_lines(preview: RollbackPreview) -> list[Line]:
    count = len(preview.changes)
    nothing = "No file would change." if preview.unrestorable else "The files are already so."
    lines: list[Line] = [[(f"{plural(count, 'file')} would change" if count else nothing, "bold")]]
    lines += change_lines(preview.changes, preview.by_others)
    lines += [
        [word(f"! Cannot be restored: {path} ({why})", WARNING)] for path, why in preview.unrestorable[:20]
    ]
    for diff in preview.diffs.values():
        lines += [BLANK, *diff_runs(diff)]
    return lines


def tell_of_problems(screen: Shell, restored: Restored) -> None:
    if restored.problems:
        screen.say(problems_in_words(restored), "warning")
