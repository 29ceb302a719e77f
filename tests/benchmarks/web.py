"""The viewer's pages at size, fetched over HTTP from a running `locac web`."""

import time
from contextlib import ExitStack
from statistics import median

from locac_tui.service.observer import FRESH_SECONDS
from tests.benchmarks.growth_findings import FLAT
from tests.benchmarks.measuring import ms, ratio, row, timed
from tests.benchmarks.register import many_flaws
from tests.benchmarks.seeding import long_session
from tests.support.command import Locac
from tests.web.browsing import viewer

_FETCHES = 9


def _time(server, path, wanted):
    began = time.perf_counter()
    answer = server.get(path)
    took = time.perf_counter() - began
    assert answer.status == 200 and wanted in answer.text, answer
    return took


def _compare(bench, measure, baseline, servers, paths, wanted):
    def fetching(server, path):
        server.get("version")  # as an open page does each second
        return median(_time(server, path, wanted) for _ in range(_FETCHES))

    few, many = bench.medians(
        *(lambda pair=pair: fetching(*pair) for pair in zip(servers, paths, strict=True))
    )
    ratio(measure, many, few, baseline, FLAT)


def web(bench):
    with ExitStack() as stack:

        def serving(targets):
            return [stack.enter_context(viewer(Locac(target, bench.program))) for target in targets]

        targets = [long_session(bench, length) for length in (100, 100_000)]
        ids, servers = [Locac(target, bench.program).session_ids()[0] for target in targets], serving(targets)
        for name, steps in (("The last", ("end", "end")), ("A middle", (49, 50_049))):
            paths = [f"sessions/{id}?step={step}" for id, step in zip(ids, steps, strict=True)]
            _compare(bench, f"{name} web page of 100,000 entries", "100 entries", servers, paths, "read_file")

        servers = serving(many_flaws(bench, flaws) for flaws in (50, 5_000))
        first = _time(servers[1], "flaws", "5,000 flaws")
        for name, path in (("A", "flaws"), ("A filtered, sorted", "flaws?q=audit&sort=-place&page=40")):
            _compare(bench, f"{name} web page of 5,000 flaws", "50 flaws", servers, [path] * 2, "CWE-22")
        row("The first web page of 5,000 flaws", ms(first))
        time.sleep(FRESH_SECONDS)
        row("Looking for changes in their 1,000 files", ms(timed(lambda: servers[1].get("version"))))
        row("The web overview of their 1,000 sessions", ms(_time(servers[1], "", "1,000 sessions")))
