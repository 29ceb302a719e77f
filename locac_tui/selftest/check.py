"""The result of a check, and shared helpers."""

import tempfile
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from msgspec import Struct

from locac_tui.config.locations import Locations, absolute
from locac_tui.config.settings import Settings
from locac_tui.core.errors import LocacError, reason_of
from locac_tui.workspace.workspace import Workspace


class Check(Struct, frozen=True):
    name: str
    status: Literal["ok", "warn", "FAIL"]
    detail: str  # what was shown to work, or else the cause and the fix


class Lacking(LocacError):
    """An optional feature is missing, which is only a warning."""


async def attempt(name: str, trial: Awaitable[str]) -> Check:
    """Run one trial, catching any error so that the others still run."""
    try:
        return Check(name, "ok", await trial)
    except Lacking as error:
        return Check(name, "warn", str(error))
    except LocacError as error:
        return Check(name, "FAIL", str(error))
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        return Check(name, "FAIL", f"{reason_of(error)}{place}. Check the free space and TMPDIR.")
    except Exception as error:
        fault = f"{type(error).__name__}: {reason_of(error)}"
        return Check(
            name, "FAIL", f"A fault in locac ({fault}). Reinstall it; if that does not help, report this."
        )


@contextmanager
def scratch(within: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(
        prefix=".locac-selftest-", dir=within, ignore_cleanup_errors=True
    ) as name:
        yield absolute(name)


@contextmanager
def scratch_workspace(settings: Settings) -> Iterator[Workspace]:
    """An empty target with a store of its own, set up as for an audit."""
    with scratch() as folder:
        (folder / "target").mkdir()
        yield Workspace(Locations.find(str(folder / "target"), home=folder / "store"), settings)
