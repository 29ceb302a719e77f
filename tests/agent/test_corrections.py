"""Nothing that the model records is dropped in silence, and what it got wrong can be put right."""

import json
import shutil

import pytest
from msgspec.structs import replace

from locac_tui.sessions.triage import FindingForm
from tests.support.api import call, reply
from tests.support.audits import sql_finding, tar_finding, upload_evidence
from tests.support.standing import flaw_of, guard_evidence, status_of

WIDER = {"start_line": 7, "quote": "with tarfile.open(name) as archive:\narchive.extractall(folder)"}
WRONG = {"quote": "archive.extract_all(folder)"}


def verdict(ruling, finding="F1"):
    return call("set_verdict", finding=finding, verdict=ruling, reason="I looked.")


def update(finding="F1", **changes):
    return call("update_finding", finding=finding, **{"reason": "I looked again."} | changes)


async def exported(live, format="md"):
    return "".join([text async for text in live.export(format)])


async def test_another_flaw_on_the_lines_of_a_refuted_one_is_stored(audits):
    live = await audits.new()
    other = tar_finding(title="The name is the uploader's", severity="critical", **WIDER)
    *_, result = await audits.calls(
        live, tar_finding(severity="low"), guard_evidence(), verdict("refuted"), other
    )
    assert "V2 recorded" in result.text and "overlaps V1 low" in result.text
    assert [flaw.status for flaw in await live.flaws()] == ["open", "refuted"]
    assert await live.exit_code("high") == 3


async def test_recording_again_raises_and_reopens_and_keeps_the_history(audits):
    live = await audits.new()
    again = tar_finding(severity="critical", description="The upload is public.")
    *_, result = await audits.calls(
        live, tar_finding(severity="low"), guard_evidence(), verdict("refuted"), again
    )
    assert "raised to critical and reopened" in result.text and await live.exit_code("critical") == 3
    await audits.calls(live, tar_finding(severity="info"))
    live = await audits.reopen(live)
    [flaw] = await live.flaws()
    assert (flaw.finding.severity, flaw.status) == ("critical", "open")
    [overview] = await live.project.with_tallies(await live.project.overviews())
    assert overview.findings == {"critical": 1}
    report = await exported(live)
    assert "The model changed the severity from low to critical" in report and "are not checked" in report


async def test_the_model_cannot_undo_the_auditor_s_word(audits):
    live = await audits.new()
    await audits.calls(live, tar_finding(), sql_finding(), tar_finding(cwe="CWE-400"))
    await live.triage.judge("F1", "refuted", "Uploads are signed.")
    await live.triage.judge("F2", "confirmed", "I tried it.")
    third = live.state.findings["F3"]
    await live.triage.save(replace(FindingForm.of(third), severity="critical"), third)
    again, lowered, edited, merged = await audits.calls(
        live,
        tar_finding(),
        update("F2", severity="low"),
        update("F3", severity="low"),
        update("F2", duplicate_of="F3"),
    )
    assert "Uploads are signed" in again.text and "only they can lower" in lowered.text and edited.failed
    assert "verdict by the auditor on V2 stands" in merged.text
    assert [await status_of(live, label) for label in ("F1", "F2")] == ["refuted", "confirmed"]


async def test_an_update_changes_only_what_is_given(audits):
    live = await audits.new()
    change = update(
        severity="Medium", impact="Files are overwritten.", title="", fix="", reason="Login is needed."
    )
    *_, changed, same = await audits.calls(live, tar_finding(), guard_evidence(), change, change)
    finding = live.state.findings["F1"]
    assert (finding.severity, finding.fix) == ("medium", 'Pass filter="data".') and finding.title
    assert "severity medium, impact" in changed.text and same.meta["summary"] == "no change"
    assert await live.exit_code("high") == 0
    report = await exported(live)
    assert (
        "from high to medium; the impact. Login is needed." in report and "Files are overwritten." in report
    )


async def test_a_duplicate_cannot_make_a_flaw_vanish(audits):
    live = await audits.new()
    *_, milder, itself, merged, circle = await audits.calls(
        live,
        tar_finding(severity="low"),
        tar_finding(**WIDER),
        update("F2", duplicate_of="F1"),
        update("F2", duplicate_of="F2"),
        update("F1", duplicate_of="F2"),
        update("F2", severity="low", duplicate_of="F1"),
    )
    assert "Raise V1 first" in milder.text and itself.failed and not merged.failed
    assert "V2 still counts" in circle.text and (await flaw_of(live, "F2")).finding.severity == "high"
    [result] = json.loads(await exported(live, "sarif"))["runs"][0]["results"]
    assert result["properties"]["flaw"] == "V2" and "It is the same flaw as V2" in await exported(live)


async def test_a_verdict_waits_until_the_model_has_seen_the_command_s_output(audits, needs_sandbox):
    live = await audits.new("auto")
    dies = call("add_evidence", finding="F1", note="It escapes.", command="echo ModuleNotFoundError; exit 1")
    *_, confirmed, refuted = await audits.calls(
        live, tar_finding(), dies, verdict("confirmed"), verdict("refuted")
    )
    assert "not yet seen the output" in confirmed.text and refuted.failed and live.state.verdicts == {}
    gone, unsupported = await audits.calls(
        live, call("withdraw", finding="F1", evidence=1, reason="It never ran."), verdict("confirmed")
    )
    assert not gone.failed and "cannot be confirmed" in unsupported.text
    report = await exported(await audits.reopen(live))
    assert "Withdrawn evidence" in report and "It never ran." in report and "Evidence for" not in report


