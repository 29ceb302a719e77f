"""Leads and SARIF, from the scanner's file to the model, the exports and back."""

import asyncio
import json
import subprocess

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.store.history import History
from tests.findings.test_lead_meaning import at, flow
from tests.findings.test_leads import log, result
from tests.reports.test_sarif import validate
from tests.support.api import call
from tests.support.audits import SAMPLE, tar_finding, upload_evidence, write_files

FLOW = flow(at("app/views.py", 5, "request.files"), at("/lib/tarfile.py", 2), at("unpack.py", 8, "name"))


def scan(folder, *results):
    (folder / "scan.sarif").write_text(json.dumps(log(*results)))
    return folder / "scan.sarif"


async def test_a_flow_reaches_the_model_the_reports_and_an_imported_session(audits, tmp_path):
    live = await audits.new()
    await live.triage.add_leads(scan(tmp_path, result("unpack.py", 8, codeFlows=[FLOW])))
    listed, shown = await audits.calls(live, call("findings"), call("findings", finding="L1"))
    assert "(has a flow)" in listed.text
    assert "1. app/views.py:5: request.files\n2. /lib/tarfile.py:2 (not in the target)\n3. " in shown.text
    await live.triage.judge("L1", "confirmed", "It is real.")
    assert "1. `app/views.py:5`: `request.files`" in await anext(live.export("md"))
    (tmp_path / "out.jsonl").write_text("".join([line async for line in live.export("jsonl")]))
    leads = await live.triage.leads()
    await live.close()
    await live.project.delete(live.info)
    imported = await audits.open((await live.project.import_file(tmp_path / "out.jsonl")).session)
    assert await imported.triage.leads() == leads
    written = json.loads(await anext(imported.export("sarif")))
    steps = written["runs"][0]["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"]
    assert steps[0]["location"]["physicalLocation"]["region"] == {"startLine": 5} and len(steps) == 3
    validate(written)


@pytest.mark.parametrize("checkout", ["main", "linked"])
async def test_sarif_paths_start_at_the_repositorys_root_and_are_matched_back(audits, tmp_path, checkout):
    write_files(tmp_path / "main/services/my api", SAMPLE)
    for words in ("init -q", "add .", "commit -qm start", "worktree add -q ../linked"):
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
        subprocess.run([*git, *words.split()], cwd=tmp_path / "main", check=True)
    audits.target = tmp_path / checkout / "services/my api"
    live = await audits.new()
    await audits.calls(live, tar_finding(), upload_evidence())
    (tmp_path / "out.sarif").write_text(text := await anext(live.export("sarif")))
    [written] = json.loads(text)["runs"][0]["results"]
    places = written["locations"] + written["relatedLocations"]
    assert [each["physicalLocation"]["artifactLocation"]["uri"] for each in places] == [
        "services/my%20api/unpack.py",
        "services/my%20api/app/views.py",
    ]
    assert written["partialFingerprints"] == {
        "locacFinding/v1": "615bcac617a32b42c636f800a30e3ff2"
    }  # as 0.1.0 wrote it
    await live.triage.add_leads(tmp_path / "out.sarif")
    lead = await live.triage.look_up("L1")
    assert (lead.path, lead.located, lead.related[0].path) == ("unpack.py", True, "app/views.py")


async def test_each_lead_is_read_from_the_store_once_and_a_fork_sees_only_its_own(
    audits, tmp_path, monkeypatch
):
    live = await audits.new()
    await audits.run(live, "Ready.")
    await live.triage.add_leads(scan(tmp_path, result("unpack.py", 1)))
    fork = await audits.fork(live, live.length - 1)
    said = await live.triage.add_leads(scan(tmp_path, *(result("unpack.py", n) for n in (1, 2, 2))))
    assert "1 already known. 1 exact repeat" in said
    read, facts = [], History.facts

    async def counted(*arguments):
        found = await facts(*arguments)
        read.extend(fact.label for _, fact in found)
        return found

    monkeypatch.setattr(History, "facts", counted)
    found = await asyncio.gather(*map(live.triage.look_up, ["L2", "l1", "L2"]))
    assert ([lead.start_line for lead in found], read) == ([2, 1, 2], ["L2"])
    with pytest.raises(LocacError, match="no flaw or lead"):
        await fork.triage.look_up("L2")
