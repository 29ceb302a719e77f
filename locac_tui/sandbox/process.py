"""Runs one command, streams its output, and leaves none of its processes running, even if locac dies."""

import asyncio
import codecs
import os
import re
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.text import one_line
from locac_tui.sandbox.caps import MEASURE_EVERY_S, CapName, Meter

StopCause = Literal["", "timeout", "output"] | CapName
# The command starts only once locac has answered. By then the watchdog is up, and bubblewrap's --die-with-parent
# has taken hold. In the sandbox this shell is process 1, so bubblewrap ends only after all the others there.
SUPERVISOR = """\
echo >&0 && read -r _ || exit
exec </dev/null
ulimit -c 0
"$@"
exit $?"""

# It runs outside the sandbox: if bubblewrap dies with locac in its first moments, its child waits for ever.
_WATCHDOG = 'read -r _; kill -s KILL -- "-$1"'
MAX_OUTPUT_BYTES = 2 * 1024 * 1024
KILL_WAIT_S = 5.0

HOSTS = b"127.0.0.1 localhost sandbox\n::1 localhost\n"
_CHILD_PID = re.compile(rb'"child-pid": *(\d+)\D')


class SandboxError(LocacError):
    """The command was refused or could not be started, so it did not run."""


class CommandResult(Struct, frozen=True):
    output: str  # Standard output and standard error, in the order written.
    exit_status: int | None  # `None` if locac stopped it; 128 + n after signal n.
    stopped: StopCause
    wrote_in_layers: bool = False


