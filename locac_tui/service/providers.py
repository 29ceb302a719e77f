"""Keeps a session with the cloud that served it, until the auditor chooses another provider."""

from locac_tui.config.settings import PROVIDERS, Settings
from locac_tui.domain.errors import LocacError
from locac_tui.store.history import History


def cloud_of(settings: Settings) -> str | None:
    """What a run records. The default provider may be any server, so it is not named."""
    return None if settings.provider == Settings().provider else settings.provider


async def require_chosen_provider(history: History, settings: Settings) -> None:
    if cloud_of(settings) or "provider" in settings.sources:
        return
    if (run := await history.last_start()) and run.provider and run.provider != settings.provider:
        cloud = run.provider if run.provider in PROVIDERS else "NAME"  # an imported file can hold any text
        raise LocacError(
            f"This session last ran on {cloud.title() if cloud in PROVIDERS else 'another provider'}, "
            "and no provider is chosen now, so nothing was sent.\n"
            f"To stay there, start locac with LOCAC_PROVIDER={cloud}, or run: locac config set provider {cloud}\n"
            "To send the whole session to Anthropic's API or ANTHROPIC_BASE_URL, "
            f"use LOCAC_PROVIDER={settings.provider}."
        )
