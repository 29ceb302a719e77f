"""The repository that holds a target, and its commit. Both are found, without running git."""

import os
from pathlib import Path

from locac_tui.core.paths import escape_name
from locac_tui.git.refs import Refs, read_plain_file
from locac_tui.system.gitdir import parse_gitdir


def head_commit(root: Path) -> str:
    """The id of HEAD in the repository that holds `root`, or "" if it is unknown."""
    for folder in (root, *root.parents):
        if os.path.lexists(folder / ".git"):
            return refs_of(folder).id_of(b"HEAD")
    return ""


def refs_of(checkout: Path) -> Refs:
    return Refs(checkout / (_pointer_in(checkout) or [".git"])[0])


def repository_root(root: Path) -> Path:
    """The top of the checkout, linked worktree or submodule that holds `root`; or else `root`."""
    for folder in (root, *root.parents):
        if os.path.lexists(folder / ".git/HEAD") or _pointer_in(folder):
            return folder
    return root


def repository_prefix(root: Path) -> str:
    """What makes a path of the target start at the repository's root, such as `services/api/`, or ""."""
    return "".join(f"{escape_name(name)}/" for name in root.relative_to(repository_root(root)).parts)


def _pointer_in(folder: Path) -> list[str]:
    return parse_gitdir(read_plain_file(Path(os.path.realpath(folder), ".git")).strip())
