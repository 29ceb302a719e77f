import pytest

from locac_tui.core.errors import LocacError
from tests.sessions.moves import fork, last_request, tip, write
from tests.support.api import call
from tests.support.audits import SAMPLE, sql_finding, tar_finding, upload_evidence, write_files
from tests.support.standing import status_of


def labels(comparison):
    return [
        tuple(case and case.finding.label for case in (each.mine, each.theirs))
        for each in comparison.findings
    ]


@pytest.fixture
async def branches(audits):
    """The parent has the tar flaw as F1 and the SQL flaw as F2; the fork has only the SQL flaw, as F1."""
    parent = await audits.new("auto")
    await audits.run(parent, "Ready.")
    step, confirm = tip(parent), call("set_verdict", finding="F1", verdict="confirmed", reason="Reachable.")
    await audits.calls(
        parent, tar_finding(), upload_evidence(), confirm, sql_finding(), write("fix.py", "fixed\n")
    )
    child = await fork(audits, parent, step)
    await audits.calls(child, sql_finding(title="Other words"), call("read_file", path="unpack.py"))
    return child, parent.info


async def test_branches_are_compared_from_where_they_parted_by_fingerprint(branches):
    live, other = branches
    found = await live.compare(other)
    assert found.parted == live.info.boundary and labels(found) == [(None, "F1"), ("F1", "F2")]
    assert (found.mine.read, found.theirs.changed, len(found.mine.asked)) == (["unpack.py"], ["fix.py"], 1)
    assert [(each.kind, each.path) for each in found.files] == [("added", "fix.py")]
    assert "+fixed" in await live.files.diff(*found.snapshots, "fix.py")
    with pytest.raises(LocacError, match="same session"):
        await live.compare(live.info)


async def test_an_adopted_finding_is_checked_again_and_keeps_its_origin(audits, branches, target):
    live, other = branches
    case = (await live.compare(other)).findings[0].theirs
    write_files(target, {"unpack.py": "gone = True\n"})
    with pytest.raises(LocacError, match="no longer at"):
        await live.triage.adopt(other, case, "the first")
    write_files(target, {"unpack.py": "\n" + SAMPLE["unpack.py"]})
    assert await live.triage.adopt(other, case, "the first") == "V1"
    adopted = live.state.findings["F2"]
    assert (adopted.citation.place, await status_of(live, "F2")) == ("unpack.py:9", "confirmed")
    assert other.short_id in adopted.origin
    with pytest.raises(LocacError, match="as V1"):
        await live.triage.adopt(other, case, "the first")
    assert labels(await live.compare(other)) == [("F1", "F2"), ("F2", "F1")]
    await audits.run(live, "I see.")
    assert "adopted V1" in last_request(audits)


async def test_neither_a_verdict_nor_evidence_that_is_gone_is_adopted(branches, target):
    live, other = branches
    (target / "app/views.py").unlink()
    await live.triage.adopt(other, (await live.compare(other)).findings[0].theirs, "the first")
    adopted = live.state.case("F2")
    assert (adopted.verdicts, adopted.evidence) == ((), ())
