"""A screen for any list of changed files, with the diff of the highlighted one."""

import re
from collections.abc import Sequence

from locac_tui.core.snapshots import FileDiff
from locac_tui.core.text import plural
from locac_tui.ui.render.code import code_runs
from locac_tui.ui.render.lines import BAD, BLANK, GOOD, WARNING, Line, paragraph, word
from locac_tui.ui.render.safe import clean
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Picker, matches_filter
from locac_tui.ui.widgets.sheet import ListRow, PaneText

_KINDS = {"added": ("A", GOOD), "modified": ("M", WARNING), "deleted": ("D", BAD)}
_MARKS = {"+": (GOOD, " on $success 15%"), "-": (BAD, " on $error 15%"), " ": ("", "")}
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_PAGES = {"enter": 1, "space": 1, "pagedown": 1, "pageup": -1}


class DiffScreen(Picker[FileDiff]):
    """`warning` stands above each diff, and says what the list leaves out."""

    beside = letter_keys = True

    def __init__(self, title: str, diffs: Sequence[FileDiff], warning: str = "") -> None:
        added = sum(each.diff.added for each in diffs)
        removed = sum(each.diff.removed for each in diffs)
        super().__init__(f"{title}: {plural(len(diffs), 'file')}, +{added:,} -{removed:,}")
        self._diffs = diffs
        self._warning = warning

    async def matching(self, query: str) -> Sequence[FileDiff]:
        return [each for each in self._diffs if matches_filter(query, each.path)]

    def row(self, item: FileDiff, width: int) -> ListRow:
        letter, style = _KINDS[item.kind]
        counts = []
        if item.diff.added:
            counts.append((f" +{item.diff.added:,}", GOOD))
        if item.diff.removed:
            counts.append((f" -{item.diff.removed:,}", BAD))
        room = max(width - 3 - sum(len(text) for text, _ in counts), 8)
        path = item.path if len(item.path) <= room else f"…{item.path[1 - room :]}"
        return ListRow([(f"{letter} ", f"bold {style}"), word(path)], counts)

    async def preview(self, item: FileDiff) -> PaneText:
        warning = [*paragraph(self._warning, WARNING), BLANK] if self._warning else []
        return [*warning, [word(item.path, "bold"), (f"  {item.kind}", "dim")], *diff_lines(item)]

    async def press(self, key: str) -> bool:
        if key not in _PAGES:
            return await super().press(key)
        self.turn_preview(_PAGES[key])
        return True

    def _show_keys(self) -> None:
        scroll = Key("pagedown", "scroll the diff", "PgUp PgDn")
        self.key_bar.show([Key("down", "file", "↑↓"), scroll, Key("slash", "filter"), Key("escape", "close")])


def diff_lines(file: FileDiff) -> list[Line]:
    """Highlighted code, each line with its number: the old one if it was removed, and otherwise the new."""
    rows = clean(file.diff.text).split("\n")
    start = next((at for at, row in enumerate(rows) if _HUNK.match(row)), len(rows))
    lines: list[Line] = [[(row, WARNING)] for row in rows[:start] if not row.startswith(("--- ", "+++ "))]
    body = rows[start:]
    old_code, new_code = (
        iter(code_runs("\n".join(row[1:] for row in body if row[:1] in (" ", mark)), path=file.path))
        for mark in "-+"
    )
    old = new = 0
    for row in body:
        if hunk := _HUNK.match(row):
            old = int(hunk[1])
            new = int(hunk[2])
            lines.append([(row, "$text-primary")])
        elif (mark := row[:1]) in _MARKS:
            was = next(old_code) if mark != "+" else []
            now = next(new_code) if mark != "-" else []
            number, code = (old, was) if mark == "-" else (new, now)
            colour, tint = _MARKS[mark]
            gutter = [(f"{number:>4} ", "dim"), (f"{mark} ", f"bold {colour}{tint}")]
            lines.append([*gutter, *((text, f"{style}{tint}".strip()) for text, style in code)])
            old = old + (mark != "+")
            new = new + (mark != "-")
        else:
            lines.append([(row, "dim" if mark == "\\" else WARNING)])
    return lines
