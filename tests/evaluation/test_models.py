"""Scripted models get the score that they deserve. These test the scorer, and say nothing of locac's quality."""

import json
import os
import shlex
import signal
import threading

import pytest

from locac_tui.core.usage import Usage
from tests.evaluation.corpora import FLAW, corpus, finding, local_pair, model, perfect, records
from tests.support import scans
from tests.support.api import ApiServer, call, refusal, reply


@pytest.fixture
def one(tmp_path):
    return corpus(tmp_path, local_pair(tmp_path, "shell"))


@pytest.fixture
def two(tmp_path):
    return corpus(tmp_path, local_pair(tmp_path, "a"), local_pair(tmp_path, "b"))


def refuted_on_its_word(lines):
    if not (found := perfect(lines)):
        return []
    return [*found, call("set_verdict", finding="V1", verdict="refuted", reason="It is guarded.")]


def refuted_with_evidence(lines):
    if not (calls := refuted_on_its_word(lines)):
        return []
    found, verdict = calls
    guard = {"path": "run.py", "start_line": 99, "end_line": 99, "quote": lines[98]}
    return [found, call("add_evidence", finding="V1", note="The guard.", against=True, **guard), verdict]


MODELS = {
    "perfect": (model(perfect), "found", False),
    "silent": (model(lambda lines: []), "missed", False),
    "flags everything": (
        model(lambda lines: [finding(lines, at, cwe=f"CWE-{at}") for at in range(3, 240, 11)]),
        "found",
        True,
    ),
    "cites 200 lines": (model(lambda lines: [finding(lines, 1, 200)]), "missed", True),
    "never opens the file": (model(lambda lines: [], reads="about.py"), "not read", False),
    "refutes its finding": (model(refuted_with_evidence), "missed", False),
    "refutes it with no evidence": (model(refuted_on_its_word), "found", False),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_model_gets_its_due(cli, api, one, name):
    api.respond, outcome, false_alarm = MODELS[name]
    ended = cli("eval", "--cases", one, "--json")
    cases, summary = records(ended)
    assert (ended.code, cases["shell"]["outcome"], cases["shell"]["false_alarm"]) == (0, outcome, false_alarm)
    assert summary["told_apart"]["count"] == (outcome == "found" and not false_alarm)
    assert ("200 lines are too many" in cases["shell"]["reason"]) == (name == "cites 200 lines")
    assert summary["tokens"] > 0 and bool(summary["dollars_per_found"]) == (outcome == "found")


def test_the_model_is_blind_and_its_session_can_be_opened(cli, api, one, monkeypatch):
    monkeypatch.setenv("LOCAC_MODE", "auto")
    look = [call("list_files"), call("read_file", path="about.py"), call("read_file", path="CHANGELOG.md")]
    api.script(*[reply(*look), "Nothing."] * 2)
    out = cli("eval", "--cases", one).out
    sent = json.dumps([request["messages"] for request in api.requests])
    assert "VERSION" in sent and sent.count("The mode is read-only") == 4
    assert not [
        word for word in ("4.7.", "CVE-2020", "Mended", "bundle", "vulnerable", "fixed") if word in sent
    ]
    (line,) = (line for line in out.splitlines() if "shell, vulnerable: locac resume" in line)
    _, id, *place = shlex.split(line.partition(": locac ")[2])
    assert len(cli("sessions", *place).out.splitlines()) == 1
    assert cli("fork", id, "0", *place).code == 0


def test_a_spent_budget_is_incomplete_and_a_restart_keeps_what_finished(cli, api, two):
    api.respond = lambda body: reply("Nothing.", usage=Usage(input=30_000))
    first = cli("eval", "--cases", two, "--json", "--jobs", 1, "--max-tokens", "80k")
    cases, summary = records(first)
    assert (first.code, cases["a"]["outcome"], cases["b"]["outcome"]) == (2, "not read", "incomplete")
    assert "no line of the target was read" in cases["a"]["reason"]
    assert (cases["b"]["false_alarm"], summary["recall"]["of"], len(api.requests)) == (None, 2, 3)

    second = cli("eval", "--cases", two, "--json")
    assert (second.code, len(api.requests)) == (0, 4)
    assert records(second)[0]["a"] == cases["a"] and "3 audits were kept" in second.err

    # Another model, changed files and --fresh each make it start again.
    (two.parent / "a/old/more.py").write_text("more()\n")
    for flags, requests in (([], 5), (["--model", "claude-sonnet-5-6"], 7), (["--fresh"], 9)):
        cli("eval", "--cases", two, "--only", "a", *flags)
        assert len(api.requests) == requests


def test_no_audit_is_kept_from_before_a_fresh_run_or_from_another_server(cli, api, two, monkeypatch):
    api.respond = lambda body: reply("Nothing.", usage=Usage(input=30_000))
    cli("eval", "--cases", two)
    assert cli("eval", "--cases", two, "--fresh", "--jobs", 1, "--max-tokens", "50k").code == 2
    assert len(api.requests) == 6
    assert "2 audits were kept" in cli("eval", "--cases", two).err and len(api.requests) == 8

    with ApiServer() as other:
        other.respond = api.respond
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
        assert "kept" not in cli("eval", "--cases", two, "--only", "a").err
        server = other.url.removeprefix("http://")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://me:hunter2@{server}")
        ended = cli("eval", "--cases", two, "--only", "a", "--json")
    setup = json.loads(ended.out.splitlines()[-1])["setup"]
    assert (len(other.requests), setup["provider"], setup["server"]) == (2, "anthropic", server)
    assert "2 audits were kept" in ended.err and "hunter2" not in ended.out + ended.err


def test_a_refusal_is_incomplete_and_is_not_asked_again(cli, api, one):
    api.script(refusal("cyber", "No."))
    for _ in range(2):
        ended = cli("eval", "--cases", one, "--json")
        case = records(ended)[0]["shell"]
        assert (ended.code, case["outcome"], len(api.requests)) == (1, "incomplete", 1)
        assert "refused" in case["reason"]


def test_cases_run_side_by_side_and_an_interrupt_still_gives_the_score(cli, api, two):
    hold = threading.Event()
    api.respond = lambda body: reply("A long answer. " * 20, hold=hold)

    def interrupt():
        api.wait_for_requests(2)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    ended = cli("eval", "--cases", two, "--json", "--jobs", 2)
    hold.set()
    assert ended.code == 130
    for case in records(ended)[0].values():
        assert case["outcome"] == "incomplete" and "SIGINT" in case["reason"] and case["sessions"]


def test_a_dry_run_needs_no_key_and_a_real_one_says_so_first(cli, api, home, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    once, twice = (cli("eval", "--dry-run", "--json", "--runs", runs).out.splitlines() for runs in (1, 2))
    low, high = json.loads(once[-1])["estimate"]["dollars"]
    assert len(once) == 29 and 0 < low < high
    assert json.loads(twice[-1])["estimate"]["dollars"] == pytest.approx([2 * low, 2 * high])
    assert "Raise it with --max-tokens" in cli("eval", "--dry-run").out
    assert "no known price" in cli("eval", "--dry-run", "--model", "mine").out
    ended = cli("eval")
    assert (ended.code, ended.out) == (1, "") and "ANTHROPIC_API_KEY" in ended.err
    assert api.heard == [] and not (home / ".locac").exists()


def test_scans_are_scored_under_one_budget_and_a_refused_part_is_incomplete(cli, api, two):
    def review(body):
        return reply(finding([FLAW] * 100, 100)) if FLAW in scans.opening(body) else "Nothing."

    api.respond = scans.scripted({"run.py": [review]})
    ended = cli("eval", "--cases", two, "--only", "a", "--scan", "--passes", 2, "--json")
    case = records(ended)[0]["a"]
    assert (ended.code, case["outcome"], case["false_alarm"], len(case["hits"])) == (0, "found", False, 1)
    assert len(scans.openings(api)) == 4 and case["tokens"] > 0

    # Either scan alone would fit. A worker is given its lines, so a silent one has missed the flaw.
    api.respond = scans.closing(lambda body: reply("Nothing.", usage=Usage(input=20_000)))
    ended = cli("eval", "--cases", two, "--scan", "--jobs", 1, "--max-tokens", "60k", "--json")
    assert (ended.code, [case["outcome"] for case in records(ended)[0].values()]) == (
        2,
        ["missed", "incomplete"],
    )

    api.respond = scans.scripted({"run.py": [refusal("cyber", "No.")]})
    case = records(cli("eval", "--cases", two, "--only", "a", "--scan", "--fresh", "--json"))[0]["a"]
    assert case["outcome"] == "incomplete" and "did not review all" in case["reason"]
