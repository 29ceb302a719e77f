"""A lead says what the scanner said: its rating, its weakness, its flow and its place."""

from collections import Counter

import pytest
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Waypoint
from locac_tui.findings import sarif_log
from locac_tui.findings.descriptions import lead_claim
from locac_tui.findings.leads import read_leads
from locac_tui.target.target import Target
from tests.findings.test_leads import load, log, outside_file, places, result, target  # noqa: F401
from tests.support.audits import write_files

# ruff: noqa: F811


def at(uri, line, note="", **region):
    physical = {"artifactLocation": {"uri": uri}, "region": {"startLine": line, **region}}
    return {"physicalLocation": physical, "message": {"text": note}}


def flow(*locations):
    return {"threadFlows": [{"locations": [{"location": each} for each in locations]}]}


@pytest.mark.parametrize(
    ("name", "severities", "cwes"),
    [
        ("dependency-check", {"medium": 12, "low": 1}, {"": 13}),
        (
            "shiftleft-scan",
            {"critical": 1, "high": 7, "medium": 1, "low": 2},
            {"CWE-91": 7, "CWE-80": 1, "CWE-639": 2, "CWE-732": 1},
        ),
        ("gosec", {"medium": 2, "low": 5}, {"CWE-22": 1, "CWE-276": 1, "CWE-703": 5}),
        ("codeql-lgtm", {"low": 3}, {"": 3}),
    ],
)
def test_real_scans_keep_their_ratings_and_are_known_the_second_time(target, name, severities, cwes):
    path = outside_file("LOCAC_TEST_DATA", f"{name}.sarif")
    leads = read_leads(path, target).leads
    assert Counter(lead.severity for lead in leads) == severities
    assert Counter(lead.cwe for lead in leads) == cwes
    again = read_leads(path, target, known=leads)
    assert (again.leads, again.duplicates) == ([], len(leads))


@pytest.mark.parametrize(
    ("own", "rule", "severity"),
    [
        ({"Severity": "Moderate"}, {}, "medium"),
        ({"cvssv2_score": 4.3, "cvssv3_baseScore": 9.8}, {}, "critical"),
        ({}, {"cvssv3_baseScore": "3.1"}, "low"),
        ({}, {"tags": ["security", "CRITICAL"]}, "critical"),
        ({}, {"tags": ["LOW CONFIDENCE"], "precision": "low"}, "high"),
        ({"severity": "low"}, {"severity": "critical"}, "low"),
        ({"severity": 1}, {}, "high"),
        ({}, {"security-severity": "0.0"}, "high"),
    ],
)
def test_a_scanners_own_rating_outranks_the_level(load, own, rule, severity):
    found = load(log(result(level="error", properties=own), rules=[{"id": "r", "properties": rule}]))
    assert found.leads[0].severity == severity


def test_the_scans_settings_outrank_the_rules_level(load):
    raised = {"descriptor": {"index": 0}, "configuration": {"level": "error"}}
    rules = [{"id": "r", "defaultConfiguration": {"level": "note"}}]
    found = load(log(result(), rules=rules, invocations=[{"ruleConfigurationOverrides": [raised]}]))
    assert found.leads[0].severity == "high"


@pytest.mark.parametrize(
    ("own", "rule", "cwe"),
    [
        ({}, {"helpUri": "https://cwe.mitre.org/data/definitions/22.html"}, "CWE-22"),
        ({}, {"helpUri": "https://capec.mitre.org/data/definitions/22.html"}, ""),
        ({"properties": {"CWE": 22}}, {}, "CWE-22"),
        ({}, {"properties": {"cwe_ids": ["022"]}}, "CWE-22"),
        ({"ruleId": "CWE_22_traversal"}, {}, "CWE-22"),
        ({"taxa": [{"index": 0, "toolComponent": {"index": 0}}]}, {}, "CWE-22"),
        ({"message": {"text": "Traversal (CWE-22)"}}, {}, "CWE-22"),
        ({}, {"help": {"text": "See CWE-22."}}, "CWE-22"),
        ({}, {"help": {"text": "Unlike CWE-22, this is CWE-59."}}, ""),
        ({"message": {"text": "Like CWE-59"}}, {"properties": {"tags": ["cwe-22"]}}, "CWE-22"),
    ],
)
def test_the_cwe_is_found_wherever_it_is_plain(load, own, rule, cwe):
    taxonomies = [{"name": "CWE", "taxa": [{"id": "22"}]}]
    assert load(log(result(**own), rules=[{"id": "r", **rule}], taxonomies=taxonomies)).leads[0].cwe == cwe


def test_flows_stacks_and_related_places_are_kept(load):
    given = result(
        "/ci/app/web.py",
        codeFlows=[
            flow(at("/ci/setup.py", 3, "argv"), at("/lib/os.py", 9)),
            {"threadFlows": [{"locations": [{"index": 0}]}]},
        ],
        stacks=[{"frames": [{"location": at("/ci/app/web.py", 1)}, {"location": at("/ci/setup.py", 7)}]}],
        relatedLocations=[at("/ci/passwd", 2, "the guard")],
    )
    given["locations"].append(at("/ci/setup.py", 5))
    [lead] = load(log(given, threadFlowLocations=[{"location": at("/ci/setup.py", 4, "env")}])).leads
    assert lead.flows == (
        (Waypoint("setup.py", 3, "argv", True), Waypoint("/lib/os.py", 9)),
        (Waypoint("setup.py", 4, "env", True),),
        (Waypoint("setup.py", 7, "", True), Waypoint("app/web.py", 1, "", True)),
    )
    assert lead.related == (Waypoint("setup.py", 5, "", True), Waypoint("passwd", 2, "the guard", True))


