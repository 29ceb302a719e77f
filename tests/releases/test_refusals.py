"""The refused findings of 0.2.0 open as leads, each in the state that it had."""

import sqlite3
from contextlib import closing
from pathlib import Path

import aiosqlite
from msgspec import json

from locac_tui.core.state import AuditState
from locac_tui.store.migrations import migrate
from locac_tui.store.rows import fact_from
from locac_tui.transfer.validation import clean_facts

RELEASE = Path(__file__).parent / "0.2.0"


def assert_whole(facts):
    state = AuditState()
    for fact in facts:
        state.apply(0, fact)
    assert [lead.label for lead in state.open_refusals] == ["R2"]
    assert state.refusals["R1"].message == "Refused, then recorded"
    assert (state.verdict_on("R1").ruling, state.verdict_on("R1").became) == ("confirmed", "F10")
    assert (state.verdict_on("R3").ruling, state.verdict_on("R3").reason) == ("refuted", "I misread dropped.")


async def test_those_of_a_store(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.executescript((RELEASE / "store.sql").read_text("utf-8"))
    async with aiosqlite.connect(tmp_path / "old.db") as connection:
        await migrate(connection, 5)
        rows = await connection.execute_fetchall("SELECT kind, data FROM facts WHERE session = 2 ORDER BY id")
    assert_whole(fact_from(kind, json.decode(data)) for kind, data in rows)


def test_those_of_an_export():
    records = map(json.decode, (RELEASE / "exports/project.jsonl").read_bytes().splitlines())
    old = [fact for record in records for fact in record.get("facts", ()) if fact["kind"] == "refusal"]
    assert_whole(clean_facts(old, print))
