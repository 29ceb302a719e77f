"""What differs between a merge base and the working tree.

Every file is hashed as it is on disk, so neither the index nor `.gitattributes` can hide it.
"""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.domain.errors import LocacError
from locac_tui.domain.review import OTHER_VERSION
from locac_tui.domain.snapshots import FileChange
from locac_tui.domain.text import one_line
from locac_tui.workspace.commit import head_commit
from locac_tui.workspace.descriptors import MAX_FILE_BYTES, read_known
from locac_tui.workspace.git.checkout import list_checkout
from locac_tui.workspace.git.objects import SUBMODULE, Objects, TreeEntry, Unavailable
from locac_tui.workspace.git.renames import likely_renames
from locac_tui.workspace.git.repository import open_repository
from locac_tui.workspace.git.revisions import moved_out_of_sight
from locac_tui.workspace.signatures import is_lfs_pointer
from locac_tui.workspace.target import Target

MAX_CHANGE_BYTES = 200_000_000  # of the changed files, old and new together

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize \d+\n")


class Versions(Struct, frozen=True):
    """A changed file, before and after. None stands for a side on which it does not exist."""

    path: str
    old: bytes | None
    new: bytes | None
    old_path: str = ""  # if it was renamed
    remark: str = ""  # what changed apart from its lines
    obstacle: str = ""  # why the two cannot be compared; they are then empty
    is_link: bool = False
    is_executable: bool = False

    @property
    def change(self) -> FileChange:
        return FileChange(
            self.path, "added" if self.old is None else "deleted" if self.new is None else "modified"
        )


class Comparison(Struct, frozen=True):
    base: str  # the merge base
    head: str
    files: list[Versions]
    uncommitted: bool  # the working tree differs from HEAD
    excluded: int  # changed files
    passed_over: list[str]  # not in git, and ignored or skipped

    def within(self, path: str) -> "Comparison":
        def holds(name: str) -> bool:
            return path == "." or f"{name}/".startswith(f"{path}/")

        files = [each for each in self.files if holds(each.path) or holds(each.old_path)]
        passed_over = [each for each in self.passed_over if holds(each) or path.startswith(f"{each}/")]
        return replace(self, files=files, passed_over=passed_over)


def compare_with(target: Target, revision: str, exports: Collection[str] = ()) -> Comparison:
    with open_repository(target) as repository:
        base, objects = repository.merge_base(revision), repository.objects
        then, committed = repository.files(base), repository.files(objects.commit(repository.head))
        index = repository.staged()
        checkout = list_checkout(
            target, repository, base, [*then.items(), *committed.items()], index, exports
        )
        staged = _staged_files(index, committed, objects.id_of(b""))
        closed = tuple(f"{folder}/" for folder in checkout.closed)
        files = [Versions(each, b"", b"", obstacle="the folder cannot be read") for each in checkout.closed]
        uncommitted, size, superseded = False, 0, set()
        for path in sorted({*then, *committed, *staged, *checkout.files}):
            if path.startswith(closed):
                continue
            old, head = then.get(path), committed.get(path)
            disk = _OnDisk(target, objects, path, checkout.files.get(path))
            if disk.status is None and any(each and each.mode == SUBMODULE for each in (old, head)):
                files += _submodule(target, path, old, head)
                continue
            recorded = [head, staged.get(path)]
            on_disk = {each: disk.matches(each) for each in {old, *recorded}}
            uncommitted |= not on_disk[head] or recorded[1] != head
            changed = [each for each in recorded if each != old]
            if not all(on_disk[each] for each in changed):
                if on_disk[old]:
                    where = "committed" if head != old and not on_disk[head] else "staged"
                    undone = f"a change to it is {where}, but is not on disk"
                    files.append(Versions(path, b"" if old else None, b"", obstacle=undone))
                    continue
                superseded.add(path)
            if changed or not on_disk[old]:
                files.append(versions := _versions(objects, disk, old, recorded))
                if (size := size + len(versions.old or b"") + len(versions.new or b"")) > MAX_CHANGE_BYTES:
                    raise LocacError(
                        f"The files that differ from `{one_line(revision, 80)}` hold over {MAX_CHANGE_BYTES:,} bytes. "
                        "Name a nearer base, give a folder as --cwd, or `exclude` what is generated."
                    )
        shown = [each for each in files if not target.hides(each.path)]
        moved = moved_out_of_sight(target, repository, base, _deleted(shown))
        shown = [each for each in shown if each.path not in moved]
    excluded, passed_over = len(files) - len(shown), sorted(checkout.passed_over)
    shown = [
        replace(each, remark="; ".join(filter(None, [each.remark, OTHER_VERSION])))
        if each.path in superseded and not each.obstacle
        else each
        for each in _with_renames(shown)
    ]
    return Comparison(base.id, repository.head, shown, uncommitted, excluded, passed_over)


