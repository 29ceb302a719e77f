import os
import shutil
import subprocess
import sys

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.sessions.files import find_point
from locac_tui.sessions.timeline import rollback_points
from locac_tui.store.journal import Journal
from tests.sessions.moves import bash, fork, last_request, notes, on_disk, roll_back, switch, tip, write
from tests.support.api import call, reply
from tests.support.audits import entries, history_of, journal_of, repository_of, workspace_of, write_files


async def previewed(live, which="1"):
    point = find_point(await rollback_points(history_of(live)), which)
    async with live.files.look() as now:
        return await live.files.preview(point, now)


async def test_a_rollback_takes_back_what_a_command_did_after_a_restart(audits, target, home, needs_sandbox):
    settings = "[core]\nautocrlf = true\nhooksPath = /nowhere\n[commit]\ngpgsign = true\n"
    write_files(home, {".gitconfig": settings})
    write_files(target, {".gitignore": "local.ini\n", "local.ini": "KEY=1\r\n"})
    for folder in (target, target / "app"):
        subprocess.run(["git", "init", "-q", folder], check=True)
    live, start = await audits.new("auto"), on_disk(target)
    await audits.calls(live, bash("echo KEY=2 > local.ini; rm app/views.py; mkdir new; touch new/file"))
    live = await audits.reopen(live)
    restored = await roll_back(live)
    assert on_disk(target) == start and not (target / "new").exists() and not restored.problems
    await audits.run(live, "I see.")
    assert "modified local.ini" in last_request(audits) and await notes(live, "files") == []


async def test_numbers_count_runs_and_rollbacks_and_steps_go_by_id(audits, target):
    live = await audits.new("auto")
    await audits.run(live, reply(write("a", "1"), write("b", "1")), "Done.", prompt="first")
    await audits.run(live, reply(write("a", "1"), call("undo"), write("b", "1")), "Done.", prompt="second")
    await audits.run(live, reply(write("b", "1")), "Nothing to change.", prompt="third")
    points = await rollback_points(history_of(live))
    assert [(each.number, each.label, len(each.steps)) for each in points] == [
        (1, "second", 2),
        (2, "first", 2),
    ]
    await roll_back(live, points[1].steps[0].id[:6].upper())
    assert (target / "a").exists() and not (target / "b").exists()
    assert (await rollback_points(history_of(live)))[0].label.startswith("the rollback to")
    for wrong in ("0", "4", "-1", "", "zzzz", "١"):
        with pytest.raises(LocacError, match="a number from 1 to 3"):
            await roll_back(live, wrong)


async def test_a_switch_takes_no_number_but_can_be_rolled_back_by_id(audits, target):
    first = await audits.new("auto")
    await audits.calls(first, write("a", "1"))
    second = await fork(audits, first, 0)
    live = await switch(audits, second, first.info)
    arrival, run = await rollback_points(history_of(live))
    assert (arrival.number, run.number) == (0, 1)
    await roll_back(live, arrival.id)
    assert not (target / "a").exists()


async def test_hand_edits_are_marked_and_come_back_when_the_rollback_is_rolled_back(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    write_files(target, {"between": "mine"})
    await audits.calls(live, write("b", "1"))
    edited = on_disk(write_files(target, {"README.md": "mine\n"}))
    seen = await previewed(live, "2")
    assert seen.by_others == {"README.md": True, "between": True}
    assert [each.path for each in seen.changes] == ["README.md", "between", "a", "b"]
    assert "-mine" in seen.diffs["README.md"]
    await roll_back(live, "2")
    assert (target / "README.md").read_text() == "# shop\n"
    await roll_back(live, "1")
    assert on_disk(target) == edited


async def test_what_cannot_be_restored_is_named_but_caches_are_not(audits, target):
    write_files(target, {"node_modules/x.js": "1", "__pycache__/old.pyc": "1"})
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    write_files(target, {"app/__pycache__/views.pyc": "1", "__pycache__/new.pyc": "1"})
    assert (await previewed(live)).unrestorable == [] and (await roll_back(live)).problems == []
    assert not (await notes(live, "rollback"))[-1].meta["warning"]
    shutil.rmtree(target / "node_modules")
    (target / "big").touch()
    os.truncate(target / "big", 2**24)
    lost = dict((await roll_back(live)).problems)
    assert {path: why.split(",")[0] for path, why in lost.items()} == {
        "big": "added",
        "node_modules": "deleted",
    }
    note = (await notes(live, "rollback"))[-1]
    assert note.meta["warning"] and "Not restored:\nbig\nnode_modules" in note.text


@pytest.mark.skipif(not os.path.exists("/usr/bin/python3"), reason="the sandbox has no Python")
async def test_running_new_python_code_leaves_nothing_that_outlives_a_rollback(audits, target, needs_sandbox):
    live = await audits.new("auto")
    _, ran = await audits.calls(
        live, write("poc/check.py", "print(6 * 7)"), bash("python3 -c 'import poc.check'")
    )
    assert ran.text.startswith("42")
    assert (await roll_back(live)).problems == [] and not (target / "poc").exists()


@pytest.mark.parametrize("dies_before", ["the snapshot after", "the result"])
async def test_a_change_whose_result_was_never_stored_can_be_rolled_back(
    audits, target, monkeypatch, dies_before
):
    live, record, append = await audits.new("auto"), Journal.record, Journal.append

    await audits.calls(live, write("earlier", "1"))

    class Killed(BaseException):
        pass

    async def dying_record(self, kind, **data):
        if data.get("reason") == "after" and dies_before == "the snapshot after":
            raise Killed
        return await record(self, kind, **data)

    async def dying_append(self, *added):
        if added[0].kind == "result":
            raise Killed
        return await append(self, *added)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Journal, "record", dying_record)
        patch.setattr(Journal, "append", dying_append)
        await audits.run(live, write("a", "1"))
    journal_of(live).release()
    live._task = None
    live = await audits.reopen(live)
    assert (await entries(live, "result"))[-1].meta["outcome"] == "unknown"
    [refused] = await audits.calls(live, call("undo"))
    assert "cut short, so what it changed is unknown" in refused.text and (target / "a").exists()
    assert not (await previewed(live)).by_others.get("a")
    await roll_back(live)
    assert not (target / "a").exists() and (target / "earlier").exists()
    await audits.calls(live, call("undo"))
    assert not (target / "earlier").exists()


