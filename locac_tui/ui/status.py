"""What surrounds the transcript: the title, the activity bar, the info bar and the side panel."""

import time
from collections.abc import Container, Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from textual.message import Message
from textual.timer import Timer

from locac_tui.core.errors import LocacError
from locac_tui.core.model import SCRIPTED_MODEL
from locac_tui.core.text import plural, short_count
from locac_tui.core.updates import Permissions
from locac_tui.core.usage import Usage, cost, dollars
from locac_tui.review.gaps import JobGap
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session
from locac_tui.ui.internals import TerminalApp
from locac_tui.ui.render.labels import flaw_head, flaw_title, plan_rows, status_word
from locac_tui.ui.render.lines import (
    ACCENT,
    BLANK,
    WARNING,
    Line,
    gathered,
    heading,
    joined,
    spread,
    width_of,
    word,
)
from locac_tui.ui.render.rows import shorten
from locac_tui.ui.widgets.sheet import Sheet

if TYPE_CHECKING:
    from locac_tui.core.flaw import Flaw

_WAITING_ROWS = 3
_LOOK_SECONDS = 2
_NEARLY_FULL = 0.75
_BOTH_NAMES = 30  # the room in which a root's name and a branch's can still be read
NARROWEST = 100  # the terminal width from which it shows by itself


def granted(permissions: Permissions) -> str:
    return " and ".join(f"{kind}s" for kind in sorted(permissions.standing))


class SessionSheet(Sheet):
    """Draws from the current session each time, so nothing lingers after a switch."""

    app: TerminalApp
    ALLOW_SELECT = False

    def __init__(self, project: Project, session: Session) -> None:
        super().__init__()
        self.project = project
        self.session = session
        self._drawn: Sequence[Line] = ()

    def sync(self) -> None:
        """Repaint on any change, but do a costly layout only if the height changed."""
        lines = self.lines(self.size.width or self.app.size.width)
        if lines != self._drawn:
            self.refresh(layout=len(lines) != len(self._drawn))
            self._drawn = lines


