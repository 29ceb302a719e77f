"""The screen of `/compare`: the live session on the left, another branch on the right."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from locac_tui.domain.errors import LocacError
from locac_tui.domain.session import START
from locac_tui.domain.snapshots import FileChange
from locac_tui.domain.state import Case
from locac_tui.domain.text import clip, listing, plural
from locac_tui.domain.usage import dollars
from locac_tui.service.comparison import Comparison, Pairing, Side
from locac_tui.service.session import Session
from locac_tui.ui.findings.preview import case_lines
from locac_tui.ui.render.code import diff_runs
from locac_tui.ui.render.labels import case_row, status_word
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

CompareItem = Comparison | Pairing | FileChange
_NOTHING: Line = [("—", "dim")]
_FILE_SIDES = {"added": (False, True), "deleted": (True, False), "modified": (True, True)}


class CompareScreen(Picker[CompareItem]):
    """Returns an item if the auditor wants to switch to the other branch."""

    choose = "switch branch"

    def __init__(self, session: Session, comparison: Comparison) -> None:
        parted = comparison.parted
        since = "they share no step" if parted == START else f"they parted after step {parted}"
        super().__init__(f"Compare the live session with {comparison.theirs.session.short_id}: {since}")
        self._session, self._comparison = session, comparison

    async def matching(self, query: str) -> Sequence[CompareItem]:
        comparison = self._comparison
        findings = [
            pair
            for pair in comparison.findings
            if matches_filter(query, *map(_filter_text, (pair.mine, pair.theirs)))
        ]
        files = [change for change in comparison.files or () if matches_filter(query, change.path)]
        return [*([] if query else [comparison]), *findings, *files]

    def row(self, item: CompareItem, width: int) -> ListRow:
        if isinstance(item, Comparison):
            left, right = _name(item.mine, "live"), _name(item.theirs, "other")
        elif isinstance(item, Pairing):
            left, right = (case_row(case) if case else _NOTHING for case in (item.mine, item.theirs))
        else:
            file: Line = [("file ", "dim"), word(item.path)]
            left, right = (file if has else _NOTHING for has in _FILE_SIDES[item.kind])
        both = isinstance(item, Pairing) and item.mine and item.theirs
        sign = " = " if both else " ≠ " if isinstance(item, FileChange) and item.kind == "modified" else " │ "
        # Lined up with the columns of the preview, which has no cursor before it.
        return ListRow(
            [*padded(left, max(width // 2 - 2, 1)), (sign, "dim" if sign == " │ " else "bold"), *right]
        )

    async def preview(self, item: CompareItem) -> PaneText:
        if isinstance(item, Comparison):
            return partial(_overview, item)
        if isinstance(item, FileChange):
            diff = await self._session.files.diff(*self._comparison.snapshots, item.path)
            return [[("From the live session's file (-) to the other's (+)", "dim")], *diff_runs(diff)]
        cases = [case for case in (item.mine, item.theirs) if case]
        places = await self._session.triage.places((each for case in cases for each in case.citations), 1)
        if len(cases) == 2:
            return lambda width: side_by_side(
                case_lines(cases[0], places, half_of(width)),
                case_lines(cases[1], places, half_of(width)),
                width,
            )
        where = "Only in the live session." if item.mine else "Only in the other branch. Tab adopts it."
        return lambda width: [[(where, ACCENT)], *case_lines(cases[0], places, width)]

    def actions(self) -> Mapping[Key, Action]:
        return {Key("tab", "adopt finding"): self._adopt}

    async def _adopt(self) -> None:
        item, other = self.current, self._comparison.theirs.session
        if not isinstance(item, Pairing) or item.mine or not item.theirs:
            raise LocacError("Move to a finding that only the other branch has, to adopt it.")
        label = await self._session.triage.adopt(other, item.theirs)
        self.notify(f"Adopted as {label}, with its quote checked again.", markup=False)
        self._comparison = await self._session.compare(other)
        await self.reload(
            lambda row: isinstance(row, Pairing) and bool(row.mine and row.mine.finding.label == label)
        )


def _filter_text(case: Case | None) -> str:
    if case is None:
        return ""
    finding = case.finding
    return " ".join(
        (finding.label, finding.title, finding.severity, finding.cwe, finding.citation.path, case.status)
    )


def _name(side: Side, role: str) -> Line:
    return [
        (f"{role} ", f"bold {ACCENT}"),
        word(side.session.short_id, "dim"),
        (" ", ""),
        word(side.session.name, "bold"),
    ]


def _overview(comparison: Comparison, width: int) -> list[Line]:
    sections: list[tuple[str, Callable[[Side], list[Line]]]] = [
        ("", _figures),
        ("Asked", lambda side: [[("› ", ACCENT), word(entry.text)] for entry in side.asked]),
        ("Read", lambda side: [[word(listing(side.read, 12), limit=900)]] if side.read else []),
        ("Changed", lambda side: [[word(listing(side.changed, 12), limit=900)]] if side.changed else []),
        (
            "Concluded",
            lambda side: (
                paragraph(unmarked(clip(side.concluded.text.strip(), 3_000))) if side.concluded else []
            ),
        ),
    ]
    lines: list[Line] = []
    for title, part in sections:
        left, right = part(comparison.mine), part(comparison.theirs)
        if left or right:
            head = [heading(title)] if title else []
            lines += side_by_side([*head, *(left or [_NOTHING])], [*head, *(right or [_NOTHING])], width)
    if comparison.files is None:
        lines += [BLANK, [("Their files cannot be compared: a snapshot is unavailable.", WARNING)]]
    return lines


def _figures(side: Side) -> list[Line]:
    parts = [plural(side.entries, "entry", "entries"), dollars(side.cost) if side.cost else ""]
    return [
        joined([[status_word(side.run.status if side.run else None)], *([(part, "dim")] for part in parts)])
    ]
