"""The app itself: launch, resume, memory, key echo and scrolling."""

import random
import time
from statistics import median, quantiles

from tests.benchmarks.measuring import KEY, launch_time, ms, ratio, row
from tests.benchmarks.seeding import FIRST_WORDS, LAST_WORDS, long_session, many_sessions, markdown
from tests.support.api import reply

KEYS = 40
SAME = 1.25  # what counts as "the same", given the noise of timing a terminal


def launch(bench):
    empty, listed = bench.target("empty"), many_sessions(bench, 100)

    def sessions():
        with bench.locac(listed, "sessions") as terminal:
            with terminal._output:
                terminal._output.wait_for(lambda: terminal._drained)
            took = time.perf_counter() - terminal.started
            assert terminal.wait_exit() == 0 and terminal.raw.count(b"\n") == 100
        return took

    bare, own, listing = bench.medians(bench.bare_launch, lambda: launch_time(bench.locac(empty)), sessions)
    ratio("Launch until a key typed at once is echoed", own, bare, "bare app", 1.2)
    ratio("`locac sessions`, 100 sessions", listing, bare, "bare app's launch", 0.7)


def resume(bench):
    lengths = (100, 10_000, 100_000)

    def painted(target):
        with bench.locac(target, "-c") as terminal:
            return terminal.written(LAST_WORDS) - terminal.started

    targets = [long_session(bench, length) for length in lengths]
    bare, short, *longer = bench.medians(bench.bare_launch, *(lambda t=t: painted(t) for t in targets))
    for length, took in zip(lengths[1:], longer, strict=True):
        ratio(f"Resume {length:,} entries until the last is painted", took, bare, "bare app's launch", 1.4)
        ratio(f"Resume {length:,} entries", took, short, "100 entries", 1.15)
    for length, target in zip(lengths[1:], targets[1:], strict=True):
        sizes, loads = zip(*(_at_rest(bench, target) for _ in range(5)), strict=True)
        size, load = median(sizes), median(loads)
        row(f"Memory, {length:,} entries, SDK loaded", f"{size:.0f} MB", target="110 MB", met=size <= 110)
        row(f"Idle CPU, {length:,} entries", f"{load:.1%}", target="under 1%", met=load < 0.01)


def _at_rest(bench, target):
    with bench.locac(target, "-c") as terminal:
        terminal.written(LAST_WORDS)
        terminal.wait_until_idle()
        with open(f"/proc/{terminal.pid}/maps") as maps:
            assert "pydantic_core" in maps.read(), "the SDK has not loaded"
        used = terminal.cpu_seconds()
        time.sleep(3)
        return terminal.megabytes(), (terminal.cpu_seconds() - used) / 3


def echo(bench):
    rng = random.Random(0)
    text = "Streaming\n\n" + "\n\n".join(markdown(rng, number) for number in range(60))
    bare, idle, streaming, attempts = [], [], [], []
    for _ in range(5):
        with bench.bare() as terminal:
            _ready(terminal)
            bare += terminal.echoes(KEYS)
        with bench.locac(long_session(bench, 10_000, "echo"), "-c") as terminal:
            _ready(terminal)
            idle += terminal.echoes(KEYS)
            bench.api.script(reply(text, chunk=8, delay=1 / 200))
            terminal.time_until("Streaming", lambda terminal=terminal: terminal.type("go on\r"))
            streaming += terminal.echoes(KEYS)
            assert "working" in terminal.text, "the stream ended before the last key"
        with bench.locac(long_session(bench, 10_000, "attempts"), "-c") as terminal:
            _ready(terminal)
            asked = len(bench.api.raw)
            bench.api.script(*[reply(text, chunk=8, delay=1 / 200)] * 4)
            terminal.time_until("Streaming", lambda terminal=terminal: terminal.type("\x15/retry 4\r"))
            bench.api.wait_for_requests(asked + 4)
            attempts += terminal.echoes(KEYS)
            assert "3 more running" in terminal.text, "the streams ended before the last key"
    ratio("Key echo, idle: median", median(idle), median(bare), "bare app", 1.5)
    ratio("Key echo, 200 deltas a second: median", median(streaming), median(bare), "bare app", 2)
    ratio(
        "Key echo, four attempts at 200 deltas a second: median",
        median(attempts),
        median(bare),
        "bare app",
        2,
    )
    ratio(
        "Key echo, 200 deltas a second: 95th percentile",
        quantiles(streaming, n=20)[-1],
        median(bare),
        "bare app's median",
        10,
    )


def _ready(terminal):
    terminal.type(KEY)
    terminal.written(KEY)
    terminal.wait_until_idle()


def scroll(bench):
    names = ("Page up", "Jump to the start", "Resize")
    targets = [long_session(bench, length) for length in (100, 100_000)]
    rounds = [[_moves(bench, target) for target in targets] for _ in range(5)]
    for at, name in enumerate(names):
        short, long = (median(each[side][at] for each in rounds) for side in (0, 1))
        met = long / short <= SAME
        row(
            f"{name}, 100,000 entries",
            ms(long),
            f"{ms(short)} (100 entries)",
            f"{long / short:.2f}×",
            "the same",
            met,
        )


def _moves(bench, target):
    with bench.locac(target, "-c") as terminal:
        _ready(terminal)
        pages = [terminal.time_to_settle(lambda: terminal.press("pageup")) for _ in range(5)]
        resizes = [
            terminal.time_to_settle(lambda w=width: terminal._set_size(w, 40)) for width in (110, 130, 120)
        ]
        terminal.time_to_settle(lambda: terminal.press("tab"))
        return (
            median(pages),
            terminal.time_until(FIRST_WORDS, lambda: terminal.press("home")),
            median(resizes),
        )
