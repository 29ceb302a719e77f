import copy
import gzip
import json
import os
import random
from pathlib import Path

import msgspec
import pytest

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Lead
from locac_tui.core.text import valid_json
from locac_tui.findings import sarif_log
from locac_tui.findings.leads import read_leads
from locac_tui.target.target import Target

FILES = (
    *("app/web.py", "app/a/util.py", "app/b/util.py", "app/é x.py", "app/50%25.py", "passwd", "setup.py"),
    *("app/keys/prod.py", ".env", "vendor/lib.js"),
)


@pytest.fixture
def target(tmp_path):
    for name in FILES:
        (tmp_path / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "shop" / name).write_text("x = 1\n")
    return Target(tmp_path / "shop", skip=["vendor"], exclude=[".env", "app/keys/", "*.pem"])


@pytest.fixture
def load(tmp_path, target):
    def load(content, **options):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (tmp_path / "scan.sarif").write_bytes(data)
        return read_leads(tmp_path / "scan.sarif", target, **options)

    return load


def result(place="app/web.py", line=1, **keys):
    artifact = {"uri": place} if isinstance(place, str) else place
    location = {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line}}}
    return {"ruleId": "r", "message": {"text": "claim"}, "locations": [location], **keys}


def log(*results, rules=(), extensions=(), **keys):
    tool = {"driver": {"name": "Scan", "rules": list(rules)}, "extensions": list(extensions)}
    return {"version": "2.1.0", "runs": [{"tool": tool, "results": list(results), **keys}]}


def places(found):
    return [lead.path if lead.located else None for lead in found.leads]


def outside_file(variable, name):
    if variable not in os.environ or not (path := Path(os.environ[variable]) / name).exists():
        pytest.skip(f"{variable} does not name a folder with {name}")
    return path


def test_bandits_file_becomes_leads_on_guarddog():
    root = outside_file("LOCAC_TEST_GUARDDOG", "guarddog").parent
    found = read_leads(outside_file("LOCAC_TEST_DATA", "bandit-guarddog-0.1.4.sarif"), Target(root))
    assert [lead.severity for lead in found.leads] == ["medium", "high", *["medium"] * 4]
    lead = found.leads[1]
    assert (lead.label, lead.scanner, lead.rule, lead.cwe) == ("L2", "Bandit", "B202", "CWE-22")
    assert (lead.path, lead.start_line, found.unmatched) == ("guarddog/scanners/package_scanner.py", 47, [])


def test_codeqls_runs_are_all_read_and_their_missing_files_named(target):
    found = read_leads(outside_file("LOCAC_TEST_DATA", "codeql-lgtm.sarif"), target)
    assert (found.unmatched, found.unmatched_count) == (["main.js", "src/promiseUtils.js"], 3)
    assert len(found.scanners) == 2
    assert "(for example here)" in found.leads[2].message


def test_labels_continue_and_known_results_are_not_added_again(load):
    first = load(log(result(), result(line=2)))
    again = load(log(result(line=2), result(line=3), result(line=3)), known=first.leads)
    assert ([(lead.label, lead.start_line) for lead in again.leads], again.duplicates) == ([("L3", 3)], 1)
    assert again.repeats == 1


@pytest.mark.parametrize(
    ("own", "rule", "severity"),
    [
        ({}, {}, "medium"),
        ({}, {"defaultConfiguration": {"level": "error"}}, "high"),
        ({"level": " Note "}, {"defaultConfiguration": {"level": "error"}}, "low"),
        ({"level": "note"}, {"properties": {"security-severity": "9.8"}}, "critical"),
        ({"properties": {"security-severity": 4}}, {"properties": {"security-severity": "9.8"}}, "medium"),
        ({}, {"properties": {"security-severity": "High"}}, "high"),
        ({"level": "error"}, {"properties": {"security-severity": "NaN"}}, "high"),
        ({"kind": "informational"}, {}, "info"),
    ],
)
def test_severity_is_inherited_from_the_rule(load, own, rule, severity):
    assert load(log(result(**own), rules=[{"id": "r", **rule}])).leads[0].severity == severity


@pytest.mark.parametrize(
    "reference",
    [
        {},
        {"ruleIndex": 0},
        {"ruleId": "r/sub"},
        {"ruleId": None, "rule": {"index": 0, "toolComponent": {"index": 0}}},
    ],
)
def test_a_rule_is_found_in_an_extension(load, reference):
    pack = {"name": "pack", "rules": [{"id": "r", "properties": {"tags": ["external/cwe/cwe-079"]}}]}
    assert load(log(result(**reference), rules=[{"id": "other"}], extensions=[pack])).leads[0].cwe == "CWE-79"


