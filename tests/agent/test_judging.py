import pytest

from locac_tui.findings.citations import locate
from tests.sessions.moves import NO, YES, answering, bash, tip, write
from tests.support.api import call
from tests.support.audits import SAMPLE, sql_finding, tar_finding, upload_evidence, workspace_of, write_files
from tests.support.standing import status_of

OWN_QUOTE = {"path": "unpack.py", "start_line": 8, "end_line": 8, "quote": "archive.extractall(folder)"}


def verdict(ruling="confirmed", finding="F1", reason="It is reachable."):
    return call("set_verdict", finding=finding, verdict=ruling, reason=reason)


def command_evidence(command):
    return call("add_evidence", finding="F1", note="It shows.", command=command)


async def test_confirming_needs_a_reason_and_support_beyond_the_quote(audits):
    live = await audits.new()
    weak = [upload_evidence(**OWN_QUOTE), upload_evidence(against=True)]
    results = await audits.calls(live, tar_finding(), *weak, verdict(), verdict("refuted", reason=" "))
    assert "cannot be confirmed" in results[3].text and "needs a reason" in results[4].text
    assert await status_of(live, "F1") == "open"
    await audits.calls(
        live, verdict("unproven"), upload_evidence(), upload_evidence(), verdict(finding=" f1")
    )
    case = live.state.case("F1")
    assert [each.ruling for each in case.verdicts] == ["unproven", "confirmed"]
    assert [each.against for each in case.evidence] == [False, True, False]


async def test_the_own_quote_is_no_support_after_the_lines_move(audits, target):
    live = await audits.new()
    await audits.calls(live, tar_finding(), upload_evidence(**OWN_QUOTE))
    write_files(target, {"unpack.py": "# a header\n\n" + SAMPLE["unpack.py"]})
    refused, again, shown = await audits.calls(
        live, verdict(), tar_finding(start_line=10, end_line=10), call("findings", finding="F1")
    )
    assert refused.failed and "V1 already records" in again.text and "unpack.py:10" in shown.text
    write_files(target, {"unpack.py": "gone = True\n"})
    assert locate(workspace_of(live.project).target, live.state.findings["F1"].citation).state == "stale"


async def test_bad_evidence_says_what_to_change_and_stores_nothing(audits):
    live = await audits.new()
    bad = {
        "The flaws are V1": upload_evidence("F9"),
        "reversed": upload_evidence(start_line=5, end_line=4, quote="unpack"),
        "has only 9 lines": upload_evidence(end_line=90, quote="unpack"),
        "not in app/views.py": upload_evidence(quote="os.system(name)"),
        "either": upload_evidence(command="true"),
        "all of": call("add_evidence", finding="F1", note="n", path="unpack.py"),
        "blank": upload_evidence(note=" "),
        "read-only": command_evidence("true"),
    }
    _, *results = await audits.calls(live, tar_finding(), *bad.values())
    for words, result in zip(bad, results, strict=True):
        assert result.failed and words in result.text
    assert live.state.evidence == {}


async def test_locac_runs_a_command_for_evidence_as_it_would_bash(audits, needs_sandbox):
    live = await audits.new("ask")
    answering(live, NO, YES)
    await audits.calls(live, tar_finding(), *[command_evidence("echo escaped; touch proof; exit 4")] * 2)
    await audits.calls(live, verdict())
    case = live.state.case("F1")
    [run] = [each.run for each in case.evidence]
    assert (run.output, run.exit_status, run.sandboxed, await status_of(live)) == (
        "escaped",
        4,
        True,
        "confirmed",
    )
    snapshots = workspace_of(live.project).snapshots
    assert snapshots.read(run.snapshot, "README.md") and snapshots.read(run.snapshot, "proof") is None


@pytest.mark.parametrize("path", ["poc.py", "node_modules/poc.py"])
async def test_lines_that_the_agent_wrote_are_marked_and_confirm_nothing(audits, path):
    live = await audits.new("auto")
    answering(live, YES)
    own = upload_evidence(path=path, start_line=1, end_line=1, quote="unpack(evil)")
    *_, refused = await audits.calls(live, tar_finding(), write(path, "unpack(evil)\n"), own, verdict())
    assert refused.failed and live.state.evidence["F1"][0].citation.agent_written


async def test_only_the_agent_s_lines_of_a_file_are_marked(audits, needs_sandbox):
    live = await audits.new("auto")
    planted = tar_finding(start_line=10, end_line=10, quote="eval(upload)")
    await audits.calls(live, bash("echo 'eval(upload)' >> unpack.py"), tar_finding(), planted)
    assert [each.citation.agent_written for each in live.state.findings.values()] == [False, True]


async def test_a_fork_has_the_evidence_and_verdicts_of_its_step(audits):
    live = await audits.new()
    await audits.calls(live, tar_finding(), upload_evidence())
    step = tip(live)
    await audits.calls(live, verdict(), sql_finding())
    [case] = (await audits.fork(live, step)).state.cases()
    assert (len(case.evidence), case.verdicts) == (1, ())


async def test_a_command_that_the_shell_could_not_start_supports_nothing(audits, needs_sandbox):
    live = await audits.new("auto")
    results = await audits.calls(live, tar_finding(), command_evidence("no-such-program"))
    results += await audits.calls(live, verdict())
    assert "exit 127" in results[1].text and "cannot be confirmed" in results[2].text
