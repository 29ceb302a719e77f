"""A command destroys nothing that a rollback cannot bring back, and finds no secret in version control's data."""

import os
import socket
import subprocess

import pytest

from locac_tui.core.snapshots import MAX_SNAPSHOT_FILE_BYTES
from locac_tui.sandbox import mounts
from tests.sessions.moves import NO, YES, answering, bash, on_disk, roll_back, write
from tests.support.audits import write_files

pytestmark = pytest.mark.usefixtures("needs_sandbox")

LARGE = MAX_SNAPSHOT_FILE_BYTES + 1
GIT = "git -c user.name=a -c user.email=a@example.invalid"
MARKER = "FAKE-MARKER"


def make_large(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(b"precious")
        file.truncate(LARGE)


def sh(folder, script):
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, errors="replace")


@pytest.fixture
def stocked(target):
    write_files(target, {"node_modules/a/index.js": "1", "api/.venv/lib.py": "2", "sub/.git/HEAD": "3"})
    make_large(target / "data.db")
    make_large(target / "deep/down/data.db")
    os.mkfifo(target / "pipe")
    (target / ".venv").symlink_to("api/.venv")
    return target


@pytest.fixture(params=["with layers", "on an old bubblewrap"])
def any_bubblewrap(request, tmp_path, monkeypatch):
    if request.param == "on an old bubblewrap":
        old = tmp_path / "programs/bwrap"
        old.parent.mkdir()
        real = sh(tmp_path, "command -v bwrap").strip()
        old.write_text(f'#!/bin/sh\ncase "$*" in *--tmp-overlay*) exit 1;; esac\nexec {real} "$@"\n')
        old.chmod(0o755)
        monkeypatch.setenv("PATH", f"{old.parent}:{os.environ['PATH']}")


async def test_a_rollback_undoes_whatever_a_command_did(audits, stocked, any_bubblewrap):
    before = on_disk(stocked)
    live = await audits.new("auto")
    ruin = (
        "echo x > data.db; echo x >> node_modules/a/index.js; touch api/.venv/new; ln data.db twin; : > twin;"
        "mv deep/down up; mv node_modules old; rm -rf ./* .venv"
    )
    [result] = await audits.calls(live, bash(ruin))
    assert "No rollback could bring these back" in result.text and "data.db" in result.text
    assert not (stocked / "README.md").exists()
    await roll_back(live)
    assert before.items() <= on_disk(stocked).items()
    assert not (stocked / "api/.venv/new").exists()
    assert (stocked / "pipe").is_fifo() and (stocked / ".venv").is_symlink()


async def test_a_build_works_twice(audits, stocked, any_bubblewrap):
    write_files(stocked, {"__pycache__/a.pyc": "old"})
    build = (
        "set -e; mkdir -p node_modules/.cache/tool dist; cat node_modules/a/index.js > node_modules/.cache/tool/a;"
        f"echo new > __pycache__/a.pyc; rm -f dist/app; truncate -s {LARGE} dist/app"
    )
    results = await audits.calls(await audits.new("auto"), bash(build), bash(build))
    assert [result.failed for result in results] == [False, False]
    assert (stocked / "dist/app").stat().st_size == LARGE


async def test_a_write_that_does_not_last_is_never_silent(audits, stocked):
    live = await audits.new("auto")
    wrote, read = await audits.calls(
        live, bash("echo 2 > node_modules/a/index.js"), bash("cat node_modules/a/*")
    )
    assert "refused or dropped" in wrote.text
    assert read.text == "1\n[exit 0]"


async def test_what_the_auditor_made_or_changed_is_guarded(audits, target):
    live = await audits.new("auto")
    await live.commands.run(f"truncate -s {LARGE} backup")
    await audits.calls(live, bash(f"truncate -s {LARGE} built"))
    make_large(target / "built")
    await audits.calls(live, bash("rm backup built"))
    assert (target / "backup").exists() and (target / "built").exists()


