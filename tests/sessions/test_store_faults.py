import asyncio
import shlex
import shutil
import signal
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from locac_tui.config.locations import Locations
from locac_tui.core.errors import LocacError
from locac_tui.core.updates import WAITING_FOR_STORE, Notice, Progress
from tests.support.api import reply
from tests.support.audits import entries, tar_finding, until
from tests.support.small_disk import can_mount, fill, move_to_small_disk


def replace_with_another(database):
    with closing(sqlite3.connect(other := database.with_name("other.db"))) as connection:
        connection.execute("CREATE TABLE mine (x)")
    other.replace(database)


LOSSES = {
    "file deleted": lambda database: database.unlink(),
    "log deleted": lambda database: database.with_name("sessions.db-wal").unlink(),
    "folder deleted": lambda database: shutil.rmtree(database.parent),
    "folder moved": lambda database: database.parent.rename(database.parent.with_name("moved")),
    "replaced": replace_with_another,
}


@pytest.mark.parametrize("loss", LOSSES)
async def test_a_lost_store_is_told_of_and_can_still_be_exported(audits, locac, tmp_path, loss):
    live = await audits.new()
    project, database = live.project, live.project.locations.database
    await audits.calls(live, tar_finding())
    assert project.unsaved == ""
    LOSSES[loss](database)
    assert "/export jsonl" in project.unsaved
    await audits.run(live, "Said after the loss.")
    assert [each.level for each in audits.updates if isinstance(each, Notice) and "/export" in each.text] == [
        "warning"
    ]
    for format, words in [("jsonl", "Said after the loss."), ("md", "Tar member"), ("sarif", "Tar member")]:
        await live.export_to(format, tmp_path / "out")
        assert words in (tmp_path / "out").read_text()
    assert len(await project.past_prompts()) == 2
    await project.aclose()
    flags = shlex.split(project.unsaved.partition("locac sessions ")[2])
    assert "Said after the loss." in locac("export", live.info.id, *flags).stdout
    if loss == "replaced":
        with closing(sqlite3.connect(database)) as connection:
            assert connection.execute("SELECT name FROM sqlite_master").fetchall() == [("mine",)]


async def test_a_new_store_in_the_place_of_a_deleted_one_shares_nothing_with_it(audits, api, locac):
    live = await audits.new()
    await audits.run(live, "First.")
    live.project.locations.database.unlink()
    api.script(reply(tar_finding()), "Elsewhere.")
    assert (await asyncio.to_thread(locac, "audit again")).returncode == 0
    await audits.run(live, "Second.")
    assert [entry.text for entry in await entries(live, "reply")] == ["First.", "Second."]
    await live.project.aclose()
    [session] = locac.session_ids()
    assert "Elsewhere." in locac("export", session).stdout


def test_a_plain_run_whose_store_is_deleted_says_so_and_fails(api, locac, target):
    def delete_and_answer(_):
        shutil.rmtree(Locations.find(str(target)).project, ignore_errors=True)
        return reply("Paid for.")

    api.respond = delete_and_answer
    done = locac("audit")
    last = done.stderr.splitlines()[-1]
    assert done.returncode == 1 and "was deleted" in last and "go on with" not in done.stderr
    assert "audit" in locac(*shlex.split(last.rpartition("locac ")[2])).stdout


@pytest.fixture
def rival(api, target, monkeypatch):
    """Another program, which locks the store while the model writes its first reply."""
    monkeypatch.setattr("locac_tui.store.waiting.QUIET_SECONDS", 0.05)
    monkeypatch.setattr("locac_tui.store.waiting.GRACE_SECONDS", 0.05)
    held = []

    def lock_and_answer(_):
        if held:
            return reply("Later.")
        held.append(sqlite3.connect(Locations.find(str(target)).database, check_same_thread=False))
        held[0].execute("BEGIN IMMEDIATE")
        return reply("Paid for.")

    api.respond = lock_and_answer
    yield held
    held[0].close()


def progress(audits):
    return [update.text for update in audits.updates if isinstance(update, Progress)]


