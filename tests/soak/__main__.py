"""`python -m tests.soak`: scripted audits under random faults, with every check after each."""

import argparse
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import contextmanager

from tests.soak.faults import KINDS, skipped_kinds
from tests.soak.lane import Tally, run_lane, schedule
from tests.soak.model import FORK

_done, _stopping = FORK.Value("i"), FORK.RawValue("i")  # shared with the lanes


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__.partition(": ")[2])
    parser.add_argument("--faults", type=int, default=100, help="how many must land (default: 100)")
    parser.add_argument("--seed", type=int, default=1, help="it fixes the choices, but not the timing")
    parser.add_argument("--jobs", type=int, default=1, help="how many stores are worked on at once")
    options = parser.parse_args(argv)
    if not 1 <= options.jobs <= options.faults:
        parser.error("--faults must be at least 1, and --jobs from 1 to the number of faults")
    began, total = time.monotonic(), Tally()
    steps = list(enumerate(schedule(options.faults, options.seed), 1))
    lanes = [steps[lane :: options.jobs] for lane in range(options.jobs)]
    with _ctrl_c_stops(), ProcessPoolExecutor(options.jobs, FORK, _ignore_ctrl_c) as pool:
        running = {pool.submit(run_lane, lane, options.seed, _count_and_go_on) for lane in lanes}
        progress = _ProgressLine(options.faults, began)
        while running:
            ended, running = wait(running, timeout=0.5)
            progress.show()
            for done in ended:
                for name, counts in vars(done.result()).items():
                    setattr(total, name, getattr(total, name) + counts)
                for violation in done.result().violations:
                    progress.clear()
                    print(violation, flush=True)
        progress.clear()
    print(report(total))
    stopped = f", stopped after {_done.value} of {options.faults} faults" if _stopping.value else ""
    print(
        f"Seed {options.seed}, {time.monotonic() - began:.0f} s{stopped}, violations: {len(total.violations)}"
    )
    return 1 if total.violations else 130 if stopped else 0


@contextmanager
def _ctrl_c_stops():
    """Each lane ends the fault that it is in and checks it, so nothing is left running or on disk."""
    _done.value = _stopping.value = 0
    before = signal.signal(signal.SIGINT, lambda *_: setattr(_stopping, "value", 1))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _ignore_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _count_and_go_on():
    with _done.get_lock():
        _done.value += 1
    return not _stopping.value


class _ProgressLine:
    """On a terminal it is rewritten in place. In a log it is a new line every ten seconds."""

    def __init__(self, faults, began):
        self._faults, self._began, self._due = faults, began, 0
        self._in_place = sys.stderr.isatty()

    def show(self):
        seconds = time.monotonic() - self._began
        line = f"{_done.value} of {self._faults} faults, {seconds:.0f} s"
        line += "; stopping after the current fault" if _stopping.value else ""
        if self._in_place:
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
        elif seconds >= self._due:
            self._due = seconds + 10
            print(line, file=sys.stderr, flush=True)

    def clear(self):
        if self._in_place:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def report(total):
    rows = [
        ("Fault", "Landed", "Missed"),
        *((kind, total.landed[kind], total.missed[kind]) for kind in KINDS),
    ]
    rows.append(("Total", total.landed.total(), total.missed.total()))
    return "\n".join(
        [
            *(f"{kind:<20}{landed:>8}{missed:>8}" for kind, landed, missed in rows),
            *(f"Skipped {kind}: {why}" for kind, why in skipped_kinds().items()),
            "Landed during: " + ", ".join(f"{what} {count}" for what, count in total.during.most_common()),
            "The stores held: " + ", ".join(f"{count:,} {what}" for what, count in total.contents.items()),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