def test_a_long_flow_keeps_its_ends_and_says_what_it_left_out(load, monkeypatch):
    scan = log(result(codeFlows=[flow(*(at("setup.py", n) for n in range(1, 101)))] * 6))
    claim = lead_claim(load(scan).leads[0])
    for expected in ("1. setup.py:1\n", "70 places left out", "31. setup.py:100\n", "2 more flows left out"):
        assert expected in claim
    monkeypatch.setattr(sarif_log, "MAX_STEPS_IN_ALL", 119)
    with pytest.raises(LocacError, match="more than 119 steps"):
        load(scan)


def test_a_step_in_an_excluded_file_is_withheld(load):
    secret = at(".env", 1, "KEY=hunter2")
    [lead] = load(log(result(codeFlows=[flow(secret)], relatedLocations=[secret]))).leads
    assert "hunter2" not in repr(lead) and ".env" not in repr(lead)
    assert "excluded file" in lead_claim(lead)


def offset(number):
    return {"physicalLocation": {"artifactLocation": {"uri": "setup.py"}, "region": {"charOffset": number}}}


@pytest.mark.parametrize(
    "differing",
    [
        lambda n: {"locations": []},
        lambda n: {"locations": [{"logicalLocations": [{"fullyQualifiedName": f"a.f{n}"}]}]},
        lambda n: {"locations": [{"physicalLocation": {"artifactLocation": {"index": n}}}]},
        lambda n: {"locations": [offset(n)]},
        lambda n: {"locations": [at("setup.py", f"line {n}")]},
        lambda n: {"locations": [at("setup.py", 0)], "properties": {"package": f"p{n}"}},
        lambda n: {"locations": [at("setup.py", 1, startColumn=n)]},
        lambda n: {"locations": [at("setup.py", 1, snippet={"text": f"run({n})"})]},
        lambda n: {"locations": [at("setup.py", 1), at("passwd", n)]},
        lambda n: {"message": {"text": "x" * 5_000 + str(n)}},
        lambda n: {"level": ("note", "error")[n - 1]},
        lambda n: {"properties": {"cwe": n}},
        lambda n: {"codeFlows": [flow(at("setup.py", n))]},
        lambda n: {"partialFingerprints": {"hash": str(n)}},
    ],
)
def test_results_that_may_differ_are_never_merged(load, differing):
    one, other = result(**differing(1)), result(**differing(2))
    both = load(log(one, other))
    assert (len(both.leads), both.duplicates, both.repeats) == (2, 0, 0)
    later = load(log(one, other), known=load(log(one)).leads)
    assert (later.leads, later.duplicates) == (both.leads[1:], 1)


def test_a_place_with_no_line_is_still_told(load):
    logical = {"logicalLocations": [{"fullyQualifiedName": "shop.pay"}]}
    named, counted = load(log(result(locations=[logical]), result(locations=[offset(120)]))).leads
    assert "shop.pay" in lead_claim(named) and "at character 120" in lead_claim(counted)


def test_a_lead_of_the_first_release_stands_for_one_result(load):
    scan = log(*(result(locations=[at("setup.py", 1, startColumn=n)]) for n in (1, 9)))
    again = load(scan, known=[replace(load(scan).leads[0], column=0, details="")])
    assert ([lead.column for lead in again.leads], again.duplicates) == ([9], 1)


@pytest.mark.parametrize(
    ("written", "found"),
    [
        (["services/api/main.py"], ["main.py"]),
        (["/ci/services/api/main.py", "/ci/services/web/app/views.py"], ["main.py", None]),
        (["services/api/main.py", "main.py", "services/web/main.py"], ["main.py", None, None]),
        (["services/web/app/views.py"], [None]),
        (["/ci/services/web/app/views.py"], [None]),
        (["main.py", "app/views.py"], ["main.py", "app/views.py"]),
        (["main.py"], ["main.py"]),
        (["/src/main.py", "/src/app/views.py"], ["main.py", "app/views.py"]),
    ],
)
def test_a_scan_of_the_whole_repository_is_told_from_one_of_the_target(tmp_path, load, written, found):
    names = [f"services/{part}/{name}" for part in ("api", "web") for name in ("main.py", "app/views.py")]
    root = write_files(tmp_path / "mono", dict.fromkeys([*names, "main.py", ".git/HEAD"], "x = 1\n"))
    load(log(*map(result, written)))
    read = read_leads(tmp_path / "scan.sarif", Target(root / "services/api"))
    assert (places(read), read.outside) == (found, found.count(None))


def test_exclude_holds_for_paths_from_the_repositorys_root(tmp_path, load):
    root = write_files(tmp_path / "mono", dict.fromkeys(["api/main.py", "api/k/a.py", ".git/HEAD"], "x\n"))
    load(log(*map(result, ["api/main.py", "api/k/a.py", "api/k/gone.py"])))
    read = read_leads(tmp_path / "scan.sarif", Target(root / "api", exclude=["/k/"]))
    assert (places(read), read.excluded) == (["main.py"], 2)
