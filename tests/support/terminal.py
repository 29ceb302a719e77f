"""Runs a program in a real pseudo-terminal and reads its screen."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import threading
import time
from contextlib import suppress

import pyte

CSI = "\x1b["
ESCAPE_GAP = 0.3  # seconds after a bare Escape, so that it is not read as Alt with the next key
MODIFIERS = {"shift": 1, "alt": 2, "ctrl": 4}
PLAIN = {"enter": "\r", "tab": "\t", "escape": "\x1b", "backspace": "\x7f", "space": " "}
LETTERED = {"up": "A", "down": "B", "right": "C", "left": "D", "end": "F", "home": "H"}
NUMBERED = {"insert": 2, "delete": 3, "pageup": 5, "pagedown": 6} | {
    f"f{number}": code for number, code in enumerate((11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24), 1)
}
# pyte prints the tails of these: the kitty keyboard protocol, mode queries, cursor shapes, and strings
# such as a clipboard's.
UNKNOWN_TO_PYTE = re.compile(
    rb"\x1b\[(?:[<=>][\d;]*[a-zA-Z]|\?[\d;]*[mnu]|[?\d;]*[ $][a-z]|[\d;]*:[\d;:]*m)"
    rb"|\x1b[\]P_][^\x07\x1b]*(?:\x07|\x1b\\)"
)
UNFINISHED = re.compile(rb"\x1b(?:\[[ -?]*|[\]P_][^\x07\x1b]*\x1b?)?\Z")
ALTERNATE_SCREEN = 1049
# Synchronized output: a program asks for it, and then marks each frame, so that none is seen half painted.
ASKS_FOR_FRAMES = b"\x1b[?2026$p"
GRANTS_FRAMES = b"\x1b[?2026;2$y"
FRAME_START = b"\x1b[?2026h"
FRAME_END = b"\x1b[?2026l"


def key_sequence(key):
    """What a terminal sends for a key that is named as in Textual."""
    *held, name = key.split("+") if len(key) > 1 else [key]
    modifier = 1 + sum(MODIFIERS[each] for each in held)
    if name in LETTERED:
        return f"{CSI}1;{modifier}{LETTERED[name]}" if held else CSI + LETTERED[name]
    if name in NUMBERED:
        return f"{CSI}{NUMBERED[name]};{modifier}~" if held else f"{CSI}{NUMBERED[name]}~"
    character = PLAIN.get(name, name)
    if len(character) != 1:
        raise ValueError(f"Unknown key {key!r}")
    if not held:
        return character
    if key == "shift+tab":
        return CSI + "Z"
    if held == ["ctrl"] and "a" <= character <= "z":
        return chr(ord(character) & 0x1F)
    return f"{CSI}{ord(character)};{modifier}u"


class Screen(pyte.Screen):
    """Adds the alternate screen, so that a test sees what a person sees once a program has left it."""

    _main = None

    def set_mode(self, *modes, **kwargs):
        if kwargs.get("private") and ALTERNATE_SCREEN in modes and self._main is None:
            self._main = dict(self.buffer), self.cursor.x, self.cursor.y
            self.buffer.clear()
        super().set_mode(*modes, **kwargs)

    def reset_mode(self, *modes, **kwargs):
        if kwargs.get("private") and ALTERNATE_SCREEN in modes and self._main is not None:
            (lines, self.cursor.x, self.cursor.y), self._main = self._main, None
            self.buffer.clear()
            self.buffer.update(lines)
        super().reset_mode(*modes, **kwargs)


class Terminal:
    """`env` is the program's whole environment, but for a default TERM. Cells count from 0."""

    def __init__(self, argv, *, env, cwd, size=(120, 40)):
        self._argv = [str(argument) for argument in argv]
        self._env = {"TERM": "xterm-256color", **{name: str(value) for name, value in env.items()}}
        self._cwd = cwd
        self._screen = Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._raw = bytearray()
        self._painted = 0
        self._drained = False
        self._output = threading.Condition()

    def __enter__(self):
        self._master, slave = os.openpty()
        try:
            self._set_size(self._screen.columns, self._screen.lines)
            self._process = subprocess.Popen(
                self._argv,
                env=self._env,
                cwd=self._cwd,
                stdin=slave,
                stdout=slave,
                stderr=slave,
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            )
        except BaseException:
            os.close(self._master)
            raise
        finally:
            os.close(slave)
        self.pid = self._process.pid
        os.set_blocking(self._master, False)
        self._stop_reader, self._stop_writer = os.pipe()
        self._reader = threading.Thread(target=self._drain, daemon=True)
        self._reader.start()
        return self

    def __exit__(self, *_):
        if self._process.returncode is None:  # not yet reaped, so the id is still this child's
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        self.hang_up()
        self._process.wait()

    @property
    def raw(self):
        with self._output:
            return bytes(self._raw)

    @property
    def text(self):
        screen = self._paint()
        rows = (screen.buffer[y] for y in range(screen.lines))
        return "\n".join("".join(row[x].data for x in range(screen.columns)).rstrip() for row in rows)

    def type(self, text):
        data = text.encode()
        while data:
            if not select.select([], [self._master], [], 30)[1]:
                raise self._failure("The program has stopped reading its input")
            with suppress(BlockingIOError):
                data = data[os.write(self._master, data) :]

    def press(self, *keys):
        for key in keys:
            if key != "escape":
                self.type(key_sequence(key))
            elif (raw := self.raw).rfind(b"\x1b[>") > raw.rfind(b"\x1b[<u"):
                self.type(f"{CSI}27u")  # the kitty protocol is on, and its Escape cannot fuse
            else:
                self.type("\x1b")
                time.sleep(ESCAPE_GAP)

    def paste(self, text):
        self.type(f"{CSI}200~{text}{CSI}201~")

    def click(self, x, y):
        self.type(f"{CSI}<0;{x + 1};{y + 1}M{CSI}<0;{x + 1};{y + 1}m")

    def resize(self, columns, lines):
        self._paint().resize(lines, columns)
        self._set_size(columns, lines)

    def wait_for(self, wanted, timeout=30):
        """Wait for a string or a compiled pattern to be on the screen, and return the match."""
        return self._wait(lambda: _search(wanted, self.text), timeout, f"{wanted!r} did not appear")

    def wait_gone(self, unwanted, timeout=30):
        self._wait(lambda: not _search(unwanted, self.text), timeout, f"{unwanted!r} did not go")

    def wait_exit(self, timeout=30):
        """The exit status, or minus the signal that ended the program."""
        try:
            status = self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise self._failure(f"The program did not exit in {timeout} s") from None
        self._reader.join(2)  # for its last words; a child of its own may keep the terminal open
        return status

    def kill(self, signal=signal.SIGKILL):
        self._process.send_signal(signal)

    def hang_up(self):
        """Close the terminal, as closing its window does. The program gets SIGHUP."""
        if self._master is not None:
            os.close(self._stop_writer)
            self._reader.join()
            os.close(self._stop_reader)
            os.close(self._master)
            self._master = None

    def _set_size(self, columns, lines):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def _drain(self):
        with suppress(OSError):  # how Linux says that the other end has closed
            while self._stop_reader not in select.select([self._master, self._stop_reader], [], [])[0]:
                with suppress(BlockingIOError):
                    if not (data := os.read(self._master, 65536)):
                        break
                    self._take_output(data)
        with self._output:
            self._drained = True
            self._output.notify_all()

    def _take_output(self, data):
        with self._output:
            before = self._raw[1 - len(ASKS_FOR_FRAMES) :]  # A read may end within the question.
            self._raw += data
            if ASKS_FOR_FRAMES in before + data:
                os.write(self._master, GRANTS_FRAMES)
            self._output.notify_all()

    def _paint(self):
        """pyte is slow, so it runs only when a test looks, and never holds up the program."""
        with self._output:
            data = bytes(self._raw[self._painted :])
        if (start := data.rfind(FRAME_START)) > data.rfind(FRAME_END):
            data = data[:start]
        if unfinished := UNFINISHED.search(data):
            data = data[: unfinished.start()]
        self._painted += len(data)
        self._stream.feed(UNKNOWN_TO_PYTE.sub(b"", data))
        return self._screen

    def _wait(self, condition, timeout, complaint):
        deadline = time.monotonic() + timeout
        while True:
            seen, drained = len(self._raw), self._drained
            if result := condition():
                return result
            if drained:
                raise self._failure(f"{complaint} before the terminal closed")
            if (left := deadline - time.monotonic()) <= 0:
                raise self._failure(f"{complaint} in {timeout} s")
            with self._output:
                if len(self._raw) == seen and not self._drained:
                    self._output.wait(left)

    def _failure(self, complaint):
        return AssertionError(f"{complaint}. The screen:\n{self.text.rstrip()}")


def _search(wanted, text):
    return re.search(re.escape(wanted) if isinstance(wanted, str) else wanted, text)
