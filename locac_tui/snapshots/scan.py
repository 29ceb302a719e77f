"""Walks the target and reads what changed since the last scan. The target's ignore files have no effect."""

import hashlib
import os
import struct
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from stat import S_IFMT, S_IMODE, S_ISDIR, S_ISLNK

from locac_tui.core.errors import reason_of
from locac_tui.core.paths import escape_name
from locac_tui.core.snapshots import MAX_SNAPSHOT_DEPTH, SnapshotError
from locac_tui.snapshots import listing
from locac_tui.snapshots.cache import Folder
from locac_tui.snapshots.git import Pack
from locac_tui.snapshots.listing import (
    FOLDER,
    OWN_DATA,
    SKIPPED,
    FolderEntry,
    OwnFiles,
    folder_version,
    lstat_or_none,
    read_entry,
    skipped_version,
    version,
)
from locac_tui.target.descriptors import open_folder

MAX_ENTRIES = 1_000_000
# Some file systems keep coarse times, so a file this fresh could change again and look the same.
SETTLING_NS = 2_000_000_000
PROGRESS_INTERVAL_S = 0.05

_STAMP = struct.Struct("=IqddQ")
_NO_STAMP = bytes(_STAMP.size)


class Scan:
    def __init__(
        self,
        target: Path,
        skip: Collection[str],
        own: OwnFiles,
        known: dict[bytes, Folder],
        pack: Pack,
        progress: Callable[[int], None],
    ) -> None:
        self.folders: dict[bytes, Folder] = {}
        self._root = os.fsencode(target)
        self._skip = {os.fsencode(name) for name in skip}
        self._own = own
        self._known = known
        self._pack = pack
        self._progress = progress
        self._settled = time.time_ns() - SETTLING_NS
        self._files = 0
        self._next_report = 0.0

    def run(self) -> Folder:
        with open_folder(self._root) as descriptor:
            top = self.folders[b""] = self._scan_folder(descriptor, b"", b"")
        self._progress(self._files)
        return top

    def _count_files(self, files: int) -> None:
        self._files += files
        if self._files + len(self.folders) > MAX_ENTRIES:
            raise SnapshotError(
                f"The target holds over {MAX_ENTRIES:,} files, too many for a snapshot. "
                "Add its largest folders to the names that snapshots skip."
            )
        if (now := time.monotonic()) >= self._next_report:
            self._next_report = now + PROGRESS_INTERVAL_S
            self._progress(self._files)

    def _scan_folder(self, descriptor: int, prefix: bytes, stamp: bytes) -> Folder:
        """`prefix` is the folder's path and a slash, or empty. An unchanged file costs one lstat."""
        known = self._known.get(prefix)
        if known and stamp and known.stamp == stamp:
            names = known.names.split(b"/") if known.names else []
        else:
            names = sorted([os.fsencode(name) for name in os.listdir(descriptor)])
        try:
            infos = [os.lstat(name, dir_fd=descriptor) for name in names]
        except FileNotFoundError:
            present = {name: info for name in names if (info := lstat_or_none(descriptor, name))}
            names = list(present)
            infos = list(present.values())
            stamp = b""
        stamps = _stamps(infos)
        if known and known.stamps == stamps and known.names == b"/".join(names):
            inner = {
                at: self._scan_subfolder(descriptor, prefix, names[at], infos[at]) for at in known.subfolders
            }
            if inner == known.subfolders:
                self._count_files(len(names) - len(inner))
                return known if known.stamp == stamp else known._replace(stamp=stamp)
        else:
            inner = {
                at: self._scan_subfolder(descriptor, prefix, names[at], info)
                for at, info in enumerate(infos)
                if S_ISDIR(info.st_mode)
            }
        return self._record_changed_folder(
            descriptor, prefix, stamp, dict(zip(names, infos, strict=True)), inner
        )

    def _record_changed_folder(
        self,
        descriptor: int,
        prefix: bytes,
        stamp: bytes,
        found: dict[bytes, os.stat_result],
        inner: dict[int, FolderEntry | None],
    ) -> Folder:
        known = self._known.get(prefix)
        before = listing.decode(known.listing) if known else {}
        stamp_before = _stamps_by_name(before, known.stamps) if known else {}
        entries: dict[bytes, FolderEntry] = {}
        stamps = []
        subfolders = {}
        for at, (name, info) in enumerate(found.items()):
            seen = _stamps([info])
            if at in inner:
                entry = inner[at]
            elif stamp_before.get(name) == seen:
                entry = before[name]
            else:
                entry = self._scan_file(descriptor, prefix, name, info, before.get(name))
                if info.st_ctime_ns >= self._settled or (entry and entry.may_clear_by_itself):
                    seen = _NO_STAMP
            self._count_files(at not in inner)
            if entry is None:
                stamp = b""
                continue
            if at in inner:
                subfolders[len(entries)] = (entry.kind, entry.mode, entry.value)
            entries[name] = entry
            stamps.append(seen)
        encoded = listing.encode(entries)
        if known and known.listing == encoded:
            return known._replace(stamp=stamp, stamps=b"".join(stamps), subfolders=subfolders)
        return self._store_folder(
            prefix, entries, encoded, stamp=stamp, stamps=b"".join(stamps), subfolders=subfolders
        )

    def _store_folder(
        self,
        prefix: bytes,
        entries: dict[bytes, FolderEntry],
        encoded: bytes,
        *,
        stamp: bytes,
        stamps: bytes,
        subfolders: dict[int, tuple[str, int, str]],
    ) -> Folder:
        """Add a new listing and its tree to the pack. The folders below it must have been scanned."""
        listing_id = self._pack.add(encoded)
        blobs = {}
        trees = {}
        content = {}
        skipped = []
        for name, entry in entries.items():
            if entry.kind == SKIPPED:
                skipped.append((name, entry.reason))
            elif entry.kind == FOLDER:
                below = self.folders[prefix + name + b"/"]
                trees[name] = below.tree_id
                content[name] = entry._replace(value=below.digest)
            else:
                blobs[name] = entry.value
                content[name] = entry
        return Folder(
            stamp=stamp,
            names=b"/".join(entries),
            stamps=stamps,
            subfolders=subfolders,
            listing=encoded,
            listing_id=listing_id,
            tree_id=self._pack.add_tree(listing_id, blobs, trees),
            digest=hashlib.sha256(listing.encode(content)).hexdigest(),
            skipped=tuple(skipped),
        )

    def _scan_subfolder(
        self, parent: int, prefix: bytes, name: bytes, info: os.stat_result
    ) -> FolderEntry | None:
        path = prefix + name
        if left_out := self._skip_entry(path, name, info):
            return left_out
        if path.count(b"/") >= MAX_SNAPSHOT_DEPTH:
            return listing.skipped("deep", folder_version(self._root + b"/" + path))
        stamp = _stamps([info]) if info.st_ctime_ns < self._settled else b""
        try:
            with open_folder(parent, [name]) as descriptor:
                folder = self.folders[path + b"/"] = self._scan_folder(descriptor, path + b"/", stamp)
            return FolderEntry(FOLDER, S_IMODE(info.st_mode), folder.listing_id)
        except FileNotFoundError:
            return None
        except PermissionError:
            return listing.skipped("unreadable", version(info))
        except OSError as error:
            raise _read_error(path, error) from error

    def _scan_file(
        self, parent: int, prefix: bytes, name: bytes, info: os.stat_result, before: FolderEntry | None
    ) -> FolderEntry | None:
        path = prefix + name
        if left_out := self._skip_entry(path, name, info):
            return left_out
        try:
            entry, content = read_entry(parent, path, info, self._own)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise _read_error(path, error) from error
        if entry.kind == SKIPPED:
            return entry
        return entry._replace(value=self._pack.add(content, stored=before.value if before else ""))

    def _skip_entry(self, path: bytes, name: bytes, info: os.stat_result) -> FolderEntry | None:
        if self._own.includes(path, info):
            return OWN_DATA
        if name.lower() == b".git":
            # A rollback ignores the user's commits, but must notice a new or replaced `.git`.
            return listing.skipped(
                "git", (S_IFMT(info.st_mode), info.st_ino) if S_ISDIR(info.st_mode) else version(info)
            )
        # A link is kept whatever its name, since the sandbox cannot guard one.
        if name in self._skip and not S_ISLNK(info.st_mode):
            return listing.skipped("name", skipped_version(self._root + b"/" + path, info))
        return None


def _stamps(infos: list[os.stat_result]) -> bytes:
    pack = _STAMP.pack
    return b"".join([pack(i.st_mode, i.st_size, i.st_mtime, i.st_ctime, i.st_ino) for i in infos])


def _stamps_by_name(names: Iterable[bytes], stamps: bytes) -> dict[bytes, bytes]:
    size = _STAMP.size
    return {name: stamps[at * size : (at + 1) * size] for at, name in enumerate(names)}


def _read_error(path: bytes, error: OSError) -> SnapshotError:
    return SnapshotError(f"The snapshot could not read {escape_name(path)}: {reason_of(error)}. Try again.")