async def test_no_restore_runs_during_another_process_s_run(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    hold = (
        "import fcntl, sys; f = open(sys.argv[1]); fcntl.flock(f, fcntl.LOCK_SH); print(flush=True); input()"
    )
    command = [sys.executable, "-c", hold, live.project.locations.project / "runs.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(LocacError, match="middle of a run"):
            await roll_back(live)
        other.communicate(b"\n")
    assert (target / "a").exists()
    await roll_back(live)
    assert not (target / "a").exists()


async def test_declining_a_fork_s_files_tells_the_auditor_and_the_model(audits, target):
    first = await audits.new("auto")
    await audits.calls(first, write("attempt.py", "1"))
    live = await fork(audits, first, 0, files=False)
    await audits.run(live, "I see.")
    [note] = await notes(live, "files")
    assert note.gist.startswith("The files stay as they are") and (target / "attempt.py").exists()
    assert "left the files as they are" in last_request(audits) and "attempt.py" in note.text


async def test_a_parent_that_never_took_a_snapshot_gets_its_files_back(audits, target):
    parent, start = await audits.new("auto"), on_disk(target)
    await audits.run(parent, "I only read.")
    child = await fork(audits, parent, tip(parent))
    assert await history_of(child).snapshots() == []
    await audits.calls(child, write("a", "1"))
    parent = await switch(audits, child, parent.info)
    assert on_disk(target) == start
    await switch(audits, parent, child.info)
    assert (target / "a").exists()


async def test_hand_edits_stay_with_their_branch_even_where_nothing_was_offered(audits, target):
    parent = await audits.new("auto")
    await audits.calls(parent, write("a", "1"))
    edited = on_disk(write_files(target, {"a": "mine"}))
    child = await fork(audits, parent, tip(parent))
    await audits.calls(child, write("a", "2"))
    parent = await switch(audits, child, parent.info)
    assert on_disk(target) == edited
    for _ in range(2):
        await audits.run(parent, "I see.")
    assert [note.gist for note in await notes(parent, "files")] == [
        "1 file has changed since this session last saw it: a"
    ]


async def test_a_declined_switch_does_not_cost_the_branch_its_files(audits, target):
    first = await audits.new("auto")
    await audits.calls(first, write("a", "first"))
    second = await fork(audits, first, 0)
    await audits.calls(second, write("a", "second"))
    live = await switch(audits, second, first.info, files=False)
    live = await switch(audits, live, second.info)
    await switch(audits, live, first.info)
    assert (target / "a").read_text() == "first"


async def test_deleting_a_session_frees_only_its_own_snapshots(audits, target):
    parent = await audits.new("auto")
    await audits.calls(parent, write("a", "1"))
    child = await fork(audits, parent, 0)
    await audits.calls(child, write("b", "1"))
    project = child.project
    own = await repository_of(project).snapshots_of(child.info.id)
    await child.close()
    await project.delete(child.info)
    assert own and not any(workspace_of(project).snapshots.has(each.data["id"]) for each in own)
    await roll_back(await audits.open(parent.info))
    assert not (target / "a").exists() and not (target / "b").exists()


async def test_an_import_s_snapshots_are_unavailable_and_say_so(audits, target, tmp_path, monkeypatch):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    await live.export_to("jsonl", tmp_path / "session.jsonl")
    monkeypatch.setenv("LOCAC_HOME", str(tmp_path / "other machine"))
    imported = await (await audits.project(no_sandbox=False)).import_file(tmp_path / "session.jsonl")
    live = await audits.open(imported.session, "auto")
    with pytest.raises(LocacError, match="unavailable"):
        await roll_back(live)
    with pytest.raises(LocacError, match="another machine"):
        await previewed(live)
    [undone] = await audits.calls(live, call("undo"))
    assert "unavailable" in undone.text
    await fork(audits, live, 0)
    assert (target / "a").exists()


async def test_another_branchs_work_is_not_taken_for_a_hand_edit(audits):
    first = await audits.new("auto")
    await audits.calls(first, write("a.py", "first\n"))
    second = await fork(audits, first, 1)
    await audits.calls(second, write("a.py", "second\n"))
    shown = await previewed(await switch(audits, second, first.info))
    assert ([change.path for change in shown.changes], shown.by_others) == (["a.py"], {})
