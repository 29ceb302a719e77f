"""Snapshot types. Paths are relative to the target, and escaped by `escape_name`."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from locac_tui.core.errors import LocacError

MAX_SNAPSHOT_FILE_BYTES = 10 * 1024 * 1024
MAX_SNAPSHOT_DEPTH = 100
MAX_CHANGED_PATHS = 10_000  # kept with one change; its snapshots hold the rest

# The keys are stored in snapshots, so they must not change.
SKIP_REASONS = {
    "git": "git's own data",
    "own": "locac's own data",
    "name": "on the list of names that snapshots skip",
    "large": f"larger than {MAX_SNAPSHOT_FILE_BYTES // 2**20} MB",
    "special": "a socket, pipe or device",
    "unreadable": "not readable",
    "unsteady": "kept changing while it was read",
    "deep": f"more than {MAX_SNAPSHOT_DEPTH} folders deep",
}


def is_cache(path: str) -> bool:
    """Whether a skipped path is one that tools rebuild, so that its loss need not be reported."""
    return path.rsplit("/", 1)[-1] in ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")


class SnapshotError(LocacError):
    """A snapshot could not be taken, read or restored."""


class Snapshot(Struct, frozen=True):
    id: str  # Unique to each take.
    tree: str  # Equal exactly when the files, modes and folders are.
    skipped: Mapping[str, str]  # Each path that was left out, with its key in SKIP_REASONS.


class Diff(Struct, frozen=True):
    text: str
    added: int = 0  # The counts of lines include those that were cut from the text.
    removed: int = 0
    partial: bool = False  # Something was cut, or the file could not be compared.


class FileChange(Struct, frozen=True):
    path: str
    kind: Literal["added", "modified", "deleted"]


class FileDiff(FileChange, frozen=True):
    diff: Diff


class Restored(Struct, frozen=True):
    changed: list[FileChange]
    problems: list[tuple[str, str]]  # Each path that was not restored, and why.
