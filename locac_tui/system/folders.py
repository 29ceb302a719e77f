"""Folders that only their owner may enter."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from locac_tui.core.errors import LocacError, reason_of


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


def remove_tree(folder: Path) -> None:
    """A command may have made folders that cannot be entered."""
    with suppress(OSError, RecursionError):
        os.chmod(folder, 0o700)
        for above, names, _ in os.walk(folder):
            for name in names:
                if not os.path.islink(path := os.path.join(above, name)):
                    os.chmod(path, 0o700)
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
