"""A search's matches as the model sees them: under their file, and under the definition that they are inside."""

from locac_tui.agent.tools.tool import lines_that_fit
from locac_tui.core.text import plural
from locac_tui.target.grep import GrepResult, LineMatch

MAX_FILES = 200


def file_rows(found: GrepResult, prefix: str, room: int) -> tuple[list[str], int]:
    """The rows that fit, and how many matching lines they stand for."""
    counts = list(found.counts.items())[:MAX_FILES]
    rows = lines_that_fit([f"{prefix}{path} ({count:,})" for path, count in counts], room)
    return rows, sum(count for _, count in counts[: len(rows)])


def hit_rows(found: GrepResult, prefix: str, room: int) -> tuple[list[str], int]:
    """The rows that fit, and how many matches they show. Only a path starts at the margin."""
    rows: list[str] = []
    matches = found.matches
    for at, match in enumerate(matches):
        previous = _neighbour(matches, at - 1, match.path)
        following = _neighbour(matches, at + 1, match.path)
        head = _headings(found, prefix, match, previous)
        # Each line is shown once, and a match is never shown as context.
        first = previous.line + len(previous.after) + 1 if previous else 1
        end = following.line if following else match.line + len(match.after) + 1
        before = _context(match.before, match.line - len(match.before), range(first, match.line))
        after = _context(match.after, match.line + 1, range(match.line, end))
        block = [*head, *before, _match_row(match), *after]
        if not rows and lines_that_fit(block, room) != block:
            return [*head, _match_row(match), "[There is no room for its context.]"], 1
        room -= sum(len(row) + 1 for row in block)
        if room < 0:
            return rows, at
        rows += block
    return rows, len(matches)


def _neighbour(matches: list[LineMatch], at: int, path: str) -> LineMatch | None:
    """The match at that index, if it is in the same file."""
    if 0 <= at < len(matches) and matches[at].path == path:
        return matches[at]
    return None


def _headings(found: GrepResult, prefix: str, match: LineMatch, previous: LineMatch | None) -> list[str]:
    """The rows that name a match's file and definition, where they differ from those of the match before."""
    rows = []
    if previous is None:
        remark = " (no outline)" if match.path in found.no_outline else ""
        rows.append(prefix + match.path + remark)
    inside = match.inside
    was_inside = previous.inside if previous else None
    if inside and inside != was_inside:
        rows.append(f" in {inside.name} ({inside.first}-{inside.last})")
    elif was_inside and not inside:
        rows.append(" in no known definition")
    return rows


def _context(lines: tuple[str, ...], first: int, wanted: range) -> list[str]:
    return [f"  {number}- {line}" for number, line in enumerate(lines, first) if number in wanted]


def _match_row(match: LineMatch) -> str:
    row = f"  {match.line}: {match.text}"
    if not match.hits:
        return row
    columns = ", ".join(map(str, match.columns))
    if match.hits > len(match.columns):
        columns += ", …"
    noun = "columns" if match.hits > 1 else "column"
    return f"{row} [{plural(match.hits, 'match', 'matches')} on this line, at {noun} {columns}]"
