"""Folders that only their owner may enter."""

from pathlib import Path

from locac_tui.domain.errors import LocacError, reason_of


def make_private(folder: Path) -> None:
    """Create `folder` and its missing parents, each for its owner alone."""
    try:
        for each in reversed([folder, *folder.parents]):
            if not each.is_dir():
                each.mkdir(0o700, exist_ok=True)
    except OSError as error:
        raise LocacError(
            f"Cannot create {folder}: {reason_of(error)}. Set LOCAC_HOME or --db to a place you can write to."
        ) from None
