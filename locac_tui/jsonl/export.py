"""A session as a JSONL file of format 1."""

from collections import deque
from collections.abc import AsyncIterator

from locac_tui.domain.session import SessionInfo
from locac_tui.jsonl.records import (
    Record,
    challenge_record,
    event_record,
    inbox_record,
    line_of,
    message_record,
    session_record,
)
from locac_tui.store.repository import Repository


async def export_lines(repository: Repository, session: SessionInfo) -> AsyncIterator[str]:
    """The session's whole line with its events in their places, then its inbox, then its challenges."""
    async for record in _records(repository, session):
        yield line_of(record)
    for challenge in await repository.challenges_of(session.id):
        async for record in _records(repository, challenge):
            yield line_of(challenge_record(record))


async def _records(repository: Repository, session: SessionInfo) -> AsyncIterator[Record]:
    line = await repository.line(session.id)
    own = await line.own_events("run_start", "run_end", "spent", "snapshot")
    events = {event.id: event for event in [*own, *await line.snapshots()]}
    ahead = deque(sorted(events.values(), key=lambda event: (event.seq, event.id)))
    inbox = await repository.inbox(session.id)

    yield session_record(session)
    async for entry in line.entries(with_facts=True):
        while ahead and ahead[0].seq < entry.seq:
            yield event_record(ahead.popleft())
        yield message_record(entry)
    for event in ahead:
        if event.seq < line.length:  # a run that is going on may have moved past the entries that were read
            yield event_record(event)
    for entry in inbox:
        yield inbox_record(entry)
