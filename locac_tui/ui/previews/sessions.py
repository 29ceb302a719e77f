"""A session in a list, and how it ended."""

from collections.abc import Mapping

from locac_tui.domain.clock import age, local
from locac_tui.domain.session import Overview, boundary_name
from locac_tui.domain.text import clip, plural
from locac_tui.domain.usage import Price, cost, dollars
from locac_tui.service.branches import MAX_RAILS, Branch, Ending
from locac_tui.ui.render.labels import case_row, plan_rows, status_word, tally
from locac_tui.ui.render.lines import (
    ACCENT,
    BLANK,
    WARNING,
    Line,
    heading,
    joined,
    padded,
    paragraph,
    unmarked,
    word,
)
from locac_tui.ui.widgets.rowlist import Row

_JOINTS = {"root": "", "only": "↳ ", "middle": "├─", "last": "└─"}
_CASES = 12


def session_row(overview: Overview, *, is_live: bool, match: str) -> Row:
    session = overview.session
    at = [(f"@{boundary_name(session.boundary)} ", ACCENT)] if session.parent else []
    left = [_live_mark(is_live), *at, *_said(overview, match)]
    found = tally(overview.findings)
    return Row(
        left,
        [
            *found,
            ("  ", ""),
            *padded([status_word(overview.status)], 11),
            (f"{age(session.updated_at):>9}", "dim"),
        ],
    )


def branch_row(
    branch: Branch, *, is_live: bool, is_folded: bool, match: str, prices: Mapping[str, Price]
) -> Row:
    overview, session = branch.overview, branch.overview.session
    deep = f"{branch.depth - MAX_RAILS}⋯" if branch.depth > MAX_RAILS else ""
    guides = deep + "".join("│ " if rail else "  " for rail in branch.rails) + _JOINTS[branch.joint]
    at = (
        ""
        if not session.parent
        else "? "
        if session.kind == "challenge"
        else f"@{boundary_name(session.boundary)} "
    )
    fold = [(f"[+{branch.descendants}] ", "bold")] if is_folded and branch.descendants else []
    spent = cost(overview.spend, prices)
    return Row(
        [_live_mark(is_live), (guides, "dim"), (at, ACCENT), *fold, *_said(overview, match)],
        [
            (
                f"+{plural(overview.gained, 'finding')}  "
                if overview.gained and session.kind == "audit"
                else "",
                WARNING,
            ),
            *padded([status_word(overview.status)], 11),
            (f"{dollars(spent) if spent else '':>8}", "dim"),
        ],
    )


def ending_lines(overview: Overview, ending: Ending, *, is_live: bool, match: str) -> list[Line]:
    session = overview.session
    about = [
        session.short_id,
        local(session.updated_at),
        plural(session.length, "entry", "entries"),
        session.model,
    ]
    lines = [[word(session.name, "bold")], joined([word(part, "dim")] for part in [*about, session.origin])]
    if is_live or ending.held:
        lines.append(
            [
                (
                    "This is the live session."
                    if is_live
                    else "Open in another terminal: it can be read and forked.",
                    ACCENT,
                )
            ]
        )
    if match:
        lines.append([("Match: ", "bold"), word(match)])
    if ending.run and ending.run.status != "finished":
        lines.append(
            [("Incomplete · ", WARNING), status_word(ending.run.status), ("  ", ""), word(ending.run.reason)]
        )
    elif ending.run and ending.incomplete:
        lines.append([word(f"Incomplete: {ending.incomplete}", WARNING)])
    if ending.request:
        lines += [BLANK, [("› ", ACCENT), word(ending.request.text, "bold")]]
    if ending.answer:
        lines += [
            line
            for line in paragraph(unmarked(clip(ending.answer.text.strip(), 500)), indent="  ")
            if line[1][0]
        ]
    if cases := ending.state.cases():
        lines += [BLANK, heading(plural(len(cases), "finding")), *map(case_row, cases[:_CASES])]
    if ending.state.plan.open_steps:
        lines += [BLANK, heading("Plan"), *plan_rows(ending.state.plan)]
    return lines


def _live_mark(is_live: bool) -> tuple[str, str]:
    return ("● ", f"bold {ACCENT}") if is_live else ("  ", "")


def _said(overview: Overview, match: str) -> Line:
    """Its own first prompt, since a fork's title only repeats its parent's; and a title that a person chose."""
    title, prompt = overview.session.name, overview.first_prompt
    automatic = title == "interactive" or title.startswith("fork @") or prompt.startswith(title[:60])
    if not prompt:
        parts = [[("(no prompt yet)", "dim")] if title.startswith("fork @") else [word(title)]]
    else:
        parts = [[] if automatic else [word(title, "bold", 60)], [word(prompt, limit=40 if match else 200)]]
    return joined([*parts, [word(match, "dim italic")]])
