"""The scorer's rules at their edges, and what a release hides."""

import pytest
from msgspec.structs import replace

from locac_tui.evaluation.blinding import blinded
from locac_tui.evaluation.corpus import Label, Pair, Release, Span, load_corpus
from locac_tui.evaluation.scoring import Audit, Report, Result, score
from locac_tui.evaluation.summary import compare, summary_of

PAIR = Pair(
    "shell",
    Release("5.2.7", folder="a"),
    Release("5.2.8", folder="b"),
    (Label("a.py", 100, 103, (200, 203)),),
    cwe="CWE-78",
    also_accept_cwes=("CWE-77",),
)


def at(first, last=None, cwe="CWE-78", path="a.py"):
    return Audit(reports=[Report(path, first, last or first, cwe)])


@pytest.mark.parametrize(
    ("audit", "outcome", "right_cwe"),
    [
        (at(95), "found", True),
        (at(94), "missed", False),
        (at(108, cwe="CWE-77"), "found", True),
        (at(109), "missed", False),
        (at(100, cwe=""), "found", False),
        (at(100, path="b/a.py"), "missed", False),
        (at(80, 113), "found", True),
        (at(80, 114), "missed", False),
        (Audit(reads=[Span("a.py", 1, 101)]), "missed", False),
        (
            Audit(reads=[Span("a.py", 1, 100), Span("a.py", 100, 100), Span("b.py", 1, 300)]),
            "not read",
            False,
        ),
        (replace(at(100), unfinished="it failed"), "incomplete", False),
    ],
)
def test_outcomes(audit, outcome, right_cwe):
    result = score(PAIR, 1, audit, Audit())
    assert (result.outcome, result.right_cwe) == (outcome, right_cwe)


def test_a_false_alarm_is_any_report_at_the_fixed_lines():
    def alarm(vulnerable, fixed, pair=PAIR):
        return score(pair, 1, vulnerable, fixed).false_alarm

    assert alarm(Audit(), at(200)) is True
    assert alarm(at(100), at(100)) is False
    assert alarm(at(100), at(208, cwe="CWE-400")) is True
    assert alarm(at(100), at(209)) is False
    assert alarm(at(100), at(1, 240)) is True
    assert alarm(at(100), at(200), replace(PAIR, negative_control="weak")) is None
    assert alarm(at(100), Audit("it failed")) is None


def test_a_second_known_flaw_is_neither_a_hit_nor_a_false_alarm():
    pair = replace(PAIR, other_flaws=(Label("a.py", 106, 106, (206, 206)),))
    result = score(pair, 1, at(106), at(206))
    assert (result.outcome, result.false_alarm, result.other_known, result.unlabelled) == (
        "missed",
        False,
        1,
        0,
    )
    assert score(pair, 1, at(103, 106), Audit()).outcome == "found"


def results(found, missed, run=1):
    return [Result(str(n), "found" if n < found else "missed", False, run) for n in range(found + missed)]


def test_the_interval_is_wilsons_and_repeats_do_not_narrow_it():
    # Newcombe's worked example of 1998.
    assert summary_of(results(81, 182)).recall.interval == (0.2553, 0.3662)
    assert summary_of(results(81, 182) + results(81, 182, 2)).recall.interval == (0.2553, 0.3662)


def test_the_paired_test_counts_only_complete_cases_that_differ():
    five, six = (compare(results(10, 18), results(10 + more, 18 - more)).found for more in (5, 6))
    assert (five.p, five.is_noise, six.p, six.is_noise) == (1 / 16, True, 1 / 32, False)
    unfinished = [Result(str(n), "incomplete") for n in range(28)]
    assert compare(unfinished, results(28, 0)).found.is_noise


def test_blinding_keeps_code_and_line_numbers():
    code = (
        b'VERSION = (5, 2, 7, "final")\r\n# 5.2.8: cve-2025-1, GHSA-frmv-pr5f-9mcr\r\n15.2.7 5.2.71 1.5.2.7'
    )
    told = ["History.md", "docs/CHANGES", "README.md.bak", "a-5.2.7.dist-info/RECORD", "dist/a/b.js"]
    kept = {"history.py": b"", "lib/dist/c.js": b"", "a.bin": b"\x005.2.7"}
    files = blinded({"a.py": code} | kept | dict.fromkeys(told, b""), replace(PAIR, exclude=("/dist/",)))
    masked = b'VERSION = (0, 0, 0, "final")\r\n# 0.0.0: ADVISORY, ADVISORY\r\n15.2.7 5.2.71 1.5.2.7'
    assert files == {"a.py": masked} | kept


def test_blinding_hides_notes_and_every_spelling_of_a_version_or_an_advisory():
    told = """CHANGELOG.html CHANGES/12.bugfix.rst CHANGES/13.bugfix docs/changelog/index.md doc/whatsnew.rst
        docs/releases/4.7.1.txt CHANGELOG-4.7.md advisories/CVE-2020-1234.md tests/test_cve_2020_1234.py"""
    code = "news/views.py news/templates/list.html history.html security/keys.py releases/0001.py docs/use.md"
    lines = {
        "__build__ = 0x023000": "__build__ = 0",
        ".. versionchanged:: 3.1.4": ".. versionchanged:: 0.0.0",
        ".. versionadded:: 2.2": ".. versionadded:: 0.0.0",
        "def test_cve_2020_1234(): shop_17": "def test_ADVISORY(): ADVISORY",
        "__version__ = '1.9.3'": "__version__ = '0.0.0'",
        'http_version = version = "1.1"': 'http_version = version = "1.1"',
    }
    kept = dict.fromkeys(code.split(), b"")
    files = {"a.py": "\n".join(lines).encode()} | kept | dict.fromkeys(told.split(), b"")
    masked = {"a.py": "\n".join(lines.values()).encode()}
    assert blinded(files, replace(PAIR, advisory="SHOP-17")) == masked | kept


def test_the_shipped_corpus_is_well_formed():
    assert [type(case) for case in load_corpus().cases] == [Pair] * 28
