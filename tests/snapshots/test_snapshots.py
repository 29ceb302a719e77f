import os
import random
import shutil
import signal
import socket
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from locac_tui.core.paths import escape_name
from locac_tui.core.snapshots import (
    MAX_SNAPSHOT_DEPTH,
    MAX_SNAPSHOT_FILE_BYTES,
    SKIP_REASONS,
    FileChange,
    SnapshotError,
)
from locac_tui.snapshots import cache, scan
from locac_tui.snapshots.git import object_id
from locac_tui.snapshots.repository import Snapshots

PRELUDE = """
import os, signal, sys
from pathlib import Path
from locac_tui.snapshots.git import object_id
from locac_tui.snapshots.repository import Snapshots
snapshots = Snapshots(Path(sys.argv[1]), Path(sys.argv[2]), skip=["node_modules"], never=[])
os.chdir(sys.argv[2])
"""


@pytest.fixture
def target(tmp_path):
    (tmp_path / "target").mkdir()
    return tmp_path / "target"


@pytest.fixture
def snapshots(target):
    return reopen(target)


@pytest.fixture
def reads(monkeypatch):
    """The paths that scans read, with every file counted as settled."""
    paths, read_entry = [], scan.read_entry
    monkeypatch.setattr(scan, "SETTLING_NS", 0)
    monkeypatch.setattr(scan, "read_entry", lambda *args: paths.append(args[1]) or read_entry(*args))
    return paths


def reopen(target, skip=("node_modules",), never=()):
    return Snapshots(target.parent / "project", target, skip=skip, never=never)


def sh(folder, script):
    return subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True).stdout


def shadow(target, command):
    return sh(target.parent / "project/snapshots/shadow.git", f"git {command}")


def child(target, code):
    return [sys.executable, "-c", PRELUDE + code, target.parent / "project", target]


def state(folder):
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()
            found[escape_name(str(path.relative_to(folder)))] = (mode, content)
    return found


def roll_back(snapshots, snapshot, paths=None):
    return snapshots.restore(snapshot.id, snapshots.take().id, paths)


@pytest.mark.parametrize(
    ("setup", "change"),
    [
        (
            "echo .env > .gitignore; echo key > .env; echo a > a; echo b > b",
            "echo x > .env; rm a; echo c > c",
        ),
        ("echo .env > .gitignore; echo key > .env", "rm .gitignore"),
        (r"printf 'caf\351\r\n' > latin; printf '\0\1\377' > binary", "echo x > latin; echo y > binary"),
        (r"echo '* text eol=lf ident' > .gitattributes; printf '$Id$\r\n' > a", "rm a"),
        ("mkfifo .gitignore; echo a > a", "echo b > a"),
        ("echo a > a; chmod 640 a; mkdir -m 750 d", "chmod 4755 a; chmod 700 d"),
        ("mkdir -p empty/inner", "rm -r empty; mkdir -p other/inner"),
        ("echo a > a; mkdir d; echo b > d/b", "rm -r a d; mkdir a; echo c > a/c; echo d > d"),
        ("ln -s nowhere link; echo a > a", "rm link a; echo x > link; ln -s link a"),
        (r"""touch -- -rf 'a b' '"q"' 'git~1' ':(top)' listing "$(printf 'n\nl\351')" 'x\x41'""", "rm -- *"),
        ("echo a > a; touch -d 2400-01-01 a", "echo b > a"),
    ],
)
def test_a_rollback_is_exact_and_can_itself_be_rolled_back(target, snapshots, setup, change):
    sh(target, setup)
    before, first = state(target), snapshots.take()
    sh(target, change)
    after, second = state(target), snapshots.take()

    restored = reopen(target).restore(first.id, second.id)

    assert (state(target), restored.problems) == (before, [])
    assert restored.changed == snapshots.changes(second.id, first.id) != []
    assert snapshots.take().tree == first.tree != second.tree
    assert roll_back(snapshots, second).problems == []
    assert state(target) == after


