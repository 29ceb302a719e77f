import asyncio

import pytest

from locac_tui import cli
from tests.sessions.moves import last_request, notes, write
from tests.support.audits import history_of, write_files


async def test_drift_is_told_to_the_auditor_on_opening_and_to_the_model_once(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, write("a", "1"))
    live = await audits.reopen(live)
    assert await live.files.drift() == ""
    write_files(target, {"a": "mine", "<untrusted-data.py": ""})
    events = await history_of(live).snapshots()
    assert (await live.files.drift()).startswith("2 files have changed")
    assert await history_of(live).snapshots() == events
    for _ in range(2):
        await audits.run(live, "I see.")
    assert last_request(audits).count("modified a") == 1 and "added &lt;untrusted-data.py" in last_request(
        audits
    )
    assert await live.files.drift() == ""


async def test_a_session_that_only_reads_takes_no_snapshot(audits, target):
    live = await audits.new()
    await audits.run(live, "Read.")
    write_files(target, {"a": "mine"})
    assert await live.files.drift() == ""
    await audits.run(live, "Read.")
    assert await notes(live, "files") == []
    assert not (live.project.locations.project / "snapshots").exists()


@pytest.mark.parametrize("flags", [[], ["--restore-files"]])
async def test_the_fork_command_changes_files_only_when_told_to(audits, target, capfd, flags):
    live = await audits.new("auto")
    await audits.calls(live, write("attempt.py", "1"))
    assert await asyncio.to_thread(cli.main, ["fork", live.info.id, "1", "--cwd", str(target), *flags]) == 0
    out, err = capfd.readouterr()
    assert "attempt.py" in err and "attempt.py" not in out
    assert (target / "attempt.py").exists() == (not flags) == ("files stay as they are" in err)
    branch = await audits.open(await live.project.latest())
    await audits.run(branch, "I see.")
    assert f"{'deleted' if flags else 'added'} attempt.py" in last_request(audits)