async def test_a_confirmation_falls_with_its_only_evidence(audits, tmp_path):
    live = await audits.new()
    take_back = call("withdraw", finding="F1", evidence=1, reason="That route is dead.")
    *_, fell, twice, whole = await audits.calls(
        live,
        tar_finding(),
        upload_evidence(),
        verdict("confirmed"),
        take_back,
        take_back,
        call("withdraw", finding="F1", reason="Wrong."),
    )
    assert "unproven now" in fell.text and twice.failed and "refute it" in whole.text
    [result] = json.loads(await exported(live, "sarif"))["runs"][0]["results"]
    assert (result["properties"]["status"], result["relatedLocations"]) == ("unproven", [])


async def test_a_misplaced_quote_is_taken_and_the_result_says_where(audits):
    in_path = sql_finding(path="app/views.py:8-9", start_line=None, end_line=None)
    off, placed = await audits.calls(await audits.new(), tar_finding(start_line="6", end_line="6"), in_path)
    assert "taken at unpack.py:8, not at line 6" in off.text and "taken as app/views.py" in placed.text


async def test_a_quote_of_several_lines_needs_no_end_line_even_if_it_occurs_twice(audits, target):
    (target / "twice.py").write_text("name = read()\nrun(name)\n" * 2)
    place = {"path": "twice.py", "start_line": 3, "end_line": None, "quote": "name = read()\nrun(name)"}
    [result] = await audits.calls(await audits.new(), tar_finding(**place))
    assert "recorded at twice.py:3-4" in result.text and "taken" not in result.text


async def test_corrections_survive_an_export_and_an_import(audits, tmp_path):
    live = await audits.new()
    calls = [tar_finding(), upload_evidence(), call("withdraw", finding="F1", evidence=1, reason="No.")]
    calls += [update(severity="low"), sql_finding(**WRONG)]
    await audits.run(live, reply(*calls), "Done.", "Done.")
    await live.export_to("jsonl", file := tmp_path / "audit.jsonl")
    await live.close()
    await live.project.delete(live.info)
    view = await live.project.view((await live.project.import_file(file)).session)
    case = view.state.case("F1")
    assert (case.evidence[0].withdrawn, case.earlier[0].severity) == ("No.", "high")
    assert view.state.open_refusals == live.state.open_refusals != []


@pytest.mark.parametrize(
    "then", [update("F2", severity="critical"), update(severity="low"), verdict("refuted")]
)
async def test_a_duplicate_counts_again_once_its_original_no_longer_stands_for_it(audits, then):
    live = await audits.new()
    await audits.calls(
        live, tar_finding(), tar_finding(**WIDER), update("F2", duplicate_of="F1"), guard_evidence(), then
    )
    assert await status_of(live, "F2") == "open" and await live.exit_code("high") == 3


async def test_the_auditor_s_refutation_covers_a_duplicate_only_in_the_same_function(audits):
    live = await audits.new()
    await audits.calls(live, tar_finding(), tar_finding(**WIDER), sql_finding(severity="high"))
    await audits.calls(live, update("F2", duplicate_of="F1"), update("F3", duplicate_of="F1"))
    await live.triage.judge("F1", "refuted", "Not this line.")
    assert [await status_of(live, label) for label in ("F2", "F3")] == ["duplicate", "open"]


async def test_raising_a_refuted_finding_reopens_it_and_another_change_says_that_it_does_not(audits):
    live = await audits.new()
    *_, kept, raised = await audits.calls(
        live,
        tar_finding(),
        guard_evidence(),
        verdict("refuted"),
        update(title="Real"),
        update(severity="critical"),
    )
    assert "stays refuted" in kept.text and "reopened" in raised.text and await live.exit_code("high") == 3


async def test_a_second_claim_on_the_same_quote_leaves_a_trace(audits):
    live = await audits.new()
    other = {"title": "A link escapes", "description": "Symlinks are followed."}
    await audits.calls(live, tar_finding(), tar_finding(**other), tar_finding(**other, cwe=""))
    assert list(live.state.findings) == ["F1", "F2"]
    assert "Symlinks are followed" in live.state.evidence["F1"][0].note


async def test_the_findings_of_a_deleted_target_can_still_be_reported(audits):
    live = await audits.new()
    await audits.calls(live, tar_finding())
    shutil.rmtree(audits.target)
    assert "Tar member escapes" in await exported(live)


@pytest.mark.parametrize(
    "pattern",
    [r"run\([^)]*shell=True", r"cmd,\s+shell", r"os\.popen(c)", "popen(c)|zzz", r"os\\.popen", "/popen/"],
)
async def test_a_pattern_that_finds_nothing_as_given_is_read_as_it_was_meant(audits, pattern):
    (audits.target / "a.py").write_text("run(\n    cmd,\n    shell=True)\nos.popen(c)\n")
    [found] = await audits.calls(await audits.new(), call("grep", pattern=pattern))
    assert found.text.startswith("a.py\n") and ("taken as" in found.text or "across lines" in found.text)
