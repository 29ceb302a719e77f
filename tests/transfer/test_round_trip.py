import json

import pytest
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Evidence, Finding, Verdict
from locac_tui.core.log import prompt, result
from locac_tui.transfer.importer import parents_first
from locac_tui.transfer.records import event_record, json_line, message_record, session_record
from tests.support.records import event_of
from tests.transfer.sessions import MODEL, as_bytes, reply, use

STARTED = event_of("run_start", {"model": MODEL, "mode": "ask"})
FINISHED = event_of("run_end", {"status": "finished", "reason": ""})


def as_imported(entry):
    facts = [
        replace(f, imported=True) if isinstance(f, Finding | Evidence | Verdict) else f for f in entry.facts
    ]
    return replace(entry, imported=True, facts=facts or ())


async def outcome_of(store, session):
    repository = store.repository
    line = await repository.history(session.id)
    [overview] = [each for each in await repository.overviews() if each.session.id == session.id]
    snapshots = [(event.seq, event.data) for event in await line.snapshots()]
    return await repository.runs(line), overview.spend, overview.status, overview.findings, snapshots


async def documents(store):
    return sorted(await store.repository.database.read("SELECT seq, field, created_at, text FROM documents"))


async def test_an_export_comes_back_the_same_in_an_empty_store(here, there):
    session = await here.audit()
    imported = await there.load(await here.export(session))
    assert (imported.outcome, imported.added, imported.skipped, imported.repaired) == ("new", 10, [], [])
    assert replace(imported.session, origin="") == await here.repository.get(session.id)
    assert await there.entries(session) == list(map(as_imported, await here.entries(session)))
    assert await outcome_of(there, session) == await outcome_of(here, session)
    assert await documents(there) == await documents(here) != []
    await there.assert_sendable(session)


async def test_lines_hold_nothing_that_steers_a_terminal_or_splits_them(here):
    lines = await here.export(await here.audit())
    assert all(line[:-1].isprintable() and line.endswith("\n") for line in lines)
    assert "Zażółć \\u202e\\u2028\\u009b 漢字" in "".join(lines)


async def test_importing_again_changes_nothing_even_after_the_session_went_on(here, there):
    session = await here.audit()
    lines = await here.export(session)
    await there.load(lines)
    for store in (here, there):
        for more in ([], [STARTED, prompt("and then?")]):
            await store.add(session, *more)
            before = await store.export(session)
            assert (await store.load(lines)).outcome == "unchanged"
            assert await store.export(session) == before
        assert len(await store.repository.sessions()) == 1


async def test_a_longer_file_appends(here, there):
    session = await here.audit()
    await there.load(await here.export(session))
    await here.add(session, STARTED, prompt("and then?"), reply("Nothing more."))
    imported = await there.load(await here.export(session))
    assert (imported.outcome, imported.added) == ("appended", 2)
    await here.add(session, FINISHED)
    assert (await there.load(await here.export(session))).outcome == "appended"
    assert await outcome_of(there, session) == await outcome_of(here, session)


async def test_a_session_that_is_open_elsewhere_is_not_appended_to(here, there):
    session = await here.audit()
    short = await here.export(session)
    await there.load(short)
    await here.add(session, prompt("and then?"))
    lock = await there.repository.hold(session.id)
    assert (await there.load(short)).outcome == "unchanged"
    with pytest.raises(LocacError, match="is open in"):
        await there.load(await here.export(session))
    lock.close()
    assert (await there.load(await here.export(session))).added == 1
    assert not there.repository.is_held(session.id)


async def test_a_diverging_file_becomes_one_fork_which_then_grows(here, there):
    session = await here.audit()
    await there.load(await here.export(session))
    await there.add(session, prompt("look at zip"))
    await here.add(session, STARTED, prompt("look at tar"))
    forked = await there.load(await here.export(session))
    fork = forked.session
    assert (forked.outcome, fork.parent, fork.boundary) == ("forked", session.id, 9)
    assert (await there.load(await here.export(session))).session == fork
    await here.add(session, reply("Tar is safe."), FINISHED)
    grown = await there.load(await here.export(session))
    assert (grown.outcome, grown.session.id) == ("appended", fork.id)
    assert await there.texts(fork) == await here.texts(session)
    assert [run.status for run in (await outcome_of(there, fork))[0]] == ["finished"]
    assert len(await there.repository.sessions()) == 2


async def test_a_file_exported_during_a_call_is_closed_and_its_later_export_forks(here, there):
    asking = reply(use("t1", pattern="eval"))
    session = await here.create(STARTED, prompt("audit"), asking)
    during = await here.export(session)
    assert (await here.load(during)).outcome == "unchanged"
    await there.load(during)
    assert (await there.entries(session))[-1].meta["outcome"] == "unknown"
    await here.add(session, result(asking.calls[0], "a.py:1", "1 match"), reply("Done."))
    fork = (await there.load(await here.export(session))).session
    assert await there.texts(fork) == await here.texts(session)
    for store in (here, there):
        assert (await store.load(during)).outcome == "unchanged"
    assert (await there.load(await here.export(session))).outcome == "unchanged"


