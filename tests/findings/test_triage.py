import json
import re
import threading

import pytest
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.sessions.triage import FindingForm
from tests.sessions.moves import last_request
from tests.support.api import call, reply
from tests.support.audits import SAMPLE, entries, sql_finding, tar_finding, until, upload_evidence
from tests.support.standing import flaw_of

FORM = FindingForm("Upload is not limited", "Low", "400", "app/views.py:4-5", "Any size goes.")


async def test_what_the_auditor_does_during_a_run_joins_it_and_outranks_the_model(audits):
    live, hold = await audits.new(), threading.Event()
    await audits.calls(live, tar_finding(), upload_evidence())
    confirm = call("set_verdict", finding="F1", verdict="confirmed", reason="Reachable.")
    audits.api.script(reply(confirm, sql_finding(), hold=hold), "Done.")
    await live.send("go on")
    await until(lambda: len(audits.api.requests) == 3)
    await live.triage.judge("F1", "refuted", "Uploads are signed.")
    assert await live.triage.save(FORM) == "V2"
    hold.set()
    assert (await live.wait()).status == "finished"
    reopened = await audits.reopen(live)
    state = reopened.state
    flaw = await flaw_of(reopened)
    assert flaw.status == "refuted" and len(flaw.verdicts) == 2
    assert {label: each.author for label, each in state.findings.items()} == {
        "F1": "model",
        "F2": "auditor",
        "F3": "model",
    }
    assert "verdict by the auditor on V1 stands" in (await entries(live, "result"))[-2].text
    assert "Uploads are signed." in last_request(audits) and "The auditor added V2" in last_request(audits)


async def test_an_edit_keeps_the_label_and_a_bad_form_stores_nothing(audits):
    live = await audits.new()
    await audits.calls(live, tar_finding(), upload_evidence())
    finding = live.state.findings["F1"]
    await live.triage.save(replace(FindingForm.of(finding), severity="low"), finding)
    assert (await flaw_of(live)).finding == replace(finding, label="V1", severity="low", revised_by="auditor")
    length = live.length
    for words, change in {
        "severity must be": {"severity": "dire"},
        "needs a title": {"title": " "},
        "path:line": {"place": "unpack.py"},
        "starts with the lower": {"place": "unpack.py:8-7"},
        "outside the target": {"place": "../x:1"},
        "V1 already": {"place": "unpack.py:8", "cwe": "22"},
    }.items():
        with pytest.raises(LocacError, match=words):
            await live.triage.save(replace(FORM, **change))
    with pytest.raises(LocacError, match="needs a reason"):
        await live.triage.judge("F1", "confirmed", " ")
    assert live.length == length


async def test_a_flaw_of_another_session_is_judged_edited_and_taken_over_for_a_challenge(audits):
    first, live = await audits.new(), await audits.new()
    await audits.calls(first, tar_finding(), upload_evidence(), sql_finding())
    register = live.project.register
    await live.triage.judge("v2", "accepted", "It is internal.")
    shown = (await register.flaw("V1")).finding
    await live.triage.save(replace(FindingForm.of(shown), severity="low", impact="Files are lost."), shown)
    await live.triage.save(replace(FindingForm.of(shown), cwe="23"), shown)
    assert (await register.flaw("V1")).finding.cwe == "CWE-23"
    with pytest.raises(LocacError, match="no flaw V9"):
        await live.triage.judge(["V1", "V9"], "refuted", "Neither is real.")
    with pytest.raises(LocacError, match="Send a first prompt"):
        await live.triage.challenge("V1")
    await first.catch_up_with_register()
    assert [(flaw.finding.severity, flaw.status) for flaw in await first.flaws()] == [
        ("low", "open"),
        ("critical", "accepted"),
    ]
    await audits.run(live, "Ready.")
    for _ in range(2):
        audits.api.script(call("set_verdict", finding="F1", verdict="refuted", reason="Signed."), "Done.")
        await live.triage.challenge("V1")
    assert "Files are lost." in last_request(audits) and list(live.state.findings) == ["F1"]
    flaw = await register.flaw("V1")
    assert [each.session for each in flaw.found_by] == [first.info.id]
    assert [each.author for each in flaw.verdicts] == ["challenge", "challenge"]


async def test_an_edit_that_moves_a_finding_keeps_its_flaw_and_is_one_revision(audits):
    live = await audits.new()
    await audits.calls(live, tar_finding())
    shown = (await live.project.register.flaw("V1")).finding
    await live.triage.save(replace(FindingForm.of(shown), title="Zip slip", place="unpack.py:7-8"), shown)
    [flaw] = await live.project.register.flaws()
    for each in (flaw, await flaw_of(live)):
        assert (each.finding.title, each.finding.citation.place, len(each.earlier)) == (
            "Zip slip",
            "unpack.py:7-8",
            1,
        )


def scan(tmp_path, line, snippet="", **keys):
    region = {"startLine": line, "snippet": {"text": snippet}}
    place = {"physicalLocation": {"artifactLocation": {"uri": "unpack.py"}, "region": region}}
    run = {"results": [{"message": {"text": "Unsafe extraction"}, "locations": [place]}], **keys}
    (tmp_path / "scan.sarif").write_text(json.dumps({"runs": [run]}))
    return tmp_path / "scan.sarif"


@pytest.mark.parametrize(
    ("line", "snippet"),
    [(8, ""), (8, "REDACTED"), (5, "  archive.extractall(folder)\n")],
    ids=["no snippet", "redacted", "moved since the scan"],
)
async def test_a_confirmed_lead_cites_its_own_code_after_that_has_moved(
    audits, target, tmp_path, line, snippet
):
    live = await audits.new()
    await audits.run(live, "Ready.")
    await live.triage.add_leads(scan(tmp_path, line, snippet))
    (target / "unpack.py").write_text("import sys\n" * 3 + SAMPLE["unpack.py"])
    await live.triage.judge("L1", "confirmed", "It is real.")
    cited = live.state.findings["F1"].citation
    assert (cited.start_line, cited.quote.strip()) == (11, "archive.extractall(folder)")
    assert re.search(r"\| L1 .*`unpack.py:11`", await anext(live.export("md")))


async def test_a_lead_whose_line_is_gone_cannot_be_confirmed_on_other_code(audits, target, tmp_path):
    live = await audits.new()
    await audits.run(live, "Ready.")
    await live.triage.add_leads(scan(tmp_path, 8))
    (target / "unpack.py").write_text(SAMPLE["unpack.py"].replace("archive.extractall(folder)", "pass"))
    with pytest.raises(LocacError, match="no line that the target has now"):
        await live.triage.judge("L1", "confirmed", "It is real.")
    assert "`unpack.py:8` (that line is gone)" in await anext(live.export("md"))


async def test_a_scan_that_failed_does_not_pass_for_a_clean_one(audits, tmp_path):
    failed = scan(tmp_path, 8, results=[], invocations=[{"executionSuccessful": False}])
    assert "the scan failed" in await (await audits.new()).triage.add_leads(failed)
