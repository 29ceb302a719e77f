"""The project's own log: what the auditor decided about the project as a whole. It is no conversation."""

import asyncio
from typing import TYPE_CHECKING, NamedTuple

from locac_tui.core.facts import Fact, TriageFile
from locac_tui.core.log import Entry
from locac_tui.core.session import SessionInfo
from locac_tui.store.database import Database
from locac_tui.store.rows import PROJECT, fact_from, load

if TYPE_CHECKING:
    from locac_tui.store.writer import Writer


class ProjectFact(NamedTuple):
    order: int  # across the whole store
    time: str
    fact: Fact


class ProjectLog:
    """Any process may append to it, so it has no lock, and each read first takes in what is new."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._facts: list[ProjectFact] = []
        self._last_seq = -1
        self._reading = asyncio.Lock()

    async def facts(self) -> list[ProjectFact]:
        """Oldest first."""
        async with self._reading:
            for order, seq, time, kind, data in await self._database.read(
                "SELECT f.id, e.seq, e.created_at, f.kind, f.data FROM sessions s "
                "CROSS JOIN entries e ON e.session = s.key AND e.seq > ? "
                "CROSS JOIN facts f ON f.session = s.key AND f.seq = e.seq AND f.kind IN "
                "('flawverdict', 'flawedit', 'flawmerge', 'flawsplit', 'projectbrief', 'handreview', "
                "'reportcover', 'triagefile') "
                "WHERE s.id = ? ORDER BY f.id",
                (self._last_seq, PROJECT),
            ):
                self._facts.append(ProjectFact(order, time, fact_from(kind, load(data))))
                self._last_seq = max(self._last_seq, seq)
        return self._facts

    async def last_triage(self) -> TriageFile | None:
        facts = reversed(await self.facts())
        return next((each.fact for each in facts if isinstance(each.fact, TriageFile)), None)

    @staticmethod
    async def append(writer: "Writer", *notes: Entry) -> None:
        if not await writer.run("SELECT 1 FROM sessions WHERE id = ?", (PROJECT,)):
            await writer.create(SessionInfo(PROJECT, "", "", "", kind=PROJECT))
        await writer.append(PROJECT, notes)
