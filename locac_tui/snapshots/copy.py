"""Writes a snapshot's files into an empty folder."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from locac_tui.snapshots.git import Objects
from locac_tui.snapshots.listing import FILE, FOLDER, LINK, FolderEntry


def write_copy(
    objects: Objects,
    top: dict[bytes, FolderEntry],
    target: Path,
    folder: Path,
    leave_out: Collection[bytes],
    check: Callable[[], None],
) -> None:
    """Files get the times that they have in `target`, by which a build tells what is out of date."""
    source, root = (os.path.join(os.fsencode(each), b"") for each in (target, folder))
    waiting = [(b"", top)]
    while waiting:
        prefix, entries = waiting.pop()
        for name, entry in entries.items():
            check()
            if (path := prefix + name) in leave_out:
                continue
            if entry.kind == FOLDER:
                os.mkdir(root + path)
                os.chmod(root + path, entry.mode | 0o700)
                waiting.append((path + b"/", objects.entries(entry)))
            elif entry.kind == LINK:
                os.symlink(objects.read(entry.value), root + path)
            elif entry.kind == FILE:
                with open(root + path, "xb") as file:
                    file.write(objects.read(entry.value))
                os.chmod(root + path, entry.mode)
                with suppress(OSError):
                    real = os.lstat(source + path)
                    os.utime(root + path, ns=(real.st_atime_ns, real.st_mtime_ns))
