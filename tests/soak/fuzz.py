"""`python -m tests.soak.fuzz`: mutated input for each parser, in a child with caps on time and memory."""

import argparse
import asyncio
import multiprocessing
import random
import resource
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path

from locac_tui.core.text import clip_middle
from tests.soak.parsers import Parsers
from tests.support.isolation import isolated

MAX_SECONDS = 5  # of processor time for one input, so that a loaded machine is no fault
MAX_BYTES = 1 << 30  # of address space, beyond what the child starts with
STALL_SECONDS = 120  # for an input that waits and does not compute
MAX_FAULTS = 5  # for one parser


@dataclass
class Outcome:
    inputs: int = 0
    slowest: float = 0
    faults: list = field(default_factory=list)


def fuzz(name, seed, seconds, first=0, parsers=Parsers, max_seconds=MAX_SECONDS):
    """Input N depends only on the seed and N. A child that a fault ends is replaced."""
    outcome, fork = Outcome(), multiprocessing.get_context("fork")
    with isolated() as folder:
        while len(outcome.faults) < MAX_FAULTS and (seconds > 0 or not outcome.inputs):
            ours, theirs = fork.Pipe(duplex=False)
            job = _feed(theirs, parsers(), name, seed, first + outcome.inputs, seconds, max_seconds, folder)
            child = fork.Process(target=asyncio.run, args=(job,))
            began = time.monotonic()
            child.start()
            job.close()
            theirs.close()
            fault = _follow(ours, outcome)
            child.kill()
            child.join()
            ours.close()
            if not fault:
                break
            outcome.faults.append(f"{name}, seed {seed}, input {first + outcome.inputs}: {fault}")
            outcome.inputs += 1
            seconds -= time.monotonic() - began
    return outcome


def _follow(pipe, outcome):
    """The child sends each input's time, and last of all its fault or ""."""
    try:
        while pipe.poll(STALL_SECONDS):
            if isinstance(message := pipe.recv(), str):
                return message
            outcome.inputs, outcome.slowest = outcome.inputs + 1, max(outcome.slowest, message)
    except EOFError:
        return "it ran past its time, or the interpreter crashed"
    return f"it stalled for {STALL_SECONDS} s"


async def _feed(pipe, parsers, name, seed, number, seconds, max_seconds, folder):
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _cap(resource.RLIMIT_AS, in_use + MAX_BYTES)
    _cap(resource.RLIMIT_CORE, 0)
    try:
        async with parsers:
            await parsers.prepare(Path(tempfile.mkdtemp(dir=folder)))
            deadline = time.monotonic() + seconds
            while True:
                began = time.process_time()
                _cap(resource.RLIMIT_CPU, int(began) + 1 + max_seconds)  # it ends even a regular expression
                await getattr(parsers, name)(random.Random(f"{seed} {number}"))
                pipe.send(time.process_time() - began)
                number += 1
                if time.monotonic() >= deadline:
                    break
    except Exception:
        pipe.send(clip_middle(traceback.format_exc(-4), 2_000))
    else:
        pipe.send("")


def _cap(kind, limit):
    resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m tests.soak.fuzz", description=__doc__.partition(": ")[2])
    parser.add_argument("--seconds", type=float, default=60, help="in all (default: 60); 0 is one input each")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=Parsers.NAMES, help="one parser")
    parser.add_argument("--first", type=int, default=0, help="the input to start at, to repeat a fault")
    options = parser.parse_args(argv)
    if options.seconds < 0 or options.first < 0:
        parser.error("--seconds and --first cannot be negative")
    names, faults = [options.only] if options.only else Parsers.NAMES, []
    print(f"{'Parser':<10}{'Inputs':>9}{'Slowest':>10}{'Faults':>8}", flush=True)
    for name in names:
        outcome = fuzz(name, options.seed, options.seconds / len(names), options.first)
        print(f"{name:<10}{outcome.inputs:>9,}{outcome.slowest:>8.2f} s{len(outcome.faults):>8}", flush=True)
        faults += outcome.faults
    for fault in faults:
        print(f"\n{fault}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