async def test_a_file_answers_the_calls_that_a_crash_left_open(here):
    asking = reply(use("t1"), use("t2"))
    session = await here.create(prompt("audit"), asking, result(asking.calls[0], "one", "1"))
    rest = message_record(replace(result(asking.calls[1], "two", "2"), seq=3))
    assert (await here.load([*await here.export(session), rest])).outcome == "appended"
    await here.assert_sendable(session)


@pytest.mark.parametrize("boundary", [-1, 6, 9])
async def test_forks_join_their_parents_in_any_order(here, there, tmp_path, boundary):
    parent = await here.audit()
    fork = await here.repository.fork(await here.repository.get(parent.id), boundary)
    await here.add(fork, STARTED, prompt("retry"), reply("Retried."), FINISHED)
    leaf = await here.repository.fork(fork, boundary + 1)
    paths = []
    for session in (leaf, fork, parent):
        paths.append(tmp_path / f"{len(paths)}.jsonl")
        paths[-1].write_bytes(as_bytes(await here.export(session)))
    for path in parents_first([*paths, *paths]):
        await there.load_path(path)
    assert len(await there.repository.sessions()) == 3
    for session in (fork, leaf):
        stored = await there.repository.get(session.id)
        assert (stored.parent, stored.boundary, stored.title) == (
            session.parent,
            session.boundary,
            session.title,
        )
        assert await there.texts(session) == await here.texts(session)
        assert await outcome_of(there, session) == await outcome_of(here, session)


async def test_a_fork_without_its_parent_stands_alone_and_inherits_no_cost(here, there):
    parent = await here.audit()
    fork = await here.repository.fork(parent, 6)
    await here.add(fork, prompt("retry"), reply("Retried."))
    alone = (await there.load(await here.export(fork))).session
    assert alone.parent is None
    assert f"a fork @6 of {parent.id}" in alone.origin
    assert await there.texts(fork) == await here.texts(fork)
    assert await outcome_of(there, fork) == await outcome_of(here, fork)


async def test_the_inbox_travels_and_is_not_delivered_twice(here, there):
    session = await here.audit()
    async with here.repository.writing() as writer:
        await writer.enqueue(session.id, prompt("also zip"))
    for outcome in ("new", "unchanged"):
        assert (await there.load(await here.export(session))).outcome == outcome
        assert [entry.text for entry in await there.repository.inbox(session.id)] == ["also zip"]
    async with here.repository.writing() as writer:
        await writer.deliver(session.id)
    await there.load(await here.export(session))
    assert await there.repository.inbox(session.id) == []


async def test_challenges_travel_with_their_session(here, there):
    session = await here.audit()
    challenge = await here.create(
        prompt("refute F1"), reply("It holds."), parent=session.id, kind="challenge"
    )
    lines = await here.export(session)
    assert sum(json.loads(line)["type"] == "message" for line in lines) == 10
    for _ in range(2):
        await there.load(lines)
        assert [each.id for each in await there.repository.unlisted_children(session.id)] == [challenge.id]
    assert await there.texts(challenge) == ["refute F1", "It holds."]
    assert await there.repository.spend(challenge.id) == await here.repository.spend(challenge.id)


async def printed_run(store, session, start):
    """What `--json` prints for a run that began at `start`."""
    records = [
        session_record(session),
        event_record(replace(STARTED, seq=start - 1)),
        *map(message_record, (await store.entries(session))[start:]),
    ]
    return list(map(json_line, records))


async def test_the_output_of_a_continued_session_appends_only_where_it_fits(here, there):
    session = await here.audit()
    earlier = await here.export(session)
    await here.add(session, prompt("and then?"), reply("Nothing more."))
    printed = await printed_run(here, session, 10)
    with pytest.raises(LocacError, match=r"starts at step 10 .* does not have it"):
        await there.load(printed)
    await there.load(earlier)
    assert [(await there.load(printed)).outcome for _ in range(2)] == ["appended", "unchanged"]
    assert await there.texts(session) == await here.texts(session)
    with pytest.raises(LocacError, match="import a full export"):
        await there.load([line.replace("and then?", "something else") for line in printed])
    assert len(await there.repository.sessions()) == 1


async def test_outputs_joined_into_one_file_are_one_session(here, there):
    session = await here.audit()
    earlier = await here.export(session)
    await here.add(session, prompt("and then?"))
    await there.load([*earlier, *await printed_run(here, session, 10)])
    assert await there.texts(session) == await here.texts(session)


async def test_an_export_that_was_written_twice_into_one_file_counts_once(here, there):
    session = await here.audit()
    await there.load(await here.export(session) * 2)
    assert await there.texts(session) == await here.texts(session)
    assert await outcome_of(there, session) == await outcome_of(here, session)
