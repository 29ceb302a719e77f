"""Remembers the last scan, so that the next one reads only what changed, even after a restart."""

import hashlib
import marshal
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from locac_tui.system.atomic import atomic_replace, create_file

# Saving is slow, and a stale file only means that a few folders are read again after a restart.
MAX_UNSAVED_SHARE = 0.02

FORMAT = 3  # Raise it when the meaning of `Folder` changes, so that older files are ignored.
_CHECKSUM_BYTES = 32


class Folder(NamedTuple):
    stamp: bytes  # The folder's own stat data, which changes with its names. Empty if unreliable.
    names: bytes  # Joined by slashes, in the listing's order.
    stamps: bytes  # One for each name; zeros for a file that must be read again.
    subfolders: dict[int, tuple[str, int, str]]  # Their entries, by position among the names.
    listing: bytes
    listing_id: str
    tree_id: str
    digest: str  # A hash of the content, without what was skipped.
    skipped: tuple[tuple[bytes, str], ...]


class StatCache:
    """Git holds every object named here, as long as some snapshot has the same top tree."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._checksum = b""
        self._rules = ""
        self._folders: dict[bytes, Folder] = {}
        self._latest: tuple[str, dict[bytes, Folder]] = ("", {})

    def load(self, rules: str, exists: Callable[[str], bool]) -> dict[bytes, Folder]:
        """The folders by path, if they were scanned under the same `rules` and their snapshot `exists`."""
        self._refresh()
        snapshot_id, folders = self._latest
        if exists(snapshot_id):
            return folders
        return self._folders if rules == self._rules else {}

    def save(self, rules: str, snapshot_id: str, folders: dict[bytes, Folder]) -> None:
        self._latest = (snapshot_id, folders)
        saved = self._folders if rules == self._rules else {}
        unsaved = sum(len(folder.stamps) for path, folder in folders.items() if saved.get(path) != folder)
        if unsaved <= MAX_UNSAVED_SHARE * sum(len(folder.stamps) for folder in folders.values()):
            return
        body = marshal.dumps((rules, {path: tuple(folder) for path, folder in folders.items()}), 2)
        checksum = hashlib.sha256(body).digest()
        with atomic_replace(self._file) as draft, create_file(draft) as file:
            file.writelines((checksum, body))
        self._checksum = checksum
        self._rules = rules
        self._folders = folders

    def discard_unless_among(self, tree_ids: list[str]) -> None:
        self._refresh()
        if b"" not in self._folders or self._folders[b""].tree_id not in tree_ids:
            self._file.unlink(missing_ok=True)

    def _refresh(self) -> None:
        """Reload the file, which another locac may have replaced or removed."""
        try:
            with self._file.open("rb") as file:
                checksum = file.read(_CHECKSUM_BYTES)
                if checksum == self._checksum:
                    return
                body = file.read()
            if hashlib.sha256(body).digest() != checksum:
                raise ValueError("torn by a crash")
            rules, rows = marshal.loads(body)
            self._folders = {path: Folder(*row) for path, row in rows.items()}
            self._checksum = checksum
            self._rules = rules
        except (FileNotFoundError, ValueError, TypeError):
            self._checksum = b""
            self._rules = ""
            self._folders = {}
