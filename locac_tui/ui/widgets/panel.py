"""The side panel: the findings and the plan."""

from collections.abc import Sequence

from textual.message import Message

from locac_tui.ui.render.labels import case_head, case_title, plan_rows
from locac_tui.ui.render.lines import BLANK, Line, heading
from locac_tui.ui.render.rows import shorten
from locac_tui.ui.widgets.bars import LiveSheet

NARROWEST = 100  # the terminal width from which it shows by itself


class Panel(LiveSheet):
    class Clicked(Message):
        pass

    wanted: bool | None = None  # None until the auditor has toggled it

    def sync(self) -> None:
        state = self.live.journal.state
        fits = self.app.size.width >= NARROWEST and bool(state.findings or state.plan.steps)
        self.display = fits if self.wanted is None else self.wanted
        if self.display:
            super().sync()

    def toggle(self) -> None:
        self.wanted = not self.display
        self.sync()

    def on_click(self) -> None:
        self.post_message(self.Clicked())

    def lines(self, width: int) -> Sequence[Line]:
        state, height = self.live.journal.state, self.size.height or self.app.size.height
        cases = sorted(state.cases(), key=lambda case: case.status == "refuted")
        steps = plan_rows(state.plan)
        plan_room = min(len(steps), max(height - 4 - 2 * len(cases), height // 3))
        room = max((height - 1 - (plan_room + 2 if steps else 0)) // 2, 1)
        shown = cases if len(cases) <= room else cases[: room - 1]
        lines = [heading("Findings")]
        for case in shown:
            lines += [case_head(case), [("   ", ""), case_title(case)]]
        if len(shown) < len(cases) or not cases:
            lines.append([(f"{len(cases) - len(shown)} more in /findings" if cases else "none yet", "dim")])
        if steps:
            # A long plan shows the part where the work is.
            first_open = next((at for at, step in enumerate(state.plan.steps) if step.status != "done"), 0)
            start = max(min(first_open - 1, len(steps) - plan_room), 0)
            hidden = (
                f" (steps {start + 1}-{start + plan_room} of {len(steps)})" if plan_room < len(steps) else ""
            )
            lines += [BLANK, [*heading("Plan"), (hidden, "dim")], *steps[start : start + plan_room]]
        return [shorten(line, width) for line in lines]
