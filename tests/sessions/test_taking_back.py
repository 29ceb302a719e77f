"""Taking back a waiting message, and taking back only some files."""

import threading

import pytest

from locac_tui.core.errors import LocacError
from tests.sessions.moves import bash, last_request, roll_back, write
from tests.support.api import call, reply
from tests.support.audits import entries, history_of, journal_of, repository_of, until, workspace_of


async def held_run(audits, *later):
    live, hold = await audits.new(), threading.Event()
    audits.api.script(reply("Working on it. " * 9, hold=hold), *later)
    await live.send("audit the zip code")
    await until(lambda: audits.api.requests)
    return live, hold


async def test_a_message_is_gone_from_the_store_with_what_its_command_attached(audits):
    live, hold = await held_run(audits, "Heard.")
    await live.send("keep this")
    await live.continue_from_history("zip")
    assert await live.take_back() == "/historia zip"
    assert [entry.text for entry in await repository_of(live.project).inbox(live.info.id)] == ["keep this"]
    hold.set()
    await live.wait()
    assert "keep this" in last_request(audits) and "historia" not in last_request(audits)
    with pytest.raises(LocacError, match="too late"):
        await live.take_back()


async def test_a_message_that_a_run_is_going_on_for_stays(audits):
    live, hold = await held_run(audits, "Heard.")
    await live.send("and this")
    assert journal_of(live).claim_prompts()
    with pytest.raises(LocacError, match="too late"):
        await live.take_back()
    hold.set()
    await live.wait()
    assert [entry.text for entry in await entries(live, "prompt")][-1] == "and this"


async def roll_back_only(live, *paths):
    return await live.files.roll_back((await live.files.rollback_points())[0], paths)


def contents(target):
    return [(target / name).read_text() if (target / name).exists() else None for name in "ab"]


async def undo(audits, live):
    [result] = await audits.calls(live, call("undo"))
    return result.text


async def test_undo_passes_over_the_changes_of_a_file_that_was_rolled_back(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("b", "1"), write("a", "1"), write("a", "2"))
    (target / "README.md").write_text("by hand\n")
    await roll_back_only(live, "a")
    assert contents(target) == [None, "1"] and (target / "README.md").read_text() == "by hand\n"
    assert await workspace_of(live.project).changed_files(history_of(live)) == ["b"]
    assert "Reverted" in await undo(audits, live) and contents(target) == [None, None]
    assert "only these files" in last_request(audits) and "README.md" in last_request(audits)
    assert "no change to undo" in await undo(audits, live)


async def test_undo_reverts_what_is_left_of_a_command(audits, target):
    live = await audits.new("auto", no_sandbox=True)
    await audits.calls(live, bash("printf 1 > a; printf 1 > b"))
    await roll_back_only(live, "a")
    assert "Reverted" in await undo(audits, live) and contents(target) == [None, None]


async def test_a_partial_rollback_can_be_rolled_back(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("b", "1"), write("a", "1"), write("a", "2"))
    await roll_back_only(live, "a")
    assert (await live.files.rollback_points())[0].label.startswith("the rollback of a to")
    await roll_back(live)
    assert contents(target) == ["2", "1"]
    await undo(audits, live)
    assert contents(target) == ["1", "1"]


async def test_a_file_brought_back_from_a_whole_rollback_can_be_undone_again(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"), write("a", "2"), write("b", "1"))
    await roll_back(live)
    await roll_back_only(live, "a")
    assert contents(target) == ["2", None]
    await undo(audits, live)
    assert contents(target) == ["1", None]


async def test_the_chosen_paths_survive_an_export_and_an_import(audits, tmp_path):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"), write("b", "1"))
    await roll_back_only(live, "a")
    await live.export_to("jsonl", file := tmp_path / "audit.jsonl")
    await live.close()
    await live.project.delete(live.info)
    await live.project.import_file(file)
    history = await repository_of(live.project).history((await live.project.latest()).id)
    assert list((await history.snapshots())[-1].paths) == ["a"]
