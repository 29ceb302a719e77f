"""Asking the auditor whether an edit or a command may go ahead."""

from textual.app import App

from locac_tui.domain.updates import Approval, Decision
from locac_tui.ui.render.code import code_runs, diff_runs
from locac_tui.ui.render.lines import BLANK, WARNING, Line, paragraph
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.questions import Question, TextQuestion

_PARTIAL = "! Part of this change cannot be shown. Allowing it allows that part too."


async def ask_approval(app: App[int], approval: Approval) -> Decision:
    always = [Key("a", f"allow {approval.kind}s this session")] if approval.repeatable else []
    keys = [Key("y", "allow"), *always, Key("r", "deny with a reason"), Key("n", "deny", "n/Esc")]
    what = "command" if approval.kind == "command" else "change"
    more = [(f"▼ This is not the whole {what}. ↓ or PageDown shows the rest.", f"bold {WARNING}")]
    while True:
        key = await Question(approval.question, _body_lines(approval), keys, more).ask(app)
        if key != "r":
            return Decision(key in ("y", "a"), always=key == "a")
        question = TextQuestion("Why not? The model is told your reason.", required=False)
        if (reason := await question.ask(app)) is not None:
            return Decision(False, reason=reason)


def _body_lines(approval: Approval) -> list[Line]:
    lines = [*paragraph(f"! {approval.warning}", f"bold {WARNING}"), BLANK] if approval.warning else []
    if approval.kind == "edit":
        if approval.partial:
            lines += [[(_PARTIAL, f"bold {WARNING}")], BLANK]
        return [*lines, *diff_runs(approval.detail.removesuffix("\n"))]
    command = code_runs(approval.detail, language="bash" if approval.kind == "command" else "")
    if len(command) > 1:  # blank lines must not push the rest of a command out of sight unnoticed
        lines.append([(f"{len(command):,} lines", "dim")])
    return [*lines, *([("│ ", "dim"), *line] for line in command)]
