"""A repository's commits, trees and blobs. Each is checked against its id.

dulwich's `Repo` is not used: it follows the configuration's includes, and obeys grafts and the commit graph, all of
which could falsify a history.
"""

import hashlib
import os
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from dulwich.object_format import SHA1, SHA256
from dulwich.objects import ObjectID, RawObjectID, parse_tree
from dulwich.pack import DELTA_TYPES, Pack

from locac_tui.domain.errors import LocacError, reason_of
from locac_tui.domain.text import one_line
from locac_tui.workspace.descriptors import MAX_FILE_BYTES
from locac_tui.workspace.refs import read_plain_file

MAX_ALTERNATES = 20
SUBMODULE = 0o160000

_KINDS = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}
_SIGNATURE = re.compile(rb"(.*?) ?<[^<>]*> (\d{1,11})\b")
_MAX_LOOSE_BYTES = MAX_FILE_BYTES + 100_000  # compression can add a little
_LINK_BYTES = 1_000  # what each delta of a chain is charged beyond its size, so that a circle ends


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


@contextmanager
def reading(what: str) -> Iterator[None]:
    """dulwich raises errors of a dozen unrelated types for damaged data."""
    try:
        yield
    except LocacError:
        raise
    except Exception as error:
        raise LocacError(
            f"The repository's {what} cannot be read ({one_line(reason_of(error), 100)}). Clone it afresh."
        ) from error


class Objects:
    def __init__(self, folder: Path, id_length: int) -> None:
        self.format = SHA256 if id_length == SHA256.hex_length else SHA1
        self._folders = [folder]
        for each in self._folders:  # it grows, since a clone made with --reference borrows objects
            for line in read_plain_file(each / "info/alternates").replace(b"\0", b"").splitlines():
                other = Path(os.path.realpath(each / os.fsdecode(line)))
                if other not in self._folders and len(self._folders) <= MAX_ALTERNATES:
                    self._folders.append(other)
        self._packs = [
            Pack(str(index.with_suffix("")), object_format=self.format)
            for each in self._folders
            for index in sorted(each.glob("pack/*.idx"))
            if os.path.isfile(index) and os.path.isfile(index.with_suffix(".pack"))
        ]
        self._commits: dict[str, Commit] = {}

    def close(self) -> None:
        for pack in self._packs:
            pack.close()

    def hasher(self, kind: bytes, size: int) -> "hashlib._Hash":
        """Given the content, it yields an object's id."""
        return (hashlib.sha256 if self.format is SHA256 else hashlib.sha1)(b"%s %d\0" % (kind, size))

    def id_of(self, content: bytes, kind: bytes = b"blob") -> str:
        hasher = self.hasher(kind, len(content))
        hasher.update(content)
        return hasher.hexdigest()

    def starting_with(self, prefix: str) -> set[str]:
        found = {
            prefix[:2] + path.name
            for each in self._folders
            for path in each.glob(f"{prefix[:2]}/{prefix[2:]}*")
        }
        with reading("packs"):
            for pack in self._packs:
                found.update(raw.hex() for raw in pack.index.iter_prefix(bytes.fromhex(prefix[:6])))
        return {each for each in found if each.startswith(prefix)}

    def blob(self, id: str) -> bytes:
        return self._read(id)[1]

    def tree(self, id: str) -> dict[bytes, TreeEntry]:
        with reading(f"tree {id[:12]}"):
            entries = parse_tree(self._read(id)[1], self.format.oid_length)
            return {name: TreeEntry(mode, each.decode()) for name, mode, each in entries}

    def commit(self, id: str) -> Commit:
        """The commit with this id, or the one that a tag with this id names."""
        if id not in self._commits:
            own, (kind, data) = id, self._read(id)
            while kind == b"tag":
                own = data.partition(b"\n")[0].removeprefix(b"object ").decode("latin-1")
                kind, data = self._read(own)
            if kind != b"commit":
                raise LocacError(f"{id[:12]} is no commit. Name a branch, a tag or a commit.")
            with reading(f"commit {id[:12]}"):
                self._commits[id] = _parse_commit(own, data)
        return self._commits[id]

    def _read(self, id: str) -> tuple[bytes, bytes]:
        with reading(f"object {id[:12]}"):
            if len(bytes.fromhex(id)) != self.format.oid_length:
                raise ValueError("its id is of another format")
            if not (found := self._packed(id) or self._loose(id)):
                raise Unavailable(
                    f"The repository lacks the object {id[:12]}. If it is a partial clone, clone it again without "
                    "--filter."
                )
            if len(found[1]) > MAX_FILE_BYTES:
                raise _too_large(id)
            if self.id_of(found[1], found[0]) != id:
                raise ValueError("its content does not match its id")
            return found

    def _packed(self, id: str) -> tuple[bytes, bytes] | None:
        for pack in self._packs:
            with suppress(KeyError):
                if not _fits(pack, pack.index.object_offset(ObjectID(id.encode()))):
                    raise _too_large(id)
                kind, data = pack.get_raw(ObjectID(id.encode()))
                return _KINDS[kind], data
        return None

    def _loose(self, id: str) -> tuple[bytes, bytes] | None:
        for path in (folder / id[:2] / id[2:] for folder in self._folders):
            if stored := read_plain_file(path, _MAX_LOOSE_BYTES):
                header, _, data = zlib.decompressobj().decompress(stored, _MAX_LOOSE_BYTES).partition(b"\0")
                return header.partition(b" ")[0], data
            if os.path.isfile(path) and os.path.getsize(path) > _MAX_LOOSE_BYTES:
                raise _too_large(id)
        return None


def _fits(pack: Pack, offset: int) -> bool:
    """Whether an entry, the deltas that it is built from and each of their results are within the limit."""
    room = 2 * MAX_FILE_BYTES
    while True:
        kind, size = _header_at(pack, offset)
        if size > MAX_FILE_BYTES or (room := room - size - _LINK_BYTES) < 0:
            return False
        # dulwich gives a delta that it has already applied as a whole object.
        if kind not in DELTA_TYPES or not isinstance(link := pack.data.get_object_at(offset)[1], tuple):
            return True
        base, delta = link
        if _result_size(b"".join(delta)) > MAX_FILE_BYTES:
            return False
        offset = offset - base if isinstance(base, int) else pack.index.object_offset(RawObjectID(base))


def _result_size(delta: bytes) -> int:
    """A delta starts with the sizes of its base and its result, each seven bits to a byte."""
    if not (sizes := re.match(rb"[\x80-\xff]{0,9}[\0-\x7f]([\x80-\xff]{0,9}[\0-\x7f])", delta)):
        raise ValueError("a delta is damaged")
    return sum((byte & 0x7F) << (7 * at) for at, byte in enumerate(sizes[1]))


def _header_at(pack: Pack, offset: int) -> tuple[int, int]:
    """The kind and size that a pack declares for an entry, so that a huge one is refused before it is unpacked."""
    with open(pack.data.path, "rb") as file:
        header = os.pread(file.fileno(), 10, offset)
    size = header[0] & 0x0F
    for at in range(1, len(header)):
        if header[at - 1] < 0x80:
            break
        size |= (header[at] & 0x7F) << (7 * at - 3)
    return header[0] >> 4 & 7, size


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
        first[b"tree"].decode(),
        [value.decode() for key, value in fields if key == b"parent"],
        int(committer[2]) if committer else 0,
        author[1].decode(errors="replace") if author else "",
        message.lstrip().partition(b"\n")[0][:500].decode(errors="replace"),
    )
