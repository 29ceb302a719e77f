"""Whose change a file holds: the agent's, another session's, the auditor's, or none at all."""

import asyncio
import os
import shutil

import pytest

from locac_tui.core.facts import Change, Read
from locac_tui.core.updates import ToolOutput
from locac_tui.coverage.measuring import measure
from locac_tui.sessions.files import find_point
from tests.sessions.moves import bash, fork, notes, roll_back, switch, tip, write
from tests.support.api import call, reply
from tests.support.audits import SAMPLE, entries, history_of, until, workspace_of, write_files
from tests.support.command import Locac

UNDO = call("undo")


async def changed(live, start=0):
    return await workspace_of(live.project).changed_files(history_of(live), start)


async def previewed(live, which="1"):
    async with live.files.look() as now:
        return await live.files.preview(find_point(await live.files.rollback_points(), which), now)


def marks(offer):
    return {change.path: offer.by_others.get(change.path, False) for change in offer.changes}


async def fork_marks(live, seq=0):
    return marks(await (await live.project.fork(live.info, seq, live)).find_offer())


async def switch_marks(live, to):
    return marks(await (await live.project.switch(to.info, live)).find_offer())


async def export(live, path, format="md"):
    path.parent.mkdir(exist_ok=True)
    await live.export_to(format, path)
    assert workspace_of(live.project).keep_export(path) == ""
    return path.read_bytes()


async def in_a_command(audits, live, command):
    audits.api.script(bash(f"echo begun; {command}"))
    await live.send("go")
    await until(lambda: any(isinstance(update, ToolOutput) for update in audits.updates))


@pytest.mark.parametrize("processes", [1, 2])
async def test_an_edit_during_another_session_s_command_is_not_that_session_s(
    audits, target, needs_sandbox, processes
):
    first = await audits.new("auto")
    await in_a_command(audits, first, "touch mine; until [ -e .git/go ]; do sleep 0.02; done")
    audits.api.script(write("a.py", "theirs"), "Done.", "Done.")
    asked = len(audits.api.requests)
    if processes == 1:
        second = await audits.new("auto")
        await second.send("edit")
        editing = asyncio.ensure_future(second.wait())
    else:
        editing = asyncio.ensure_future(asyncio.to_thread(Locac(target), "--mode", "auto", "edit a.py"))
    await until(lambda: len(audits.api.requests) > asked)
    await asyncio.sleep(0.7)
    assert not (target / "a.py").exists()
    write_files(target, {".git/go": ""})
    await asyncio.gather(editing, first.wait())
    assert [change.paths for _, change in await history_of(first).facts(Change)] == [("mine",)]
    assert (await previewed(first)).by_others == {"a.py": True}
    undone, again = await audits.calls(first, UNDO, UNDO)
    assert not undone.failed and "no change to undo" in again.text
    assert (target / "a.py").read_text() == "theirs" and not (target / "mine").exists()


@pytest.mark.parametrize("then", ["nothing", "a run", "a fork at the tip"])
async def test_an_edit_between_a_quit_and_a_resume_is_marked(audits, target, then):
    live = await audits.new("auto")
    await audits.calls(live, write("agent", "1"))
    live = await audits.reopen(live)
    write_files(target, {"hand": "1"})
    assert await live.files.drift()
    if then == "a run":
        await audits.run(live, "I see.")
    elif then == "a fork at the tip":
        live = await fork(audits, live, tip(live))
    assert (await previewed(live)).by_others == {"hand": True}
    assert await fork_marks(live) == {"hand": True, "agent": False}


@pytest.mark.parametrize("other_writes", [False, True])
async def test_an_edit_made_while_in_an_unrelated_session_is_marked(audits, target, other_writes):
    first = await audits.new("auto")
    await audits.calls(first, write("agent", "1"))
    second = await audits.new("auto")
    await audits.run(second, "Hello.")
    await second.close()
    second = await switch(audits, first, second.info)
    write_files(target, {"hand": "1"})
    if other_writes:
        await audits.calls(second, write("other", "1"))
    assert await switch_marks(second, first) == {"hand": True} | ({"other": False} if other_writes else {})


async def test_a_branch_s_hand_edit_stays_marked_however_often_it_is_left(audits, target):
    first = await audits.new("auto")
    await audits.calls(first, write("first", "1"))
    second = await fork(audits, first, 0)
    await audits.calls(second, write("second", "1"))
    write_files(target, {"hand": "1"})
    first = await switch(audits, second, first.info)
    await audits.calls(first, write("first", "2"))
    second = await switch(audits, first, second.info)
    assert (await previewed(second)).by_others == {"hand": True}
    assert await switch_marks(second, first) == {"hand": True, "first": False, "second": False}


async def test_a_hand_edit_that_a_fork_s_restore_brings_back_is_marked(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("early", "1"))
    step = tip(live)
    write_files(target, {"hand": "1"})
    await audits.calls(live, write("late", "1"))
    assert (await previewed(await fork(audits, live, step))).by_others == {"hand": True}


@pytest.mark.parametrize(
    "calls",
    [
        [write("new/poc.py", "1"), write("kept", "1"), bash("rm -r new")],
        [bash("mkdir new"), write("new/poc.py", "1"), write("kept", "1"), bash("rm -r new")],
        [write("README.md", "1"), write("kept", "1"), write("README.md", SAMPLE["README.md"])],
        [write("kept", "1"), write("a", "1"), write("a", "2"), UNDO, UNDO],
        [bash("mv app moved; chmod +x unpack.py; touch kept"), bash("mv moved app; chmod -x unpack.py")],
    ],
)
async def test_what_was_taken_back_is_not_listed_as_changed(audits, needs_sandbox, calls):
    live = await audits.new("auto")
    assert not any(result.failed for result in await audits.calls(live, *calls))
    assert (await live.fork_preview(0)).files == ["kept"]


