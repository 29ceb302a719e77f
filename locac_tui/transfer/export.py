"""A session as a JSONL file of format 1, and a whole project as one of format 2."""

from collections.abc import AsyncIterator, Sequence

from locac_tui.core.events import EVENT_TYPES
from locac_tui.core.facts import TriageFile
from locac_tui.core.flaw import Flaw
from locac_tui.core.log import Entry
from locac_tui.core.session import SessionInfo
from locac_tui.store.repository import Repository
from locac_tui.transfer.records import (
    CHILD_RECORD,
    END_RECORD,
    Record,
    decision_record,
    event_record,
    flaw_record,
    inbox_record,
    json_line,
    message_record,
    project_record,
    session_record,
)


async def export_lines(repository: Repository, session: SessionInfo, start: int = 0) -> AsyncIterator[str]:
    """The session's history with its events in their places, then its inbox, then its unlisted children."""
    async for record in _records(repository, session, start):
        yield json_line(record)
    for child in await repository.unlisted_children(session.id):
        async for record in _records(repository, child):
            # It is wrapped so that no reader takes it for one of the session's own.
            yield json_line({"type": CHILD_RECORD, "record": record})


async def project_lines(repository: Repository, flaws: Sequence[Flaw]) -> AsyncIterator[str]:
    """The flaws' ids, each session from its fork on, and then the project's own log."""
    sessions = await sessions_in_order(repository)
    decisions = [
        each for each in await repository.project_log.facts() if not isinstance(each.fact, TriageFile)
    ]
    yield json_line(project_record(len(sessions)))
    for flaw in sorted(flaws, key=lambda flaw: flaw.number):
        yield json_line(flaw_record(flaw))
    for session in sessions:
        async for line in export_lines(repository, session, session.boundary + 1):
            yield line
    for each in decisions:
        yield json_line(decision_record(each.time, each.fact))
    yield json_line({"type": END_RECORD})


async def sessions_in_order(repository: Repository) -> list[SessionInfo]:
    """The listed sessions, oldest first, but never a fork before its parent."""
    sessions = sorted(
        await repository.sessions(listed_only=True, folded_too=True),
        key=lambda each: (each.created_at, each.id),
    )
    waiting = {each.id: each for each in sessions}
    ordered = list[SessionInfo]()
    for session in sessions:
        line = []
        at = session.id
        while at in waiting:
            line.append(waiting.pop(at))
            at = line[-1].parent or ""
        ordered += reversed(line)
    return ordered


async def _records(repository: Repository, session: SessionInfo, start: int = 0) -> AsyncIterator[Record]:
    history = await repository.history(session.id)
    events = {*await history.own_events(*EVENT_TYPES.values()), *(() if start else await history.snapshots())}
    inbox = await repository.inbox(session.id)
    yield session_record(session)
    async for item in history.entries_and_events(events, start):
        yield message_record(item) if isinstance(item, Entry) else event_record(item)
    for entry in inbox:
        yield inbox_record(entry)
