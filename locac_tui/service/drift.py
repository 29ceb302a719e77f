"""Noticing that the files are no longer as a session last saw them."""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress
from typing import TYPE_CHECKING

from locac_tui.domain import log
from locac_tui.domain.errors import LocacError
from locac_tui.domain.log import Event
from locac_tui.domain.text import fence, listing, plural
from locac_tui.domain.updates import Notice
from locac_tui.service.timeline import files_known_to_model, last_files
from locac_tui.tools.changing import sendable
from locac_tui.workspace.snapshots.model import FileChange, Snapshot

if TYPE_CHECKING:
    from locac_tui.service.live import LiveSession


def present_files(live: "LiveSession") -> AbstractAsyncContextManager[Snapshot]:
    """A snapshot of the files as they are, which lasts only for the block."""
    return live.project.bench.look(live.progress)


async def differences(
    live: "LiveSession", known: Event | None, *, to_restore: bool = False
) -> list[FileChange]:
    """What has changed since `known`, or what restoring it would change. Nothing, if it is unavailable."""
    if known is None or not (snapshots := live.project.bench.snapshots).has(known.data["id"]):
        return []
    async with present_files(live) as now:
        pair = (now.id, known.data["id"]) if to_restore else (known.data["id"], now.id)
        return [] if now.tree == known.data["tree"] else await asyncio.to_thread(snapshots.changes, *pair)


async def record_files(live: "LiveSession", reason: str, label: str = "") -> Snapshot:
    snapshot = await live.project.bench.snapshot(live.progress)
    await live.journal.record("snapshot", id=snapshot.id, tree=snapshot.tree, reason=reason, label=label)
    return snapshot


def drift_in_words(changes: list[FileChange]) -> str:
    names = listing([change.path for change in changes], 5)
    files, them = plural(len(changes), "file has", "files have"), "it" if len(changes) == 1 else "them"
    return f"{files} changed since this session last saw {them}: {names}"


async def look_for_drift(live: "LiveSession") -> str:
    """What to tell the auditor on opening a session. It writes nothing."""
    with suppress(LocacError):  # the next change will say what is wrong with the snapshots
        if changes := await differences(live, await last_files(live.project.repository, live.session)):
            live.files_are_own = False
            return drift_in_words(changes)
    return ""


async def tell_of_drift(live: "LiveSession") -> None:
    """Before a run: the model must not trust what it read of files that have changed since."""
    try:
        known = await files_known_to_model(live.project.repository, live.session)
        if changes := await differences(live, known):
            await record_files(live, "seen")
            names = fence("files", sendable(live.project.bench.target, changes))
            text = (
                f"These files changed outside this session since it last saw them. Read them again.\n{names}"
            )
            await live.journal.post(log.note("files", drift_in_words(changes), text, warning=True))
    except LocacError as error:
        live.journal.emit(Notice(f"locac cannot tell whether the files have changed. {error}", "warning"))
    live.files_are_own = True
