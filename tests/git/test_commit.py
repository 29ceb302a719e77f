import os
import subprocess

import pytest

from locac_tui.git.head import head_commit

ID = "ab" * 20


def git(folder, *arguments):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def test_the_commit_is_the_one_that_git_reports(tmp_path):
    repo = tmp_path / "repo"
    (repo / "inner").mkdir(parents=True)
    git(repo, "init", "-b", "topic/é")
    assert head_commit(repo) == ""
    git(repo, "commit", "--allow-empty", "-m", "one")
    first = git(repo, "rev-parse", "HEAD")
    assert head_commit(repo) == head_commit(repo / "inner") == first
    git(repo, "worktree", "add", "-b", "other", "../tree")
    git(repo, "pack-refs", "--all")
    assert head_commit(repo) == head_commit(tmp_path / "tree") == first
    git(repo, "commit", "--allow-empty", "-m", "two")
    assert head_commit(repo) == git(repo, "rev-parse", "HEAD") != head_commit(tmp_path / "tree")
    git(repo, "switch", "--detach", first)
    assert head_commit(repo) == first


@pytest.mark.parametrize(
    "head",
    [b"ref: ../secret", b"ref: refs/../../secret", b"ref: refs/loop", b"ref: refs/\0", b"\xff", b"ab" * 21],
)
def test_a_hostile_head_gives_nothing(tmp_path, head):
    (tmp_path / ".git/refs").mkdir(parents=True)
    (tmp_path / "secret").write_text(ID)
    (tmp_path / ".git/refs/loop").write_text("ref: refs/loop")
    (tmp_path / ".git/HEAD").write_bytes(head)
    assert head_commit(tmp_path) == ""


def huge(path):
    path.write_text(f"{ID} refs/heads/main\n")
    os.truncate(path, 2**31)


@pytest.mark.parametrize("name", ["HEAD", "commondir", "packed-refs", "refs/heads/main"])
@pytest.mark.parametrize("make", [os.mkfifo, huge, lambda path: path.symlink_to(os.environ["HOME"] + "/key")])
def test_fifos_huge_files_and_symlinks_are_not_read(tmp_path, home, name, make):
    (home / "key").write_text(ID)
    (tmp_path / ".git/refs/heads").mkdir(parents=True)
    if name != "HEAD":
        (tmp_path / ".git/HEAD").write_text("ref: refs/heads/main\n")
    make(tmp_path / ".git" / name)
    assert head_commit(tmp_path) == ""


@pytest.mark.parametrize("pointer", [b"gitdir: \0", b"gitdir: .git", b"gitdir: " + b"a" * 3000, b"junk"])
def test_a_hostile_gitdir_file_gives_nothing(tmp_path, pointer):
    (tmp_path / ".git").write_bytes(pointer)
    assert head_commit(tmp_path) == ""
