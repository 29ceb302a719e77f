"""Steps that the tests in a real terminal share."""

import re
import time

PATIENCE = 90  # seconds; the first request imports the SDK


def until(terminal, condition):
    """For what the screen does not show."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, terminal.text
        time.sleep(0.02)


def bells(terminal):
    return re.sub(rb"\x1b\][^\x07]*\x07", b"", terminal.raw).count(b"\x07")


def enter(terminal, text, *wanted):
    terminal.type(f"{text}\r")
    for each in wanted:
        terminal.wait_for(each, PATIENCE)


def wait_finished(terminal, since=0):
    """Until the terminal's title says so, which it does only once the session is idle."""
    until(terminal, lambda: b"]2;locac: finished" in terminal.raw[since:])


def run(terminal, prompt, last_words):
    rung = bells(terminal)
    enter(terminal, prompt, last_words)
    until(terminal, lambda: bells(terminal) > rung)
    terminal.wait_gone("Esc stops")


def close(terminal, shown):
    terminal.press("escape")
    terminal.wait_gone(shown)
