"""`/fork` and `/retry`: doing a step again, once or several times."""

import re
import threading

from locac_tui.core import log
from locac_tui.sessions.triage import FindingForm
from tests.sessions.moves import on_disk, write
from tests.store.logs import answer, create, tool_round
from tests.support.api import call, http_error, refusal, reply
from tests.support.app import audited, on_screen
from tests.support.audits import entries, tar_finding, until, write_files

WIDE = (140, 36)
EDIT = call("edit_file", path="unpack.py", old="extractall(folder)", new='extractall(folder, filter="data")')


async def edited(audits):
    """As `audited`, then 12 prompt, 13-14 an edit, 15 answer, 16 the auditor's verdict."""
    live = await audited(audits, "auto")
    await audits.run(live, EDIT, "Fixed.", prompt="fix the first")
    await live.triage.judge("F2", "refuted", "The driver binds it.")
    return live


async def test_the_picker_opens_on_the_last_work_and_names_all_that_is_left_behind(audits):
    async with on_screen(await edited(audits), WIDE) as ui:
        await ui.enter("/fork")
        await ui.cursor_on("14  agent edited unpack.py")
        await ui.see("8–10  agent +2: V1, V2", "3–4  agent read unpack.py · searched for upload")
        await ui.see(
            "Files that would go back",
            '-        archive.extractall(folder, filter="data")',
        )
        for query in ("add_evidence", "V2", "reaches SQL"):
            await ui.press("ctrl+u")
            await ui.type(query)
            await ui.see(re.compile(r" 8–10  agent"), re.compile(r"of [12] "))
        await ui.see("V1 HIGH Tar member escapes", "12 › fix the first")


async def test_escape_at_the_last_question_leaves_no_branch(audits):
    live = await edited(audits)
    async with on_screen(live, WIDE) as ui:
        await ui.enter("/fork", "edited unpack.py")
        await ui.enter("", "Take the files back", "Esc cancels the fork")
        await ui.press("escape")
        await ui.settled()
        assert ui.live is live and len(await live.project.overviews()) == 1


async def test_enter_does_an_edit_again_with_another_model_and_effort(audits):
    async with on_screen(await edited(audits), WIDE) as ui:
        await ui.enter("/fork", "edited unpack.py")
        await ui.press("ctrl+e", "ctrl+o")
        await ui.see("The model for the retry")
        await ui.enter("sonnet", "effort: low", "model: sonnet")
        await ui.enter("", "Take the files back")
        await ui.enter("y", "Enter runs step 14 again", "low effort")
        assert b"filter" not in on_disk(audits.target)["unpack.py"] and ui.live.info.boundary == 12
        await ui.run(audits.api, "I would rather not.", prompt="")
        request = audits.api.requests[-1]
        assert "sonnet" in request["model"] and request["output_config"]["effort"] == "low"
        assert "edit_file" not in str(request["messages"]) and "runs step" not in ui.text
        await ui.enter("")
        await ui.settled()
        assert audits.api.requests[-1] is request


async def test_the_second_key_keeps_the_step(audits):
    async with on_screen(await edited(audits), WIDE) as ui:
        await ui.enter("/fork", "edited unpack.py", "ctrl+g keep it")
        await ui.press("ctrl+g")
        await ui.see("Enter goes on from here")
        assert ui.live.info.boundary == 14 and b"filter" in on_disk(audits.target)["unpack.py"]


async def test_a_prompt_comes_back_to_the_editor_and_can_be_sent_several_times(audits):
    live = await audited(audits)
    async with on_screen(live) as ui:
        await ui.enter("/fork", "attempts: 1")
        await ui.press("tab", "ctrl+t")
        await ui.see("2 of 2", "attempts: 2")
        await ui.enter("", f"forked from {live.info.short_id} @5", "in 2 attempts")
        assert ui.draft == "look for flaws" and not ui.live.state.findings
        await ui.run(audits.api, "One.", "Two.", prompt=" again")
        await ui.see("In the background:")
        assert [each.first_prompt for each in await live.project.overviews()].count(
            "look for flaws again"
        ) == 2
        await ui.enter("/fork", "Fork: retry")
        await ui.press("home", "enter")
        await ui.until(lambda: (ui.draft, ui.live.length) == ("map the routes", 0))


async def test_fork_by_number_keeps_that_step_and_the_cursor_retries_its_own(audits):
    async with on_screen(await audited(audits)) as ui:
        await ui.enter("/fork 9")
        await ui.until(lambda: ui.live.info.boundary == 6)
        await ui.settled()
        await ui.main.transcript.jump(4)
        await ui.press("tab", "f")
        await ui.see("Enter runs step")
        assert ui.live.info.boundary == 1


async def test_step_100_of_10_000_is_found_and_shown_after_its_neighbours(audits):
    log_of = [log.prompt("begin"), *(answer(f"thought {n}") for n in range(1, 98)), *tool_round(3)]
    log_of += [answer(f"thought {n}") for n in range(102, 10_000)]
    session = await create((await audits.project())._repository, *log_of)
    async with on_screen(await audits.open(session), WIDE) as ui:
        await ui.enter("/fork", "9,997 of 9,997")
        await ui.type("100")
        await ui.cursor_on("99–101  agent")
        await ui.see(re.compile(r" 97 +thought 97\b"))
        await ui.enter("", "Enter runs step 99–101 again")
        assert ui.live.info.boundary == 97


