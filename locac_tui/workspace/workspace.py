"""The target's files, their snapshots and the sandbox, each set up on first use."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from locac_tui.config.locations import Locations, absolute, log_folder, settings_folder
from locac_tui.config.settings import Settings
from locac_tui.domain.errors import LocacError
from locac_tui.domain.stopper import Stopper

if TYPE_CHECKING:
    from locac_tui.domain.snapshots import Snapshot
    from locac_tui.sandbox.runner import Sandbox
    from locac_tui.workspace.snapshots.repository import Snapshots
    from locac_tui.workspace.target import Target

_QUIET_SECONDS = 0.4  # a quicker snapshot shows no progress


class Workspace:
    def __init__(self, locations: Locations, settings: Settings) -> None:
        self.locations = locations
        self.settings = settings
        self.named_as_skipped: set[str] = set()  # the auditor hears of each such path once

    @cached_property
    def target(self) -> "Target":
        from locac_tui.workspace.target import Target

        places, settings = self.locations, self.settings
        return Target(places.target, skip=settings.skip, exclude=settings.exclude, never=places.store_paths)

    @cached_property
    def snapshots(self) -> "Snapshots":
        from locac_tui.workspace.snapshots.repository import Snapshots

        places = self.locations
        return Snapshots(places.project, places.target, skip=self.settings.skip, never=places.store_paths)

    @cached_property
    def sandbox(self) -> "Sandbox":
        from locac_tui.sandbox.runner import Sandbox

        places = self.locations
        private = [Path.home(), places.home, places.database, settings_folder(), log_folder()]
        return Sandbox(
            places.target, private=private, toolchains=list(map(absolute, self.settings.toolchains))
        )

    async def snapshot(self, report: Callable[[str], None], stopper: Stopper | None = None) -> "Snapshot":
        """Take one off the event loop. `report` hears of slow progress, and then "" at the end."""
        loop, due, shown = asyncio.get_running_loop(), time.monotonic() + _QUIET_SECONDS, False

        def progress(files: int) -> None:
            nonlocal due, shown
            if stopper is not None:
                stopper.check()
            if time.monotonic() >= due:
                due, shown = time.monotonic() + _QUIET_SECONDS, True
                loop.call_soon_threadsafe(report, f"taking a snapshot: {files:,} files")

        try:
            return await asyncio.to_thread(self.snapshots.take, progress)
        finally:
            if shown:
                report("")

    @asynccontextmanager
    async def look(
        self, report: Callable[[str], None], stopper: Stopper | None = None
    ) -> AsyncIterator["Snapshot"]:
        """A snapshot of the files as they are, which lasts only for the block."""
        snapshot = await self.snapshot(report, stopper)
        try:
            yield snapshot
        finally:
            with suppress(LocacError):
                await asyncio.to_thread(self.snapshots.forget, snapshot.id)
