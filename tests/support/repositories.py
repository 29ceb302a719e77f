"""Real git repositories, made by git itself."""

import subprocess

from tests.support.audits import write_files


def git(root, *arguments, **options):
    who = [
        "-c",
        "user.name=Tester",
        "-c",
        "user.email=tester@example.org",
        "-c",
        "protocol.file.allow=always",
    ]
    done = subprocess.run(
        ["git", *who, *map(str, arguments)], cwd=root, capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(root, files=None, message="Change it", **options):
    """Write the files, commit all that is there, and return the commit's id."""
    git(write_files(root, files or {}), "add", "--all", "--force")
    git(root, "commit", "--quiet", "--allow-empty", "-m", message, **options)
    return git(root, "rev-parse", "HEAD")


def start_branch(root, files=None, *init):
    """A repository with one commit on `main`, and the branch `work` checked out. Returns that commit's id."""
    root.mkdir(exist_ok=True)
    git(root, "init", "--quiet", "--initial-branch=main", *init)
    base = commit(root, files, "Begin")
    git(root, "checkout", "--quiet", "-b", "work")
    return base
