import asyncio
import fcntl
import os
import select
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import pytest

from locac_tui.sandbox import mounts, process
from locac_tui.sandbox.mounts import Layout
from locac_tui.sandbox.process import CommandResult, SandboxError
from locac_tui.sandbox.runner import Sandbox
from tests.support.audits import until
from tests.support.sandbox import needs_sandbox  # noqa: F401

sandboxed = pytest.mark.usefixtures("needs_sandbox")

# Every process of this command holds the pipe open, so its end shows that all of them are gone.
LINGERING = "exec 9> alive; (trap '' TERM; sleep 60; touch late) & echo ready; sleep 60; touch late"


@pytest.fixture
def target(home):
    (home / "target").mkdir()
    return home / "target"


@pytest.fixture
def sandbox(target, home):
    return Sandbox(target, private=[home, home / "data"], toolchains=[], folder=home / "own")


@pytest.fixture(params=[True, False], ids=["confined", "unconfined"])
def confined(request):
    if request.param:
        request.getfixturevalue("needs_sandbox")
    return request.param


@pytest.fixture
def all_gone(target):
    os.mkfifo(target / "alive")
    pipe = os.open(target / "alive", os.O_RDONLY | os.O_NONBLOCK)

    def wait():
        return bool(select.select([pipe], [], [], 20)[0]) and not (target / "late").exists()

    yield wait
    os.close(pipe)


def sh(folder, script):
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)


async def run(sandbox, command, **options):
    return await sandbox.run(command, **{"timeout_s": 30, "on_output": lambda _: None, **options})


async def succeeding(sandbox, commands, **options):
    """Those of `commands` that succeed."""
    script = "\n".join(f"({command}) >/dev/null 2>&1 && echo {at}" for at, command in enumerate(commands))
    return [commands[int(at)] for at in (await run(sandbox, script, **options)).output.split()]


async def test_output_is_merged_and_streamed_as_valid_text(sandbox, target, confined):
    pieces = []

    def on_output(text):
        pieces.append(text)
        (target / "heard").touch()

    command = r"printf 'a\303'; until [ -e heard ]; do sleep 0.01; done; printf '\251\377\303' >&2; exit 3"
    result = await run(sandbox, command, on_output=on_output, confined=confined)
    assert result == CommandResult("aé\ufffd\ufffd", 3, "")
    assert (pieces[0], "".join(pieces)) == ("a", result.output)


