"""What the transcript says at a glance, the ways to fill the prompt, `/search`, and rolling back chosen files."""

import re
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest

from locac_tui.core import log
from locac_tui.core.log import ToolCall
from locac_tui.ui.transcript.entries import entry_parts
from locac_tui.ui.transcript.parts import rows_of
from tests.sessions.moves import last_request, write
from tests.support.api import call, reply
from tests.support.app import HOSTILE, SPELLED, audited, on_screen


def folded(tool, text, outcome="ok", width=80):
    entry = log.result(ToolCall("1", tool, {"command": "make"}), text, "exit 0", outcome)
    return [row.text for part in entry_parts(entry, False) for row in rows_of(part, width)]


@pytest.mark.parametrize(
    ("tool", "text", "lines"),
    [
        ("bash", "a\nb\nc\nd\n\ne\n[exit 0]\n[Files changed:\nx]", ["… 2 earlier lines", "c", "d", "e"]),
        ("bash", "[exit 9]\n10%\r100%\r\n\x1b[2J\n[exit 0]", ["[exit 9]", "100%", "<U+001B>[2J"]),
        ("bash", "slow\n[stopped after 5 s]", ["slow"]),
        ("bash", "[exit 0]", []),
        ("add_evidence", "Evidence for F1 is kept.\nroot:x\n[exit 0]", ["root:x"]),
        ("read_file", "a\n[exit 0]", []),
    ],
)
def test_a_folded_command_shows_the_end_of_its_output(tool, text, lines):
    assert folded(tool, text)[1:] == [f"  │ {line}" for line in lines]


def test_a_result_stays_near_its_call_on_a_wide_terminal():
    assert len(folded("bash", "[exit 0]", width=190)[0]) < 70


async def test_a_stored_finding_shows_its_title_which_can_be_found_and_follows_an_edit(audits):
    live = await audits.reopen(await audited(audits))
    async with on_screen(live, (90, 40)) as ui:
        await ui.see("● V1 high Tar member escapes the upload folder", "CWE-22 unpack.py:8")
        await ui.run(audits.api, call("update_finding", finding="F1", title=HOSTILE), "Done.")
        await ui.see(f"● V1 high {SPELLED[:40]}")
        assert await ui.main.transcript.find("term reaches") and ui.main.transcript.cursor == 10


async def test_a_denial_speaks_to_the_auditor_and_the_model_gets_its_own_words(audits):
    async with on_screen(await audits.new("ask")) as ui:
        audits.api.script(write("a", "1"), "Left.")
        await ui.enter("fix it", "Create a?")
        await ui.type("not that file")
        await ui.press("enter", "enter")
        await ui.see("denied by you: not that file", "Left.")
        assert "Their reason: not that file" in last_request(audits) and "Their" not in ui.text
        await ui.enter("/mode read-only")
        await ui.run(audits.api, write("a", "1"), "Left.")
        await ui.see("denied: the mode is read-only")


async def test_the_empty_prompt_says_what_can_be_done_unless_it_is_given_a_hint(audits):
    async with on_screen(await audits.new()) as ui:
        await ui.see("Say what to audit")
        ui.main.prompt.hint = HOSTILE
        await ui.see(SPELLED)
        ui.main.prompt.hint = ""
        await ui.see("Say what to audit")
        await ui.type("x")
        await ui.gone("Say what to audit")


async def test_waiting_messages_come_back_to_the_draft_and_never_reach_the_model(audits):
    hold = threading.Event()
    audits.api.script(reply("Working on it. " * 9, hold=hold))
    async with on_screen(await audits.new()) as ui:
        await ui.enter("audit", "Working on it.", "Type to steer")
        await ui.enter("first thought")
        await ui.enter("second thought", re.compile("second thought .*alt\\+↑ takes it back"))
        await ui.press("up")
        await ui.until(lambda: ui.draft == "second thought")
        await ui.press("alt+up")
        await ui.until(lambda: ui.draft == "first thought\nsecond thought")
        hold.set()
        await ui.settled()
        assert len(audits.api.requests) == 1 and "⋯" not in ui.text
        await ui.press("alt+up")
        await ui.toast("No message is waiting")


