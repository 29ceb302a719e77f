"""Files that one snapshot holds and a later one leaves out, as when a command made them too large."""

from typing import TYPE_CHECKING

from locac_tui.core.text import listing

if TYPE_CHECKING:
    from locac_tui.snapshots.repository import Snapshots


def outgrown_paths(snapshots: "Snapshots", then: str, now: str) -> list[str]:
    left_out = [path for path, _ in snapshots.unrestorable(then, now)]
    return [path for path in left_out if snapshots.read(then, path) is not None]


def outgrown_in_words(paths: list[str]) -> str:
    return (
        f"A snapshot has the earlier content of {listing(paths)}, but none can hold what is there now, so that is "
        "not overwritten. Move or delete it and try again, and the earlier content comes back."
    )
