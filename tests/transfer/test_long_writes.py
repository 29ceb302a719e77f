import asyncio
import sqlite3
from contextlib import closing, suppress

import pytest
from msgspec.structs import astuple

from locac_tui.core.errors import LocacError
from locac_tui.store import writer
from locac_tui.store.errors import StoreError
from locac_tui.store.search import Scope, match_in_each_session, matches, newest
from locac_tui.transfer import merger
from tests.transfer.sessions import HEADER, ID, numbered, user

LINES = numbered(*(user(f"step {number}") for number in range(40)))


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(merger, "_BATCH_ITEMS", 3)
    monkeypatch.setattr("locac_tui.store.database._GAP_SECONDS", 0)


def between_parts(store, action):
    async def act():
        action()

    store.repository.database.let_others_write = act


def die_after(parts):
    left = iter(range(parts))

    def count():
        if next(left, None) is None:
            raise StoreError("killed")

    return count


async def test_another_process_can_write_between_the_parts_of_an_import(here):
    lengths = []

    def write():
        with closing(sqlite3.connect(here.repository.database.path, timeout=0)) as other:
            other.execute("BEGIN IMMEDIATE")
            lengths.extend(other.execute("SELECT length FROM sessions").fetchone())

    between_parts(here, write)
    assert (await here.load(LINES)).added == 40
    assert lengths == list(range(3, 40, 3))


async def test_an_import_cut_at_any_part_says_so_and_is_completed_by_the_same_import(here, there):
    session = await here.audit()
    lines = await here.export(session)
    whole = await there.export((await there.load(lines)).session)
    [overview] = [each for each in await there.repository.overviews() if each.session.id == session.id]
    for parts in range(100):
        await there.repository.delete(session)
        between_parts(there, die_after(parts))
        with suppress(StoreError):
            await there.load(lines)
            break
        run = await there.repository.last_run(await there.repository.history(session.id))
        assert run.status == "interrupted" and "import the file again" in run.reason
        between_parts(there, lambda: None)
        imported = await there.load(lines)
        assert (await there.export(imported.session))[1:] == whole[1:]
        [now] = [each for each in await there.repository.overviews() if each.session.id == session.id]
        assert astuple(now)[1:] == astuple(overview)[1:]
    assert 1 < parts < 99


async def test_a_late_refusal_adds_nothing_to_a_stored_session(here):
    await here.load(LINES[:5])
    with pytest.raises(LocacError, match="second session"):
        await here.load([*LINES, {**HEADER, "id": "other"}])
    assert (await here.repository.get(ID)).length == 4


async def test_two_imports_of_one_file_take_turns(here):
    await here.load(LINES[:2], "start.jsonl")
    both = await asyncio.gather(here.load(LINES, "a.jsonl"), here.load(LINES, "b.jsonl"))
    assert sorted(each.outcome for each in both) == ["appended", "unchanged"]


async def test_a_deletion_that_is_cut_short_shows_nothing_and_the_next_one_ends_it(here, monkeypatch):
    repository, session = here.repository, (await here.load(LINES)).session
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="killed"):
        patch.setattr(writer, "_PURGE_SECONDS", -1)
        between_parts(here, die_after(0))
        await repository.delete(session)
    database = repository.database
    assert await database.read("SELECT count(*) FROM entries") == [(40,)]
    assert (
        await repository.sessions()
        == await repository.overviews()
        == await newest(database, Scope(), 9)
        == []
    )
    assert await matches(database, "step", Scope(), 9) == ([], False)
    assert await match_in_each_session(database, "step") == {}
    between_parts(here, lambda: None)
    await repository.delete((await here.load(LINES)).session)
    for table in ("sessions", "entries", "documents", "search"):
        assert await database.read(f"SELECT count(*) FROM {table}") == [(0,)]