async def test_ctrl_r_finds_a_prompt_of_any_session_and_age_and_gives_it_whole(audits, monkeypatch):
    monkeypatch.setattr("locac_tui.sessions.past.RECENT_PROMPTS", 2)
    long = "ancient " + "word " * 30_000 + "end"
    await audits.run(await audits.new(), "Done.", prompt=long)
    async with on_screen(await audited(audits)) as ui:
        await ui.type("my draft")
        await ui.press("ctrl+r")
        await ui.see("1 of 2")
        await ui.enter("oute")
        await ui.until(lambda: ui.draft == "map the routes")
        await ui.press("ctrl+r")
        await ui.cursor_on("my draft")
        await ui.enter("ancie")
        await ui.until(lambda: ui.draft == long)


async def test_the_editor_gets_the_draft_and_a_failure_loses_nothing(audits, tmp_path, monkeypatch):
    (editor := tmp_path / "editor").touch(0o755)
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    async with on_screen(await audits.new(), (200, 30)) as ui:
        monkeypatch.setattr(ui.app, "suspend", nullcontext)
        await ui.type("one")
        await ui.press("ctrl+g")
        await ui.see("No editor is set")
        monkeypatch.setenv("EDITOR", str(editor))
        editor.write_text('#!/bin/sh\nprintf "twö\\r\\n" >> "$2"\n')
        await ui.press("ctrl+g")
        await ui.until(lambda: ui.draft == "one\ntwö")
        assert not list(temporary.iterdir())
        editor.write_text('#!/bin/sh\necho three > "$2"; exit 1\n')
        await ui.press("ctrl+g")
        await ui.see("ended with status 1. What you saved is in")
        [kept] = Path(temporary).glob("*/prompt.md")
        assert kept.read_text() == "three\n" and ui.draft == "one\ntwö" and not audits.api.requests


async def test_search_goes_to_the_step_here_or_in_another_session_and_calls_no_model(audits):
    old = await audited(audits)
    await old.close()
    live = await audits.new()
    await audits.run(live, f"Kerberos {HOSTILE}")
    asked = len(audits.api.requests)
    async with on_screen(live, (200, 30)) as ui:
        await ui.enter("/search nonesuch", "Nothing found")
        await ui.press("ctrl+u")
        await ui.type("kerb")
        await ui.see(re.compile("answer +here +2 +Kerberos"), SPELLED)
        await ui.press("enter")
        await ui.until(lambda: ui.main.transcript.cursor == 2)
        await ui.press("escape")
        await ui.enter("/search tar member", "1 of 1", f"session {old.info.short_id} · step 8")
        await ui.press("enter")
        await ui.until(lambda: ui.live.info.id == old.info.id and ui.main.transcript.cursor == 8)
    assert len(audits.api.requests) == asked


async def test_search_stays_in_a_fork_for_a_step_that_it_inherited(audits):
    fork = await audits.fork(await audited(audits), 5)
    async with on_screen(fork) as ui:
        await ui.enter("/search reading both", "1 of 1")
        await ui.press("enter")
        await ui.until(lambda: ui.main.transcript.cursor == 2)
        assert ui.live is fork


async def test_rollback_restores_only_the_marked_files(audits, target):
    live = await audits.new("auto")
    await audits.run(live, reply(*(write(name, "1\n") for name in "abc")), "Done.")
    async with on_screen(live) as ui:
        await ui.enter("/rollback", "3 files would change")
        await ui.press("tab")
        await ui.see("Choose the files", "1 of 3")
        await ui.press("tab", "down", "tab", "enter")
        await ui.see("Roll back only 2 files", "2 files would change")
        await ui.press("y", "enter")
        await ui.see("Restored only 2 files (a, c)")
    assert [(target / name).exists() for name in "abc"] == [False, True, False]


async def test_the_light_theme_tells_accents_from_warnings(audits):
    async with on_screen(await audits.new(theme="textual-light")) as ui:
        colours = ui.app.get_css_variables()
        names = ("accent", "primary", "secondary", "warning", "error", "success")
        assert not ui.app.current_theme.dark and len({colours[f"text-{name}"] for name in names}) == 6
