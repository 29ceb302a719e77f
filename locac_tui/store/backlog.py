"""What the store could not take of one session's run. A paid reply or a tool's result is kept for the repair."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from locac_tui.core.log import Entry, PaidEntry, ResultEntry
from locac_tui.store.errors import StoreError
from locac_tui.store.rows import dump, dump_waiting, load, load_waiting, storable
from locac_tui.store.waiting import QUIET_SECONDS
from locac_tui.system.atomic import atomic_replace, create_file


class Backlog:
    """It is in memory and, if the disk has room, in a file that outlasts the process."""

    def __init__(self, path: Path) -> None:
        self.failure = ""  # why the session's last write failed
        self._path = path
        self._kept = ""
        self._on_disk = False

    def in_words(self, session: str) -> str:
        if not self.failure:
            return ""
        if not self._kept:
            rest = "Its earlier steps are stored."
        elif self._on_disk:
            rest = "That step is kept aside, and is stored when the session goes on."
        else:
            rest = "That step is only in memory: it is lost unless the store can take it before locac ends."
        return f"The last write to session {session[:8]} failed. {self.failure} {rest}"

    @contextmanager
    def covering(self, seq: int, entries: Sequence[Entry]) -> Iterator[None]:
        """Keep the entries if the write in the block fails, or waits so long that locac may be killed."""
        if not all(isinstance(entry, PaidEntry | ResultEntry) for entry in entries):
            yield
            return
        timer = asyncio.get_running_loop().call_later(QUIET_SECONDS, self._keep, seq, entries)
        try:
            yield
        except StoreError:
            self._keep(seq, entries)
            raise
        finally:
            timer.cancel()
        if self._kept:
            self.clear()

    @contextmanager
    def standing_in(self, seq: int, entry: Entry) -> Iterator[None]:
        """Keep an entry that the repair stores if the block never gets to store its own at `seq`."""
        self._keep(seq, [entry])
        yield
        self.clear()

    def entries_at(self, seq: int) -> list[Entry]:
        """The kept entries, if they belong at `seq`. If they do not, they were stored after all."""
        with suppress(OSError, ValueError, StoreError):
            self._kept = self._kept or self._path.read_text("utf-8")
            kept_at, texts = load(self._kept)
            if kept_at == seq:
                return list(map(load_waiting, texts))
        if self._kept:
            self.clear()
        return []

    def clear(self) -> None:
        self._kept = ""
        self._on_disk = False
        with suppress(OSError):
            self._path.unlink()

    def _keep(self, seq: int, entries: Sequence[Entry]) -> None:
        self._kept = dump([seq, [dump_waiting(storable(entry)) for entry in entries]])
        with suppress(OSError):
            with atomic_replace(self._path) as draft, create_file(draft) as file:
                file.write(self._kept.encode())
            self._on_disk = True
