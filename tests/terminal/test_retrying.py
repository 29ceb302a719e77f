"""Retrying a step in a real terminal: once with a hint, and then three times side by side."""

import json
import re
import threading

from tests.support.api import call, reply
from tests.support.audits import SAMPLE, sql_finding, tar_finding
from tests.terminal.driving import close, enter, run, until


def test_an_edit_that_is_retried_with_a_hint_is_gone_from_the_log_and_the_disk(api, locac, target):
    edit = call("edit_file", path="unpack.py", old="archive.extractall(folder)", new="pass  # switched off")
    api.script(call("read_file", path="unpack.py"), edit, "It is off.", "I will leave it on.")
    with locac.terminal("--mode", "auto") as terminal:
        terminal.wait_for("What should Claude audit")
        run(terminal, "fix the unpacker", "It is off.")
        assert "switched off" in (target / "unpack.py").read_text()
        enter(terminal, "/fork", re.compile(r"❯ +5 +agent edited unpack.py"), "Files that would go back")
        enter(terminal, "", "Take the files back")
        enter(terminal, "y", "Enter runs step 5 again")
        run(terminal, "keep the feature", "I will leave it on.")
        enter(terminal, "/tree", re.compile("└─.*keep the feature"))
    assert (target / "unpack.py").read_text() == SAMPLE["unpack.py"]
    log = locac("export", locac.session_ids()[0]).stdout
    assert "keep the feature" in log and "switched off" not in log + json.dumps(api.requests[-1])


def test_three_attempts_run_while_one_is_read_and_are_then_compared(api, locac):
    go_on, findings = threading.Event(), [[tar_finding()], [tar_finding(), sql_finding()], [tar_finding()]]

    def attempt(request):
        if "record_finding" in json.dumps(request["messages"]):
            return reply("That is all I see.", hold=go_on)
        return reply(f"Attempt with {len(findings[0])} to record.", *findings.pop(0))

    api.script(call("read_file", path="unpack.py"), "Nothing here.", *[attempt] * 6)
    with locac.terminal(size=(160, 45)) as terminal:
        terminal.wait_for("What should Claude audit")
        run(terminal, "audit this", "Nothing here.")
        enter(terminal, "/retry 3", "2 more running", "Attempt with 1 to record.")
        until(terminal, lambda: len(api.requests) == 8)
        enter(terminal, "/tree", "attempt 1 of 3", "attempt 3 of 3")
        terminal.type("reaches SQL")
        terminal.press("end")
        terminal.wait_for("Attempt with 2 to record.")
        terminal.wait_for("running")
        close(terminal, "Tree: each session")
        go_on.set()
        terminal.wait_for("That is all I see.")
        terminal.wait_gone("more running")
        terminal.wait_gone("Esc stops")
        enter(terminal, "/compare", "found by 1 of 3")
        terminal.press("A")
        terminal.wait_for(re.compile("V2"))
        close(terminal, "Compare the original")
        terminal.wait_for("V2 adopted from")
