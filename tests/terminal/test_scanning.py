"""`locac --scan` in a real terminal: a running worker is opened and forked."""

import json
import re
import threading

from tests.support.api import call, reply
from tests.support.audits import tar_finding
from tests.support.scans import role, scripted, turn
from tests.terminal.driving import enter, run


def test_a_fork_of_a_running_worker_adds_its_finding_to_the_register(api, locac):
    slow = reply("Still reading this part, slowly.", hold=threading.Event(), chunk=4)
    workers = scripted({"unpack.py": [reply(call("grep", pattern="upload")), slow]})

    def respond(body):
        if role(body) == "worker" and "mind the archive" in json.dumps(body["messages"]):
            return "That is the flaw." if "record_finding" in str(body["messages"][1:]) else tar_finding()
        return workers(body)

    api.respond = respond
    with locac.terminal("--scan", "--jobs", "2") as terminal:
        terminal.wait_for(re.compile(r"Estimate: \$(?s:.*)Jobs +2"))
        assert api.requests == []
        terminal.press("ctrl+y")
        terminal.wait_for(re.compile("running.*grep"))
        api.wait_for_requests(2)
        enter(terminal, "", "This is a worker", "Esc stops this worker")
        enter(terminal, "/fork", re.compile("❯ .*upload"))
        enter(terminal, "", "again. Or type a hint", "The scan goes on in the background")
        run(terminal, "mind the archive", "That is the flaw.")
        enter(terminal, "/findings", "Flaws of the project", re.compile("V1 .*Tar member escapes"))
        terminal.press("escape")
        terminal.wait_gone("Flaws of the project")
        terminal.wait_for("● scanning F3")
        enter(terminal, "/tree", re.compile("part 1: .*running"), re.compile("└─.*mind the archive"))
        terminal.press("escape", "ctrl+q")
        terminal.wait_for("A scan is running")
        enter(terminal, "y", "The scan was stopped, and its finished parts are kept")
        assert terminal.wait_exit() == 0 and "A run was stopped" not in terminal.text
    assert turn(api.requests[-1]) == 1  # the fork left the worker's first step behind
    [flaw] = map(json.loads, locac("findings", "--json").stdout.splitlines())
    assert flaw["found_by"][0]["session"] in locac.session_ids()
    assert len(locac.session_ids()) == 2
