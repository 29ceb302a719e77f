"""The rows of `list_files`: each file of a small folder, or a large one summed up by folder, language and lines."""

from bisect import bisect
from collections import Counter, defaultdict
from itertools import accumulate
from typing import NamedTuple

from locac_tui.agent.tools.places import Place
from locac_tui.agent.tools.tool import lines_that_fit
from locac_tui.core.text import clip, listing, plural, short_count
from locac_tui.system.decoding import count_lines, decode
from locac_tui.target.descriptors import MAX_FILE_BYTES, read_known
from locac_tui.target.languages import language_of
from locac_tui.target.target import Target
from locac_tui.target.walk import FileInfo

MAX_ROWS = 500
MAX_NAMES = 150  # past this, an overview is given unless names were asked for by `glob` or `depth`
OVERVIEW_ROWS = 60
MAX_COUNTED_BYTES = 60_000_000  # past this, lines are estimated
_SAMPLE = 12  # files, of each language in each folder


class _Grouped(NamedTuple):
    folders: dict[str, list[FileInfo]]
    loose: list[FileInfo]  # These files lie above the level of the folders.

    @property
    def row_count(self) -> int:
        return len(self.folders) + len(self.loose)


def listing_rows(
    place: Place, files: list[FileInfo], depth: int | None, room: int, *, by_glob: bool
) -> list[str]:
    most = MAX_ROWS if depth or by_glob else MAX_NAMES
    start = place.target.resolve(place.path)
    above = 0 if start == "." else start.count("/") + 1
    if not depth and len(files) <= most and _fits(names := _file_rows(place, files), room):
        return names
    levels = above + (depth or _depth_for(files, above, min(OVERVIEW_ROWS, room // 100)))
    grouped = _grouped(files, levels)
    if not grouped.folders and len(files) <= most and _fits(names := _file_rows(place, files), room):
        return names
    is_exact = sum(file.size for file in files if file.size <= MAX_FILE_BYTES) <= MAX_COUNTED_BYTES
    return _overview_rows(place, grouped, most, room, is_exact=is_exact)


def _overview_rows(place: Place, grouped: _Grouped, most: int, room: int, *, is_exact: bool) -> list[str]:
    """A total, then a row for each folder and each loose file, up to `most` rows."""
    folders = list(grouped.folders.items())
    all_lines = Counter[str]()
    rows = []
    for name, files in folders[:most]:
        lines = _lines_by_language(place.target, files, is_exact)
        all_lines += lines
        rows.append(f"{place.prefix}{name}/  {_summary(len(files), lines, is_exact, 3)}")
    unnamed = [file for _, files in folders[most:] for file in files]
    all_lines += _lines_by_language(place.target, grouped.loose, is_exact)
    all_lines += _lines_by_language(place.target, unnamed, is_exact)
    file_count = len(grouped.loose) + sum(len(files) for _, files in folders)
    head = f"In all: {_summary(file_count, all_lines, is_exact, 6)}"
    rows += _file_rows(place, grouped.loose[: most - len(rows)])
    rows = lines_that_fit(rows, room - len(head))
    return [head, *rows, *_footer(grouped, len(rows))]


def _footer(grouped: _Grouped, shown_rows: int) -> list[str]:
    """Say what the rows left out. The folders' rows come first, and then the loose files'."""
    rows = []
    if grouped.folders:
        rows.append("[Give a folder as `path` to look inside it, or a greater `depth`.]")
    more_folders = len(grouped.folders) - shown_rows
    if more_folders > 0:
        rows.append(f"[{plural(more_folders, 'more folder')}. Narrow `path` or `glob` to list them.]")
    shown_files = max(shown_rows - len(grouped.folders), 0)
    if rest := grouped.loose[shown_files:]:
        places = Counter(file.path.rpartition("/")[0] or "." for file in rest)
        where = listing([f"{clip(name, 60)} ({count:,})" for name, count in places.most_common()], 10)
        rows.append(f"[{plural(len(rest), 'more file')} in {where}. Narrow `path` or `glob` to list them.]")
    return rows


def _fits(rows: list[str], room: int) -> bool:
    return len(lines_that_fit(rows, room)) == len(rows)


def _file_rows(place: Place, files: list[FileInfo]) -> list[str]:
    return [f"{place.prefix}{file.path}  {file.size:,} B" for file in files]


def _grouped(files: list[FileInfo], levels: int) -> _Grouped:
    """The files in each folder that is `levels` below the root, and the files that are in none."""
    folders = defaultdict[str, list[FileInfo]](list)
    loose = []
    for file in files:
        *names, _ = file.path.split("/", levels)
        if len(names) == levels:
            folders["/".join(names)].append(file)
        else:
            loose.append(file)
    return _Grouped(folders, loose)


def _depth_for(files: list[FileInfo], above: int, rows: int) -> int:
    """The greatest depth that takes no more than `rows`. A lone folder is always opened, as it tells nothing."""
    depth = 1
    count = _grouped(files, above + 1).row_count
    while depth < 20:
        deeper = _grouped(files, above + depth + 1).row_count
        if deeper > rows and count > 1:
            break
        depth += 1
        count = deeper
    return depth


def _summary(files: int, lines: Counter[str], is_exact: bool, most: int) -> str:
    total = lines.total()
    size = plural(total, "line") if is_exact else f"about {short_count(total)} lines"
    shares = [
        f"{name} {count / total:.0%}" for name, count in (+lines).most_common(most) if count * 100 >= total
    ]
    return f"{plural(files, 'file')}, {size}" + (f" ({', '.join(shares)})" if shares else "")


def _lines_by_language(target: Target, files: list[FileInfo], is_exact: bool) -> Counter[str]:
    groups = defaultdict(list)
    for file in files:
        if 0 < file.size <= MAX_FILE_BYTES:
            groups[language_of(file.path) or "other"].append(file)
    return Counter({language: _lines_in(target, group, is_exact) for language, group in groups.items()})


def _lines_in(target: Target, files: list[FileInfo], is_exact: bool) -> int:
    if is_exact or len(files) <= _SAMPLE:
        return sum(_line_count(target, file) for file in files)
    # Each file of the sample stands for an equal share of the bytes.
    ends = list(accumulate(file.size for file in files))
    share = ends[-1] / _SAMPLE
    sample = Counter(files[bisect(ends, (at + 0.5) * share)] for at in range(_SAMPLE))
    return round(sum(times * share * _line_count(target, file) / file.size for file, times in sample.items()))


def _line_count(target: Target, file: FileInfo) -> int:
    try:
        decoded = decode(read_known(target.raw(file.path), file.inode), file.path)
    except OSError:
        return 0
    return count_lines(decoded.text) if decoded else 0
