"""The snapshots of one target. Every method blocks, and is safe beside other threads and processes."""

import fcntl
import os
import re
import secrets
import tempfile
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from locac_tui.core.errors import reason_of
from locac_tui.core.events import SnapshotEvent
from locac_tui.core.facts import Change
from locac_tui.core.paths import escape_name, unescape_name
from locac_tui.core.snapshots import Diff, FileChange, FileDiff, Restored, Snapshot, SnapshotError
from locac_tui.core.text import listing as names_of
from locac_tui.core.text import one_line
from locac_tui.snapshots import listing
from locac_tui.snapshots.cache import FORMAT, StatCache
from locac_tui.snapshots.compare import (
    Difference,
    diff_entries,
    differences,
    kind_of_change,
    look_up,
)
from locac_tui.snapshots.copy import write_copy
from locac_tui.snapshots.git import LISTING_NAME, Git, Objects, Pack
from locac_tui.snapshots.listing import FILE, LINK, FolderEntry, OwnFiles
from locac_tui.snapshots.net import UNKNOWN, Outcome, net_changes, own_version
from locac_tui.snapshots.reports import Reports
from locac_tui.snapshots.restore import Restore
from locac_tui.snapshots.scan import Scan
from locac_tui.system.folders import make_private
from locac_tui.target.patches import EXECUTABLE, REGULAR, SYMLINK, Blob, FilePatch

LOCK_WAIT_S = 300
LOCK_POLL_S = 0.02
MAX_DIFFS = 1_000
MAX_PATCH_BYTES = 256 * 2**20

_ID = re.compile("[0-9a-f]{32}")
_REFS = "refs/snapshots/"


def _ignore_progress(files: int) -> None:
    pass


