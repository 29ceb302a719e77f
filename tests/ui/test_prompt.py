"""The main screen: the prompt, its menu, a run in view, find and help."""

import re
import threading

import pytest

from locac_tui.sessions.runner import MAX_PROMPT
from locac_tui.ui.commands import COMMANDS
from tests.support.api import call, http_error, reply
from tests.support.app import audited, on_screen
from tests.support.audits import entries


async def prompts(live):
    return [entry.text for entry in await entries(live, "prompt")]


@pytest.fixture
def hold():
    event = threading.Event()
    yield event
    event.set()


async def test_lines_history_and_pastes(audits):
    async with on_screen(await audited(audits)) as ui:
        audits.api.script("Seen.")
        ui.burst(*"one", "ctrl+j", *"twx", "backspace", "o", "shift+enter", *"三", "enter", *"draft")
        await ui.settled()
        assert (await prompts(ui.live))[-1] == "one\ntwo\n三" and ui.draft == "draft"
        await ui.press("up")
        await ui.until(lambda: ui.draft == "one\ntwo\n三")
        await ui.press("up", "up", "up")
        await ui.until(lambda: ui.draft == "look for flaws")
        await ui.press("down", "down")
        await ui.until(lambda: ui.draft == "draft")
        await ui.press("ctrl+c")
        await ui.until(lambda: ui.draft == "")
        await ui.press("enter")
        await ui.paste("x" * (MAX_PROMPT + 1))
        await ui.toast("too much to paste")
        await ui.paste("a\r\nb")
        assert ui.draft == "a\nb" and len(audits.api.requests) == 5


async def test_the_menu_completes_commands_and_paths(audits):
    async with on_screen(await audits.new()) as ui:
        await ui.type("read @vie")
        await ui.cursor_on("app/views.py")
        await ui.press("tab")
        assert ui.draft == "read @app/views.py "
        await ui.press("ctrl+c")
        await ui.type("/co")
        await ui.press("down")
        await ui.cursor_on("/coverage")
        await ui.press("escape")
        await ui.gone("/coverage")
        await ui.press("ctrl+c")
        await ui.enter("/ren")
        assert ui.draft == "/rename "
        await ui.enter("My audit", "shop   My audit")
        await ui.type("/hel")
        await ui.see("List every key")
        await ui.click("List every key")
        await ui.see("─ Help ─")


async def test_help_and_the_command_list_come_from_the_registry(audits):
    async with on_screen(await audits.new(), (100, 90)) as ui:
        await ui.press("f1")
        await ui.see(*(each.usage for each in COMMANDS.values()), "ctrl+q", "ctrl+j", "Fork from the step")
        await ui.press("escape", "ctrl+p")
        await ui.see(f"1 of {len(COMMANDS)}", *(each.about for each in [*COMMANDS.values()][:20]))
        await ui.press("end")
        await ui.see(*(each.about for each in [*COMMANDS.values()][20:]))
        await ui.enter("leads")
        await ui.until(lambda: ui.draft == "/leads ")
        await ui.press("ctrl+p")
        await ui.see(f"1 of {len(COMMANDS)}")
        await ui.enter("/mode read", "Choose the mode")


async def test_a_message_typed_during_a_run_waits_visibly_for_the_next_step(audits, hold):
    async with on_screen(await audits.new()) as ui:
        audits.api.script(reply("Looking around. " * 9, call("list_files"), hold=hold), "Both done.")
        await ui.enter("audit this", "Looking around", "Esc stops")
        await ui.enter("and the views", re.compile("and the views +waits for the next step"))
        hold.set()
        await ui.see("Both done.")
        await ui.gone("waits for")
        assert audits.api.requests[1]["messages"][-1]["content"][-1]["text"] == "and the views"


