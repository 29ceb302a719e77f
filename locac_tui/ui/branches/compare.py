"""The screen of `/compare`: two sessions, or all the attempts at one step, with their differences first."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from locac_tui.core.choices import is_worse
from locac_tui.core.errors import LocacError
from locac_tui.core.session import START, SessionInfo
from locac_tui.core.snapshots import FileChange
from locac_tui.core.state import Case
from locac_tui.core.text import clip, listing, plural
from locac_tui.core.updates import Recorded, Stored, Update
from locac_tui.core.usage import dollars
from locac_tui.service.names import name_of
from locac_tui.service.project import Project
from locac_tui.sessions.comparison import Compared, Comparison, Side, line_up, opinion_in
from locac_tui.sessions.session import Session
from locac_tui.sessions.tree import Standing
from locac_tui.ui.branches.roster import standing_word
from locac_tui.ui.findings.preview import case_lines
from locac_tui.ui.render.code import diff_runs
from locac_tui.ui.render.labels import flaw_row, flaw_title, severity_word, status_word
from locac_tui.ui.render.lines import (
    ACCENT,
    BLANK,
    WARNING,
    Line,
    half_of,
    heading,
    joined,
    padded,
    paragraph,
    side_by_side,
    unmarked,
    word,
)
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Picker, matches_filter
from locac_tui.ui.widgets.sheet import ListRow, PaneText

_ASPECTS: Mapping[str, Callable[[Case], str]] = {
    "verdict": opinion_in,
    "severity": lambda case: case.finding.severity,
}
_NOTHING: Line = [("—", "dim")]
_FILE_WORDS = {"added": "in {}, not A", "deleted": "in A, not {}", "modified": "A ≠ {}"}
_UNFINISHED = ("running", "interrupted", "over budget", "refused", "failed")
_REFRESH_SECONDS = 1
_BESIDE_LETTERS = 76  # what the branches' letters must leave of a row


class Column(Struct, frozen=True):
    """One branch of a comparison."""

    place: int
    name: str
    side: Side
    standing: Standing

    @property
    def letter(self) -> str:
        return chr(ord("A") + self.place % 26) + str(self.place // 26 or "")


class Lineup(Struct, frozen=True):
    columns: list[Column]
    comparisons: list[Comparison]  # of the first branch with each other one
    flaws: list[Compared]

    @classmethod
    async def of(cls, project: Project, live: Session, branches: Sequence[SessionInfo]) -> "Lineup":
        """More than two `branches` are an original and the attempts at one of its steps."""
        views = [live if each.id == live.info.id else await project.view(each) for each in branches]
        comparisons = [await views[0].compare(each) for each in branches[1:]]
        sides = [comparisons[0].mine, *(each.theirs for each in comparisons)]
        columns = [
            Column(
                at,
                await name_of(project, view.info),
                side,
                Standing.of(await view.ending(), is_audit=view.info.profile.listed),
            )
            for at, (view, side) in enumerate(zip(views, sides, strict=True))
        ]
        return cls(columns, comparisons, line_up(comparisons))

    @property
    def parted(self) -> int:
        return self.comparisons[0].parted

    @property
    def attempts(self) -> int:
        return len(self.comparisons) if len(self.comparisons) > 1 else 0


class FileRow(NamedTuple):
    column: int
    change: FileChange


class SharedRow(NamedTuple):
    flaws: list[Compared]


CompareItem = Column | Compared | FileRow | SharedRow


class CompareScreen(Picker[CompareItem]):
    """Returns an item if the auditor wants to switch to `branch`."""

    letter_keys = True
    beside = True
    beside_from = 170

    def __init__(self, project: Project, live: Session, lineup: Lineup) -> None:
        parted = lineup.parted
        since = "they share no step" if parted == START else f"they parted after step {parted}"
        what = f"the original and {lineup.attempts} attempts" if lineup.attempts else "two sessions"
        super().__init__(f"Compare {what}: {since}")
        self._project = project
        self._live = live
        self._lineup = lineup
        ids = [column.side.session.id for column in lineup.columns]
        self._live_at = ids.index(live.info.id) if live.info.id in ids else None
        self._preferred: int | None = None  # the branch whose findings to show and to adopt
        self._marked: dict[int, tuple[Compared, int]] = {}  # by the flaw's identity, with its source
        self._unfolded = False
        # A run may end before this screen is mounted, and so go unheard.
        self._is_stale = any(column.standing.status == "running" for column in lineup.columns)
        self._unsubscribe: Callable[[], object] = lambda: None

    async def on_mount(self) -> None:
        self._unsubscribe = self._project.subscribe(self._hear)
        self.set_interval(_REFRESH_SECONDS, self._tick)

    def on_unmount(self) -> None:
        self._unsubscribe()

    def _hear(self, update: Update) -> None:
        if isinstance(update, Recorded) or (isinstance(update, Stored) and update.entry.facts):
            self._is_stale |= any(update.session == each.side.session.id for each in self._lineup.columns)

    async def _tick(self) -> None:
        """Take in what running branches have found, but not under the auditor's marks or during an adoption."""
        if self._is_stale and not self._marked and not self.is_acting:
            with suppress(LocacError):  # the comparison stays as it was last read
                await self._read_again(follow=True)

    async def _read_again(self, *, follow: bool) -> None:
        """With `follow`, the cursor stays on its finding, and otherwise in its place."""
        self._is_stale = False
        branches = [column.side.session for column in self._lineup.columns]
        self._lineup = await Lineup.of(self._project, self._live, branches)
        was = self.current
        known = (
            {case.finding.fingerprint for case in was.cases if case} if isinstance(was, Compared) else set()
        )

        def is_same(item: CompareItem) -> bool:
            return isinstance(item, Compared) and any(
                c and c.finding.fingerprint in known for c in item.cases
            )

        await self.reload(is_same if follow else None)

    @property
    def choose(self) -> str:  # type: ignore[override]
        if isinstance(self.current, SharedRow):
            return "fold" if self._unfolded else "unfold"
        return f"switch to {self._lineup.columns[self._column].letter}"

    @property
    def branch(self) -> SessionInfo:
        return self._lineup.columns[self._column].side.session

    @property
    def _column(self) -> int:
        """The branch that the highlighted row is about."""
        item = self.current
        if isinstance(item, Column):
            return item.place
        if isinstance(item, Compared):
            return self._source(item)
        return item.column if isinstance(item, FileRow) else 0

    def _sources(self, flaw: Compared) -> list[int]:
        having = [at for at, case in enumerate(flaw.cases) if case]
        return [at for at in having if at != self._live_at] or having

    def _source(self, flaw: Compared) -> int:
        sources = self._sources(flaw)
        if self._preferred is not None and self._preferred in sources:
            return self._preferred
        return next((at for at in sources if at in flaw.rated_highest), sources[0])

    async def matching(self, query: str) -> Sequence[CompareItem]:
        lineup = self._lineup
        flaws = [flaw for flaw in lineup.flaws if matches_filter(query, *map(_filter_text, flaw.cases))]
        differing = [flaw for flaw in flaws if flaw.differences]
        shared = [flaw for flaw in flaws if not flaw.differences]
        files = [
            FileRow(column, change)
            for column, comparison in enumerate(lineup.comparisons, 1)
            for change in comparison.files or ()
            if matches_filter(query, change.path)
        ]
        if query:
            return [*differing, *files, *shared]
        fold = [SharedRow(shared)] if shared else []
        return [*lineup.columns, *differing, *files, *fold, *(shared if self._unfolded else ())]

    def opens_on(self, items: Sequence[CompareItem], query: str) -> int:
        return int(not query and self._live_at == 0)

    def row(self, item: CompareItem, width: int) -> ListRow:
        if isinstance(item, Column):
            return ListRow(self._title(item), self._figures(item))
        if isinstance(item, Compared):
            return self._flaw_row(item, width)
        if isinstance(item, SharedRow):
            among = "all" if self._lineup.attempts else "both"
            text = f"{plural(len(item.flaws), 'flaw')} the same in {among}"
            return ListRow([("▾ " if self._unfolded else "▸ ", "dim"), (text, "dim")])
        how = _FILE_WORDS[item.change.kind].format(self._lineup.columns[item.column].letter)
        return ListRow([("  file ", "dim"), word(item.change.path)], [(how, WARNING)])

    def _title(self, column: Column) -> Line:
        at = column.place
        return [
            (f"{column.letter} ", f"bold {ACCENT}"),
            ("● " if at == self._live_at else "", f"bold {ACCENT}"),
            ("original: " if self._lineup.attempts and not at else "", "dim"),
            word(column.name, "bold"),
        ]

    def _figures(self, column: Column) -> Line:
        spent = column.side.cost
        price = "≈$?" if spent is None else dollars(spent)
        return [
            *padded([standing_word(column.standing)], 11),
            (f"{price:>7}  {column.side.session.short_id}", "dim"),
        ]

    def _flaw_row(self, flaw: Compared, width: int) -> ListRow:
        lineup = self._lineup
        mark = ("◆ ", f"bold {WARNING}") if id(flaw) in self._marked else ("  ", "")
        status = [] if flaw.flaw.status == "open" else [status_word(flaw.flaw.status)]
        left = [mark, *severity_word(flaw.severity, 9), *joined([status, [flaw_title(flaw.flaw)]], " ")]
        right = joined([[(note, WARNING if flaw.differences else "dim")] for note in self._notes(flaw)])
        if lineup.attempts and len(lineup.columns) * 2 + _BESIDE_LETTERS <= width:
            letters = (
                (f" {column.letter}", f"bold {ACCENT}") if each else (" " + "·" * len(column.letter), "dim")
                for column, each in zip(lineup.columns, flaw.cases, strict=True)
            )
            right = [*right, (" ", ""), *letters]
        return ListRow(left, right)

    def _notes(self, flaw: Compared) -> list[str]:
        differing = [what for what in _ASPECTS if what in flaw.differences]
        if self._lineup.attempts:
            return self._notes_on_attempts(flaw, differing)
        columns = self._lineup.columns
        having = {column.letter: case for column, case in zip(columns, flaw.cases, strict=True) if case}
        notes = []
        for what in differing:
            notes.append(" ≠ ".join(f"{letter} {_ASPECTS[what](case)}" for letter, case in having.items()))
        if len(having) == 1:
            notes.append(f"only in {min(having)}, as {flaw.flaw.id}")
        return notes or [flaw.flaw.id]

    def _notes_on_attempts(self, flaw: Compared, differing: Sequence[str]) -> list[str]:
        lineup = self._lineup
        notes = []
        if differing:
            notes.append(f"≠ {', '.join(differing)}")
        if flaw.first.seq > lineup.parted:
            notes.append(f"found by {flaw.found_by(lineup.parted)} of {lineup.attempts}")
        elif "severity" in differing:
            letters = ", ".join(lineup.columns[at].letter for at in flaw.rated_highest)
            notes.append(f"{flaw.severity} in {letters}")
        else:
            notes.append("inherited")
        return notes

    async def preview(self, item: CompareItem) -> PaneText:
        self.redraw()  # what Enter does depends on the row
        lineup = self._lineup
        if isinstance(item, Column):
            return partial(self._overview, max(item.place, 1))
        if isinstance(item, SharedRow):
            return [flaw_row(each.flaw) for each in item.flaws]
        if isinstance(item, FileRow):
            snapshots = lineup.comparisons[item.column - 1].snapshots
            diff = await self._live.files.diff(*snapshots, item.change.path)
            other = lineup.columns[item.column].letter
            return [[(f"From the file of A (-) to that of {other} (+)", "dim")], *diff_runs(diff)]
        having = [(column, case) for column, case in zip(lineup.columns, item.cases, strict=True) if case]
        places = await self._live.triage.places((each for _, case in having for each in case.citations), 1)

        def whole(column: Column, case: Case, width: int) -> list[Line]:
            return [self._title(column), *case_lines(item.flaw, case, places, width)]

        if len(having) == 2 and not lineup.attempts:
            return lambda width: side_by_side(
                whole(*having[0], half_of(width)), whole(*having[1], half_of(width)), width
            )
        source = self._source(item)
        each_has = joined(
            [
                (f"{c.letter} ", f"bold {ACCENT}"),
                *severity_word(case.finding.severity),
                (f" {opinion_in(case)}", "dim"),
            ]
            for c, case in having
        )
        head = [each_has] if len(having) > 1 else []
        return lambda width: [*head, *whole(lineup.columns[source], item.cases[source] or item.first, width)]

    def _overview(self, other: int, width: int) -> list[Line]:
        """The first branch beside another, from where they parted."""
        first = self._lineup.columns[0]
        second = self._lineup.columns[other]
        lines = side_by_side(self._summary(first), self._summary(second), width)
        for title, part in _SECTIONS.items():
            left = part(first.side)
            right = part(second.side)
            if left or right:
                lines += side_by_side(_section(title, first, left), _section(title, second, right), width)
        if self._lineup.comparisons[other - 1].files is None:
            lines += [BLANK, [("Their files cannot be compared: a snapshot is unavailable.", WARNING)]]
        return lines

    def _summary(self, column: Column) -> list[Line]:
        side = column.side
        standing = column.standing
        figures = plural(side.entries, "step") + ("" if side.cost is None else f", {dollars(side.cost)}")
        why = [joined([[standing_word(standing)], [word(standing.why)]])] if standing.why else []
        return [self._title(column), [(f"{figures} since the split", "dim")], *why]

    async def chosen(self, item: CompareItem) -> None:
        if isinstance(item, SharedRow):
            self._unfolded = not self._unfolded
            await self.reload()
        else:
            self.answer(item)

    def actions(self) -> Mapping[Key, Action]:
        item = self.current
        has_choice = isinstance(item, Compared) and len(self._sources(item)) > 1
        return {
            Key("a", f"adopt {len(self._marked)} marked" if self._marked else "adopt"): self._adopt_chosen,
            Key("tab", ""): self._adopt_chosen,
            Key("A", "adopt all", "shift+a", rare=True): self._adopt_all,
            Key("space", "mark"): self._mark,
            Key("right", "whose" if has_choice else "", "←→"): partial(self._turn_source, 1),
            Key("left", ""): partial(self._turn_source, -1),
        }

    async def _turn_source(self, step: int) -> None:
        if isinstance(flaw := self.current, Compared):
            sources = self._sources(flaw)
            self._preferred = sources[(sources.index(self._source(flaw)) + step) % len(sources)]
            if id(flaw) in self._marked:
                self._marked[id(flaw)] = flaw, self._preferred
            self.redraw(preview=True)

    def _is_missing_here(self, flaw: Compared) -> bool:
        return self._live_at is None or flaw.cases[self._live_at] is None

    def _raises(self, flaw: Compared, source: int) -> Case | None:
        """The live session's case, if that branch rates the flaw higher and the auditor has not done so too."""
        rated = flaw.flaw.finding
        if rated.revised_by == "auditor" and rated.severity == flaw.severity:
            return None
        mine = None if self._live_at is None else flaw.cases[self._live_at]
        theirs = flaw.cases[source]
        return mine if mine and theirs and is_worse(theirs.finding.severity, mine.finding.severity) else None

    def _adoptable(self) -> Compared:
        flaw = self.current
        if isinstance(flaw, Compared) and (
            self._is_missing_here(flaw) or self._raises(flaw, self._source(flaw))
        ):
            return flaw
        if isinstance(flaw, Compared) and any(self._raises(flaw, at) for at in self._sources(flaw)):
            raise LocacError("This session does not rate it higher. ← and → lead to one that does.")
        raise LocacError("Move to a flaw that the live session does not have, or rates lower, to adopt it.")

    async def _mark(self) -> None:
        flaw = self._adoptable()
        if self._marked.pop(id(flaw), None) is None:
            self._marked[id(flaw)] = flaw, self._source(flaw)
        await self.move(1)

    async def _adopt_chosen(self) -> None:
        await self._adopt(list(self._marked.values()) or [(self._adoptable(), self._column)])

    async def _adopt_all(self) -> None:
        """Take each listed finding that the live session lacks or rates lower, from a branch in which it counts."""
        wanted = []
        flaws = (item for item in self.items if isinstance(item, Compared))
        folded = (flaw for item in self.items if isinstance(item, SharedRow) for flaw in item.flaws)
        for flaw in {id(each): each for each in (*flaws, *folded)}.values():
            for at in (self._source(flaw), *flaw.rated_highest, *self._sources(flaw)):
                # What the auditor rated or set aside here is changed only when they pick it.
                mine = self._raises(flaw, at)
                raises = mine and flaw.flaw.finding.revised_by != "auditor"
                if flaw.cases[at] and flaw.flaw.counts and (raises or self._is_missing_here(flaw)):
                    wanted.append((flaw, at))
                    break
        if not wanted:
            raise LocacError("The live session has every flaw here that is not refuted.")
        await self._adopt(wanted)

    async def _adopt(self, wanted: Sequence[tuple[Compared, int]]) -> None:
        labels = []
        raised = []
        problems = []
        for flaw, at in wanted:
            column = self._lineup.columns[at]
            try:
                case = flaw.cases[at] or flaw.first
                if self._raises(flaw, at):
                    await self._live.triage.adopt_severity(flaw.flaw.id, case.finding)
                    raised.append(f"{flaw.flaw.id} to {case.finding.severity}")
                else:
                    labels.append(await self._live.triage.adopt(column.side.session, case, column.name))
            except LocacError as error:
                problems.append(str(error))
        if labels:
            said = f"Adopted into the live session as {listing(labels, 12)}, with each quote checked again."
            self.notify(said, markup=False)
        if raised:
            self.notify(f"Raised in the live session: {listing(raised, 12)}.", markup=False)
        if labels or raised:
            self._marked.clear()
            await self._read_again(follow=False)
        if problems:
            count = f"{len(problems)} of {len(wanted)} were not adopted. " if len(wanted) > 1 else ""
            raise LocacError(count + " ".join(dict.fromkeys(problems)))


def _section(title: str, column: Column, lines: list[Line]) -> list[Line]:
    if title == "Concluded" and column.standing.status in _UNFINISHED:
        title = f"Said last ({column.standing.status})"
    return [heading(title), *(lines or [_NOTHING])]


def _filter_text(case: Case | None) -> str:
    if case is None:
        return ""
    finding = case.finding
    return " ".join(
        (finding.name, finding.title, finding.severity, finding.cwe, finding.citation.path, opinion_in(case))
    )


_SECTIONS: Mapping[str, Callable[[Side], list[Line]]] = {
    "Asked": lambda side: [[("› ", ACCENT), word(entry.text)] for entry in side.asked],
    "Read": lambda side: [[word(listing(side.read, 12), limit=900)]] if side.read else [],
    "Changed": lambda side: [[word(listing(side.changed, 12), limit=900)]] if side.changed else [],
    "Concluded": lambda side: (
        paragraph(unmarked(clip(side.concluded.text.strip(), 3_000))) if side.concluded else []
    ),
}
