"""The `git` program, run in an empty repository of our own that borrows the target's objects.

Git is never pointed at the target's configuration, hooks, grafts, remotes or files, so nothing that they name can run
or be fetched. What it needs of them is copied in as data.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name
from locac_tui.core.text import one_line
from locac_tui.git.head import refs_of, repository_root
from locac_tui.git.refs import MAX_REFS_BYTES, read_plain_file
from locac_tui.system.programs import find_program

MAX_SECONDS = 60
MAX_SETTINGS_BYTES = 2_000_000  # of a file of settings, ignore rules or attributes

_USER_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")
# The commit graph and the index of packs are caches, which could falsify a history.
_CONFIGURATION = """\
[core]
repositoryFormatVersion = 1
commitGraph = false
multiPackIndex = false
[extensions]
objectFormat = {object_format}
"""


class NoRepository(LocacError):
    """The target is in no repository that locac may read."""


@contextmanager
def git_for(root: Path) -> Iterator["Git"]:
    """Git, for the repository that holds `root`."""
    top = repository_root(root)
    if not (os.path.lexists(top / ".git") and os.path.lexists(refs_of(top).git / "HEAD")):
        raise NoRepository(
            f"{escape_name(str(root))} is in no git repository, so it has no history. Work in a clone, or "
            "audit the files as they are."
        )
    program = find_program("git", top, [*os.get_exec_path(), *os.defpath.split(os.pathsep)])
    if not program:
        raise LocacError(
            "Reading a repository needs git, and there is none outside the target. Install git 2.29 or later."
        )
    with tempfile.TemporaryDirectory(prefix="locac-git-") as folder:
        git = Git(program, Path(os.path.realpath(folder)), top, root)
        if not _belongs_to_checkout(git):
            raise NoRepository(
                "The target's `.git` leads to a repository that does not name it as its worktree or submodule, so "
                "locac does not read that. If the worktree was moved, run `git worktree repair`; or else work in a "
                "clone."
            )
        yield git


def _belongs_to_checkout(git: "Git") -> bool:
    """A hostile `.git` could name any repository on the machine. A real one that lies outside points back."""
    refs = git.refs
    top = git.top

    def leads_to(pointer: str, place: Path) -> bool:
        return os.path.realpath(refs.git / pointer.partition("\0")[0]) == str(place)

    if refs.common != refs.git:
        back = os.fsdecode(read_plain_file(refs.git / "gitdir").strip())
        return refs.git.parent == refs.common / "worktrees" and leads_to(back, top / ".git")
    if refs.git.is_relative_to(top):
        return True
    worktree = git.local_settings.get("core.worktree")
    return worktree is not None and leads_to(worktree, top)


class Git:
    def __init__(self, program: str, folder: Path, top: Path, root: Path) -> None:
        self.folder = folder  # our own repository
        self.top = Path(os.path.realpath(top))  # of the target's checkout
        self.prefix = b"".join(os.fsencode(name) + b"/" for name in root.relative_to(top).parts)
        self.refs = refs_of(top)
        self.head = self.refs.id_of(b"HEAD")
        self._program = program

        for name in ("refs", "info", "objects", "objects/info"):
            (folder / name).mkdir()
        (folder / "HEAD").write_text("ref: refs/heads/none\n")
        # A link spares us the quoting of a path with odd characters.
        (folder / "borrowed").symlink_to(self.refs.common / "objects")
        (folder / "objects/info/alternates").write_text("../borrowed\n")

        self.object_format = "sha1"
        if len(self.head) == 64 or (
            not self.head and self.local_settings.get("extensions.objectformat") == "sha256"
        ):
            self.object_format = "sha256"
        (folder / "config").write_text(_CONFIGURATION.format(object_format=self.object_format))

        shallow = read_plain_file(self.refs.common / "shallow", MAX_REFS_BYTES)
        self.shallow = set(shallow.decode("latin-1").split())  # the commits whose parents were not fetched
        if shallow:
            (folder / "shallow").write_bytes(shallow)

    def run(
        self,
        *arguments: str | bytes,
        stdin: bytes = b"",
        tree: Path | None = None,
        variables: Mapping[str, str] = {},
        allowed: tuple[int, ...] = (0,),
    ) -> bytes:
        """What git prints. `allowed` are the exit codes that are no failure."""
        with self.start(*arguments, tree=tree, variables=variables) as process:
            try:
                output, errors = process.communicate(stdin, MAX_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                raise unreadable("records", f"git did not answer within {MAX_SECONDS} seconds") from None
        if process.returncode not in allowed:
            raise unreadable("records", errors.decode(errors="replace"))
        return output

    def start(
        self,
        *arguments: str | bytes,
        tree: Path | None = None,
        variables: Mapping[str, str] = {},
        stderr: IO[bytes] | int = subprocess.PIPE,
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self._program, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=tree or self.folder,
            env={
                "GIT_DIR": str(self.folder),
                "GIT_CONFIG_NOSYSTEM": "1",
                "GIT_ATTR_NOSYSTEM": "1",
                "LC_ALL": "C",
                **variables,
            },
            start_new_session=True,
        )

    def new_tree(self, files: Mapping[bytes, bytes]) -> Path:
        """A working tree of our own that holds only these files, such as ignore files."""
        tree = Path(tempfile.mkdtemp(dir=self.folder))
        for name, content in files.items():
            if is_inside(name):
                path = tree / os.fsdecode(name)
                with suppress(OSError):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
        return tree

    def files_above(self, names: list[bytes], file_name: bytes) -> dict[bytes, bytes]:
        """Each file called `file_name` in the folders that hold `names`, as it is on disk."""
        folders = {b""}
        for name in names:
            folder = os.path.dirname(name)
            while folder not in folders:
                folders.add(folder)
                folder = os.path.dirname(folder)
        found = {}
        for folder in folders:
            name = os.path.join(folder, file_name)
            if content := self.file_on_disk(name):
                found[name] = content
        return found

    def file_on_disk(self, name: bytes) -> bytes:
        """An ignore or attributes file of the checkout. Empty if there is none."""
        return read_plain_file(self.top / os.fsdecode(name), MAX_SETTINGS_BYTES)

    def setting(self, key: str, default: str = "") -> str:
        """A value of the target's configuration, or else of the user's. The key is in lower case."""
        return self.local_settings.get(key, self._user_settings.get(key, default))

    def is_set(self, key: str, *, default: bool) -> bool:
        return self.setting(key, str(default)).lower() not in ("false", "no", "off", "0", "")

    def user_file(self, key: str, name: str) -> bytes:
        """The content of the user's global ignore or attributes file."""
        usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", name)
        path = self.top / os.path.expanduser(self.setting(key, usual))
        return read_plain_file(Path(os.path.realpath(path)), MAX_SETTINGS_BYTES)

    @cached_property
    def local_settings(self) -> dict[str, str]:
        text = read_plain_file(self.refs.common / "config", MAX_SETTINGS_BYTES)
        return _parse_settings(self.run("config", "--file=-", "--no-includes", "--list", "-z", stdin=text))

    @cached_property
    def _user_settings(self) -> dict[str, str]:
        variables = {name: os.environ[name] for name in _USER_VARIABLES if name in os.environ}
        variables["GIT_CONFIG_NOSYSTEM"] = os.environ.get("GIT_CONFIG_NOSYSTEM", "0")
        return _parse_settings(self.run("config", "--list", "-z", variables=variables))


def _parse_settings(listed: bytes) -> dict[str, str]:
    settings = {}
    for row in os.fsdecode(listed).split("\0"):
        key, has_value, value = row.partition("\n")
        settings[key] = value if has_value else "true"
    return settings


def is_inside(name: bytes) -> bool:
    """A hostile tree or index can list a path that leaves the checkout."""
    return {b"", b".", b".."}.isdisjoint(name.split(b"/"))


def unreadable(what: str, reason: str) -> LocacError:
    return LocacError(f"The repository's {what} cannot be read ({one_line(reason, 100)}). Clone it afresh.")
