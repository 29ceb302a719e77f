"""A session as a JSONL file of format 1."""

from collections.abc import AsyncIterator

from locac_tui.domain.events import EVENT_TYPES
from locac_tui.domain.log import Entry
from locac_tui.domain.session import SessionInfo
from locac_tui.jsonl.records import (
    CHILD_RECORD,
    Record,
    event_record,
    inbox_record,
    json_line,
    message_record,
    session_record,
)
from locac_tui.store.repository import Repository


async def export_lines(repository: Repository, session: SessionInfo) -> AsyncIterator[str]:
    """The session's whole history with its events in their places, then its inbox, then its unlisted children."""
    async for record in _records(repository, session):
        yield json_line(record)
    for child in await repository.unlisted_children(session.id):
        async for record in _records(repository, child):
            # It is wrapped so that no reader takes it for one of the session's own.
            yield json_line({"type": CHILD_RECORD, "record": record})


async def _records(repository: Repository, session: SessionInfo) -> AsyncIterator[Record]:
    history = await repository.history(session.id)
    events = {*await history.own_events(*EVENT_TYPES.values()), *await history.snapshots()}
    inbox = await repository.inbox(session.id)
    yield session_record(session)
    async for item in history.entries_and_events(events):
        yield message_record(item) if isinstance(item, Entry) else event_record(item)
    for entry in inbox:
        yield inbox_record(entry)
