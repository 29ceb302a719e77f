"""`--fail-on`: it fails if a flaw at or above a severity counts."""

from collections.abc import Iterable

from locac_tui.core.choices import SEVERITIES, is_worse
from locac_tui.core.flaw import Flaw
from locac_tui.core.text import listing, plural

FAILED = 3  # the exit code


class Gate:
    def __init__(self, fail_on: str, flaws: Iterable[Flaw]) -> None:
        [self._threshold] = (each for each in SEVERITIES if each == fail_on)
        counting = (flaw for flaw in flaws if flaw.counts)
        self.failing = [flaw for flaw in counting if not is_worse(self._threshold, flaw.finding.severity)]

    @property
    def exit_code(self) -> int:
        return FAILED if self.failing else 0

    @property
    def in_words(self) -> str:
        if not self.failing:
            return f"--fail-on {self._threshold} passes: no flaw at or above it counts."
        ids = listing([flaw.id for flaw in self.failing], 10)
        count = plural(len(self.failing), "flaw counts", "flaws count")
        return f"--fail-on {self._threshold} fails: {count} ({ids}). `locac findings` lists them."
