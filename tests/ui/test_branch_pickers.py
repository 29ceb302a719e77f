"""`/fork`, `/resume`, `/tree` and `/compare`, and switching between sessions."""

import re
import threading

import pytest

from locac_tui.ui.render.lines import unmarked
from tests.support.api import call, reply
from tests.support.app import audited, on_screen
from tests.support.audits import entries, repository_of


async def test_resume_opens_on_the_original_and_renames_and_deletes(audits):
    live = await audited(audits)
    repository = repository_of(live.project)
    async with on_screen(live) as ui:
        await ui.enter("/fork 5", "› retry 6")
        await ui.enter("/resume", "2 of 2", "1 critical, 1 high", "Two flaws.")
        await ui.press("ctrl+d")
        await ui.toast(f"it has 1 fork, {ui.live.info.short_id}")
        await ui.press("ctrl+r")
        await ui.see("Rename the session")
        await ui.enter(" first", "map the routes first")
        await ui.type("escapes")
        await ui.see("1 of 1", "Match: ")
        await ui.press("enter")
        await ui.settled()
        assert (ui.live.info.id, ui.live.info.title) == (live.info.id, "map the routes first")
        await ui.enter("/resume", "Resume a session", " of 2")
        await ui.cursor_on("retry 6: look for flaws")
        await ui.press("ctrl+d")
        await ui.see("Delete this session?")
        await ui.press("n", "enter")
        await ui.gone("Delete this session?")
        assert len(await repository.overviews()) == 2
        await ui.press("ctrl+d")
        await ui.see("Delete this session?")
        await ui.press("y", "enter")
        await ui.see("1 of 1")
        await ui.press("ctrl+d")
        await ui.toast("That is the live session")
        assert len(await repository.overviews()) == 1


async def test_a_run_that_is_left_answers_its_waiting_message_and_nothing_leaks(audits):
    hold, old = threading.Event(), await audited(audits)
    async with on_screen(old) as ui:
        audits.api.script(reply("Old stream. " * 20, call("list_files"), hold=hold))
        await ui.enter("go on", "Old stream")
        await ui.enter("queued words", "waits for the next step")
        await ui.enter("/new", "What should Claude audit", "budget 0 of")
        audits.api.script("Old answer.")
        hold.set()
        await ui.see("In the background:", "finished")
        assert not re.search("Old stream|Old answer|queued words|context|≈", ui.text)
        assert "queued words" in audits.api.raw[-1].decode()
        await ui.run(audits.api, "Fresh.", prompt="start over")
        assert "queued words" not in audits.api.raw[-1].decode()
    assert "queued words" in [each.text for each in await entries(await audits.open(old.info), "prompt")]


async def test_a_session_that_was_held_can_be_written_once_it_is_free(audits):
    holder = await audited(audits)
    async with on_screen(await audits.open(holder.info)) as ui:
        await ui.see("open for reading only")
        await audits.run(holder, "Added meanwhile.")
        await holder.close()
        await ui.run(audits.api, "Going on.")
        await ui.see("Added meanwhile.", "Going on.")
        assert ui.live.info.id == holder.info.id and not ui.live.read_only


async def test_the_filter_of_fork_opens_on_a_prompt_that_matches(audits):
    async with on_screen(await audited(audits)) as ui:
        await ui.enter("/fork", "Fork: retry")
        await ui.type("flaws")
        await ui.see("1 of 2")
        await ui.cursor_on("look for flaws")


async def test_a_held_session_can_be_read_and_forked_but_not_written_or_deleted(audits):
    holder = await audited(audits)
    async with on_screen(await audits.new()) as ui:
        await ui.enter("/resume", "Open in another terminal")
        await ui.press("ctrl+d")
        await ui.see("Delete this session?")
        await ui.press("y", "enter")
        await ui.toast("process")
        await ui.press("enter")
        await ui.see("Two flaws.", "open for reading only", "/fork")
        await ui.enter("more please", "✗ Session")
        assert ui.draft == "more please" and len(await entries(holder)) == 12
        await ui.press("ctrl+c")
        await ui.enter("/fork 11", "› after step 11")
        await ui.run(audits.api, "Going on.")
        await ui.see("Going on.")


@pytest.mark.parametrize(
    ("marked", "shown"),
    [
        ("## Result - **Two flaws** in `a.py` ### Next", "Result - Two flaws in a.py Next"),
        ("```python\n# note\nf(**a, **b)\n```", "# note\nf(**a, **b)\n"),
        (
            "f(**a, **b) src/**/x/** __init__ `**x**` issue # 4",
            "f(**a, **b) src/**/x/** __init__ **x** issue # 4",
        ),
    ],
)
def test_a_gist_loses_its_markdown_marks_but_not_its_code(marked, shown):
    assert unmarked(marked) == shown
