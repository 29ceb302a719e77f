"""The record of one folder. A git tree cannot hold exact modes, empty folders or what was skipped."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

FILE, LINK, FOLDER, SKIPPED = "f", "l", "d", "s"

MAX_SNAPSHOT_FILE_BYTES = 10 * 1024 * 1024
MAX_DEPTH = 100

# The keys are stored in snapshots.
REASONS = {
    "git": "git's own data",
    "own": "locac's own data",
    "name": "on the list of names that snapshots skip",
    "large": f"larger than {MAX_SNAPSHOT_FILE_BYTES // 2**20} MB",
    "special": "a socket, pipe or device",
    "unreadable": "not readable",
    "unsteady": "kept changing while it was read",
    "deep": f"more than {MAX_DEPTH} folders deep",
}


class FolderEntry(NamedTuple):
    kind: str
    mode: int
    value: str  # The id of the content or of the folder's listing; if skipped, `reason:fingerprint`.

    @property
    def reason(self) -> str:
        return REASONS[self.value.partition(":")[0]]

    @property
    def may_clear_by_itself(self) -> bool:
        """Whether it was skipped for a reason that can end with no change to the file."""
        return self.value.startswith(("own:", "unreadable:", "unsteady:"))


def skipped(reason: str, fingerprint: object = "") -> FolderEntry:
    """An entry with no content. `fingerprint` tells whether what was left out has changed."""
    return FolderEntry(SKIPPED, 0, f"{reason}:{hashlib.sha256(ascii(fingerprint).encode()).hexdigest()[:16]}")


OWN_DATA = skipped("own")


def is_folder(entry: FolderEntry | None) -> bool:
    return entry is not None and entry.kind == FOLDER


def encode(entries: Mapping[bytes, FolderEntry]) -> bytes:
    return b"".join(
        [f"{kind} {mode:o} {value} ".encode() + name + b"\0" for name, (kind, mode, value) in entries.items()]
    )


def decode(listing: bytes) -> dict[bytes, FolderEntry]:
    entries = {}
    for record in listing.split(b"\0")[:-1]:
        kind, mode, value, name = record.split(b" ", 3)
        entries[name] = FolderEntry(kind.decode(), int(mode, 8), value.decode())
    return entries
