"""A small tmpfs that only one process and its children see, to be filled until writes fail with ENOSPC."""

import ctypes
import errno
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

_NEW_MOUNTS, _NEW_USER, _PRIVATE_THROUGHOUT = 0x20000, 0x10000000, 0x44000
_libc = ctypes.CDLL(None, use_errno=True)


def move_to_small_disk(folder, room=8_000_000):
    """Call it in a new process. From then on, that process sees a copy of `folder` on a disk of its own."""
    user, group = os.getuid(), os.getgid()
    if _libc.unshare(_NEW_MOUNTS):
        _check(_libc.unshare(_NEW_USER | _NEW_MOUNTS))
        for name, text in [
            ("setgroups", "deny"),
            ("uid_map", f"{user} {user} 1"),
            ("gid_map", f"{group} {group} 1"),
        ]:
            Path("/proc/self", name).write_text(text)
    _check(_libc.mount(None, b"/", None, _PRIVATE_THROUGHOUT, None))
    size = room + sum(path.lstat().st_size + 4096 for path in folder.rglob("*"))
    covered = os.open(folder, os.O_RDONLY)
    _check(_libc.mount(b"tmpfs", os.fsencode(folder), b"tmpfs", 0, f"size={size},mode=700".encode()))
    shutil.copytree(f"/proc/self/fd/{covered}", folder, symlinks=True, dirs_exist_ok=True)
    os.close(covered)


def fill(folder, leave=0):
    """Returns the file that takes up the room."""
    filler = Path(folder, "filler")
    with open(filler, "wb", buffering=0) as file:
        try:
            for _ in range(1_000):  # a bound, so that a mistake cannot fill a real disk
                file.write(bytes(1 << 18))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            file.truncate(max(file.tell() - leave, 0))
            return filler
    raise AssertionError(f"{folder} is not on a small disk")


@cache
def can_mount():
    with tempfile.TemporaryDirectory() as folder:
        if not (child := os.fork()):
            try:
                move_to_small_disk(Path(folder))
                os._exit(0)
            finally:
                os._exit(1)
        return os.waitpid(child, 0)[1] == 0


def _check(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
