"""A store that is overwritten in place, or left behind when its target moves."""

import re
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from locac_tui.config.locations import Locations
from locac_tui.store import standby
from locac_tui.store.database import Database
from tests.support.api import call, reply


@pytest.fixture
def database(target):
    return Locations.find(str(target)).database


def copying(source, destination):
    """A turn of the model, during which another process copies a file."""

    def turn(_):
        subprocess.run(["cp", source, destination], check=True)
        return reply(call("grep", pattern="extractall"))

    return turn


def test_a_store_that_is_overwritten_during_a_run_is_rescued(cli, api, session, database, tmp_path):
    backup = shutil.copy(database, tmp_path / "backup.db")
    api.script("Said since the backup. " * 2_000)
    assert cli("second").code == 0
    api.script(reply(call("list_files")), copying(backup, database), "Paid for.")
    ended = cli("third")
    assert ended.code == 1
    assert database.read_bytes() == backup.read_bytes()
    assert len(cli("sessions").out.splitlines()) == 1

    flags = shlex.split(re.findall("locac sessions (--db.*)", ended.err)[-1])
    third, second, first = [line.split()[0] for line in cli("sessions", *flags).out.splitlines()]
    assert first == session
    assert "Said since the backup." in cli("export", second, *flags).out
    assert "Paid for." in cli("export", third, *flags).out
    with closing(sqlite3.connect(flags[1])) as rescued:
        assert rescued.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_store_too_large_for_a_standby_is_still_not_written_over(
    cli, api, session, database, tmp_path, monkeypatch
):
    monkeypatch.setattr(standby, "MAX_STANDBY_BYTES", 0)
    backup = shutil.copy(database, tmp_path / "backup.db")
    api.script(copying(backup, database))
    ended = cli("second")
    assert ended.code == 1 and "was overwritten while it was open" in ended.err
    assert database.read_bytes() == backup.read_bytes()


async def test_checkpoints_raise_no_alarm_and_the_standby_follows_them(tmp_path):
    path = tmp_path / "sessions.db"
    ours = await Database.open(path)
    theirs = await Database.open(path)
    try:
        async with ours.transaction() as connection:
            await connection.execute("CREATE TABLE filler (x)")
        for writer in [theirs, ours] * 6:
            async with writer.transaction() as connection:
                await connection.execute("INSERT INTO filler VALUES (zeroblob(1500000))")
            assert not ours.lost and not theirs.lost
        assert path.stat().st_size > 10_000_000
        subprocess.run(["cp", __file__, path], check=True)
        for each in (ours, theirs):
            assert await each.read("SELECT count(*), sum(length(x)) FROM filler") == [(12, 18_000_000)]
            assert each.lost
    finally:
        await ours.close()
        await theirs.close()


def test_no_lock_file_is_left_behind(cli, api, session, database):
    locks = database.with_name("sessions.db-locks")
    assert list(locks.iterdir()) == []
    (locks / ("0" * 32)).touch()
    (locks / "reply.kept").touch()
    cli("sessions")
    assert [path.name for path in locks.iterdir()] == ["reply.kept"]


def test_after_a_rename_each_command_names_the_old_store_and_no_gate_passes(cli, api, session, target):
    renamed = target.rename(target.with_name("renamed"))
    for number in range(20):
        (renamed / f"new{number}.py").touch()
    api.script("Done.")
    assert cli("audit").code == 0
    for command in ("findings", "sessions"):
        assert f"it was made for {target}, which is gone" in cli(command).err
    gate = cli("audit", "--fail-on", "high")
    assert gate.code == 1 and "cannot pass without the earlier store" in gate.err

    subprocess.run(re.search("another project's: (.*)", gate.err)[1], shell=True, check=True)
    assert "earlier store" not in cli("sessions").err
