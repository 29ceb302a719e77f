"""`/scan`: the plan, the board, and what the rest of the app makes of a scan."""

import re
import threading

from locac_tui.core.usage import dollars
from locac_tui.review.plan import ScanOptions
from tests.support import scans
from tests.support.api import call, refusal, reply
from tests.support.app import MARKUP, on_screen
from tests.support.audits import tar_finding, write_files
from tests.support.scans import DRAFT, filler, openings, paths, scripted
from tests.ui.test_snapshots import LARGE, SMALL, same_everywhere  # noqa: F401
from tests.ui.test_snapshots import looks as looks


def four_parts(target):
    write_files(target, {f"{name}/code.py": filler(name) for name in ("one", "two", "zip", "zoo")})
    write_files(target, {"vendor/lib.js": "x\n"})


async def test_nothing_is_sent_before_the_price_and_the_draft_are_seen(audits, api, target, looks):
    four_parts(target)
    api.respond = scripted({"unpack.py": [reply(tar_finding())], "zip/code.py": [refusal("cyber", "No.")]})
    async with on_screen(await audits.new(context_window=scans.SMALL), SMALL) as ui:
        await ui.enter("/scan uploads", "4 parts to review", "Estimate: $", "a survey drafts it")
        await looks(ui, "plan", "run the survey")
        await ui.enter("yes, start now", "Nothing matches")
        await ui.press("escape")
        await ui.see("The scan was not started")
        assert api.heard == [] and not ui.live.saved

        await ui.enter("/scan uploads", "a survey drafts it")
        await ui.press("down", "left", "left", "left", "ctrl+y")
        await ui.see("a draft: read it", re.compile("Jobs +1"))
        assert not openings(api) and DRAFT in (await ui.main.project.brief()).draft.text
        await ui.press("enter")
        await ui.see("Draft of the brief")
        await ui.paste(f"{MARKUP} ")
        await ui.press("ctrl+s")
        await ui.see(re.compile("Brief +yours"), MARKUP)
        await ui.press("ctrl+s", "down", "down", "enter")
        await ui.enter("99")
        await ui.toast("from 1 to 10")
        assert not openings(api)
        await ui.press("ctrl+y")
        await looks(ui, "board", "ended, 1 part not done", "✗ refused", "1 flaw")
        assert all(MARKUP in scans.opening(body) for body in openings(api))
        await ui.press("escape")
        await ui.see("The scan has ended, incomplete", "its scan left gaps")
        await ui.enter("/retry", "Scan: uploads", "1 part to review")
        await ui.press("escape")
        await ui.see("The scan was not started")
        await ui.enter("/findings", "found by 1 of 1")
        await ui.press("escape")
        await ui.settled()

        await ui.enter("/tree", "[+6] scan: uploads", "1 of 1")
        await ui.press("right")
        await ui.see("part 1:", "survey for the brief", "1 of 7")
        await ui.press("left")
        await ui.see("[+6] scan: uploads")
        await ui.press("escape")
        await ui.settled()
        await ui.enter("/resume", "Resume a session", "1 of 1")
        await ui.press("escape")


async def test_a_running_scan_is_steered_and_only_stopped_on_purpose(audits, api, target):
    four_parts(target)
    hold, rung = threading.Event(), []
    slow = [reply("Still reading this part.", call("read_file", path="README.md"), hold=hold, chunk=4)]
    api.respond = scripted({f"{name}/code.py": slow for name in ("two", "zip", "zoo")})
    async with on_screen(await audits.new("ask", context_window=scans.SMALL, bell=True), LARGE) as ui:
        ui.main.scan_options, ui.app.bell = ScanOptions(survey=False), lambda: rung.append(1)
        await ui.enter("/scan uploads", "4 parts to review")
        await ui.press("ctrl+y")
        await ui.see("1 done, 3 running", "leave; the scan goes on")
        scan = ui.main.scan
        await ui.press("escape")
        await ui.see("scanning: 1 of 4 parts done", "Esc asks to stop")
        assert not ui.live.spend and scan.board.cost.amount
        await ui.see(dollars(scan.board.cost))
        await ui.press("escape")
        await ui.see("Stop the whole scan?")
        await ui.press("escape", "ctrl+q")
        await ui.see("Quit, and stop", "A scan is running")
        assert "part 2" not in ui.text
        await ui.press("escape", "f3")
        await ui.see("Board of")
        await ui.enter("two/", "This is a worker", "Esc stops this worker", "● scanning F3")
        await ui.enter("mind the callers", "waits for the next step")
        await ui.press("f3")
        await ui.cursor_on("two/")
        await ui.type("zip/")
        await ui.press("ctrl+x")
        await ui.see("Stop this worker?")
        await ui.press("y", "enter")
        await ui.see("1 done, 2 running, 1 stopped")
        await ui.press("ctrl+r")
        await ui.see("1 done, 3 running")
        await ui.press("ctrl+k")
        await ui.see("Stop the whole scan?")
        await ui.press("y", "enter")
        await ui.see("ended, 3 parts not done")
        await ui.press("escape")
        await ui.settled()
        await ui.see("goes on with what is left")
        assert (ui.live.info.id, ui.live.permissions.mode, rung) == (scan.session.info.id, "ask", [])

        hold.set()
        sent = len(api.requests)
        await ui.enter("/retry", "Scan: uploads", "It goes on with the scan of session")
        await ui.press("ctrl+y")
        await ui.see("100% of", "· ended")
        await ui.press("escape")
        await ui.see("The scan has ended.")
        assert not any("one/code.py" in paths(body) for body in api.requests[sent:])
        assert any("mind the callers" in str(body) and "two/code.py" in paths(body) for body in api.requests)
        assert rung == [1] and "In the background" not in ui.text