@pytest.mark.parametrize(
    ("own", "rule"),
    [
        ({}, {"properties": {"tags": ["OWASP-A01", "CWE-22: Improper Limitation of a Pathname"]}}),
        ({}, {"properties": {"cwe": ["CWE-22"]}}),
        ({}, {"relationships": [{"target": {"id": "22", "toolComponent": {"name": "CWE"}}}]}),
        ({"taxa": [{"id": "9", "toolComponent": {"name": "OWASP"}}, {"id": "CWE-22"}]}, {}),
    ],
)
def test_the_cwe_comes_from_tags_taxa_or_relationships(load, own, rule):
    assert load(log(result(**own), rules=[{"id": "r", **rule}])).leads[0].cwe == "CWE-22"


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"message": {"id": "m", "arguments": ["{1}", "b"]}}, "{1} reaches b {x} {7}"),
        ({"message": {"text": "{{ name }} is\n raw"}}, "{{ name }} is raw"),
        ({"message": {"text": "x" * 10**6}}, "x" * 999 + "…"),
        ({"message": None}, "Short."),
        ({"suppressions": [{"kind": "inSource"}]}, "(suppressed) claim"),
    ],
    ids=range(5),
)
def test_messages_are_filled_in_and_bounded(load, own, message):
    strings = {"m": {"text": "{0} reaches {1} {{x}} {7}"}}
    rule = {"id": "r", "messageStrings": strings, "shortDescription": {"text": "Short."}}
    assert load(log(result(**own), rules=[rule])).leads[0].message == message


def test_a_run_with_no_list_of_results_found_nothing(load):
    assert len(load({"runs": [{"results": None}, {}, *log(result())["runs"]]}).leads) == 1


def test_passes_and_results_that_have_gone_are_no_leads(load):
    assert (
        load(log(result(kind="pass"), result(kind="notApplicable"), result(baselineState="absent"))).leads
        == []
    )


@pytest.mark.parametrize(
    ("place", "path"),
    [
        ("./app//web.py", "app/web.py"),
        ("file://ROOT/setup.py", "setup.py"),
        ("file://localhostROOT/setup.py", "setup.py"),
        ("app/%C3%A9%20x.py", "app/é x.py"),
        ("app/50%25.py", "app/50%25.py"),
        ("app\\web.py", "app/web.py"),
        ("C:\\agent\\_work\\app\\web.py", "app/web.py"),
        ("file:///c%3A/Users/me/shop/setup.py", "setup.py"),
        ("/builds/42/app/a/util.py", "app/a/util.py"),
        ("checkout/app/web.py", "app/web.py"),
        ("../shop/setup.py", "setup.py"),
        ("a/util.py", "app/a/util.py"),
        ("web.py", "app/web.py"),
        ("vendor/lib.js", "vendor/lib.js"),
        ({"uri": "util.py", "uriBaseId": "B"}, "app/b/util.py"),
        ({"uri": "setup.py", "uriBaseId": "SRC"}, "setup.py"),
        ({"uri": "setup.py", "uriBaseId": "%UNDEFINED%"}, "setup.py"),
        ({"index": 0}, "app/b/util.py"),
        *(
            (place, None)
            for place in ("util.py", "/elsewhere/passwd", "app", "https://a.example/app/web.py", {})
        ),
    ],
)
def test_each_way_to_write_a_place_finds_its_file(load, target, place, path):
    bases = {"SRC": {"uri": "file:///ci/src/"}, "B": {"uri": "app/b/", "uriBaseId": "SRC"}}
    artifacts = [{"location": {"uri": "util.py", "uriBaseId": "B"}}]
    place = place.replace("ROOT", str(target.root)) if isinstance(place, str) else place
    found = load(log(result(place), originalUriBaseIds=bases, artifacts=artifacts))
    assert (places(found), found.unmatched_count) == ([path], path is None)


def test_the_places_of_a_run_bear_each_other_out(load):
    found = load(log(*map(result, ["/src/setup.py", "/src/app/web.py", "/elsewhere/passwd"])))
    assert places(found) == ["setup.py", "app/web.py", None]
    found = load(log(*map(result, ["setup.py", "app/web.py", "old/app/a/util.py"])))
    assert places(found) == ["setup.py", "app/web.py", None]


def test_a_place_outside_the_target_is_never_opened(load, target, tmp_path):
    os.mkfifo(tmp_path / "trap")  # opening it would hang
    (target.root / "link.py").symlink_to(tmp_path / "trap")
    found = load(
        log(*map(result, ["../trap", "app/%2E%2E/../trap", (tmp_path / "trap").as_uri(), "link.py"]))
    )
    assert (places(found), found.outside, found.unmatched_count) == ([None] * 3, 3, 3)


