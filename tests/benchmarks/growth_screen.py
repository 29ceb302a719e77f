"""How the app's cost grows: each row is timed at its size and at a tenth of it.

The figure is the CPU time of the app, in a real terminal, from the command until it is idle again.
"""

import time

from locac_tui.core import log
from locac_tui.core.facts import Citation, Finding
from tests.benchmarks.measuring import KEY, processor_time, ratio
from tests.benchmarks.seeding import LAST_WORDS, add_session, built
from tests.support.api import call, reply

MOST = 12
CHARACTERS = 128_000 * 4
_BLOCKS = {
    "table": ("| File | Line | Note |\n|---|---|---|\n", "| src/app.py | {} | reaches the `sink` |\n", ""),
    "paragraph": ("", "Request {} reaches the sink. ", ""),
    "list": ("", "- Request {} reaches the **sink**\n", ""),
    "code block": ("```python\n", "value = check(request, {})\n", "```\n"),
}


def growth(bench):
    for where, line_of in (("a line each", lambda number: number), ("all on one line", lambda number: 1)):
        small, large = (_compare(bench, count, where, line_of) for count in (200, 2_000))
        ratio(f"`/compare`, 2,000 findings on each side, {where}", large, small, "a tenth", MOST)
    small, large = (_calls(bench, count) for count in (30, 300))
    ratio("300 calls in one reply", large, small, "a tenth", MOST)
    for name, shape in _BLOCKS.items():
        small, large = (_stream(bench, _block(*shape, size)) for size in (CHARACTERS // 10, CHARACTERS))
        ratio(f"A streamed {name} of 128,000 tokens", large, small, "a tenth", MOST)


def _block(opening, line, closing, size):
    lines = (line.format(f"{number:05}") for number in range(size // len(line.format("00000"))))
    return f"{opening}{''.join(lines)}{closing}\n\n{LAST_WORDS}"


def _stream(bench, text):
    """The deltas come at a steady pace, so ten times the text has ten times the repaints."""
    return _run(bench, bench.target("growth"), reply(text, chunk=256, delay=0.004))


def _calls(bench, count):
    target = bench.target("growth")
    for number in range(count):
        (target / f"{number}.py").write_text(f"value = {number}\n")
    calls = (call("read_file", path=f"{number}.py") for number in range(count))
    return _run(bench, target, reply(*calls), LAST_WORDS)


def _run(bench, target, *turns):
    bench.api.script("Warmed.", *turns)
    with bench.locac(target) as terminal:
        _await_keys(terminal)
        terminal.type("begin\r")
        terminal.written("Warmed.")
        return _cpu_until(terminal, "go on\r", LAST_WORDS)


def _compare(bench, count, where, line_of):
    ids = []

    async def fill(writer, target):
        for first in (1, count // 2):  # half of the findings are on both sides
            findings = [
                Finding(
                    f"F{at}", "A flaw", "high", Citation("a.js", line, line, f"run({number})"), "d", "CWE-79"
                )
                for at, number in enumerate(range(first, first + count), 1)
                for line in [line_of(number)]
            ]
            entries = [log.prompt("audit"), log.note("finding", "Found", "Found", findings)]
            ids.append((await add_session(writer, target, entries)).short_id)

    target = built(bench, f"compare-{count}-{where}-{time.time_ns()}", fill)
    with bench.locac(target, "resume", ids[0]) as terminal:
        _await_keys(terminal)
        return _cpu_until(terminal, f"/compare {ids[1]}\r", "only in A")


def _await_keys(terminal):
    terminal.type(KEY)
    terminal.written(KEY)
    terminal.press("ctrl+u")


def _cpu_until(terminal, typed, shown):
    terminal.wait_until_idle()
    before = processor_time(terminal.pid)
    terminal.time_until(shown, lambda: terminal.type(typed))
    terminal.wait_until_idle()
    return processor_time(terminal.pid) - before
