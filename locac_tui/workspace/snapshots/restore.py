"""Making the target match a snapshot, one path at a time. No link is followed and no newer work is lost."""

import errno
import os
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from locac_tui.domain.errors import reason_of
from locac_tui.domain.paths import escape_name
from locac_tui.domain.snapshots import Restored, SnapshotError
from locac_tui.workspace.snapshots.compare import Difference
from locac_tui.workspace.snapshots.disk import OwnFiles, info_of, opened_folder, read_entry
from locac_tui.workspace.snapshots.git import Objects
from locac_tui.workspace.snapshots.listing import LINK, SKIPPED, FolderEntry, is_folder
from locac_tui.workspace.snapshots.pack import object_id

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

    def run(self, differences: Iterable[Difference], paths: set[bytes] | None) -> Restored:
        above = {parent for path in paths or () for parent in _parents(path)}
        steps = []
        incidental = set()
        for step in differences:
            asked = paths is None or step.path in paths
            if not asked and step.path not in above:
                continue
            if step.skipped:
                if paths is not None or (step.new and step.new.kind != SKIPPED):
                    self._problems[step.path] = f"it is not kept in snapshots: {step.skipped.reason}"
            elif asked:
                steps.append(step)
            elif not (step.old and step.new) and is_folder(step.old or step.new):
                # The folder of a chosen file comes back with it, and goes once nothing else is in it.
                steps.append(step)
                incidental.add(step.path)
        self._apply(self._remove, [s for s in reversed(steps) if s.old and not _is_replaced_in_place(s)])
        self._apply(self._create, [s for s in steps if s.new and not (is_folder(s.old) and is_folder(s.new))])
        self._apply(self._set_folder_mode, [s for s in reversed(steps) if is_folder(s.new)])
        return Restored(
            changed=[change for s in steps if s.path not in self._problems and (change := s.change())],
            problems=[
                (escape_name(p), why) for p, why in sorted(self._problems.items()) if p not in incidental
            ],
        )

    def _apply(self, action: Callable[[int, bytes, Difference], None], steps: list[Difference]) -> None:
        for step in steps:
            if step.path in self._problems:
                continue
            try:
                with self._parent(step.path) as parent:
                    action(parent, os.path.basename(step.path), step)
            except SnapshotError as error:
                self._problems[step.path] = str(error)
            except OSError as error:
                self._problems[step.path] = _REASONS.get(error.errno or 0, reason_of(error))

    @contextmanager
    def _parent(self, path: bytes) -> Iterator[int]:
        """The folder that holds `path`, writable for the while."""
        with ExitStack() as stack:
            descriptor = stack.enter_context(opened_folder(self._root))
            for folder in reversed(list(_parents(path))):
                descriptor = stack.enter_context(opened_folder(os.path.basename(folder), descriptor))
                if self._own.includes(folder, os.fstat(descriptor)):
                    raise SnapshotError(_OWN)
            if self._own.includes(path, info_of(descriptor, os.path.basename(path))):
                raise SnapshotError(_OWN)
            mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
            if not os.access(".", os.W_OK, dir_fd=descriptor):
                os.fchmod(descriptor, mode | stat.S_IWUSR)
                stack.callback(os.fchmod, descriptor, mode)
            yield descriptor

    def _holds(self, parent: int, path: bytes, expected: FolderEntry | None) -> bool:
        """Whether the file or link on disk is `expected`."""
        info = info_of(parent, os.path.basename(path))
        if info is None or expected is None:
            return info is None and expected is None
        entry, content = read_entry(parent, path, info, self._own)
        return entry._replace(value=object_id(content)) == expected

    def _remove(self, parent: int, name: bytes, step: Difference) -> None:
        info = info_of(parent, name)
        if info is None:
            return
        if is_folder(step.old) and stat.S_ISDIR(info.st_mode):
            os.rmdir(name, dir_fd=parent)
        elif self._holds(parent, step.path, step.old):
            os.unlink(name, dir_fd=parent)
        else:
            raise SnapshotError(_EDITED)

    def _create(self, parent: int, name: bytes, step: Difference) -> None:
        assert step.new
        existing = info_of(parent, name)
        owner = existing or os.fstat(parent)
        if is_folder(step.new):
            if existing is None:
                os.mkdir(name, 0o700, dir_fd=parent)
                _give(parent, name, owner)
            elif not stat.S_ISDIR(existing.st_mode):
                raise SnapshotError(_EDITED)
            return
        content = self._objects.read(step.new.value)
        # A new file, even for a change of mode: the old one may be a hard link to a file elsewhere.
        draft = f".locac-{secrets.token_hex(8)}.tmp".encode()
        try:
            if step.new.kind == LINK:
                os.symlink(content, draft, dir_fd=parent)
                _give(parent, draft, owner)
            else:
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                with open(os.open(draft, flags, 0o600, dir_fd=parent), "wb") as file:
                    file.write(content)
                    file.flush()
                    _give(parent, draft, owner)
                    os.fchmod(file.fileno(), step.new.mode)
            if not self._holds(parent, step.path, step.old if _is_replaced_in_place(step) else None):
                raise SnapshotError(_EDITED)
            os.rename(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
        except BaseException:
            with suppress(OSError):
                os.unlink(draft, dir_fd=parent)
            raise

    def _set_folder_mode(self, parent: int, name: bytes, step: Difference) -> None:
        assert step.new
        with opened_folder(name, parent) as descriptor:
            if (
                step.old
                and is_folder(step.old)
                and stat.S_IMODE(os.fstat(descriptor).st_mode) != step.old.mode
            ):
                raise SnapshotError(_EDITED)
            os.fchmod(descriptor, step.new.mode)


def _is_replaced_in_place(step: Difference) -> bool:
    return bool(step.old and step.new) and is_folder(step.old) == is_folder(step.new)


def _give(parent: int, name: bytes, owner: os.stat_result) -> None:
    """Keep the owner where that is allowed, so that a restore as root does not lock the user out."""
    with suppress(OSError):
        os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)
