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
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.secrets import is_code_name
from locac_tui.core.snapshots import FileChange
from locac_tui.core.text import one_line
from locac_tui.git.change_text import OTHER_VERSION
from locac_tui.git.checkout import list_checkout
from locac_tui.git.conventions import Conventions
from locac_tui.git.head import head_commit, repository_root
from locac_tui.git.index import Index, read_index
from locac_tui.git.objects import SUBMODULE, Commit, Objects, TreeEntry, Unavailable
from locac_tui.git.program import NoRepository
from locac_tui.git.renames import likely_renames
from locac_tui.git.repository import Repository, open_repository
from locac_tui.git.revisions import moved_out_of_sight
from locac_tui.target.descriptors import MAX_FILE_BYTES, read_known
from locac_tui.target.lock_files import changed_packages
from locac_tui.target.signatures import ONLY_A_POINTER, is_lfs_pointer
from locac_tui.target.target import Target

MAX_CHANGE_BYTES = 200_000_000  # of the changed files, old and new together

_AS_A_LIST = "a lock file, shown as a list of what changed and not as its lines; to cite it, read it"
_A_SYMLINK = "a symlink, shown as the path that it leads to"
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
        if self.old is None:
            return FileChange(self.path, "added")
        if self.new is None:
            return FileChange(self.path, "deleted")
        return FileChange(self.path, "modified")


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
        base = repository.merge_base(revision)
        found = _find_changes(target, repository, base, revision, exports)
        files, withheld = _without_credentials(target, found.files)
        shown = [each for each in files if not target.hides(each.path)]
        moved = moved_out_of_sight(target, repository, base, _deleted(shown))
        shown = [each for each in shown if each.path not in moved]
        base_in_doubt = repository.may_hide_a_later_base(base, revision)

    reviewable = []
    for versions in _with_renames(shown):
        if versions.path in found.superseded and not versions.obstacle:
            versions = _with_remark(versions, OTHER_VERSION)
        reviewable.append(_reviewable(versions))
    return Comparison(
        base=base.id,
        head=repository.head,
        files=reviewable,
        uncommitted=found.uncommitted,
        excluded=len(files) - len(shown),
        passed_over=sorted(found.passed_over),
        base_in_doubt=base_in_doubt,
        withheld=sorted(withheld),
    )


class _Stored(NamedTuple):
    """What git has for one path: in the merge base, in HEAD and in the index."""

    old: TreeEntry | None
    head: TreeEntry | None
    staged: TreeEntry | None

    @property
    def changed(self) -> list[TreeEntry | None]:
        """Those of HEAD's and the index's entries that differ from the merge base's."""
        return [each for each in (self.head, self.staged) if each != self.old]

    @property
    def is_submodule(self) -> bool:
        return any(each and each.mode == SUBMODULE for each in (self.old, self.head))


class _Changes(Struct):
    files: list[Versions] = []
    superseded: set[str] = set()  # HEAD or the index changes these files too, but not as the disk does.
    passed_over: list[str] = []
    uncommitted: bool = False
    size: int = 0

    def add_blocked(self, path: str, old: TreeEntry | None, obstacle: str) -> None:
        self.files.append(Versions(path, b"" if old else None, b"", obstacle=obstacle))

    def compare(self, disk: "_OnDisk", stored: _Stored) -> None:
        is_on_disk = {entry: disk.matches(entry) for entry in set(stored)}
        if not is_on_disk[stored.head]:
            self.uncommitted = True
        changed = stored.changed
        missing = [entry for entry in changed if not is_on_disk[entry]]
        if missing and is_on_disk[stored.old]:
            where = "committed" if stored.head in missing else "staged"
            self.add_blocked(disk.path, stored.old, f"a change to it is {where}, but is not on disk")
            return
        if missing:
            self.superseded.add(disk.path)
        if changed or not is_on_disk[stored.old]:
            versions = _versions(disk, stored)
            self.files.append(versions)
            self.size += len(versions.old or b"") + len(versions.new or b"")


