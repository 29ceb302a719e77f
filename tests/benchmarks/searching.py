"""Importing long JSONL sessions, and searching them with historia."""

import os
import shutil
import subprocess
import time
from statistics import median

from msgspec.structs import replace

from locac_tui.agent.historia import look_up
from locac_tui.config.locations import Locations
from locac_tui.core.session import SessionInfo
from locac_tui.store.repository import new_id
from locac_tui.transfer.records import json_line, message_record, session_record
from tests.benchmarks.measuring import ratio, row, timed
from tests.benchmarks.seeding import COMMON_TERM, MODEL, RARE_TERM, history, in_store

# The peak is read by a small parent of the import's own: a child of this process would inherit its size.
PEAK = (
    "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]); print(resource.getrusage(-1)[2])"
)


def import_and_search(bench):
    imports = {}
    for length in (20_000, 200_000):
        target, file = bench.target(f"imported-{length}"), _jsonl(bench, length)
        times, peaks = zip(*(_import(bench, target, file) for _ in range(5)), strict=True)
        imports[length] = median(times), median(peaks)
        for term, name, most in ((RARE_TERM, "a rare term", 0.1), (COMMON_TERM, "a term in every entry", 1)):
            [searched] = bench.medians(lambda term=term, file=file: timed(lambda: _ripgrep(term, file)))
            took = in_store(target, lambda repository, term=term: _look_up(bench, repository, term))
            ratio(
                f"historia, {name}, {length:,} entries",
                took,
                searched,
                "`rg`",
                most if length == 200_000 else None,
            )
    (short, small), (long, large) = imports.values()
    row(
        "Import 200,000 entries",
        f"{long:.1f} s",
        f"{short:.1f} s (20,000)",
        f"{long / short:.1f}×",
        "linear",
        long / short <= 12,
    )
    row(
        "Memory of that import",
        f"{large:.0f} MB",
        f"{small:.0f} MB (20,000)",
        f"{large / small:.2f}×",
        "flat",
        large / small <= 1.25,
    )


def _jsonl(bench, length):
    path = bench.folder / f"session-{length}.jsonl"
    if not path.exists():
        with path.open("w", encoding="utf-8") as file:
            file.write(json_line(session_record(SessionInfo(new_id(), "a long audit", MODEL, "target"))))
            for seq, entry in enumerate(history(length)):
                file.write(json_line(message_record(replace(entry, seq=seq))))
    return path


def _import(bench, target, file):
    shutil.rmtree(Locations.find(str(target)).project, ignore_errors=True)
    began = time.perf_counter()
    done = subprocess.run(
        [bench.python, "-c", PEAK, bench.program, "import", file], cwd=target, capture_output=True, check=True
    )
    took = time.perf_counter() - began
    os.sync()
    return took, int(done.stdout.split()[-1]) * 1024 / 1e6


def _ripgrep(term, file):
    # Counting is its quickest way to see every match.
    subprocess.run(["rg", "--count", term, file], capture_output=True, check=True)


async def _look_up(bench, repository, term):
    times = []
    for _ in range(bench.runs + 1):
        began = time.perf_counter()
        assert (await look_up(repository, term)).hits
        times.append(time.perf_counter() - began)
    return median(times[1:])
