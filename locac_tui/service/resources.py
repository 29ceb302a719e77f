"""The resources shared by a project's sessions."""

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.domain.model import Provider
from locac_tui.domain.session import SessionInfo
from locac_tui.domain.updates import Subscribers
from locac_tui.store.journal import Journal
from locac_tui.store.repository import Repository
from locac_tui.workspace.workspace import Workspace


class Resources:
    def __init__(
        self, locations: Locations, settings: Settings, repository: Repository, provider: Provider | None
    ) -> None:
        self.locations = locations
        self.settings = settings
        self.repository = repository
        self.workspace = Workspace(locations, settings)
        self.subscribers = Subscribers()  # they hear every session
        self._provider = provider

    @property
    def provider(self) -> Provider:
        if self._provider is None:
            from locac_tui.provider.claude import ClaudeProvider

            self._provider = ClaudeProvider()
        return self._provider

    def journal(self, info: SessionInfo) -> Journal:
        journal = Journal(self.repository, info)
        journal.subscribers.subscribe(self.subscribers.publish)
        return journal

    async def close(self) -> None:
        try:
            if self._provider is not None:
                await self._provider.close()
        finally:
            await self.repository.aclose()
