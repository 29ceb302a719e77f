"""What a scan costs beside its estimate, and how it meets a rate limit."""

import pytest

from locac_tui.review.parts import part_tokens
from locac_tui.review.plan import ScanOptions
from tests.support.api import http_error
from tests.support.audits import write_files
from tests.support.scans import SMALL, filler, given, opening, openings, scan, scripted

QUICK = {"survey": False, "challenge": False}


async def six_parts(audits):
    write_files(audits.target, {f"{name}/code.py": filler(name) for name in "uvwxyz"})
    project = await audits.project(context_window=SMALL)
    assert len((await project.scans.plan(ScanOptions(**QUICK), await audits.new())).parts) == 6


async def test_a_scan_in_the_app_writes_the_cache_at_the_price_of_its_estimate(audits, api):
    api.respond = scripted()
    await audits.project(cache="1h")
    [used] = (await scan(audits)).spend.values()
    assert used.cache_write and not used.hour_write


@pytest.mark.parametrize(("name", "bytes_a_token"), [("code.py", 3.3 / 1.35), ("code.c", 3.3 / 1.6)])
async def test_a_part_is_priced_and_sized_by_the_measured_tokens_of_source(audits, api, name, bytes_a_token):
    write_files(audits.target, {f"big/{name}": filler("f", 600)})
    api.respond = scripted()
    await audits.project(context_window=SMALL)
    plan = (await scan(audits, **QUICK)).plan
    sizes = []
    for body in openings(api):
        if given(body)[0][0] == f"big/{name}":
            source = opening(body).partition("\n=== ")[2].partition("</untrusted")[0]
            sizes.append(len(source) / bytes_a_token)
    assert len(sizes) > 2 and max(sizes) <= part_tokens(SMALL)
    assert sum(part.tokens for part in plan.parts) >= sum(sizes)


@pytest.mark.parametrize("jobs", [1, 4, 6])
async def test_nothing_but_rate_limits_stops_a_scan_after_three_parts(audits, api, jobs):
    await six_parts(audits)
    api.respond = lambda body: http_error(429)
    ended = await scan(audits, jobs=jobs, **QUICK)
    run = ended.session.last_run
    assert run.status == "failed" and "limiting the rate" in run.reason
    assert 3 <= ended.board.counts["failed"] <= max(jobs, 3)
