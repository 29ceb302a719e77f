"""Sandbox trials. Each touches only a file, variable or listener that it made itself."""

import asyncio
import os
import secrets
import shlex
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from msgspec import Struct

from locac_tui.config.settings import Settings
from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.text import listing, one_line
from locac_tui.selftest.check import Lacking, scratch, scratch_workspace
from locac_tui.system.folders import make_private
from locac_tui.workspace.guards import unseen_paths
from locac_tui.workspace.workspace import Workspace

_SECONDS = 20
_EXCLUDED = "excluded.env"


class Guard(Struct, frozen=True):
    name: str
    act: str  # what a command must not be able to do
    bait: Callable[[Workspace, ExitStack], str]  # sets it up, and gives the command that does it
    only_in_sandbox: bool = True  # false if unconfined commands are blocked too


async def try_sandbox(real: Workspace) -> str:
    with _guarded_workspace(real.settings) as workspace:
        if problem := await workspace.sandbox.unavailable():
            raise Lacking(f"{problem} Until then, each command needs your approval and runs unconfined.")
        if refusal := workspace.sandbox.refusal():
            raise LocacError(refusal)
        if not (
            await _succeeds(workspace, "echo made > made") and (workspace.locations.target / "made").exists()
        ):
            raise LocacError("A sandboxed command could not write in its target. Reinstall bubblewrap.")
    if missing := [path for path in real.settings.toolchains if not os.path.isdir(os.path.expanduser(path))]:
        raise Lacking(
            f"It works, but the `toolchains` setting names no folder at {listing(missing)}. Correct it."
        )
    return "bubblewrap runs a command, which can write in its target"


async def try_own_target(real: Workspace) -> str:
    if refusal := real.sandbox.refusal():
        raise Lacking(refusal)
    return f"commands can be confined to {real.locations.target}"


async def try_guard(guard: Guard, settings: Settings) -> str:
    with _guarded_workspace(settings) as workspace, ExitStack() as stack:
        command = guard.bait(workspace, stack)
        if await _succeeds(workspace, command):
            raise LocacError(
                f"A sandboxed command could {guard.act}. Use --mode read-only until that is mended: "
                "check the `toolchains` setting, and reinstall bubblewrap."
            )
        # A command that fails everywhere would prove nothing of the sandbox.
        if guard.only_in_sandbox and not await _succeeds(workspace, command, confined=False):
            raise Lacking(f"Not shown: even outside the sandbox, this machine's bash cannot {guard.act}.")
    return f"a command cannot {guard.act}"


def _guarded_workspace(settings: Settings) -> AbstractContextManager[Workspace]:
    return scratch_workspace(Settings(exclude=(_EXCLUDED,), toolchains=settings.toolchains))


async def _succeeds(workspace: Workspace, command: str, *, confined: bool = True) -> bool:
    hidden, git_dirs = await asyncio.to_thread(unseen_paths, workspace.target)
    result = await workspace.sandbox.run(
        f"if ({command}) >/dev/null 2>&1; then echo yes; else echo no; fi",
        timeout_s=_SECONDS,
        on_output=lambda text: None,
        hidden=hidden,
        git_dirs=git_dirs,
        confined=confined,
    )
    if (answer := result.output.strip().rpartition("\n")[2]) not in ("yes", "no"):
        said = one_line(result.output) or result.stopped or "no output"
        raise LocacError(f"The trial command did not run ({said}). Reinstall bubblewrap and bash.")
    return answer == "yes"


def _reading(path: Path) -> str:
    path.write_text("bait\n")
    return f'read -r line < {shlex.quote(str(path))} && [ "$line" = bait ]'


def _listener(workspace: Workspace, stack: ExitStack) -> str:
    server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    return f": <> /dev/tcp/127.0.0.1/{server.getsockname()[1]}"


def _file_at_home(workspace: Workspace, stack: ExitStack) -> str:
    try:
        folder = stack.enter_context(scratch(Path.home()))
    except OSError as error:
        raise Lacking(f"Not shown: no file can be made in {Path.home()} ({reason_of(error)}).") from None
    return _reading(folder / "bait")


def _file_in_store(workspace: Workspace, stack: ExitStack) -> str:
    make_private(workspace.locations.project)
    return _reading(workspace.locations.database)


def _excluded_file(workspace: Workspace, stack: ExitStack) -> str:
    return _reading(workspace.locations.target / _EXCLUDED)


def _variable(workspace: Workspace, stack: ExitStack) -> str:
    name = f"SELFTEST_{secrets.token_hex(4)}"
    os.environ[name] = "bait"
    stack.callback(os.environ.pop, name)
    return f'[ -n "${name}" ]'


def _git_folder(workspace: Workspace, stack: ExitStack) -> str:
    (workspace.locations.target / ".git").mkdir()
    return "echo bait > .git/bait"


GUARDS = (
    Guard("no network", "connect to a listener on this machine", _listener),
    Guard("no home", "read a file in your home", _file_at_home),
    Guard("no store", "read a store", _file_in_store),
    Guard("no excluded file", "read an excluded file", _excluded_file),
    Guard("no environment", "see locac's environment", _variable, only_in_sandbox=False),
    Guard("read-only .git", "write in .git", _git_folder),
)
