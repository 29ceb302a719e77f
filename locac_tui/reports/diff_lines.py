"""Which line of a pull request's diff a citation can be shown on."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from locac_tui.core.facts import ChangedFile, Citation, Review

CONTEXT_LINES = 3  # GitHub shows so many on each side of an edit, and refuses a comment beyond them.


class DiffLine(NamedTuple):
    path: str  # as the diff names the file, which after a rename is its new path on both sides
    line: int
    side: Literal["LEFT", "RIGHT"]


class DiffLines:
    def __init__(self, review: Review) -> None:
        self._review = review
        # A file with a remark may be compared as something other than its lines, as a notebook or a lock file is.
        files = [each for each in review.files if not each.remark]
        self._in_head = {each.path: each for each in files if each.kind != "deleted"}
        self._in_base = {each.old_path or each.path: each for each in files}

    def line_for(self, cited: Citation) -> DiffLine | None:
        """The first cited line that changed, or else the first that is context. None if the diff shows none."""
        if cited.outside:
            return None
        lines = range(cited.start_line, cited.end_line + 1)
        if cited.revision in ("", self._review.head) and (file := self._in_head.get(cited.path)):
            return _in_head(file, lines)
        if cited.revision == self._review.base and (file := self._in_base.get(cited.path)):
            return _in_base(file, lines)
        return None


def _in_head(file: ChangedFile, lines: range) -> DiffLine | None:
    added = [range(first, first + count) for _, _, first, count in file.edits]
    if line := _first_shared(lines, added) or _first_shared(lines, map(_with_context, added)):
        return DiffLine(file.path, line, "RIGHT")
    return None


def _in_base(file: ChangedFile, lines: range) -> DiffLine | None:
    removed = [range(first, first + count) for first, count, _, _ in file.edits]
    if line := _first_shared(lines, removed):
        return DiffLine(file.path, line, "LEFT")
    if line := _first_shared(lines, map(_with_context, removed)):
        # GitHub names an unchanged line by its number in the head.
        shift = sum(added - gone for first, gone, _, added in file.edits if first <= line)
        return DiffLine(file.path, line + shift, "RIGHT")
    return None


def _with_context(edit: range) -> range:
    return range(edit.start - CONTEXT_LINES, edit.stop + CONTEXT_LINES)


def _first_shared(lines: range, stretches: Iterable[range]) -> int | None:
    for stretch in stretches:
        first = max(lines.start, stretch.start)
        if first < min(lines.stop, stretch.stop):
            return first
    return None
