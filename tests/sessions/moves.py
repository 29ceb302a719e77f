"""The auditor's moves between branches and snapshots, in the order in which the app makes them."""

import json
import os

from locac_tui.core.updates import Decision, Notice
from locac_tui.sessions.files import find_point
from tests.support.api import call
from tests.support.audits import entries


def write(path, content):
    return call("write_file", path=path, content=content)


def bash(command, **more):
    return call("bash", command=command, **more)


def on_disk(root):
    """Each file's bytes, by path."""
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def tip(live):
    return live.length - 1


def last_request(audits):
    return json.dumps(audits.api.requests[-1]["messages"], ensure_ascii=False)


def notices(audits):
    return "\n".join(update.text for update in audits.updates if isinstance(update, Notice))


async def notes(live, topic):
    return [entry for entry in await entries(live, "note") if entry.meta["topic"] == topic]


def answering(live, *decisions):
    """Have the auditor decide so, in turn. Returns the list of what they were asked."""
    asked, pending = [], list(decisions)

    async def approver(approval):
        asked.append(approval)
        decision = pending.pop(0)
        return decision() if callable(decision) else decision

    live.permissions.approver = approver
    return asked


YES, ALWAYS, NO = Decision(True), Decision(True, always=True), Decision(False)


def without_programs(monkeypatch, tmp_path, *kept):
    """Leave only these programs on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in kept:
        found = next(path for each in os.get_exec_path() if os.path.exists(path := f"{each}/{name}"))
        (folder / name).symlink_to(found)
    monkeypatch.setenv("PATH", str(folder))


async def roll_back(live, which="1"):
    return await live.files.roll_back(find_point(await live.files.rollback_points(), which))


async def fork(audits, old, seq, *, files=True):
    return await _arrive(audits, old, await old.project.fork(old.info, seq, old), files)


async def switch(audits, old, session, *, files=True):
    return await _arrive(audits, old, await old.project.switch(session, old), files)


async def _arrive(audits, old, move, files):
    new = audits.watch(old.project, move.session)
    if offer := await move.find_offer():
        await (new.files.accept if files else move.decline)(offer)
    return new
