"""A scratch copy of the target, for a command that must not change the real files."""

import asyncio
import os
import stat
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.paths import unescape_name
from locac_tui.core.snapshots import Snapshot, is_cache
from locac_tui.sandbox.mounts import StandIn
from locac_tui.system.folders import make_private, remove_tree
from locac_tui.target.descriptors import open_folder
from locac_tui.workspace.guards import unseen_paths
from locac_tui.workspace.workspace import Workspace

_LENT = ("name", "large", "deep")  # what snapshots skip for these reasons is shown, and cannot be changed


@asynccontextmanager
async def scratch_copy(
    workspace: Workspace, now: Snapshot, check: Callable[[], None], old_id: str, taken_back: Collection[str]
) -> AsyncIterator[StandIn]:
    """The files of `now`, with those of `taken_back` as in `old_id`. The caller holds the change lease."""
    folder = workspace.locations.project / "scratch"

    def make() -> StandIn:
        remove_tree(folder)  # a killed locac may have left a copy
        make_private(folder)
        target = workspace.target
        copy = Path(tempfile.mkdtemp(dir=folder))
        covered = workspace.sandbox.covered(*unseen_paths(target))
        hidden = {os.fsencode(path) for path in covered}
        workspace.snapshots.copy(now.id, copy, hidden, check, old_id, taken_back)
        skipped = (path for path, why in now.skipped.items() if why in _LENT and not is_cache(path))
        lent = [path for path in map(unescape_name, skipped) if hidden.isdisjoint(_way_to(path))]
        return StandIn(
            copy, [Path(os.fsdecode(p)) for p in lent if _make_room(target.prefix, copy, p)], covered
        )

    try:
        try:
            stand_in = await asyncio.to_thread(make)
        except OSError as error:
            raise LocacError(
                f"The scratch copy could not be made: {reason_of(error)}. Check the disk under LOCAC_HOME."
            ) from error
        yield stand_in
    finally:
        await asyncio.to_thread(remove_tree, folder)


def _way_to(path: bytes) -> Iterator[bytes]:
    while path:
        yield path
        path = os.path.dirname(path)


def _make_room(root: bytes, copy: Path, path: bytes) -> bool:
    """Make the place at which a skipped path is mounted. A link is copied, since a mount would follow it."""
    *folders, name = path.split(b"/")
    with (
        suppress(FileNotFoundError, FileExistsError, NotADirectoryError),
        open_folder(root, folders) as real,
        open_folder(os.fsencode(copy), folders, create=True) as parent,
    ):
        mode = os.lstat(name, dir_fd=real).st_mode
        if stat.S_ISLNK(mode):
            os.symlink(os.readlink(name, dir_fd=real), name, dir_fd=parent)
        elif stat.S_ISDIR(mode):
            os.mkdir(name, dir_fd=parent)
        elif stat.S_ISREG(mode):
            os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent))
        return stat.S_ISDIR(mode) or stat.S_ISREG(mode)
    return False