async def test_a_wait_for_the_store_is_shown_and_the_run_goes_on_after_it(audits, rival):
    live = await audits.new()
    await live.send("audit")
    await until(lambda: WAITING_FOR_STORE in progress(audits))
    rival[0].rollback()
    await live.wait()
    assert (await entries(live, "reply"))[0].text == "Paid for."
    assert (progress(audits)[-1], live.project.unsaved) == ("", "")


@pytest.mark.parametrize("restart", [False, True])
async def test_esc_ends_the_wait_and_the_paid_reply_is_stored_later(audits, rival, restart):
    live = await audits.new()
    await live.send("audit")
    await until(lambda: WAITING_FOR_STORE in progress(audits))
    live.stop()
    assert (await live.wait()).status == "interrupted"
    assert not live.busy and "kept aside" in live.project.unsaved
    if restart:
        await live.close()
    rival[0].rollback()
    live = await audits.reopen(live) if restart else live
    await live.send("go on")
    await live.wait()
    assert [entry.text for entry in await entries(live, "reply")][:2] == ["Paid for.", "Later."]
    assert live.project.unsaved == ""


async def test_esc_ends_the_wait_of_a_prompt_and_of_a_fork(audits, rival):
    live = await audits.new()
    await live.send("audit")
    await until(lambda: rival and rival[0].in_transaction)
    rival[0].rollback()
    await live.wait()
    rival[0].execute("BEGIN IMMEDIATE")
    for write in (partial(live.send, "more"), partial(live.project.fork, live.info, 0)):
        task = asyncio.create_task(write())
        await until(lambda: live.busy)
        live.stop()
        with pytest.raises(LocacError, match="Stopped waiting"):
            await task
        assert not live.busy


def test_a_reply_that_waits_for_the_store_survives_ctrl_c(locac, rival):
    with locac.start("audit") as process:
        assert any(WAITING_FOR_STORE in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == 130 and "kept aside" in said and "go on with" not in said
    rival[0].rollback()
    locac("-c", "go on")
    assert "Paid for." in locac("export", *locac.session_ids()).stdout


@pytest.mark.parametrize("killed", [False, True])
def test_reading_works_while_the_disk_is_full(api, locac, target, tmp_path, killed):
    if not can_mount():
        pytest.skip("mounting a tmpfs is refused")
    places = Locations.find(str(target))
    api.script("Nothing yet.", reply(tar_finding()), "Done.")
    locac("audit")
    with closing(sqlite3.connect(places.database)) as other:
        if killed:  # an open connection keeps the last run in the log, as a kill does
            other.execute("SELECT 1 FROM sessions").fetchall()
        locac("-c", "go on")
        [session] = locac.session_ids()

        def on_a_full_disk():
            move_to_small_disk(places.home)
            places.database.with_name("sessions.db-shm").unlink(missing_ok=True)
            fill(places.home)

        full = partial(locac, preexec_fn=on_a_full_disk)
        assert session in full("sessions").stdout
        for format in ("jsonl", "md", "sarif"):
            done = full("export", session, "-o", out := tmp_path / f"out.{format}")
            assert done.returncode == 0 and "Tar member" in out.read_text(), done.stderr
        assert "Free some disk space" in full("sessions", "rename", session, "x").stderr


def test_the_app_shows_the_wait_and_exports_from_a_deleted_store(locac, target, rival, tmp_path):
    with locac.terminal("audit", size=(200, 40)) as terminal:
        terminal.wait_for("waiting for the store")
        terminal.press("escape")
        terminal.wait_for("Stopped waiting")
        rival[0].rollback()
        shutil.rmtree(Locations.find(str(target)).project)
        terminal.type("go on")
        terminal.press("enter")
        terminal.wait_for("/export jsonl")
        terminal.wait_for("Later.")
        terminal.type(f"/export jsonl {tmp_path}/kept.jsonl")
        terminal.press("enter")
        terminal.wait_for("Wrote")
    assert "Paid for." in (tmp_path / "kept.jsonl").read_text()
