import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from locac_tui.core import facts, log
from locac_tui.core.errors import LocacError
from locac_tui.core.log import ToolCall
from locac_tui.core.session import SessionInfo
from locac_tui.core.usage import Usage
from locac_tui.store import index
from locac_tui.store.repository import Repository
from locac_tui.store.search import match_in_each_session
from tests.store.logs import MODEL, answer, append, as_format_2, create, finding, opened, read, sql
from tests.support.records import entry_of, event_of

DUMP = Path(__file__).with_name("release-0.1.0.sql")
CALL = ToolCall("toolu_1", "bash", {"command": "python poc.py"})
FACTS = [
    finding(),
    facts.Evidence("F1", "It ran.", run=facts.CommandRun("python poc.py", "escaped", 0, "s1")),
    facts.Evidence("F1", "A guard.", True, facts.Citation("a.py", 1, 2, "if safe:\n  go()", 1, copies=2)),
    facts.Verdict("F1", "confirmed", "Shown.", "auditor"),
    facts.Lead("L1", "Bandit", "B202", "tarfile", "medium", "unpack.py", 8, 8, "CWE-22"),
    facts.Plan((facts.PlanStep("map", "done"), facts.PlanStep("trace", "active"))),
    facts.Scratchpad("notes"),
    facts.Memory("entry", "upload()"),
    facts.Read("unpack.py", 1, 9),
    facts.Change(("poc.py",), "s1", "s2"),
    facts.Briefing("2026-07-31", "/shop", "auto"),
]
ENTRIES = [
    log.prompt("audit unpackArchive in 解凍"),
    entry_of(
        "reply",
        [
            {"type": "thinking", "thinking": "Try it.", "signature": "c2ln"},
            {"type": "tool_use", "id": CALL.id, "name": CALL.name, "input": CALL.input},
        ],
        {"model": MODEL, "usage": {"input": 10, "cache_write": 20, "cache_read": 30, "output": 40}},
    ),
    log.result(CALL, "Traceback", "exit 1", "error", FACTS),
    log.note("edit", "F1 was retitled", facts=[finding(title="Zip slip")]),
    entry_of("compaction", [log.text_block("Summary"), log.text_block("Go on")], {"keep_from": 3}),
    answer("It's exploitable."),
]
INDEX = (
    "SELECT d.session, seq, field, created_at, key, text, words FROM documents d "
    "LEFT JOIN search ON search.rowid = d.id ORDER BY 1, 2, 3, 5, 6"
)


async def fill(repository):
    """What the dump holds."""
    snapshot, end = (
        event_of("snapshot", {"id": "s1", "tree": "t1"}),
        event_of("run_end", {"status": "finished"}),
    )
    root = await create(
        repository, ENTRIES[0], event_of("run_start", {}), snapshot, *ENTRIES[1:], end, id="root"
    )
    async with repository.writing() as writer:
        await writer.create(
            SessionInfo("fork", "fork @2 of audit", MODEL, "/shop", parent="root", boundary=2)
        )
        await writer.append("fork", [log.prompt("try the sibling")])
        await writer.enqueue("fork", log.note("memory", "Waiting", facts=[facts.Memory("k", "v")]))
    await create(repository, log.prompt("refute F1"), id="challenge", parent=root.id, kind="challenge")


def described(entries):
    return [replace(entry, seq=-1, created_at="", facts=list(entry.facts)) for entry in entries]


def as_format_1(path):
    as_format_2(path)
    for statement in ("DROP TABLE documents", "DROP TABLE search", "PRAGMA user_version = 1"):
        sql(path, statement)


async def test_a_store_of_the_first_release_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(DUMP.read_text())
    async with opened(tmp_path / "old.db") as repository:
        root, fork = await repository.get("root"), await repository.get("fork")
        assert described(await read(repository, root)) == described(ENTRIES)
        assert described(await read(repository, fork)) == described(
            [*ENTRIES[:3], log.prompt("try the sibling")]
        )
        assert [entry.facts for entry in await repository.inbox("fork")] == [[facts.Memory("k", "v")]]
        assert [each.id for each in await repository.unlisted_children("root")] == ["challenge"]
        assert [event.data["id"] for event in await (await repository.history("fork")).snapshots()] == ["s1"]
        overview = next(each for each in await repository.overviews() if each.session == root)
        assert overview.status == "finished"
        assert overview.spend == {MODEL: Usage(10, 20, 30, 40)}
        assert await match_in_each_session(repository.database, "archive") == {"root": ENTRIES[0].text}
        assert (await append(repository, fork, answer())).length == 5
        assert await repository.integrity() == []


async def test_format_1_gets_the_index_that_it_would_have_grown(path, monkeypatch):
    monkeypatch.setattr(index, "_BATCH", 3)
    async with opened(path) as repository:
        await fill(repository)
    grown = sql(path, INDEX)
    as_format_1(path)
    async with opened(path):
        assert sql(path, INDEX) == grown
    assert {row[2] for row in grown} == {"requests", "answers", "plans", "files", "problems", "status"}
    assert sql(path, "SELECT count(*) FROM search") == [(len(grown),)]


async def test_a_migration_that_fails_changes_nothing(path):
    async with opened(path) as repository:
        await fill(repository)
    as_format_1(path)
    sql(path, "UPDATE entries SET content = '{torn' WHERE seq = 5")
    before = path.read_bytes()
    with pytest.raises(LocacError, match="damaged"):
        await Repository.open(path)
    assert path.read_bytes() == before
