"""The folder that locac was started in is deleted while the app is open."""

import shutil

import pytest

from tests.support.app import audited, on_screen


@pytest.mark.parametrize("is_target", [False, True])
async def test_commands_say_so_and_a_full_path_still_works(audits, target, tmp_path, monkeypatch, is_target):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(folder := target if is_target else elsewhere)
    monkeypatch.setenv("EDITOR", "true")
    async with on_screen(await audited(audits), (160, 40)) as ui:
        shutil.rmtree(folder)
        for count, command in enumerate(("/export md", "/export out.sarif", "/leads scan.sarif"), 1):
            await ui.enter(command)
            await ui.until(lambda count=count: ui.text.count("was started in is gone") == count)
        await ui.enter(f"/export {tmp_path}/all.jsonl", "Wrote")
        assert "Search term reaches SQL" in (tmp_path / "all.jsonl").read_text()
        await ui.enter("/findings", "1 of 2")
        await ui.press("o")
        await ui.until(lambda: ui.toasts)
        await ui.press("escape")
        for name in ("coverage", "tree", "resume", "rollback", "skill", "fork"):
            await ui.enter(f"/{name}")
            done = []
            ui.main.enqueue(lambda done=done: _note(done))
            await ui.until(lambda done=done: done or ui.app.screen is not ui.main)
            await ui.press("escape")
            await ui.settled()


async def _note(done):
    done.append(True)
