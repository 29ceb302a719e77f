"""A whole audit of guarddog 0.1.4 in a real terminal. It takes any installed `locac`, a wheel's too."""

import json
import re
import threading

from tests.support.api import call, reply, think

SCANNER = "guarddog/scanners/package_scanner.py"


def flaw(title, line, quote):
    place = {"path": SCANNER, "start_line": line, "end_line": line, "quote": quote}
    description = "The names of an untrusted archive's members are not checked."
    return call(
        "record_finding", title=title, severity="high", cwe="CWE-22", description=description, **place
    )


def audit_guarddog(locac, api):
    """`locac` is a `Locac` in the unpacked source, and this process's environment points at `api`."""
    local = (locac.cwd / SCANNER).read_text().split("\n")[46].strip()
    remote = "shutil.unpack_archive(zippath, unzippedpath)"
    hold = threading.Event()
    api.script(
        reply(
            think("Where are archives opened?"),
            call("list_files"),
            call("grep", pattern="extractall|unpack_archive"),
        ),
        call("read_file", path=SCANNER),
        flaw("An invented flaw", 47, "os.system(path)"),
        flaw("A local archive escapes", 47, local),
        reply("Now for the sibling code. " * 8, call("list_files"), hold=hold),
    )
    try:
        with locac.terminal("audit the archive extraction path") as terminal:
            terminal.wait_for("Now for the sibling code.", 90)
            terminal.wait_for("package_scanner.py:47 · quote checked")
            terminal.kill()
            terminal.wait_exit()
    finally:
        hold.set()

    with locac.terminal("-c") as terminal:
        terminal.wait_for("The last run was cut short.")
        terminal.wait_for("A local archive escapes")
        terminal.wait_for("sandbox")  # start-up is over
        assert len(api.requests) == 5 and "sibling code" not in terminal.text
        take_back = call("withdraw", finding="R1", reason="It is not there.")
        api.script(reply(take_back, flaw("A download escapes", 158, remote)), "Both paths are unsafe.")
        terminal.type("go on\r")
        terminal.wait_for("Both paths are unsafe.", 90)
        terminal.wait_for("package_scanner.py:158 · quote checked")
        terminal.wait_gone("Esc stops")
        assert "incomplete" not in terminal.text
        terminal.press("ctrl+q")
        assert terminal.wait_exit() == 0
        session = terminal.wait_for(re.compile(r"locac resume (\w{8})"))[1]

    assert len(api.requests) == 7 and remote in api.raw[1].decode()
    [run] = json.loads(locac("export", session, "--format", "sarif").stdout)["runs"]
    regions = [result["locations"][0]["physicalLocation"]["region"] for result in run["results"]]
    assert sorted(region["startLine"] for region in regions) == [47, 158]
    assert run["invocations"][0]["executionSuccessful"]
