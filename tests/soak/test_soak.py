import asyncio
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from locac_tui.snapshots.restore import Restore
from locac_tui.store.repository import Repository
from tests.soak import checks, faults
from tests.soak.__main__ import main
from tests.soak.checks import Violation
from tests.soak.faults import KINDS
from tests.soak.lane import grounds, run_lane, schedule

pytestmark = pytest.mark.usefixtures("needs_sandbox")


@pytest.mark.timeout(600)
def test_nothing_is_lost_to_one_fault_of_each_kind():
    # The app takes seconds to start, so here it gets only the harshest of its three faults.
    left_out = ("SIGHUP in the app", "Esc in the app", "deleted target", *faults.skipped_kinds())
    kinds = [kind for kind in schedule(len(KINDS), 1) if kind not in left_out]
    tally = run_lane(list(enumerate(kinds, 1)), 1)
    assert tally.violations == []
    assert tally.landed == dict.fromkeys(kinds, 1)


def test_a_run_does_not_finish_on_a_deleted_target():
    tally = run_lane([(1, "deleted target")], 1)
    assert (tally.violations, tally.landed) == ([], {"deleted target": 1})


def test_ctrl_c_ends_the_soak_with_its_report_and_leaves_nothing(tmp_path):
    command = [sys.executable, "-m", "tests.soak", "--faults", "500", "--seed", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    where = {"cwd": Path(__file__).parents[2], "env": {**os.environ, "TMPDIR": str(tmp_path / "soak")}}
    (tmp_path / "soak").mkdir()
    with subprocess.Popen(command, start_new_session=True, **pipes, **where) as soak:
        assert " of 500 faults" in soak.stderr.readline()
        os.killpg(soak.pid, signal.SIGINT)
        report, errors = soak.communicate()
    assert (soak.returncode, "Traceback" in errors) == (130, False)
    assert "of 500 faults, violations: 0" in report
    assert list((tmp_path / "soak").iterdir()) == []


def test_the_schedule_keeps_each_kinds_share():
    assert Counter(schedule(1_000, 5)) == {kind: share * 10 for kind, (_, share) in KINDS.items()}


def test_a_violation_names_the_seed_and_the_step(monkeypatch, capsys):
    def edit_with_no_snapshot(ground):
        (ground.target / "unpack.py").write_text("")
        return "an edit"

    for kind, (_, share) in KINDS.items():
        monkeypatch.setitem(KINDS, kind, (edit_with_no_snapshot, share))
    assert main(["--faults", "3", "--seed", "9"]) == 1
    said = capsys.readouterr().out
    assert "seed 9 at step 1" in said and "no snapshot to roll back to: ['unpack.py']" in said


@pytest.fixture
def ground():
    """A store that has been through a fault, and has passed every check."""
    with grounds("sabotage") as new_ground:
        ground = new_ground("shop")
        ground.prepare()
        faults.hang_up(ground)
        ground.check()
        ground.prepare()
        yield ground


def change(ground, statement):
    with closing(sqlite3.connect(ground.locations.database)) as store:
        store.executescript(statement)


def test_damage_and_loss_in_the_store_are_found(ground):
    database, seq = ground.locations.database, ground.shown.entries[0][1]["seq"]
    whole = database.read_bytes()
    for statement, complaint in [
        ("DELETE FROM search_data WHERE id > 10", "damaged"),
        ("DELETE FROM search WHERE rowid = 1", "index and its documents differ"),
        ("DELETE FROM entries WHERE seq = 1", "has a gap"),
        (f"DELETE FROM entries WHERE seq >= {seq}; UPDATE sessions SET length = {seq}", "shown and is lost"),
        (f"UPDATE entries SET content = '[]' WHERE seq = {seq}", "has changed"),
        ("DELETE FROM events WHERE kind = 'run_start'", "An event"),
    ]:
        change(ground, statement)
        with pytest.raises(Violation, match=complaint):
            ground.check()
        database.write_bytes(whole)
    database.write_bytes(whole[:8192] + b"\xff" * 4096 + whole[12288:])
    with pytest.raises(Violation, match="damaged"):
        ground.check()
    database.write_bytes(whole)
    ground.shown.add(ground.session, {"type": "screen", "text": "said0z"})
    with pytest.raises(Violation, match="on the screen"):
        ground.check()


def test_a_command_that_is_left_running_is_found():
    marker = f"soak-test-{os.urandom(8).hex()}"
    with subprocess.Popen([marker, "60"], executable=shutil.which("sleep")) as command:
        while not checks.marked_processes(marker):
            assert command.poll() is None
        with pytest.raises(Violation, match=f"still running.*{command.pid}"):
            checks.check_no_commands(marker, patience=0)
    checks.check_no_commands(marker, patience=0)


def test_a_session_that_cannot_resume_is_found(ground):
    async def hold():
        repository = await Repository.open(ground.locations.database)
        lock = await repository.hold(ground.session)
        await repository.aclose()
        return lock

    lock = asyncio.run(hold())
    with pytest.raises(Violation, match="is open in another locac"):
        ground.check()
    lock.close()


def test_a_request_with_an_unanswered_call_is_found(ground):
    call = '[{"type": "tool_use", "id": "toolu_lost", "name": "undo", "input": {}}]'
    change(
        ground,
        f"UPDATE entries SET content = '{call}' WHERE seq = (SELECT max(seq) FROM entries WHERE kind = 'reply')",
    )
    with pytest.raises(Violation, match="strict server rejected"):
        ground.check()


def test_a_rollback_that_leaves_a_file_is_found(ground, monkeypatch):
    ground.chance.choice = lambda choices: choices[0]  # the first state, which has no file edited by hand
    monkeypatch.setattr(Restore, "_remove", lambda *_: None)
    with pytest.raises(Violation, match=r"After the rollback these files differ.*by hand\.bin"):
        ground.check()
