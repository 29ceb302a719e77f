import os
import re
import signal
import sys

import pytest

from tests.support.terminal import FRAME_START, Terminal

APP = """
from textual.app import App
from textual.widgets import Static

class Echo(App, inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    seen = []
    def compose(self): yield Static("ready 漢字", markup=False)
    def show(self, word):
        self.seen.append(word)
        self.query_one(Static).update(" ".join(self.seen))
    def on_key(self, event): self.exit(return_code=3) if event.key == "ctrl+q" else self.show(event.key)
    def on_paste(self, event): self.show(repr(event.text))
    def on_click(self, event): self.show(f"click@{event.screen_x},{event.screen_y}")
    def on_resize(self, event):
        if self.seen: self.show(f"{event.size.width}x{event.size.height}")

print("before", flush=True)
app = Echo()
app.run()
raise SystemExit(app.return_code)
"""


def shell(script, cwd):
    return Terminal(["sh", "-c", script], env=os.environ, cwd=cwd)


def test_a_textual_app_gets_each_key_as_named_and_paints_a_clean_screen(tmp_path):
    keys = [
        "escape",
        "a",
        "escape",
        "up",
        "enter",
        "pageup",
        "f1",
        "f5",
        "f9",
        "ctrl+home",
        "ctrl+f",
        "shift+enter",
    ]
    with Terminal([sys.executable, "-c", APP], env=os.environ, cwd=tmp_path) as terminal:
        terminal.wait_for("ready")
        assert terminal.text.strip() == "ready 漢字"
        terminal.press(*keys)
        terminal.wait_for(" ".join(keys))
        terminal.wait_gone("ready")
        terminal.paste("x y")
        terminal.wait_for("'x y'")
        terminal.click(4, 2)
        terminal.wait_for("click@4,2")
        assert FRAME_START in terminal.raw
        terminal.resize(80, 24)
        assert terminal.wait_for(re.compile(r"(\d+)x24"))[1] == "80"
        terminal.press("ctrl+q")
        assert terminal.wait_exit() == 3
        assert terminal.text.strip() == "before"


def test_a_frame_is_seen_whole_or_not_at_all(tmp_path):
    script = r"stty -echo; printf 'old \033[?2026hhalf '; read go; printf 'whole\033[?2026l'"
    with shell(script, tmp_path) as terminal:
        terminal.wait_for("old")
        assert terminal.text.strip() == "old"
        terminal.press("enter")
        terminal.wait_for("old half whole")


def test_closing_the_terminal_hangs_up_on_the_program(tmp_path):
    with shell("echo up; exec sleep 60", tmp_path) as terminal:
        terminal.wait_for("up")
        terminal.hang_up()
        assert terminal.wait_exit() == -signal.SIGHUP


def test_a_failed_wait_shows_the_screen_and_the_child_is_ended(tmp_path):
    with shell("trap '' HUP; echo something else; exec sleep 60", tmp_path) as terminal:
        terminal.wait_for("else")
        with pytest.raises(AssertionError, match=r"(?s)'wanted' did not appear.*something else"):
            terminal.wait_for("wanted", timeout=0.05)
    assert terminal.wait_exit() == -signal.SIGKILL


def test_output_is_drained_while_nobody_looks(tmp_path):
    with shell("head -c 300000 /dev/zero", tmp_path) as terminal:
        assert terminal.wait_exit() == 0
        assert len(terminal.raw) == 300_000
