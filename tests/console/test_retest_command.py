"""`locac --retest` as plain text."""

import json
import re

import pytest

from locac_tui.console.arguments import parse
from locac_tui.core.errors import LocacError
from tests.support.api import http_error, reply
from tests.support.audits import SAMPLE, tar_finding
from tests.support.repositories import commit, start_branch
from tests.support.retests import outcome, retesting


def test_it_plans_runs_and_gates_as_a_scan_does(cli, api, target):
    assert "no session yet" in cli("--retest").err
    start_branch(target)
    api.script(reply(tar_finding()), "Done.")
    cli("audit this")
    head = commit(
        target, {"unpack.py": SAMPLE["unpack.py"].replace("all(folder)", 'all(folder, filter="data")')}
    )

    sent = len(api.requests)
    plan = cli("--retest", "--dry-run").out
    assert "1 flaw is due" in plan and "Lines" not in plan and len(api.requests) == sent
    api.respond = retesting(V1=[outcome("fixed", "unpack.py", 'filter="data"')])
    ended = cli("--retest", "--jobs", "2", "--fail-on", "high")
    assert ended.code == 3 and "1 proposed as fixed" in ended.out
    assert "has changed) · 1 flaw" in ended.err and "1 line" not in ended.err
    assert f"re-tested at {head[:8]}: proposed as fixed" in cli("findings").out
    record = json.loads(cli("findings", "--json").out)
    assert (record["retest"], record["last_checked"], record["counts"]) == ("fixed", head, True)

    exported = target.parent / "project.jsonl"
    assert cli("export", "--all", "-o", str(exported)).code == 0
    elsewhere = ("--db", str(target.parent / "other.db"))
    assert cli("import", str(exported), *elsewhere).code == 0
    assert json.loads(cli("findings", "--json", *elsewhere).out)["retest"] is None


def test_one_that_fails_is_told_in_its_own_words(cli, api):
    api.script(reply(tar_finding()), "Done.")
    cli("audit this")
    api.respond = retesting()
    ended = cli("--retest", "--full")
    assert "check 1, V1 (asked for): failed. The worker gave no outcome" in ended.out
    assert not re.search(r"\b(scan|parts?|reviewed)\b", ended.out + ended.err)


@pytest.mark.parametrize("flags", [["--scan"], ["--diff", "main"], ["--passes", "2"]])
def test_it_refuses_the_flags_of_other_jobs(flags):
    with pytest.raises(LocacError, match=flags[0]):
        parse(["--retest", *flags])


def test_one_with_nothing_due_does_not_make_up_for_a_failed_audit(cli, api):
    api.script(http_error(400, "x"))
    assert cli("audit this").code == 1
    assert cli("--retest").code == 0
    assert cli("findings", "--fail-on", "high").code == 1


def test_one_with_nothing_due_leaves_a_scans_gaps(cli, api, target):
    api.respond = lambda body: "Nothing found.\n\nPART REVIEWED"
    assert cli("--scan", "--no-challenge").code == 0
    (target / "new.py").write_text("NEW = 1\n")
    assert cli("--retest").code == 0
    assert cli("findings", "--fail-on", "high").code == 1
