import json

from tests.sessions.moves import last_request
from tests.support.api import call
from tests.support.audits import tar_finding, upload_evidence, write_files
from tests.support.standing import status_of

CONFIRM = call("set_verdict", finding="L1", verdict="confirmed", reason="It is reachable.")


def sarif(folder, *places):
    results = [
        {
            "ruleId": f"R{number}",
            "level": "error",
            "message": {"text": f"Suspicious call {number}"},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": path},
                        "region": {"startLine": first, "endLine": last},
                    }
                }
            ],
        }
        for number, (path, first, last) in enumerate(places)
    ]
    run = {"tool": {"driver": {"name": "scan"}}, "results": results}
    (folder / "scan.sarif").write_text(json.dumps({"version": "2.1.0", "runs": [run]}))
    return folder / "scan.sarif"


async def test_the_same_flaw_recorded_twice_is_one_finding(audits):
    live = await audits.new()
    same = [
        tar_finding(title="Again", cwe=22),
        tar_finding(cwe=""),
        tar_finding(cwe="CWE-22: Path Traversal"),
    ]
    results = await audits.calls(live, tar_finding(), *same, tar_finding(cwe="CWE-400"))
    assert [each.meta["summary"] for each in results[1:4]] == ["already V1"] * 3
    assert "update_finding" in results[1].text and list(live.state.findings) == ["F1", "F2"]


async def test_a_lead_counts_only_once_confirmed_and_is_then_one_finding(audits, tmp_path):
    live = await audits.new()
    await live.triage.add_leads(sarif(tmp_path, ("unpack.py", 8, 8)))
    refused, past = await audits.calls(live, CONFIRM, call("findings", page=2), reminded=True)
    assert "only 1 page" in past.text
    assert refused.failed and await live.exit_code("info") != 3
    results = await audits.calls(live, upload_evidence("L1"), CONFIRM, CONFIRM, tar_finding())
    assert (
        "now V1" in results[1].text and "is a flaw now" in results[2].text and "V1 already" in results[3].text
    )
    [case] = live.state.cases()
    assert (await status_of(live), len(case.evidence), case.finding.origin) == (
        "confirmed",
        2,
        "lead L1, from scan R0",
    )
    assert await live.exit_code("info") == 3


async def test_a_lead_that_spans_too_many_lines_can_be_confirmed_but_not_one_outside(
    audits, target, tmp_path
):
    write_files(target, {"long.py": "".join(f"line_{n} = 1\n" for n in range(400))})
    live = await audits.new()
    await live.triage.add_leads(sarif(tmp_path, ("long.py", 1, 400), ("../scan.sarif", 1, 1)))
    await live.triage.judge("L1", "confirmed", "I checked.")
    outside = call("set_verdict", finding="L2", verdict="confirmed", reason="So.")
    _, refused = await audits.calls(live, upload_evidence("L2"), outside, reminded=True)
    assert "names no line" in refused.text
    assert [case.finding.citation.place for case in live.state.cases()] == ["long.py:1-200"]


async def test_25000_leads_are_paged_and_do_not_flood_the_context(audits, tmp_path):
    live = await audits.new()
    await live.triage.add_leads(sarif(tmp_path, *[("unpack.py", 8, 8)] * 25_000))
    first, last = await audits.calls(live, call("findings"), call("findings", page=500))
    assert "25,000 unchecked" in first.text and "page=2" in first.text
    assert "L25000 " in last.text and "Go on" not in last.text
    assert len(last_request(audits)) < 15_000
