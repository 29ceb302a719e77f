"""One call records a finding with what it assumes, its evidence and its verdict. A model may move it."""

import json

import pytest
from msgspec.structs import replace

from locac_tui.console.findings import _record, _row
from locac_tui.sessions.triage import FindingForm
from tests.agent.test_corrections import exported
from tests.support.api import call
from tests.support.audits import SAMPLE, tar_finding, write_files
from tests.support.standing import flaw_of

LINK = {"note": "It is uploaded.", "path": "app/views.py", "start_line": 5, "quote": "request.files"}
ASSUMES = "Any customer who is logged in."
MOVE = call("update_finding", finding="F1", path="app/views.py", start_line=5, quote="request.files")


async def test_one_call_records_it_all_and_each_list_shows_it(audits):
    live = await audits.new()
    whole = tar_finding(assumes=ASSUMES, evidence=[LINK], verdict="confirmed")
    recorded, shown = await audits.calls(live, whole, call("findings", finding="V1"))
    assert "V1 is confirmed" in recorded.text
    assert f"Assumes: {ASSUMES}" in shown.text and "traced by its finder" in shown.text
    flaw = await flaw_of(live)
    assert [each.citation.place for each in flaw.evidence] == ["app/views.py:5"]
    assert f"[traced by its finder; assumes: {ASSUMES}]" in _row(flaw)[-1]
    [result] = json.loads(await exported(live, "sarif"))["runs"][0]["results"]
    for record in (_record(flaw), result["properties"]):
        assert (record["assumes"], record["proof"]) == (ASSUMES, "traced by its finder")


async def test_bad_evidence_loses_neither_the_finding_nor_the_good_evidence(audits):
    live = await audits.new()
    pieces = [LINK | {"quote": "invented()"}, {"note": "No place."}, 7, LINK | {"command": "id"}, LINK]
    [result] = await audits.calls(live, tar_finding(evidence=pieces, verdict="confirmed"))
    assert not result.failed and not live.state.refusals
    assert [f"`evidence[{at}]` is not kept" in result.text for at in range(5)] == [True] * 4 + [False]
    flaw = await flaw_of(live)
    assert (flaw.status, len(flaw.evidence)) == ("confirmed", 1)


@pytest.mark.parametrize(
    "extras", [{"evidence": "see above", "verdict": "confirmed"}, {"verdict": "sure"}, {"verdict": "refuted"}]
)
async def test_a_verdict_that_nothing_supports_leaves_the_finding_open(audits, extras):
    live = await audits.new()
    [result] = await audits.calls(live, tar_finding(**extras))
    assert "No verdict is set" in result.text or "is not cleared" in result.text
    assert (await flaw_of(live)).status == "open"


async def test_a_refutation_beside_a_search_is_kept_but_clears_only_once_the_search_is_seen(audits):
    live = await audits.new()
    search = call(
        "add_evidence", finding="F1", note="Nothing calls it.", pattern="no_such_call", against=True
    )
    refute = call("set_verdict", finding="F1", verdict="refuted", reason="It is dead code.")
    *_, early = await audits.calls(live, tar_finding(), search, refute)
    flaw = await flaw_of(live)
    assert flaw.status == "unproven" and "dead code" in flaw.verdict.reason and "again" in early.text
    await audits.calls(live, refute)
    assert (await flaw_of(live)).status == "refuted"


async def test_the_auditor_edits_what_it_assumes_and_that_survives_an_export(audits, tmp_path):
    live = await audits.new()
    await audits.calls(live, tar_finding(), call("update_finding", finding="V1", assumes=ASSUMES))
    for change in ({"assumes": "Staff only."}, {"title": "Another title"}):
        finding = (await flaw_of(live)).finding
        await live.triage.save(replace(FindingForm.of(finding), **change), finding)
    file = tmp_path / "project.jsonl"
    file.write_text(await exported(live.project, "jsonl"))
    audits.target = write_files(tmp_path / "copy", SAMPLE)
    other = await audits.project(context_window=100_000)
    assert await other.register.flaws() == []
    await other.import_any(file)
    for project in (live.project, other):
        [flaw] = await project.register.flaws()
        assert (flaw.finding.assumes, flaw.earlier[-1].assumes) == ("Staff only.", ASSUMES)


async def test_a_moved_flaw_keeps_its_id_and_counts_at_its_new_place(audits, target):
    live = await audits.new()
    await audits.calls(live, tar_finding())
    write_files(target, {"unpack.py": "pass\n"})
    assert (await flaw_of(live)).is_gone
    no_quote, _ = await audits.calls(live, call("update_finding", finding="F1", start_line=1), MOVE)
    assert "give the `quote`" in no_quote.text
    flaw = await flaw_of(live)
    assert (flaw.id, flaw.counts, flaw.is_gone) == ("V1", True, False)
    assert (flaw.finding.citation.place, flaw.finding.site.anchor.function) == ("app/views.py:5", "upload")


async def test_a_move_takes_no_dismissal_along_even_one_that_has_lapsed(audits, target):
    live = await audits.new()
    await audits.calls(live, tar_finding())
    await live.triage.judge("V1", "refuted", "Only staff upload.")
    [standing] = await audits.calls(live, MOVE)
    write_files(target, {"unpack.py": SAMPLE["unpack.py"].replace("upload.filename", "upload.name")})
    assert (await flaw_of(live)).counts
    [lapsed] = await audits.calls(live, MOVE)
    assert "rests on its old place" in standing.text and "rests on its old place" in lapsed.text
    assert (await flaw_of(live)).finding.citation.path == "unpack.py"


async def test_a_flaw_cannot_be_moved_out_of_the_scope(audits):
    live = await audits.new()
    await live.project.set_brief("", ["unpack.py"])
    _, refused = await audits.calls(live, tar_finding(), MOVE)
    assert "outside the scope" in refused.text


async def test_a_symbol_with_overloads_is_read_whole(audits, target):
    stubs = "@overload\ndef f(a: int): ...\n@typing.overload\ndef f(a: str): ...\n"
    write_files(target, {"m.py": f"{stubs}def f(a):\n    return a\ndef g(): ...\ndef g(): ...\n"})
    live = await audits.new()
    found, twice = await audits.calls(live, *(call("read_file", path="m.py", symbol=name) for name in "fg"))
    assert "at lines 1-6" in found.text and "return a" in found.text
    assert "2 definitions" in twice.text
