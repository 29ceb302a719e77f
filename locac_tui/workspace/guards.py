"""Which of the target's paths a command may not see, and which it may not change."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.paths import escape_name, unescape_name
from locac_tui.core.snapshots import Snapshot, is_cache
from locac_tui.snapshots.listing import skipped_version
from locac_tui.target.target import Target, fold_case

_HISTORY_NAMES = (".git", ".hg", ".svn", ".bzr", ".jj")
_PARTS_OF_A_BARE_REPOSITORY = {b"HEAD", b"objects", b"refs"}
_HIDDEN_ANYWAY = ("git", "own")


class Unseen(NamedTuple):
    hidden: list[Path]  # Excluded paths, the store, and sockets, which lead out of the sandbox.
    histories: list[Path]  # Version control's data, which holds every file that was ever committed.


def unseen_paths(target: Target) -> Unseen:
    """What a sandbox must hide. Any of the paths may be a symlink.

    There is no cap, and skipped folders are searched too, since a path that was missed would be exposed.
    """
    search = _SearchForUnseen(target)
    while search.pending:
        search.look_in(search.pending.pop())
    return Unseen(
        [_absolute(target.root, path) for path in sorted(search.hidden)],
        [_absolute(target.root, path) for path in sorted(search.histories)],
    )


class _SearchForUnseen:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._store = {path for path in target.store_paths() if os.path.lexists(target.raw(path))}
        self._store_devices = {inode: device for device, inode in target.store_identities()}
        self.hidden = set(self._store)
        self.histories: list[str] = []
        self.pending = [""]  # The folders that are still to be searched.

    def look_in(self, folder: str) -> None:
        try:
            # The dot makes this fail for a folder that can be listed, but not entered.
            with os.scandir(os.path.join(self._target.raw(folder), b".")) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError as error:
            if not folder:
                raise LocacError(
                    f"The target cannot be listed, so no command runs: {reason_of(error)}."
                ) from error
            self.hidden.add(folder)  # A command could make it readable, and find secrets there.
            return
        if folder and entries.keys() >= _PARTS_OF_A_BARE_REPOSITORY:
            self.histories.append(folder)
            return
        prefix = f"{folder}/" if folder else ""
        for entry in entries.values():
            with suppress(OSError):
                self._sort(entry, prefix)

    def _sort(self, entry: os.DirEntry[bytes], prefix: str) -> None:
        target = self._target
        name = escape_name(entry.name)
        path = prefix + name
        is_folder = entry.is_dir(follow_symlinks=False)
        is_file = entry.is_file(follow_symlinks=False)
        is_excluded = self._is_store(entry, path) or target.excludes(path, folder=is_folder)
        if is_excluded or (is_file and target.hides_from_commands(path)):
            self.hidden.add(path)
        elif fold_case(name) in _HISTORY_NAMES:
            self.histories.append(path)
        elif is_folder:
            self.pending.append(path)
        elif not is_file and _absolute(target.root, path).is_socket():
            self.hidden.add(path)

    def _is_store(self, entry: os.DirEntry[bytes], path: str) -> bool:
        """A hard link to the store has another path."""
        device = self._store_devices.get(entry.inode())
        return path in self._store or (device is not None and device == entry.stat().st_dev)


class _Made(NamedTuple):
    version: object  # As the command left it.
    by_auditor: bool


class Irreplaceable:
    """What no rollback can bring back: all that a snapshot leaves out.

    A build must be able to replace its own large output. So what a command made is not counted while it stays as
    the command left it, unless the auditor made it and the model wants to change it.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._made: dict[str, _Made] = {}

    def paths(self, snapshot: Snapshot, *, for_auditor: bool) -> list[str]:
        return [path for path in _left_out(snapshot) if not self._may_change(path, for_auditor)]

    def note_command(self, after: Snapshot, guarded: Collection[str], *, by_auditor: bool) -> None:
        """Remember what a command made. It could not touch what was `guarded`."""
        for path in set(_left_out(after)).difference(guarded):
            version = self._version(path)
            if path not in self._made or self._made[path].version != version:
                self._made[path] = _Made(version, by_auditor)

    def _may_change(self, path: str, for_auditor: bool) -> bool:
        made = self._made.get(path)
        if made is None or (made.by_auditor and not for_auditor):
            return False
        return made.version == self._version(path)

    def _version(self, path: str) -> object:
        raw = os.fsencode(_absolute(self._root, path))
        with suppress(OSError):
            return skipped_version(raw, os.lstat(raw))
        return None


def _left_out(snapshot: Snapshot) -> list[str]:
    return [
        path for path, why in snapshot.skipped.items() if why not in _HIDDEN_ANYWAY and not is_cache(path)
    ]


def _absolute(root: Path, path: str) -> Path:
    return root / os.fsdecode(unescape_name(path))
