import os

from locac_tui.domain.coverage import FileCoverage
from locac_tui.domain.facts import Read
from locac_tui.findings.coverage import measure
from tests.workspace.trees import make_target


def test_each_line_counts_once_and_only_while_it_exists(tmp_path):
    target = make_target(tmp_path, {"a": "x\n" * 10, "b": "x\n" * 9 + "x", "empty": ""})
    reads = [Read("a", 9, 50), Read("a", 1, 4), Read("a", 2, 3), Read("a", 4, 5), Read("gone", 1, 9)]
    coverage = measure(target, reads)
    assert coverage.files == [FileCoverage("a", 10, 7), FileCoverage("b", 10, 0), FileCoverage("empty", 0, 0)]
    assert (coverage.lines, coverage.read, coverage.share) == (20, 7, 0.35)


def test_what_was_not_counted_is_named(tmp_path):
    files = {
        "node_modules/read": "x\nx\n",
        "node_modules/other": "x",
        ".env": "x",
        "blob": bytes(99),
        "big": "",
    }
    target = make_target(tmp_path, files, exclude=[".env"])
    os.truncate(target.root / "big", 2**31)
    coverage = measure(target, [Read("node_modules/read", 1, 1), Read(".env", 1, 1), Read("../x", 1, 1)])
    assert coverage.files == [FileCoverage("node_modules/read", 2, 1)]
    assert (coverage.skipped, coverage.excluded) == (["node_modules"], [".env"])
    assert coverage.unreadable == ["big", "blob"]


def test_an_empty_target_is_not_covered(tmp_path):
    assert measure(make_target(tmp_path, {}), []).share == 0
