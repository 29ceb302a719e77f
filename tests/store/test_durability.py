import asyncio
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import pytest

from locac_tui.core import log
from locac_tui.core.session import CUT_SHORT, SessionInfo
from locac_tui.store.errors import SessionHeld
from locac_tui.store.journal import Journal
from tests.store.logs import MODEL, answer, append, create, finding, opened, read, row_counts, sql, tool_round
from tests.support.records import entry_of, event_of

# Waits for a line, then holds a new session and prints the seq of each entry once it is stored.
WRITER = """
import asyncio, pathlib, sys
from locac_tui.core import log
from locac_tui.core.events import RunStart
from locac_tui.core.session import SessionInfo
from locac_tui.store.journal import Journal
from locac_tui.store.repository import Repository

async def write(path, name, count):
    repository = await Repository.open(pathlib.Path(path))
    journal = Journal(repository, SessionInfo(name, name, "model", "/shop"))
    for seq in range(int(count)):
        await journal.append(log.prompt(f"{name} {seq}"))
        if seq == 0:
            await journal.record(RunStart())
        print(seq, flush=True)
    await repository.aclose()

print("ready", flush=True)
input()
asyncio.run(write(*sys.argv[1:]))
"""


@contextmanager
def writers(path, names, count):
    with ExitStack() as stack:
        started = []
        for name in names:
            command = [sys.executable, "-c", WRITER, path, name, str(count)]
            process = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            stack.callback(process.kill)
            started.append(process)
        for process in started:
            assert process.stdout.readline() == b"ready\n"
        for process in started:
            process.stdin.write(b"\n")
            process.stdin.flush()
        yield started


async def test_processes_create_and_write_one_store_at_once(path):
    with writers(path, "abcd", 40) as processes:
        assert [process.wait() for process in processes] == [0] * 4
    async with opened(path) as repository:
        for name in "abcd":
            entries = await read(repository, await repository.get(name))
            assert [entry.text for entry in entries] == [f"{name} {seq}" for seq in range(40)]
        assert await repository.integrity() == []
    assert row_counts(path)["search"] == 160


async def test_a_kill_loses_nothing_that_was_acknowledged_and_frees_the_lock(path):
    with writers(path, "abc", 10**6) as processes:
        acknowledged = {}
        for name, process, wanted in zip("abc", processes, (1, 7, 20), strict=True):
            seqs = [process.stdout.readline() for _ in range(wanted)]
            async with opened(path) as repository:
                with pytest.raises(SessionHeld, match=f"process {process.pid}"):
                    await repository.hold(name)
                assert (await repository.last_run(await repository.history(name))).status == "running"
            process.kill()
            acknowledged[name] = len(seqs) + len(process.stdout.readlines())
            process.wait()
    async with opened(path) as repository:
        assert {each.status for each in await repository.overviews()} == {"interrupted"}
        for name, count in acknowledged.items():
            (await repository.hold(name)).close()
            texts = [entry.text for entry in await read(repository, await repository.get(name))]
            assert texts[:count] == [f"{name} {seq}" for seq in range(count)]
        assert await repository.integrity() == []


async def test_a_write_cancelled_at_any_point_is_whole_or_absent_and_leaves_no_transaction(repository, path):
    session = await create(repository, log.prompt("audit"))
    for turns in range(25):
        task = asyncio.create_task(append(repository, session, *tool_round(2, [finding()])))
        for _ in range(turns):
            await repository.database.read("SELECT 1")
        task.cancel()
        if turns % 2:  # again, while it rolls back
            await asyncio.sleep(0)
            task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        await append(repository, session, log.prompt("next"))
        sql(path, "BEGIN IMMEDIATE")
    kinds = [entry.kind for entry in await read(repository, session)]
    assert kinds.count("reply") == row_counts(path)["facts"] == kinds.count("result") / 2 < 25


async def test_a_cancelled_search_stops_and_the_next_one_works(repository):
    endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    await repository.database.search("SELECT 1")
    for pause in (0, 0, 0, 0.02):
        task = asyncio.create_task(repository.database.search(endless))
        await asyncio.sleep(pause)
        task.cancel()
        assert (await asyncio.wait([task], timeout=5))[0]
        assert await repository.database.search("SELECT 7") == [(7,)]


@pytest.mark.parametrize("entries", [tool_round()[1:], [tool_round()[0], log.prompt("too soon")]])
async def test_an_entry_out_of_turn_stores_nothing(repository, entries):
    session = await create(repository, log.prompt("audit"))
    with pytest.raises(ValueError, match="cannot follow"):
        await append(repository, session, answer(), *entries)
    assert len(await read(repository, session)) == 1


async def test_an_entry_is_announced_as_it_will_read_back(repository):
    block = {**log.text_block("a\0b \udce9"), "n": float("nan")}
    odd = entry_of("prompt", [block], {}, [finding(title="\ud800")])
    journal = Journal(repository, SessionInfo("odd", "\udce9", MODEL, "/shop"))
    [stored] = await journal.append(odd)
    journal.release()
    assert await read(repository, journal.info) == [stored]
    assert (stored.text, stored.content[0]["n"], stored.facts[0].title) == ("a\0b \ufffd", None, "\ufffd")


async def test_the_next_writer_closes_what_a_crash_left_open(repository):
    session = await create(repository, log.prompt("audit"), event_of("run_start", {}), *tool_round(3)[:2])
    async with repository.writing() as writer:
        await writer.enqueue(session.id, log.prompt("typed meanwhile"))
    journal = Journal(repository, session)
    await journal.hold()
    journal.release()
    *_, first, second, third, typed = await read(repository, session)
    assert [entry.meta["outcome"] for entry in (first, second, third)] == ["ok", "unknown", "unknown"]
    assert (typed.text, await repository.inbox(session.id)) == ("typed meanwhile", [])
    assert (await repository.last_run(journal.history)).reason == CUT_SHORT