def _staged_files(
    index: dict[str, TreeEntry | None], committed: dict[str, TreeEntry], empty: str
) -> dict[str, TreeEntry]:
    """HEAD stands in where there is no index, or its entry is a conflict, a submodule or a sparse folder."""
    found = {
        path: entry if entry and entry.mode != SUBMODULE and not entry.is_folder else committed.get(path)
        for path, entry in index.items()
        if path in committed or not (entry and entry.id == empty)  # as after `git add --intent-to-add`
    }
    return {path: entry for path, entry in found.items() if entry} if index else committed


class _OnDisk:
    def __init__(self, target: Target, objects: Objects, path: str, status: os.stat_result | None) -> None:
        self.path, self.status, self.obstacle, self.content = path, status, "", b""
        self.is_link = bool(status and stat.S_ISLNK(status.st_mode))
        self._objects, self._raw = objects, target.raw(path)
        self._is_large = False
        try:
            if self.is_link:
                self.content = os.readlink(self._raw)
            elif status and not stat.S_ISREG(status.st_mode):
                self.obstacle = "it is no regular file"
            elif status and status.st_size > MAX_FILE_BYTES:
                self.obstacle, self._is_large = f"it has over {MAX_FILE_BYTES:,} bytes", True
            elif status:
                self.content = read_known(self._raw, status.st_ino)
        except OSError:
            self.obstacle = "it cannot be read"

    def matches(self, entry: TreeEntry | None) -> bool:
        """Whether this is what a checkout of the entry gives: the same, or with CRLF, or fetched by git-lfs."""
        if entry is None or self.status is None:
            return entry is None and self.status is None
        if (self.obstacle and not self._is_large) or self.is_link != stat.S_ISLNK(entry.mode):
            return False
        with suppress(Unavailable, OSError):
            size = self.status.st_size if self._is_large else len(self.content)
            if self._digest(self._objects.hasher(b"blob", size)) == entry.id:
                return True
            stored = self._objects.blob(entry.id)
            if pointer := _LFS_POINTER.fullmatch(stored):
                return self._digest(hashlib.sha256()) == pointer[1].decode()
            return (
                not self._is_large and b"\0" not in stored and self.content.replace(b"\r\n", b"\n") == stored
            )
        return False

    def _digest(self, hasher: "hashlib._Hash") -> str:
        if not self._is_large:
            hasher.update(self.content)
            return hasher.hexdigest()
        with open(os.open(self._raw, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return hashlib.file_digest(file, lambda: hasher).hexdigest()


def _versions(
    objects: Objects, disk: _OnDisk, old: TreeEntry | None, recorded: list[TreeEntry | None]
) -> Versions:
    """`recorded` is what HEAD and the index hold."""
    before, obstacle, remark = b"", disk.obstacle, ""
    if is_lfs_pointer(disk.content):
        obstacle = "only its git-lfs pointer is on disk"
    # The mode on disk is the last resort, since some file systems make every file executable.
    modes = [each.mode for each in recorded if each] or [disk.status.st_mode if disk.status else 0]
    is_executable = any(mode & stat.S_IXUSR for mode in modes)
    try:
        before = objects.blob(old.id) if old and old.mode != SUBMODULE else b""
    except Unavailable as error:
        obstacle = obstacle or f"its old version cannot be read. {error}".removesuffix(".")
    was_link = bool(old and stat.S_ISLNK(old.mode))
    if disk.is_link or was_link:
        remark = "a symlink, shown as the path that it leads to"
        if old and disk.status and disk.is_link != was_link:
            remark = (
                "it was a symlink, and is now a file" if was_link else f"it was a file, and is now {remark}"
            )
    elif old and any(recorded) and disk.status and any((old.mode ^ mode) & stat.S_IXUSR for mode in modes):
        remark = "it is no longer executable" if old.mode & stat.S_IXUSR else "it is now executable"
    before, after = (b"", b"") if obstacle else (before, disk.content)
    sides = (before if old else None, after if disk.status else None)
    return Versions(
        disk.path, *sides, remark=remark, obstacle=obstacle, is_link=disk.is_link, is_executable=is_executable
    )


def _submodule(
    target: Target, path: str, old: TreeEntry | None, head: TreeEntry | None
) -> Iterator[Versions]:
    folder = target.root / os.fsdecode(target.raw(path))
    was, now = (each.id if each else "" for each in (old, head))
    if now == was and os.path.lexists(folder / ".git"):
        now = head_commit(folder) or now
    if now != was:
        moved = f"it is a submodule, which went from {was[:12] or 'nothing'} to {now[:12] or 'nothing'}"
        yield Versions(path, b"" if old else None, b"" if head else None, obstacle=moved)


def _deleted(files: list[Versions]) -> dict[str, bytes]:
    return {each.path: each.old for each in files if each.old and each.new is None}


def _with_renames(files: list[Versions]) -> list[Versions]:
    plain = [each for each in files if not each.remark]
    gone, added = _deleted(plain), {each.path: each.new for each in plain if each.new and each.old is None}
    by_path = {each.path: each for each in files}
    for old, new in likely_renames(gone, added):
        if old in by_path and not by_path[new].old_path:
            by_path[new] = replace(by_path[new], old=by_path.pop(old).old, old_path=old)
    return list(by_path.values())