def mutate(target, chance):
    names = ["a", "a.b", "a b", "d", "é", "caf\udce9", "line\nend", "back\\x41", ".gitignore"]
    path = target
    for _ in range(chance.randint(1, 3)):
        if path.is_symlink() or path.is_file():
            path.unlink()
        path.mkdir(exist_ok=True)
        path /= chance.choice(names)
    action = chance.choice(["write", "write", "write", "link", "folder", "delete", "mode"])
    if action == "mode":
        if path.exists() and not path.is_symlink():
            path.chmod(chance.choice([0o700, 0o755, 0o775]))
        return
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    if action == "write":
        path.write_bytes(chance.choice([b"", b"a\r\n", chance.randbytes(chance.randint(1, 5000))]))
    elif action == "link":
        path.symlink_to(chance.choice([*names, "..", "."]))
    elif action == "folder":
        path.mkdir()


@pytest.mark.parametrize("seed", range(10))
def test_random_trees_changes_and_restores_are_byte_exact(target, snapshots, seed, monkeypatch):
    if seed % 2:  # Trust the cache as soon as the file system's clock allows.
        monkeypatch.setattr(scan, "SETTLING_NS", 20_000_000)
    chance, history = random.Random(seed), []
    for _ in range(8):
        for _ in range(chance.randint(1, 12)):
            mutate(target, chance)
        time.sleep(0.02 * (seed % 2))
        current = snapshots.take()
        history.append((current, state(target)))
        assert all((old.tree == current.tree) == (files == history[-1][1]) for old, files in history)
        if chance.random() < 0.6:
            wanted, files = chance.choice(history)
            listed = [change.path for change in snapshots.changes(current.id, wanted.id)]
            restored = snapshots.restore(wanted.id, current.id, chance.choice([None, listed]))
            assert (state(target), restored.problems) == (files, [])
            assert [change.path for change in restored.changed] == listed
    shadow(target, "fsck --strict")


def test_changes_name_files_links_modes_and_empty_folders(target, snapshots):
    sh(target, "echo a > a; echo b > b; chmod 644 b; mkdir gone; ln -s a link")
    old = snapshots.take()
    sh(target, "echo z > a; chmod 755 b; rmdir gone; ln -sf b link; mkdir new; printf '\\0\\1\\2' > new/c")
    new = snapshots.take()

    found = {
        c.path: (c.kind, snapshots.diff(old.id, new.id, c.path).text)
        for c in snapshots.changes(old.id, new.id)
    }

    assert found == {
        "a": ("modified", "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+z"),
        "b": ("modified", "Mode of b changed from 644 to 755"),
        "gone": ("deleted", "gone deleted: a folder"),
        "link": ("modified", "link was a symbolic link to a and is now a symbolic link to b"),
        "new/c": ("added", "Binary file new/c added (3 bytes)"),
    }
    assert snapshots.read(old.id, "a") == b"a\n"
    assert [snapshots.read(old.id, path) for path in ("gone", "new/c", "a/b", "../a", "")] == [None] * 5


@pytest.mark.parametrize("bad", ["", "HEAD", "../../HEAD", "0" * 32, "a\0b", "\udce9", "--all", "f" * 9999])
def test_any_string_is_safe_as_an_id(snapshots, bad):
    assert not snapshots.has(bad)
    good = snapshots.take()
    snapshots.drop([bad])
    assert snapshots.has(good.id) and not snapshots.has(bad)
    with pytest.raises(SnapshotError, match="no snapshot"):
        snapshots.changes(good.id, bad)


def test_every_git_folder_is_untouched_and_none_of_its_settings_run(target, snapshots):
    sh(target, "git init -q; git init -q sub; echo a > sub/a")
    sh(target, f"git -C sub config core.fsmonitor 'touch {target.parent}/ran'")
    before, first = state(target), snapshots.take()
    sh(target, "rm sub/a")
    roll_back(snapshots, first)
    assert state(target) == before
    assert set(first.skipped) == {".git", "sub/.git"}
    assert not (target.parent / "ran").exists()


def test_the_users_git_settings_have_no_effect(target, snapshots, home, monkeypatch):
    sh(home, "mkdir hooks; printf '#!/bin/sh\\nexit 1' > hooks/reference-transaction; chmod +x hooks/*")
    (home / ".gitconfig").write_text(
        f"[core]\nautocrlf=true\nhooksPath={home}/hooks\n[commit]\ngpgsign=true\n"
    )
    for name in ("GIT_DIR", "GIT_OBJECT_DIRECTORY", "GIT_INDEX_FILE"):
        monkeypatch.setenv(name, str(home / "elsewhere"))
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    (target / "a").write_bytes(b"a\r\nb\n")
    assert snapshots.read(snapshots.take().id, "a") == b"a\r\nb\n"
    assert not (home / "elsewhere").exists()


