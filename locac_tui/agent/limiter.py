"""When a server tells one request to wait, every request of the process waits."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Limiter:
    """A hold lasts only while its request waits, so one that Esc ended delays nothing."""

    def __init__(self) -> None:
        self._deadlines: list[float] = []

    @property
    def wait(self) -> float:
        """The seconds until a request may be sent."""
        return max(max(self._deadlines) - time.monotonic(), 0.0) if self._deadlines else 0.0

    @contextmanager
    def holding(self, seconds: float) -> Iterator[None]:
        self._deadlines.append(deadline := time.monotonic() + seconds)
        try:
            yield
        finally:
            self._deadlines.remove(deadline)


LIMITER = Limiter()
