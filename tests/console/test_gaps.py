"""When work is complete: the exit code, each report and the tree give one answer."""

import asyncio
import json

import pytest

from tests.support.api import call, http_error, reply
from tests.support.audits import tar_finding, until, write_files
from tests.support.repositories import commit, git, start_branch
from tests.support.scans import report, scan, scripted

READ = call("read_file", path="unpack.py")
FAILURE = http_error(400)
GATE = ("--fail-on", "high")


def plan(status):
    return call("plan", steps=[{"text": "Check the views", "status": status}])


def latest(cli):
    return cli("sessions").out.split()[0]


def is_complete(cli, which):
    """What the three formats say of a session, or of `--all`. They must agree."""
    [run] = json.loads(cli("export", which, "--format", "sarif").out)["runs"]
    answers = {
        run["invocations"][0]["executionSuccessful"],
        "Status: complete" in cli("export", which, "--format", "md").out,
        "Status: complete" in cli("export", which, "--format", "html").out,
    }
    [answer] = answers
    return answer


def assert_all_agree(cli, ended, code):
    assert ended.code == code, ended
    assert ("the audit is incomplete" in ended.err) == (code == 1)
    assert is_complete(cli, latest(cli)) == is_complete(cli, "--all") == (code != 1)


async def stop_midway(audits, live, *turns):
    sent = len(audits.api.requests)
    audits.api.script(*turns, reply("Thinking it over. " * 500, delay=0.05))
    await live.send("audit this")
    await until(lambda: len(audits.api.requests) > sent + len(turns))
    live.stop()
    assert (await live.wait()).status == "interrupted"


async def retry(audits, live, seq, *turns):
    fork = await audits.fork(live, seq)
    audits.api.script(*turns)
    await fork.go_on()
    await fork.wait()
    return fork


async def status_of(project):
    await asyncio.sleep(0.002)  # Times are stored to the millisecond.
    return "complete" if "Status: complete" in await report(project) else "incomplete"


@pytest.mark.parametrize(("seq", "turns"), [(0, [READ, "Sound."]), (3, ["Sound."])])
async def test_a_stopped_run_is_history_once_a_retry_finishes(audits, seq, turns):
    live = await audits.new()
    await stop_midway(audits, live, READ, plan("active"))
    assert await status_of(live.project) == "incomplete"
    fork = await retry(audits, live, seq, *turns)
    assert await status_of(live.project) == "complete"
    assert await fork.gaps() == []
    assert (await live.ending()).incomplete.startswith("its last run was interrupted")


async def test_a_retry_that_fails_does_not_spoil_a_finished_audit(audits):
    live = await audits.new()
    await audits.run(live, READ, "Sound.")
    fork = await retry(audits, live, 0, READ, FAILURE)
    assert fork.last_run.status == "failed"
    assert await status_of(live.project) == "complete"


async def test_an_open_plan_is_history_after_a_full_scan(audits):
    live = await audits.new()
    await audits.run(live, READ, plan("pending"), "Done.", "It stays open.")
    await audits.fork(live, live.length - 1)
    assert await status_of(live.project) == "incomplete"
    audits.api.respond = scripted()
    await scan(audits, challenge=False)
    assert await status_of(live.project) == "complete"


async def test_a_later_audit_does_not_make_up_for_the_latest_scan(audits):
    audits.api.respond = scripted({"unpack.py": [FAILURE]})
    await scan(audits, challenge=False)
    live = await audits.new()
    await audits.run(live, READ, "Sound.")
    assert await live.gaps() == []
    assert await status_of(live.project) == "incomplete"
    audits.api.respond = scripted()
    await scan(audits, challenge=False)
    assert await status_of(live.project) == "complete"


