"""Replaces a file so that it is never seen half written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_replace(path: Path | bytes, folder: int | None = None) -> Iterator[bytes]:
    """Yield an unused name beside `path`. What the block creates there replaces `path`, unless it raises."""
    draft = os.path.join(os.path.dirname(os.fsencode(path)), f".locac-{os.urandom(8).hex()}.tmp".encode())
    try:
        yield draft
        os.replace(draft, path, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise


def create_file(name: bytes, mode: int = 0o600, folder: int | None = None) -> BinaryIO:
    return open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder), "wb")
