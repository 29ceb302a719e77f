"""A re-test in a real terminal, from one release of Calibre-Web to a later one. Its source is only read."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.support.api import reply
from tests.support.audits import tar_finding
from tests.support.command import Locac
from tests.support.repositories import commit, git
from tests.support.retests import flaw_in, outcome, retesting
from tests.support.scans import opening, turn
from tests.terminal.driving import PATIENCE, close, enter

CPS = "calibreweb/cps"
# The flaws are scripted. What became of their code between the two releases is real.
FIXED = ("Cover URL reaches internal hosts", "helper.py", "img = requests.get(url, timeout=(10, 200)")
GUARDED = ("Any id is added to a shelf", "shelf.py", "ub.BookShelf(shelf=shelf.id, book_id=book_id,")
MOVED = ("Task text is not escaped", "helper.py", "ret['taskMessage'] = ")
UNTOUCHED = ("A redirect is checked by host alone", "redirect.py", "return test_url.scheme in")


def _release(version):
    folder = Path(os.environ.get("LOCAC_TEST_SOURCES", "/nonexistent"), f"calibreweb-{version}", "calibreweb")
    if not folder.is_dir():
        pytest.skip("run `bash .ci/sources FOLDER`, and name the folder in LOCAC_TEST_SOURCES")
    return folder


def _check_out(release, target):
    shutil.rmtree(target / "calibreweb", ignore_errors=True)
    shutil.copytree(release, target / "calibreweb", ignore=shutil.ignore_patterns("static", "translations"))
    return commit(target)[:8]


def _finding(target, title, name, quote):
    lines = (target / CPS / name).read_text().split("\n")
    line = next(number for number, text in enumerate(lines, 1) if quote in text)
    place = {"path": f"{CPS}/{name}", "start_line": line, "end_line": line, "quote": quote}
    return tar_finding(title=title, description=f"{title}.", fix="", cwe="", **place)


def test_a_new_release_is_retested_and_the_auditor_decides(api, tmp_path):
    old, new = _release("0.6.17"), _release("0.6.22")
    target = tmp_path / "calibre"
    target.mkdir()
    git(target, "init", "--quiet")
    audited = _check_out(old, target)
    locac = Locac(target)
    api.script(reply(*(_finding(target, *each) for each in (FIXED, GUARDED, MOVED, UNTOUCHED))), "Done.")
    assert locac("audit this").returncode == 0

    released = _check_out(new, target)
    sent = len(api.requests)
    api.respond = retesting(
        V1=[
            outcome("fixed", f"{CPS}/helper.py", "img = advocate.get(url", reason="Advocate checks the host.")
        ],
        V2=[outcome("fixed", f"{CPS}/shelf.py", "Invalid Book Id: %s. Could not be added to shelf")],
        V3=[outcome("still there", f"{CPS}/tasks_status.py", MOVED[2], is_new_place=True)],
    )
    with locac.terminal("--retest", size=(80, 24)) as terminal:
        terminal.wait_for(re.compile(r"3 flaws are due for a re-test(?s:.*)Estimate: \$"), PATIENCE)
        assert len(api.requests) == sent
        terminal.press("ctrl+y")
        terminal.wait_for("3 done", PATIENCE)
        terminal.press("escape")
        terminal.wait_for(re.compile(r"Advocate checks(?s:.*)Before: .*helper.py +│ After: "))
        assert re.search(f"V3 .*still there · {released}", terminal.text)
        assert re.search(f"V4 .*not re-tested · {audited}", terminal.text)
        terminal.type("a")
        terminal.wait_for(re.compile(r"Before: .*shelf.py"))
        terminal.type("p")
        terminal.wait_for("V2 is partly fixed. Why?")
        enter(terminal, "Hidden books pass.", re.compile(r"After: .*tasks_status.py"))
        close(terminal, "Re-test: proposals")
        terminal.press("ctrl+q")
        assert terminal.wait_exit() == 0

    given = {flaw_in(body): opening(body) for body in api.requests[sent:] if not turn(body)}
    assert sorted(given) == ["V1", "V2", "V3"]
    assert "Invalid Book Id" in given["V2"].partition("=== Now")[2]
    flaws = {each["id"]: each for each in map(json.loads, locac("findings", "--json").stdout.splitlines())}
    assert {id: (each["retest"], each["counts"], each["last_checked"][:8]) for id, each in flaws.items()} == {
        "V1": ("fixed", False, released),
        "V2": ("partly fixed", True, released),
        "V3": ("still there", True, released),
        "V4": (None, True, audited),
    }
    assert flaws["V3"]["path"] == f"{CPS}/tasks_status.py"

    sent = len(api.requests)
    keyless = {name: value for name, value in os.environ.items() if name != "ANTHROPIC_API_KEY"}
    again = locac("--retest", "--fail-on", "high", env=keyless)
    assert again.returncode == 3 and "no flaw is due" in again.stdout and len(api.requests) == sent
