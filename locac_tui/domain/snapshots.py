"""What the rest of locac knows of snapshots. Paths are relative to the target, and spelled."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from locac_tui.domain.errors import LocacError


def is_cache(path: str) -> bool:
    """Whether a skipped path is one that tools remake at will, so that its loss is not worth a word."""
    return path.rsplit("/", 1)[-1] in ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")


class SnapshotError(LocacError):
    """A snapshot could not be taken, read or restored."""


class Snapshot(Struct, frozen=True):
    id: str  # Unique to each take.
    tree: str  # Equal exactly when the files, modes and folders are.
    skipped: Mapping[str, str]  # Why each path was left out.


class FileChange(Struct, frozen=True):
    path: str
    kind: Literal["added", "modified", "deleted"]


class Restored(Struct, frozen=True):
    changed: list[FileChange]
    problems: list[tuple[str, str]]  # Each path that was not restored, and why.
