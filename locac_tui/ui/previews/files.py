"""Files that a restore would change."""

from collections.abc import Mapping, Sequence

from locac_tui.domain.text import plural
from locac_tui.service.restoring import Preview
from locac_tui.ui.render.code import diff_runs
from locac_tui.ui.render.lines import BAD, BLANK, GOOD, WARNING, Line, word
from locac_tui.workspace.snapshots.model import FileChange

_VERBS = {"added": ("restore", GOOD), "modified": ("revert", ""), "deleted": ("delete", BAD)}
_BY_OTHERS = {True: "  ! not the agent's change", False: "  ? by a call that was cut short, or since"}
_MOST_FILES = 500


def change_lines(changes: Sequence[FileChange], by_others: Mapping[str, bool]) -> list[Line]:
    lines: list[Line] = []
    for change in changes[:_MOST_FILES]:
        verb, style = _VERBS[change.kind]
        mark = _BY_OTHERS[by_others[change.path]] if change.path in by_others else ""
        lines.append([(f"  {verb:<9}", style), word(change.path), (mark, f"bold {WARNING}")])
    more = len(changes) - len(lines)
    return [*lines, [(f"  and {more:,} more", "dim")]] if more else lines


def preview_lines(preview: Preview) -> list[Line]:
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
