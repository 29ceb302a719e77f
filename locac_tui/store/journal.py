"""One session in memory: its history, its inbox, and the state that follows from them. All writes go through it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from copy import deepcopy
from typing import TYPE_CHECKING

from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.events import EVENT_TYPES, Event, RunEnd, Spent
from locac_tui.core.facts import Fact
from locac_tui.core.log import Entry, PaidEntry, PromptEntry, ToolCall
from locac_tui.core.session import CUT_SHORT, SessionInfo
from locac_tui.core.state import AuditState, label_number
from locac_tui.core.updates import Changed, Progress, Recorded, Stored, Subscribers, Update
from locac_tui.core.usage import Usage, add_usage
from locac_tui.store.errors import StoreError
from locac_tui.store.history import History
from locac_tui.store.repository import Repository
from locac_tui.store.waiting import StoreWait
from locac_tui.system.locks import FileLock

if TYPE_CHECKING:
    from locac_tui.store.writer import Writer

_UNKNOWN = (
    "locac stopped before this call's result was stored, so its outcome is unknown. It was not run again. "
    "Check its effects before you rely on it or repeat it."
)


class Journal:
    """Each write is durable before any subscriber hears of it. A new session is saved with its first entry."""

    def __init__(self, repository: Repository, info: SessionInfo) -> None:
        self.repository = repository
        self.info = info
        self.subscribers = Subscribers()
        self.history = History(repository.database.read)
        self.state = AuditState()
        self.inbox: list[Entry] = []
        self.spend: dict[str, Usage] = {}
        # From the register for the call that is running, to be stored with its result.
        self.brought: list[Fact] = []
        self.saved = False
        self.repairs: list[Update] = []  # stored by `hold`, before anyone subscribed
        self.busy = False  # work is going on, so what a person adds must wait in the inbox
        self.wait = StoreWait(self.show_wait)
        self._backlog = repository.backlog(info.id)
        self._lock: FileLock | None = None
        self._turn = asyncio.Lock()
        self._last_label = self._last_event = 0
        self._claimed = 0  # how many of the inbox's first entries a run is already on its way to answer

    @property
    def writable(self) -> bool:
        return self._lock is not None or not self.saved

    @property
    def prompted(self) -> bool:
        return any(entry.kind == "prompt" for entry in self.inbox)

    def claim_prompts(self) -> bool:
        """Return whether a prompt waits. If so it can no longer be taken back, so a run may go on for its sake."""
        if prompted := self.prompted:
            self._claimed = len(self.inbox)
        return prompted

    def emit(self, update: Update) -> None:
        self.subscribers.publish(replace(update, session=self.info.id))

    def show_wait(self, text: str) -> None:
        self.emit(Progress(text))
        self.emit(Changed())

    async def load(self) -> None:
        self._last_event = await self.repository.last_event_number()
        self.saved = True
        self.history = await self.repository.history(self.info.id)
        self.info = await self.repository.get(self.info.id) or self.info
        self.state = await self.history.state()
        self.inbox = await self.repository.inbox(self.info.id)
        await self.count_spend()

    async def catch_up(self) -> list[Update]:
        """Load and return what another writer has stored since the last call."""
        history = await self.repository.history(self.info.id)
        known = self.history.length
        news = list[Update]()
        events = await history.own_events(*EVENT_TYPES.values(), start=known - 1, after=self._last_event)
        async for item in history.entries_and_events(events, known):
            if isinstance(item, Entry):
                self._announce([item])
                news.append(Stored(item, session=self.info.id))
            else:
                self._last_event = item.number
                news.append(Recorded(item, session=self.info.id))
        if news:
            self.inbox = await self.repository.inbox(self.info.id)
            await self.count_spend()
        return news

    async def count_spend(self) -> None:
        self.spend = await self.repository.spend(self.info.id)
        self.emit(Changed())

    async def hold(self) -> None:
        """Become the writer of a stored session, and close whatever its last writer left open."""
        self._lock = await self.repository.hold(self.info.id)
        try:
            await self.load()
            unsubscribe = self.subscribers.subscribe(self.repairs.append)
            await self.repair()
            unsubscribe()
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        if self._lock is not None:
            self._lock.close()
            self._lock = None

    async def repair(self) -> None:
        """Make the log balanced and end its run, after a crash or a write that failed."""
        if kept := self._backlog.entries_at(self.history.length):
            await self.append(*kept)
        if calls := await self.unanswered():
            from locac_tui.core.refusals import refusals_of

            *results, last = (log.result(call, _UNKNOWN, "outcome unknown", "unknown") for call in calls)
            reply_seq = await self.history.balanced_at(self.history.length - 1) + 1
            lost = refusals_of(calls, "locac stopped before it was stored.", self.state, reply_seq)
            await self.append(*results, replace(last, facts=lost))
        if await self.repository.has_open_run(self.info.id):
            await self.record(RunEnd("interrupted", CUT_SHORT))
        if self.history.length:
            await self.deliver()

    async def unanswered(self) -> list[ToolCall]:
        last = self.history.length - 1
        if (balanced := await self.history.balanced_at(last)) == last:
            return []
        reply, *results = await self.history.page(balanced + 1, last + 1)
        answered = {entry.content[0]["tool_use_id"] for entry in results}
        return [call for call in reply.calls if call.id not in answered]

    async def append(self, *entries: Entry) -> list[Entry]:
        async with self._turn:
            with self._backlog.covering(self.history.length, entries):
                return await self._append(entries)

    def if_cut_short(self, entry: Entry) -> AbstractContextManager[None]:
        """If locac dies in the block before it appends anything, the next writer stores `entry` instead."""
        return self._backlog.standing_in(self.history.length, entry)

    async def save(self) -> None:
        """Store a new session ahead of its first entry, so that events can be recorded."""
        async with self._turn:
            await self._save(())

    async def post(self, *entries: Entry) -> None:
        """Append a person's entries together: now if idle, or else at the next balanced point."""
        async with self._turn:
            # A session begins with a prompt or a command, so an earlier note waits.
            if not self.busy and (self.history.length or entries[0].kind == "prompt"):
                await self._append(entries)
                return
            if self.saved:
                self._require_lock()
                async with self._writing() as writer:
                    entries = tuple([await writer.enqueue(self.info.id, entry) for entry in entries])
            self.inbox.extend(entries)
            self.emit(Changed())

    async def take_back(self) -> PromptEntry | None:
        """Remove the newest waiting prompt, with the note that its command attached. None if it is too late."""
        async with self._turn:
            inbox = self.inbox
            for place in reversed(range(self._claimed, len(inbox))):
                if isinstance(prompt := inbox[place], PromptEntry):
                    break
            else:
                return None
            self._require_lock()
            count = 2 if prompt.command else 1
            # It goes from memory first, so that no run claims it during the write.
            self.inbox = [*inbox[:place], *inbox[place + count :]]
            try:
                async with self._writing() as writer:
                    await writer.dequeue(self.info.id, place, count)
            except BaseException:
                self.inbox = inbox
                raise
            self.emit(Changed())
            return prompt

    async def deliver(self) -> None:
        async with self._turn:
            await self._deliver()

    async def settle(self, *, unless_prompted: bool) -> bool:
        """End the work and empty the inbox. Return False if a waiting prompt needs a run instead."""
        async with self._turn:
            if unless_prompted and self.claim_prompts():
                return False
            self.busy = False
            if self.history.length:
                await self._deliver()
            return True

    async def record(self, event: Event) -> Event:
        async with self._turn:
            self._require_lock()
            async with self._writing() as writer:
                event = await writer.record(self.info.id, event)
            if isinstance(event, Spent):
                add_usage(self.spend, event.model, event.usage)
            self.emit(Recorded(event))
            return event

    async def amend(self, *, title: str | None = None, model: str | None = None) -> None:
        changed = replace(self.info, title=title or self.info.title, model=model or self.info.model)
        if self.saved:
            async with self._writing() as writer:
                if title:
                    await writer.rename(changed.id, title)
                if model and self.writable:
                    await writer.set_model(changed.id, model)
        self.info = changed
        self.emit(Changed())

    def next_label(self) -> str:
        """Return the next unused label. The model and the auditor never get the same one."""
        labels = [label_number(label) for label in self.expected_state().findings]
        self._last_label = max([self._last_label, *labels]) + 1
        return f"F{self._last_label}"

    def waiting_facts(self) -> list[Fact]:
        """Those that are yet to join the log. Leads can be many, and are left out."""
        return [fact for entry in self.inbox for fact in entry.facts if fact.kind != "lead"] + self.brought

    def expected_state(self) -> AuditState:
        """The state as it will be once the inbox is delivered."""
        facts = self.waiting_facts()
        state = deepcopy(self.state) if facts else self.state
        for fact in facts:
            state.apply(self.history.length, fact)
        return state

    def _require_lock(self) -> None:
        if self._lock is None:
            raise LocacError("This session is open for reading only. Fork it to go on from here.")

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator["Writer"]:
        try:
            async with self.repository.writing(self.wait) as writer:
                yield writer
        except StoreError as error:
            self._backlog.failure = str(error)
            raise
        self._backlog.failure = ""

    async def _append(self, entries: Sequence[Entry]) -> list[Entry]:
        if not self.saved:
            return await self._save(entries)
        self._require_lock()
        async with self._writing() as writer:
            stored = await writer.append(self.info.id, entries)
        self._announce(stored)
        return stored

    async def _save(self, entries: Sequence[Entry]) -> list[Entry]:
        self._lock = self._lock or await self.repository.hold(self.info.id)
        async with self._writing() as writer:
            session = await writer.create(self.info)
            stored = await writer.append(session.id, entries) if entries else []
            inbox = [await writer.enqueue(session.id, entry) for entry in self.inbox]
        self.info = session
        self.inbox = inbox
        self.saved = True
        self.history.stretches = (await self.repository.history(session.id)).stretches
        self._announce(stored)
        return stored

    async def _deliver(self) -> None:
        if self.inbox:
            async with self._writing() as writer:
                stored = await writer.deliver(self.info.id)
            self.inbox = []
            self._claimed = 0
            self._announce(stored)
            self.emit(Changed())

    def _announce(self, stored: Sequence[Entry]) -> None:
        for entry in stored:
            self.history.length = entry.seq + 1
            for fact in entry.facts:
                self.state.apply(entry.seq, fact)
            if isinstance(entry, PaidEntry):
                add_usage(self.spend, entry.model, entry.usage)
            self.emit(Stored(entry))
