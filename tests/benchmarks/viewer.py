"""The code viewer: opening a very long file, and moving through it."""

from statistics import median

from tests.benchmarks.measuring import KEY, ratio
from tests.benchmarks.screen import SAME

LINES = 250_000


def _source(count):
    return "".join(
        f"def handle_{n}(request):\n    name = request.args['name']  # step_{n}_\n"
        f"    return open(f'/srv/{{name}}').read({n})\n\n"
        for n in range(count // 4)
    )


def viewer(bench):
    target = bench.target("viewer")
    for count in (1_000, LINES):
        (target / f"lines_{count}.py").write_text(_source(count))

    def visit(count):
        """The first `/open` of a process, so it includes the viewer's imports."""
        with bench.locac(target) as terminal:
            terminal.type(KEY)
            terminal.written(KEY)
            terminal.wait_until_idle()
            terminal.time_to_settle(lambda: terminal.type(f"\x15/open lines_{count}.py:{count - 202}"))
            opened = terminal.time_until(f"step_{count // 4 - 51}_", lambda: terminal.press("enter"))
            terminal.wait_until_idle()
            return opened, median(terminal.time_to_settle(lambda: terminal.press("pageup")) for _ in range(5))

    rounds = [(bench.bare_launch(), *visit(1_000), *visit(LINES)) for _ in range(bench.runs)]
    bare, _, short_page, opened, page = map(median, zip(*rounds, strict=True))
    ratio(f"`/open` near the end of {LINES:,} lines, until painted", opened, bare, "bare app's launch", 1)
    ratio(f"Page up in the viewer, {LINES:,} lines", page, short_page, "1,000 lines", SAME)
