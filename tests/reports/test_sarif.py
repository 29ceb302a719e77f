import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from jsonschema import Draft4Validator
from msgspec.structs import replace

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.facts import CommandRun, Evidence, Lead, PlanStep, Verdict
from locac_tui.core.session import Run
from locac_tui.core.text import visible
from locac_tui.findings.leads import read_leads
from locac_tui.findings.wording import Located
from locac_tui.reports.sarif import sarif_report
from locac_tui.target.target import Target
from tests.support.reports import (
    ATTACKS,
    CITATION,
    flaw,
    hostile,
    project_report_full_of,
    report,
    report_full_of,
)


def run_of(**changes):
    return json.loads(sarif_report(report(**changes)))["runs"][0]


def place_of(result):
    return result["locations"][0]["physicalLocation"]


def notices(run):
    return [notice["message"]["text"] for notice in run["invocations"][0]["toolExecutionNotifications"]]


def validate(written):
    schema = Path(os.environ.get("LOCAC_TEST_DATA", "")) / "sarif-schema-2.1.0.json"
    if not schema.is_file():
        pytest.skip("LOCAC_TEST_DATA does not name a folder with the SARIF schema")
    Draft4Validator(json.loads(schema.read_text())).validate(written)


def test_reports_validate_against_the_oasis_schema():
    twice = [Evidence("V1", "same", citation=replace(CITATION, start_line=0, end_line=-1))] * 2
    for sample in (
        report(),
        report(flaws=[], runs=[], scripted=True, cost=None, head=""),
        report(flaws=[flaw(evidence=twice), flaw("V2", cwe="")]),
        report_full_of(""),
        report_full_of("".join(ATTACKS)),
        project_report_full_of(""),
        project_report_full_of("".join(ATTACKS)),
    ):
        validate(json.loads(sarif_report(sample)))


def test_each_weakness_has_a_rule_for_each_severity_as_github_needs():
    run = run_of(flaws=[flaw(severity=severity) for severity in (*SEVERITIES, "high")])
    rules = run["tool"]["driver"]["rules"]
    assert len(rules) == 5
    used = [rules[result["ruleIndex"]] for result in run["results"]]
    assert [rule["id"] for rule in used] == [result["ruleId"] for result in run["results"]]
    assert [rule["properties"]["security-severity"] for rule in used[:5]] == [
        "9.5",
        "8.0",
        "5.5",
        "2.0",
        "0.0",
    ]
    for rule in rules + run_of(flaws=[])["tool"]["driver"]["rules"][:1]:
        assert "security" in rule["properties"]["tags"]
        assert all(
            0 < len(rule[key]["text"]) <= 1024 for key in ("shortDescription", "fullDescription", "help")
        )
    assert run_of(flaws=[])["tool"]["driver"]["rules"]


def test_fingerprints_and_rule_ids_survive_new_words_labels_and_lines():
    moved = replace(CITATION, start_line=80, end_line=80, quote=CITATION.quote.strip())
    before = run_of()["results"][0]
    after = run_of(flaws=[flaw(cwe="CWE-1"), flaw("V7", title="Other", citation=moved)])["results"][1]
    assert (before["ruleId"], before["partialFingerprints"]) == (
        after["ruleId"],
        after["partialFingerprints"],
    )
    assert "primaryLocationLineHash" not in before["partialFingerprints"]


def test_refuted_findings_and_unconfirmed_leads_are_left_out():
    refuted = flaw("V2", verdicts=[Verdict("V2", "refuted", "Guarded.", "auditor")])
    run = run_of(flaws=[flaw(), refuted], leads=[Lead("L1", "Bandit", "B1", "claim", "high", "a.py")])
    assert [result["properties"]["label"] for result in run["results"]] == ["V1"]
    assert "Not checked, and not among the results: 1 lead." in notices(run)


@pytest.mark.parametrize(
    "changes", [{"runs": [Run("over budget")]}, {"open_steps": [PlanStep("x", "active")]}]
)
def test_an_incomplete_audit_is_not_successful(changes):
    run = run_of(**changes)
    assert run["invocations"][0]["executionSuccessful"] is False
    assert "incomplete" in notices(run)[0]


def test_a_finished_audit_is_successful_but_lists_runs_cut_short():
    run = run_of(runs=[Run("interrupted"), Run("finished")])
    assert run["invocations"][0]["executionSuccessful"] is True
    assert "Run 1 did not finish (interrupted)." in notices(run)
    assert "incomplete" not in json.dumps(run)


def test_the_demo_says_so_in_the_run_and_in_each_result():
    run = run_of(scripted=True)
    assert "not a model" in notices(run)[0]
    assert "not a model" in run["results"][0]["message"]["text"]


