"""The app while eight workers scan Django: its memory, and how quickly it echoes a key."""

import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.measuring import KEY, ratio, row
from tests.benchmarks.scanning import DJANGO, FURTHER_REQUESTS
from tests.support.api import call, reply
from tests.support.scans import paths, turn

KEYS = 20


def _worker(body):
    """Each reply streams for about a second."""
    words = "Following this value to its caller. " * 10
    read = [call("read_file", path=paths(body)[0], end_line=60)] * (turn(body) < FURTHER_REQUESTS)
    return reply(words, *read, chunk=16, delay=0.04)


def scan_in_the_app(bench):
    if not DJANGO:
        row("A scan in the app", "skipped: name Django's folder in LOCAC_TEST_DJANGO")
        return
    with bench.bare() as terminal:
        terminal.type(KEY)
        terminal.written(KEY)
        terminal.wait_until_idle()
        bare = median(terminal.echoes(2 * KEYS))
    bench.api.respond, asked = _worker, len(bench.api.requests)
    with tempfile.TemporaryDirectory() as folder:
        (brief := Path(folder, "brief.md")).write_text("A web framework.")
        flags = ("--jobs", "8", "--max-tokens", "1000M", "--db", f"{folder}/store.db", "--brief", brief)
        with bench.locac(DJANGO, "--scan", *flags) as terminal:
            terminal.written("Estimate")
            terminal.time_until("Board of", lambda: terminal.press("ctrl+y"))
            bench.api.wait_for_requests(asked + 16)
            on_board = terminal.echoes(KEYS)
            terminal.time_until("F3 board", lambda: terminal.press("escape"))
            at_prompt = terminal.echoes(2 * KEYS)
            assert "scanning:" in terminal.text, "the scan ended before the last key"
            terminal.wait_for("The scan has ended", 600)
            status = Path(f"/proc/{terminal.pid}/status").read_text()
    bench.api.respond = None
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    row("Peak memory with eight workers, in the app", f"{peak:.0f} MB", target="250 MB", met=peak <= 250)
    ratio("Key echo with eight workers, at the prompt: median", median(at_prompt), bare, "bare app", 2)
    ratio("Key echo with eight workers, on the board: median", median(on_board), bare, "bare app", 2)
