"""The large set, and releases that several cases share."""

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.evaluation.corpus import SIDES, Pair, shipped_corpus
from tests.evaluation.corpora import corpus, finding, local_pair, model, perfect, records
from tests.support.api import call


def test_the_large_cases_are_only_run_by_name():
    large = shipped_corpus(("large",)).cases
    assert [type(case) for case in large] == [Pair] * 10
    assert len({case.identity(side) for case in large for side in SIDES}) == 4
    assert shipped_corpus((large[0].id,)).cases == large[:1]
    assert len(shipped_corpus(("npm", "large")).cases) == 20
    assert not set(large) & {*shipped_corpus().cases, *shipped_corpus(("PyPI",)).cases}
    with pytest.raises(LocacError, match="no case `huge`"):
        shipped_corpus(("huge",))


def test_a_shared_release_is_audited_priced_and_counted_once(cli, api, tmp_path):
    def reports(lines):
        place = {"path": "run.py", "start_line": 200, "quote": lines[199], "cwe": "CWE-209"}
        low = call("record_finding", title="Chatty", severity="low", description="It talks.", **place)
        return [*perfect(lines), finding(lines, 20), finding(lines, 160, cwe="CWE-22"), low]

    first = local_pair(tmp_path, "a")
    second = first | {"id": "b", "locations": [{"path": "run.py", "start_line": 20, "end_line": 20}]}
    file = corpus(tmp_path, first, second)
    api.respond = model(reports)
    cases, summary = records(cli("eval", "--cases", file, "--json"))
    assert sum(len(body["messages"]) == 1 for body in api.requests) == 2
    assert [case["outcome"] for case in cases.values()] == ["found", "found"]
    assert summary["tokens"] == cases["a"]["tokens"] > 0
    assert (summary["standing"], summary["standing_per_found"]) == (3, 1.5)

    again = cli("eval", "--cases", file, "--only", "b")
    assert "2 audits were kept" in again.err and "3 reports, or 3.0 for each known flaw found" in again.out
    assert "priced under the first" in cli("eval", "--cases", file, "--dry-run").out