class Lifeline:
    """Ties a command's life to locac's. `socket` is the supervisor's input; `stack` closes everything."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._loop = asyncio.get_running_loop()
        self._ours, self.socket = map(stack.enter_context, socket.socketpair())
        stack.callback(self._loop.remove_reader, self._ours)

    def guard(self, group: int, may_start: Callable[[], bool]) -> None:
        """From here on, locac's death closes a watchdog's input, and that kills the process group.

        `may_start` is asked when the supervisor is ready.
        """
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "sh", str(group)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )
        self._stack.enter_context(watchdog)
        self._stack.callback(watchdog.kill)
        self._loop.add_reader(self._ours, self._answer, may_start)

    def _answer(self, may_start: Callable[[], bool]) -> None:
        self._loop.remove_reader(self._ours)
        with suppress(OSError):
            if self._ours.recv(1) and may_start():
                self._ours.send(b"\n")


class Process:
    """One command. `bubblewrap` is the sandbox's command line, or empty to run without a sandbox."""

    def __init__(
        self, bubblewrap: Sequence[str], on_output: Callable[[str], None], meter: Meter | None = None
    ) -> None:
        self._meter = meter
        self._bubblewrap = bubblewrap
        self._on_output = on_output
        self._loop = asyncio.get_running_loop()
        self._over = asyncio.Event()
        self._exited = asyncio.Event()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._pieces: list[str] = []
        self._room = MAX_OUTPUT_BYTES
        self._status = b""
        self._stopped: StopCause = ""
        self._failure: Exception | None = None

    async def run(
        self, arguments: Sequence[str], environment: Mapping[str, str], folder: Path, timeout_s: float
    ) -> CommandResult:
        with ExitStack() as pipes:
            try:
                process, output, status = self._start(arguments, environment, folder, pipes)
            except OSError as error:
                raise SandboxError(
                    f"The command could not be started in {folder}: {reason_of(error)}."
                ) from error
            try:
                threading.Thread(target=self._wait, args=(process,), daemon=True).start()
                self._loop.add_reader(output, self._read, output)
                async with asyncio.timeout(timeout_s):
                    await self._watch()
            except TimeoutError:
                self._stopped = self._stopped or "timeout"
            finally:
                self._loop.remove_reader(output)
                await self._end(process, status)
            while self._read(output):
                pass
            self._emit(self._decoder.decode(b"", final=True))
            self._read_status(status)
            return self._result(process)

    async def _watch(self) -> None:
        """Wait until the command is over, or has reached a cap."""
        while not self._over.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(MEASURE_EVERY_S):
                    await self._over.wait()
                    return
            if self._meter and (cap := await asyncio.to_thread(self._meter.cap_reached)):
                self._stopped = self._stopped or cap
                return

    def _attach_meter(self, status: int, pipes: ExitStack) -> bool:
        """Return whether the command may start."""
        if self._meter is None:
            return True
        self._read_status(status)
        try:
            child = _CHILD_PID.search(self._status)
            if child is None:
                raise OSError("bubblewrap did not name its process")
            self._meter.attach(int(child[1]), pipes)
        except OSError as error:
            self._failure = SandboxError(f"The command's caps could not be set: {reason_of(error)}.")
            self._over.set()
            return False
        return True

    def _start(
        self, arguments: Sequence[str], environment: Mapping[str, str], folder: Path, pipes: ExitStack
    ) -> tuple[subprocess.Popen[bytes], int, int]:
        """Called on the loop's thread, because a sandbox dies with the thread that started it."""
        lifeline = Lifeline(pipes)
        with ExitStack() as theirs:
            output, their_output = _pipe(pipes, theirs)
            status, their_status = _pipe(pipes, theirs)
            prefix: list[str] = []
            inherited: tuple[int, ...] = ()
            if self._bubblewrap:
                with ExitStack() as filling:
                    hosts, hosts_input = _pipe(theirs, filling)
                    os.write(hosts_input, HOSTS)
                # Two options can end bubblewrap when locac dies, so they are sent once the watchdog is up.
                late, late_input = _pipe(theirs, theirs)
                program, *options = self._bubblewrap
                prefix = [program, "--args", str(late), "--file", str(hosts), "/etc/hosts", *options, "--"]
                inherited = (their_status, hosts, late)
            os.set_blocking(output, False)
            os.set_blocking(status, False)
            process = subprocess.Popen(
                [*prefix, "/bin/sh", "-c", SUPERVISOR, "sh", *arguments],
                stdin=lifeline.socket.fileno(),
                stdout=their_output,
                stderr=their_output,
                cwd=folder,
                env=environment,  # Not --clearenv, which leaves bubblewrap's own environment readable.
                pass_fds=inherited,
                start_new_session=True,
            )
            lifeline.guard(process.pid, lambda: self._attach_meter(status, pipes))
            if prefix:
                os.write(late_input, b"--die-with-parent\0--json-status-fd\0%d\0" % their_status)
        return process, output, status

    def _wait(self, process: subprocess.Popen[bytes]) -> None:
        process.wait()
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._exited.set)
            self._loop.call_soon_threadsafe(self._over.set)

    def _read(self, output: int) -> bool:
        """Take in one chunk, and say whether there may be more."""
        try:
            chunk = os.read(output, 65536)
        except BlockingIOError:
            return False
        self._emit(self._decoder.decode(chunk[: max(self._room, 0)]))
        self._room -= len(chunk)
        if self._room < 0:
            self._stopped = self._stopped or "output"
            self._over.set()
        if chunk and self._room >= 0:
            return True
        self._loop.remove_reader(output)
        return False

    def _emit(self, text: str) -> None:
        if not text or self._failure:
            return
        self._pieces.append(text)
        try:
            self._on_output(text)
        except Exception as error:
            self._failure = error
            self._over.set()

    def _read_status(self, status: int) -> None:
        with suppress(BlockingIOError):
            self._status += os.read(status, 65536)

    async def _end(self, process: subprocess.Popen[bytes], status: int) -> None:
        """Kill the remaining processes and wait for them to end, even if cancelled again."""
        cancelled: asyncio.CancelledError | None = None
        deadline = self._loop.time() + KILL_WAIT_S
        if not self._bubblewrap:
            _kill(-process.pid)
        killed = not self._bubblewrap
        while not self._exited.is_set():
            if self._loop.time() > deadline:
                _kill(-process.pid)
                break
            # Killing bubblewrap itself, early on, would leave the command running.
            self._read_status(status)
            if not killed and process.returncode is None and (child := _CHILD_PID.search(self._status)):
                _kill(int(child[1]))
                killed = True
            try:
                await asyncio.sleep(0.002)
            except asyncio.CancelledError as error:
                cancelled = error
        if cancelled:
            raise cancelled

    def _result(self, process: subprocess.Popen[bytes]) -> CommandResult:
        if self._failure:
            raise self._failure
        output = "".join(self._pieces)
        code = process.returncode
        if self._stopped:
            return CommandResult(output, None, self._stopped)
        if self._bubblewrap and code > 0 and b'"exit-code"' not in self._status:
            raise SandboxError(f"The sandbox could not start: {one_line(output, 400)}")
        if self._meter and (cap := self._meter.cap_that_ended(code)):
            return CommandResult(output, None, cap)
        wrote_in_layers = self._meter is not None and self._meter.wrote_in_layers()
        return CommandResult(output, code if code >= 0 else 128 - code, "", wrote_in_layers)


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    """A pipe whose ends close with the given stacks."""
    read_end, write_end = os.pipe()
    reader.callback(os.close, read_end)
    writer.callback(os.close, write_end)
    return read_end, write_end


def _kill(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)