@pytest.mark.parametrize(
    "place",
    [".env", "/ci/.env", "app/keys/prod.py", "keys/prod.py", "/ci/app/keys/gone.py", "gone.pem", "alias"],
)
def test_a_result_in_an_excluded_file_is_only_counted(load, target, place):
    (target.root / "alias").symlink_to(".env")
    found = load(log(result(place)))
    assert (found.leads, found.unmatched, found.excluded) == ([], [], 1)


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16", "utf-32", "utf-32-le", "utf-16-le", "utf-16-be", "cp1252"]
)
def test_the_encoding_changes_nothing(load, encoding):
    text = json.dumps(log(result("app/é x.py", message={"text": "“é” €"})), ensure_ascii=False, indent=1)
    assert load(text.replace("\n", "\r\n").encode(encoding)) == load(text.encode())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "is empty"),
        (b'{"runs": [{"results": [', "cut short"),
        (b'Scanning...\n{"runs": []}', "line 1, column 1.*nothing else"),
        (b"[" * 100_000, "nests too deeply"),
        (gzip.compress(b"{}"), "Unpack it"),
        ({"results": []}, "not SARIF.*--sarif"),
        ({"version": "1.0.0", "runs": []}, "version 1.0.0"),
        ({"runs": [{"invocations": [{"executionSuccessful": False}]}]}, "that scan failed"),
        (log(result(), 7), r"runs\[0\].results\[1\]` must be an object"),
    ],
    ids=range(9),
)
def test_a_malformed_file_says_what_to_change(load, content, cause):
    with pytest.raises(LocacError, match=cause):
        load(content)


def test_what_is_no_file_or_too_large_is_refused(tmp_path, target, load):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "big").touch()
    os.truncate(tmp_path / "big", sarif_log.MAX_FILE_BYTES + 1)
    for name, cause in {"gone": "No such file", "pipe": "not a regular file", "big": "100 MB"}.items():
        with pytest.raises(LocacError, match=cause):
            read_leads(tmp_path / name, target)
    with pytest.raises(LocacError, match="100,001 results"):
        load(log(*[{}] * 100_001))
    with pytest.raises(LocacError, match="1,001 runs"):
        load({"runs": [{}] * 1_001})
    with pytest.raises(LocacError, match="JSON values"):
        load(b"[" + b"[]," * 6_000_000)


def test_25_000_results_all_become_leads(load):
    found = load(log(*(result(f"/ci/{FILES[n % 3]}", n + 1) for n in range(25_000))))
    assert (len(found.leads), found.leads[-1].label, found.unmatched) == (25_000, "L25000", [])


def slots(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from slots(value[key])


def test_any_damage_gives_storable_leads_or_a_plain_error(load):
    junk = [None, True, -1, 0, 10**400, float("nan"), float("inf"), [], {}, [[]], [{}], "", "\ud800", "\0"]
    junk += ["%00", "a" * 9_000, "app/" * 2_000, "file://[", "..", "/", "app/\\x00", "²", "{0}", "SRC"]
    rule = {
        "id": "r",
        "properties": {"tags": ["cwe-1"], "security-severity": "5"},
        "relationships": [{"target": {}}],
    }
    sample = log(
        result({"uri": "web.py", "uriBaseId": "SRC"}, rule={"index": 0, "toolComponent": {"index": 0}}),
        result({"index": 0}, message={"id": "m", "arguments": ["a"]}, kind="fail", level="note", ruleIndex=0),
        result(
            codeFlows=[
                {"threadFlows": [{"locations": [{"location": result()["locations"][0]}, {"index": 0}]}]}
            ],
            relatedLocations=[{"logicalLocations": [{"name": "f"}]}],
            properties={"cwe": [1], "cvss": 5},
        ),
        rules=[{**rule, "messageStrings": {"m": {"text": "{0}"}}}],
        extensions=[{"name": "pack", "rules": [rule]}],
        artifacts=[{"location": {"uri": "setup.py"}}],
        originalUriBaseIds={"SRC": {"uri": "app/", "uriBaseId": "SRC"}},
    )
    chance, accepted = random.Random(1), 0
    for _ in range(int(os.environ.get("LOCAC_TEST_FUZZ_ROUNDS", 1_000))):
        damaged = copy.deepcopy(sample)
        for holder, key in chance.sample(list(slots(damaged)), 3):
            holder[key] = chance.choice(junk)
        data = bytearray(json.dumps(damaged).encode())
        if chance.random() < 0.2:
            data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            leads = load(bytes(data)).leads
        except LocacError as error:
            assert "scan.sarif" in str(error)
            continue
        accepted += len(leads)
        for lead in leads:
            stored = valid_json(msgspec.to_builtins(lead))
            assert msgspec.convert(stored, Lead) == lead
            assert sum(len(str(value)) for value in stored.values()) < 3_000
    assert accepted > 500
