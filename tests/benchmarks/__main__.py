"""`python -m tests.benchmarks`: measures the installed locac against baselines from the same run."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import (
    abridging,
    branching,
    grep,
    growth_coverage,
    growth_findings,
    growth_import,
    growth_leads,
    growth_register,
    growth_screen,
    growth_triage,
    register,
    reports,
    requests,
    retesting,
    scan_screen,
    scanning,
    screen,
    searching,
    viewer,
    web,
    workspace,
)
from tests.benchmarks.measuring import Bench
from tests.support.api import ApiServer

GROUPS = {
    "launch": screen.launch,
    "resume": screen.resume,
    "echo": screen.echo,
    "scroll": screen.scroll,
    "viewer": viewer.viewer,
    "turnaround": requests.turnaround,
    "prefix": requests.prefix,
    "fork": branching.fork,
    "pickers": branching.pickers,
    "snapshots": workspace.snapshots,
    "sandbox": workspace.sandbox,
    "grep": grep.kernel,
    "historia": searching.import_and_search,
    "findings": growth_findings.findings,
    "coverage": growth_coverage.coverage,
    "register": register.register,
    "reports": reports.reports,
    "quotes": growth_register.identical_quotes,
    "scanned": growth_register.around_a_scan,
    "change": growth_register.after_a_change,
    "chain": growth_import.chain_of_forks,
    "scan": scanning.scanning,
    "plans": scanning.plans,
    "rescan": scanning.rescans,
    "board": scan_screen.scan_in_the_app,
    "workers": scanning.workers,
    "planning": scanning.kernel,
    "retest": retesting.deciding_what_is_due,
    "abridging": abridging.abridging,
    "leads": growth_leads.leads,
    "web": web.web,
    "drawing": growth_screen.growth,
    "triage": growth_triage.triage,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"default: all of {', '.join(GROUPS)}")
    parser.add_argument(
        "--program", default=Path(sys.executable).with_name("locac"), help="the locac of a venv"
    )
    parser.add_argument(
        "--runs", type=int, default=7, help="for the quicker figures; the slow ones take 5 (default 7)"
    )
    parser.add_argument("--keep", metavar="FOLDER", help="build the large inputs here, and use them again")
    given = parser.parse_args()
    if unknown := set(given.groups) - GROUPS.keys():
        parser.error(f"there is no group {', '.join(sorted(unknown))}")
    if not (Path(given.program).is_file() and Path(given.program).with_name("python").is_file()):
        parser.error("--program must be a locac with its venv's python beside it")
    if given.runs < 5:
        parser.error("--runs must be at least 5")
    if given.keep and Path(given.keep).is_file():
        parser.error("--keep must name a folder")
    print(
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}\n"
    )
    print("| Measure | locac | Baseline | Result | Target | |\n|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch, ApiServer() as api:
        folder, path = Path(given.keep or scratch).resolve(), os.environ["PATH"]
        (folder / "home").mkdir(parents=True, exist_ok=True)
        os.environ.clear()
        os.environ.update(
            PATH=path, HOME=str(folder / "home"), LANG="C.UTF-8", COLORTERM="truecolor", **api.env
        )
        bench = Bench(Path(given.program).absolute(), folder, api, given.runs)
        for name in given.groups or GROUPS:
            GROUPS[name](bench)
        if api.rejected:
            sys.exit(f"The server rejected a request: {api.rejected[0]}")


main()
