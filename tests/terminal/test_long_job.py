"""From first sight to a tested fix and one report, on guarddog 0.1.4 in a real terminal."""

import json
import re

from tests.support.api import call, reply
from tests.support.command import Locac
from tests.terminal.driving import close, enter, run, until
from tests.terminal.guarddog_audit import SCANNER, flaw

LOCAL = "tarfile.open(path).extractall(tmpdirname)"
# An audit target is never run, so this test only parses it.
TEST = f"""\
import ast

nodes = ast.walk(ast.parse(open("{SCANNER}").read()))
[extraction] = [n for n in nodes if isinstance(n, ast.Call) and getattr(n.func, "attr", "") == "extractall"]
assert [(each.arg, each.value.value) for each in extraction.keywords] == [("filter", "data")], "no filter"
"""


def test_flaws_of_two_branches_are_judged_fixed_reopened_and_reported(api, guarddog, needs_sandbox):
    locac = Locac(guarddog)

    def statuses():
        return {
            each["id"]: each["status"]
            for each in map(json.loads, locac("findings", "--json").stdout.splitlines())
        }

    api.script(
        call("read_file", path=SCANNER),
        "I have read the scanner.",
        flaw("A local archive escapes", 47, LOCAL),
        "The first branch.",
        flaw("A download escapes", 158, "shutil.unpack_archive(zippath, unzippedpath)"),
        flaw("A download goes to any host", 153, "requests.get(url, stream=True)"),
        "The second branch.",
        reply(
            call("edit_file", path=SCANNER, old=LOCAL, new=LOCAL[:-1] + ', filter="data")'),
            call("write_file", path="test_filter.py", content=TEST),
            call("verify_fix", finding="V1", command="python3 test_filter.py"),
        ),
        "It is closed.",
    )
    with locac.terminal("--mode", "auto") as terminal:
        terminal.wait_for("What should Claude audit")
        run(terminal, "read the scanner", "I have read the scanner.")
        run(terminal, "check local archives", "The first branch.")
        enter(terminal, "/fork 4", "forked from")
        run(terminal, "check downloads", "The second branch.")
        enter(terminal, "/findings V3", re.compile(r"V1 +HIGH"), re.compile(r"❯ V3 HIGH"))
        terminal.press("r")
        terminal.wait_for("ctrl+s")
        terminal.type("The host comes from the index.")
        terminal.press("ctrl+s")
        terminal.wait_for("★refuted")
        close(terminal, "★refuted")
        run(terminal, "/fix V1", "It is closed.")
        assert statuses() == {"V1": "fixed", "V2": "open", "V3": "refuted"}
        assert "failed without the fix" in locac("export", "--all", "--format", "md").stdout
        enter(terminal, "/rollback 1", "Roll back to")
        terminal.press("y", "enter")
        until(terminal, lambda: LOCAL in (guarddog / SCANNER).read_text())
        enter(terminal, "/findings", re.compile(r"V1 HIGH +open .*reopened"))
        close(terminal, "reopened")
        enter(terminal, "/export all sarif", "locac-project.sarif")
    [report] = json.loads((guarddog / "locac-project.sarif").read_text())["runs"]
    found = {
        each["properties"]["flaw"]: each["locations"][0]["physicalLocation"]["region"]["startLine"]
        for each in report["results"]
    }
    assert found == {"V1": 47, "V2": 158} and len(locac.session_ids()) == 2
