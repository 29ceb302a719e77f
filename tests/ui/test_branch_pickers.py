"""`/fork`, `/resume`, `/tree` and `/compare`, and switching between sessions."""

import re
import threading

import pytest
from msgspec.structs import replace

from locac_tui.domain import log
from locac_tui.store.repository import new_id
from locac_tui.ui.render.lines import unmarked
from tests.store.logs import answer, create, tool_round
from tests.support.api import call, refusal, reply
from tests.support.app import audited, on_screen
from tests.support.audits import entries, repository_of, sql_finding


async def test_fork_lists_rounds_and_gives_a_chosen_prompt_back(audits):
    live = await audited(audits)
    async with on_screen(live) as ui:
        await ui.enter("/fork", "7 of 7", "Leaves nothing behind")
        await ui.see(re.compile(r" 4  agent  2 calls · Reading both files\."), "Routes One is upload.")
        await ui.press("tab")
        await ui.see(
            "2 of 2", "with this prompt back in the editor", "Leaves behind: 6 entries, 1 prompt · F1, F2"
        )
        await ui.press("enter")
        await ui.see("fork @5", f"branched from {live.info.short_id} @5")
        assert ui.draft == "look for flaws" and not ui.live.state.findings
        assert "CRITICAL" not in ui.text and "2 findings" not in ui.text
        await ui.press("ctrl+c")
        await ui.enter("/fork", "4 of 4")
        await ui.press("home", "enter")
        await ui.see("fork @start")
        assert (ui.draft, ui.live.length) == ("map the routes", 0)
        await ui.run(audits.api, "Afresh.", prompt=" again")
        assert audits.api.requests[-1]["messages"][0]["content"][0]["text"] == "map the routes again"


async def test_fork_by_number_by_the_cursor_and_by_the_mouse(audits):
    async with on_screen(await audited(audits)) as ui:
        await ui.enter("/fork 9", "fork @6")
        await ui.press("tab", "up", "up")
        await ui.until(lambda: ui.main.transcript.cursor in (4, 5))
        step = ui.main.transcript.cursor
        await ui.press("f")
        await ui.until(lambda: ui.live.info.boundary == step)
        await ui.enter("/fork", "Fork: retry", "2 calls")
        await ui.click("read-only")
        await ui.see("2 of ")
        await ui.click("Enter fork here")
        await ui.see("fork @1")


async def test_step_100_of_10_000_is_found_and_shown_among_its_neighbours(audits):
    log_of = [log.prompt("begin"), *(answer(f"thought {n}") for n in range(1, 98)), *tool_round(3)]
    log_of += [answer(f"thought {n}") for n in range(102, 10_000)]
    session = await create((await audits.project())._repository, *log_of)
    async with on_screen(await audits.open(session), (100, 60)) as ui:
        await ui.enter("/fork", "9,997 of 9,997")
        await ui.type("100")
        await ui.cursor_on("101  agent  3 calls")
        await ui.see(re.compile(r" 88  agent  thought 88\b"), re.compile(r"107  agent  thought 107\b"))
        await ui.press("enter")
        await ui.see("fork @101")


async def test_keys_typed_as_a_picker_opens_reach_its_filter(audits):
    async with on_screen(await audited(audits)) as ui:
        ui.burst(*"/fork", "enter")
        await ui.until(lambda: ui.app.screen is not ui.main, 0)
        ui.burst(*"ROUTES One", "enter")
        await ui.see("fork @5")


async def test_resume_opens_on_the_original_and_renames_and_deletes(audits):
    live = await audited(audits)
    repository = repository_of(live.project)
    async with on_screen(live) as ui:
        await ui.enter("/fork 5", "fork @5")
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
        await ui.cursor_on("@5")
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


async def test_the_tree_folds_filters_compares_and_adopts(audits):
    first = await audited(audits)
    second = await audits.fork(first, 5)
    await audits.run(second, sql_finding(), "Just one.", prompt="only the search")
    await first.close()
    async with on_screen(second) as ui:
        await ui.enter("/tree", re.compile(r"❯ ● └─@5 only the search +\+1 finding +finished +≈?<?\$"))
        await ui.type("only")
        await ui.see("2 of 2", "map the routes")
        await ui.press("ctrl+u", "tab")
        await ui.toast("That is the live session")
        await ui.press("left", "left")
        await ui.see("[+1] map the routes", "1 of 1")
        await ui.press("right")
        await ui.see("1 of 2")
        await ui.press("tab")
        await ui.see(
            "parted after step 5",
            re.compile("F1 CRITICAL.* = F2 CRITICAL"),
            re.compile("Just one.*Two flaws"),
        )
        await ui.press("tab")
        await ui.toast("only the other branch has")
        await ui.type("Tar")
        await ui.see("Only in the other branch")
        await ui.press("tab")
        await ui.see(re.compile("F2 HIGH.* = F1 HIGH"))
        assert first.info.short_id in second.state.findings["F2"].origin
        await ui.press("enter")
        await ui.until(lambda: ui.live.info.id == first.info.id)


async def test_a_chain_1_000_deep_stays_readable(audits):
    repository = (await audits.project())._repository
    session = await create(repository, log.prompt("the root"), answer())
    async with repository.writing() as writer:
        for _ in range(1_000):
            session = await writer.create(replace(session, id=new_id(), parent=session.id, boundary=1))
    async with on_screen(await audits.open(session), (80, 24)) as ui:
        await ui.enter("/tree", "1,001 of 1,001", re.compile(r"❯ ● {1,4}↳ @1 "))
        await ui.press("home")
        await ui.cursor_on("the root")


async def test_a_switch_asks_before_it_stops_a_run_and_nothing_leaks(audits):
    hold, old = threading.Event(), await audited(audits)
    async with on_screen(old) as ui:
        audits.api.script(reply("Old stream. " * 20, call("list_files"), hold=hold))
        await ui.enter("go on", "Old stream")
        await ui.enter("queued words", "waits for the next step")
        await ui.enter("/new", "Stop the run?")
        await ui.press("n", "enter")
        await ui.gone("Stop the run?")
        assert ui.live is old and old.busy
        await ui.enter("/new", "Stop the run?")
        await ui.press("y", "enter")
        await ui.see("What should Claude audit", "budget 0 of")
        hold.set()
        assert not re.search("Old stream|queued words|interrupted|finding|context|≈", ui.text)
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


async def test_a_preview_shows_no_earlier_answer_under_an_unanswered_prompt(audits):
    live = await audited(audits)
    await audits.run(live, refusal("cyber", "No."), prompt="and the rest")
    ending = await (await live.project.view(live.info)).ending()
    assert (ending.request.text, ending.answer) == ("and the rest", None)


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
        await ui.enter("/fork 11", "fork @11")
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
