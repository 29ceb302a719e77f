"""Runs one of locac's modules in a child process, so that hostile input can stall or crash only the child."""

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct

MAX_EVENT_BYTES = 64_000_000


class Child(Struct, frozen=True):
    process: asyncio.subprocess.Process
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader


@contextlib.asynccontextmanager
async def isolated(module: str, libraries: Sequence[str]) -> AsyncIterator[Child]:
    """Run `module.main`, and kill it with all that it started on the way out. Raises OSError if it cannot start.

    The child ignores the environment and the current folder. It imports only from where locac itself does.
    """
    start = f"import sys; sys.path += sys.argv[1:]; from {module} import main; main()"
    folders = dict.fromkeys(
        str(Path(spec.origin).parents[bool(spec.submodule_search_locations)])
        for spec in map(find_spec, (*libraries, "locac_tui"))
        if spec and spec.origin
    )
    # Some builds of Python cannot start without the library path.
    shared = [at for at in os.environ.get("LD_LIBRARY_PATH", "").split(":") if os.path.isabs(at)]
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-S", "-c", start, *folders),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        cwd="/",
        env={"LD_LIBRARY_PATH": ":".join(shared)} if shared else {},
        start_new_session=True,
        limit=MAX_EVENT_BYTES,
    )
    assert process.stdin and process.stdout
    try:
        yield Child(process, process.stdin, process.stdout)
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.stdin.close()
        await process.stdout.read()
        await process.wait()
