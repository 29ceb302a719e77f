"""How much of the target the model was really shown."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Read
from locac_tui.workspace.decoding import count_lines, decode
from locac_tui.workspace.opening import MAX_FILE_BYTES, read_known
from locac_tui.workspace.reading import as_text, read_bytes
from locac_tui.workspace.target import Target
from locac_tui.workspace.walk import FileInfo, walk


@dataclass(frozen=True, slots=True)
class FileCoverage:
    path: str
    lines: int
    read: int


@dataclass(frozen=True, slots=True)
class Coverage:
    files: list[FileCoverage]
    skipped: list[str]
    excluded: list[str]
    unreadable: list[str]  # binary, too large, closed to us, or not a regular file
    truncated: bool = False

    @property
    def lines(self) -> int:
        return sum(file.lines for file in self.files)

    @property
    def read(self) -> int:
        return sum(file.read for file in self.files)

    @property
    def share(self) -> float:
        """From 0 to 1. A target with no lines does not count as covered."""
        return self.read / (self.lines or 1)


def measure(target: Target, reads: Iterable[Read]) -> Coverage:
    """Against the files as they are now. One in a skipped folder counts only if it was read."""
    ranges: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for read in reads:
        ranges[read.path].append((read.start_line, read.end_line))
    listing = walk(target)
    lengths = {file.path: _length(target, file) for file in listing.files}
    for path in ranges.keys() - lengths.keys():
        with contextlib.suppress(LocacError):
            if target.resolve(path) == path and (data := read_bytes(target, path)) is not None:
                lengths[path] = count_lines(as_text(data, path).text)
    files = [
        FileCoverage(path, length, _covered(ranges.get(path, []), length))
        for path, length in sorted(lengths.items())
        if length is not None
    ]
    unreadable = sorted([*listing.unreadable, *(path for path, length in lengths.items() if length is None)])
    return Coverage(files, listing.skipped, listing.excluded, unreadable, listing.truncated)


def _length(target: Target, file: FileInfo) -> int | None:
    if file.size > MAX_FILE_BYTES:
        return None
    try:
        decoded = decode(read_known(target.raw(file.path), file.inode), file.path)
    except OSError:
        return None
    return None if decoded is None else count_lines(decoded.text)


def _covered(ranges: list[tuple[int, int]], length: int) -> int:
    total = reached = 0
    for start, end in sorted(ranges):
        first, last = max(start, reached + 1), min(end, length)
        if first <= last:
            total += last - first + 1
            reached = last
    return total
