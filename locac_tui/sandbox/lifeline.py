"""How a command ends when locac dies without the chance to end it."""

import asyncio
import socket
import subprocess
from contextlib import ExitStack, suppress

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


class Lifeline:
    """`socket` is the supervisor's standard input. All that this opens or starts ends with `stack`."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._loop = stack, asyncio.get_running_loop()
        self._ours, self.socket = map(stack.enter_context, socket.socketpair())
        stack.callback(self._loop.remove_reader, self._ours)

    def guard(self, group: int) -> None:
        """From here on, locac's death closes a watchdog's input, and that kills the process group."""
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
        self._loop.add_reader(self._ours, self._answer)

    def _answer(self) -> None:
        self._loop.remove_reader(self._ours)
        with suppress(OSError):
            self._ours.send(b"\n")
