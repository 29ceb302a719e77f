"""`locac --retest` as plain text."""

import json
import re

import pytest

from locac_tui.console.arguments import parse
from locac_tui.core.errors import LocacError
from tests.support.api import http_error, reply
from tests.support.audits import SAMPLE, tar_finding
from tests.support.repositories import commit, git, start_branch
from tests.support.retests import outcome, retesting
from tests.support.scans import scripted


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


@pytest.fixture
def proposed(cli, api, target):
    """A scan found V1, the auditor confirmed it, and a re-test of the next commit proposes that it is fixed."""
    start_branch(target)
    api.respond = scripted({"unpack.py": [reply(tar_finding())]})
    cli("--scan", "--no-challenge")
    assert cli("findings", "set", "V1", "confirmed", "I traced it.").code == 0
    fixed = SAMPLE["unpack.py"].replace("all(folder)", 'all(folder, filter="data")')
    commit(target, {"unpack.py": fixed})
    api.respond = retesting(V1=[outcome("fixed", "unpack.py", 'filter="data"')])
    assert cli("--retest").code == 0


def client_report(cli, *flags):
    return cli("export", "--all", "--confirmed", "--format", "md", *flags).out


def test_a_person_who_calls_a_proposed_fix_fixed_has_reviewed_it(cli, proposed):
    assert "model only" in client_report(cli)
    cli("findings", "set", "V1", "fixed", "I read the fix.")
    report = client_report(cli)
    assert "model only" not in report and re.search(r"\| fixed at `\w+` \(by|\| fixed \(by", report)


def restore(cli, target):
    """Returns the flags of a new store that holds a backup of this one, and what the import said."""
    backup = str(target.parent / "project.jsonl")
    cli("export", "--all", "-o", backup)
    restored = ("--db", str(target.parent / "other.db"))
    imported = cli("import", "--trust", backup, *restored)
    return restored, imported.out + imported.err


def test_a_restored_backup_is_complete_and_reports_on_the_same_release(cli, proposed, target):
    cli("findings", "set", "V1", "fixed", "I read the fix.")
    restored, said = restore(cli, target)
    assert "not taken" not in said
    assert cli("findings", "--fail-on", "high", *restored).code == 0
    audited = git(target, "rev-parse", "HEAD~").strip()
    for report in (client_report(cli), client_report(cli, *restored)):
        assert "Status: complete" in report and "## Re-test" in report
        assert audited[:8] in next(line for line in report.splitlines() if "Commit" in line)


def test_an_outcome_that_nobody_accepted_is_due_again_after_an_import(cli, proposed, target):
    restored, said = restore(cli, target)
    assert "the re-test of V1 was not taken" in said
    gate = cli("findings", "--fail-on", "critical", *restored)
    assert gate.code == 1 and "cannot pass" in gate.err and "passes" not in gate.err
    assert "because 1 flaw is due for a re-test." in client_report(cli, *restored)
    assert cli("--retest", *restored).code == 0
    assert "Status: complete" in client_report(cli, *restored)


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
