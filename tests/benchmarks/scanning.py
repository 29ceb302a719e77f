"""Scans of Django against the scripted server, and the planning of one of the Linux kernel."""

import ast
import json
import math
import os
import random
import re
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from locac_tui.system.decoding import decode, split_lines
from tests.benchmarks.measuring import ms, row, timed
from tests.support.api import ApiServer, call, reply
from tests.support.api.prompt import tokens_in
from tests.support.scans import closing as closing_line
from tests.support.scans import given, opening, openings, turn

# They are read here, since the benchmarks clear the environment.
DJANGO, KERNEL = os.environ.get("LOCAC_TEST_DJANGO"), os.environ.get("LOCAC_TEST_KERNEL")
FURTHER_REQUESTS = 3
REPLY_SECONDS = 2
CHANGED_FUNCTIONS = 41
SLOW_SCOPE = "django/db"  # one worker would take ten minutes over all of it
_BUDGET = ("--max-tokens", "1000M")


class Scanned(NamedTuple):
    seconds: float
    megabytes: float  # the most that it held
    api: ApiServer
    tokens: int  # as a budget counts them


def scanning(bench):
    if not DJANGO:
        row("A scan", "skipped: unpack the django==5.2.7 wheel, and name its folder in LOCAC_TEST_DJANGO")
        return
    with tempfile.TemporaryDirectory() as home:
        plan = _plan(bench, DJANGO, home)
        once = _scan(bench, DJANGO, home, "--jobs", "8")
        source = _check_all_was_shown(plan, once.api)
    with tempfile.TemporaryDirectory() as home:
        twice = _scan(bench, DJANGO, home, "--jobs", "8", "--passes", "2")
    for measure, tokens, most in (
        ("Budget tokens for each token of source", once.tokens, 1.6),
        ("Budget tokens that a further pass adds", twice.tokens - once.tokens, 0.7),
    ):
        share = tokens / source
        row(measure, f"{tokens:,}", f"{source:,} (the source)", f"{share:.2f}", most, share <= most)
    most = max(once.megabytes, twice.megabytes)
    row("Memory with eight workers, as plain text", f"{most:.0f} MB", target="250 MB", met=most <= 250)


def plans(bench):
    if not DJANGO:
        row("Planning", "skipped: name Django's folder in LOCAC_TEST_DJANGO")
        return
    with tempfile.TemporaryDirectory() as home:
        _scan(bench, DJANGO, home, "--jobs", "8")
        _planning(bench, DJANGO, "Django", home)


def rescans(bench):
    """Change one function at a time, drawn evenly from all of Django's, and plan the scan that follows."""
    if not DJANGO:
        row("A rescan", "skipped: name Django's folder in LOCAC_TEST_DJANGO")
        return
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as scratch:
        target = shutil.copytree(DJANGO, Path(scratch, "django"))
        _scan(bench, target, home, "--jobs", "8")
        plans = []
        for path, statement in random.Random(0).sample(_last_statements(target), CHANGED_FUNCTIONS):
            original = path.read_bytes()
            lines = original.split(b"\n")
            lines.insert(statement.end_lineno, b" " * statement.col_offset + b"weakened = True")
            path.write_bytes(b"\n".join(lines))
            plans.append(_plan(bench, target, home))
            path.write_bytes(original)
    counts = [len(plan["parts"]) for plan in plans]
    assert min(counts) >= 1, "a change made nothing due"
    median = statistics.median(counts)
    left_out = sum(bool(plan["too_common"]) for plan in plans)
    row(
        f"Parts in the median rescan, after a change to one of {CHANGED_FUNCTIONS} functions",
        f"{median} (at most {max(counts)})",
        f"{left_out} left out a name as too common",
        target="3",
        met=median <= 3,
    )


