"""`grep` on the Linux kernel, against ripgrep alone."""

import asyncio
import os
import subprocess
from functools import partial
from pathlib import Path

from locac_tui.config.settings import Settings
from locac_tui.target.grep import grep, name_definitions
from locac_tui.target.outlines import outline
from locac_tui.target.target import Target
from tests.benchmarks.measuring import ratio, row, timed

# It is read here, since the benchmarks clear the environment.
KERNEL = os.environ.get("LOCAC_TEST_KERNEL")
PATTERNS = ("copy_string_kernel", r"(?i)passw(or)?d\s*=", r'(?i)(api_?key|secret|token)\s*=\s*"')


def kernel(bench):
    if not KERNEL:
        row("`grep`", "skipped: unpack Debian's linux-source-6.1, and name its folder in LOCAC_TEST_KERNEL")
        return
    target = Target(Path(KERNEL).resolve(), skip=Settings().skip)
    for pattern in PATTERNS:
        found = asyncio.run(grep(target, pattern))
        assert found.total == _ripgrep(target, pattern) > 0, pattern
        measures = (partial(timed, partial(each, target, pattern)) for each in (_search, _named, _ripgrep))
        search, named, alone = bench.medians(*measures)
        shown = pattern.replace("|", "\\|")
        ratio(f"`grep` for `{shown}` in {found.searched:,} files", search, alone, "ripgrep", 2)
        ratio(
            f"The same, with a first outline of the {len(found.counts)} that match", named, alone, "ripgrep"
        )
        ratio("The same search without ripgrep", _without_ripgrep(target, pattern, found), alone, "ripgrep")


def _search(target, pattern):
    asyncio.run(grep(target, pattern))


def _named(target, pattern):
    outline._cache = outline._Cache()
    asyncio.run(name_definitions(target, asyncio.run(grep(target, pattern))))


def _ripgrep(target, pattern):
    command = ["rg", "--no-config", "--no-ignore", "--hidden", "--line-number", pattern, "."]
    return subprocess.run(command, cwd=target.root, capture_output=True, check=True).stdout.count(b"\n")


def _without_ripgrep(target, pattern, expected):
    path, os.environ["PATH"], found = os.environ["PATH"], "", []
    try:
        seconds = timed(lambda: found.append(asyncio.run(grep(target, pattern, timeout_s=300))))
    finally:
        os.environ["PATH"] = path
    assert found == [expected], pattern
    return seconds
