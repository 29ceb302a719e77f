"""`python -m tests.soak`: scripted audits under random faults, with every check after each."""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed

from tests.soak.faults import KINDS
from tests.soak.lane import Tally, run_lane, schedule
from tests.soak.model import FORK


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
    with ProcessPoolExecutor(options.jobs, FORK) as pool:
        for done in as_completed([pool.submit(run_lane, lane, options.seed) for lane in lanes]):
            tally = done.result()
            for violation in tally.violations:
                print(violation, flush=True)
            for name, counts in vars(tally).items():
                setattr(total, name, getattr(total, name) + counts)
    print(report(total))
    print(f"Seed {options.seed}, {time.monotonic() - began:.0f} s, violations: {len(total.violations)}")
    return 1 if total.violations else 0


def report(total):
    rows = [
        ("Fault", "Landed", "Missed"),
        *((kind, total.landed[kind], total.missed[kind]) for kind in KINDS),
    ]
    rows.append(("Total", total.landed.total(), total.missed.total()))
    return "\n".join(
        [
            *(f"{kind:<20}{landed:>8}{missed:>8}" for kind, landed, missed in rows),
            "Landed during: " + ", ".join(f"{what} {count}" for what, count in total.during.most_common()),
            "The stores held: " + ", ".join(f"{count:,} {what}" for what, count in total.contents.items()),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
