"""The resources shared by a project's sessions."""

import shlex
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4
from weakref import WeakSet

from locac_tui.config.locations import Locations, log_folder
from locac_tui.config.settings import Settings
from locac_tui.core.clock import now
from locac_tui.core.errors import LocacError
from locac_tui.core.events import RunEnd
from locac_tui.core.model import Provider
from locac_tui.core.session import CUT_SHORT, SessionInfo
from locac_tui.core.updates import Notice, Progress, Recorded, Stored, Subscribers, Update
from locac_tui.store.journal import Journal
from locac_tui.store.repository import Repository
from locac_tui.store.waiting import StoreWait
from locac_tui.workspace.workspace import Workspace

if TYPE_CHECKING:
    from locac_tui.findings.register import Register


class Resources:
    def __init__(
        self, locations: Locations, settings: Settings, repository: Repository, provider: Provider | None
    ) -> None:
        self.locations = locations
        self.settings = settings
        self.repository = repository
        self.workspace = Workspace(locations, settings)
        self.subscribers = Subscribers()  # they hear every session
        self.wait = repository.database.wait = StoreWait(self._show_wait)  # of a write that is no session's
        self._copy: Path | None = None  # of a lost store
        self._copy_failure = ""
        self._provider = provider
        self._journals: WeakSet[Journal] = WeakSet()

    @property
    def unsaved(self) -> str:
        return " ".join(filter(None, [self._loss_in_words(), *self.repository.failed_writes()]))

    @property
    def provider(self) -> Provider:
        if self._provider is None:
            from locac_tui.provider.claude import ClaudeProvider

            self._provider = ClaudeProvider(self.settings)
        return self._provider

    @cached_property
    def register(self) -> "Register":
        from locac_tui.findings.register import Register

        return Register(self.repository, self.workspace.target, self.settings.auditor or "")

    def journal(self, info: SessionInfo) -> Journal:
        journal = Journal(self.repository, info)
        journal.subscribers.subscribe(self.subscribers.publish)
        warned = False

        def warn_of_loss(update: Update) -> None:
            """At the first write after the loss, and again at the first one after each run."""
            nonlocal warned
            if not warned and isinstance(update, Stored | Recorded) and (loss := self._loss_in_words()):
                warned = True
                journal.emit(Notice(loss, "warning"))
            if isinstance(update, Recorded) and isinstance(update.event, RunEnd):
                warned = warned and update.event.reason == CUT_SHORT  # a repair is part of the next run

        journal.subscribers.subscribe(warn_of_loss)
        self._journals.add(journal)
        return journal

    def stop_waiting(self) -> None:
        self.wait.stopped = self.wait.shown

    async def close(self) -> None:
        try:
            if self._provider is not None:
                await self._provider.close()
        finally:
            try:
                await self._copy_if_lost()
            finally:
                await self.repository.aclose()

    def _show_wait(self, text: str) -> None:
        self.wait.stopped &= bool(text)
        for journal in self._journals:
            journal.show_wait(text)
        if not self._journals:
            self.subscribers.publish(Progress(text))

    async def _copy_if_lost(self) -> None:
        """Closing a deleted file ends it, so this is the last chance."""
        if self.repository.database.lost and not (self._copy or self._copy_failure):
            try:
                copy = log_folder() / f"rescued-{now()[:10]}-{uuid4().hex[:8]}.db"
                await self.repository.database.copy_to(copy)
                self._copy = copy
            except LocacError as error:
                self._copy_failure = str(error)

    def _loss_in_words(self) -> str:
        if not self.repository.database.lost:
            return ""
        lost = f"The store {self.locations.database} was deleted, moved or replaced while it was open"
        if self._copy_failure:
            return f"{lost}, and its sessions could not be copied. {self._copy_failure}"
        if self._copy:
            places = f"--db {shlex.quote(str(self._copy))} --cwd {shlex.quote(str(self.locations.target))}"
            return (
                f"{lost}. locac copied its sessions, without their snapshots. "
                f"Give the same flags to `export` or `resume` as here: locac sessions {places}"
            )
        return (
            f"{lost}, so nothing is saved there any more. In the app, `/export jsonl` saves this session now. "
            "When locac ends, it copies all the sessions to a new database and names it."
        )