def _last_statements(target):
    """That of each function, with its file."""
    return [
        (path, node.body[-1])
        for path in sorted(target.rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]


def workers(bench):
    if not DJANGO:
        row("Eight workers", "skipped: name Django's folder in LOCAC_TEST_DJANGO")
        return
    times = {}
    for jobs in (1, 8):
        with tempfile.TemporaryDirectory() as home:
            done = _scan(bench, DJANGO, home, "--scope", SLOW_SCOPE, "--jobs", str(jobs), wait=REPLY_SECONDS)
            times[jobs], parts = done.seconds, len(openings(done.api))
    ideal = parts / math.ceil(parts / 8)
    share = times[1] / times[8] / ideal
    row(
        f"Eight workers on {parts} parts ({SLOW_SCOPE}), {REPLY_SECONDS} s for each reply",
        f"{times[8]:.1f} s",
        f"{times[1]:.1f} s (one worker)",
        f"{share:.0%} of {ideal:.1f}×",
        "85%",
        share >= 0.85,
    )


def kernel(bench):
    if not KERNEL:
        row("Planning", "skipped: unpack Debian's linux-source-6.1, and name its folder in LOCAC_TEST_KERNEL")
        return
    _planning(bench, KERNEL, "the Linux kernel", None, runs=1)


def _planning(bench, target, name, scanned_home, runs=None):
    """`scanned_home` has a finished scan of the target, if a rescan is to be timed too."""
    hashing = "find . -type f -print0 | xargs -0 sha256sum"
    with tempfile.TemporaryDirectory() as home:
        measures = {
            "hash": lambda: subprocess.run(hashing, shell=True, cwd=target, check=True, capture_output=True),
            "launch": lambda: _locac(bench, target, home, "sessions"),
            f"Planning a scan of {name}": lambda: _locac(bench, target, home, "--scan", "--dry-run"),
        }
        if scanned_home:
            rescan = f"A rescan of {name} with nothing changed"
            measures[rescan] = lambda: _locac(bench, target, scanned_home, "--scan")
        sent = len(bench.api.heard)
        hashed, launch, *times = bench.medians(*(lambda m=m: timed(m) for m in measures.values()), runs=runs)
    assert len(bench.api.heard) == sent, "planning or the rescan sent a request"
    for measure, seconds in zip(list(measures)[2:], times, strict=True):
        result = (seconds - launch) / hashed
        baseline = f"{ms(hashed)} (`sha256sum`), {ms(launch)} (launch)"
        row(measure, ms(seconds), baseline, f"{result:.2f}× and launch", "3×", result <= 3)


def _locac(bench, target, home, *arguments):
    env = {**os.environ, "LOCAC_HOME": home}
    return subprocess.run([bench.program, *arguments], cwd=target, env=env, check=True, capture_output=True)


def _plan(bench, target, home):
    return json.loads(_locac(bench, target, home, "--scan", "--dry-run", "--json").stdout)


def _scan(bench, target, home, *flags, wait=0):
    """Each scan has a server of its own, so that it begins with an empty prompt cache."""

    def respond(body):
        time.sleep(wait)
        if (at := turn(body)) == FURTHER_REQUESTS:
            return "I read the part, followed three calls out of it, and found nothing."
        return reply(
            call("read_file", path="django/utils/html.py", start_line=40 * at + 1, end_line=40 * at + 40)
        )

    (brief := Path(home, "brief.md")).write_text("A web framework. Requests come from outsiders.")
    with ApiServer() as api, tempfile.TemporaryFile() as output:
        api.respond, began, kilobytes = closing_line(respond), time.perf_counter(), 0
        command = [bench.program, "--scan", "--brief", brief, *_BUDGET, *flags]
        env = {**os.environ, **api.env, "LOCAC_HOME": home}
        process = subprocess.Popen(command, cwd=target, env=env, stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(OSError, TypeError):
                kilobytes = int(
                    re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
                )
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        output.seek(0)
        assert process.returncode == 0 and not api.rejected, (api.rejected, output.read()[-2_000:])
    with closing(sqlite3.connect(next(Path(home).rglob("*.db")))) as store:
        [(tokens,)] = store.execute("SELECT sum(input + cache_write + output + cache_read / 10) FROM spend")
    return Scanned(seconds, kilobytes * 1024 / 1e6, api, tokens)


def _check_all_was_shown(plan, api):
    """Compare what the server received with the files themselves. Returns the tokens of the source."""
    shown = set()
    for body in openings(api):
        text = opening(body)
        for path, first, last in given(body):
            lines = _lines_of(path)
            # A row ends at a character such as U+2028, and locac spells that out.
            rows = (
                f"{n:>4}\t{lines[n - 1].splitlines()[0] if lines[n - 1] else ''}"
                for n in range(first, last + 1)
            )
            at = text.index(f"=== {path}")
            for number, wanted in enumerate(rows, first):
                at = text.index(wanted, at)
                shown.add((path, number))
    named = {path for paths in plan["in_no_part"].values() for path in paths}
    files = {str(path.relative_to(DJANGO)) for path in Path(DJANGO).rglob("*") if path.is_file()} - named
    due = {(path, number) for path in files for number in range(1, len(_lines_of(path)) + 1)}
    measure = f"Lines in scope that a worker was shown, in {len(plan['parts'])} parts; no request rejected"
    row(measure, f"{len(shown & due):,}", f"{len(due):,} (on disk)", target="all", met=due <= shown)
    return sum(tokens_in("\n".join(_lines_of(path))) for path in files)


def _lines_of(path):
    return split_lines(decode(Path(DJANGO, path).read_bytes(), path).text)
