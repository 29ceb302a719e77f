"""What git's index says that the target holds."""

import os

from locac_tui.domain.paths import escape_name
from locac_tui.workspace.commit import refs_of, repository_prefix, repository_root
from locac_tui.workspace.git.program import own_git
from locac_tui.workspace.target import Target


def tracked_paths(target: Target) -> frozenset[str] | None:
    """The paths that the index lists, from the target's root. None outside a repository."""
    top = repository_root(target.root)
    if not os.path.lexists(top / ".git"):
        return None
    refs = refs_of(top)
    object_format = "sha256" if len(refs.id_of(b"HEAD")) == 64 else "sha1"
    with own_git(top, refs, object_format) as git:
        git.copy_index()
        names = git.run("ls-files", "-z").split(b"\0")[:-1]
    prefix = repository_prefix(target.root)
    return frozenset(path.removeprefix(prefix) for path in map(escape_name, names) if path.startswith(prefix))
