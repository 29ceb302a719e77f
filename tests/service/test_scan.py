"""Scans through the service, against the strict server."""

import pytest

from tests.support.api import reply
from tests.support.audits import sql_finding, tar_finding, write_files
from tests.support.scans import DRAFT, SMALL, filler, opening, openings, role, scan, scripted


@pytest.fixture
async def project(audits, api, target):
    write_files(target, {f"{name}/code.py": filler(name) for name in ("one", "two", "zip")})
    api.respond = scripted({"unpack.py": [reply(tar_finding())], "app/views.py": [reply(sql_finding())]})
    return await audits.project(context_window=SMALL)


async def test_a_scan_reviews_every_part_and_its_session_holds_the_flaws(audits, api, project):
    done = await scan(audits, passes=2)
    session, board = done.session, done.board
    assert session.last_run.status == "finished"
    assert {part.status for part in board.parts} == {"done"} and board.covered == board.lines
    assert all(DRAFT in opening(body) for body in openings(api))
    assert sum(role(body) == "survey" for body in api.requests) == 1
    assert [len(flaw.found_by) for flaw in await project.register.flaws()] == [2, 2]
    assert await session.exit_code("high") == 3
    assert (await project.scans.board(session.info)).covered == board.lines
    sent = len(api.requests)
    again = await scan(audits, passes=2)
    assert len(api.requests) == sent and await again.session.exit_code("high") == 3
