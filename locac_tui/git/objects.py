"""A repository's commits, trees and blobs, read through one `git cat-file`. Each is checked against its id."""

import hashlib
import re
import selectors
import stat
import subprocess
from contextlib import suppress
from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.git.program import MAX_SECONDS, Git, unreadable
from locac_tui.target.descriptors import MAX_FILE_BYTES

SUBMODULE = 0o160000

_SIGNATURE = re.compile(rb"(.*?) ?<[^<>]*> (\d{1,11})\b")
# A small pack can describe a huge object, or build a small one from it. Git gives up at this size.
_ALLOCATION_LIMIT = {"GIT_ALLOC_LIMIT": str(2 * MAX_FILE_BYTES)}


class Unavailable(LocacError):
    """The repository lacks an object, or it is too large to read."""


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    time: int
    author: str
    subject: str


class TreeEntry(NamedTuple):
    mode: int
    id: str

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


class Objects:
    def __init__(self, git: Git) -> None:
        self._git = git
        self._id_bytes = hashlib.new(git.object_format).digest_size
        self._tree_row = re.compile(rb"([0-7]{1,7}) ([^\0/]+)\0(.{%d})" % self._id_bytes, re.DOTALL)
        self._errors = git.folder / "errors"
        self._reader: subprocess.Popen[bytes] | None = None
        self._commits: dict[str, Commit] = {}

    def close(self) -> None:
        if self._reader:
            with suppress(BrokenPipeError), self._reader:
                self._reader.kill()
            self._reader = None

    def hasher(self, kind: bytes, size: int) -> "hashlib._Hash":
        """Given the content, it yields an object's id."""
        header = b"%s %d\0" % (kind, size)
        if self._git.object_format == "sha256":
            return hashlib.sha256(header)
        return hashlib.sha1(header)

    def id_of(self, content: bytes, kind: bytes = b"blob") -> str:
        hasher = self.hasher(kind, len(content))
        hasher.update(content)
        return hasher.hexdigest()

    def starting_with(self, prefix: str) -> set[str]:
        return set(self._git.run("rev-parse", f"--disambiguate={prefix}").decode().split())

    def blob(self, id: str) -> bytes:
        return self._read(id)[1]

    def tree(self, id: str) -> dict[bytes, TreeEntry]:
        data = self._read(id)[1]
        entries = {}
        at = 0
        while at < len(data):
            row = self._tree_row.match(data, at)
            if not row:
                raise unreadable(f"tree {id[:12]}", "an entry is damaged")
            entries[row[2]] = TreeEntry(int(row[1], 8), row[3].hex())
            at = row.end()
        return entries

    def commit(self, id: str) -> Commit:
        """The commit with this id, or the one that a tag with this id names."""
        if id not in self._commits:
            own = id
            kind, data = self._read(own)
            while kind == b"tag":
                own = data.partition(b"\n")[0].removeprefix(b"object ").decode("latin-1")
                kind, data = self._read(own)
            if kind != b"commit":
                raise LocacError(f"{id[:12]} is no commit. Name a branch, a tag or a commit.")
            self._commits[id] = _parse_commit(own, data)
        return self._commits[id]

    def _read(self, id: str) -> tuple[bytes, bytes]:
        """The object's kind and content."""
        if len(id) != 2 * self._id_bytes or id.strip("0123456789abcdef"):
            raise unreadable(f"object {id[:12]}", "its id is of another format")
        try:
            kind, content = self._ask_git(id)
        except LocacError:
            self.close()  # It may be in the middle of an answer.
            raise
        if self.id_of(content, kind) != id:
            raise unreadable(f"object {id[:12]}", "its content does not match its id")
        return kind, content

    def _ask_git(self, id: str) -> tuple[bytes, bytes]:
        if self._reader is None:
            with open(self._errors, "wb") as errors:
                self._reader = self._git.start(
                    "cat-file", "--batch", variables=_ALLOCATION_LIMIT, stderr=errors
                )
        requests = self._reader.stdin
        replies = self._reader.stdout
        assert requests and replies
        with suppress(BrokenPipeError):
            requests.write(f"{id}\n".encode())
            requests.flush()
        # Git would wait for ever on a FIFO among the objects.
        with selectors.PollSelector() as waiting:
            waiting.register(replies, selectors.EVENT_READ)
            if not waiting.select(MAX_SECONDS):
                raise unreadable(f"object {id[:12]}", f"git did not answer within {MAX_SECONDS} seconds")
        header = replies.readline().split()
        if len(header) != 3:
            raise self._failure(id)
        size = int(header[2])
        if size > MAX_FILE_BYTES:
            raise _too_large(id)
        content = replies.read(size)
        if replies.read(1) != b"\n":
            raise self._failure(id)
        return header[1], content

    def _failure(self, id: str) -> LocacError:
        said = self._errors.read_text(errors="replace")
        if "over limit" in said:
            return _too_large(id)
        if said:
            return unreadable(f"object {id[:12]}", said)
        return Unavailable(
            f"The repository lacks the object {id[:12]}. If it is a partial clone, clone it again without --filter."
        )


def _too_large(id: str) -> Unavailable:
    return Unavailable(f"The object {id[:12]} is over the limit of {MAX_FILE_BYTES:,} bytes.")


def _parse_commit(id: str, data: bytes) -> Commit:
    """Real histories hold authors and dates that a strict parser refuses."""
    header, _, message = data.partition(b"\n\n")
    fields = [line.partition(b" ")[::2] for line in header.split(b"\n")]
    first = dict(reversed(fields))
    author, committer = (_SIGNATURE.match(first.get(key, b"")[:500]) for key in (b"author", b"committer"))
    return Commit(
        id,
        first.get(b"tree", b"").decode("latin-1"),
        [value.decode("latin-1") for key, value in fields if key == b"parent"],
        int(committer[2]) if committer else 0,
        author[1].decode(errors="replace") if author else "",
        message.lstrip().partition(b"\n")[0][:500].decode(errors="replace"),
    )
