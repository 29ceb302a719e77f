"""The keys that fill the prompt, as a real terminal sends them."""

import threading

from tests.sessions.moves import bash
from tests.support.api import reply
from tests.support.command import Locac
from tests.terminal.driving import enter, wait_finished


def test_a_message_is_taken_back_edited_and_found_again(api, target, tmp_path):
    (editor := tmp_path / "editor").write_text('#!/bin/sh\necho "more?"; read more; echo "$more" >> "$2"\n')
    editor.chmod(0o755)
    hold = threading.Event()
    api.script(bash("seq 101 109"), reply("Working on it. " * 9, hold=hold), "Heard.")
    with Locac(target).terminal("--mode", "auto", "--no-sandbox", EDITOR=editor) as terminal:
        terminal.wait_for("Say what to audit")
        enter(terminal, "count", "… 6 earlier lines", "│ 109", "Working on it.")
        enter(terminal, "a hasty word", "takes it back")
        terminal.type("\x1b[1;3A")
        terminal.wait_for("▌ a hasty word")
        hold.set()
        wait_finished(terminal)
        assert len(api.requests) == 2
        terminal.type("\x07")
        terminal.wait_for("more?")
        enter(terminal, "a better one", "▌ a better one")
        enter(terminal, "", "Heard.")
        assert api.requests[-1]["messages"][-1]["content"][0]["text"] == "a hasty word\na better one"
        terminal.type("\x12")
        terminal.wait_for("Earlier prompts")
        enter(terminal, "coun", "▌ count")
