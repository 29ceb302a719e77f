"""What a checkout does to a stored file, and the reverse: line ends, encodings, `$Id$`, links and modes.

Git does the converting. Our repository defines no filter, so one that an attribute names does not run.
"""

import stat
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name, unescape_name
from locac_tui.git.index import read_index
from locac_tui.git.objects import Objects, TreeEntry, Unavailable
from locac_tui.git.program import MAX_SETTINGS_BYTES, Git, NoRepository, git_for
from locac_tui.git.refs import read_plain_file
from locac_tui.target.patches import Blob, FilePatch
from locac_tui.target.target import Target

_REGULAR = 0o100644


class Conventions:
    def __init__(self, git: Git, paths: Iterable[str]) -> None:
        """`paths` are the target's files that it will be asked about."""
        self._git = git
        self._has_links = git.is_set("core.symlinks", default=True)
        self._has_modes = git.is_set("core.filemode", default=True)

        files = git.files_above([git.prefix + unescape_name(path) for path in paths], b".gitattributes")
        local = read_plain_file(git.refs.common / "info/attributes", MAX_SETTINGS_BYTES)
        users = git.user_file("core.attributesfile", "attributes")
        self._tree = git.new_tree(files)
        (git.folder / "info/attributes").write_bytes(local)
        (git.folder / "attributes").write_bytes(users)
        self._options = (
            *("-c", f"core.attributesFile={git.folder / 'attributes'}"),
            *("-c", f"core.autocrlf={git.setting('core.autocrlf', 'false')}"),
            *("-c", f"core.eol={git.setting('core.eol', 'native')}"),
            *("-c", "core.safecrlf=false"),
        )
        attributes = b"\n".join([*files.values(), local, users])
        self._may_rewrite = b"ident" in attributes or b"working-tree-encoding" in attributes

    def stored_mode(self, mode: int, staged: TreeEntry | None) -> int:
        """The mode that git takes a file to have. Some file systems hold no links, or no executable bit."""
        if not stat.S_ISREG(mode):
            return mode
        if staged and stat.S_ISLNK(staged.mode) and not self._has_links:
            return staged.mode
        if self._has_modes:
            return mode
        if staged and stat.S_ISREG(staged.mode):
            return staged.mode
        return _REGULAR

    def checked_out(self, path: str, id: str, stored: bytes) -> bytes:
        """A blob as a checkout writes it. Line ends alone are not worth a run of git: a review ignores them."""
        if not self._may_rewrite:
            return stored
        name = self._git.prefix + unescape_name(path)
        return self._git.run(*self._options, "cat-file", "--filters", b"--path=" + name, id, tree=self._tree)

    def stored(self, path: str, content: bytes) -> bytes:
        """A file as `git add` would store it, or as it is if git would refuse it."""
        if not self._may_rewrite and b"\r\n" not in content:
            return content
        git = self._git
        name = git.prefix + unescape_name(path)
        # These objects are kept apart from the borrowed ones, since git touches an object that it already has.
        apart = {"GIT_OBJECT_DIRECTORY": str(self._tree)}
        with suppress(LocacError):
            write = (*self._options, "hash-object", "-w", "--stdin", b"--path=" + name)
            id = git.run(*write, stdin=content, tree=self._tree, variables=apart).strip()
            return git.run("cat-file", "blob", id, variables=apart)
        return content


def as_stored(target: Target, files: Sequence[FilePatch]) -> list[FilePatch]:
    """The changed files as the repository would store them, so that a patch fits any checkout of it."""
    try:
        with git_for(target.root) as git, closing(Objects(git)) as objects:
            staged = read_index(git).entries
            conventions = Conventions(git, [escape_name(each.path) for each in files])
            return [
                _as_stored(each, staged.get(escape_name(each.path)), conventions, objects) for each in files
            ]
    except NoRepository:
        return list(files)


def _as_stored(
    file: FilePatch, staged: TreeEntry | None, conventions: Conventions, objects: Objects
) -> FilePatch:
    # Git leaves the line ends alone in a file that was committed with CRLF.
    keeps_line_ends = False
    if staged and stat.S_ISREG(staged.mode):
        with suppress(Unavailable):
            keeps_line_ends = b"\r\n" in objects.blob(staged.id)

    def convert(side: Blob | None) -> Blob | None:
        if side is None:
            return None
        mode = conventions.stored_mode(int(side.mode, 8), staged)
        content = side.content
        if stat.S_ISREG(mode) and not (keeps_line_ends and b"\r\n" in content):
            content = conventions.stored(escape_name(file.path), content)
        return Blob(f"{mode:o}", content)

    return FilePatch(file.path, convert(file.old), convert(file.new))