async def test_a_rollback_unlists_a_change_and_rolling_that_back_lists_it_again(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    await roll_back(live)
    assert await changed(live) == []
    write_files(target, {"a": "mine"})
    await audits.run(live, "I see.")
    assert await changed(live) == []
    await roll_back(live)
    assert await changed(live) == ["a"]


async def test_hand_edits_neither_list_a_file_nor_hide_the_agent_s_change(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("kept", "1"), write("a", "1"), UNDO, write("README.md", "1"), UNDO)
    write_files(target, {"a": "mine", "kept": "1, and mine", "README.md": "mine"})
    await audits.calls(live, write("a", "2"), UNDO, write("README.md", SAMPLE["README.md"]))
    assert await changed(live) == ["kept", "README.md"]


async def test_an_undo_is_a_change_for_a_fork_from_before_it(audits):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    step = tip(live)
    await audits.calls(live, UNDO)
    assert ((await live.fork_preview(step)).files, await changed(live)) == (["a"], [])


async def test_without_the_snapshots_only_what_is_proven_is_unlisted(audits):
    live = await audits.new("auto")
    await audits.calls(live, write("kept", "1"), write("a", "1"), UNDO, write("b", "1"))
    shutil.rmtree(live.project.locations.project / "snapshots")
    assert await changed(live) == ["kept", "b"]


@pytest.mark.parametrize(
    ("name", "format"), [("r.md", "md"), ("out/r.sarif", "sarif"), ("README.md", "jsonl")]
)
async def test_an_export_in_the_target_is_neither_code_nor_drift_and_outlives_restores(
    audits, target, name, format
):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    workspace = workspace_of(live.project)
    await export(live, target / name, format)
    assert await live.files.drift() == ""
    await audits.calls(live, write("b", "1"))
    report = await export(live, target / name, format)
    coverage = measure(workspace.target, [Read(name, 1, 1)], workspace.exports())
    assert {file.path for file in coverage.files} == {*SAMPLE, "a", "b"} - {name}
    assert [change.path for change in (await previewed(live, "2")).changes] == ["a", "b"]
    await audits.calls(live, UNDO)
    assert (await roll_back(live, "3")).problems == [] and await notes(live, "files") == []
    await roll_back(live)
    await fork(audits, live, 0)
    assert (target / name).read_bytes() == report and not (target / "a").exists()


async def test_an_export_during_a_command_is_not_the_command_s_change(audits, target, needs_sandbox):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    await in_a_command(audits, live, "until [ -e .git/go ]; do sleep 0.02; done")
    audits.api.script(reply(UNDO), "Done.")
    await export(live, target / "r.md")
    write_files(target, {".git/go": ""})
    await live.wait()
    assert not any(result.failed or "r.md" in result.text for result in await entries(live, "result"))
    assert await changed(live) == [] and (target / "r.md").exists() and not (target / "a").exists()


async def test_a_copy_or_an_altered_export_is_the_target_s_code(audits, target, needs_sandbox):
    live = await audits.new("auto")
    await audits.run(live, "Read.")
    workspace, report = workspace_of(live.project), await export(live, target / "r.md")
    await audits.calls(live, bash("cp r.md copy.md; echo 'import os' >> r.md"))
    assert workspace.exports() == set() and await changed(live) == ["copy.md", "r.md"]
    removed, *_ = await audits.calls(live, UNDO, bash("rm r.md"), UNDO)
    assert (target / "r.md").read_bytes() == report and await changed(live) == []
    assert workspace.exports() == {"r.md"} and not removed.failed
    (target / "r.md").unlink()
    assert await live.files.drift() == ""


async def test_an_export_too_large_for_snapshots_is_not_reported_as_lost(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    (target / "big.jsonl").touch()
    os.truncate(target / "big.jsonl", 2**24)
    workspace = workspace_of(live.project)
    workspace.keep_export(target / "big.jsonl")
    assert (await roll_back(live)).problems == [] and workspace.exports() == {"big.jsonl"}


async def test_an_export_that_cannot_be_recorded_gives_a_warning(audits, target, tmp_path):
    project = await audits.project()
    (project.locations.project / "reports").mkdir()
    assert "a rollback may delete it" in workspace_of(project).keep_export(target / "README.md")
    assert workspace_of(project).keep_export(tmp_path / "elsewhere.md") == ""


async def test_no_account_of_a_session_lists_what_was_taken_back_or_exported(audits, target):
    first = await audits.new("auto")
    await audits.run(first, "Ready.")
    live = await fork(audits, first, tip(first))
    await audits.calls(live, write("kept.py", "1"), write("scratch.py", "1"), UNDO)
    await live.export_to("md", target / "r.md")
    assert "r.md" not in [file.path for file in (await live.coverage()).files]
    assert (await live.compare(first.info)).mine.changed == ["kept.py"]
    [found] = await audits.calls(live, call("historia", field="files"))
    reports = ["".join([text async for text in live.export(format)]) for format in ("md", "sarif")]
    assert all("kept.py" in text and "scratch.py" not in text for text in (found.text, *reports))
