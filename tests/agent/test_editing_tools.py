import asyncio
import json
import os

import pytest

from locac_tui.core.facts import Change
from locac_tui.core.updates import Decision
from tests.sessions.moves import (
    ALWAYS,
    NO,
    YES,
    answering,
    bash,
    last_request,
    notices,
    on_disk,
    roll_back,
    without_programs,
    write,
)
from tests.support.api import call, reply
from tests.support.audits import entries, history_of, until, write_files

UNDO = call("undo")
FIX = call("edit_file", path="unpack.py", old="extractall(folder)", new='extractall(folder, filter="data")')


def outcomes(results):
    return [result.meta["outcome"] for result in results]


async def test_read_only_changes_nothing_and_takes_no_snapshot(audits, target):
    live, before = await audits.new(), on_disk(target)
    results = await audits.calls(live, FIX, write("new.py", "x"), bash("touch x"), UNDO)
    assert outcomes(results) == ["denied"] * 4
    assert on_disk(target) == before
    assert await history_of(live).snapshots() == []


async def test_ask_shows_the_diff_and_a_denial_reaches_the_model(audits, target):
    live = await audits.new("ask")
    asked = answering(live, Decision(False, reason="leave the unpacker be"), YES, ALWAYS)
    results = await audits.calls(live, FIX, write("a", "1"), write("b", "2"), write("c", "3"))
    assert outcomes(results) == ["denied", "ok", "ok", "ok"]
    assert '+        archive.extractall(folder, filter="data")' in asked[0].detail
    assert [each.question for each in asked] == ["Change unpack.py?", "Create a?", "Create b?"]
    assert "leave the unpacker be" in last_request(audits)
    assert "filter" not in (target / "unpack.py").read_text()


async def test_a_standing_approval_does_not_outlive_a_restart(audits):
    live = await audits.new("ask")
    answering(live, ALWAYS)
    await audits.calls(live, write("a", "1"))
    [result] = await audits.calls(await audits.reopen(live), write("b", "2"))
    assert "nobody is there to ask" in result.text


async def test_esc_at_the_question_changes_nothing(audits, target):
    live, asked = await audits.new("ask"), []

    async def never(approval):
        asked.append(approval)
        await asyncio.Event().wait()

    live.permissions.approver = never
    audits.api.script(reply(write("a", "1"), write("b", "2")))
    await live.send("go")
    await until(lambda: asked)
    live.stop()
    assert (await live.wait()).status == "interrupted"
    assert outcomes(await entries(live, "result")) == ["interrupted"] * 2
    assert not (target / "a").exists()


async def test_a_file_edited_during_the_question_is_not_overwritten(audits, target):
    live = await audits.new("ask")
    answering(live, lambda: write_files(target, {"unpack.py": "mine"}) and YES)
    [result] = await audits.calls(live, FIX)
    assert "changed in the meantime" in result.text
    assert (target / "unpack.py").read_text() == "mine"


async def test_without_git_even_auto_asks_before_each_change(audits, target, monkeypatch, tmp_path):
    without_programs(monkeypatch, tmp_path)
    live = await audits.new("auto")
    asked = answering(live, NO, ALWAYS, NO)
    results = await audits.calls(live, write("a", "1"), write("b", "2"), write("c", "3"), UNDO)
    assert outcomes(results) == ["denied", "ok", "denied", "error"]
    assert [(each.kind, "git" in each.warning) for each in asked] == [("unprotected", True)] * 3
    assert [name for name in "abc" if (target / name).exists()] == ["b"]


async def test_a_failed_snapshot_stops_a_change_that_nobody_can_approve(audits, target):
    live = await audits.new("auto")
    write_files(live.project.locations.project, {"snapshots": "in the way"})
    [result] = await audits.calls(live, write("a", "1"))
    assert result.meta["outcome"] == "denied" and "Could not take a snapshot" in result.text
    assert not (target / "a").exists()


async def test_an_edit_that_snapshots_skip_asks_and_undo_does_not_reach_past_it(audits, target):
    live = await audits.new("auto")
    asked = answering(live, YES)
    *_, undone = await audits.calls(live, write("a", "1"), write("node_modules/x.js", "2"), UNDO)
    assert "node_modules" in asked[0].warning
    assert undone.failed and "snapshots leave out" in undone.text
    assert (target / "a").exists()


async def test_a_huge_file_is_skipped_and_named_once(audits, target):
    (target / "dump.bin").touch()
    os.truncate(target / "dump.bin", 2**31)
    await audits.calls(await audits.new("auto"), write("a", "1"), write("b", "2"))
    assert notices(audits).count("dump.bin (larger than 10 MB)") == 1


