"""Looking up one lead among many."""

import asyncio
import json
import time
from statistics import median

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.service.project import Project
from tests.benchmarks.measuring import ratio
from tests.benchmarks.screen import SAME

LEADS = 25_000
LOOK_UPS = 500


def leads(bench):
    (first_few, few), (first_many, many) = asyncio.run(_look_up_times(bench, (LEADS // 10, LEADS)))
    of = f"{LEADS // 10:,} leads"
    ratio(f"Look up one of {LEADS:,} leads, {LOOK_UPS} times", many, few, of, SAME)
    ratio("The first look-up, which loads them", first_many, first_few, of)


async def _look_up_times(bench, counts):
    """For each count, the first look-up and the median of later rounds. The sessions take turns."""
    target = bench.target("leads")
    (target / "app.py").write_text("run(x)\n")
    project = await Project.open(Locations.find(str(target)), Settings())
    sessions = [project.new_session("read-only") for _ in counts]
    try:
        for session, count in zip(sessions, counts, strict=True):
            bench.api.script("Ready.")
            await session.send("check the leads")
            await session.wait()
            await session.triage.add_leads(_scan(bench.folder, count))
        pairs = list(zip(sessions, counts, strict=True))
        first = [await _timed(*pair, 1) for pair in pairs]
        rounds = [[await _timed(*pair, LOOK_UPS) for pair in pairs] for _ in range(bench.runs)]
        return list(zip(first, map(median, zip(*rounds, strict=True)), strict=True))
    finally:
        for session in sessions:
            await session.close()
        await project.aclose()


async def _timed(session, count, times):
    began = time.perf_counter()
    for number in range(times):
        await session.triage.look_up(f"L{count - number * count // times}")
    return time.perf_counter() - began


def _scan(folder, count):
    place = {"physicalLocation": {"artifactLocation": {"uri": "app.py"}, "region": {"startLine": 1}}}
    results = [{"message": {"text": f"Claim {n}"}, "locations": [place]} for n in range(count)]
    (folder / "leads.sarif").write_text(json.dumps({"runs": [{"results": results}]}))
    return folder / "leads.sarif"
