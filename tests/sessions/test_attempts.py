"""Attempts side by side, and runs that go on after the auditor has left them."""

import json
import threading

import pytest

from locac_tui.core.errors import LocacError
from tests.agent.sent import extends
from tests.sessions.moves import fork, notes, on_disk, switch, write
from tests.support.api import call, http_error, reply
from tests.support.audits import entries, until

READ = call("read_file", path="unpack.py")


async def forked(audits, mode="read-only", **settings):
    """A fork that is about to do step 4, the answer, again."""
    live = await audits.new(mode, **settings)
    await audits.run(live, READ, "Sound.")
    return await fork(audits, live, 3)


async def all_ended(project):
    await until(lambda: not project.running)


async def test_a_step_is_run_again_with_the_very_same_request(audits):
    again = await forked(audits)
    audits.api.script("Not so sound.")
    await again.go_on()
    assert (await again.wait()).status == "finished" and audits.api.raw[2] == audits.api.raw[1]
    assert len(await entries(again, "prompt")) == 1


async def test_a_failed_run_goes_on_with_no_new_prompt(audits):
    live = await audits.new()
    assert (await audits.run(live, READ, http_error(400))).status == "failed"
    audits.api.script("Sound.")
    await live.go_on()
    assert (await live.wait()).status == "finished" and audits.api.raw[2] == audits.api.raw[1]


async def test_attempts_wait_for_the_first_reply_and_begin_with_its_request(audits):
    first, sent = await forked(audits, "auto"), threading.Event()
    audits.api.script(lambda request: sent.wait(30) and "One.", "Two.", "Three.")
    attempts = await first.project.attempt(first, 3, "look at the names")
    await until(lambda: len(audits.api.raw) == 3 and len(first.project.running) == 3)
    assert [each.info.boundary for each in attempts] == [3] * 3 and len(audits.api.raw) == 3
    sent.set()
    await all_ended(first.project)
    leader, *others = audits.api.raw[2:]
    assert len(others) == 2 and all(extends(each, leader) for each in others)
    assert all(b"The mode is read-only" in each for each in others)
    await until(lambda: not any(each.held for each in attempts[1:]))


async def test_attempts_share_one_budget(audits):
    first = await forked(audits, max_tokens=20_000)
    turns = (reply(call("memory", key="n", text=str(n)), usage={"input_tokens": 5_000}) for n in range(20))
    audits.api.script(*turns)
    attempts = await first.project.attempt(first, 3)
    await all_ended(first.project)
    assert [each.last_run.status for each in attempts] == ["over budget"] * 3
    assert len(audits.api.raw) - 2 <= 4 + 2  # each of the others may have had a request under way


async def test_only_the_attempt_on_screen_writes_and_the_others_are_told(audits):
    first, gate = await forked(audits, "auto"), threading.Event()

    def turn(request):
        said = json.dumps(request["messages"])
        if "write_file" in said:
            return "Done."
        return reply("Writing.", write("mine.txt", str("read-only" in said)), hold=gate)

    audits.api.script(*[turn] * 4)
    _, other = await first.project.attempt(first, 2)
    await until(lambda: len(audits.api.raw) == 4)
    gate.set()
    await all_ended(first.project)
    assert on_disk(audits.target)["mine.txt"] == b"False"
    assert [each.outcome for each in await entries(other, "result")][-1] == "denied"


async def test_a_run_that_is_left_goes_on_and_keeps_the_files(audits):
    left, gate, slow = await audits.new("auto"), threading.Event(), threading.Event()
    audits.api.script(reply(write("a.txt", "left"), hold=gate))
    await left.send("fix it")
    await until(lambda: audits.api.raw)
    shown = audits.watch(left.project, await left.project.start_afresh(left))
    assert left.project.behind == [left] and shown.permissions.in_force == "read-only"
    audits.api.script(
        reply(write("b.txt", "shown"), hold=slow), reply("Done.", hold=slow), "Read-only, then."
    )
    await shown.send("fix it too")
    await until(lambda: len(audits.api.raw) == 2)
    gate.set()
    await until(lambda: shown.inbox and len(audits.api.raw) == 3)
    slow.set()
    await all_ended(left.project)
    assert "a.txt" in on_disk(audits.target) and "b.txt" not in on_disk(audits.target)
    assert "a.txt" in (await notes(shown, "files"))[0].text
    assert (left.last_run.status, shown.permissions.in_force) == ("finished", "auto")


async def test_switching_back_finds_the_same_running_session(audits):
    live, gate = await audits.new("auto"), threading.Event()
    await audits.run(live, "One.")
    audits.api.script(reply("Two.", hold=gate))
    await live.send("more")
    branch = await fork(audits, live, 0)
    assert live.busy and branch.permissions.barred
    assert await switch(audits, branch, live.info) is live and not live.permissions.barred
    gate.set()
    assert (await live.wait()).status == "finished" and live.held


async def test_attempts_start_only_from_a_fork_that_has_not_run(audits):
    live = await audits.new()
    await audits.run(live, "One.")
    with pytest.raises(LocacError, match="has not run yet"):
        await live.project.attempt(live, 2)
