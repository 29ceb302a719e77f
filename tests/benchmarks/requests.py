"""What goes over the wire: how soon after a tool's result, and whether the prompt cache can serve it."""

import subprocess
import sys
import tempfile
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from statistics import median

from locac_tui.core.log import ResultEntry
from tests.agent.sent import extends
from tests.benchmarks.measuring import ratio, row
from tests.benchmarks.seeding import LAST_WORDS, in_store, long_session
from tests.support.api import call, reply, think
from tests.support.command import Locac

STEPS = 12
# The SDK, given the same request in the ordinary way. The clock is the machine's, so the server shares it.
SDK = """
import asyncio, json, sys, time, anthropic
async def main():
    body, client = json.load(open(sys.argv[1])), anthropic.AsyncAnthropic(max_retries=0)
    for _ in range(int(sys.argv[2])):
        print(time.perf_counter())
        async for _ in await client.messages.create(**body):
            pass
asyncio.run(main())
"""


def turnaround(bench):
    api, source = bench.api, long_session(bench, 1_200, "context", compacted=False)
    (source / "notes.txt").write_text("a line\n" * 50)

    async def fork(repository):
        root = (await repository.sessions())[-1]
        return await repository.fork(root, root.length - 1)

    branch, first = in_store(source, fork), len(api.arrivals)
    # Each call differs, or the run would be ended for going round in circles.
    reads = (call("read_file", path="notes.txt", start_line=at + 1) for at in range(STEPS))
    api.script(*reads, "Finishedreading.")
    with bench.locac(source, "resume", branch.id) as terminal:
        terminal.written(LAST_WORDS)
        terminal.wait_until_idle()
        terminal.time_until("Finishedreading", lambda: terminal.type("read on\r"))

    async def results(repository):
        return await (await repository.history(branch.id)).latest(ResultEntry, STEPS)

    # A result's time is taken before it is stored, and is rounded down to a millisecond.
    epoch = time.time() - time.perf_counter()
    made = sorted(datetime.fromisoformat(e.created_at).timestamp() - epoch for e in in_store(source, results))
    own = median(arrived - at for at, arrived in zip(made, api.arrivals[first + 1 :], strict=True))
    body, first = bench.folder / "request.json", len(api.arrivals)
    body.write_bytes(api.raw[-1])
    api.script(*["ok"] * STEPS)
    sent = subprocess.run([bench.python, "-c", SDK, body, str(STEPS)], capture_output=True, check=True).stdout
    sdk = median(arrived - float(at) for at, arrived in zip(sent.split(), api.arrivals[first:], strict=True))
    ratio(
        f"Tool result to next request, {body.stat().st_size / 1e6:.1f} MB of context",
        own,
        sdk,
        "the SDK",
        1.5,
    )


def prefix(bench):
    api = bench.api

    def run(steps, *arguments):
        first = len(api.raw)
        reads = (call("read_file", path="a.py", start_line=at) for at in range(1, steps))
        api.script(*(reply(think("Next."), each) for each in reads), "Done.")
        done = locac(*arguments)
        if done.returncode:
            sys.exit(done.stderr)
        return api.raw[first:]

    with tempfile.TemporaryDirectory(dir=bench.folder) as target:
        Path(target, "a.py").write_text("print('a')\n" * 20)
        locac = Locac(target, bench.program)
        trunk = run(20, "audit") + run(15, "-c", "go on")
        # The request that the reply at seq 20 answered is the tenth.
        branch = locac("fork", locac.session_ids()[0], 21).stdout.split()[5]
        pairs = [*pairwise(trunk), *pairwise([trunk[9], *run(15, "resume", branch, "another way")])]
    kept = sum(extends(later, earlier) for earlier, later in pairs)
    measure = "Requests that begin with the bytes of the one before, over 50 steps, a restart and a fork"
    row(measure, f"{kept} of {len(pairs)}", target="all", met=kept == len(pairs))
