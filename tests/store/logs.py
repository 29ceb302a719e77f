"""Small logs, and a direct look at a store's rows."""

import sqlite3
from contextlib import asynccontextmanager, closing

from locac_tui.core import log
from locac_tui.core.events import Event
from locac_tui.core.facts import Citation, Finding
from locac_tui.core.log import ToolCall
from locac_tui.core.session import SessionInfo
from locac_tui.store.repository import Repository, new_id
from tests.support.records import entry_of

MODEL = "claude-opus-5-6"


def finding(label="F1", title="Tar member escapes", severity="high"):
    return Finding(label, title, severity, Citation("unpack.py", 8, 8, "extractall(folder)"), "No check.")


def answer(text="Done.", **meta):
    return entry_of("reply", [log.text_block(text)], meta)


def tool_round(count=1, facts=(), pattern="extractall"):
    """A reply with `count` calls, and their results. The last one carries `facts`."""
    calls = [ToolCall(f"toolu_{new_id()}", "grep", {"pattern": pattern}) for _ in range(count)]
    blocks = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.input} for c in calls]
    results = [log.result(c, "unpack.py:8", "1 match", facts=facts if c is calls[-1] else ()) for c in calls]
    return [entry_of("reply", blocks), *results]


async def create(repository, *items, **fields):
    session = SessionInfo(**{"id": new_id(), "title": "audit", "model": MODEL, "target": "/shop", **fields})
    async with repository.writing() as writer:
        await writer.create(session)
    return await append(repository, session, *items)


async def append(repository, session, *items):
    """Entries and events, in one transaction."""
    async with repository.writing() as writer:
        batch = []
        for item in items:
            if isinstance(item, Event):
                await writer.append(session.id, batch)
                await writer.record(session.id, item)
                batch = []
            else:
                batch.append(item)
        await writer.append(session.id, batch)
    return await repository.get(session.id)


async def read(repository, session):
    return [entry async for entry in (await repository.history(session.id)).entries(with_facts=True)]


def sql(path, query, *parameters):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query, parameters).fetchall()


def row_counts(path):
    tables = ("sessions", "entries", "facts", "events", "inbox", "spend", "documents", "search")
    return {table: sql(path, f"SELECT count(*) FROM {table}")[0][0] for table in tables}


@asynccontextmanager
async def opened(path):
    repository = await Repository.open(path)
    try:
        yield repository
    finally:
        await repository.aclose()


def as_format_2(path):
    for statement in (
        *(f"DROP TABLE {table}" for table in ("ungrounded", "remarks", "sightings", "flaws")),
        "CREATE TABLE kept AS SELECT session, model, input, cache_write, cache_read, output FROM spend",
        "DROP TABLE spend",
        "CREATE TABLE spend (session, model, input, cache_write, cache_read, output, PRIMARY KEY (session, model))",
        "INSERT INTO spend SELECT * FROM kept",
        "DROP TABLE kept",
        "PRAGMA user_version = 2",
    ):
        sql(path, statement)
