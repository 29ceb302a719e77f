"""`/rollback`, and the question of files on a fork."""

from tests.sessions.moves import without_programs
from tests.support.api import call, reply
from tests.support.app import on_screen


def write(path, content="new\n"):
    return call("write_file", path=path, content=content)


async def test_rollback_previews_asks_and_can_be_rolled_back(audits, target):
    live = await audits.new("auto")
    await audits.run(live, reply(write("a"), write("b")), "Done.", prompt="add two files")
    (target / "README.md").write_text("by hand\n")
    async with on_screen(live) as ui:
        await ui.enter(
            "/rollback", "“add two files”", "3 files would change", "README.md  ! not the agent's change"
        )
        await ui.press("right", "down")
        await ui.see("2 of 3", "2 files would change")
        await ui.press("enter")
        await ui.see("Roll back to")
        await ui.press("escape")
        await ui.settled()
        assert (target / "b").exists()
        for undone in (True, False):
            await ui.enter("/rollback 1", "Roll back to")
            await ui.press("y", "enter")
            await ui.settled()
            assert (target / "a").exists() != undone
            assert (target / "README.md").read_text() == ("# shop\n" if undone else "by hand\n")
        await ui.enter("/fork 1", "Take the files back", "delete   a")
        await ui.press("n", "enter")
        await ui.see("stay as they are")
        await ui.run(audits.api, "Understood.")
        assert (target / "a").exists() and "as they are" in audits.api.raw[-1].decode()


async def test_a_fork_marks_a_hand_edit_and_a_bare_rollback_brings_it_back(audits, target):
    live = await audits.new("auto")
    await audits.run(live, write("a"), "Done.")
    (target / "README.md").write_text("by hand\n")
    async with on_screen(live) as ui:
        await ui.enter("/fork 1", "Take the files back", "README.md  ! not the agent's change")
        assert ui.text.count("not the agent's change") == 1
        await ui.press("y", "enter")
        await ui.settled()
        assert (target / "README.md").read_text() == "# shop\n"
        await ui.enter("/rollback", "2 files would change")
        await ui.press("enter")
        await ui.see("Roll back to")
        await ui.press("y", "enter")
        await ui.settled()
        assert (target / "README.md").read_text() == "by hand\n"


async def test_without_git_a_rollback_and_a_fork_say_that_the_files_stay(
    audits, target, monkeypatch, tmp_path
):
    without_programs(monkeypatch, tmp_path)
    async with on_screen(await audits.new("auto")) as ui:
        audits.api.script(write("a"), "Done.")
        await ui.enter("fix it", "Go ahead without a snapshot?")
        await ui.press("y", "enter")
        await ui.settled()
        await ui.enter("/rollback", "made without snapshots")
        await ui.enter("/fork 1", "The files stay as they are")
        await ui.run(audits.api, "Understood.")
        assert (target / "a").exists() and "no snapshot covers" in audits.api.raw[-1].decode()
