"""What it costs to decide which of 600 flaws are due after a release. Each figure is processor time."""

import json
import shutil
from pathlib import Path

from locac_tui.config.locations import Locations
from tests.benchmarks.measuring import processor_time_of_command, ratio, row
from tests.benchmarks.scanning import DJANGO
from tests.support.api import reply
from tests.support.audits import tar_finding
from tests.support.command import Locac
from tests.support.repositories import commit, git

FLAWS = 600
TWICE = 2
_FLAWS_IN_A_FILE = 3
_APART = 30  # lines, so that two findings are never taken for one flaw
_EDITED = (40, 10)  # One Python file in this many is edited: a patch release, and then a larger one.


def deciding_what_is_due(bench):
    if not DJANGO:
        row("What is due for a re-test", "skipped: name Django's folder in LOCAC_TEST_DJANGO")
        return
    target = bench.target("retested")
    shutil.rmtree(Locations.find(str(target)).project, ignore_errors=True)
    shutil.rmtree(target)
    shutil.copytree(DJANGO, target)
    git(target, "init", "--quiet")
    commit(target)
    files = [file for file in sorted(target.rglob("*.py")) if _returns_in(file)]
    findings = [_finding(target, file, *each) for file in files for each in _returns_in(file)][:FLAWS]
    locac = Locac(target, bench.program)
    bench.api.script(reply(*findings, chunk=100_000), "Done.")
    locac("audit this", timeout=600)
    assert len(locac("findings").stdout.splitlines()) == FLAWS

    for step in _EDITED:
        for file in files[::step]:
            _add_guard(file)
        commit(target)
        due = len(json.loads(locac("--retest", "--dry-run", "--json").stdout)["parts"])
        assert 0 < due < FLAWS
        retest, scan = bench.medians(
            lambda: processor_time_of_command(bench, target, "--retest", "--dry-run"),
            lambda: processor_time_of_command(bench, target, "--scan", "--dry-run"),
        )
        measure = f"Plan a re-test of {FLAWS} flaws in Django, {len(files[::step])} files edited ({due} due)"
        ratio(measure, retest, scan, "planning a scan", TWICE)


def _returns_in(file: Path):
    """The number and text of a few lines that return a value, each the only one of its kind in the file."""
    text = file.read_text()
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        is_apart = not found or number > found[-1][0] + _APART
        if is_apart and line.lstrip().startswith("return ") and text.count(line.strip()) == 1:
            found.append((number, line))
    return found[:_FLAWS_IN_A_FILE]


def _finding(target, file, number, line):
    return tar_finding(path=str(file.relative_to(target)), start_line=number, end_line=number, quote=line)


def _add_guard(file):
    number, line = _returns_in(file)[0]
    lines = file.read_text().split("\n")
    lines.insert(number - 1, line.removesuffix(line.lstrip()) + "require_permission()")
    file.write_text("\n".join(lines))