def _find_changes(
    target: Target, repository: Repository, base: Commit, revision: str, exports: Collection[str]
) -> _Changes:
    """Compare each path that the merge base, HEAD, the index or the disk has."""
    objects = repository.objects
    then = repository.files(base)
    committed = repository.files(objects.commit(repository.head))
    index = read_index(repository.git)
    staged = _staged_files(index, committed, objects.id_of(b""))
    checkout = list_checkout(
        target, repository, base, then=then, committed=committed, index=index, exports=exports
    )
    conventions = Conventions(repository.git, checkout.files)

    found = _Changes(passed_over=checkout.passed_over)
    for folder in checkout.closed:
        found.files.append(Versions(folder, b"", b"", obstacle="the folder cannot be read"))
    closed = tuple(f"{folder}/" for folder in checkout.closed)
    for path in sorted({*then, *committed, *staged, *checkout.files}):
        if path.startswith(closed):
            continue
        stored = _Stored(old=then.get(path), head=committed.get(path), staged=staged.get(path))
        status = checkout.files.get(path)
        if status is None and stored.is_submodule:
            found.files += _submodule(target, path, stored.old, stored.head)
            continue
        if stored.staged != stored.head:
            found.uncommitted = True
        if status is None and path in staged and index.leaves_out(path):
            if stored.changed:
                found.add_blocked(path, stored.old, "it is not checked out")
            continue
        found.compare(_OnDisk(target, objects, conventions, path, status, stored.staged), stored)
        if found.size > MAX_CHANGE_BYTES:
            raise LocacError(
                f"The files that differ from `{one_line(revision, 80)}` hold over {MAX_CHANGE_BYTES:,} bytes. "
                "Name a nearer base, give a folder as --cwd, or `exclude` what is generated."
            )
    return found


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
                self.obstacle = f"it has over {MAX_FILE_BYTES:,} bytes"
                self._is_large = True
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


def _versions(disk: _OnDisk, stored: _Stored) -> Versions:
    old = stored.old
    obstacle = disk.obstacle
    if is_lfs_pointer(disk.content):
        obstacle = ONLY_A_POINTER
    before = b""
    after = disk.content
    if old and old.mode != SUBMODULE:
        try:
            before = disk.checked_out(old)
        except Unavailable as error:
            obstacle = obstacle or f"its old version cannot be read. {error}".removesuffix(".")
    if obstacle:
        before = after = b""
    recorded_modes = [each.mode for each in (stored.head, stored.staged) if each]
    # The mode on disk is the last resort, since some file systems make every file executable.
    modes = recorded_modes or [disk.mode]
    return Versions(
        disk.path,
        old=before if old else None,
        new=after if disk.status else None,
        remark=_remark_on_mode(disk, old, recorded_modes),
        obstacle=obstacle,
        is_link=disk.is_link,
        is_executable=any(mode & stat.S_IXUSR for mode in modes),
    )


def _remark_on_mode(disk: _OnDisk, old: TreeEntry | None, recorded_modes: list[int]) -> str:
    """Say that the file is a symlink, or that its kind or its executable bit changed."""
    was_link = old is not None and stat.S_ISLNK(old.mode)
    if old is None or disk.status is None:
        return _A_SYMLINK if was_link or disk.is_link else ""
    if was_link and disk.is_link:
        return _A_SYMLINK
    if was_link:
        return "it was a symlink, and is now a file"
    if disk.is_link:
        return f"it was a file, and is now {_A_SYMLINK}"
    was_executable = old.mode & stat.S_IXUSR
    if all(mode & stat.S_IXUSR == was_executable for mode in recorded_modes):
        return ""
    return "it is no longer executable" if was_executable else "it is now executable"


def _submodule(
    target: Target, path: str, old: TreeEntry | None, head: TreeEntry | None
) -> Iterator[Versions]:
    folder = target.root / os.fsdecode(target.raw(path))
    was = old.id if old else ""
    now = head.id if head else ""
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
    gone = _deleted(plain)
    added = {each.path: each.new for each in plain if each.new and each.old is None}
    by_path = {each.path: each for each in files}
    for old, new in likely_renames(gone, added):
        if old in by_path and not by_path[new].old_path:
            by_path[new] = replace(by_path[new], old=by_path.pop(old).old, old_path=old)
    return list(by_path.values())


def _without_credentials(target: Target, files: list[Versions]) -> tuple[list[Versions], set[str]]:
    """The files that may be shown, and the paths of those that are withheld.

    What a file held before never hides what it holds now: only the old side is then left out.
    """
    withheld = set()
    gone = {}
    added = {}
    for each in files:
        if each.new is None and target.withholds(each.path, each.old):
            withheld.add(each.path)
            gone[each.path] = each.old or b""
        elif target.withholds(each.path):
            withheld.add(each.path)
        elif each.new and each.old is None and not is_code_name(each.path):
            added[each.path] = each.new
    for old_path, path in likely_renames(gone, added):
        if target.withholds_content(old_path, added[path]) and not target.hides(path):
            withheld.add(path)
    shown = []
    for each in files:
        if each.path in withheld:
            continue
        if each.old and target.withholds_content(each.path, each.old):
            each = replace(each, old=b"", remark="it held credentials, so its old lines are withheld")
        shown.append(each)
    return shown, withheld
