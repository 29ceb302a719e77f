"""Two versions of a function, side by side. Long runs of equal lines are folded, so the change fits a small screen."""

from difflib import SequenceMatcher
from itertools import zip_longest
from textwrap import dedent

from locac_tui.findings.retests import Passage, ThenAndNow
from locac_tui.ui.render.lines import BAD, GOOD, Line, half_of, heading, paragraph, side_by_side

_CONTEXT = 2  # lines


def before_and_after(pair: ThenAndNow, width: int) -> list[Line]:
    then, now = pair
    if now == then:  # It may be evidence that the re-test cited, which the old release never had.
        return [heading(f"As it is now: {then.path}"), *_alone(then)]
    after = now or Passage("the code is gone", 1, "")
    rows = side_by_side([_heading("Before", then, width)], [_heading("After", after, width)], width)
    old = dedent(then.text).split("\n")
    new = dedent(after.text).split("\n") if now else []
    matcher = SequenceMatcher(None, [line.strip() for line in old], [line.strip() for line in new])
    groups = list(matcher.get_grouped_opcodes(_CONTEXT)) or [[("equal", 0, len(old), 0, len(new))]]
    for index, group in enumerate(groups):
        if index:
            rows += side_by_side([[("⋯", "dim")]], [[("⋯", "dim")]], width)
        for tag, old_start, old_stop, new_start, new_stop in group:
            is_changed = tag != "equal"
            for left, right in zip_longest(range(old_start, old_stop), range(new_start, new_stop)):
                rows += side_by_side(
                    _line(old, left, then.first_line, ("-", BAD) if is_changed else (" ", "")),
                    _line(new, right, after.first_line, ("+", GOOD) if is_changed else (" ", "")),
                    width,
                )
    return rows


def _alone(passage: Passage) -> list[Line]:
    lines = dedent(passage.text).split("\n")
    return [row for index in range(len(lines)) for row in _line(lines, index, passage.first_line, (" ", ""))]


def _heading(when: str, passage: Passage, width: int) -> Line:
    """The end of a long path says the most."""
    room = half_of(width) - len(f"{when}: …")
    path = passage.path
    if len(path) > room + 1:
        path = f"…{path[-room:]}"
    return heading(f"{when}: {path}")


def _line(lines: list[str], index: int | None, first_line: int, mark: tuple[str, str]) -> list[Line]:
    if index is None:
        return []
    _, style = mark
    # Half the indentation leaves more room for code in half a screen.
    text = lines[index].expandtabs(4)
    indent = (len(text) - len(text.lstrip())) // 2
    [code] = paragraph(" " * indent + text.strip(), style, limit=2_000)[:1]
    return [[(f"{first_line + index:>4}", "dim"), mark, ("│ ", "dim"), *code]]
