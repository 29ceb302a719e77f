"""What differs between a merge base and the working tree.

Every file is hashed as it is on disk, so neither the index nor `.gitattributes` can hide it. It is unchanged only if it
is what a checkout of the stored version gives.
"""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.domain.errors import LocacError
from locac_tui.domain.review import OTHER_VERSION
from locac_tui.domain.snapshots import FileChange
from locac_tui.domain.text import one_line
from locac_tui.workspace.commit import head_commit, repository_root
from locac_tui.workspace.descriptors import MAX_FILE_BYTES, read_known
from locac_tui.workspace.git.checkout import list_checkout
from locac_tui.workspace.git.conventions import Conventions
from locac_tui.workspace.git.index import Index, read_index
from locac_tui.workspace.git.objects import SUBMODULE, Objects, TreeEntry, Unavailable
from locac_tui.workspace.git.program import NoRepository
from locac_tui.workspace.git.renames import likely_renames
from locac_tui.workspace.git.repository import open_repository
from locac_tui.workspace.git.revisions import moved_out_of_sight
from locac_tui.workspace.lock_files import changed_packages
from locac_tui.workspace.signatures import is_lfs_pointer
from locac_tui.workspace.target import Target

MAX_CHANGE_BYTES = 200_000_000  # of the changed files, old and new together

_AS_A_LIST = "a lock file, shown as a list of what changed and not as its lines; to cite it, read it"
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
    base_in_doubt: bool = False  # a shallow clone may lack the true merge base
    withheld: list[str] = []  # the changed files that hold credentials

    def within(self, path: str) -> "Comparison":
        def holds(name: str) -> bool:
            return path == "." or f"{name}/".startswith(f"{path}/")

        files = [each for each in self.files if holds(each.path) or holds(each.old_path)]
        passed_over = [each for each in self.passed_over if holds(each) or path.startswith(f"{each}/")]
        return replace(self, files=files, passed_over=passed_over, withheld=[*filter(holds, self.withheld)])


def compare_with(target: Target, revision: str, exports: Collection[str] = ()) -> Comparison:
    with open_repository(target) as repository:
        objects = repository.objects
        base = repository.merge_base(revision)
        then = repository.files(base)
        committed = repository.files(objects.commit(repository.head))
        index = read_index(repository.git)
        staged = _staged_files(index, committed, objects.id_of(b""))
        checkout = list_checkout(target, repository, base, then, committed, index, exports)
        conventions = Conventions(repository.git, checkout.files)

        files = [Versions(each, b"", b"", obstacle="the folder cannot be read") for each in checkout.closed]
        closed = tuple(f"{folder}/" for folder in checkout.closed)
        uncommitted = False
        size = 0
        superseded = set()
        for path in sorted({*then, *committed, *staged, *checkout.files}):
            if path.startswith(closed):
                continue
            old = then.get(path)
            head = committed.get(path)
            recorded = [head, staged.get(path)]
            changed = [each for each in recorded if each != old]
            status = checkout.files.get(path)
            if status is None and any(each and each.mode == SUBMODULE for each in (old, head)):
                files += _submodule(target, path, old, head)
                continue
            uncommitted |= staged.get(path) != head
            if status is None and path in staged and index.leaves_out(path):
                if changed:
                    files.append(Versions(path, b"" if old else None, b"", obstacle="it is not checked out"))
                continue
            disk = _OnDisk(target, objects, conventions, path, status, staged.get(path))
            on_disk = {each: disk.matches(each) for each in {old, *recorded}}
            uncommitted |= not on_disk[head]
            if not all(on_disk[each] for each in changed):
                if on_disk[old]:
                    where = "committed" if head != old and not on_disk[head] else "staged"
                    undone = f"a change to it is {where}, but is not on disk"
                    files.append(Versions(path, b"" if old else None, b"", obstacle=undone))
                    continue
                superseded.add(path)
            if changed or not on_disk[old]:
                versions = _versions(disk, old, recorded)
                files.append(versions)
                size += len(versions.old or b"") + len(versions.new or b"")
                if size > MAX_CHANGE_BYTES:
                    raise LocacError(
                        f"The files that differ from `{one_line(revision, 80)}` hold over {MAX_CHANGE_BYTES:,} bytes. "
                        "Name a nearer base, give a folder as --cwd, or `exclude` what is generated."
                    )

        withheld = {each.path for each in files if target.withholds(each.path, each.old)}
        files = [each for each in files if each.path not in withheld]
        shown = [each for each in files if not target.hides(each.path)]
        moved = moved_out_of_sight(target, repository, base, _deleted(shown))
        shown = [each for each in shown if each.path not in moved]
        base_in_doubt = repository.may_hide_a_later_base(base, revision)

    reviewable = []
    for versions in _with_renames(shown):
        if versions.path in superseded and not versions.obstacle:
            versions = _with_remark(versions, OTHER_VERSION)
        reviewable.append(_reviewable(versions))
    return Comparison(
        base=base.id,
        head=repository.head,
        files=reviewable,
        uncommitted=uncommitted,
        excluded=len(files) - len(shown),
        passed_over=sorted(checkout.passed_over),
        base_in_doubt=base_in_doubt,
        withheld=sorted(withheld),
    )