def test_without_git_it_says_so_and_never_takes_one_from_the_target(target, snapshots, monkeypatch):
    sh(target, f"printf '#!/bin/sh\\n: > {target}/ran' > git; chmod +x git; ln -s target ../alias")
    monkeypatch.chdir(target)
    monkeypatch.setenv("PATH", f":.:{target}:{target.parent}/alias")
    with pytest.raises(SnapshotError, match="need git"):
        snapshots.take()
    assert not (target / "ran").exists()


def test_skipped_content_is_named_left_alone_and_reported_when_it_differs(target, snapshots, monkeypatch):
    sh(target, "mkdir -p a/node_modules/x; echo 1 > a/node_modules/x/i; echo small > grows; mkfifo pipe")
    (target / "huge").touch()
    os.truncate(target / "huge", 2 * 2**30)
    monkeypatch.chdir(target)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    old = snapshots.take()
    assert set(old.skipped) == {"a/node_modules", "huge", "pipe", "socket"}
    assert SKIP_REASONS[old.skipped["huge"]] == "larger than 10 MB"
    assert snapshots.unrestorable(old.id, snapshots.take().id) == []

    sh(target, "echo 22 > a/node_modules/x/i; rm huge; mkdir .git")
    os.truncate(target / "grows", MAX_SNAPSHOT_FILE_BYTES + 1)
    new = snapshots.take()

    assert snapshots.changes(old.id, new.id) == []
    assert list(dict(snapshots.unrestorable(old.id, new.id))) == [".git", "a/node_modules", "grows", "huge"]
    assert list(dict(snapshots.restore(old.id, new.id).problems)) == ["grows"]
    assert (target / "grows").stat().st_size > MAX_SNAPSHOT_FILE_BYTES


def test_a_folder_that_holds_skipped_content_gives_a_partial_rollback(target, snapshots):
    sh(target, "echo a > a; echo z > z")
    first = snapshots.take()
    sh(target, "rm a z; mkdir -p a/node_modules; echo b > a/b")
    restored = roll_back(snapshots, first)
    assert restored.changed == [FileChange("a/b", "deleted"), FileChange("z", "added")]
    assert "still holds" in dict(restored.problems)["a"]


def test_what_changed_after_the_last_snapshot_is_left_alone(target, snapshots):
    sh(target, "echo 1 > edited; echo 1 > deleted; echo 1 > fine")
    first = snapshots.take()
    sh(target, "echo 2 > edited; rm deleted; echo 2 > added; echo 2 > fine")
    current = snapshots.take()
    sh(target, "echo 3 > edited; echo 3 > deleted; echo 3 > added")
    restored = snapshots.restore(first.id, current.id)
    assert list(dict(restored.problems)) == ["added", "deleted", "edited"]
    assert {path.name: path.read_text() for path in target.iterdir()} == {
        **dict.fromkeys(["added", "deleted", "edited"], "3\n"),
        "fine": "1\n",
    }


def test_a_restore_writes_through_no_link(target, snapshots):
    sh(target, "mkdir ../outside d; echo 1 > d/a; echo same > ../outside/b; cp ../outside/b b; chmod 600 b")
    first = snapshots.take()
    sh(target, "rm d/a; ln -f ../outside/b b")
    current, outside = snapshots.take(), state(target.parent / "outside")
    sh(target, "rmdir d; ln -s ../outside d")
    assert list(dict(snapshots.restore(first.id, current.id).problems)) == ["d/a"]
    assert state(target.parent / "outside") == outside


def test_undo_restores_only_the_chosen_paths_and_their_folders(target, snapshots):
    sh(target, "mkdir -m 750 old; echo 1 > old/a; echo 1 > old/b")
    first = snapshots.take()
    sh(target, "rm -r old; mkdir -p new/deep shared; touch new/deep/c shared/agents shared/mine")
    assert roll_back(snapshots, first, ["old/a", "new/deep/c", "shared/agents"]).problems == []
    assert set(state(target)) == {"old", "old/a", "shared", "shared/mine"}
    assert stat.S_IMODE((target / "old").stat().st_mode) == 0o750


