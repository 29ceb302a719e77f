import asyncio

import pytest

from locac_tui.core.facts import Change
from locac_tui.core.updates import ToolOutput
from tests.sessions.moves import (
    ALWAYS,
    NO,
    YES,
    answering,
    bash,
    last_request,
    notices,
    without_programs,
    write,
)
from tests.support.api import call, reply
from tests.support.audits import entries, history_of, until, write_files


@pytest.fixture
def no_sandbox(monkeypatch, tmp_path):
    without_programs(monkeypatch, tmp_path, "git")


async def test_a_command_reports_its_output_status_and_changes(audits, needs_sandbox):
    live = await audits.new("auto")
    failed, slow = await audits.calls(
        live, bash("echo out; echo err >&2; touch made; exit 3"), bash("echo begun; sleep 30", timeout_s=1)
    )
    assert failed.text == "out\nerr\n[exit 3]\n[Files changed:\nadded made]" and failed.failed
    assert slow.text == "begun\n[stopped after 1 s]"


async def test_allowing_commands_for_the_session_does_not_allow_edits(audits, target, needs_sandbox):
    live = await audits.new("ask")
    asked = answering(live, ALWAYS, NO)
    await audits.calls(live, bash("touch a"), bash("touch b"), write("c", "1"))
    assert [each.kind for each in asked] == ["command", "edit"] and asked[0].detail == "touch a"
    assert [name for name in "abc" if (target / name).exists()] == ["a", "b"]


async def test_esc_keeps_partial_output_and_changes_and_ends_the_command(audits, target, needs_sandbox):
    live = await audits.new("auto")
    audits.api.script(
        reply(bash("touch early; echo so far; until [ -e go ]; do sleep 0.02; done; touch late"))
    )
    await live.send("go")
    await until(lambda: any(isinstance(update, ToolOutput) for update in audits.updates))
    live.stop()
    assert (await live.wait()).status == "interrupted"
    [result] = await entries(live, "result")
    assert result.meta["outcome"] == "interrupted" and result.text.startswith("so far\n[interrupted]")
    assert [change.paths for _, change in await history_of(live).facts(Change)] == [("early",)]
    (target / "go").touch()
    await asyncio.sleep(0.2)
    await audits.calls(live, call("undo"))
    assert not (target / "late").exists() and not (target / "early").exists()


async def test_long_output_keeps_both_ends_and_the_status(audits, needs_sandbox):
    [result] = await audits.calls(await audits.new("auto"), bash(r"printf '\xff'; seq 50000"))
    assert len(result.text) <= 40_000 and "characters left out" in result.text
    assert "\n50000\n[exit 0]" in result.text


async def test_a_command_cannot_read_or_move_an_excluded_file(audits, target, needs_sandbox):
    write_files(target, {"conf/prod.env": "s3cret"})
    live = await audits.new("auto", exclude=("conf/prod.env",))
    await audits.calls(live, bash("cat conf/*; cp -r conf copy; mv conf moved"), bash("cat copy/* moved/*"))
    assert "s3cret" not in last_request(audits)
    assert (target / "conf/prod.env").read_text() == "s3cret"


async def test_a_new_repository_is_pointed_out_but_a_cache_is_not(audits, needs_sandbox):
    live = await audits.new("auto")
    cache, repository = await audits.calls(live, bash("mkdir __pycache__"), bash("mkdir app/.git"))
    assert cache.text == "[exit 0]"
    assert "app/.git" in repository.text and "app/.git" in notices(audits)


async def test_without_a_sandbox_each_command_is_asked(audits, no_sandbox):
    live = await audits.new("ask")
    live.permissions.standing.add("command")
    asked = answering(live, ALWAYS, YES)
    results = await audits.calls(live, bash("echo one"), bash("echo two"))
    assert [(each.repeatable, "no sandbox" in each.warning) for each in asked] == [(False, True)] * 2
    assert results[1].text == "two\n[exit 0]"


@pytest.mark.parametrize("allowed", [False, True])
async def test_without_a_sandbox_auto_needs_the_flag(audits, target, no_sandbox, allowed):
    [result] = await audits.calls(await audits.new("auto", no_sandbox=allowed), bash("touch made"))
    assert (target / "made").exists() == allowed
    assert ("--no-sandbox" in result.text) != allowed
