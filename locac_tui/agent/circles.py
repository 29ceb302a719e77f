"""Notices a run that goes round in circles."""

import json
from collections import Counter
from collections.abc import Sequence

from locac_tui.core.facts import Change
from locac_tui.core.log import ResultEntry, ToolCall

WARN_AT = 3  # rounds
END_AT = 8


class Circles:
    """A *round* is a reply's calls with their results."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._failures: Counter[str] = Counter()  # by call, since the files last changed
        self._idle = 0  # rounds in a row that brought nothing new

    def count(self, calls: Sequence[ToolCall], results: Sequence[ResultEntry]) -> int:
        """Take in a round. Returns for how many rounds the model has now been repeating itself."""
        failed = set[str]()
        news = False
        for call, result in zip(calls, results, strict=True):
            asked = json.dumps([call.name, call.input], sort_keys=True)
            # A command that ran and failed has still shown something, and a denial may be the auditor's word.
            if result.outcome != "error" or call.input.get("command"):
                answer = hash((asked if result.outcome != "denied" else "", result.text))
                news |= answer not in self._seen
                self._seen.add(answer)
            if any(isinstance(fact, Change) for fact in result.facts):
                self._failures.clear()
            if result.failed:
                failed.add(asked)
        self._failures.update(failed)
        self._idle = 0 if news else self._idle + 1
        return max([self._idle, *(self._failures[asked] for asked in failed)])
