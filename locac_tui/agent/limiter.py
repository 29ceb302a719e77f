"""What the requests of one process know of each other: who was told to wait, and who is being answered."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Limiter:
    def __init__(self) -> None:
        self._deadlines: list[float] = []
        self._streams: set[object] = set()
        self._last_reply = float("-inf")

    @property
    def wait(self) -> float:
        """The seconds until a request may be sent."""
        if not self._deadlines:
            return 0.0
        return max(max(self._deadlines) - time.monotonic(), 0.0)

    @contextmanager
    def holding(self, seconds: float) -> Iterator[None]:
        """A hold lasts only while its request waits, so one that Esc ended delays nothing."""
        deadline = time.monotonic() + seconds
        self._deadlines.append(deadline)
        try:
            yield
        finally:
            self._deadlines.remove(deadline)

    def stream_began(self, stream: object) -> None:
        self._streams.add(stream)

    def stream_ended(self, stream: object) -> None:
        self._streams.discard(stream)

    def reply_came(self) -> None:
        self._last_reply = time.monotonic()

    def has_progressed_since(self, moment: float) -> bool:
        """Whether the server has finished a reply since then, or is writing one now."""
        return bool(self._streams) or self._last_reply > moment


LIMITER = Limiter()