async def test_the_view_stays_while_a_reply_streams_and_end_follows_again(audits, hold):
    async with on_screen(await audits.new(), (80, 24)) as ui:
        audits.api.script(reply("".join(f"point {n}.\n\n" for n in range(100)), hold=hold))
        await ui.enter("audit this", "point 45.")
        await ui.press("pageup")
        await ui.gone("point 45.")
        seen = re.findall(r"point \d+", ui.text)
        hold.set()
        await ui.settled()
        await ui.gone("Esc stops")
        assert re.findall(r"point \d+", ui.text) == seen
        await ui.press("end")
        await ui.see("point 99.")


async def test_escape_stops_a_run_and_every_unfinished_run_is_called_incomplete(audits, hold):
    async with on_screen(await audits.new()) as ui:
        audits.api.script(reply("Thinking aloud. " * 9, hold=hold))
        await ui.enter("audit this", "Thinking aloud")
        await ui.press("escape")
        await ui.see("Run interrupted", "incomplete · last run: interrupted")
        await ui.run(audits.api, call("read_file", path="nowhere.py"), http_error(403, message="Not yours"))
        await ui.see(re.compile("✗.*nowhere.py"), "Run failed", "Not yours", "last run: failed")


async def test_find_the_cursor_copy_and_the_panel(audits):
    async with on_screen(await audited(audits)) as ui:
        await ui.see("V2 CRITICAL open", "opus-5-6 · read-only", "context ", "budget ", "cache ", "≈$")
        await ui.press("ctrl+f")
        await ui.see("Find · Enter")
        await ui.enter("no such words")
        await ui.see("No match")
        await ui.press("ctrl+u")
        await ui.enter("ONE IS")
        await ui.until(lambda: ui.main.transcript.cursor == 5)
        await ui.press("tab", "c")
        await ui.until(lambda: ui.app.clipboard == "## Routes\n\nOne is `upload`.")
        await ui.press("escape", "f2")
        await ui.gone("V2 CRITICAL open")
        await ui.press("f2")
        await ui.see("V2 CRITICAL open")
        await ui.click("V2 CRITICAL open")
        await ui.see("1 of 2")


@pytest.mark.parametrize("opener", ["/", "ctrl+f"])
async def test_what_is_typed_straight_after_find_is_searched_for_and_forks_nothing(audits, opener):
    live = await audited(audits)
    async with on_screen(live) as ui:
        await ui.see("Two flaws.")
        await ui.press("tab")
        ui.burst(opener, *"for flaws", "enter")
        await ui.until(lambda: ui.main.transcript.cursor == 6)
        assert ui.live is live and len(await live.project.overviews()) == 1


async def test_a_refused_command_says_why_and_sends_nothing(audits, tmp_path):
    (tmp_path / "bad.sarif").write_text("{")
    empty = {
        "/frok": "Did you mean /fork?",
        "/tree now": "Usage: /tree",
        "/fork": "no step to fork from",
        "/export md": "nothing to export",
        "/historia zebra": "Nothing was sent",
    }
    begun = {
        "/fork -2": "11",
        "/fork x": "11",
        "/fork 12": "11",
        "/resume zzzz": "zzzz",
        "/findings F9": "F9",
        "/challenge F8": "F8",
        "/rollback": "nothing to roll back",
        "/export pdf": "is no format",
        "/export md /no/such/folder/a.md": "/no/such/folder",
        "/leads missing.sarif": "missing.sarif",
        f"/leads {tmp_path}/bad.sarif": "bad.sarif",
        "/skill injectoin": "injection",
        "/mode yolo": "read-only",
        "/model claude-nothing": "claude-nothing",
    }
    for live, refusals in ((await audits.new(), empty), (await audited(audits), begun)):
        before = live.length, live.info.model, len(audits.api.requests)
        async with on_screen(live) as ui:
            said = []
            ui.main.say = lambda text, level="info", said=said: said.append(text)
            for command, why in refusals.items():
                said.clear()
                await ui.main._reporting(lambda ui=ui, command=command: ui.main.handle(command))
                assert why in "".join(said), command
            assert ui.live is live
            assert (live.length, live.info.model, len(audits.api.requests)) == before
