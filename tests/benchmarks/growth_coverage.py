"""Coverage of a large target over many sessions."""

import asyncio
import time
from statistics import median

from locac_tui.core import log
from locac_tui.core.facts import Read
from locac_tui.core.session import SessionInfo
from locac_tui.coverage.contents import Content
from locac_tui.coverage.measuring import project_coverage
from locac_tui.coverage.scope import divide
from locac_tui.store.repository import Repository, new_id
from locac_tui.target.files import read_text
from locac_tui.target.target import Target
from tests.benchmarks.measuring import ratio

FILES, LINES, SESSIONS, READS = 900, 176, 1_000, 20  # about the size of Django
MANY_FILES = 80_000


def coverage(bench):
    first, again = asyncio.run(_times(bench))
    what = f"Coverage of {FILES * LINES:,} lines over {SESSIONS:,} sessions, again"
    ratio(what, again, first, "the first time")
    many, few = (median(_dividing(count) for _ in range(3)) for count in (MANY_FILES, MANY_FILES // 10))
    ratio(f"Divide {MANY_FILES:,} files by a scope", many, 10 * few, f"ten times {MANY_FILES // 10:,} files")


async def _times(bench):
    root = bench.target("coverage")
    paths = [f"module_{number}.py" for number in range(FILES)]
    for path in paths:
        (root / path).write_text(f"value = compute(request, '{path}')\n" * LINES)
    target = Target(root)
    versions = [read_text(target, path).version for path in paths]
    repository = await Repository.open(bench.folder / f"coverage-{new_id()}.db")
    try:
        for number in range(SESSIONS):
            picked = [(number * READS + each) % FILES for each in range(READS)]
            reads = [Read(paths[at], 1 + number % 100, 70 + number % 100, versions[at]) for at in picked]
            async with repository.writing() as writer:
                session = await writer.create(SessionInfo(new_id(), "", "", ""))
                await writer.append(session.id, [log.note("files", "read", facts=reads)])
        await asyncio.sleep(2)  # a younger file is always read again
        times = []
        for _ in range(bench.runs + 1):
            began = time.perf_counter()
            assert (await project_coverage(repository, target)).read
            times.append(time.perf_counter() - began)
        return times[0], median(times[1:])
    finally:
        await repository.aclose()


def _dividing(count):
    files = [Content(f"src/part_{number // 20}/file_{number}.py", 100, 10) for number in range(count)]
    began = time.perf_counter()
    assert len(divide(files, ["src/**", "lib", "!tests"]).in_scope) == count
    return time.perf_counter() - began
