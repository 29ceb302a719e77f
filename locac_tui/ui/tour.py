"""The demo's hints: after each step of the tour, what to try next."""

from typing import TYPE_CHECKING

from locac_tui.demo.scenes import BETTER_PROMPT, FIX_PROMPT, MISLEADING_PROMPT
from locac_tui.demo.tour import hint

if TYPE_CHECKING:
    from locac_tui.ui.main import MainScreen


class Tour:
    def __init__(self) -> None:
        self._done: set[str] = set()
        self._shown: tuple[str, str] | None = None

    def took(self, step: str, screen: "MainScreen") -> None:
        replying = step == "historia" and screen.live.busy  # the reply would push a hint out of sight
        if step == "run" and self._shown and FIX_PROMPT in self._shown[1]:
            step = "fix"
        if step != "fork" or screen.live.session.parent:  # a picker that was closed forked nothing
            self._done.add(step)
        # A switch forgets the notices, so the hint is given again in each session.
        due = (screen.live.session.id, hint(self._done))
        if due != self._shown and not replying:
            self._shown = due
            screen.say(due[1], "hint")
            if BETTER_PROMPT in due[1] and screen.prompt.text in ("", MISLEADING_PROMPT):
                screen.prompt.put(BETTER_PROMPT)