class Snapshots:
    """Paths are relative to the target, and escaped by `escape_name`."""

    def __init__(self, folder: Path, target: Path, *, skip: Sequence[str], never: Sequence[Path]) -> None:
        self._store = folder.absolute() / "snapshots"
        self._repository = self._store / "shadow.git"
        self._reports = folder.absolute() / "reports"
        self._target = target.absolute()
        self._skip = sorted(skip)
        self._never = sorted({folder.absolute(), *never})
        self._rules = ascii((FORMAT, str(self._target), self._skip, [str(path) for path in self._never]))
        self._cache = StatCache(self._repository / "stat-cache")

    def take(self, progress: Callable[[int], None] | None = None) -> Snapshot:
        """`progress` is called with the number of files seen so far, and may raise to cancel."""
        progress = progress or _ignore_progress
        with (
            self._writing("take a snapshot", progress) as git,
            tempfile.TemporaryFile(dir=self._store) as spool,
        ):
            git.create()
            pack = Pack(spool)
            own = OwnFiles(self._target, self._never)
            scan = Scan(
                self._target, self._skip, own, self._cache.load(self._rules, self.has), pack, progress
            )
            top = scan.run()
            git.store(pack)
            snapshot_id = secrets.token_hex(16)
            git.run("update-ref", _REFS + snapshot_id, top.tree_id)
            with suppress(OSError):  # The snapshot is whole, and the older cache is still valid.
                self._cache.save(self._rules, snapshot_id, scan.folders)
        skipped = sorted(
            (escape_name(prefix + name), why)
            for prefix, folder in scan.folders.items()
            for name, why in folder.skipped
        )
        return Snapshot(snapshot_id, top.digest, dict(skipped))

    def has(self, snapshot_id: str) -> bool:
        if not _ID.fullmatch(snapshot_id):
            return False
        if os.path.isfile(self._repository / _REFS / snapshot_id):
            return True
        try:  # locac never packs refs, but a `git gc` by hand does.
            return f" {_REFS}{snapshot_id}\n".encode() in (self._repository / "packed-refs").read_bytes()
        except OSError:
            return False

    def keep_report(self, path: bytes) -> None:
        """Record that locac has just written this file."""
        make_private(self._reports.parent)
        Reports(self._reports).add(self._target, path, OwnFiles(self._target, self._never))

    def reports(self) -> set[str]:
        """The files in the target that are still as locac wrote them."""
        own = OwnFiles(self._target, self._never)
        return set(map(escape_name, Reports(self._reports).on_disk(self._target, own)))

    def changes(self, old_id: str, new_id: str, *, lost_reports: bool = False) -> list[FileChange]:
        """A folder is listed only if it is empty or its mode changed.

        Writing a report is no change. Nor is removing one, except with `lost_reports`.
        """
        return _changes(self._differences(old_id, new_id, lost_reports))

    def restore_changes(self, to_id: str, current_id: str) -> list[FileChange]:
        """What `restore` would change."""
        with self._reading(current_id, to_id) as (objects, (now, wanted)):
            return _changes(Reports(self._reports).spared(differences(objects, now, wanted)))

    def net_changes(self, made: Sequence[tuple[int, Change]], events: Sequence[SnapshotEvent]) -> list[str]:
        """The paths of `made` that were not changed back, undone or rolled back."""
        return list(self.outcomes(made, events))

    def outcomes(
        self, made: Sequence[tuple[int, Change]], events: Sequence[SnapshotEvent]
    ) -> dict[str, Outcome]:
        """The paths of `net_changes`, each with its two versions."""
        has = lru_cache(maxsize=None)(self.has)
        if any(has(change.before) for _, change in made):
            with suppress(SnapshotError), self._reading() as (objects, _):

                @lru_cache(maxsize=4)
                def top(snapshot_id: str) -> dict[bytes, FolderEntry]:
                    return _top_folder(objects, snapshot_id)

                def version(snapshot_id: str, path: str) -> Hashable:
                    if not has(snapshot_id):
                        return UNKNOWN
                    return own_version(look_up(objects, top(snapshot_id), unescape_name(path)))

                return net_changes(made, events, version)
        return net_changes(made, events, lambda snapshot_id, path: UNKNOWN)

    def outcome_diffs(self, outcomes: Mapping[str, Outcome]) -> list[FileDiff]:
        uncompared = Diff(
            f"Only the first {MAX_DIFFS:,} files are compared. The patch has all.", partial=True
        )
        diffs: list[FileDiff] = []
        with self._reading() as (objects, _):
            for path, outcome in outcomes.items():
                old, new = outcome.entries
                diff = diff_entries(objects, path, old, new) if len(diffs) < MAX_DIFFS else uncompared
                diffs.append(FileDiff(path, kind_of_change(old, new), diff))
        return diffs

    def outcome_patches(self, outcomes: Mapping[str, Outcome]) -> list[FilePatch]:
        files = []
        size = 0
        with self._reading() as (objects, _):
            for path, outcome in outcomes.items():
                old, new = (_blob(objects, entry) for entry in outcome.entries)
                files.append(FilePatch(unescape_name(path), old, new))
                if (size := size + sum(len(side.content) for side in (old, new) if side)) > MAX_PATCH_BYTES:
                    raise SnapshotError(
                        f"The changed files hold over {MAX_PATCH_BYTES // 2**20} MB, too much for a patch. "
                        "Take the largest back with /rollback, such as what a build made."
                    )
        return files

    def versions(self, ids: Sequence[str], path: str) -> Iterator[bytes | None]:
        """Each version that a file has in these snapshots, once, in their order. `None` stands for no file."""
        with self._reading(*ids) as (objects, tops):
            entries = (look_up(objects, top, unescape_name(path)) for top in tops)
            for value in dict.fromkeys(e.value if e and e.kind == FILE else "" for e in entries):
                yield objects.read(value) if value else None

    def copy(
        self,
        snapshot_id: str,
        folder: Path,
        leave_out: Collection[bytes],
        check: Callable[[], None],
        old_id: str,
        taken_back: Collection[str],
    ) -> None:
        """Write a snapshot into an empty folder, with some paths as in `old_id`. `check` may raise to cancel."""
        chosen = {path for path in map(unescape_name, taken_back) if path not in leave_out}
        with self._reading(snapshot_id, old_id) as (objects, (now, old)), _explain_errors("copy the target"):
            write_copy(objects, now, self._target, folder, leave_out, check)
            restored = Restore(folder, objects, OwnFiles(folder, ())).run(
                differences(objects, now, old), chosen
            )
        if problems := [f"{path} ({why})" for path, why in restored.problems]:
            raise SnapshotError(f"In the copy, this could not be taken back: {names_of(problems, 3)}.")

    def unrestorable(self, old_id: str, new_id: str) -> list[tuple[str, str]]:
        """The skipped content that differs, and why it was skipped."""
        return [loss for found in self._differences(old_id, new_id) if (loss := found.loss())]

    def read(self, snapshot_id: str, path: str) -> bytes | None:
        """A file's content or where a link points; `None` for anything else."""
        with self._reading(snapshot_id) as (objects, (top,)):
            entry = look_up(objects, top, unescape_name(path))
            return objects.read(entry.value) if entry and entry.kind in (FILE, LINK) else None

    def diff(self, old_id: str, new_id: str, path: str) -> Diff:
        with self._reading(old_id, new_id) as (objects, tops):
            old, new = (look_up(objects, top, unescape_name(path)) for top in tops)
            return diff_entries(objects, path, old, new)

    def restore(self, to_id: str, current_id: str, paths: Collection[str] | None = None) -> Restored:
        """Restore the files of `to_id`, or only `paths`. `current_id` must have just been taken."""
        chosen = None if paths is None else {unescape_name(path) for path in paths}
        with self._writing("restore the files"), self._reading(current_id, to_id) as (objects, (now, wanted)):
            restore = Restore(self._target, objects, OwnFiles(self._target, self._never))
            return restore.run(Reports(self._reports).spared(differences(objects, now, wanted)), chosen)

    def forget(self, snapshot_id: str) -> None:
        """Delete a temporary snapshot quickly. The next `drop` frees its space."""
        if self.has(snapshot_id):
            with self._writing("delete a snapshot") as git:
                git.run("update-ref", "-d", _REFS + snapshot_id)

    def drop(self, ids: Iterable[str]) -> None:
        """Delete these snapshots and all that only they used. Unknown ids are ignored."""
        if not os.path.exists(self._repository):
            return
        with self._writing("delete snapshots") as git:
            git.sweep()
            commands = "".join(f"delete {_REFS}{one}\n" for one in set(ids) if self.has(one))
            git.run("update-ref", "--stdin", stdin=commands.encode())
            self._cache.discard_unless_among(git.run("for-each-ref", "--format=%(objectname)").split())
            git.run("repack", "-a", "-d", "-n", "-q", "--window=0")
            git.run("prune", "--expire=now")

    def _differences(self, old_id: str, new_id: str, lost_reports: bool = False) -> list[Difference]:
        is_report = Reports(self._reports).includes
        with self._reading(old_id, new_id) as (objects, (old, new)):
            return [
                each
                for each in differences(objects, old, new)
                if not is_report(each.path, each.new or (None if lost_reports else each.old))
            ]

    @contextmanager
    def _reading(self, *ids: str) -> Iterator[tuple[Objects, list[dict[bytes, FolderEntry]]]]:
        """The objects, and the top folder of each snapshot. Objects never change, so no lock is needed."""
        for snapshot_id in ids:
            if not self.has(snapshot_id):
                raise SnapshotError(
                    f"There is no snapshot {one_line(snapshot_id, 9)} in this project. "
                    "It was deleted, or taken on another machine."
                )
        with _explain_errors("read a snapshot"), Git(self._repository, self._target).objects() as objects:
            yield objects, [_top_folder(objects, one) for one in ids]

    @contextmanager
    def _writing(self, action: str, progress: Callable[[int], None] = _ignore_progress) -> Iterator[Git]:
        with _explain_errors(action):
            for folder in (*reversed(self._store.parents), self._store):
                if not folder.is_dir():
                    folder.mkdir(0o700, exist_ok=True)
            with open(self._store / "lock", "ab") as lock:
                git = Git(self._repository, self._target, lock.fileno())
                _acquire(lock.fileno(), progress)
                yield git


def _top_folder(objects: Objects, snapshot_id: str) -> dict[bytes, FolderEntry]:
    return listing.decode(objects.read(f"{_REFS}{snapshot_id}:{LISTING_NAME}"))


def _blob(objects: Objects, entry: FolderEntry | None) -> Blob | None:
    if entry is None or entry.kind not in (FILE, LINK):
        return None
    if entry.kind == LINK:
        mode = SYMLINK
    elif entry.mode & 0o100:
        mode = EXECUTABLE
    else:
        mode = REGULAR
    return Blob(mode, objects.read(entry.value))


def _changes(found: Iterable[Difference]) -> list[FileChange]:
    return [change for each in found if (change := each.change())]


def _acquire(lock: int, progress: Callable[[int], None]) -> None:
    deadline = time.monotonic() + LOCK_WAIT_S
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        progress(0)
        time.sleep(LOCK_POLL_S)
    raise SnapshotError("Another locac is holding this project's snapshots. Let it finish, or close it.")


@contextmanager
def _explain_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" ({escape_name(error.filename)})" if isinstance(error.filename, str | bytes) else ""
        raise SnapshotError(
            f"Could not {action}: {reason_of(error)}{place}. Check the target and LOCAC_HOME, then try again."
        ) from error
