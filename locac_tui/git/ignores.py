"""Which untracked paths git ignores."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress

from locac_tui.core.paths import unescape_name
from locac_tui.git.program import MAX_SETTINGS_BYTES, Git
from locac_tui.git.refs import read_plain_file

IGNORE_FILE = b".gitignore"


class IgnoreRules:
    """These ignore files, with the repository's `info/exclude` and the user's global file."""

    def __init__(self, git: Git, ignore_files: Mapping[bytes, bytes]) -> None:
        """`ignore_files` are by their paths from the top of the checkout."""
        self._git = git
        self._tree = git.new_tree(ignore_files)
        exclude = read_plain_file(git.refs.common / "info/exclude", MAX_SETTINGS_BYTES)
        (git.folder / "info/exclude").write_bytes(exclude)
        (git.folder / "ignore").write_bytes(git.user_file("core.excludesfile", "ignore"))

    def ignored(self, files: Collection[str], folders: Collection[str] = ()) -> set[str]:
        """Those of the target's paths that the rules match. It does not ask whether they are tracked."""
        git = self._git
        # With `./` before it, a name that starts with a colon is no magic.
        paths = {b"./" + git.prefix + unescape_name(path): path for path in [*files, *folders]}
        for folder in folders:
            with suppress(OSError):  # A rule that ends in a slash matches only what git sees as a folder.
                os.makedirs(self._tree / os.fsdecode(git.prefix + unescape_name(folder)))
        matched = git.run(
            *("-c", f"core.excludesFile={git.folder / 'ignore'}"),
            *("-c", f"core.ignoreCase={git.is_set('core.ignorecase', default=False)}"),
            *("check-ignore", "--no-index", "--stdin", "-z"),
            stdin=b"".join(name + b"\0" for name in paths),
            tree=self._tree,
            variables={"GIT_FLUSH": "0"},
            allowed=(0, 1),
        )
        return {paths[name] for name in matched.split(b"\0") if name in paths}