def test_evidence_and_todays_lines_reach_the_result():
    evidence = [
        Evidence("V1", "A guard.", True, replace(CITATION, path="guard.py", agent_written=True)),
        Evidence("V1", "It escapes.", run=CommandRun("sh poc", "owned", 0, sandboxed=False)),
    ]
    places = {CITATION: Located(replace(CITATION, start_line=11, end_line=11), "moved", [])}
    (result,) = run_of(flaws=[flaw(evidence=evidence)], places=places)["results"]
    assert place_of(result)["region"]["startLine"] == 11
    assert re.match(
        "Evidence against.*\nWritten by the agent", result["relatedLocations"][0]["message"]["text"]
    )
    assert "without a sandbox. It exited with status 0.\n$ sh poc\nowned" in result["message"]["text"]


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        ("a b/é#?%.py", "a%20b/%C3%A9%23%3F%25.py"),
        ("caf\\xe9.py", "caf%E9.py"),
        ("javascript:x", "javascript%3Ax"),
        ("//evil.example/x", "%2F%2Fevil.example%2Fx"),
        ("../x", "..%2Fx"),
    ],
)
def test_uris_are_relative_and_percent_encoded(path, uri):
    (result,) = run_of(flaws=[flaw(citation=replace(CITATION, path=path))])["results"]
    assert place_of(result)["artifactLocation"]["uri"] == uri


def test_a_report_can_be_read_back_as_leads(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xc3\xa9 1%.py")).touch()
    cited = replace(CITATION, path="café 1%.py")
    flaws = [flaw(severity=severity, citation=cited, title="a[0]") for severity in SEVERITIES]
    (tmp_path / "out.sarif").write_text(sarif_report(report(flaws=flaws)))
    leads = read_leads(tmp_path / "out.sarif", Target(tmp_path)).leads
    assert [(lead.severity, lead.cwe, lead.path, lead.located, lead.message[:4]) for lead in leads] == [
        (severity, "CWE-22", "café 1%.py", True, "a[0]") for severity in SEVERITIES
    ]


@settings(max_examples=150)
@given(hostile)
def test_hostile_text_makes_no_link_placeholder_or_control(text):
    written = sarif_report(report_full_of(text))
    assert written.isascii()
    assert visible(written) == written
    (run,) = json.loads(written)["runs"]
    (result,) = run["results"]
    own_link = r"\n\nEvidence against: \[(?:\\.|[^\\\[\]])*\]\(1\)\."
    for message in (
        *notices(run),
        re.sub(own_link, "", result["message"]["text"], count=1),
        result["relatedLocations"][0]["message"]["text"],
    ):
        assert visible(message) == message
        assert not set("[]{}\\") & set(re.sub(r"\\[\\\[\]]|\{\{|\}\}", "", message))


@pytest.mark.parametrize("count", [1, 5, 100])
@pytest.mark.parametrize("filler", ["word ", "[{\\", "\u202e"])
def test_a_long_result_fits_gitlab_links_its_evidence_and_loses_nothing(count, filler):
    long = filler * (7_000 // len(filler))
    evidence = [Evidence("V1", f"note {n}.", n == count, CITATION) for n in range(1, count + 1)]
    verdicts = [Verdict("V1", "confirmed", long)]
    finding = flaw(
        description=f"It trusts {long}END", fix=f"Filter {long}", evidence=evidence, verdicts=verdicts
    )
    (result,) = run_of(flaws=[finding])["results"]
    message, related = result["message"]["text"], result["relatedLocations"]
    assert 900 < len(message) <= 1_024
    for expected in (
        "Members escape",
        "It trusts",
        "Verdict: confirmed",
        "Fix: Filter",
        "Evidence against: [",
    ):
        assert expected in message
    assert sorted(map(int, re.findall(r"\d\]\((\d+)\)", message))) == [each["id"] for each in related]
    assert visible(f"It trusts {long}END") in result["properties"]["fullText"]
    assert all(each.note in json.dumps(result) for each in evidence)


def test_a_short_result_is_whole_and_its_rule_has_both_tags():
    run = run_of(flaws=[flaw(evidence=[Evidence("V1", "The source.", citation=CITATION)])])
    assert run["results"][0]["message"]["text"].endswith("Filter them.\n\nEvidence for: [unpack.py:8](1).")
    assert "fullText" not in run["results"][0]["properties"]
    assert {"external/cwe/cwe-022", "cwe-22"} < set(run["tool"]["driver"]["rules"][0]["properties"]["tags"])
