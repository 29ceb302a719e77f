"""The `git` program, run in an empty repository of our own that borrows the target's objects.

Git never sees the target's configuration, hooks, grafts or remotes, so nothing that they name can run or be fetched.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from locac_tui.domain.errors import LocacError
from locac_tui.domain.text import one_line
from locac_tui.system.programs import find_program
from locac_tui.workspace.refs import Refs, read_plain_file

MAX_INDEX_BYTES = 200_000_000
MAX_SECONDS = 60

_CONFIGURATION = """\
[core]
repositoryFormatVersion = 1
commitGraph = false
multiPackIndex = false
[extensions]
objectFormat = {object_format}
"""


class Git:
    def __init__(self, program: str, folder: Path, refs: Refs) -> None:
        self.folder = folder
        self.work_tree = folder / "tree"
        self._program = program
        self._refs = refs

    def run(self, *arguments: str | bytes, stdin: bytes = b"", allowed: tuple[int, ...] = (0,)) -> bytes:
        """What git prints. `allowed` are the exit codes that mean no failure."""
        with self.start(*arguments) as process:
            try:
                output, errors = process.communicate(stdin, MAX_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                raise unreadable("records", f"git did not answer within {MAX_SECONDS} seconds") from None
        if process.returncode not in allowed:
            raise unreadable("records", errors.decode(errors="replace"))
        return output

    def start(self, *arguments: str | bytes, stderr: int = subprocess.PIPE) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self._program, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=self.work_tree,
            env={
                "GIT_DIR": str(self.folder),
                "GIT_WORK_TREE": str(self.work_tree),
                "GIT_OBJECT_DIRECTORY": str(self._refs.common / "objects"),
                "GIT_CONFIG_NOSYSTEM": "1",
                "GIT_ATTR_NOSYSTEM": "1",
                "LC_ALL": "C",
            },
            start_new_session=True,
        )

    def copy_index(self) -> bool:
        """False if the target has no index. Git gets a copy, since it touches a split index when it reads one."""
        index = read_plain_file(self._refs.git / "index", MAX_INDEX_BYTES)
        if not index:
            return False
        (self.folder / "index").write_bytes(index)
        for shared in self._refs.git.glob("sharedindex.*"):
            (self.folder / shared.name).write_bytes(read_plain_file(shared, MAX_INDEX_BYTES))
        return True


@contextmanager
def own_git(top: Path, refs: Refs, object_format: str) -> Iterator[Git]:
    program = find_program("git", top)
    if not program:
        raise LocacError(
            "Reading a repository needs git, and there is none on PATH outside the target. Install git 2.29 or later."
        )
    with tempfile.TemporaryDirectory(prefix="locac-git-") as name:
        folder = Path(os.path.realpath(name))
        for each in ("refs", "info", "tree"):
            (folder / each).mkdir()
        (folder / "HEAD").write_text("ref: refs/heads/none\n")
        (folder / "config").write_text(_CONFIGURATION.format(object_format=object_format))
        yield Git(str(program), folder, refs)


def unreadable(what: str, reason: str) -> LocacError:
    return LocacError(f"The repository's {what} cannot be read ({one_line(reason, 100)}). Clone it afresh.")