async def test_undo_goes_back_a_change_at_a_time_across_a_restart(audits, target):
    live, start = await audits.new("auto"), on_disk(target)
    await audits.calls(live, FIX, write("deep/new.py", "1"), write("deep/new.py", "2"), UNDO)
    assert (target / "deep/new.py").read_text() == "1"
    results = await audits.calls(await audits.reopen(live), UNDO, UNDO, UNDO)
    assert outcomes(results) == ["ok", "ok", "error"]
    assert on_disk(target) == start and not (target / "deep").exists()


async def test_undo_returns_the_exact_bytes(audits, target):
    odd = {"latin.py": b"caf\xe9 = 1\n", "crlf.py": b"a = 1\r\nb = 2\r\n", "blob": b"\0\xff\xfe\1"}
    start = on_disk(write_files(target, odd))
    edits = [call("edit_file", path=path, old="= 1", new="= 3") for path in ("latin.py", "crlf.py")]
    live = await audits.new("auto")
    await audits.calls(live, *edits, write("blob", "text"))
    assert (target / "latin.py").read_bytes() == b"caf\xe9 = 3\n"
    assert outcomes(await audits.calls(live, UNDO, UNDO, UNDO)) == ["ok"] * 3
    assert on_disk(target) == start


async def test_undo_reverts_all_of_a_command(audits, target, needs_sandbox, monkeypatch):
    monkeypatch.setattr("locac_tui.agent.tools.changes.MAX_CHANGED_PATHS", 2)
    live, start = await audits.new("auto"), on_disk(target)
    await audits.calls(live, bash("rm -r app; echo x >> README.md; touch 1 2 3"), bash("true"), UNDO)
    assert on_disk(target) == start


async def test_undo_refuses_a_file_that_was_edited_since(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    (target / "a").write_text("mine")
    [result] = await audits.calls(live, UNDO)
    assert result.failed and "edited after it: a." in result.text
    assert (target / "a").read_text() == "mine"


async def test_edits_made_while_undo_waits_for_approval_stay_the_auditors(audits, target):
    live = await audits.new("ask")
    answering(live, YES, lambda: write_files(target, {"notes": "mine"}) and YES)
    await audits.calls(live, write("a", "1"), UNDO)
    assert [change.paths for _, change in await history_of(live).facts(Change)] == [("a",), ("a",)]
    assert (target / "notes").exists() and not (target / "a").exists()


async def test_undo_passes_over_what_a_rollback_took_back(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    await audits.calls(live, write("b", "1"), write("b", "2"))
    await roll_back(live)
    assert outcomes(await audits.calls(live, UNDO)) == ["ok"]
    assert not (target / "a").exists()
    await roll_back(live)
    assert (target / "a").exists()
    assert outcomes(await audits.calls(live, UNDO)) == ["ok"]
    assert not (target / "a").exists()


@pytest.mark.parametrize("path", [".git/config", "../outside", "link"])
async def test_no_write_reaches_git_or_leaves_the_target(audits, target, path):
    (target / "link").symlink_to(target.parent / "outside")
    [result] = await audits.calls(await audits.new("auto"), write(path, "x"))
    assert result.failed and not (target / ".git").exists() and not (target.parent / "outside").exists()


async def test_excluded_files_reach_the_model_by_no_route(audits, target, monkeypatch, tmp_path):
    """The command runs without a sandbox, so it does change them."""
    without_programs(monkeypatch, tmp_path, "git")
    write_files(target, {"vault/hush.key": "s3cret\n"})
    live = await audits.new("auto", exclude=("vault/",), no_sandbox=True)
    touch = bash("for f in v*/*; do echo more >> $f; mkfifo $f.pipe; done; echo 1 > open")
    await audits.calls(live, touch, UNDO, bash("echo more >> v*/*y"))
    write_files(target, {"vault/hush.key": "s3cret, edited\n"})
    [refused] = await audits.calls(live, UNDO)
    assert "1 excluded file" in refused.text
    await roll_back(live, "1")
    [edit] = await audits.calls(live, call("edit_file", path="vault/x", old="s", new="t"))
    assert "is excluded" in edit.text
    results = await entries(live, "result")
    told = last_request(audits) + json.dumps([dict(each.meta) for each in results])
    told += str([each.facts for each in results])
    assert "added open" in told and "hush" not in told and "s3cret" not in told
