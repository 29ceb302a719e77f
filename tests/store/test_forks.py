import asyncio
from dataclasses import dataclass, field

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from locac_tui.agent.context import Context
from locac_tui.core import log
from locac_tui.core.choices import SEVERITIES
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Plan, PlanStep, Verdict
from locac_tui.core.log import PromptEntry
from locac_tui.core.session import START, SessionInfo
from locac_tui.core.usage import Usage
from locac_tui.store.errors import SessionHeld
from locac_tui.store.repository import new_id
from tests.store.logs import MODEL, answer, append, create, finding, opened, read, row_counts, sql, tool_round
from tests.support.api import check_request
from tests.support.records import event_of


@dataclass
class Listed:
    """A session as a plain list, copied when it forks."""

    session: SessionInfo
    entries: list = field(default_factory=list)
    owed: list = field(default_factory=list)  # the results that its open calls wait for

    @property
    def findings(self):
        return {fact.label: fact for entry in self.entries for fact in entry.facts}


def is_balanced(entries):
    return sum(len(entry.calls) for entry in entries) == sum(entry.kind == "result" for entry in entries)


def next_entry(listed, number):
    if listed.owed:
        return listed.owed.pop(0)
    if not listed.entries or number % 4 == 0:
        return log.prompt(f"prompt {number}")
    if number % 4 == 1:
        return answer(f"answer {number}")
    found = finding(f"F{number % 3 + 1}", f"flaw {number}", SEVERITIES[number % 5])
    reply, *listed.owed = tool_round(number % 3 + 1, [found])
    return reply


async def act(repository, model, action, which, number):
    listed = model[which % len(model)]
    if action == "append":
        for step in range(number % 5 + 1):
            listed.entries.append(next_entry(listed, number + step))
            await append(repository, listed.session, listed.entries[-1])
    elif action == "fork":
        kept = listed.entries[: number % (len(listed.entries) + 1)]
        fork = await repository.fork(listed.session, len(kept) - 1)
        while not is_balanced(kept):
            kept.pop()
        assert fork.boundary == len(kept) - 1
        model.append(Listed(fork, kept))
        context = await Context.load(await repository.history(fork.id), "harness")
        messages = [*context.messages, {"role": "user", "content": "go on"}]
        check_request({"model": MODEL, "max_tokens": 1000, "messages": messages})
    elif any(other.session.parent == listed.session.id for other in model):
        with pytest.raises(LocacError, match="cannot be deleted"):
            await repository.delete(listed.session)
    elif len(model) > 1:
        await repository.delete(listed.session)
        model.remove(listed)


async def agree(path, actions):
    async with opened(path) as repository:
        model = [Listed(await create(repository))]
        for action in [("append", 0, 4), *actions]:
            await act(repository, model, *action)
        overviews = {each.session.id: each for each in await repository.overviews()}
        assert overviews.keys() == {listed.session.id for listed in model}
        for listed in model:
            stored = await read(repository, listed.session)
            assert [(e.seq, e.content, list(e.facts)) for e in stored] == [
                (seq, e.content, list(e.facts)) for seq, e in enumerate(listed.entries)
            ]
            assert (await (await repository.history(listed.session.id)).state()).findings == listed.findings


ACTIONS = st.tuples(
    st.sampled_from(["append", "append", "fork", "fork", "delete"]), st.integers(-2, 20), st.integers(0, 999)
)


@settings(max_examples=25)
@given(st.lists(ACTIONS, min_size=8, max_size=30))
def test_appends_forks_and_deletes_agree_with_plain_lists(tmp_path_factory, actions):
    asyncio.run(agree(tmp_path_factory.mktemp("model") / "sessions.db", actions))


async def test_a_fork_is_one_row_and_leaves_its_source_as_it_was(repository, path):
    source = await create(repository, log.prompt("audit"), *tool_round(3, [finding()]), *[answer()] * 1000)
    before = row_counts(path)
    fork = await repository.fork(source, 900)
    assert row_counts(path) == before | {"sessions": 2}
    assert (fork.title, fork.length) == ("fork @900 of audit", 901)
    assert await repository.get(source.id) == source


