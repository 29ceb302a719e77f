"""A target with its store: the start of every use case."""

import asyncio
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.domain.errors import LocacError
from locac_tui.domain.session import START, SessionInfo
from locac_tui.domain.text import flatten, one_line
from locac_tui.store.repository import Repository

if TYPE_CHECKING:
    from locac_tui.domain.model import Provider
    from locac_tui.workspace.workspace import Workspace

MAX_TITLE = 200


class Project:
    """Listing sessions must be quick, so what only a run needs is imported on first use."""

    def __init__(
        self,
        locations: Locations,
        settings: Settings,
        repository: Repository,
        provider: "Provider | None" = None,
    ) -> None:
        self.locations = locations
        self.settings = settings
        self.repository = repository
        self._provider = provider

    @classmethod
    async def open(
        cls, locations: Locations, settings: Settings, provider: "Provider | None" = None
    ) -> "Project":
        return cls(locations, settings, await Repository.open(locations.database), provider)

    async def aclose(self) -> None:
        try:
            if self._provider is not None:
                await self._provider.close()
        finally:
            await self.repository.close()

    @property
    def provider(self) -> "Provider":
        if self._provider is None:
            from locac_tui.provider.claude import ClaudeProvider

            self._provider = ClaudeProvider()
        return self._provider

    @cached_property
    def bench(self) -> "Workspace":
        from locac_tui.workspace.workspace import Workspace

        return Workspace(self.locations, self.settings)

    async def latest(self) -> SessionInfo:
        """What `-c` continues. A challenge is never it."""
        for session in await self.repository.sessions(1, challenges=False):
            return session
        raise LocacError(
            f'There is no session to continue in {self.locations.target}. Start one: locac "<prompt>"'
        )

    async def rename(self, session: SessionInfo, title: str) -> str:
        title = checked_title(title)
        async with self.repository.writing() as writer:
            await writer.rename(session.id, title)
        return title

    async def delete(self, session: SessionInfo) -> None:
        """Remove a leaf, its challenges, and the snapshots that only it used."""
        if unused := await self.repository.delete(session):
            with suppress(LocacError):  # the session is gone; what git cannot free now only takes space
                await asyncio.to_thread(self.bench.snapshots.drop, unused)


def checked_title(title: str) -> str:
    title = flatten(title)
    if len(title) > 1 and title[0] == title[-1] and title[0] in "'\"" and title[0] not in title[1:-1]:
        title = title[1:-1]
    if not title.strip():
        raise LocacError("A title cannot be blank. Give a few words.")
    if len(title) > MAX_TITLE:
        raise LocacError(f"A title can have at most {MAX_TITLE} characters; this one has {len(title):,}.")
    return title.strip()


def parse_step(text: str, length: int) -> int:
    """A seq as a person types it: `12`, `@12` or `start`."""
    word = text.strip().removeprefix("@").lower()
    if word == "start":
        return START
    if word.isascii() and word.isdigit() and len(word) < 12 and int(word) < length:
        return int(word)
    valid = f"a seq from 0 to {length - 1}, or `start`" if length else "`start`, since the session is empty"
    raise LocacError(f"There is no step `{one_line(text, 40)}`. Give {valid}.")
