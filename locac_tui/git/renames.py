"""Finds which new file an old one became, by the lines that they share."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

# A line that more files than this have says nothing, and would make the search quadratic.
_COMMON = 20


class _Pair(NamedTuple):
    """Pairs sort with the likeliest first."""

    is_edited: bool
    negative_share: float
    old: str
    new: str


def likely_renames(gone: Mapping[str, bytes], new: Mapping[str, bytes]) -> list[tuple[str, str]]:
    """Pairs of an old path and a new one that have at least half their lines in common, the most alike first."""
    if not gone or not new:
        return []
    lines_by_path = {path: _lines(content) for path, content in new.items()}
    paths_by_content = defaultdict(list)
    paths_by_line = defaultdict(list)
    for path, lines in lines_by_path.items():
        paths_by_content[new[path]].append(path)
        for line in lines:
            paths_by_line[line].append(path)

    pairs = []
    for old, content in gone.items():
        old_lines = _lines(content)
        if not old_lines:
            continue
        copies = paths_by_content.get(content, [])[:_COMMON]
        for path in {*copies, *_sharing_rare_lines(old_lines, paths_by_line)}:
            new_lines = lines_by_path[path]
            share = len(old_lines & new_lines) / max(len(old_lines), len(new_lines))
            if share >= 0.5:
                pairs.append(_Pair(is_edited=path not in copies, negative_share=-share, old=old, new=path))
    return [(pair.old, pair.new) for pair in sorted(pairs)]


def _sharing_rare_lines(lines: set[bytes], paths_by_line: Mapping[bytes, list[str]]) -> list[str]:
    """The new files that have the most of these lines, leaving out the common lines."""
    holders = (paths_by_line.get(line, []) for line in lines)
    shared = Counter(path for paths in holders if len(paths) <= _COMMON for path in paths)
    return [path for path, _ in shared.most_common(_COMMON)]


def _lines(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.splitlines()} - {b""}