def test_unreadable_paths_are_skipped_and_read_only_folders_are_restored(target):
    sh(target, "mkdir ro shut; echo 1 > ro/a; touch secret; chmod 555 ro; chmod 0 shut secret")
    code = """
first = snapshots.take()
assert first.skipped == {"secret": "unreadable", "shut": "unreadable"}, first
os.system("chmod 755 ro; rm -r ro; mkdir new; touch new/b; chmod 555 new")
assert snapshots.restore(first.id, snapshots.take().id).problems == []
assert snapshots.take().tree == first.tree
"""
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if powerless and (not shutil.which("setpriv") or subprocess.run([*powerless, "true"]).returncode):
        pytest.skip("root can read everything, and setpriv cannot change that here")
    subprocess.run([*powerless, *child(target, code)], check=True)
    sh(target, "chmod -R u+rwx .")


def test_locacs_own_files_are_never_opened_kept_or_restored_over(target):
    sh(target, "mkdir data; echo 1 > data/config; echo stale > db-wal")
    unaware = reopen(target).take()
    database = sqlite3.connect(target / "db", isolation_level=None)
    database.executescript("create table t (a); begin exclusive")
    sh(target, "rm -f db-wal; echo 2 > data/config; ln db db-link; ln data/config config-link")
    snapshots = reopen(target, never=[target / name for name in ("data", "db", "db-wal")])

    current = snapshots.take()
    restored = snapshots.restore(unaware.id, current.id)

    assert set(current.skipped) == {"data", "db", "db-link", "config-link"}
    assert (restored.changed, snapshots.unrestorable(unaware.id, current.id)) == ([], [])
    assert not (target / "db-wal").exists() and (target / "data/config").read_text() == "2\n"
    rival = "import sqlite3; sqlite3.connect('db', timeout=0).execute('begin exclusive')"
    assert b"locked" in subprocess.run([sys.executable, "-c", rival], cwd=target, capture_output=True).stderr
    database.close()


def test_a_store_inside_the_target_is_private_and_skipped(target):
    snapshots = Snapshots(target / "data/project", target, skip=[], never=[])
    assert snapshots.take().tree == snapshots.take().tree
    assert stat.S_IMODE((target / "data/project/snapshots").stat().st_mode) == 0o700


def test_only_changed_files_are_read_again_after_a_restart(target, snapshots, reads):
    sh(target, "mkdir d; echo 1 > d/a; echo 1 > d/b; echo 1 > c; sleep 0.02")
    snapshots.take()
    reads.clear()
    sh(target, "cp -p d/a ../times; echo 2 > d/a; touch -r ../times d/a")
    assert snapshots.read(reopen(target).take().id, "d/a") == b"2\n"
    assert reads == [b"d/a"]


def test_names_that_come_and_go_in_a_settled_folder_are_seen(target, snapshots, reads):
    sh(target, "mkdir -p d/e/empty; touch d/e/a d/b; sleep 0.02")
    old = snapshots.take()
    assert snapshots.take().tree == old.tree
    sh(target, "touch -r d/e ../times; mv d/e/a d/e/empty/c; touch -r ../times d/e")
    assert snapshots.changes(old.id, snapshots.take().id) == [
        FileChange("d/e/a", "deleted"),
        FileChange("d/e/empty/c", "added"),
    ]


def test_a_fresh_file_is_read_again(target, snapshots, reads, monkeypatch):
    monkeypatch.setattr(scan, "SETTLING_NS", 10**12)
    sh(target, "echo 1 > a")
    assert snapshots.take().id != snapshots.take().id
    assert reads == [b"a", b"a"]


def test_a_torn_cache_or_new_settings_give_a_true_snapshot(target, snapshots, reads):
    sh(target, "echo 1 > a; sleep 0.02")
    first = snapshots.take()
    os.truncate(target.parent / "project/snapshots/shadow.git/stat-cache", 50)
    assert reopen(target).take().tree == first.tree
    assert set(reopen(target, skip=["a"]).take().skipped) == {"a"}


