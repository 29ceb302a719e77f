"""Uses git only as an object store. It never sees the target or the user's git settings."""

import hashlib
import os
import shutil
import struct
import subprocess
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

from locac_tui.core.errors import reason_of
from locac_tui.core.snapshots import SnapshotError
from locac_tui.core.text import one_line
from locac_tui.snapshots import listing
from locac_tui.snapshots.listing import FolderEntry
from locac_tui.system.programs import find_program

MAX_NEW_BYTES = 4 * 2**30
LISTING_NAME = "listing"

_TYPE_CODES = {"tree": 2, "blob": 3}
_HEADER = struct.Struct(">4sII")
# Below this, objects are stored one to a file: a pack for each small snapshot would slow every read.
MIN_PACKED_OBJECTS = 100

_SETTINGS = (
    "core.fsync=committed",
    "core.fsyncMethod=batch",
    "core.hooksPath=/dev/null",
    "repack.writeBitmaps=false",
)
_LEFTOVERS = (
    "*.lock",
    "*.new",
    "*.tmp",
    "refs/*/*.lock",
    "objects/tmp_*",
    "objects/*/tmp_*",
    "objects/pack/.tmp-*",
)


def object_id(content: bytes, kind: str = "blob") -> str:
    digest = hashlib.sha256(f"{kind} {len(content)}\0".encode())
    digest.update(content)
    return digest.hexdigest()


class Pack:
    """New objects, gathered in git's pack format."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._ids: set[str] = set()
        self._size = 0
        file.write(bytes(_HEADER.size))

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, content: bytes, kind: str = "blob", *, stored: str = "") -> str:
        """Add `content` and return its id. `stored` is an id that git already has, so it is not added."""
        oid = object_id(content, kind)
        if oid == stored or oid in self._ids:
            return oid
        self._ids.add(oid)
        self._size += len(content)
        if self._size > MAX_NEW_BYTES:
            raise SnapshotError(
                f"The target holds over {MAX_NEW_BYTES // 2**30} GB of new files, too much for a snapshot. "
                "Add its largest folders to the names that snapshots skip."
            )
        header = bytearray([_TYPE_CODES[kind] << 4 | len(content) & 15])
        size = len(content) >> 4
        while size:
            header[-1] |= 128
            header.append(size & 127)
            size >>= 7
        try:
            self._file.write(header + zlib.compress(content, 1))
        except OSError as error:  # The scan must not take this for a fault of the file that it is reading.
            raise SnapshotError(
                f"The snapshot could not be written: {reason_of(error)}. Check the disk under LOCAC_HOME."
            ) from error
        return oid

    def add_tree(self, listing_id: str, blobs: Mapping[bytes, str], trees: Mapping[bytes, str]) -> str:
        """A tree stops git from pruning a folder's objects. Names get a `_`, so that none is special to git."""
        rows = {LISTING_NAME.encode(): b"100644 %s\0%s" % (LISTING_NAME.encode(), bytes.fromhex(listing_id))}
        for name, oid in blobs.items():
            rows[b"_" + name] = b"100644 _%s\0%s" % (name, bytes.fromhex(oid))
        for name, oid in trees.items():
            rows[b"_" + name + b"/"] = b"40000 _%s\0%s" % (name, bytes.fromhex(oid))
        return self.add(b"".join([rows[key] for key in sorted(rows)]), "tree")

    def finish(self) -> IO[bytes]:
        self._file.seek(0)
        self._file.write(_HEADER.pack(b"PACK", 2, len(self)))
        self._file.seek(0)
        digest = hashlib.sha256()
        while chunk := self._file.read(2**20):
            digest.update(chunk)
        self._file.write(digest.digest())
        self._file.flush()
        self._file.seek(0)
        return self._file


class Objects:
    """Reads objects through one `git cat-file`."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests = requests
        self._replies = replies
        # Looking up many paths reads the same few folders again and again.
        self._listing = lru_cache(maxsize=256)(lambda name: listing.decode(self.read(name)))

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
        """The entries of a folder. Empty for anything else."""
        return self._listing(folder.value) if folder and listing.is_folder(folder) else {}


class Git:
    def __init__(self, repository: Path, target: Path, lock: int | None = None) -> None:
        if not (program := find_program("git", target)):
            raise SnapshotError(
                "Snapshots need git, and there is none on PATH outside the target. Install git 2.29 or later."
            )
        self._program = Path(program)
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
