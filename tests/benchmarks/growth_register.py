"""Whether the register costs more than the work that is asked of it. Each figure is processor time."""

import os
import shutil
import subprocess
import time
from itertools import count
from statistics import median

from locac_tui.config.locations import Locations
from locac_tui.service.observer import FRESH_SECONDS
from tests.benchmarks.growth_findings import LINEAR
from tests.benchmarks.measuring import processor_time, processor_time_of_command, ratio
from tests.benchmarks.register import many_flaws
from tests.benchmarks.seeding import LAST_WORDS
from tests.support.api import ApiServer, reply
from tests.support.audits import tar_finding, write_files
from tests.support.command import Locac
from tests.support.scans import SMALL, closing, paths, turn
from tests.web.browsing import viewer

TWICE = 2
_QUOTE = "    os.system(command)"
_FUNCTION_LINES = 12  # The flaws of two functions are too far apart to be taken for one.


def _source(name, functions):
    """Each function has the same flawed line."""
    checks = "".join(f"    command = step_{number}(command)\n" for number in range(_FUNCTION_LINES - 3))
    return "".join(f"def {name}_{number}(command):\n{checks}{_QUOTE}\n\n" for number in range(functions))


def _finding(path, function):
    line = (function + 1) * _FUNCTION_LINES - 1
    return tar_finding(path=path, start_line=line, end_line=line, quote=_QUOTE)


def _forget(target):
    shutil.rmtree(Locations.find(str(target)).project, ignore_errors=True)


def _count_flaws(bench, target):
    return len(Locac(target, bench.program)("findings").stdout.splitlines())


def identical_quotes(bench):
    def auditing(findings):
        target = bench.target(f"identical-{findings}")
        write_files(target, {"app.py": _source("handle", findings)})
        _forget(target)
        bench.api.script(
            reply(*(_finding("app.py", each) for each in range(findings)), chunk=100_000), "Done."
        )
        took = processor_time_of_command(bench, target, "audit this")
        assert _count_flaws(bench, target) == findings
        return took

    one, few, many = (auditing(findings) for findings in (1, 40, 400))
    measure = "Record 400 findings with identical quotes in one file, less a run with one"
    ratio(measure, many - one, few - one, "40 findings", LINEAR)


def around_a_scan(bench):
    small = bench.target("scanned-30")
    large = bench.target("scanned-300")
    few = _overview_during_a_scan(bench, small, 30)
    many = _overview_during_a_scan(bench, large, 300)
    ratio("The web overview during a scan of 300 parts", many, few, "30 parts", LINEAR)

    few, many, sessions = bench.medians(
        lambda: processor_time_of_command(bench, small, "findings"),
        lambda: processor_time_of_command(bench, large, "findings"),
        lambda: processor_time_of_command(bench, large, "sessions"),
    )
    ratio("`locac findings` after that scan, with 600 flaws", many, few, "60 flaws", LINEAR)
    ratio("The same", many, sessions, "`locac sessions`", TWICE)


def _overview_during_a_scan(bench, target, parts):
    """Each part is one file with two flaws. Returns what a load costs the viewer in the scan's second half."""
    _forget(target)
    # A long comment makes each file too large to share a part.
    padding = "# This line only makes the file longer, and holds no code at all.\n" * 80
    write_files(
        target, {f"module_{each}.py": _source(f"handle_{each}", 2) + padding for each in range(parts)}
    )
    brief = bench.folder / "brief.md"
    brief.write_text("A service. Commands come from outsiders.")
    begun = []

    def respond(body):
        if turn(body):
            return "There are two flaws."
        [path] = paths(body)
        begun.append(path)
        return reply(_finding(path, 0), _finding(path, 1))

    command = [bench.program, "--scan", "--brief", brief, "--max-tokens", "1000M"]
    command += ["--context-window", str(SMALL), "--no-challenge"]
    loads = []
    with ApiServer() as api:
        api.respond = closing(respond)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=target, env=os.environ | api.env, **quiet) as scan:
            while not begun and scan.poll() is None:
                time.sleep(0.05)
            with viewer(Locac(target, bench.program)) as server:
                _fetch(server, "", "Overview")
                while scan.poll() is None:
                    is_late = len(begun) > parts // 2
                    took = _fetch(server, "", "Overview")
                    if is_late:
                        loads.append(took)
                    time.sleep(0.1)
    assert scan.returncode == 0
    assert _count_flaws(bench, target) == 2 * parts
    return median(loads)


def _fetch(server, path, wanted):
    before = processor_time(server.process.pid)
    answer = server.get(path)
    assert answer.status == 200 and wanted in answer.text, answer
    return processor_time(server.process.pid) - before


def after_a_change(bench):
    """The change is a verdict from another terminal. At rest, too, locac must look whether any cited file changed."""
    target = many_flaws(bench, 5_000, "changing")
    locac = Locac(target, bench.program)
    numbers = count(1)

    def judge():
        done = locac("findings", "set", f"V{next(numbers)}", "confirmed", "It is reachable.")
        assert done.returncode == 0, done.stderr

    with viewer(locac) as server:
        for name, path in (("The web page of", "flaws"), ("The web overview of", "")):

            def at_rest(path=path):
                time.sleep(FRESH_SECONDS)
                return _fetch(server, path, "5,000 flaws")

            def changed(path=path):
                judge()
                return _fetch(server, path, "5,000 flaws")

            rest, change = bench.medians(at_rest, changed, runs=5)
            ratio(f"{name} 5,000 flaws after a change", change, rest, "at rest", TWICE)

    with bench.locac(target, "-c") as terminal:
        terminal.written(LAST_WORDS)
        terminal.wait_until_idle()

        def opening():
            terminal.time_to_settle(lambda: terminal.type("/findings"))
            before = processor_time(terminal.pid)
            terminal.time_until("quote checked", lambda: terminal.press("enter"))
            took = processor_time(terminal.pid) - before
            terminal.time_to_settle(lambda: terminal.press("escape"))
            return took

        def opening_after_a_change():
            judge()
            return opening()

        rest, change = bench.medians(opening, opening_after_a_change, runs=5)
    ratio("Open `/findings` on 5,000 flaws after a change", change, rest, "at rest", TWICE)
