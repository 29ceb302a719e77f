"""What surrounds the transcript: the title, the activity bar, the info bar and the side panel."""

import re
import time
from collections.abc import Sequence

from textual.message import Message
from textual.timer import Timer

from locac_tui.domain.model import SCRIPTED_MODEL
from locac_tui.domain.text import plural, short_count
from locac_tui.domain.usage import Usage, cost, dollars
from locac_tui.service.session import Session
from locac_tui.ui.render.labels import case_head, case_title, plan_rows, status_word
from locac_tui.ui.render.lines import ACCENT, BLANK, WARNING, Line, heading, joined, spread, width_of, word
from locac_tui.ui.render.rows import shorten
from locac_tui.ui.widgets.sheet import Sheet

_FORK = re.compile(r"(fork @\w+) of ")
_WAITING_ROWS = 3
_NEARLY_FULL = 0.75
APPROVAL_WAITS = "waiting for your approval"
NARROWEST = 100  # the terminal width from which it shows by itself


class LiveSheet(Sheet):
    """It draws the live session as that is now, so nothing of an earlier one can linger."""

    ALLOW_SELECT = False

    def __init__(self, live: Session) -> None:
        super().__init__()
        self.live = live
        self._drawn: Sequence[Line] = ()

    def sync(self) -> None:
        """Repaint if anything has changed. A new layout, which costs far more, only if the height has."""
        lines = self.lines(self.size.width or self.app.size.width)
        if lines != self._drawn:
            self.refresh(layout=len(lines) != len(self._drawn))
            self._drawn = lines


class TitleBar(LiveSheet):
    def lines(self, width: int) -> Sequence[Line]:
        live = self.live
        forks: list[str] = []
        title = live.session.title or "new session"
        while match := _FORK.match(title):
            forks.insert(0, match[1])
            title = title[match.end() :]
        trail = "".join(f" › {fork}" for fork in (["…", *forks[-2:]] if len(forks) > 2 else forks))
        state = live.journal.state
        counts = [[(plural(len(state.findings), "finding"), "")]] if state.findings else []
        if steps := state.plan.steps:
            counts.append([(f"plan {len(steps) - len(state.plan.open_steps)}/{len(steps)}", "")])
        right = joined([*counts, [word(live.session.short_id, "dim")] if live.journal.saved else ()])
        left = [
            ("locac  ", f"bold {ACCENT}"),
            word(live.project.locations.target_name, "bold", 24),
            ("   ", ""),
        ]
        room = width - width_of(left) - width_of(right) - len(trail) - 2
        return [spread([*left, *shorten([word(title)], max(room, 8)), (trail, ACCENT)], right, width)]


class ActivityBar(LiveSheet):
    """The rule above the prompt, with what is going on and what waits in the inbox."""

    progress = ""
    _clock: Timer | None = None
    _began = 0.0

    def sync(self) -> None:
        if self.live.busy and self._clock is None:
            self._began, self._clock = time.monotonic(), self.set_interval(1, self.sync)
        elif not self.live.busy and self._clock is not None:
            self._clock.stop()
            self._clock = None
        super().sync()

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self.lines(width))

    def lines(self, width: int) -> Sequence[Line]:
        said = self._said()
        rule = shorten([("─ ", "dim"), *said, (" ", "")] if said else [], width)
        inbox = self.live.journal.inbox
        when = "waits for the next step" if self.live.busy else "goes with your next prompt"
        waiting = [
            spread([(" ⋯ ", ACCENT), word(entry.gist)], [(when + " ", "dim")], width)
            for entry in inbox[-_WAITING_ROWS:]
        ]
        earlier: list[Line] = [[(f" ⋯ {len(inbox) - len(waiting)} more waiting", "dim")]] * (
            len(inbox) > len(waiting)
        )
        return [[*rule, ("─" * (width - width_of(rule)), "dim")], *earlier, *waiting]

    def _said(self) -> Line:
        live = self.live
        if live.busy:
            seconds = int(time.monotonic() - self._began)
            took = f"{seconds // 60}m {seconds % 60:02}s" if seconds >= 60 else f"{seconds}s"
            doing = "stopping" if live.stopper.requested else self.progress or "working"
            escape = "Esc denies" if doing == APPROVAL_WAITS else "Esc stops"
            return joined([[("● ", ACCENT), word(doing, ACCENT, 70)], [(took, "dim")], [(escape, "dim")]])
        if self.progress:
            return [word(self.progress, ACCENT)]
        if live.read_only:
            return [("open for reading only", WARNING)]
        if live.last_run and live.last_run.status != "finished":
            return joined(
                [[("incomplete", WARNING)], [("last run: ", "dim"), status_word(live.last_run.status)]]
            )
        if live.last_run and (steps := live.journal.state.plan.open_steps):
            return joined([[("incomplete", WARNING)], [(plural(len(steps), "open plan step"), "dim")]])
        return ()


class InfoBar(LiveSheet):
    sandboxed: bool | None = None  # None until it has been tried

    def lines(self, width: int) -> Sequence[Line]:
        parts, hint = self._parts(), [("F1", "bold"), (" help", "dim")]
        while len(parts) > 1 and width_of(joined(line for _, line in parts)) > width - 8:
            parts.remove(min(parts, key=lambda part: part[0]))
        return [spread(joined(line for _, line in parts), hint, width)]

    def _parts(self) -> list[tuple[int, Line]]:
        """Each with its claim to a narrow screen."""
        live, meter = self.live, self.live.meter
        model, mode, total = live.session.model, live.permissions.mode, sum(live.spend.values(), Usage())
        scripted = model == SCRIPTED_MODEL
        name = (
            ("DEMO: a script, not a model", f"bold {WARNING}")
            if scripted
            else word(model.removeprefix("claude-"), "", 30)
        )
        parts: list[tuple[int, Line]] = [(9, [name]), (8, [(mode, WARNING if mode == "auto" else "")])]
        if self.sandboxed is not None:
            parts.append((1, [("sandboxed", "dim")]) if self.sandboxed else (7, [("no sandbox", WARNING)]))
        if meter.context:
            share = meter.context / meter.window if meter.window else 0
            amount = f"{share:.0%}" if meter.window else short_count(meter.context)
            parts.append((6, [("context ", "dim"), (amount, WARNING if share >= _NEARLY_FULL else "")]))
        spent = f"{short_count(meter.used.budgeted)} of {short_count(meter.budget)}"
        parts.append(
            (
                4,
                [
                    ("budget ", "dim"),
                    (spent, WARNING if meter.used.budgeted >= meter.budget * _NEARLY_FULL else ""),
                ],
            )
        )
        if total.prompt:
            parts.append((2, [("cache ", "dim"), (f"{total.cache_read / total.prompt:.0%}", "")]))
        if live.spend and (amount_spent := cost(live.spend, live.project.settings.prices)) is not None:
            parts.append((5, [(dollars(amount_spent), "")]))
        return parts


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
