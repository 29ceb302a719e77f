"""Many sessions in one process, children that share a budget, and a view that only reads."""

import asyncio
import re
import sqlite3
import threading
from contextlib import aclosing, closing

import pytest

from locac_tui.config.settings import Settings
from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.events import RunEnd, RunStart
from locac_tui.core.facts import Change
from locac_tui.core.profiles import CHALLENGE, PROFILES, Profile
from locac_tui.core.updates import Recorded, Stored, ToolOutput
from locac_tui.core.usage import Budget, Usage
from locac_tui.service.project import Project
from tests.sessions.moves import bash, write
from tests.support.api import call, reply
from tests.support.api.script import http_error
from tests.support.audits import entries, history_of, journal_of, tar_finding

SESSIONS = 8


def own_work(together):
    """Each session writes, waits in a command and undoes that, and pays an amount that only it pays."""

    def respond(request):
        number = int(re.search(r"I am (\d)", request["messages"][0]["content"][-1]["text"])[1])
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        if turn == 0:
            together.wait(60)  # no reply comes until all eight have asked
        moves = (
            [write(f"kept{number}", "x"), tar_finding(title=f"flaw {number}")],
            [bash(f"echo {number} > undone{number}; sleep 0.1; echo from {number}")],
            [call("undo")],
            [f"Done by {number}."],
        )
        return reply(*moves[turn], usage=Usage(input=100 * (number + 1), output=1))

    return respond


async def test_eight_sessions_run_at_once_and_nothing_crosses_between_them(audits, target, needs_sandbox):
    project, everything = await audits.project(), []
    project.subscribe(everything.append)
    audits.api.respond = own_work(threading.Barrier(SESSIONS))
    sessions, heard = [project.new_session("auto") for _ in range(SESSIONS)], [[] for _ in range(SESSIONS)]
    for number, live in enumerate(sessions):
        live.subscribe(heard[number].append)
        await live.send(f"I am {number}")
    assert set(project.running) == set(sessions)
    assert {run.status for run in await asyncio.gather(*(live.wait() for live in sessions))} == {"finished"}

    for number, live in enumerate(sessions):
        assert heard[number] == [update for update in everything if update.session == live.info.id]
        assert (
            "".join(each.text for each in heard[number] if isinstance(each, ToolOutput)) == f"from {number}\n"
        )
        stored = [update.entry for update in heard[number] if isinstance(update, Stored)]
        assert [entry.text for entry in stored] == [entry.text for entry in await entries(live)]
        assert not any(entry.failed for entry in stored)
        paid = Usage(input=400 * (number + 1), output=4)
        assert list((await project.view(live.info)).spend.values()) == [paid] == [live.meter.budget.used]
        assert [case.finding.title for case in live.state.cases()] == [f"flaw {number}"]
        changed = [change.paths for _, change in await history_of(live).facts(Change)]
        assert changed == [(f"kept{number}",), (f"undone{number}",), (f"undone{number}",)]
    assert len(everything) == sum(map(len, heard))
    assert (len(list(target.glob("kept*"))), list(target.glob("undone*"))) == (SESSIONS, [])


async def test_a_subscriber_can_leave_while_the_others_stay(audits):
    live, early = await audits.new(), []
    unsubscribe = live.subscribe(early.append)
    await audits.run(live, "One.")
    unsubscribe()
    before = list(audits.updates)
    await audits.run(live, "Two.")
    assert early == before and len(audits.updates) > len(before)


async def test_children_share_a_budget_and_one_failure_costs_that_child_alone(audits):
    live = await audits.new()
    await audits.run(live, "Ready.")
    runner, budget, together = live._runner, Budget(1_000), threading.Barrier(3)

    def respond(request):
        together.wait(60)
        if "refuse" in request["messages"][0]["content"][0]["text"]:
            return http_error(400)
        return reply("Done.", usage=Usage(input=600))

    def child(task):
        return runner.child(CHALLENGE, task, log.note("task", task), budget, lambda update: None)

    audits.api.respond = respond
    ended = await runner.work(lambda: asyncio.gather(*map(child, ("one", "refuse", "two"))))
    assert [run.status for _, run in ended] == ["finished", "failed", "finished"]
    assert budget.used.input == 1_200
    _, run = await runner.work(lambda: child("late"))
    assert run.status == "over budget"


async def test_a_new_profile_needs_no_other_change(audits, monkeypatch):
    profile = Profile("survey", "Map the target.", "model", tools=("list_files",))
    monkeypatch.setitem(PROFILES, profile.kind, profile)
    live = await audits.new()
    await audits.run(live, "Ready.")
    audits.api.script(call("grep", pattern="x"), "Mapped.")
    opening = log.note("survey", "Begin.")
    await live._runner.work(
        lambda: live._runner.child(profile, "survey", opening, Budget(10**6), lambda _: None)
    )
    request = audits.api.requests[-1]
    assert (request["system"][0]["text"], [tool["name"] for tool in request["tools"]]) == (
        profile.system,
        ["list_files"],
    )
    assert "There is no tool `grep`" in request["messages"][-1]["content"][0]["content"]
    assert (await live.project.latest()).id == live.info.id


async def test_a_read_only_view_follows_a_session_and_changes_nothing(audits):
    live = await audits.new()
    await audits.run(live, "One.")
    locations, settings = live.project.locations, live.project.settings
    async with aclosing(await Project.open(locations, settings, read_only=True)) as reader:
        view = await reader.view(await reader.resolve(live.info.short_id))
        audits.updates.clear()
        following = asyncio.create_task(until_the_run_ends(view))
        await audits.calls(live, tar_finding())
        durable = [update for update in audits.updates if isinstance(update, Stored | Recorded)]
        assert list(map(essence, await following)) == list(map(essence, durable))
        assert (view.length, view.state, view.spend) == (live.length, live.state, live.spend)
        with pytest.raises(LocacError, match="read-only"):
            await reader.rename(view.info, "mine")
        await live.close()
        assert not (await audits.open(live.info)).read_only


async def test_a_view_repairs_nothing_and_does_not_wait_for_a_writer(audits):
    live = await audits.new()
    await audits.run(live, "One.")
    await journal_of(live).record(RunStart())
    await live.close()
    with closing(sqlite3.connect(live.project.locations.database)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        async with aclosing(await Project.open(live.project.locations, Settings(), read_only=True)) as reader:
            assert (await (await reader.view(live.info)).ending()).run.was_cut_short
        assert writer.execute("SELECT status FROM sessions").fetchall() == [("running",)]


async def until_the_run_ends(view):
    seen = []
    async for update in view.follow():
        seen.append(update)
        if isinstance(update, Recorded) and isinstance(update.event, RunEnd):
            return seen
    raise AssertionError("it stopped following")


def essence(update):
    return (
        update.session,
        update.event if isinstance(update, Recorded) else (update.entry.seq, update.entry.text),
    )


async def test_a_child_of_a_session_that_is_not_stored_is_refused_plainly(audits):
    runner = (await audits.new())._runner
    with pytest.raises(LocacError, match="Send a first prompt"):
        await runner.child(CHALLENGE, "early", log.note("challenge", "Go"), runner.new_budget(), print)