async def test_a_batch_of_findings_is_one_short_row(audits):
    write_files(audits.target, {"many.py": "".join(f"run_command({n})\n" for n in range(8))})
    live = await audits.new()
    await audits.calls(live, *(tar_finding(path="many.py", quote=f"run_command({n})") for n in range(8)))
    async with on_screen(live) as ui:
        ui.burst(*"/fork", "enter")
        await ui.cursor_on("+8: V1–V8")


async def test_retry_goes_on_after_a_failure_and_otherwise_does_the_last_step_again(audits):
    live = await audits.new()
    async with on_screen(live) as ui:
        await ui.enter("/retry", "nothing to retry yet")
        await ui.run(audits.api, call("read_file", path="unpack.py"), http_error(400))
        await ui.see("A scripted failure. /retry")
        await ui.run(audits.api, "Sound.", prompt="/retry")
        assert ui.live is live and live.last_run.status == "finished"
        await ui.enter("/retry 00299", "from 1 to 8")
        await ui.run(audits.api, "Unsound.", prompt="/retry")
        assert (ui.live.info.boundary, audits.api.raw[-1]) == (1, audits.api.raw[0])
        await ui.run(audits.api, refusal("cyber", "No."), prompt="more")
        await ui.enter("/retry", "does not retry one that was refused")


async def test_a_run_that_is_left_is_counted_asks_for_approval_and_is_named_at_quitting(audits):
    live, gate = await audits.new("ask"), threading.Event()
    async with on_screen(live) as ui:
        audits.api.script(reply(write("a.txt", "x"), hold=gate), "Written.")
        await ui.enter("write it", "Esc stops")
        await ui.enter("/new", "1 more running", "read-only for now")
        gate.set()
        await ui.see("needs your approval", "1 to approve")
        await ui.press("ctrl+q")
        await ui.see("Quit, and stop what is running?", "write it is running")
        await ui.press("escape")
        await ui.enter(f"/resume {live.info.short_id}", "Create a.txt?")
        await ui.enter("y", "Written.")
        await until(lambda: not live.busy)
        assert "more running" not in ui.text and (await entries(live, "result"))[0].outcome == "ok"


async def test_retry_takes_the_pickers_step_and_says_what_it_leaves_behind(audits):
    live = await edited(audits)
    audits.api.script(call("set_verdict", finding="F1", verdict="refuted", reason="Admins only."), "Done.")
    await live.triage.challenge("F1")
    async with on_screen(live, WIDE) as ui:
        await ui.enter("/retry", "Take the files back")
        await ui.run(audits.api, "No edit.", prompt="y")
        await ui.see(re.compile(f"Left behind in session {live.info.short_id}: Challenge of V1"))
        assert ui.live.info.boundary == 12
        assert (await ui.live.flaws_by_label())["F2"].status == "refuted"


async def test_the_picker_matches_its_rows_and_does_not_offer_to_do_a_note_again(audits):
    live = await edited(audits)
    await live.triage.save(FindingForm("My own", place="unpack.py:6"))
    async with on_screen(live, WIDE) as ui:
        await ui.enter("/fork", "17  you   The auditor added V3")
        for query, row in (("edited", "14  agent"), ("+2", "8–10  agent"), ("you V3", "17  you")):
            await ui.press("ctrl+u")
            await ui.type(query)
            await ui.see("1 of 1")
            await ui.cursor_on(row)
        await ui.see("Enter fork without this note", "starts here, without this")
        await ui.enter("", "› after step 16")
        assert "F3" not in ui.live.state.findings


async def test_a_pending_retry_outlasts_a_restart_and_a_narrow_header_names_it(audits):
    root = await audited(audits)
    await root.rename("interactive")
    child = await audits.fork(root, 11)
    fork, _ = [await audits.fork(child, 6) for _ in range(2)]
    async with on_screen(await audits.reopen(fork), (80, 24)) as ui:
        await ui.see("map the routes › attempt 1 of 2", "Enter runs step 8–10 again")
        await ui.run(audits.api, "Nothing now.", prompt="")
        await ui.enter("/search Nothing now", re.compile("│.*map the routes › attempt 1 of 2"))


async def test_an_attempt_that_has_ended_keeps_its_name_and_is_an_ordinary_branch(audits):
    gate = threading.Event()
    async with on_screen(await audited(audits, "auto"), WIDE) as ui:
        await ui.run(audits.api, "One.", "Two.", prompt="/retry 2")
        await ui.see("In the background:")
        first = ui.live
        audits.api.script(reply(write("a.txt", "x"), hold=gate), "Written.")
        await ui.enter("go deeper", "Esc stops", "› attempt 1 of 2")
        await ui.enter("/new", "1 more running")
        gate.set()
        await ui.see(re.compile(rf"{first.info.short_id} \(attempt 1 of 2"))
        assert on_disk(audits.target)["a.txt"] == b"x"
