"""What the rest of locac knows of snapshots. Paths are relative to the target, and spelled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from locac_tui.domain.errors import LocacError


def is_cache(path: str) -> bool:
    """Whether a skipped path is one that tools remake at will, so that its loss is not worth a word."""
    return path.rsplit("/", 1)[-1] in ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")


class SnapshotError(LocacError):
    """A snapshot could not be taken, read or restored."""


@dataclass(frozen=True)
class Snapshot:
    id: str  # Unique to each take.
    tree: str  # Equal exactly when the files, modes and folders are.
    skipped: Mapping[str, str]  # Why each path was left out.


@dataclass(frozen=True)
class FileChange:
    path: str
    kind: Literal["added", "modified", "deleted"]


@dataclass(frozen=True)
class Restored:
    changed: list[FileChange]
    problems: list[tuple[str, str]]  # Each path that was not restored, and why.
