"""New objects, gathered in git's pack format. Git checks every one as it takes them in."""

import hashlib
import struct
import zlib
from collections.abc import Mapping
from typing import IO

from locac_tui.domain.errors import reason_of
from locac_tui.domain.snapshots import SnapshotError

MAX_NEW_BYTES = 4 * 2**30
LISTING_NAME = "listing"

_TYPE_CODES = {"tree": 2, "blob": 3}
_HEADER = struct.Struct(">4sII")


def object_id(content: bytes, kind: str = "blob") -> str:
    digest = hashlib.sha256(f"{kind} {len(content)}\0".encode())
    digest.update(content)
    return digest.hexdigest()


class Pack:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._ids: set[str] = set()
        self._size = 0
        file.write(bytes(_HEADER.size))

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, content: bytes, kind: str = "blob", *, stored: str = "") -> str:
        """The id of `content`. It joins the pack unless that id is `stored`, which git already has."""
        oid = object_id(content, kind)
        if oid == stored or oid in self._ids:
            return oid
        self._ids.add(oid)
        self._size += len(content)
        if self._size > MAX_NEW_BYTES:
            raise SnapshotError(
                f"The target holds over {MAX_NEW_BYTES // 2**30} GB of new files, too much for a snapshot. "
                "Add its largest folders to the names that snapshots skip."
            )
        header = bytearray([_TYPE_CODES[kind] << 4 | len(content) & 15])
        size = len(content) >> 4
        while size:
            header[-1] |= 128
            header.append(size & 127)
            size >>= 7
        try:
            self._file.write(header + zlib.compress(content, 1))
        except OSError as error:  # The scan must not take this for a fault of the file that it is reading.
            raise SnapshotError(
                f"The snapshot could not be written: {reason_of(error)}. Check the disk under LOCAC_HOME."
            ) from error
        return oid

    def add_tree(self, listing: str, blobs: Mapping[bytes, str], trees: Mapping[bytes, str]) -> str:
        """A tree that keeps a folder's objects alive. Its names get a `_`, so none means anything to git."""
        rows = {LISTING_NAME.encode(): b"100644 %s\0%s" % (LISTING_NAME.encode(), bytes.fromhex(listing))}
        for name, oid in blobs.items():
            rows[b"_" + name] = b"100644 _%s\0%s" % (name, bytes.fromhex(oid))
        for name, oid in trees.items():
            rows[b"_" + name + b"/"] = b"40000 _%s\0%s" % (name, bytes.fromhex(oid))
        return self.add(b"".join([rows[key] for key in sorted(rows)]), "tree")

    def finish(self) -> IO[bytes]:
        """The whole pack, ready to be read."""
        self._file.seek(0)
        self._file.write(_HEADER.pack(b"PACK", 2, len(self)))
        self._file.seek(0)
        digest = hashlib.sha256()
        while chunk := self._file.read(2**20):
            digest.update(chunk)
        self._file.write(digest.digest())
        self._file.flush()
        self._file.seek(0)
        return self._file
