"""How the app treats the terminal: the keys it is given, what it writes, and how it leaves."""

import base64
import re
import signal
import sys

import pytest

from tests.support.api import reply
from tests.support.app import HOSTILE, SPELLED
from tests.support.audits import tar_finding
from tests.support.command import Locac
from tests.terminal.driving import bells, enter, run

# The alternate screen, a hidden cursor, mouse reports, bracketed paste, and the saved title.
SWITCHES = {
    b"?1049h": b"?1049l",
    b"?25l": b"?25h",
    b"?1000h": b"?1000l",
    b"?2004h": b"?2004l",
    b"22;2t": b"23;2t",
}


def assert_restored(terminal):
    raw = terminal.raw
    for on, off in SWITCHES.items():
        assert 0 <= raw.rfind(b"\x1b[" + on) < raw.rfind(b"\x1b[" + off), on
    assert b"Traceback" not in raw


def test_keys_text_clipboard_and_editor(api, target, tmp_path):
    folder = target.rename(target.with_name("shop\x1b]0;owned\x07"))
    editor = tmp_path / "editor"
    editor.write_text('#!/bin/sh\necho "editing $1 ${2##*/} key=$ANTHROPIC_API_KEY."\nread answer\n')
    editor.chmod(0o755)
    api.script(reply(HOSTILE, tar_finding(title=HOSTILE)), "Recorded.")
    with Locac(folder).terminal(EDITOR=editor, size=(160, 40)) as terminal:
        terminal.type("early ")
        terminal.wait_for("▌ early")
        assert bells(terminal) == 0
        run(terminal, "漢字 Abx\x7fc\rnexx\x7ft\x15", "Recorded.")
        assert api.requests[0]["messages"][0]["content"][-1]["text"] == "early 漢字 Abc"
        terminal.wait_for(SPELLED)
        enter(terminal, "/findings", "Pass filter")
        terminal.press("y")
        terminal.wait_for("Copied V1")
        [copied] = re.findall(rb"\x1b\]52;c;([^\x07]*)\x07", terminal.raw)
        assert b"archive.extractall(folder)" in base64.b64decode(copied)
        terminal.press("o")
        terminal.wait_for("editing +8 unpack.py key=.")
        enter(terminal, "done", "Pass filter")
        terminal.press("escape")
        terminal.wait_gone("Pass filter")
        enter(terminal, "/quit")
        assert terminal.wait_exit() == 0
        terminal.wait_for(re.compile(r"Resume with: locac resume \w{8}"))
        assert_restored(terminal)
        assert b"\x1b]0;" not in terminal.raw and "\u202e".encode() not in terminal.raw
        titles = re.findall(r"\x1b\]2;locac: (\w+) · shop\\x1b", terminal.raw.decode())
        assert (titles, bells(terminal)) == (["ready", "working", "finished"], 1)


@pytest.mark.parametrize("closing", ["escape", "enter"])
def test_what_is_typed_right_behind_the_key_that_closes_a_dialog_reaches_the_prompt(api, locac, closing):
    with locac.terminal() as terminal:
        terminal.wait_for("What should Claude audit")
        enter(terminal, "/effort", "Esc close")
        key = {"escape": "\x1b[27u", "enter": "\r"}[closing]
        terminal.type(f"{key}audit the uploads")
        terminal.wait_for("▌ audit the uploads")


def test_with_no_credential_it_says_how_to_connect_and_leaves_no_session(api, locac, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with locac.terminal() as terminal:
        terminal.wait_for("locac --demo", 90)
        terminal.wait_for("ANTHROPIC_API_KEY")
        enter(terminal, "audit this", "Nothing was sent", "▌ audit this")
        terminal.press("ctrl+q")
        assert terminal.wait_exit() == 0
        assert_restored(terminal)
        assert "Resume" not in terminal.text
    assert locac.session_ids() == [] and api.requests == []


@pytest.mark.parametrize("ending", ["signal", "fault"])
async def test_a_sudden_end_restores_the_terminal_and_says_how_to_resume(audits, target, ending):
    live = await audits.new()
    await audits.run(live, "Stored.")
    await live.close()
    faulty = (
        "import sys; from locac_tui import cli; from locac_tui.ui.main import MainScreen;"
        "MainScreen.action_panel = lambda self: {}['a secret']; sys.exit(cli.main(['-c']))"
    )
    with Locac(target, sys.executable).terminal("-P", "-c", faulty) as terminal:
        terminal.wait_for("Stored.")
        terminal.kill(signal.SIGTERM) if ending == "signal" else terminal.press("f2")
        assert terminal.wait_exit() == (130 if ending == "signal" else 1)
        terminal.wait_for(f"Resume with: locac resume {live.info.short_id}")
        assert_restored(terminal)
        assert ("A fault in locac" in terminal.text) == (
            ending == "fault"
        ) and b"a secret" not in terminal.raw
