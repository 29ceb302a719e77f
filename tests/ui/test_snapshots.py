"""How each screen looks. After a change that is meant, run these with --snapshot-update and look at the files."""

import time
import uuid
from datetime import UTC, date, datetime, timedelta
from itertools import count
from random import Random
from types import SimpleNamespace

import pytest
from pytest_textual_snapshot import SVGImageExtension

from locac_tui.core.usage import Usage
from locac_tui.ui.retest.proposals import ProposalsScreen
from tests.support.api import call, reply
from tests.support.app import on_screen
from tests.support.audits import sql_finding, tar_finding, upload_evidence
from tests.support.retests import outcome, retest, retesting

SMALL, LARGE = (80, 24), (120, 36)
PATCH = call("edit_file", path="unpack.py", old="extractall(folder)", new='extractall(folder, filter="data")')
ANSWER = "## Result\n\n**Two flaws**, both reachable from `app/views.py`. I did not examine authentication."


@pytest.fixture(autouse=True)
def same_everywhere(monkeypatch):
    ticks, sessions, snapshots = count(), Random(1), Random(2)

    class Clock(datetime):
        @classmethod
        def now(cls, zone=None):
            return (
                datetime(2026, 8, 10, 9, 41, tzinfo=UTC) + timedelta(milliseconds=next(ticks))
            ).astimezone(zone)

    async def available(sandbox):
        return ""

    ids = {**vars(uuid), "uuid4": lambda: uuid.UUID(int=sessions.getrandbits(128), version=4)}
    tokens = SimpleNamespace(token_hex=lambda size: snapshots.randbytes(size).hex())
    monkeypatch.setattr("locac_tui.core.clock.datetime", Clock)
    monkeypatch.setattr("locac_tui.agent.loop.date", SimpleNamespace(today=lambda: date(2026, 8, 10)))
    monkeypatch.setattr("locac_tui.store.repository.uuid", SimpleNamespace(**ids))
    monkeypatch.setattr("locac_tui.snapshots.repository.secrets", tokens)
    monkeypatch.setattr("locac_tui.sandbox.runner.Sandbox.unavailable", available)
    monkeypatch.setattr("locac_tui.ui.status.time", SimpleNamespace(monotonic=lambda: 0))
    time.tzset()


@pytest.fixture
def looks(snapshot, tmp_path):
    svg_snapshot = snapshot.use_extension(SVGImageExtension)

    async def check(ui, name, *wanted):
        await ui.see("", *wanted)
        await at_rest(ui)
        svg = await ui.picture()
        assert tmp_path.parent.name not in svg
        assert svg_snapshot(name=name) == svg

    return check


async def at_rest(ui):
    await ui.until(lambda: ui.main.info_bar.sandboxed and not ui.main._syncing)
    await ui.until(
        lambda: all(each.is_finished or each.group in ("jobs", "actions") for each in ui.app.workers)
    )


def said(*blocks):
    return reply(*blocks, usage=Usage(400, 2_000, 18_000, 600))


def plan(*statuses):
    steps = ("Map the entry points", "Trace the upload", "Check authentication")
    return call(
        "plan", steps=[{"text": text, "status": each} for text, each in zip(steps, statuses, strict=True)]
    )


async def audit(audits, **settings):
    live = await audits.new("auto", **settings)
    reads = [call("read_file", path="unpack.py"), call("grep", pattern="unpack"), call("list_files")]
    await audits.run(
        live,
        said("I will start with **the routes**.", plan("active", "pending", "pending"), *reads),
        said("`upload` hands an archive to `unpack`."),
        said("The other steps are still to do."),
        prompt="map the entry points",
    )
    verdict = call("set_verdict", finding="F1", verdict="confirmed", reason="No check lies on the way.")
    await audits.run(
        live,
        said("Both take input from the request.", tar_finding(), upload_evidence(), verdict, sql_finding()),
        said(PATCH),
        said(plan("done", "done", "pending")),
        said("Authentication is still to check."),
        said(ANSWER),
        prompt="trace the upload, and fix what you find",
    )
    return live


async def test_first_screen(audits, looks):
    async with on_screen(await audits.new("ask"), SMALL) as ui:
        await looks(ui, "welcome", "What should Claude audit")
        await ui.type("/co")
        await looks(ui, "palette", "/coverage")
        await ui.press("ctrl+c", "ctrl+p")
        await looks(ui, "commands", "1 of")
        await ui.press("escape", "f1")
        await looks(ui, "help", "Help")
        await ui.press("escape")
        for command in ("model", "mode", "skill"):
            await ui.enter(f"/{command}")
            await looks(ui, command, "Esc close", " of ")
            await ui.press("escape")
            await ui.settled()
        audits.api.script(said(PATCH), said("Left as it is."))
        await ui.enter("fix the unpacker")
        await looks(ui, "approval", "Change unpack.py?")


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["small", "large"])
async def test_audit(audits, looks, size):
    async with on_screen(await audit(audits), size) as ui:
        await looks(ui, "main", "Two flaws")
        for command, wanted in {
            "findings": "changed",
            "coverage": "A search hit",
            "rollback": "would change",
        }.items():
            await ui.enter(f"/{command}")
            await looks(ui, command, wanted)
            await ui.press("escape")
            await ui.settled()
        await ui.enter("/fork", "the fork starts here")
        await looks(ui, "fork", "The retry leaves behind")


async def test_branches(audits, looks):
    live = await audit(audits)
    async with on_screen(live, SMALL) as ui:
        await at_rest(ui)
        await ui.enter("/fork 7")
        await looks(ui, "files", "Take the files back")
        await ui.press("y", "enter")
        await ui.settled()
        await ui.run(
            audits.api,
            said(sql_finding()),
            *[said("One flaw: **SQL injection**.")] * 2,
            prompt="check the search",
        )
        for command, wanted in {
            "tree": "live session",
            "resume": "2 flaws",
            "compare": "Concluded",
        }.items():
            await ui.enter(f"/{command}")
            await looks(ui, command, wanted)
            await ui.press("escape")
            await ui.settled()
        await ui.enter("/export")
        await looks(ui, "export", "What you signed")
        await ui.press("escape")
        await ui.enter("/findings", "1 of 2")
        await ui.press("e")
        await looks(ui, "editor", "Edit V2")


async def test_light(audits, looks):
    async with on_screen(await audit(audits, theme="textual-light"), LARGE) as ui:
        await looks(ui, "main", "Two flaws")


async def test_no_colour(audits, looks, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with on_screen(await audit(audits), LARGE) as ui:
        await ui.enter("/findings")
        await looks(ui, "findings", "changed")


async def test_from_historia_to_a_retested_report(audits, target, looks):
    live = await audit(audits)
    async with on_screen(live, SMALL) as ui:
        await at_rest(ui)
        audits.api.script(said("Authentication is next."))
        await ui.enter("/historia", "Stopped at")
        await ui.until(lambda: not live.busy)
        await looks(ui, "historia", "Unjudged")
        await ui.press("escape")
        await ui.settled()
        await ui.enter("/report")
        await looks(ui, "cover", "Executive summary")
        await ui.press("escape")
        await ui.settled()
        audits.api.respond = retesting(V1=[outcome("fixed", "unpack.py", 'filter="data"')])
        await retest(audits, focus="V1")
        ui.app.push_screen(ProposalsScreen(live.project, live.triage))
        await looks(ui, "proposals", "proposed as fixed", "After: ")