def test_dropping_frees_only_what_nobody_else_uses(target, snapshots, reads):
    sh(target, "echo shared > a; sleep 0.02")
    kept = snapshots.take()
    sh(target, "echo secret > b; sleep 0.02")
    dropped = snapshots.take()
    reopen(target).drop([dropped.id])
    assert not snapshots.has(dropped.id) and snapshots.read(kept.id, "a") == b"shared\n"
    assert b"secret" not in shadow(target, "cat-file --batch --batch-all-objects")
    assert snapshots.read(snapshots.take().id, "b") == b"secret\n"


def test_a_cache_file_that_lags_behind_stays_true(target, snapshots, reads, monkeypatch):
    sh(target, "echo 1 > a; sleep 0.02")
    snapshots.take()
    monkeypatch.setattr(cache, "MAX_UNSAVED_SHARE", 1)
    sh(target, "echo 2 > a; sleep 0.02")
    reopen(target).drop([snapshots.take().id])
    assert [one.read(one.take().id, "a") for one in (snapshots, reopen(target))] == [b"2\n"] * 2


def test_a_damaged_copy_is_not_written_into_the_target(target, snapshots):
    sh(target, "echo 1 > a")
    first, oid = snapshots.take(), object_id(b"1\n")
    sh(target, f"echo 2 > a; rm -f ../project/snapshots/shadow.git/objects/{oid[:2]}/{oid[2:]}")
    assert "damaged" in dict(roll_back(snapshots, first).problems)["a"]
    assert (target / "a").read_text() == "2\n"


def test_a_take_is_abandoned_when_progress_raises(target, snapshots):
    sh(target, "touch a b c")
    with pytest.raises(ZeroDivisionError):
        snapshots.take(lambda files: files / 0)
    assert shadow(target, "for-each-ref") == b""
    seen = []
    assert snapshots.read(snapshots.take(seen.append).id, "c") == b""
    assert seen[-1] == 3


def test_limits_and_a_missing_target_fail_loudly(target, snapshots, monkeypatch):
    (target / ("d/" * (MAX_SNAPSHOT_DEPTH + 5))).mkdir(parents=True)
    assert [SKIP_REASONS[why] for why in snapshots.take().skipped.values()] == ["more than 100 folders deep"]
    with pytest.raises(SnapshotError, match="lies inside"):
        reopen(target, never=[target.parent]).take()
    monkeypatch.setattr(scan, "MAX_ENTRIES", 2)
    with pytest.raises(SnapshotError, match="too many"):
        snapshots.take()
    shutil.rmtree(target)
    with pytest.raises(SnapshotError, match="No such file"):
        snapshots.take()


def test_takes_and_drops_can_run_side_by_side(target):
    sh(target, "echo 1 > a")

    def take_and_drop(_):
        snapshots = reopen(target)
        snapshots.drop([snapshots.take().id])
        return snapshots.read(snapshots.take().id, "a")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(take_and_drop, range(4))) == [b"1\n"] * 4


def test_kills_in_mid_snapshot_leave_every_snapshot_true(target, snapshots):
    chance = random.Random(0)
    for delay in (0, 0.005, 0.01, 0.02, 0.03, 0.05):
        for number in range(120):
            (target / str(number)).write_bytes(chance.randbytes(200))
        files = state(target)
        with subprocess.Popen(
            child(target, "print(flush=True)\nwhile True: snapshots.take()"), stdout=subprocess.PIPE
        ) as process:
            process.stdout.readline()
            time.sleep(delay)
            process.send_signal(signal.SIGKILL)
        taken = snapshots.take()
        sh(target, "rm *")
        assert (roll_back(snapshots, taken).problems, state(target)) == ([], files)
    store = target.parent / "project/snapshots/shadow.git"
    sh(store, f"touch objects/pack/tmp_pack_x packed-refs.lock refs/snapshots/{taken.id}.lock")
    snapshots.drop([taken.id])
    assert [*store.rglob("tmp_*"), *store.rglob("*.lock")] == []
    shadow(target, "fsck --strict")


def test_forgetting_a_snapshot_keeps_the_others_and_the_next_one_true(snapshots, target):
    (target / "a").write_text("kept")
    kept = snapshots.take()
    (target / "a").write_text("looked at")
    looked = snapshots.take()
    for _ in range(2):
        snapshots.forget(looked.id)
    snapshots.drop([])
    assert not snapshots.has(looked.id)
    assert snapshots.read(kept.id, "a") == b"kept"
    assert snapshots.read(snapshots.take().id, "a") == b"looked at"
