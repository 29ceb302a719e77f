"""The files that this process's output ends up in."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def output_files() -> list[os.stat_result]:
    """Those that stdout and stderr go to: directly or, where there is a /proc, through a pipeline such as `tee`."""
    pending = []
    for descriptor in (1, 2):
        with suppress(OSError):
            pending.append(os.fstat(descriptor))
    files = []
    followed = set()
    while pending:
        status = pending.pop()
        if stat.S_ISREG(status.st_mode):
            files.append(status)
        elif stat.S_ISFIFO(status.st_mode) and status.st_ino not in followed:
            followed.add(status.st_ino)
            pending += _written_by_readers_of(status)
    return files


def _written_by_readers_of(pipe: os.stat_result) -> list[os.stat_result]:
    written = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(process / "fd/0") != f"pipe:[{pipe.st_ino}]":
                continue
            for link in (process / "fd").iterdir():
                # The link's own mode says how the file was opened.
                if link.lstat().st_mode & stat.S_IWUSR:
                    written.append(link.stat())
    return written
