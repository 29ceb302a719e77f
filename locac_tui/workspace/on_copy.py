"""Runs a command in the sandbox, on a copy of the target that is then thrown away."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.kept_test import KeptFile
from locac_tui.core.paths import unescape_name
from locac_tui.core.stopper import Stopper
from locac_tui.core.text import one_line
from locac_tui.sandbox.process import CommandResult
from locac_tui.target.descriptors import open_folder
from locac_tui.workspace.scratch import scratch_copy
from locac_tui.workspace.workspace import Workspace


async def require_sandbox_to_verify(workspace: Workspace) -> None:
    """Only the sandbox can put a copy in the target's place, so `--no-sandbox` changes nothing here."""
    sandbox = workspace.sandbox
    if problem := await sandbox.unavailable() or sandbox.refusal():
        raise LocacError(f"--verify runs tests, so it needs the sandbox. {problem}")


async def run_on_copy(
    workspace: Workspace,
    command: str,
    files: Sequence[KeptFile],
    timeout_s: int,
    stopper: Stopper,
    on_output: Callable[[str], None] = lambda _: None,
) -> CommandResult:
    """The copy has today's files, and `files` too. A project has one copy at a time, so callers take turns."""
    await require_sandbox_to_verify(workspace)
    async with (
        workspace.change_lease(lambda _: None, stopper),
        workspace.look(lambda _: None, stopper) as now,
        scratch_copy(workspace, now, stopper.check, now.id, ()) as copy,
    ):
        await asyncio.to_thread(write_into_copy, copy.folder, files)
        running = workspace.sandbox.run(command, timeout_s=timeout_s, on_output=on_output, stand_in=copy)
        return await with_masked_output(workspace, await stopper.guard(running))


async def with_masked_output(workspace: Workspace, result: CommandResult) -> CommandResult:
    """For a command that ran on a copy, and so left the target's values where they were."""
    await asyncio.to_thread(workspace.output_mask.learn)
    return replace(result, output=await asyncio.to_thread(workspace.output_mask.masked, result.output))


def write_into_copy(copy: Path, files: Sequence[KeptFile]) -> None:
    """No link is followed, since one in the target could lead out of the copy."""
    for file in files:
        *folders, name = names = unescape_name(file.path).split(b"/")
        if any(each in (b"", b".", b"..") or b"\0" in each for each in names):
            raise LocacError(f"`{one_line(file.path, 80)}` is no plain path inside the target.")
        try:
            with open_folder(os.fsencode(copy), folders, create=True) as folder:
                with suppress(FileNotFoundError):
                    os.unlink(name, dir_fd=folder)
                descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o700, dir_fd=folder)
            with open(descriptor, "wb") as written:
                written.write(file.content.encode(errors="replace"))
        except OSError as error:
            raise LocacError(
                f"The test's file {one_line(file.path, 80)} could not be put in the copy: {reason_of(error)}."
            ) from error
