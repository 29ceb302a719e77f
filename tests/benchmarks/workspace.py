"""Snapshots and the sandbox."""

import asyncio
import shutil
import subprocess
import time
from statistics import median, quantiles

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.workspace.workspace import Workspace
from tests.benchmarks.measuring import KEY, ms, ratio, row, timed
from tests.support.api import call

_GIT = ["git", "-c", "user.name=locac", "-c", "user.email=locac@example.invalid", "-c", "gc.auto=0"]
_BUBBLEWRAP = [
    *("bwrap", "--unshare-all", "--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev"),
    *(part for name in ("/bin", "/lib", "/lib64") for part in ("--ro-bind-try", name, name)),
    "true",
]


def tree(bench, files):
    target = bench.target(f"files-{files}")
    if not (target / ".git").exists():
        for number in range(files):
            path = target / f"package_{number // 1000}" / f"part_{number // 25 % 40}" / f"module_{number}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"def handler_{number}(request):\n    return {number}\n" * 20)
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "all"]):
            subprocess.run([*_GIT, *command], cwd=target, check=True)
        time.sleep(2.5)  # a snapshot reads again whatever is only just written
    return target


def snapshots(bench):
    for files in (5_000, 50_000):
        target = tree(bench, files)
        store = Workspace(Locations.find(str(target)), Settings()).snapshots
        store.take()

        def take(target=target, store=store):
            (target / "package_0/part_0/module_0.py").write_text(f"changed = {time.time()}\n")
            return timed(store.take)

        def status(target=target):
            return timed(
                lambda: subprocess.run(["git", "status"], cwd=target, capture_output=True, check=True)
            )

        ratio(
            f"Snapshot after one change, {files:,} files", *bench.medians(take, status), "`git status`", 2.5
        )
    _keys_during_a_snapshot(bench, target)


def _keys_during_a_snapshot(bench, target):
    shutil.rmtree(Locations.find(str(target)).project)
    bench.api.script(call("write_file", path="note.txt", content=str(time.time())), "Written.")
    with bench.locac(target, "--mode", "auto") as terminal:
        terminal.type(KEY)
        terminal.written(KEY)
        terminal.wait_until_idle()
        terminal.time_until("taking a snapshot", lambda: terminal.press("enter"))
        times = []
        while b"Written." not in terminal.raw:
            times += terminal.echoes(20)
    slow = quantiles(times, n=20)[-1]
    row(
        "Key echo during the first snapshot of 50,000 files",
        f"median {ms(median(times))}, 95th percentile {ms(slow)}",
    )


def sandbox(bench):
    box = Workspace(Locations.find(str(bench.target("empty"))), Settings()).sandbox

    async def compare():
        assert not await box.unavailable(), await box.unavailable()
        own, alone = [], []
        for _ in range(25):
            began = time.perf_counter()
            assert (await box.run("true", timeout_s=10, on_output=print)).exit_status == 0
            own.append(time.perf_counter() - began)
            alone.append(timed(lambda: subprocess.run(_BUBBLEWRAP, check=True)))
        return median(own), median(alone)

    ratio("A sandboxed `true`", *asyncio.run(compare()), "bubblewrap alone", 2)
