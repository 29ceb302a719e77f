"""A repository's refs: loose, packed or in reftables. Any of its files may be a link, a FIFO or huge."""

import os
import re
import stat
from functools import cached_property
from pathlib import Path

from locac_tui.git.reftable import refs_in
from locac_tui.system.gitdir import MAX_POINTER_BYTES

MAX_REFS_BYTES = 32_000_000
MAX_SYMBOLIC_DEPTH = 5

_ID = re.compile(rb"([0-9a-f]{40}|[0-9a-f]{64})(?:\s.*)?", re.DOTALL)  # FETCH_HEAD goes on after the id
_NAME = re.compile(rb"[A-Z_]*HEAD|refs(?:/[^\x00-\x20/.][^\x00-\x20/]*)+")


class Refs:
    def __init__(self, git: Path) -> None:
        """`git` is the checkout's own folder. A linked worktree shares all but HEAD with the `common` one."""
        self.git = Path(os.path.realpath(git))
        common = read_plain_file(self.git / "commondir").strip().partition(b"\0")[0]
        self.common = Path(os.path.realpath(self.git / os.fsdecode(common)))

    def id_of(self, name: bytes) -> str:
        """The object that a full name leads to, or ""."""
        for _ in range(MAX_SYMBOLIC_DEPTH + 1):
            value = self._value(name) if _NAME.fullmatch(name) else b""
            if not value.startswith(b"ref:"):
                return found[1].decode() if (found := _ID.fullmatch(value)) else ""
            name = value.removeprefix(b"ref:").strip()
        return ""

    def branch(self) -> bytes:
        """The branch that HEAD names, or b"" if it names none."""
        name = self._value(b"HEAD").removeprefix(b"ref:").strip()
        if name.startswith(b"refs/heads/") and _NAME.fullmatch(name):
            return name.removeprefix(b"refs/heads/")
        return b""

    def _value(self, name: bytes) -> bytes:
        for folder in (self.git, self.common) if name.startswith(b"refs/") else (self.git,):
            if value := self._tables[folder].get(name) or read_plain_file(folder / os.fsdecode(name)).strip():
                return value
        end = self._packed.find(b" " + name + b"\n")
        return self._packed[self._packed.rfind(b"\n", 0, end) + 1 : end] if end > 0 else b""

    @cached_property
    def _packed(self) -> bytes:
        return read_plain_file(self.common / "packed-refs", MAX_REFS_BYTES).replace(b"\r\n", b"\n") + b"\n"

    @cached_property
    def _tables(self) -> dict[Path, dict[bytes, bytes]]:
        return {folder: _stacked_refs(folder / "reftable") for folder in {self.git, self.common}}


def _stacked_refs(folder: Path) -> dict[bytes, bytes]:
    """Later tables override earlier ones. If one is damaged no ref is known, since an older value would mislead."""
    refs: dict[bytes, bytes] = {}
    try:
        for name in dict.fromkeys(read_plain_file(folder / "tables.list", 100_000).split()):
            refs.update(
                refs_in(read_plain_file(folder / os.fsdecode(name.replace(b"/", b"")), MAX_REFS_BYTES))
            )
    except (ValueError, IndexError):
        return {}
    return refs


def read_plain_file(path: Path, limit: int = MAX_POINTER_BYTES) -> bytes:
    """Empty for all but a regular file within the limit. Devices and FIFOs are not opened, nor symlinks followed."""
    try:
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode) or not 0 < status.st_size <= limit:
            return b""
        if os.path.realpath(path) != str(path):
            return b""
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
            return file.read(status.st_size) or b""
    except (OSError, ValueError):
        return b""
