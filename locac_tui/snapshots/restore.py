"""Making the target match a snapshot, one path at a time. No link is followed and no newer work is lost."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from locac_tui.core.errors import reason_of
from locac_tui.core.paths import escape_name
from locac_tui.core.snapshots import SKIP_REASONS, Restored, SnapshotError
from locac_tui.snapshots.compare import Difference
from locac_tui.snapshots.git import Objects, object_id
from locac_tui.snapshots.listing import (
    LINK,
    SKIPPED,
    FolderEntry,
    OwnFiles,
    is_folder,
    lstat_or_none,
    read_entry,
)
from locac_tui.system.atomic import atomic_replace, create_file
from locac_tui.target.descriptors import open_folder

_EDITED = "it changed after the last snapshot, so it was left alone"
_OWN = "it is locac's own data, so it was left alone"
_OCCUPIED = "the folder still holds files that were skipped or added since"
_NO_PARENT = "a folder above it is missing, or is no longer a folder"
_REASONS = {errno.ENOTEMPTY: _OCCUPIED, errno.ENOTDIR: _NO_PARENT, errno.ELOOP: _NO_PARENT}


def _parents(path: bytes) -> Iterator[bytes]:
    while path := os.path.dirname(path).strip(b"/"):
        yield path


class Restore:
    """In each difference, `old` is what the target holds now and `new` is what it should hold."""

    def __init__(self, target: Path, objects: Objects, own: OwnFiles) -> None:
        self._root = os.fsencode(target)
        self._objects = objects
        self._own = own
        self._problems: dict[bytes, str] = {}
        # Nobody chose these folders, so their problems are not reported.
        self._incidental: set[bytes] = set()

    def run(self, differences: Iterable[Difference], paths: set[bytes] | None) -> Restored:
        """Restore the chosen `paths`, or everything if that is None."""
        steps = self._plan_all(differences) if paths is None else self._plan_chosen(differences, paths)
        self._apply(self._remove, [step for step in reversed(steps) if _needs_removing(step)])
        self._apply(self._create, [step for step in steps if _needs_creating(step)])
        self._apply(self._set_folder_mode, [step for step in reversed(steps) if is_folder(step.new)])

        changes = [step.change() for step in steps if step.path not in self._problems]
        problems = []
        for path, why in sorted(self._problems.items()):
            if path not in self._incidental:
                problems.append((escape_name(path), why))
        return Restored(changed=[change for change in changes if change], problems=problems)

    def _plan_all(self, differences: Iterable[Difference]) -> list[Difference]:
        steps = []
        for step in differences:
            if not step.skipped:
                steps.append(step)
            elif step.new and step.new.kind != SKIPPED:
                self._problems[step.path] = _not_kept(step.skipped)
        return steps

    def _plan_chosen(self, differences: Iterable[Difference], paths: set[bytes]) -> list[Difference]:
        above = {parent for path in paths for parent in _parents(path)}
        steps = []
        for step in differences:
            if step.path not in paths and step.path not in above:
                continue
            if step.skipped:
                self._problems[step.path] = _not_kept(step.skipped)
            elif step.path in paths:
                steps.append(step)
            elif not (step.old and step.new) and is_folder(step.old or step.new):
                # A chosen file's folder is created with it, or removed if that leaves it empty.
                steps.append(step)
                self._incidental.add(step.path)
        return steps

    def _apply(self, action: Callable[[int, bytes, Difference], None], steps: list[Difference]) -> None:
        for step in steps:
            if step.path in self._problems:
                continue
            try:
                with self._open_parent(step.path) as parent:
                    action(parent, os.path.basename(step.path), step)
            except SnapshotError as error:
                self._problems[step.path] = str(error)
            except OSError as error:
                self._problems[step.path] = _REASONS.get(error.errno or 0, reason_of(error))

    @contextmanager
    def _open_parent(self, path: bytes) -> Iterator[int]:
        """Open the folder that holds `path`, and make it writable during the block."""
        with ExitStack() as stack:
            descriptor = stack.enter_context(open_folder(self._root))
            for folder in reversed(list(_parents(path))):
                descriptor = stack.enter_context(open_folder(descriptor, [os.path.basename(folder)]))
                if self._own.includes(folder, os.fstat(descriptor)):
                    raise SnapshotError(_OWN)
            if self._own.includes(path, lstat_or_none(descriptor, os.path.basename(path))):
                raise SnapshotError(_OWN)
            mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
            if not os.access(".", os.W_OK, dir_fd=descriptor):
                os.fchmod(descriptor, mode | stat.S_IWUSR)
                stack.callback(os.fchmod, descriptor, mode)
            yield descriptor

    def _is_on_disk(self, parent: int, path: bytes, expected: FolderEntry | None) -> bool:
        """Whether the file or link on disk is `expected`."""
        info = lstat_or_none(parent, os.path.basename(path))
        if info is None or expected is None:
            return info is None and expected is None
        entry, content = read_entry(parent, path, info, self._own)
        return entry._replace(value=object_id(content)) == expected

    def _remove(self, parent: int, name: bytes, step: Difference) -> None:
        info = lstat_or_none(parent, name)
        if info is None:
            return
        if is_folder(step.old) and stat.S_ISDIR(info.st_mode):
            os.rmdir(name, dir_fd=parent)
        elif self._is_on_disk(parent, step.path, step.old):
            os.unlink(name, dir_fd=parent)
        else:
            raise SnapshotError(_EDITED)

    def _create(self, parent: int, name: bytes, step: Difference) -> None:
        assert step.new
        existing = lstat_or_none(parent, name)
        owner = existing or os.fstat(parent)
        if is_folder(step.new):
            if existing is None:
                os.mkdir(name, 0o700, dir_fd=parent)
                _copy_owner(parent, name, owner)
            elif not stat.S_ISDIR(existing.st_mode):
                raise SnapshotError(_EDITED)
            return
        content = self._objects.read(step.new.value)
        # Even a change of mode makes a new file, since the old one may be a hard link to a file elsewhere.
        with atomic_replace(name, parent) as draft:
            if step.new.kind == LINK:
                os.symlink(content, draft, dir_fd=parent)
                _copy_owner(parent, draft, owner)
            else:
                with create_file(draft, folder=parent) as file:
                    file.write(content)
                    file.flush()
                    _copy_owner(parent, draft, owner)
                    os.fchmod(file.fileno(), step.new.mode)
            if not self._is_on_disk(parent, step.path, step.old if _is_replaced_in_place(step) else None):
                raise SnapshotError(_EDITED)

    def _set_folder_mode(self, parent: int, name: bytes, step: Difference) -> None:
        assert step.new
        with open_folder(parent, [name]) as descriptor:
            mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
            if step.old and is_folder(step.old) and mode != step.old.mode:
                raise SnapshotError(_EDITED)
            os.fchmod(descriptor, step.new.mode)


def _not_kept(skipped: FolderEntry) -> str:
    return f"it is not kept in snapshots: {SKIP_REASONS[skipped.reason]}"


def _needs_removing(step: Difference) -> bool:
    return step.old is not None and not _is_replaced_in_place(step)


def _needs_creating(step: Difference) -> bool:
    stays_a_folder = is_folder(step.old) and is_folder(step.new)
    return step.new is not None and not stays_a_folder


def _is_replaced_in_place(step: Difference) -> bool:
    return bool(step.old and step.new) and is_folder(step.old) == is_folder(step.new)


def _copy_owner(parent: int, name: bytes, owner: os.stat_result) -> None:
    """Keep the owner where that is allowed, so that a restore as root does not lock the user out."""
    with suppress(OSError):
        os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)
