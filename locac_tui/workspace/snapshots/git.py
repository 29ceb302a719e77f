"""Git as an object store, nothing more: it never sees the target, or the user's git settings."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from locac_tui.domain.snapshots import SnapshotError
from locac_tui.domain.text import one_line
from locac_tui.workspace.snapshots import listing
from locac_tui.workspace.snapshots.listing import FolderEntry
from locac_tui.workspace.snapshots.pack import Pack, object_id

# Below this, objects are stored one to a file: a pack for each small snapshot would slow every read.
MIN_PACKED_OBJECTS = 100

_SETTINGS = (
    "core.fsync=committed",
    "core.fsyncMethod=batch",
    "core.hooksPath=/dev/null",
    "repack.writeBitmaps=false",
)
_LEFTOVERS = ("*.lock", "*.new", "refs/*/*.lock", "objects/tmp_*", "objects/*/tmp_*", "objects/pack/.tmp-*")


def _find_git(target: Path) -> Path:
    """Relative entries of PATH, and those in the target, could name a program that the target supplies."""
    root = os.path.realpath(target)
    for folder in os.get_exec_path():
        if os.path.isabs(folder) and (found := shutil.which(os.path.join(folder, "git"))):
            places = (folder, os.path.realpath(folder), os.path.realpath(found))
            if not any(Path(place).is_relative_to(root) for place in places):
                return Path(found)
    raise SnapshotError(
        "Snapshots need git, and there is none on PATH outside the target. Install git 2.29 or later."
    )


class Objects:
    """Reads objects through one `git cat-file`."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests = requests
        self._replies = replies

    def read(self, name: str) -> bytes:
        """The content of a blob, checked against its id."""
        with suppress(BrokenPipeError):
            self._requests.write(f"{name}\n".encode())
        fields = self._replies.readline().decode().split()
        if len(fields) == 3:
            content = self._replies.read(int(fields[2]))
            self._replies.read(1)
            if object_id(content) == fields[0]:
                return content
        raise SnapshotError("The stored copy is missing or damaged. Try another snapshot.")

    def entries(self, folder: FolderEntry | None) -> dict[bytes, FolderEntry]:
        """What a folder holds; anything else holds nothing."""
        return listing.decode(self.read(folder.value)) if folder and listing.is_folder(folder) else {}


class Git:
    def __init__(self, repository: Path, target: Path, lock: int | None = None) -> None:
        self._program = _find_git(target)
        self._repository = repository
        # Git inherits the lock, so one that outlives a killed locac still keeps the next writer out.
        self._inherited = () if lock is None else (lock,)

    def create(self) -> None:
        """Make the repository if there is none. A kill leaves either a whole one or none."""
        if self._repository.exists():
            return
        draft = self._repository.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        self.run("init", "--quiet", "--bare", "--template=", "--object-format=sha256", repository=draft)
        draft.rename(self._repository)

    def store(self, pack: Pack) -> None:
        if len(pack) >= MIN_PACKED_OBJECTS:
            self.run("index-pack", "--stdin", stdin=pack.finish())
        elif len(pack):
            self.run("unpack-objects", "-q", stdin=pack.finish())

    def sweep(self) -> None:
        """Remove what a killed git left behind. The caller holds the lock."""
        for pattern in _LEFTOVERS:
            for path in list(self._repository.glob(pattern)):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()

    def run(self, *arguments: str, stdin: IO[bytes] | bytes = b"", repository: Path | None = None) -> str:
        source = subprocess.PIPE if isinstance(stdin, bytes) else stdin
        with self._start(arguments, source, subprocess.PIPE, repository) as process:
            output, errors = process.communicate(stdin if isinstance(stdin, bytes) else None)
        if process.returncode:
            cause = one_line(errors.decode(errors="replace")) or f"exit status {process.returncode}"
            raise SnapshotError(
                f"git {arguments[0]} failed in {self._repository}: {cause}. "
                "Check that the disk has room and that git is 2.29 or later."
            )
        return output.decode()

    @contextmanager
    def objects(self) -> Iterator[Objects]:
        with self._start(("cat-file", "--batch"), subprocess.PIPE, subprocess.DEVNULL) as process:
            assert process.stdin and process.stdout
            with open(process.stdout.fileno(), "rb", closefd=False) as replies:
                yield Objects(process.stdin, replies)

    def _start(
        self, arguments: tuple[str, ...], stdin: IO[bytes] | int, stderr: int, repository: Path | None = None
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self._program, *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments],
            bufsize=0,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=self._repository.parent,
            env={
                "PATH": str(self._program.parent),
                "GIT_DIR": str(repository or self._repository),
                "GIT_CONFIG_GLOBAL": os.devnull,
                "GIT_CONFIG_NOSYSTEM": "1",
                "GIT_DEFAULT_REF_FORMAT": "files",
                "LC_ALL": "C",
            },
            pass_fds=self._inherited,
            start_new_session=True,
        )
