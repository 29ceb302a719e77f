"""`locac --scan` as plain text."""

import json
import subprocess
import threading

import pytest

from tests.support.api import http_error, reply
from tests.support.audits import tar_finding, write_files
from tests.support.repositories import commit, start_branch
from tests.support.scans import SMALL, closing, filler, opening, openings, paths, scripted, turn

SCAN = ("--scan", "--context-window", SMALL)


@pytest.fixture(autouse=True)
def _three_parts(api, target):
    write_files(target, {f"{name}/code.py": filler(name) for name in ("one", "two", "zip")})
    api.respond = scripted({"unpack.py": [reply(tar_finding())]})


def test_a_scan_logs_each_part_and_prints_its_digest(cli, api):
    ended = cli(*SCAN, "uploads")
    assert ended.code == 0 and ended.out.startswith("Scan: 100% of 1,189 lines in scope were reviewed")
    assert "V1 high CWE-22 unpack.py:8" in ended.out
    assert [line[:11] for line in ended.err.splitlines() if line[0] == "["] == [
        f"[{n}/3] done:" for n in (1, 2, 3)
    ]
    [listed] = cli("sessions").out.splitlines()
    assert listed.endswith("scan: uploads")
    [result] = json.loads(cli("export", listed[:8], "--format", "sarif").out)["runs"][0]["results"]
    assert result["properties"]["agreement"] == {"found": 1, "of": 1}
    sent, again = len(api.requests), cli(*SCAN, "uploads", "--json", "--fail-on", "high")
    facts = [fact["kind"] for line in again.out.splitlines() for fact in json.loads(line).get("facts", ())]
    assert (again.code, len(api.requests), facts.count("finding")) == (3, sent, 0)
    assert "V1 high CWE-22 unpack.py:8" in again.out
    assert cli(*SCAN, "--max-cost", "0.001", "--jobs", "1").code == 2


def test_a_dry_run_needs_no_key_and_stores_nothing(cli, api, home, target, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    write_files(target, {"vendor/lib.js": "x\n"})
    before = sorted(home.rglob("*"))
    ended = cli(*SCAN, "--dry-run", "--passes", "2", "--max-tokens", "100k")
    assert ended.code == 0 and ended.out.startswith(
        "3 parts to review, 2 passes each: 1,189 lines in 6 files."
    )
    for words in ("Vendored code (1): vendor/lib.js", "Estimate for", "It assumes", "100K tokens covers"):
        assert words in ended.out
    plan = json.loads(cli(*SCAN, "--dry-run", "--json", "--scope", "vendor").out)
    assert [part["files"] for part in plan["parts"]] == [
        [{"path": "vendor/lib.js", "start_line": 1, "end_line": 1}]
    ]
    assert (api.heard, sorted(home.rglob("*"))) == ([], before)
    assert cli(*SCAN).code == 1 and cli("sessions").out == ""


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--jobs", "0", "x"), "--jobs goes only with --scan"),
        (("--scan", "--jobs", "0"), "from 1 to 64"),
        (("--scan", "--passes", "many"), "--passes"),
        (("--scan", "-"), "reads no stdin"),
        (("--scan", "--dry-run", "-c"), "only prints a plan"),
        (("--scan", "--dry-run", "--scope", "nowhere"), "matches no file"),
        (("sessions", "--scan"), "only with a run"),
    ],
)
def test_bad_flags_are_refused(cli, api, arguments, words):
    ended = cli(*arguments)
    assert ended.code == 1 and words in ended.err and not api.requests


