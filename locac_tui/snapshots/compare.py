"""Compares two snapshots. A folder that is the same in both is never read."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.paths import escape_name
from locac_tui.core.snapshots import SKIP_REASONS, Diff, FileChange
from locac_tui.snapshots.git import Objects
from locac_tui.snapshots.listing import (
    FILE,
    FOLDER,
    LINK,
    OWN_DATA,
    SKIPPED,
    FolderEntry,
    is_folder,
)
from locac_tui.target.diffs import unified_diff

MAX_LINK_BYTES_SHOWN = 300


class Difference(Struct, frozen=True):
    path: bytes
    old: FolderEntry | None
    new: FolderEntry | None
    implied: bool  # The folder was added or deleted with its files, so only they are listed.

    @property
    def skipped(self) -> FolderEntry | None:
        return next((entry for entry in (self.new, self.old) if entry and entry.kind == SKIPPED), None)

    def change(self) -> FileChange | None:
        old = None if self.implied and is_folder(self.old) else self.old
        new = None if self.implied and is_folder(self.new) else self.new
        if self.skipped or not (old or new):
            return None
        return FileChange(escape_name(self.path), kind_of_change(old, new))

    def loss(self) -> tuple[str, str] | None:
        """The path and the reason, if this is skipped content."""
        if not self.skipped or OWN_DATA in (self.old, self.new):
            return None
        kind = kind_of_change(self.old, self.new)
        what = "changed" if kind == "modified" else kind
        reason = SKIP_REASONS[self.skipped.reason]
        return escape_name(self.path), f"{what}, but not kept in snapshots: {reason}"


def kind_of_change(
    old: FolderEntry | None, new: FolderEntry | None
) -> Literal["added", "modified", "deleted"]:
    if new is None:
        return "deleted"
    if old is None:
        return "added"
    return "modified"


def differences(
    objects: Objects, old: dict[bytes, FolderEntry], new: dict[bytes, FolderEntry], prefix: bytes = b""
) -> Iterator[Difference]:
    """Yield the differences by name, each folder before its contents."""
    for name in sorted(old.keys() | new.keys()):
        before = old.get(name)
        after = new.get(name)
        if before == after:
            continue
        if any(side and side.kind == SKIPPED for side in (before, after)):
            yield Difference(prefix + name, before, after, implied=False)
            continue
        inner_old = objects.entries(before)
        inner_new = objects.entries(after)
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


def diff_entries(objects: Objects, path: str, old: FolderEntry | None, new: FolderEntry | None) -> Diff:
    """A unified diff of two files, or one line about a change of any other kind."""
    if old == new:
        return Diff("")
    kinds = {side.kind for side in (old, new) if side}
    if kinds == {FILE}:
        diff = unified_diff(path, *(objects.read(side.value) if side else None for side in (old, new)))
        return replace(diff, text="\n".join(filter(None, [_mode_change(path, old, new), diff.text])))
    if is_folder(old) and is_folder(new):
        return Diff(_mode_change(path, old, new))
    nouns = " and is now ".join(_describe_entry(objects, side) for side in (old, new) if side)
    kind = kind_of_change(old, new)
    verb = "was" if kind == "modified" else f"{kind}:"
    return Diff(f"{path} {verb} {nouns}", partial=SKIPPED in kinds)


def _mode_change(path: str, old: FolderEntry | None, new: FolderEntry | None) -> str:
    if old and new and old.mode != new.mode:
        return f"Mode of {path} changed from {old.mode:03o} to {new.mode:03o}"
    return ""


def _describe_entry(objects: Objects, entry: FolderEntry) -> str:
    if entry.kind == LINK:
        return f"a symbolic link to {escape_name(objects.read(entry.value)[:MAX_LINK_BYTES_SHOWN])}"
    if entry.kind == SKIPPED:
        return f"skipped content ({SKIP_REASONS[entry.reason]})"
    return "a folder" if entry.kind == FOLDER else "a file"