def _reviewable(versions: Versions) -> Versions:
    """The one place where a changed file's bytes become what is reviewed."""
    if versions.obstacle or versions.is_link or versions.is_executable or versions.old == versions.new:
        return versions
    packages = changed_packages(versions.path, versions.old or b"", versions.new or b"")
    if packages is None:
        return versions
    listed = packages.encode(errors="replace")
    if versions.new is None:
        versions = replace(versions, old=listed)
    elif versions.old is None:
        versions = replace(versions, new=listed)
    else:
        versions = replace(versions, old=b"", new=listed)
    return _with_remark(versions, _AS_A_LIST)


def _with_remark(versions: Versions, remark: str) -> Versions:
    return replace(versions, remark="; ".join(filter(None, [versions.remark, remark])))


def _staged_files(index: Index, committed: dict[str, TreeEntry], empty: str) -> dict[str, TreeEntry]:
    """HEAD stands in where there is no index, or its entry is a conflict or a submodule."""
    if not index.exists:
        return committed
    found = {}
    for path, entry in index.entries.items():
        if entry is None or entry.mode == SUBMODULE:
            if path in committed:
                found[path] = committed[path]
        elif path in committed or entry.id != empty:  # `git add --intent-to-add` stages an empty file.
            found[path] = entry
    return found


class _OnDisk:
    def __init__(
        self,
        target: Target,
        objects: Objects,
        conventions: Conventions,
        path: str,
        status: os.stat_result | None,
        staged: TreeEntry | None,
    ) -> None:
        self.path = path
        self.status = status
        self.mode = conventions.stored_mode(status.st_mode, staged) if status else 0
        self.is_link = stat.S_ISLNK(self.mode)
        self.obstacle = ""
        self.content = b""
        self._objects = objects
        self._conventions = conventions
        self._raw = target.raw(path)
        self._is_large = False
        try:
            if status and stat.S_ISLNK(status.st_mode):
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
        """Whether this is what a checkout of the entry gives: the same, converted, or fetched by git-lfs."""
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
            if self._is_large:
                return False
            if b"\0" not in stored and self.content.replace(b"\r\n", b"\n") == stored:
                return True
            return self.content == self.checked_out(entry)
        return False

    def checked_out(self, entry: TreeEntry) -> bytes:
        """What a checkout of the entry would put here."""
        stored = self._objects.blob(entry.id)
        if self.status is None or not stat.S_ISREG(entry.mode):
            return stored
        return self._conventions.checked_out(self.path, entry.id, stored)

    def _digest(self, hasher: "hashlib._Hash") -> str:
        if not self._is_large:
            hasher.update(self.content)
            return hasher.hexdigest()
        with open(os.open(self._raw, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return hashlib.file_digest(file, lambda: hasher).hexdigest()


def _versions(disk: _OnDisk, old: TreeEntry | None, recorded: list[TreeEntry | None]) -> Versions:
    """`recorded` is what HEAD and the index hold."""
    before, obstacle, remark = b"", disk.obstacle, ""
    if is_lfs_pointer(disk.content):
        obstacle = "only its git-lfs pointer is on disk"
    # The mode on disk is the last resort, since some file systems make every file executable.
    modes = [each.mode for each in recorded if each] or [disk.mode]
    is_executable = any(mode & stat.S_IXUSR for mode in modes)
    try:
        before = disk.checked_out(old) if old and old.mode != SUBMODULE else b""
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
    elif _has_edits(target, path, folder):
        yield Versions(
            path, b"", b"", obstacle="it is a submodule with uncommitted edits. Review them with --cwd"
        )


def _has_edits(target: Target, path: str, submodule: Path) -> bool:
    if target.hides(path) or submodule == target.root or os.path.realpath(submodule) != str(submodule):
        return False
    if repository_root(submodule) != submodule or not head_commit(submodule):
        return False
    try:
        edits = compare_with(Target(submodule, skip=[*target.skip], never=target.never), "HEAD")
    except NoRepository:
        return False
    return any(not target.hides(f"{path}/{each.path}") for each in edits.files)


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
