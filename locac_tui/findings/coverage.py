"""Measures coverage against the files as they are now."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterable

from locac_tui.domain.coverage import Coverage, FileCoverage
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Read
from locac_tui.system.decoding import count_lines, decode
from locac_tui.workspace.descriptors import MAX_FILE_BYTES, read_known
from locac_tui.workspace.files import text_file
from locac_tui.workspace.target import Target
from locac_tui.workspace.walk import FileInfo, walk


def measure(target: Target, reads: Iterable[Read], exports: Collection[str] = ()) -> Coverage:
    """A file in a skipped folder counts only if it was read. locac's own `exports` never count."""
    by_path: dict[str, list[Read]] = defaultdict(list)
    for read in reads:
        if read.path not in exports:
            by_path[read.path].append(read)
    found = {path: each for path, own in by_path.items() if (each := _coverage_of(target, path, own))}
    if not os.path.isdir(target.root):  # the findings of a deleted target can still be reported
        return Coverage([], [], [], ["."])
    listing = walk(target)
    unreadable = list(listing.unreadable)
    for file in listing.files:
        if file.path in found or file.path in exports:
            continue
        if (length := _length(target, file)) is None:
            unreadable.append(file.path)
        else:
            found[file.path] = FileCoverage(file.path, length, 0)
    files = [found[path] for path in sorted(found)]
    return Coverage(files, listing.skipped, listing.excluded, sorted(unreadable), listing.truncated)


def _coverage_of(target: Target, path: str, reads: list[Read]) -> FileCoverage | None:
    with contextlib.suppress(LocacError):
        if target.resolve(path) == path and (file := text_file(target, path)):
            length, versions = len(file.lines), ("", file.version)
            covered = _covered(reads, length)
            current = _covered([read for read in reads if read.version in versions], length)
            return FileCoverage(path, length, covered, changed=current < covered)
    return None


def _length(target: Target, file: FileInfo) -> int | None:
    if file.size > MAX_FILE_BYTES:
        return None
    try:
        decoded = decode(read_known(target.raw(file.path), file.inode), file.path)
    except OSError:
        return None
    return None if decoded is None else count_lines(decoded.text)


def _covered(reads: list[Read], length: int) -> int:
    total = reached = 0
    for start, end in sorted((read.start_line, read.end_line) for read in reads):
        first, last = max(start, reached + 1), min(end, length)
        if first <= last:
            total += last - first + 1
            reached = last
    return total