class TitleBar(SessionSheet):
    names: Sequence[str] = ()  # of the root, and of the branch if it is one

    def lines(self, width: int) -> Sequence[Line]:
        session = self.session
        state = session.state
        counts = [[(plural(len(state.findings), "flaw"), "")]] if state.findings else []
        if steps := state.plan.steps:
            counts.append([(f"plan {len(steps) - len(state.plan.open_steps)}/{len(steps)}", "")])
        right = joined([*counts, [word(session.info.short_id, "dim")] if session.saved else ()])
        left = [
            ("locac  ", f"bold {ACCENT}"),
            word(self.project.locations.target_name, "bold", 24),
            ("   ", ""),
        ]
        root = [word(name) for name in self.names[:1]]
        branch = [word(name, ACCENT) for name in self.names[1:]]
        if branch and width - width_of([*left, *right]) - 2 < _BOTH_NAMES:
            right = joined(counts)
        room = max(width - width_of([*left, *right]) - 2, 8)
        if not branch:
            return [spread([*left, *shorten(root, room)], right, width)]
        start = shorten(root, max(room // 3, room - width_of(branch) - 3))
        end = shorten([(" › ", ACCENT), *branch], room - width_of(start))
        return [spread([*left, *start, *end], right, width)]


class ActivityBar(SessionSheet):
    """The rule above the prompt, with what is going on and what waits in the inbox."""

    progress = scan_progress = ""
    approving = is_scan = False
    _clock: Timer | None = None
    _began = 0.0
    _gap: JobGap | None = None
    _gap_as_of: Hashable = None

    def sync(self) -> None:
        self._look_for_gaps()
        if self.session.busy and self._clock is None:
            self._began = time.monotonic()
            self._clock = self.set_interval(1, self.sync)
        elif not self.session.busy and self._clock is not None:
            self._clock.stop()
            self._clock = None
        super().sync()

    def _look_for_gaps(self) -> None:
        """Gaps take a look at the log, so they are derived in the background, and only when it has changed."""
        session = self.session
        as_of = (session.info.id, session.length, session.last_run, session.busy)
        if as_of == self._gap_as_of:
            return
        self._gap_as_of = as_of
        self._gap = None
        if session.last_run and not session.busy:
            self.run_worker(partial(self._show_first_gap, as_of), group="gaps")  # type: ignore[arg-type]

    async def _show_first_gap(self, as_of: Hashable) -> None:
        await self.app.painted.wait()  # What this imports would hold up the first paint.
        try:
            gaps = await self.session.gaps()
        except LocacError:
            return  # The transcript tells of a store that fails.
        if as_of == self._gap_as_of:
            # An answer to a plain question needs no warning that nothing was read.
            self._gap = next((gap for gap in gaps if gap.kind != "reading"), None)
            self.sync()

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self.lines(width))

    def lines(self, width: int) -> Sequence[Line]:
        said = self._status_line()
        rule = shorten([("─ ", "dim"), *said, (" ", "")] if said else [], width)
        inbox = self.session.inbox
        when = "waits for the next step" if self.session.busy else "goes with your next prompt"
        prompts = [entry for entry in inbox if entry.kind == "prompt"]
        newest = prompts[-1] if self.session.can_take_back else None
        waiting = [
            gathered(
                [(" ⋯ ", ACCENT), word(entry.gist)],
                [(f"{when} · alt+↑ takes it back " if entry is newest else f"{when} ", "dim")],
                width,
            )
            for entry in inbox[-_WAITING_ROWS:]
        ]
        earlier: list[Line] = []
        if len(inbox) > len(waiting):
            earlier.append([(f" ⋯ {len(inbox) - len(waiting)} more waiting", "dim")])
        return [[*rule, ("─" * (width - width_of(rule)), "dim")], *earlier, *waiting]

    def _status_line(self) -> Line:
        session = self.session
        if session.busy:
            seconds = int(time.monotonic() - self._began)
            took = f"{seconds // 60}m {seconds % 60:02}s" if seconds >= 60 else f"{seconds}s"
            doing = "waiting for your approval" if self.approving else self.progress or "working"
            doing = self.scan_progress if self.is_scan else doing
            doing = "stopping" if session.stopping else doing
            escape = "Esc denies" if self.approving and not session.stopping else "Esc stops"
            if self.is_scan:
                escape = "F3 board · Esc asks to stop"
            elif session.info.profile.folded:
                escape = "Esc stops this worker"
            return joined([[("● ", ACCENT), word(doing, ACCENT, 70)], [(took, "dim")], [(escape, "dim")]])
        if self.progress:
            return [word(self.progress, ACCENT)]
        if session.read_only:
            return [("open for reading only", WARNING)]
        if session.last_run and session.last_run.status != "finished":
            return joined(
                [[("incomplete", WARNING)], [("last run: ", "dim"), status_word(session.last_run.status)]]
            )
        if self._gap is None:
            return ()
        if self._gap.kind != "pieces":
            return joined([[("incomplete", WARNING)], [(self._gap.label, "dim")]])
        work = "review" if session.state.review else self._gap.job
        board = [("F3 board", "dim")] if session.state.scan else []
        return joined([[("incomplete", WARNING)], [(f"its {work} left gaps", "dim")], board])


class InfoBar(SessionSheet):
    sandboxed: bool | None = None  # None until it has been tried
    approvals_elsewhere = behind = 0
    job_elsewhere = ""  # What a job that runs out of sight is doing.
    scan_spend: Mapping[str, Usage] | None = None  # while the session runs a scan

    def lines(self, width: int) -> Sequence[Line]:
        parts = self._parts()
        hint = [("F1", "bold"), (" help", "dim")]
        while len(parts) > 1 and width_of(joined(line for _, line in parts)) > width - 8:
            parts.remove(min(parts, key=lambda part: part[0]))
        return [spread(joined(line for _, line in parts), hint, width)]

    def _parts(self) -> list[tuple[int, Line]]:
        """Return the parts, each with its priority on a narrow screen."""
        session = self.session
        meter = self.session.meter
        model = session.info.model
        mode = session.permissions.in_force
        spend = self.scan_spend or session.spend
        total = sum(spend.values(), Usage())
        scripted = model == SCRIPTED_MODEL
        name = (
            ("DEMO: a script, not a model", f"bold {WARNING}")
            if scripted
            else word(model.removeprefix("claude-"), "", 30)
        )
        effort = [(f" {session.effort} effort", "dim")] if session.effort else []
        for_now = [(" for now", WARNING)] if mode != session.permissions.mode else []
        parts: list[tuple[int, Line]] = [
            (9, [name, *effort]),
            (8, [(mode, WARNING if mode == "auto" else ""), *for_now]),
        ]
        if self.job_elsewhere:
            parts.append((11, [(f"● {self.job_elsewhere}", ACCENT), (" F3", "dim")]))
        if behind := self.behind:
            asking = (
                [(f", {self.approvals_elsewhere} to approve", WARNING)] if self.approvals_elsewhere else []
            )
            parts.append((11, [(f"● {behind} more running", ACCENT), *asking]))
        if session.permissions.standing:
            parts.append((10, [(f"{granted(session.permissions)} allowed", WARNING), (" /revoke", "dim")]))
        if self.sandboxed is not None:
            parts.append((1, [("sandboxed", "dim")]) if self.sandboxed else (7, [("no sandbox", WARNING)]))
        if meter.context:
            share = meter.context / meter.window if meter.window else 0
            amount = f"{share:.0%}" if meter.window else short_count(meter.context)
            parts.append((6, [("context ", "dim"), (amount, WARNING if share >= _NEARLY_FULL else "")]))
        spent = f"{short_count(meter.budget.used.budgeted)} of {short_count(meter.budget.tokens)}"
        parts.append(
            (
                4,
                [
                    ("budget ", "dim"),
                    (
                        spent,
                        WARNING if meter.budget.used.budgeted >= meter.budget.tokens * _NEARLY_FULL else "",
                    ),
                ],
            )
        )
        if limit := meter.budget.max_cost:
            paid = meter.budget.paid
            style = WARNING if paid >= limit * _NEARLY_FULL else ""
            parts.append((5, [("run ", "dim"), (f"${paid:,.2f} of ${limit:,.2f}", style)]))
        if total.prompt:
            parts.append((2, [("cache ", "dim"), (f"{total.cache_read / total.prompt:.0%}", "")]))
        if spend and (amount_spent := cost(spend, self.project.settings.prices)) is not None:
            parts.append((5, [(dollars(amount_spent), "")]))
        return parts


class Panel(SessionSheet):
    class Clicked(Message):
        pass

    wanted: bool | None = None  # None until the auditor has toggled it

    _flaws: Sequence["Flaw"] = ()
    _own: Container[str] = ()  # the ids of the flaws that the session on screen has
    _flaws_of: Session | None = None
    is_warm = False  # Until then, a new session does not load the register, which would slow the launch.
    _is_looking = False

    def on_mount(self) -> None:
        self.set_interval(_LOOK_SECONDS, self.look_soon)

    def look_soon(self) -> None:
        """Ask the register, since a verdict or an edit may come from any session, terminal or editor."""
        if (self.session.saved or self.is_warm) and not self._is_looking:
            self._is_looking = True
            self.run_worker(self._look(), group="panel")

    async def _look(self) -> None:
        try:
            await self.app.painted.wait()  # What this imports would hold up the first paint.
            while True:
                session = self.session
                length = self.session.length
                own = await session.flaws() if session.saved else []
                self._flaws = await self.project.register.flaws()
                self._own = {flaw.id for flaw in own}
                self._flaws_of = session
                self._show()
                if (self.session, self.session.length) == (session, length):
                    return
        except LocacError:
            return  # The panel keeps what it last read.
        finally:
            self._is_looking = False

    def sync(self) -> None:
        if self._flaws_of is not self.session:
            self._own = ()
        self._show()
        self.look_soon()

    def _show(self) -> None:
        state = self.session.state
        fits = self.app.size.width >= NARROWEST and bool(self._flaws or state.findings or state.plan.steps)
        self.display = fits if self.wanted is None else self.wanted
        if self.display:
            super().sync()

    def toggle(self) -> None:
        self.wanted = not self.display
        self.sync()

    def on_click(self) -> None:
        self.post_message(self.Clicked())

    def lines(self, width: int) -> Sequence[Line]:
        state = self.session.state
        height = self.size.height or self.app.size.height
        flaws = self._flaws
        steps = plan_rows(state.plan)
        plan_room = min(len(steps), max(height - 4 - 2 * len(flaws), height // 3))
        room = max((height - 1 - (plan_room + 2 if steps else 0)) // 2, 1)
        shown = flaws if len(flaws) <= room else flaws[: room - 1]
        lines: list[Line] = [[*heading("Flaws"), ("  ● in this session" if self._own else "", "dim")]]
        for flaw in shown:
            mark = ("● " if flaw.id in self._own else "  ", ACCENT)
            lines += [[mark, *flaw_head(flaw)], [("  ", ""), flaw_title(flaw)]]
        if len(shown) < len(flaws) or not flaws:
            lines.append([(f"{len(flaws) - len(shown)} more in /findings" if flaws else "none yet", "dim")])
        if steps:
            # Scroll a long plan to its first open step.
            first_open = next((at for at, step in enumerate(state.plan.steps) if step.status != "done"), 0)
            start = max(min(first_open - 1, len(steps) - plan_room), 0)
            hidden = (
                f" (steps {start + 1}-{start + plan_room} of {len(steps)})" if plan_room < len(steps) else ""
            )
            lines += [BLANK, [*heading("Plan"), (hidden, "dim")], *steps[start : start + plan_room]]
        return [shorten(line, width) for line in lines]