async def test_talk_neither_spoils_nor_finishes_the_project(audits):
    finished = await audits.new()
    await audits.run(finished, READ, "Sound.")
    await audits.run(await audits.new(), "Hello.")
    assert await status_of(finished.project) == "complete"
    await audits.run(await audits.new(), READ, FAILURE)
    await audits.run(await audits.new(), "Hello.")
    await audits.run(finished, "As I said.")
    assert await status_of(finished.project) == "incomplete"


@pytest.mark.parametrize(("answer", "code"), [([plan("done")], 0), ([], 1)])
def test_the_model_is_reminded_once_of_an_open_step(cli, api, answer, code):
    api.script(READ, plan("pending"), "Done.", *answer, "Now done.")
    assert_all_agree(cli, cli(*GATE, "audit this"), code)
    api.script("No.")
    assert_all_agree(cli, cli("-c", *GATE, "anything else?"), code)
    assert json.dumps(api.requests[-1]).count("steps of your plan are still open") == 1


def test_a_plan_that_is_rewritten_brings_no_second_reminder_in_its_run(cli, api):
    api.script(READ, plan("pending"), "Done.", plan("active"), "It stays open.")
    assert_all_agree(cli, cli(*GATE, "audit this"), 1)
    assert len(api.requests) == 5


def test_talk_after_a_failure_does_not_finish_the_audit(cli, api):
    api.script(READ, FAILURE, "The service failed.", call("read_file", path="app/views.py"), "Sound.")
    assert_all_agree(cli, cli(*GATE, "audit this"), 1)
    ended = cli("-c", *GATE, "what went wrong?")
    assert "an earlier run failed" in ended.err
    assert_all_agree(cli, ended, 1)
    assert_all_agree(cli, cli("-c", *GATE, "go on"), 0)


async def test_talk_in_a_fork_does_not_finish_the_audit_either(audits):
    live = await audits.new()
    await audits.run(live, READ, FAILURE)
    fork = await audits.fork(live, live.length - 1)
    await audits.run(fork, "The service failed.", prompt="what went wrong?")
    assert await fork.exit_code("high") == 1
    assert await status_of(live.project) == "incomplete"


def lead_file(folder, score):
    place = {"physicalLocation": {"artifactLocation": {"uri": "unpack.py"}, "region": {"startLine": 8}}}
    driver = {"name": "Scanner", "rules": [{"id": "tar", "properties": {"security-severity": score}}]}
    result = {"ruleId": "tar", "message": {"text": "Unchecked members."}, "locations": [place]}
    path = folder / "leads.sarif"
    path.write_text(
        json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": [result]}]})
    )
    return path


@pytest.mark.parametrize(
    ("score", "ruling", "code"),
    [("9.8", "", 1), ("9.8", "unproven", 1), ("9.8", "refuted", 1), ("5.0", "", 0)],
)
def test_a_lead_at_the_gates_severity_is_due(cli, api, tmp_path, score, ruling, code):
    api.script(READ)
    if ruling:
        api.script(call("set_verdict", finding="L1", verdict=ruling, reason="I looked."))
    api.script("Done.")
    assert_all_agree(cli, cli(*GATE, "--leads", lead_file(tmp_path, score), "audit this"), code)


@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_a_lead_is_settled_while_its_refutation_has_evidence(cli, api, tmp_path, is_withdrawn):
    against = call("add_evidence", finding="L1", note="Nothing calls it.", against=True, pattern="untar")
    api.script(READ, against, call("set_verdict", finding="L1", verdict="refuted", reason="Dead."))
    if is_withdrawn:
        api.script(call("withdraw", finding="L1", evidence=1, reason="It has another name."))
    api.script("Done.")
    ended = cli(*GATE, "--leads", lead_file(tmp_path, "9.8"), "audit this")
    assert_all_agree(cli, ended, int(is_withdrawn))


def test_a_lead_is_due_in_a_scan_too_and_only_under_the_gate(cli, api, tmp_path):
    api.script(READ, "Done.")
    leads = ("--leads", lead_file(tmp_path, "9.8"))
    assert_all_agree(cli, cli(*leads, "audit this"), 0)
    assert cli("findings", *GATE).code == 1
    api.respond = scripted()
    assert_all_agree(cli, cli("--scan", *GATE, *leads), 1)


