"""Trials of the store, its search index and the snapshots."""

import asyncio
import os
import shutil
from contextlib import ExitStack, aclosing
from pathlib import Path

from locac_tui.agent.historia import look_up
from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.core import log
from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.model import SCRIPTED_MODEL
from locac_tui.core.session import SessionInfo
from locac_tui.core.text import listing, one_line
from locac_tui.selftest.check import scratch, scratch_workspace
from locac_tui.service.project import Project
from locac_tui.store.errors import StoreError
from locac_tui.store.repository import Repository, new_id

_PROMPT = "extracting naïve archives"
# With default settings, git would change or omit each of these.
_FILES = {
    "crlf.txt": b"one\r\ntwo\n",
    "binary": bytes(range(256)),
    ".gitattributes": b"* text=auto eol=lf\n",
    ".gitignore": b"ignored\n",
    "ignored": b"still kept",
    "deep/run.sh": b"#!/bin/sh\n",
}


async def try_store(locations: Locations) -> str:
    """Test on the real store's file system, since locks and WAL depend on it."""
    projects = locations.project.parent
    nearest = next(folder for folder in (projects, *projects.parents) if os.path.lexists(folder))
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(scratch(nearest))
        except OSError as error:
            raise LocacError(
                f"Cannot write in {nearest}: {reason_of(error)}. Set LOCAC_HOME to a folder you can write to."
            ) from None
        try:
            await _write_and_search(Locations.find(str(folder), home=folder))
        except StoreError as error:
            raise LocacError(
                f"{error} locac needs a Python whose SQLite has FTS5, and LOCAC_HOME on a local disk."
            ) from None
    return f"written, reopened and searched with FTS5, on the disk of {locations.home}"


async def try_project_store(locations: Locations) -> str:
    if not os.path.lexists(locations.database):
        return f"none yet for {locations.target}"
    async with aclosing(await Project.open(locations, Settings())) as project:
        if problems := await project.integrity():
            raise LocacError(
                f"{locations.database} is damaged: {one_line(problems[0])}. Restore it from a backup, or "
                "salvage it with `sqlite3 FILE .recover`."
            )
    return f"{locations.database} is intact"


async def try_snapshots() -> str:
    return await asyncio.to_thread(_restore_exactly)


async def _write_and_search(locations: Locations) -> None:
    session = SessionInfo(new_id(), "selftest", SCRIPTED_MODEL, locations.target_name)
    async with (
        aclosing(await Repository.open(locations.database)) as repository,
        repository.writing() as writer,
    ):
        await writer.create(session)
        await writer.append(session.id, [log.prompt(_PROMPT)])
    async with aclosing(await Repository.open(locations.database)) as repository:
        if (await (await repository.history(session.id)).entry(0)).text != _PROMPT:
            raise StoreError("What was stored did not come back.")
        if not (await look_up(repository, "extracted archive")).hits:
            raise StoreError("The search did not find what was stored.")


def _restore_exactly() -> str:
    with scratch_workspace(Settings()) as workspace:
        target = workspace.locations.target
        snapshots = workspace.snapshots
        for folder in ("deep", "empty"):
            (target / folder).mkdir()
        for name, content in _FILES.items():
            (target / name).write_bytes(content)
        (target / "deep/run.sh").chmod(0o750)
        (target / "link").symlink_to("binary")
        before = _contents(target)
        first = snapshots.take()
        for folder in ("deep", "empty"):
            shutil.rmtree(target / folder)
        for name in ("crlf.txt", "binary", "ignored", "added"):
            (target / name).write_bytes(b"changed\n")
        (target / "link").unlink()
        snapshots.restore(first.id, snapshots.take().id)
        if wrong := sorted({name for name, *_ in before ^ _contents(target)}):
            raise LocacError(
                f"A restore did not bring back {listing(wrong)} exactly, so do not rely on /rollback. "
                "Install git 2.29 or later, and set TMPDIR to a local disk."
            )
    return "a snapshot restored bytes, modes, links and folders exactly"


def _contents(target: Path) -> set[tuple[str, int, bytes]]:
    def content(path: Path) -> bytes:
        if path.is_symlink():
            return bytes(path.readlink())
        return path.read_bytes() if path.is_file() else b""

    return {
        (str(path.relative_to(target)), path.lstat().st_mode, content(path)) for path in target.rglob("*")
    }
