"""Finds programs that the target cannot have supplied."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path


def trusted_folders(target: Path) -> list[str]:
    """PATH without its relative entries and those in the target."""
    return [folder for folder in os.get_exec_path() if _is_outside(target, folder)]


def find_program(name: str, target: Path, folders: Iterable[str] | None = None) -> str | None:
    for folder in os.get_exec_path() if folders is None else folders:
        found = shutil.which(os.path.join(folder, name))
        if found and _is_outside(target, folder, found):
            return found
    return None


def _is_outside(target: Path, *paths: str) -> bool:
    root = os.path.join(os.path.realpath(target), "")
    forms = (form for path in paths for form in (path, os.path.abspath(path), os.path.realpath(path)))
    return all(os.path.isabs(form) and not f"{form}/".startswith(root) for form in forms)
