from collections.abc import AsyncIterator

from locac_tui.config.locations import Locations, settings_file
from locac_tui.config.settings import Settings
from locac_tui.core.errors import LocacError
from locac_tui.selftest import audit, confinement, live, storage
from locac_tui.selftest.check import Check, attempt
from locac_tui.service.invocation import Invocation
from locac_tui.workspace.workspace import Workspace


async def run_checks(invocation: Invocation) -> AsyncIterator[Check]:
    locations = Locations.find(invocation.cwd, invocation.db)
    try:
        settings = invocation.load_settings()
    except LocacError as error:
        settings = Settings()
        valid = False
        yield Check("settings", "FAIL", f"{error}\nThe other checks use the defaults.")
    else:
        valid = True
        file = settings_file()
        yield Check("settings", "ok", f"{file} is valid" if file.exists() else "valid, with no settings file")
    workspace = Workspace(locations, settings)

    yield await attempt("store", storage.try_store(locations))
    yield await attempt("project's store", storage.try_project_store(locations))
    yield await attempt("git", storage.try_snapshots())
    yield (sandbox := await attempt("sandbox", confinement.try_sandbox(workspace)))
    if sandbox.status == "ok":
        for guard in confinement.GUARDS:
            yield await attempt(guard.name, confinement.try_guard(guard, settings))
        yield await attempt("this target", confinement.try_own_target(workspace))
    yield await attempt("search", audit.try_search())
    yield await attempt("ripgrep", audit.try_ripgrep(workspace))
    yield await attempt("skills", audit.try_skills())
    yield await attempt("scripted audit", audit.try_audit())
    yield await attempt("credential", audit.try_credential(settings))
    if invocation.live and not valid:
        yield Check(
            "live request", "FAIL", "Nothing was sent, since the settings name the model. Mend them first."
        )
    elif invocation.live:
        async for check in live.live_checks(settings):
            yield check