def test_after_a_kill_the_same_command_goes_on(locac, api, target):
    api.respond = scripted({"two/code.py": [reply("Still reading.", hold=threading.Event(), chunk=4)]})
    with locac.terminal(*SCAN, "--no-tui", "--jobs", "1") as terminal:
        terminal.wait_for("1/3 parts")
        terminal.wait_for("█░")
        api.wait_for_requests(3)
        terminal.kill()
    sent, api.respond = len(api.requests), scripted()
    with (target / "scan.log").open("w") as log:  # it grows, in the target, and is no source
        code = subprocess.call([locac.program, *map(str, SCAN)], cwd=target, stdout=log, stderr=log)
    assert code == 0 and "It goes on with the scan of session" in (target / "scan.log").read_text()
    assert sorted(map(paths, openings(api, sent))) == [["two/code.py"], ["zip/code.py"]]
    assert len(locac.session_ids()) == 1


def test_a_change_that_is_too_large_for_one_window_goes_to_workers(cli, api, target):
    def respond(body):
        if len(body["messages"]) == 1 and "+   1\tdef new_0(" in opening(body):
            return reply(tar_finding(path="new/code.py", start_line=1, end_line=1, quote="def new_0(value):"))
        return http_error(400) if broken and "def zed_0(" in opening(body) else "Nothing more."

    start_branch(target)
    commit(target, {f"{name}/code.py": filler(name) for name in ("new", "old", "zed")})
    api.respond, broken, review = closing(respond), True, ("--diff", "main", "--context-window", SMALL)
    ended = cli(*review)
    assert ended.code == 1 and "Scan incomplete: 66% of 1,170 changed lines" in ended.out
    assert "zed/code.py" in ended.err.splitlines()[-1]
    sent, broken = len(api.requests), False
    assert cli(*review, "--fail-on", "high").code == 3 and len(api.requests) == sent + 1
    report = cli("export", cli("sessions").out[:8], "--format", "md").out
    assert "Status: complete" in report and "in the change" in report and "shown every changed line" in report
    assert cli(*review).code == 0 and len(api.requests) == sent + 1


def test_a_scope_that_hides_or_a_challenge_that_refutes_is_said(cli, api, target):
    write_files(target, {"vendor/lib.js": "x\n"})
    assert "--scope . --scope PATH" in cli("--scan", "--no-challenge").err
    narrow = cli("--scan", "--scope", "vendor/lib.js")
    assert "which was the whole target. To go back: --scope ." in narrow.err
    assert "Outside the scope (vendor/lib.js), and not counted here, 1 flaw stands (1 high)." in narrow.out
    api.respond = scripted(ruling="refuted")
    both = cli("--scan", "--scope", ".", "--scope", "vendor/lib.js")
    assert "Nothing is left to review" in both.err and "Vendored" not in both.out
    for text in (both.out, both.err.splitlines()[-1]):
        assert "Refuted by a challenge, and not counted: V1 (high)" in text


def test_a_large_change_goes_on_where_it_was_and_keeps_its_flaws(cli, api, target):
    def respond(body):
        if turn(body) == 0 and "def new_0(" in opening(body):
            return reply(tar_finding(path="new/code.py", start_line=1, end_line=1, quote="def new_0(value):"))
        return "Nothing more."

    start_branch(target)
    commit(target, {f"{name}/code.py": filler(name) for name in ("new", "old")})
    api.respond, review = closing(respond), ("--diff", "main", "--context-window", SMALL, "--fail-on", "high")
    cut = cli(*review, "--max-tokens", "1k")
    assert cut.code == 2
    ended = cli(*review)
    assert ended.code == 3 and len(cli("sessions").out.splitlines()) == 1
    assert sum(turn(body) == 0 and "def new_0(" in opening(body) for body in api.requests) == 1
    api.respond = closing(lambda _: "Nothing more.")
    write_files(target, {"new/code.py": filler("new") + "# more\n"})
    again = cli(*review, "--json")
    sarif = cli("export", json.loads(again.out.splitlines()[0])["id"], "--format", "sarif").out
    [result] = json.loads(sarif)["runs"][0]["results"]
    assert again.code == 3 and result["properties"]["inChange"]
    write_files(target, {"new/code.py": filler("safe")})
    assert cli(*review).code == 0
