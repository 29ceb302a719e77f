"""Timing programs in a real 120×40 pseudo-terminal, and printing the rows of the table."""

import os
import resource
import subprocess
import time
from pathlib import Path
from statistics import median

from tests.support.terminal import Terminal

ALTERNATE_SCREEN = b"\x1b[?1049h"
KEY = "Ж"
_TICKS = os.sysconf("SC_CLK_TCK")


class Timed(Terminal):
    """Times the bytes that a program writes. It emulates no screen, so it takes little of the machine."""

    def __init__(self, argv, cwd):
        super().__init__(argv, env=dict(os.environ), cwd=cwd)
        self._letters = iter(range(0x4E00, 0x9FFF))

    def __enter__(self):
        self.started = time.perf_counter()
        return super().__enter__()

    def written(self, text, start=None):
        """The moment at which `text` was written, after the byte `start` or else on the app's screen."""
        wanted, deadline = text.encode(), time.monotonic() + 40
        with self._output:
            while True:
                offset = self._raw.find(ALTERNATE_SCREEN) if start is None else start
                if offset >= 0 and self._raw.find(wanted, offset) >= 0:
                    return time.perf_counter()
                if self._drained or time.monotonic() > deadline:
                    break
                self._output.wait(1)
        raise self._failure(f"{text!r} was never written")

    def time_until(self, text, action):
        start, began = len(self._raw), time.perf_counter()
        action()
        return self.written(text, start) - began

    def time_to_settle(self, action):
        """Until the last byte of the repaint that `action` causes."""
        size, began = len(self._raw), time.perf_counter()
        action()
        last = None
        with self._output:
            while len(self._raw) > size or self._output.wait(0.3 if last else 10):
                size, last = len(self._raw), time.perf_counter()
        assert last, "nothing was repainted"
        return last - began

    def echoes(self, count):
        """The seconds until each of `count` keys is drawn. Each is a letter that the screen has not had."""
        times = []
        for number in range(count):
            letter = chr(next(self._letters))
            times.append(self.time_until(letter, lambda letter=letter: self.type(letter)))
            time.sleep(0.047 + number % 7 * 0.006)  # out of step with any repaint timer
            if number % 20 == 19:
                self.press("ctrl+u")
                time.sleep(0.05)
        return times

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / _TICKS

    def megabytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) * 1024 / 1e6

    def wait_until_idle(self):
        """For locac, until it has loaded the SDK."""
        used = -1
        while (now := self.cpu_seconds()) - used > 0.02:
            used = now
            time.sleep(0.7)


class Bench:
    def __init__(self, program, folder, api, runs):
        self.program, self.folder, self.api, self.runs = program, folder, api, runs
        self.python = program.with_name("python")

    def locac(self, target, *arguments):
        return Timed([self.program, *arguments], target)

    def bare(self):
        return Timed([self.python, Path(__file__).with_name("bare_app.py")], self.folder)

    def target(self, name):
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def medians(self, *measures, runs=None):
        """The measures take turns, so that a slow moment of the machine falls on all. The first round warms up."""
        rounds = [[measure() for measure in measures] for _ in range((runs or self.runs) + 1)]
        return [median(column) for column in zip(*rounds[1:], strict=True)]

    def bare_launch(self):
        return launch_time(self.bare())


def launch_time(terminal):
    """Until a key that was typed as the program started is drawn in its input."""
    with terminal:
        terminal.type(KEY)
        return terminal.written(KEY) - terminal.started


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def processor_time(pid):
    """Of a running process and its threads. The ticks of `cpu_seconds` are too coarse for small jobs."""
    clock = (~pid << 3) | 2  # This is how Linux numbers the clock that `clock_getcpuclockid` returns.
    return time.clock_gettime(clock)


def processor_time_of_command(bench, target, *arguments):
    """Of one run of locac to its end, with the processes that it started."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([bench.program, *arguments], cwd=target, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == 0, done.stderr
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def ms(seconds):
    return f"{seconds * 1000:,.{0 if seconds >= 0.1 else 1}f} ms"


def row(measure, value, baseline="", result="", target="", met=None):
    verdict = "" if met is None else "met" if met else "**missed**"
    print(f"| {measure} | {value} | {baseline} | {result} | {target} | {verdict} |", flush=True)


def ratio(measure, value, baseline, of, most=None):
    """A time as a ratio to its baseline, which `of` names."""
    result = value / baseline
    shown = f"{result:.2f}×" if result >= 0.01 else f"{result:.4f}×"
    row(
        measure,
        ms(value),
        f"{ms(baseline)} ({of})",
        shown,
        f"{most}×" if most else "",
        most and result <= most,
    )
