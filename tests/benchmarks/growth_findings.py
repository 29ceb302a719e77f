"""Whether recording findings and answering calls cost more than the work."""

import asyncio
import time
from contextlib import aclosing
from itertools import pairwise
from statistics import median

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.core.updates import Stored
from locac_tui.service.project import Project
from tests.benchmarks.measuring import ms, row
from tests.support.api import call, reply
from tests.support.audits import tar_finding

FLAT, LINEAR = 1.25, 12


async def _result_times(bench, target, calls):
    """The seconds that each call of one reply took, until its result was stored."""
    bench.api.script(reply(*calls, chunk=100_000), "Done.")
    async with aclosing(await Project.open(Locations.find(str(target)), Settings())) as project:
        session, times = project.new_session("read-only"), []
        session.subscribe(lambda update: isinstance(update, Stored) and times.append(time.perf_counter()))
        await session.send("audit")
        assert (await session.wait()).status == "finished"
        assert len(session.state.findings) == sum(each.name == "record_finding" for each in calls)
    return [later - earlier for earlier, later in pairwise(times[2:-1])]


def findings(bench):
    for lines in (25_000, 250_000):
        target = bench.target(f"lines-{lines}")
        (target / "big.py").write_text("".join(f"value_{n} = run({n})\n" for n in range(1, lines + 1)))
        calls = [
            tar_finding(path="big.py", start_line=n, end_line=n, quote=f"value_{n} = run({n})")
            for n in range(lines // 10, lines, lines // 10)[:8]
        ]
        runs = [asyncio.run(_result_times(bench, target, calls)) for _ in range(5)]
        second, eighth = (median(times[at] for times in runs) for at in (1, 7))
        measure = f"Record the eighth finding in a file of {lines:,} lines"
        row(
            measure,
            ms(eighth),
            f"{ms(second)} (the second)",
            f"{eighth / second:.2f}×",
            "flat",
            eighth / second <= FLAT,
        )

    target = bench.target("calls")
    (target / "a.py").write_text("print(1)\n" * 300)

    def total(count):
        calls = [call("read_file", path="a.py", start_line=n + 1, end_line=n + 1) for n in range(count)]
        return median(sum(asyncio.run(_result_times(bench, target, calls))) for _ in range(5))

    few, many = total(30), total(300)
    row(
        "Answer 300 calls of one reply",
        ms(many),
        f"{ms(few)} (30)",
        f"{many / few:.1f}×",
        "linear",
        many / few <= LINEAR,
    )
