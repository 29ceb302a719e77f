import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from locac_tui.config.locations import Locations
from locac_tui.review.plan import ScanOptions
from tests.support.audits import entries


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
async def test_the_store_of_a_release_opens_whole(audits, target, release):
    dump = Path(__file__).with_name(f"release-{release}.sql")
    database = Locations.find(str(target)).database
    database.parent.mkdir(parents=True)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(dump.read_text())
        [(stored,)] = connection.execute("SELECT count(*) FROM entries e JOIN sessions s ON s.key = e.session "
                                         "WHERE s.kind != 'project'")  # fmt: skip
    project = await audits.project(model="claude-opus-5-6")
    flaws = {each.id: (each.status, each.judged_by) for each in await project.register.flaws()}
    assert flaws == {
        "V1": ("confirmed", "auditor"),
        "V2": ("accepted", "auditor"),
        "V3": ("duplicate", "auditor"),
    }
    assert (await project.brief()).saved.scope == ("*.py",) and (await project.coverage()).read == 18
    if release != "0.2.0":
        assert (await project.register.flaw("V1")).judge == "The auditor"
        assert "client: The shop" in (await project.covers()).saved
    overviews = await project.overviews()
    read = [
        len(await entries(await project.view(each.session))) - each.session.boundary - 1 for each in overviews
    ]
    assert sum(read) == stored > 20 and await project.matching_sessions(overviews, "member")
    assert not (await project.scans.plan(ScanOptions(), project.new_session("read-only"))).parts
    for each in await project.sessions(listed_only=True):
        assert (await audits.run(await audits.open(each), "Done.")).status == "finished"
    assert await project.integrity() == []
