"""What the last scan saw, so that the next one reads only what changed, after a restart too."""

import hashlib
import marshal
from pathlib import Path
from typing import NamedTuple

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

    def load(self, rules: str) -> dict[bytes, Folder]:
        """The folders by path, if they were scanned under the same `rules`."""
        self._refresh()
        return self._folders if rules == self._rules else {}

    def save(self, rules: str, folders: dict[bytes, Folder]) -> None:
        if (rules, folders) == (self._rules, self._folders):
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
