"""Finds which new file an old one became, by the lines that they share."""

from collections import Counter, defaultdict
from collections.abc import Mapping

_COMMON = 20  # a line that more files have says nothing, and would make the search quadratic


def likely_renames(gone: Mapping[str, bytes], new: Mapping[str, bytes]) -> list[tuple[str, str]]:
    """Pairs of an old path and a new one that have at least half their lines in common, the most alike first."""
    lines = {path: _lines(content) for path, content in new.items()} if gone else {}
    holders, copies = defaultdict(list), defaultdict(list)
    for path, own in lines.items():
        copies[new[path]].append(path)
        for line in own:
            holders[line].append(path)
    pairs = []
    for old, content in gone.items() if new else ():
        own, same = _lines(content), copies.get(content, [])[:_COMMON]
        rare = (paths for line in own if len(paths := holders.get(line, [])) <= _COMMON)
        near = Counter(path for paths in rare for path in paths).most_common(_COMMON)
        for path in {*same, *(path for path, _ in near)} if own else ():
            if (share := len(own & lines[path]) / max(len(own), len(lines[path]))) >= 0.5:
                pairs.append((path not in same, -share, old, path))
    return [(old, path) for _, _, old, path in sorted(pairs)]


def _lines(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.splitlines()} - {b""}
