"""A session's scratch folder, in which commands keep what does not belong in the target."""

import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path

from locac_tui.config.locations import Locations
from locac_tui.core.errors import LocacError
from locac_tui.system.folders import make_private, remove_tree

MAX_COPIED_BYTES = 100 * 2**20
MAX_COPIED_ENTRIES = 10_000
LEFT_OUT = "LEFT-OUT.txt"
_PARTIAL = (
    "This is a partial copy of the parent session's scratch folder. A fork gets only what can be read, "
    f"up to {MAX_COPIED_BYTES // 2**20} MB and {MAX_COPIED_ENTRIES:,} files and folders.\n"
)


class ScratchFolder:
    """Commands write it, so nothing in it is trusted, and no link in it is followed."""

    def __init__(self, places: Locations, session: str) -> None:
        # An imported file chooses its session's id, and two databases can hold the same one.
        key = session if places.has_own_database else f"{places.database}\0{session}"
        self.path = places.project / "scratch-folders" / hashlib.sha256(os.fsencode(key)).hexdigest()[:32]

    def made(self) -> Path:
        make_private(self.path)
        with suppress(OSError):
            self.path.chmod(0o700)  # a command may have closed it
        return self.path

    def remove(self) -> None:
        remove_tree(self.path)

    def copy_from(self, parent: "ScratchFolder") -> None:
        if parent.path.is_dir():
            with suppress(OSError, LocacError):  # the next command says what is wrong with the disk
                if not _copy(parent.made(), self.made()):
                    with open(self.path / LEFT_OUT, "x") as file:
                        file.write(_PARTIAL)


def _copy(source: Path, copy: Path) -> bool:
    """Return whether the copy is whole. It goes by descriptors, since a command may be changing the source."""
    room = MAX_COPIED_BYTES
    entries = 0
    failures = list[BaseException]()
    try:
        for above, folders, files, descriptor in os.fwalk(source, onerror=failures.append):
            for name in sorted([*folders, *files]):
                if (entries := entries + 1) > MAX_COPIED_ENTRIES:
                    return False
                try:
                    room -= _copy_entry(descriptor, name, copy / Path(above).relative_to(source) / name, room)
                except OSError as error:
                    failures.append(error)
                    # What stands at this name in the copy may be a link, and must not be written through.
                    folders[:] = [each for each in folders if each != name]
    except RecursionError:
        return False
    return not failures


def _copy_entry(folder: int, name: str, to: Path, room: int) -> int:
    """Return how many bytes it took."""
    if os.path.realpath(to.parent) != str(to.parent):
        raise OSError("a folder was a link a moment ago")
    mode = os.lstat(name, dir_fd=folder).st_mode
    if stat.S_ISDIR(mode):
        to.mkdir()
    elif stat.S_ISLNK(mode):
        to.symlink_to(os.readlink(name, dir_fd=folder))
    elif stat.S_ISREG(mode):
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
            if (size := os.fstat(file.fileno()).st_size) > room:
                raise OSError("it does not fit")
            with open(to, "xb") as written:
                written.write(file.read(size) or b"")
                os.fchmod(written.fileno(), mode & 0o777)
        return size
    return 0