@pytest.mark.parametrize("left", ["", '{"type": "mess'], ids=["gone", "damaged"])
@pytest.mark.parametrize("lines", [1, 2], ids=["the result", "the whole step"])
def test_an_import_that_lost_its_finding_is_incomplete(cli, api, tmp_path, left, lines):
    api.script(READ, tar_finding(), "One flaw.")
    cli("audit this")
    session = latest(cli)
    whole = cli("export", session).out.splitlines()
    assert cli("sessions", "delete", session).code == 0
    at = next(number for number, line in enumerate(whole) if '"kind":"finding"' in line)
    path = tmp_path / "audit.jsonl"
    path.write_text("\n".join([*whole[: at + 1 - lines], left, *whole[at + 1 :]]) + "\n")
    assert cli("import", path).code == 0
    assert not is_complete(cli, session)

    api.script(READ, "Sound.")
    cli("another audit")
    assert not is_complete(cli, "--all")
    path.write_text("\n".join(whole) + "\n")
    assert cli("import", path).code == 0
    assert is_complete(cli, "--all")


def test_a_project_that_lost_a_decision_is_incomplete(cli, session, tmp_path):
    cli("findings", "set", "V1", "confirmed", "It is real.")
    whole = cli("export", "--all", "--format", "jsonl").out
    other = ("--cwd", write_files(tmp_path / "other", {"a.py": "x = 1\n"}))
    path = tmp_path / "project.jsonl"
    for text, is_lost in ((whole.replace('{"type":"decision"', '"type":"decision"'), True), (whole, False)):
        path.write_text(text)
        assert cli(*other, "import", path).code == 0
        assert ("lost lines" in cli(*other, "export", "--all", "--format", "md").out) == is_lost


def test_the_register_is_a_gate_with_no_model(cli, api, session):
    sent = len(api.requests)
    assert cli("findings", *GATE).code == 3
    assert cli("findings", "--fail-on", "critical").code == 0
    cli("findings", "set", "V1", "accepted", "Only we upload.")
    assert cli("findings", *GATE).code == 0
    assert len(api.requests) == sent


def test_the_registers_gate_says_when_the_work_behind_it_is_incomplete(cli, api):
    api.script(READ, FAILURE)
    cli("audit this")
    assert "incomplete, since its last run failed" in cli("findings", *GATE).err


def coverage_of(cli, which):
    coverage = json.loads(cli("export", which, "--format", "sarif").out)["runs"][0]["properties"]["coverage"]
    return coverage["linesRead"], coverage["lines"], coverage["changedSinceCommit"]["paths"]


def test_a_report_keeps_the_coverage_of_the_audited_release(cli, api, target):
    start_branch(target, {"old.py": "a = 1\n", "kept.py": "b = 2\n"})
    write_files(target, {"kept.py": "b = 3\nc = 4\n"})  # The audit reads this before it is committed.
    api.script(reply(READ, call("read_file", path="old.py"), call("read_file", path="kept.py")), "Sound.")
    cli("audit this")
    read, lines, changed = coverage_of(cli, "--all")
    assert read > 3 and not changed

    write_files(target, {"unpack.py": "rewritten = True\n"})
    assert coverage_of(cli, "--all") == (read, lines, ["unpack.py"])
    git(target, "mv", "old.py", "moved.py")
    git(target, "rm", "--quiet", "app/views.py")
    commit(target, {"new.py": "d = 5\n" * 100})
    for which in ("--all", latest(cli)):
        assert coverage_of(cli, which) == (read, lines, ["app/views.py", "new.py", "unpack.py"])
        assert (
            "at the audited commit (3 files have changed since)" in cli("export", which, "--format", "md").out
        )
        assert is_complete(cli, which)
