"""One session as its writer sees it: the log, the inbox, and the state that follows from them."""

import asyncio
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from msgspec.structs import replace

from locac_tui.domain import log
from locac_tui.domain.errors import LocacError
from locac_tui.domain.log import Entry, Event, EventKind, ToolCall
from locac_tui.domain.records import decode
from locac_tui.domain.session import CUT_SHORT, SessionInfo
from locac_tui.domain.state import AuditState, label_number
from locac_tui.domain.updates import Changed, Listener, Recorded, Stored, Update
from locac_tui.domain.usage import Usage
from locac_tui.store.repository import Repository
from locac_tui.system.locks import FileLock

_UNKNOWN = (
    "locac stopped before this call's result was stored, so its outcome is unknown. It was not run again. "
    "Check its effects before you rely on it or repeat it."
)


class Journal:
    """Each write is durable before the listener hears of it. A new session is saved with its first entry."""

    def __init__(self, repository: Repository, session: SessionInfo) -> None:
        self.repository = repository
        self.session = session
        self.listener: Listener = lambda update: None
        self.line = repository.empty_line()
        self.state = AuditState()
        self.inbox: list[Entry] = []
        self.spend: dict[str, Usage] = {}
        self.saved = False
        self.repairs: list[Update] = []  # what `hold` stored, before any front end could listen
        self.busy = False  # work is going on, so what a person adds must wait in the inbox
        self._lock: FileLock | None = None
        self._turn = asyncio.Lock()
        self._last_label = 0

    @property
    def writable(self) -> bool:
        return self._lock is not None or not self.saved

    @property
    def prompted(self) -> bool:
        """Whether a prompt waits in the inbox."""
        return any(entry.kind == "prompt" for entry in self.inbox)

    def emit(self, update: Update) -> None:
        self.listener(update)

    async def load(self) -> None:
        self.saved = True
        self.line = await self.repository.line(self.session.id)
        self.session = await self.repository.get(self.session.id) or self.session
        self.state = await self.line.state()
        self.inbox = await self.repository.inbox(self.session.id)
        await self.count_spend()

    async def count_spend(self) -> None:
        self.spend = await self.repository.spend(self.session.id)
        self.emit(Changed())

    async def hold(self) -> None:
        """Become the writer of a stored session, and close whatever its last writer left open."""
        self._lock = await self.repository.hold(self.session.id)
        listener = self.listener
        try:
            await self.load()
            self.listener = self.repairs.append
            await self.repair()
        except BaseException:
            self.release()
            raise
        finally:
            self.listener = listener

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()
            self._lock = None

    async def repair(self) -> None:
        """Make the log balanced and end its run, after a crash or a write that failed."""
        if calls := await self.unanswered():
            await self.append(*(log.result(call, _UNKNOWN, "outcome unknown", "unknown") for call in calls))
        if await self.repository.has_open_run(self.session.id):
            await self.record("run_end", status="interrupted", reason=CUT_SHORT)
        if self.line.length:
            await self.deliver()

    async def unanswered(self) -> list[ToolCall]:
        last = self.line.length - 1
        if (balanced := await self.line.balanced_at(last)) == last:
            return []
        reply, *results = await self.line.page(balanced + 1, last + 1)
        answered = {entry.content[0]["tool_use_id"] for entry in results}
        return [call for call in reply.calls if call.id not in answered]

    async def append(self, *entries: Entry) -> list[Entry]:
        async with self._turn:
            return await self._append(entries)

    async def post(self, *entries: Entry) -> None:
        """Add what a person did, all together: now if nothing is open, otherwise at the next balanced point."""
        async with self._turn:
            # Seq 0 is the opening prompt, so a note waits for that too.
            if not self.busy and (self.line.length or entries[0].kind == "prompt"):
                await self._append(entries)
                return
            if self.saved:
                self._require_lock()
                async with self.repository.writing() as writer:
                    entries = tuple([await writer.enqueue(self.session.id, entry) for entry in entries])
            self.inbox.extend(entries)
            self.emit(Changed())

    async def deliver(self) -> None:
        async with self._turn:
            await self._deliver()

    async def settle(self, *, unless_prompted: bool) -> bool:
        """End the work and empty the inbox. False if a waiting prompt calls for more work instead."""
        async with self._turn:
            if unless_prompted and self.prompted:
                return False
            self.busy = False
            if self.line.length:
                await self._deliver()
            return True

    async def record(self, kind: EventKind, **data: Any) -> Event:
        async with self._turn:
            self._require_lock()
            async with self.repository.writing() as writer:
                event = await writer.record(self.session.id, Event(kind, data))
            self._count(data)
            self.emit(Recorded(event))
            return event

    async def amend(self, *, title: str | None = None, model: str | None = None) -> None:
        changed = replace(self.session, title=title or self.session.title, model=model or self.session.model)
        if self.saved:
            async with self.repository.writing() as writer:
                if title:
                    await writer.rename(changed.id, title)
                if model and self.writable:
                    await writer.set_model(changed.id, model)
        self.session = changed
        self.emit(Changed())

    def next_label(self) -> str:
        """The highest label in sight plus one. The model and the auditor never get the same one."""
        labels = [label_number(label) for label in self.expected_state().findings]
        self._last_label = max([self._last_label, *labels]) + 1
        return f"F{self._last_label}"

    def expected_state(self) -> AuditState:
        """The state as it will be once the inbox is delivered."""
        facts = [fact for entry in self.inbox for fact in entry.facts if fact.kind != "lead"]
        state = deepcopy(self.state) if facts else self.state
        for fact in facts:
            state.apply(self.line.length, fact)
        return state

    def _require_lock(self) -> None:
        if self._lock is None:
            raise LocacError("This session is open for reading only. Fork it to go on from here.")

    async def _append(self, entries: Sequence[Entry]) -> list[Entry]:
        if not self.saved:
            return await self._save(entries)
        self._require_lock()
        async with self.repository.writing() as writer:
            stored = await writer.append(self.session.id, entries)
        self._announce(stored)
        return stored

    async def _save(self, entries: Sequence[Entry]) -> list[Entry]:
        self._lock = self._lock or await self.repository.hold(self.session.id)
        async with self.repository.writing() as writer:
            session = await writer.create(self.session)
            stored = await writer.append(session.id, entries)
            inbox = [await writer.enqueue(session.id, entry) for entry in self.inbox]
        self.session, self.inbox, self.saved = session, inbox, True
        self.line.stretches = (await self.repository.line(session.id)).stretches
        self._announce(stored)
        return stored

    async def _deliver(self) -> None:
        if self.inbox:
            async with self.repository.writing() as writer:
                stored = await writer.deliver(self.session.id)
            self.inbox = []
            self._announce(stored)
            self.emit(Changed())

    def _announce(self, stored: Sequence[Entry]) -> None:
        for entry in stored:
            self.line.length = entry.seq + 1
            for fact in entry.facts:
                self.state.apply(entry.seq, fact)
            self._count(entry.meta)
            self.emit(Stored(entry))

    def _count(self, source: Any) -> None:
        if "usage" in source:
            model = source["model"]
            self.spend[model] = self.spend.get(model, Usage()) + decode(Usage, source["usage"])
