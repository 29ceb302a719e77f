"""The repository that holds a target, and its commit. Its `.git` is hostile, so git is never run on it."""

import os
import re
import stat
from pathlib import Path

from locac_tui.domain.paths import escape_name
from locac_tui.system.gitdir import MAX_POINTER_BYTES, parse_gitdir

MAX_PACKED_REFS_BYTES = 32_000_000
MAX_SYMBOLIC_DEPTH = 5

_ID = re.compile(rb"[0-9a-f]{40}|[0-9a-f]{64}")
_REF = re.compile(rb"ref:\s*(refs(?:/[^\x00-\x20/.][^\x00-\x20/]*)+)")


def head_commit(root: Path) -> str:
    """The id of HEAD in the repository that holds `root`, or "" if it is unknown."""
    for folder in (root, *root.parents):
        if os.path.lexists(folder / ".git"):
            names = parse_gitdir(_read_small_file(folder / ".git")) or [".git"]
            return _head_of(folder / names[0])
    return ""


def repository_root(root: Path) -> Path:
    """The top of the checkout, linked worktree or submodule that holds `root`; or else `root`."""
    for folder in (root, *root.parents):
        if os.path.lexists(folder / ".git/HEAD") or parse_gitdir(_read_small_file(folder / ".git")):
            return folder
    return root


def repository_prefix(root: Path) -> str:
    """What makes a path of the target start at the repository's root, such as `services/api/`, or ""."""
    return "".join(f"{escape_name(name)}/" for name in root.relative_to(repository_root(root)).parts)


def _head_of(git: Path) -> str:
    common = git / os.fsdecode(_read_small_file(git / "commondir"))
    value = _read_small_file(git / "HEAD")
    for _ in range(MAX_SYMBOLIC_DEPTH):
        if not (ref := _REF.fullmatch(value)):
            break
        name = os.fsdecode(ref[1])
        value = _read_small_file(git / name) or _read_small_file(common / name) or _packed_ref(common, ref[1])
    return value.decode() if _ID.fullmatch(value) else ""


def _packed_ref(git: Path, ref: bytes) -> bytes:
    refs = _read_small_file(git / "packed-refs", MAX_PACKED_REFS_BYTES).replace(b"\r\n", b"\n") + b"\n"
    end = refs.find(b" " + ref + b"\n")
    return refs[refs.rfind(b"\n", 0, end) + 1 : end] if end > 0 else b""


def _read_small_file(path: Path, limit: int = MAX_POINTER_BYTES) -> bytes:
    """Empty for all but a regular file within the limit. Devices, FIFOs and symlinks are not opened."""
    try:
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode) or not 0 < status.st_size <= limit:
            return b""
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
            return (file.read(status.st_size) or b"").strip()
    except (OSError, ValueError):
        return b""
