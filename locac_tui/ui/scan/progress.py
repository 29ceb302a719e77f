"""How far a scan has come, in words. Each function passes over the parts, so none is called for every update."""

from collections.abc import Mapping

from locac_tui.core.coverage import percent
from locac_tui.core.text import plural, short_count
from locac_tui.core.usage import dollars
from locac_tui.review.board import Board, Status, time_in_words
from locac_tui.review.source import RETEST
from locac_tui.ui.render.lines import ACCENT, BAD, GOOD, WARNING, Line, joined
from locac_tui.ui.render.rows import Styled

_BAR = 20
_LOOKS: Mapping[Status, tuple[str, str]] = {
    "done": ("✓", GOOD),
    "running": ("●", ACCENT),
    "waiting": ("○", "dim"),
    "stopped": ("■", WARNING),
    "refused": ("✗", BAD),
    "failed": ("✗", BAD),
}


def status_mark(status: Status) -> Styled:
    glyph, style = _LOOKS[status]
    return f"{glyph} {status}", style


def in_brief(board: Board) -> str:
    if board.phase == "challenging":
        return _challenges(board)
    if not board.parts:
        return f"preparing the {board.kind.job}"
    done = f"{board.kind.doing}: {board.counts['done']:,} of {plural(len(board.parts), board.kind.part)} done"
    return f"{done}, {plural(found, 'flaw')}" if (found := board.findings) else done


def summary(board: Board) -> list[Line]:
    covered = board.covered
    counts = board.counts
    left = board.seconds_left
    filled = _BAR * covered // (board.lines or 1)
    bar: Line = [
        ("█" * filled, GOOD),
        ("░" * (_BAR - filled), "dim"),
        (f" {percent(covered, board.lines)}", "bold"),
        (f" of {board.kind.amount(board.lines)} {board.kind.done}", ""),
    ]
    if board.phase == "ended":
        lacking = len(board.parts) - counts["done"]
        phase = (
            (f"ended, {plural(lacking, board.kind.part)} not done", f"bold {WARNING}")
            if lacking
            else ("ended", "bold")
        )
    elif left is not None and left < 1:  # none waits, and the estimate has run out
        phase = f"the last {board.kind.part}s are running", ""
    elif board.phase == "reviewing" and board.parts:
        phase = (
            ("time left not yet known", "dim") if left is None else (f"about {time_in_words(left)} left", "")
        )
    else:
        phase = in_brief(board), ACCENT
    statuses = ([(f"{counts[each]:,} {each}", style)] for each, (_, style) in _LOOKS.items() if counts[each])
    spent = f"{short_count(board.tokens)} tokens"
    return [
        joined([bar, [phase]]),
        joined(
            [
                joined(statuses, ", "),
                _flaws_found(board),
                [(f"{dollars(board.cost)} ({spent})" if board.cost else spent, "")],
            ]
        ),
    ]


def _flaws_found(board: Board) -> Line:
    if found := board.findings:
        return [(plural(found, "flaw"), f"bold {WARNING}")]
    if board.kind is RETEST:  # It looks for none, and "0 flaws" would read as if all were fixed.
        return []
    return [("0 flaws", "")]


def _challenges(board: Board) -> str:
    done, due = board.challenges
    return f"second opinions: {done:,} of {due:,}" if due else "second opinions"