async def test_a_command_has_no_terminal_input_or_inherited_secret(sandbox, confined, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-secret")
    command = "cat; env; (: < /dev/tty) 2>/dev/null && echo terminal" + "; cat /proc/*/environ" * confined
    output = (await run(sandbox, command, confined=confined)).output
    assert "TERM=dumb" in output
    assert not any(text in output for text in ("dummy-secret", "terminal\n", f"HOME={home}"))


async def test_death_by_a_signal_is_reported_as_a_shell_would(sandbox, confined):
    assert (await run(sandbox, "kill -9 $$", confined=confined)).exit_status == 137


async def test_endless_output_stops_the_command(sandbox, confined):
    result = await run(sandbox, "yes", confined=confined)
    assert (len(result.output), result.exit_status, result.stopped) == (
        process.MAX_OUTPUT_BYTES,
        None,
        "output",
    )


async def test_a_time_out_ends_every_descendant(sandbox, confined, all_gone):
    assert await run(sandbox, LINGERING, timeout_s=1, confined=confined) == CommandResult(
        "ready\n", None, "timeout"
    )
    assert all_gone()


async def test_background_jobs_end_with_the_command(sandbox, confined, all_gone):
    assert (await run(sandbox, "exec 9> alive; (sleep 60; touch late) &", confined=confined)).exit_status == 0
    assert all_gone()


async def test_cancelling_ends_every_descendant(sandbox, confined, all_gone):
    task = asyncio.create_task(run(sandbox, LINGERING, on_output=lambda _: task.cancel(), confined=confined))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert all_gone()


async def test_a_failing_listener_ends_the_command(sandbox, confined, all_gone):
    with pytest.raises(ZeroDivisionError):
        await run(sandbox, LINGERING, on_output=lambda _: 1 / 0, confined=confined)
    assert all_gone()


@sandboxed
async def test_nothing_is_left_by_the_time_a_cancellation_returns(sandbox, target):
    await sandbox.unavailable()
    descriptors = len(os.listdir("/proc/self/fd"))
    with (target / "lock").open("w") as lock:
        for delay in (0, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.1):
            task = asyncio.create_task(run(sandbox, "setsid flock lock sleep 60 & sleep 60"))
            await asyncio.sleep(delay)
            while task.cancel():
                await asyncio.sleep(0)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(lock, fcntl.LOCK_UN)
        await asyncio.sleep(0.2)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    await until(lambda: len(os.listdir("/proc/self/fd")) <= descriptors, 10)


def start_locac(target, command, confined, preparation=""):
    code = f"""
import asyncio, os, pathlib, subprocess
from locac_tui.sandbox.runner import Sandbox
async def main():
    sandbox = Sandbox(pathlib.Path({str(target)!r}), private=[], toolchains=[])
    await sandbox.unavailable()
    {preparation}
    await sandbox.run({command!r}, timeout_s=60, on_output=print, confined={confined})
asyncio.run(main())"""
    return subprocess.Popen([sys.executable, "-uc", code], stdout=subprocess.PIPE)


def test_locacs_death_ends_every_descendant(target, confined, all_gone):
    with start_locac(target, LINGERING, confined) as locac:
        assert locac.stdout.readline() == b"ready\n"
        locac.kill()
    assert all_gone()


def processes_with(marker):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [int(path.parent.name)] * (marker.encode() in path.read_bytes())
    return found


@pytest.mark.parametrize(
    ("owner", "step"), [("subprocess", "Popen"), ("process.Process", "_start")], ids=["unguarded", "guarded"]
)
def test_locacs_death_just_after_the_start_leaves_no_process(target, confined, owner, step):
    die = (
        f"from locac_tui.sandbox import process; step = {owner}.{step}; "
        f"{owner}.{step} = lambda *a, **k: (step(*a, **k), os.kill(os.getpid(), 9))"
    )
    marker = f"marker-{os.urandom(8).hex()}"
    with start_locac(target, f": {marker}; sleep 0.5; touch late", confined, die) as locac:
        assert locac.wait() == -9
    time.sleep(0.8)
    deadline = time.monotonic() + 20
    while (left := processes_with(marker)) and time.monotonic() < deadline:
        time.sleep(0.05)
    for pid in left:
        os.kill(pid, 9)
    assert not left and not (target / "late").exists()


@pytest.mark.parametrize(("command", "said"), [("a\0b", "NUL"), ("a" * 200_000, "long")], ids=["nul", "long"])
async def test_a_command_that_cannot_be_passed_is_refused(sandbox, command, said):
    with pytest.raises(SandboxError, match=said):
        await run(sandbox, command)


async def test_a_missing_target_is_an_error_not_an_exit_status(sandbox, target, confined):
    await sandbox.unavailable()
    target.rmdir()
    with pytest.raises(SandboxError, match="could not"):
        await run(sandbox, "true", confined=confined)


@sandboxed
async def test_only_the_target_and_scratch_folders_can_be_written(sandbox, target, home):
    sh(home, "mkdir data; echo secret > data/db; echo secret > key; ln -s ../key target/link")
    allowed = ["touch made", "touch /tmp/a ~/a /dev/shm/a", "grep -q 'CapEff:.0*$' /proc/self/status"]
    refused = [f"cat {home}/key", "cat link", "ls ../data", *(f"test -w {p}" for p in ("/", "/usr", "/dev"))]
    assert await succeeding(sandbox, [*allowed, *refused, "test -w /proc/sys/kernel/hostname"]) == allowed
    assert (target / "made").exists() and not (home / "a").exists()


@sandboxed
async def test_listeners_outside_are_out_of_reach(sandbox, home, monkeypatch):
    monkeypatch.chdir(home)
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(socket.AF_UNIX) as local:
        local.bind("socket")
        connect = f": > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        commands = [connect, f"test -S {home}/socket"]
        assert await succeeding(sandbox, [*commands, "grep localhost /etc/hosts"]) == [
            "grep localhost /etc/hosts"
        ]
        assert await succeeding(sandbox, commands, confined=False) == commands


@sandboxed
async def test_every_git_is_hidden_and_stays_where_it_is(sandbox, target):
    sh(target, "mkdir -p .git a/sub/.git linked store/one store/two pointing; touch .git/config")
    sh(target, "ln -s ../store/one linked/.git; echo 'gitdir: ../store/two' > pointing/.git")
    sh(target, "mkdir dangling outward; ln -s nowhere dangling/.git; ln -s ../.. outward/.git")
    git_dirs = [
        target / name / ".git" for name in ("a/sub", "linked", "pointing", "dangling", "outward", "gone")
    ]
    attempts = [
        *(f"touch {path}/x" for path in (".git", "a/sub/.git", "linked/.git", "store/two")),
        *("echo x > pointing/.git", "mv .git g", "mv a b", "mv a/sub a/b", "ln .git/config c", "umount .git"),
    ]
    assert await succeeding(sandbox, [*attempts, "touch a/sub/ok"], git_dirs=git_dirs) == ["touch a/sub/ok"]
    assert await succeeding(sandbox, ["touch .git/x", "cat .git/config"]) == []


@sandboxed
async def test_hidden_files_cannot_be_read_moved_or_linked(sandbox, target):
    sh(target, "mkdir -p a/b keys .git/c; for f in a/b/env keys/k real .git/c/d; do echo secret > $f; done")
    sh(target, "ln a/b/env twin; ln -s real link; echo open > a/open")
    hidden = [target / name for name in ("a/b/env", "keys", "keys/k", "link", ".git/c/d", "missing")]
    attempts = [
        "mv a z",
        "mv a/b a/z",
        "mv keys z",
        "ln a/b/env z",
        "rm a/b/env",
        "touch keys/z",
        "touch .git/c/z",
    ]
    assert await succeeding(sandbox, attempts, hidden=hidden) == []
    assert (await run(sandbox, "grep -Rhs . .", hidden=hidden)).output == "open\n"
    assert (target / "a/b/env").read_text() == "secret\n" and not (target / "missing").exists()


@sandboxed
async def test_too_many_guards_are_refused(sandbox, target, monkeypatch):
    monkeypatch.setattr(mounts, "MAX_GUARDS", 2)
    sh(target, "touch a b c")
    with pytest.raises(SandboxError, match="Exclude whole folders"):
        await run(sandbox, "true", hidden=list(target.iterdir()))


@sandboxed
async def test_a_toolchain_is_on_path_and_read_only_with_its_interpreter(target, home):
    sh(home, "mkdir -p prefix/bin real/bin; printf '#!/bin/sh\\n' > prefix/bin/python; chmod +x prefix/bin/*")
    sh(home, f"ln -s {home}/prefix/bin/python real/bin; echo 'home = {home}/prefix/bin' > real/pyvenv.cfg")
    sh(home, "ln -s real venv; mkdir keys; ln -s ../keys target/.venv")
    toolchains = [home / "venv", target / ".venv", home / "missing"]
    sandbox = Sandbox(target, private=[home], toolchains=toolchains)
    ours = f"test $(command -v python) = {home}/venv/bin/python && python"
    assert await succeeding(sandbox, [ours, "touch ../venv/x", "ls ../keys"]) == [ours]


@pytest.mark.parametrize("toolchain", ["/", ".", "..", "data", "data/projects", "alias"])
def test_a_toolchain_that_would_expose_something_private_is_refused(target, home, toolchain):
    (home / "alias").symlink_to(".")
    sandbox = Sandbox(target, private=[home, home / "data"], toolchains=[home / toolchain])
    assert "would expose" in sandbox.refusal()


@sandboxed
async def test_a_target_that_holds_something_private_is_refused(sandbox, target, home):
    assert sandbox.refusal() == ""
    (target / "link").symlink_to(home / "data")
    for folder, private in ((home, home), (target, target / "a/db"), (target, target / "link")):
        refusing = Sandbox(folder, private=[private], toolchains=[])
        assert str(private) in refusing.refusal()
        with pytest.raises(SandboxError, match="refused"):
            await run(refusing, "true")


def fake_bubblewrap(folder, script):
    folder.mkdir(exist_ok=True)
    (folder / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bwrap").chmod(0o755)
    return str(folder)


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is looked for only on Linux")
async def test_a_missing_or_refused_bubblewrap_is_explained(target, home, monkeypatch):
    monkeypatch.chdir(target)
    monkeypatch.setenv("PATH", f".:{fake_bubblewrap(target, 'exit 0')}")
    assert "not installed" in await Sandbox(target, private=[], toolchains=[]).unavailable()

    monkeypatch.setenv("PATH", fake_bubblewrap(home / "bin", "echo 'bwrap: uid map: denied' >&2; exit 1"))
    sandbox = Sandbox(target, private=[], toolchains=[])
    with pytest.raises(SandboxError, match=r"uid map: denied.*user namespaces.*If the sandbox is refused"):
        await run(sandbox, "touch ran")
    assert not (target / "ran").exists()


@sandboxed
async def test_an_older_bubblewrap_works_without_the_newer_flags(sandbox, home, monkeypatch):
    script = f"""echo >> {home}/calls
for word; do case $word in --disable-userns|--size) echo "Unknown option $word" >&2; exit 1; esac; done
exec {shutil.which("bwrap")} "$@" """
    monkeypatch.setenv("PATH", fake_bubblewrap(home / "bin", script))
    assert [await sandbox.unavailable(), await sandbox.unavailable()] == ["", ""]
    assert (await run(sandbox, "echo hello")).output == "hello\n"
    assert len(Path(home / "calls").read_text()) == 4


def test_the_layout_resolves_paths_as_the_system_does(target):
    sh(target, "mkdir -p a/b; ln -s a/b down; ln -s .. a/up; ln -s / top; ln -s absent dangling")
    names = ("a", "b", "down", "up", "top", "dangling", "..")
    paths = [target.joinpath(*parts) for parts in product(names, repeat=3)]
    assert Layout(target, paths, []).private == [Path(os.path.realpath(path)) for path in paths]
