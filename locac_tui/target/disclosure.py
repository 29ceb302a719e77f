"""What the model may hear of changed files. Even the name of an excluded file may be a secret."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from locac_tui.core.snapshots import FileChange

if TYPE_CHECKING:
    from locac_tui.target.target import Target


def without_excluded(target: "Target", paths: Iterable[str]) -> list[str]:
    """The paths that the model may hear of. A withheld file may be named."""
    return [path for path in paths if _may_name(target, path)]


def _may_name(target: "Target", path: str) -> bool:
    return not target.hides(path) or target.withholds(path)


def changes_for_model(
    target: "Target", changes: list[FileChange], limit: int = 40, *, kinds: bool = True
) -> str:
    """The changes as the model may read them: without the names of excluded files."""
    lines = [
        f"{change.kind} {change.path}" if kinds else change.path
        for change in changes[:limit]
        if _may_name(target, change.path)
    ]
    more = [f"and {len(changes) - len(lines):,} more"] if len(lines) < len(changes) else []
    return "\n".join(lines + more)