async def test_a_fork_inherits_earlier_snapshots_but_no_status_cost_or_inbox(repository):
    source = await create(
        repository,
        log.prompt("audit"),
        event_of("run_start", {}),
        answer(model=MODEL, usage={"input": 7}),
        event_of("snapshot", {"id": "early"}),
        event_of("run_end", {"status": "finished"}),
    )
    async with repository.writing() as writer:
        await writer.enqueue(source.id, log.prompt("waiting"))
    fork = await repository.fork(source, 1)
    await append(repository, source, event_of("snapshot", {"id": "late"}))
    line = await repository.history(fork.id)
    assert [event.data["id"] for event in await line.snapshots()] == ["early"]
    assert await repository.last_run(line) is None
    assert (await repository.spend(fork.id), await repository.inbox(fork.id)) == ({}, [])
    assert await repository.spend(source.id) == {MODEL: Usage(input=7)}


async def test_a_chain_a_thousand_deep_reads_and_forks(repository):
    root = last = await create(repository, log.prompt("0"), *tool_round(1, [finding()]))
    async with repository.writing() as writer:
        for depth in range(1000):
            last = await writer.create(
                SessionInfo(new_id(), "", MODEL, "/shop", parent=last.id, boundary=depth + 2)
            )
            await writer.append(last.id, [log.prompt(str(depth + 3))])
    assert [entry.text for entry in await read(repository, last)][3:] == list(map(str, range(3, 1003)))
    line = await repository.history((await repository.fork(last, 500)).id)
    assert [entry.text for entry in await line.latest(PromptEntry, 2)] == ["500", "499"]
    assert list((await line.state()).findings) == ["F1"]
    assert line.parted_from(await repository.history(last.id)) == 500
    assert line.parted_from(await repository.history(root.id)) == 2


async def test_the_titles_of_a_chain_stop_growing(repository):
    last = await create(repository, log.prompt("audit"))
    for _ in range(30):
        last = await repository.fork(last, 0)
    assert len(last.title) == 240


@pytest.mark.parametrize("seq", [-2, 2])
async def test_a_step_out_of_range_is_refused_with_the_range(repository, seq):
    with pytest.raises(LocacError, match="from 0 to 1"):
        await repository.fork(await create(repository, log.prompt("audit"), answer()), seq)


async def test_deleting_leaves_no_row_and_nothing_to_search(repository, path):
    kept = await create(repository, log.prompt("kept"), event_of("snapshot", {"id": "shared"}))
    before = row_counts(path)
    facts = [finding(), Verdict("F1", "confirmed", "wombat"), Plan((PlanStep("wombat", "done"),))]
    leaf = await append(
        repository,
        await repository.fork(kept, 0),
        log.prompt("wombat"),
        *tool_round(1, facts),
        answer("wombat", model=MODEL, usage={"input": 1}),
        event_of("snapshot", {"id": "shared"}),
        event_of("snapshot", {"id": "own"}),
        event_of("run_end", {"status": "failed", "reason": "wombat"}),
    )
    await create(repository, log.prompt("refute it"), parent=leaf.id, boundary=START, kind="challenge")
    async with repository.writing() as writer:
        await writer.enqueue(leaf.id, log.prompt("waiting"))
    assert len(sql(path, "SELECT 1 FROM search('wombat')")) == 5
    assert await repository.delete(leaf) == ["own"]
    assert row_counts(path) == before
    assert sql(path, "SELECT 1 FROM search('wombat')") == []
    assert await repository.integrity() == []
    with pytest.raises(LocacError, match="no longer exists"):
        await append(repository, leaf, log.prompt("late"))


async def test_a_held_session_can_be_forked_but_not_deleted(repository):
    session = await create(repository, log.prompt("audit"))
    lock = await repository.hold(session.id)
    await repository.delete(await repository.fork(session, 0))
    with pytest.raises(SessionHeld, match="is open in another locac"):
        await repository.delete(session)
    lock.close()
    await repository.delete(session)
    assert await repository.sessions() == []
