"""Opens files without following a symlink that appeared after the path was checked."""

import contextlib
import errno
import os
from collections.abc import Iterator, Sequence

MAX_FILE_BYTES = 20_000_000

_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


@contextlib.contextmanager
def open_folder(root: bytes | int, names: Sequence[bytes] = (), *, create: bool = False) -> Iterator[int]:
    """A descriptor of the folder that `names` lead to from `root`, a path or a descriptor, through no symlink."""
    folder = os.dup(root) if isinstance(root, int) else os.open(root, _FOLDER)
    try:
        for name in names:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            above = folder
            folder = os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
            os.close(above)
        yield folder
    finally:
        os.close(folder)


def read_known(name: bytes, inode: int, folder: int | None = None) -> bytes:
    """The bytes of a regular file that the caller has inspected, if it is still that file."""
    descriptor = os.open(name, _FILE, dir_fd=folder)
    try:
        status = os.fstat(descriptor)
        if status.st_ino != inode:
            raise OSError(errno.ESTALE, "It was replaced while it was being read")
        chunks = []
        size = 0
        while chunk := os.read(descriptor, min(max(status.st_size, 4096), MAX_FILE_BYTES)):
            chunks.append(chunk)
            size += len(chunk)
            if size > MAX_FILE_BYTES:
                raise OSError(errno.EFBIG, "It grew too large while it was being read")
        return b"".join(chunks)
    finally:
        os.close(descriptor)