async def test_the_auditor_is_asked_for_just_that_path_even_in_auto_mode(audits, stocked):
    live = await audits.new("auto")
    remove = bash("rm data.db deep/down/data.db", unprotect=["data.db"])
    await audits.calls(live, remove)
    assert (stocked / "data.db").exists()
    asked = answering(live, NO, YES)
    await audits.calls(live, bash("rm data.db", unprotect=["data.db"]))
    assert (stocked / "data.db").exists()
    await audits.calls(live, bash("rm data.db deep/down/data.db", unprotect=["./data.db"]))
    assert "data.db" in asked[1].warning and not asked[1].repeatable
    assert not (stocked / "data.db").exists() and (stocked / "deep/down/data.db").exists()


async def test_edits_and_the_auditors_commands_follow_the_same_rule(audits, stocked):
    before = on_disk(stocked)
    live = await audits.new("auto")
    await live.commands.run("rm -rf data.db node_modules")
    results = await audits.calls(live, write("node_modules/a/index.js", "x"), write("data.db", "x"))
    assert all(result.failed for result in results)
    assert on_disk(stocked) == before


async def test_a_folder_of_many_large_files_needs_one_guard(audits, target, monkeypatch):
    monkeypatch.setattr(mounts, "MAX_GUARDS", 2)
    monkeypatch.setattr(mounts, "_MAX_KEPT_IN_A_FOLDER", 2)
    for name in "abc":
        make_large(target / "films" / name)
    [result] = await audits.calls(await audits.new("auto"), bash("rm films/*; echo ran"))
    assert "ran" in result.text and len(list((target / "films").iterdir())) == 3


async def test_a_socket_in_the_target_is_out_of_reach(audits, target, monkeypatch):
    monkeypatch.chdir(target)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("ours.sock")
        [result] = await audits.calls(await audits.new("auto"), bash("test -S ours.sock"))
    assert result.failed


async def test_no_history_yields_a_secret(audits, target):
    write_files(target, {"gone.txt": MARKER, ".svn/pristine/ab": MARKER})
    sh(
        target,
        f"git init -q; git add gone.txt; {GIT} commit -qm first; git rm -q gone.txt; {GIT} commit -qm second;"
        f"git remote add origin https://me:{MARKER}@example.invalid/r; git clone -q --bare . mirror;"
        "git clone -q . node_modules/nested",
    )
    search = (
        "for d in .git mirror node_modules/nested/.git; do git --git-dir=$d log -p --all;"
        "git --git-dir=$d cat-file --batch-all-objects --batch; done; git show HEAD~:gone.txt; git remote -v;"
        "grep -r FAKE .; true"
    )
    assert sh(target, search).count(MARKER) >= 8
    live = await audits.new("auto")
    [result] = await audits.calls(live, bash(search))
    assert MARKER not in result.text and "the `history`" in result.text
    live.permissions.mode = "read-only"
    assert MARKER not in (await live.commands.run(search)).output


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
async def test_a_build_can_still_name_its_commit(audits, target, algorithm):
    sh(target, f"git init -q --object-format={algorithm}; git add -A; {GIT} commit -qm first")
    ask = (
        "git rev-parse HEAD; git rev-parse --short HEAD; git describe --always; git rev-parse --show-toplevel"
    )
    before = on_disk(target)
    live = await audits.new("auto")
    named, _ = await audits.calls(live, bash(ask), bash("git clean -fdx; git reset --hard"))
    assert named.text.startswith(sh(target, ask))
    assert on_disk(target) == before


@pytest.mark.skipif(os.geteuid() == 0, reason="root can enter any folder")
async def test_closing_a_folder_does_not_lift_its_guards(audits, target):
    write_files(target, {"data/key.txt": MARKER})
    make_large(target / "data/large")
    live = await audits.new("auto", exclude=("key.txt",))
    reopen = "chmod 700 data; cat data/key.txt; rm data/large"
    _, result = await audits.calls(live, bash("chmod 400 data"), bash(reopen))
    (target / "data").chmod(0o700)
    assert MARKER not in result.text and (target / "data/large").exists()
