"""Git's index, in any of its forms. Its record of which files are unchanged is not believed."""

from msgspec import Struct

from locac_tui.core.paths import escape_name
from locac_tui.git.objects import TreeEntry
from locac_tui.git.program import Git
from locac_tui.git.refs import read_plain_file

MAX_INDEX_BYTES = 200_000_000


class Index(Struct):
    exists: bool = False
    entries: dict[str, TreeEntry | None] = {}  # by the target's paths, with None for a conflict
    unwatched: set[str] = set()  # git does not look for these on disk, as in a sparse checkout

    def leaves_out(self, path: str) -> bool:
        """Whether the disk may lack this file of git's without anyone having deleted it."""
        return not self.exists or path in self.unwatched


def read_index(git: Git) -> Index:
    content = read_plain_file(git.refs.git / "index", MAX_INDEX_BYTES)
    if not content:
        return Index()
    # Git gets copies, since it touches a split index when it reads one.
    (git.folder / "index").write_bytes(content)
    for shared in git.refs.git.glob("sharedindex.*"):
        (git.folder / shared.name).write_bytes(read_plain_file(shared, MAX_INDEX_BYTES))

    index = Index(exists=True)
    for row in git.run("ls-files", "--stage", "-v", "-z").split(b"\0")[:-1]:
        fields, _, name = row.partition(b"\t")
        if not name.startswith(git.prefix):
            continue
        path = escape_name(name.removeprefix(git.prefix))
        tag, mode, id, stage = fields.decode().split()
        index.entries[path] = TreeEntry(int(mode, 8), id) if stage == "0" else None
        # `S` stands for skip-worktree, and lower case for assume-unchanged.
        if tag == "S" or tag.islower():
            index.unwatched.add(path)
    return index
