"""What the last scan saw, so that the next one reads only what changed, after a restart too."""

import hashlib
import marshal
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# Writing the file is slow, and all that an old one costs is to read a few folders again after a restart.
MAX_UNSAVED_SHARE = 0.02

_CHECKSUM_BYTES = 32


class Folder(NamedTuple):
    stamp: bytes  # While the folder's own stamp is this, it holds the same names. Empty if that is unsure.
    names: bytes  # Joined by slashes, in the listing's order.
    stamps: bytes  # One for each name; zeros for a file that must be read again.
    subfolders: dict[int, tuple[str, int, str]]  # Their entries, by position among the names.
    listing: bytes
    listing_id: str
    tree_id: str
    digest: str  # Stands for the content alone, without what was skipped.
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
        draft = self._file.with_suffix(".new")
        with draft.open("wb") as file:
            file.writelines((checksum, body))
        draft.replace(self._file)
        self._checksum, self._rules, self._folders = checksum, rules, folders

    def discard_unless_among(self, tree_ids: list[str]) -> None:
        self._refresh()
        if b"" not in self._folders or self._folders[b""].tree_id not in tree_ids:
            self._file.unlink(missing_ok=True)

    def _refresh(self) -> None:
        """Catch up with the file, which another locac may have replaced or removed."""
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
            self._checksum, self._rules = checksum, rules
        except (FileNotFoundError, ValueError, TypeError):
            self._checksum, self._rules, self._folders = b"", "", {}
