"""Keeps a session with the cloud or the server that served it, until the auditor chooses another provider."""

import os

from locac_tui.config.settings import PROVIDERS, Settings
from locac_tui.core.errors import LocacError
from locac_tui.core.events import RunStart
from locac_tui.store.history import History

_OWN_SERVER = "server"


def provider_to_record(settings: Settings) -> str | None:
    """A server's address can hold a password, so a run records only that there was one."""
    if settings.provider != Settings().provider:
        return settings.provider
    if os.environ.get("ANTHROPIC_BASE_URL"):
        return _OWN_SERVER
    return None


async def require_chosen_provider(history: History, settings: Settings) -> None:
    if settings.provider != Settings().provider or "provider" in settings.sources:
        return
    run = await history.last_start()
    if run is None or run.provider in (None, "", settings.provider, provider_to_record(settings)):
        return
    where, way_back = _where_it_ran(run)
    raise LocacError(
        f"This session last ran on {where}, and no provider is chosen now, so nothing was sent.\n"
        f"To stay there, {way_back}\n"
        "To send the whole session to Anthropic's API or ANTHROPIC_BASE_URL, "
        f"use LOCAC_PROVIDER={settings.provider}."
    )


def _where_it_ran(run: RunStart) -> tuple[str, str]:
    """The place in words, and the way back to it. An imported file can name any provider."""
    if run.provider == _OWN_SERVER:
        return "a server of your own", "set ANTHROPIC_BASE_URL again."
    if run.provider in PROVIDERS:
        where = run.provider.title()
        name = run.provider
    else:
        where = "another provider"
        name = "NAME"
    return where, f"start locac with LOCAC_PROVIDER={name}, or run: locac config set provider {name}"
