"""Approvals, `/rollback`, and the question of files on a fork."""

import re

from tests.service.moves import without_programs
from tests.support.api import call, reply
from tests.support.app import on_screen
from tests.support.audits import entries


def write(path, content="new\n"):
    return call("write_file", path=path, content=content)


async def test_an_edit_is_denied_explained_allowed_or_allowed_for_the_session(audits, target):
    async with on_screen(await audits.new("ask")) as ui:
        audits.api.script(*(write(name) for name in "abcde"), "Done.")
        await ui.enter("fix it", "Create a?", "+new", "Esc denies")
        await ui.press("enter", "escape")
        await ui.see("Create b?")
        await ui.press("r")
        await ui.see("Why not?")
        await ui.enter("not that file", "Create c?")
        await ui.click("y allow")
        await ui.see("Create d?")
        await ui.press("a")
        await ui.see("Done.", re.compile("write_file a .*denied"))
        assert [name for name in "abcde" if (target / name).exists()] == list("cde")
        assert "not that file" in (await entries(ui.live, "result"))[1].text


async def test_an_approval_waits_for_a_pause_in_the_typing(audits, target, monkeypatch):
    monkeypatch.setattr("locac_tui.ui.shell.QUIET_SECONDS", 600)
    async with on_screen(await audits.new("ask")) as ui:
        audits.api.script(write("a"))
        await ui.enter("fix it", "waits for a pause")
        await ui.type("yay")
        await ui.press("escape")
        await ui.settled()
        assert ui.draft == "yay" and not (target / "a").exists()


async def test_an_approval_says_plainly_when_it_does_not_show_everything(audits):
    cut, below = "Part of this change cannot be shown", "This is not the whole"
    async with on_screen(await audits.new("ask"), (80, 24)) as ui:
        hidden = [write("long", "a\n" * 3_000), write("wide", "a" * 3_000), write("binary", "a\0b")]
        audits.api.script(
            write("tall", "\n" * 60 + "last\n"),
            *hidden,
            call("bash", command="ls" + "\n" * 60 + "id"),
            "Done.",
        )
        await ui.enter("fix it", "Create tall?", f"{below} change")
        assert cut not in ui.text
        await ui.press("end")
        await ui.see("+last")
        assert below not in ui.text
        for name in ("long", "wide", "binary"):
            await ui.press("n")
            await ui.see(f"Create {name}?", cut)
        await ui.press("n")
        await ui.see("Run this command", f"{below} command", "61 lines")
        await ui.press("n")
        await ui.settled()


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
            await ui.press("y")
            await ui.settled()
            assert (target / "a").exists() != undone
            assert (target / "README.md").read_text() == ("# shop\n" if undone else "by hand\n")
        await ui.enter("/fork 1", "Take the files back", "delete   a")
        await ui.press("n")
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
        await ui.press("y")
        await ui.settled()
        assert (target / "README.md").read_text() == "# shop\n"
        await ui.enter("/rollback", "2 files would change")
        await ui.press("enter")
        await ui.see("Roll back to")
        await ui.press("y")
        await ui.settled()
        assert (target / "README.md").read_text() == "by hand\n"


async def test_without_git_a_rollback_and_a_fork_say_that_the_files_stay(
    audits, target, monkeypatch, tmp_path
):
    without_programs(monkeypatch, tmp_path)
    async with on_screen(await audits.new("auto")) as ui:
        audits.api.script(write("a"), "Done.")
        await ui.enter("fix it", "Go ahead without a snapshot?")
        await ui.press("y")
        await ui.settled()
        await ui.enter("/rollback", "made without snapshots")
        await ui.enter("/fork 1", "The files stay as they are")
        await ui.run(audits.api, "Understood.")
        assert (target / "a").exists() and "no snapshot covers" in audits.api.raw[-1].decode()
