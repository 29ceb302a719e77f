"""Small targets for tests."""

import os
from pathlib import Path

from locac_tui.target.target import Target

SKIP = (".git", "node_modules", ".venv", "__pycache__")


def make_target(folder, files, *, exclude=(), never=()):
    """A target in `folder`/repo. A value is a file's text or bytes, or a Path for a symlink."""
    root = folder.resolve() / "repo"
    root.mkdir(exist_ok=True)
    for name, content in files.items():
        path = root / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Target(root, skip=SKIP, exclude=exclude, never=never)
