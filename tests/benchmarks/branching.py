"""Forks, and the pickers that list steps and sessions."""

import time
from statistics import median

from tests.benchmarks.measuring import ms, ratio, row
from tests.benchmarks.screen import SAME
from tests.benchmarks.seeding import LAST_WORDS, in_store, long_session, many_sessions

FORKS = 25


def fork(bench):
    async def forking(repository):
        async def size():
            return (
                await repository.database.read(
                    "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
                )
            )[0][0]

        source, times, branches, growth = (await repository.sessions())[-1], [], [], 0
        for _ in range(FORKS):
            before, began = await size(), time.perf_counter()
            branches.append(await repository.fork(source, source.length - 5))
            times.append(time.perf_counter() - began)
            growth = max(growth, await size() - before)
        for branch in branches:
            await repository.delete(branch)
        return median(times), growth

    lengths = (100, 10_000, 100_000)
    rounds = [[in_store(long_session(bench, length), forking) for length in lengths] for _ in range(5)]
    short, *longer = (median(each[at][0] for each in rounds) for at in range(3))
    for length, took in zip(lengths[1:], longer, strict=True):
        row(
            f"Fork {length:,} entries",
            ms(took),
            f"{ms(short)} (100 entries)",
            f"{took / short:.2f}×",
            "the same",
            took / short <= SAME,
        )
    growth = max(each[-1][1] for each in rounds)
    row(
        "The most that one fork of 100,000 entries adds to the store",
        f"{growth / 1000:.1f} KB",
        target="under 16 KB",
        met=growth < 16_000,
    )


def pickers(bench):
    cases = [
        (f"`/fork` on {n:,} entries", long_session(bench, n), "/fork", "The retry leaves behind")
        for n in (10_000, 100_000)
    ]
    cases += [
        (f"`/tree` on {n:,} sessions", many_sessions(bench, n), "/tree", "This is the live")
        for n in (500, 5_000)
    ]
    cases.append(
        (
            "`/tree` on a chain 1,000 deep",
            many_sessions(bench, 1_000, chain=True),
            "/tree",
            "This is the live",
        )
    )
    for name, target, command, preview in cases:

        def opening(target=target, command=command, preview=preview):
            """The first time in a new process, until the list and its preview are both drawn."""
            with bench.locac(target, "-c") as terminal:
                terminal.written(LAST_WORDS)
                terminal.wait_until_idle()
                terminal.time_to_settle(lambda: terminal.type(command))
                return terminal.time_until(preview, lambda: terminal.press("enter"))

        bare, took = bench.medians(bench.bare_launch, opening, runs=5)
        ratio(f"Open {name}", took, bare, "bare app's launch", 1)
