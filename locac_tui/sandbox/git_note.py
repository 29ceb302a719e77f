"""Says why git fails where its data lies outside the target.

That data is never mounted: it holds the content of files outside the target, and a hostile `.git` could name any
repository on the machine.
"""

import os
import re
from pathlib import Path

from locac_tui.sandbox.mounts import git_paths, real_path

_RUNS_GIT = re.compile(r"(?<![\w.-])git\s")
_NO_REPOSITORY = re.compile("not a git repository", re.IGNORECASE)


def git_note(target: Path, command: str, output: str) -> str:
    """A line to add to the output, or "". The command counts too, since it may have discarded git's error."""
    if not (_RUNS_GIT.search(command) or _NO_REPOSITORY.search(output)) or not (what := _kind_of(target)):
        return ""
    return (
        f"[locac: git cannot read this target's history in the sandbox. The target is {what}, so git's data lies "
        "outside it and holds other files too. This says nothing about the history: read that with the `history` and "
        "`diff` tools, and `read_file` with `revision`.]"
    )


def _kind_of(target: Path) -> str:
    if os.path.lexists(target / ".git"):
        outside = any(not real_path(path).is_relative_to(target) for path in git_paths(target / ".git"))
        return "a linked worktree or a submodule" if outside else ""
    inside = any(os.path.lexists(folder / ".git") for folder in target.parents)
    return "a subfolder of a repository" if inside else ""
