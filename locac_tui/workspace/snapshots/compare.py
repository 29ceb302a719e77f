"""What differs between two snapshots. A folder that is the same in both is never read."""

from collections.abc import Iterator

from msgspec import Struct

from locac_tui.domain.paths import escape_name
from locac_tui.domain.snapshots import FileChange
from locac_tui.workspace.diffs import unified_diff
from locac_tui.workspace.snapshots.git import Objects
from locac_tui.workspace.snapshots.listing import (
    FILE,
    FOLDER,
    LINK,
    OWN_DATA,
    SKIPPED,
    FolderEntry,
    is_folder,
)

MAX_LINK_BYTES_SHOWN = 300


class Difference(Struct, frozen=True):
    path: bytes
    old: FolderEntry | None
    new: FolderEntry | None
    implied: bool  # One side is a folder that comes or goes with its files, so it needs no mention.

    @property
    def skipped(self) -> FolderEntry | None:
        return next((entry for entry in (self.new, self.old) if entry and entry.kind == SKIPPED), None)

    def change(self) -> FileChange | None:
        old, new = (None if self.implied and is_folder(side) else side for side in (self.old, self.new))
        if self.skipped or not (old or new):
            return None
        return FileChange(
            escape_name(self.path), "modified" if old and new else "added" if new else "deleted"
        )

    def loss(self) -> tuple[str, str] | None:
        """The path and the reason, if this is skipped content."""
        if not self.skipped or OWN_DATA in (self.old, self.new):
            return None
        what = "changed" if self.old and self.new else "added" if self.new else "deleted"
        return escape_name(self.path), f"{what}, but not kept in snapshots: {self.skipped.reason}"


def differences(
    objects: Objects, old: dict[bytes, FolderEntry], new: dict[bytes, FolderEntry], prefix: bytes = b""
) -> Iterator[Difference]:
    """In order of name, each folder before what it holds."""
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name), new.get(name)
        if before == after:
            continue
        if any(side and side.kind == SKIPPED for side in (before, after)):
            yield Difference(prefix + name, before, after, implied=False)
            continue
        inner_old, inner_new = objects.entries(before), objects.entries(after)
        if not (before and after and before.kind == after.kind == FOLDER):
            filled = any(entry.kind != SKIPPED for entry in (inner_old or inner_new).values())
            yield Difference(prefix + name, before, after, implied=filled)
        elif before.mode != after.mode:
            yield Difference(prefix + name, before, after, implied=False)
        yield from differences(objects, inner_old, inner_new, prefix + name + b"/")


def look_up(objects: Objects, top: dict[bytes, FolderEntry], path: bytes) -> FolderEntry | None:
    """The entry at `path`, or that of the skipped folder in which it lies."""
    first, *rest = path.split(b"/")
    entry = top.get(first)
    for name in rest:
        if entry is None or entry.kind == SKIPPED:
            break
        entry = objects.entries(entry).get(name)
    return entry


def describe(objects: Objects, path: str, old: FolderEntry | None, new: FolderEntry | None) -> str:
    """A diff where both sides are text, else one line."""
    if old == new:
        return ""
    if all(side is None or side.kind == FILE for side in (old, new)):
        text = unified_diff(path, *(objects.read(side.value) if side else None for side in (old, new)))
        return "\n".join(filter(None, [_mode_change(path, old, new), text]))
    if is_folder(old) and is_folder(new):
        return _mode_change(path, old, new)
    if old and new:
        return f"{path} was {_noun(objects, old)} and is now {_noun(objects, new)}"
    only = old or new
    assert only
    return f"{path} {'added' if new else 'deleted'}: {_noun(objects, only)}"


def _mode_change(path: str, old: FolderEntry | None, new: FolderEntry | None) -> str:
    if old and new and old.mode != new.mode:
        return f"Mode of {path} changed from {old.mode:03o} to {new.mode:03o}"
    return ""


def _noun(objects: Objects, entry: FolderEntry) -> str:
    if entry.kind == LINK:
        return f"a symbolic link to {escape_name(objects.read(entry.value)[:MAX_LINK_BYTES_SHOWN])}"
    if entry.kind == SKIPPED:
        return f"skipped content ({entry.reason})"
    return "a folder" if entry.kind == FOLDER else "a file"
