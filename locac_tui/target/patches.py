"""Patches in git's format, which hold every byte. `diffs.py` makes those that are only read."""

import hashlib
import re
import zlib
from base64 import b85encode
from collections.abc import Iterator, Sequence
from string import ascii_letters, ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from locac_tui.target.diffs import MAX_FILE_LINES, hunks

REGULAR = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"

_PLAIN = frozenset(f"{ascii_letters}0123456789/._+-@=,~#%()[]".encode())
_CONTROL = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f]")
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_LENGTHS = ascii_uppercase + ascii_lowercase  # of a line of a binary patch, from 1


class Blob(NamedTuple):
    mode: str
    content: bytes


class FilePatch(NamedTuple):
    path: bytes
    old: Blob | None
    new: Blob | None


def git_patch(files: Sequence[FilePatch]) -> Iterator[str]:
    """The patch of each file. A file that only moved is a rename."""
    deleted = {each.old: each.path for each in files if each.old and each.old.content and not each.new}
    moves = {each.path: deleted.pop(each.new) for each in files if not each.old and each.new in deleted}
    moved = set(moves.values())
    for path, old, new in files:
        if path in moves:
            source = moves[path]
            yield (
                f"diff --git {_name(b'a/' + source)} {_name(b'b/' + path)}\nsimilarity index 100%\n"
                f"rename from {_name(source)}\nrename to {_name(path)}\n"
            )
        elif old and new and (old.mode == SYMLINK) != (new.mode == SYMLINK):
            yield _file_patch(path, old, None) + _file_patch(path, None, new)
        elif old != new and path not in moved:
            yield _file_patch(path, old, new)


def _file_patch(path: bytes, old: Blob | None, new: Blob | None) -> str:
    old_name = _name(b"a/" + path)
    new_name = _name(b"b/" + path)
    head = f"diff --git {old_name} {new_name}\n{_mode_lines(old, new)}"
    before = old.content if old else b""
    after = new.content if new else b""
    if before == after:
        return head
    head += f"index {_id(old)}..{_id(new)}"
    if old and new and old.mode == new.mode:
        head += f" {old.mode}"
    if not (_is_text(before) and _is_text(after)):
        return f"{head}\nGIT binary patch\n{_literal(after)}{_literal(before)}"
    if old is None:
        old_name = "/dev/null"
    if new is None:
        new_name = "/dev/null"
    return f"{head}\n--- {old_name}\n+++ {new_name}\n{_text_hunks(before, after)}"


def _mode_lines(old: Blob | None, new: Blob | None) -> str:
    if old and new and old.mode != new.mode:
        return f"old mode {old.mode}\nnew mode {new.mode}\n"
    if new and not old:
        return f"new file mode {new.mode}\n"
    if old and not new:
        return f"deleted file mode {old.mode}\n"
    return ""


def _text_hunks(before: bytes, after: bytes) -> str:
    parts = []
    for marker, line in hunks(_LINE.findall(before), _LINE.findall(after)):
        parts.append(marker + line.decode())
        if not line.endswith(b"\n"):
            parts.append("\n\\ No newline at end of file\n")
    return "".join(parts)


def _is_text(content: bytes) -> bool:
    """All else goes as binary, so that a patch is UTF-8 and cannot drive the terminal that shows it."""
    try:
        return content.count(b"\n") <= MAX_FILE_LINES and not _CONTROL.search(content.decode())
    except UnicodeDecodeError:
        return False


def _name(path: bytes) -> str:
    if _PLAIN.issuperset(path):
        return path.decode()
    return '"' + "".join(chr(c) if c in _PLAIN or c == ord(" ") else f"\\{c:03o}" for c in path) + '"'


def _id(blob: Blob | None) -> str:
    if blob is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%s" % (len(blob.content), blob.content), usedforsecurity=False).hexdigest()


def _literal(content: bytes) -> str:
    packed = zlib.compress(content)
    size = len(_LENGTHS)
    pieces = (packed[at : at + size] for at in range(0, len(packed), size))
    lines = "".join(f"{_LENGTHS[len(each) - 1]}{b85encode(each, pad=True).decode()}\n" for each in pieces)
    return f"literal {len(content)}\n{lines}\n"
