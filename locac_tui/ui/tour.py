"""The demo's hints: after each step of the tour, what to try next."""

from typing import TYPE_CHECKING

from locac_tui.service.demo.tour import hint

if TYPE_CHECKING:
    from locac_tui.ui.main import MainScreen


class Tour:
    def __init__(self) -> None:
        self._done: set[str] = set()
        self._shown: tuple[str, str] | None = None

    def took(self, step: str, screen: "MainScreen") -> None:
        if step != "fork" or screen.live.session.parent:  # a picker that was closed forked nothing
            self._done.add(step)
        # A switch forgets the notices, so the hint is given again in each session.
        due = (screen.live.session.id, hint(self._done))
        if due != self._shown:
            self._shown = due
            screen.say(due[1])
