"""A search's matches as the model sees them: under their file, and under the definition that they are inside."""

from locac_tui.domain.text import plural
from locac_tui.tools.tool import lines_that_fit
from locac_tui.workspace.grep import GrepResult, LineMatch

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
        previous, following = (
            matches[near] if 0 <= near < len(matches) and matches[near].path == match.path else None
            for near in (at - 1, at + 1)
        )
        head = [] if previous else [prefix + match.path + " (no outline)" * (match.path in found.no_outline)]
        if (inside := match.inside) != (previous.inside if previous else None):
            head.append(
                f" in {inside.name} ({inside.first}-{inside.last})" if inside else " in no known definition"
            )
        # Each line is shown once, and a match is never shown as context.
        first = previous.line + len(previous.after) + 1 if previous else 1
        end = following.line if following else match.line + len(match.after) + 1
        before = _context(match.before, match.line - len(match.before), range(first, match.line))
        after = _context(match.after, match.line + 1, range(match.line, end))
        block = [*head, *before, _match_row(match), *after]
        if not rows and lines_that_fit(block, room) != block:
            return [*head, _match_row(match), "[There is no room for its context.]"], 1
        if (room := room - sum(len(row) + 1 for row in block)) < 0:
            return rows, at
        rows += block
    return rows, len(matches)


def _context(lines: tuple[str, ...], first: int, wanted: range) -> list[str]:
    return [f"  {number}- {line}" for number, line in enumerate(lines, first) if number in wanted]


def _match_row(match: LineMatch) -> str:
    row = f"  {match.line}: {match.text}"
    if not match.hits:
        return row
    columns = ", ".join(map(str, match.columns)) + (", …" if match.hits > len(match.columns) else "")
    return f"{row} [{plural(match.hits, 'match', 'matches')} on this line, at column{'s' * (match.hits > 1)} {columns}]"
