"""What an import must know of the stored steps that a fork inherits. Each is read once, however many forks share it."""

from collections import defaultdict
from typing import NamedTuple

from locac_tui.store.history import History


class StoredStep(NamedTuple):
    is_result: bool
    call_ids: list[str]


class StoredSteps:
    """A log only grows, so what was read of it stays true."""

    def __init__(self) -> None:
        self._by_session = defaultdict[str, list[StoredStep]](list)  # only those that it wrote itself

    async def of(self, history: History) -> list[StoredStep]:
        steps: list[StoredStep] = []
        for stretch in history.stretches:
            last = min(stretch.last, history.length - 1)
            if last < stretch.first:
                continue
            own = self._by_session[stretch.session]
            if (first_unread := stretch.first + len(own)) <= last:
                async for entry in history.until(last).entries(first_unread):
                    own.append(StoredStep(entry.kind == "result", [call.id for call in entry.calls]))
            steps += own[: last - stretch.first + 1]
        return steps
