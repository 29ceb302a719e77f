"""The working tree: the target's files, their snapshots, the sandbox, and the leases that keep writers apart."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from locac_tui.config.exclude_setting import ExcludeSetting
from locac_tui.config.locations import Locations, absolute, log_folder, settings_folder
from locac_tui.config.settings import Settings
from locac_tui.core.errors import LocacError
from locac_tui.core.events import SnapshotEvent
from locac_tui.core.facts import Change
from locac_tui.core.snapshots import FileChange, Snapshot
from locac_tui.core.stopper import Stopped, Stopper
from locac_tui.system.locks import FileLock

if TYPE_CHECKING:
    from locac_tui.sandbox.runner import Sandbox
    from locac_tui.snapshots.repository import Snapshots
    from locac_tui.target.target import Target
    from locac_tui.workspace.guards import Irreplaceable
    from locac_tui.workspace.output_masks import OutputMask
    from locac_tui.workspace.scratch_folder import ScratchFolder

_QUIET_SECONDS = 0.4  # a quicker snapshot shows no progress


_PATIENCE = 3_600.0  # seconds; longer than any command may run


class ChangeLog(Protocol):
    """What is needed of a `History`, which this layer cannot import."""

    async def facts(self, kind: type[Change], start: int = 0) -> Sequence[tuple[int, Change]]: ...

    async def snapshots(self) -> Sequence[SnapshotEvent]: ...


class Workspace:
    """Its parts are imported on first use, which keeps them off the launch path."""

    def __init__(self, locations: Locations, settings: Settings) -> None:
        self.locations = locations
        self.settings = settings
        self._exclude = ExcludeSetting(settings)
        self.named_as_skipped: set[str] = set()  # the auditor hears of each such path once

    @cached_property
    def target(self) -> "Target":
        from locac_tui.target.target import Target

        places = self.locations
        settings = self.settings
        target = Target(
            places.target,
            skip=settings.skip,
            exclude=self._exclude,
            never=places.store_paths,
            encoding=settings.encoding,
        )
        if settings.toolchains:
            from locac_tui.target.toolchains import toolchains_of

            target.toolchains = toolchains_of(target, self.sandbox.readable_toolchains())
        return target

    @cached_property
    def snapshots(self) -> "Snapshots":
        from locac_tui.snapshots.repository import Snapshots

        places = self.locations
        return Snapshots(places.project, places.target, skip=self.settings.skip, never=places.store_paths)

    @cached_property
    def sandbox(self) -> "Sandbox":
        from locac_tui.git.head import head_commit
        from locac_tui.sandbox.runner import Sandbox

        places = self.locations
        private = [Path.home(), places.home, places.database, settings_folder(), log_folder()]
        # Links stay unresolved, so that the sandbox can tell one that the target controls.
        toolchains = [Path(os.path.expanduser(path)) for path in self.settings.toolchains]
        return Sandbox(
            places.target,
            private=private,
            toolchains=toolchains,
            folder=places.project / "sandbox",
            memory=self.settings.command_memory,
            head=lambda: head_commit(places.target),
        )

    @cached_property
    def irreplaceable(self) -> "Irreplaceable":
        from locac_tui.workspace.guards import Irreplaceable

        return Irreplaceable(self.locations.target)

    @cached_property
    def output_mask(self) -> "OutputMask":
        from locac_tui.workspace.output_masks import OutputMask

        return OutputMask(self.target)

    def scratch(self, session: str) -> "ScratchFolder":
        from locac_tui.workspace.scratch_folder import ScratchFolder

        return ScratchFolder(self.locations, session)

    @asynccontextmanager
    async def change_lease(self, report: Callable[[str], None], stopper: Stopper) -> AsyncIterator[None]:
        """Hold it from the snapshot before a change to the one after, so that no other change falls between."""
        with closing(FileLock(self.locations.project / "change.lock")) as lock:
            if not await _acquired(lock.acquire(patience=0)):
                report("waiting for another session's change")
                try:
                    if not await _acquired(stopper.guard(lock.acquire(patience=_PATIENCE))):
                        raise LocacError(
                            "Another session has been changing the files for an hour. Try again later."
                        )
                finally:
                    report("")
            yield

    @asynccontextmanager
    async def run_lease(self, stopper: Stopper) -> AsyncIterator[None]:
        """Runs share it, in every process and database of the target. It waits for a restore to end."""
        with closing(self._runs_lock()) as lock:
            with suppress(Stopped):  # the run sees the stop too, and ends as interrupted
                await _acquired(stopper.guard(lock.acquire(shared=True, patience=_PATIENCE)))
            yield

    @asynccontextmanager
    async def restore_lease(self) -> AsyncIterator[None]:
        with closing(self._runs_lock()) as lock:
            if not await _acquired(lock.acquire()):
                raise LocacError(
                    "Another session is in the middle of a run on this target. Restore when it has ended."
                )
            yield

    def _runs_lock(self) -> FileLock:
        return FileLock(self.locations.project / "runs.lock")

    def keep_export(self, path: Path) -> str:
        """Record a file that was just exported, if it is in the target. Returns a warning if that failed."""
        place = absolute(path.parent) / path.name
        target = self.locations.target
        try:
            if place.is_relative_to(target):
                self.snapshots.keep_report(os.fsencode(place.relative_to(target)))
        except (OSError, LocacError):
            return (
                f"{path} is written, but could not be recorded in {self.locations.project}. "
                "Move it out of the target, or it counts as code and a rollback may delete it."
            )
        return ""

    def exports(self) -> set[str]:
        """The files in the target that are still as locac exported them."""
        with suppress(LocacError):
            return self.snapshots.reports()
        return set()

    async def changes(self, old_id: str, new_id: str, *, lost_reports: bool = False) -> list[FileChange]:
        return await asyncio.to_thread(self.snapshots.changes, old_id, new_id, lost_reports=lost_reports)

    async def restore_changes(self, to_id: str, current_id: str) -> list[FileChange]:
        return await asyncio.to_thread(self.snapshots.restore_changes, to_id, current_id)

    async def changed_files(self, history: "ChangeLog", start: int = 0) -> list[str]:
        """The files that the agent changed from the seq `start` on, and that are still changed."""
        if not (made := await history.facts(Change, start)):
            return []
        return await asyncio.to_thread(self.snapshots.net_changes, made, await history.snapshots())

    async def snapshot(self, report: Callable[[str], None], stopper: Stopper | None = None) -> Snapshot:
        """Take one off the event loop. `report` hears of slow progress, and then "" at the end."""
        loop = asyncio.get_running_loop()
        due = time.monotonic() + _QUIET_SECONDS
        shown = False

        def progress(files: int) -> None:
            nonlocal due, shown
            if stopper is not None:
                stopper.check()
            if time.monotonic() >= due:
                due = time.monotonic() + _QUIET_SECONDS
                shown = True
                loop.call_soon_threadsafe(report, f"taking a snapshot: {files:,} files")

        try:
            return await asyncio.to_thread(self.snapshots.take, progress)
        finally:
            if shown:
                report("")

    @asynccontextmanager
    async def look(
        self, report: Callable[[str], None], stopper: Stopper | None = None
    ) -> AsyncIterator[Snapshot]:
        """A snapshot of the files as they are, which lasts only for the block."""
        snapshot = await self.snapshot(report, stopper)
        try:
            yield snapshot
        finally:
            with suppress(LocacError):
                await asyncio.to_thread(self.snapshots.forget, snapshot.id)


async def _acquired(attempt: Awaitable[bool]) -> bool:
    """Where no lock file can be made, no snapshot can either, and that failure is the one to report."""
    try:
        return await attempt
    except (OSError, LocacError):
        return True
