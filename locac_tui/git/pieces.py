"""Divides a change into pieces that each fit a given size. Together they hold every changed line."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from locac_tui.core.facts import Read, Shown, Span
from locac_tui.core.text import clip
from locac_tui.git.change_text import file_line, rows_shown
from locac_tui.git.hunks import FileHunks, Hunk, Row

MIN_PIECE_CHARS = 2_500  # room for the longest headings and the longest row


class Piece(Struct, frozen=True):
    text: str
    shown: list[Shown]  # to store with the entry that gives it to a model, as are the reads
    reads: list[Read]

    @property
    def spans(self) -> tuple[Span, ...]:
        return tuple(each.span for each in self.shown)

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(each.path for each in self.shown))


def pieces(change: Iterable[FileHunks], size: int, shown: Iterable[Shown] = ()) -> list[Piece]:
    """What is not yet `shown`, in pieces of at most `size` characters. Only a hunk too large for one is divided."""
    packer = _Packer(max(size, MIN_PIECE_CHARS))
    seen = rows_shown(shown)
    for each in change:
        done = seen.get((each.file.path, each.file.version), [])
        if not each.hunks and not done:
            packer.add(each, Hunk("", []))
        for hunk in each.hunks:
            due = [at for at, row in enumerate(hunk.rows) if _is_due(row, done)]
            if due:
                is_begun = any(row.order is not None for row in hunk.rows[: due[0]])
                packer.add(each, hunk._replace(rows=hunk.rows[due[0] :]) if is_begun else hunk)
    return packer.finish()


def _is_due(row: Row, done: Sequence[range]) -> bool:
    return row.order is not None and not any(row.order in rows for rows in done)


class _Packer:
    def __init__(self, size: int) -> None:
        self._size = size
        self._room = size
        self._pieces: list[Piece] = []
        self._lines: list[str] = []
        self._shown: list[Shown] = []
        self._reads: list[Read] = []

    def add(self, file: FileHunks, hunk: Hunk) -> None:
        heading = f"=== {file_line(file.file)}"
        opening = []
        if hunk.rows and hunk.inside:
            opening.append(f"@@ {clip(f'in {hunk.inside}', 200)}".strip())
        elif hunk.rows:
            opening.append("@@")
        opening += hunk.notes
        if _length([heading, *opening, *(row.text for row in hunk.rows)]) > self._room:
            self._close()
        at = 0
        while True:
            is_open = bool(self._shown) and self._shown[-1].path == file.file.path
            if not is_open:
                self._write([heading])
            self._write(opening)
            start = at
            while at < len(hunk.rows) and (at == start or len(hunk.rows[at].text) < self._room):
                self._write([hunk.rows[at].text])
                at += 1
            self._note(file, hunk.rows[start:at])
            if at == len(hunk.rows):
                return
            self._close()

    def finish(self) -> list[Piece]:
        self._close()
        return self._pieces

    def _write(self, lines: list[str]) -> None:
        self._lines += lines
        self._room -= _length(lines)

    def _note(self, file: FileHunks, rows: list[Row]) -> None:
        path = file.file.path
        shown = self._shown
        reads = self._reads
        indexes = [row.order for row in rows if row.order is not None] if rows else [0]
        start, stop = (indexes[0], indexes[-1] + 1) if indexes else (0, 0)
        if shown and (shown[-1].path, shown[-1].stop) == (path, start):
            start = shown.pop().start
        shown.append(Shown(path, file.file.version, start, stop))
        for line in (row.line for row in rows if row.line and file.version_today):
            goes_on = reads and (reads[-1].path, reads[-1].end_line) == (path, line - 1)
            reads.append(Read(path, reads.pop().start_line if goes_on else line, line, file.version_today))

    def _close(self) -> None:
        # Unchanged lines alone are not worth a piece.
        if any(each.stop for each in self._shown):
            self._pieces.append(
                Piece("\n".join(self._lines), [each for each in self._shown if each.stop], self._reads)
            )
        self._lines = []
        self._shown = []
        self._reads = []
        self._room = self._size


def _length(lines: list[str]) -> int:
    return sum(len(line) + 1 for line in lines)
