"""Reading one file of the target."""

import hashlib
import os
import stat

from msgspec import Struct

from locac_tui.domain.errors import LocacError, reason_of
from locac_tui.domain.paths import unescape_name
from locac_tui.domain.text import clip
from locac_tui.system.decoding import Decoded, decode, split_lines
from locac_tui.workspace.descriptors import MAX_FILE_BYTES, open_folder, read_known
from locac_tui.workspace.suggestions import not_found
from locac_tui.workspace.target import Target


class TextFile(Struct, frozen=True):
    path: str
    lines: list[str]
    encoding: str

    @property
    def version(self) -> str:
        return digest("\n".join(self.lines))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def read_text(target: Target, path: str) -> TextFile:
    resolved = target.resolve(path)
    if (file := text_file(target, resolved)) is None:
        raise not_found(target, resolved)
    return file


def text_file(target: Target, resolved: str) -> TextFile | None:
    """None if there is no such file."""
    if (data := read_bytes(target, resolved)) is None:
        return None
    decoded = as_text(data, resolved)
    return TextFile(resolved, split_lines(decoded.text), decoded.encoding)


def as_text(data: bytes, path: str) -> Decoded:
    decoded = decode(data, path)
    if decoded is None:
        raise LocacError(
            f"{path} is a binary file ({len(data):,} bytes), so it has no lines. "
            "If it matters to the audit, say that it was not examined."
        )
    return decoded


def read_bytes(target: Target, resolved: str) -> bytes | None:
    """None if there is no such file."""
    *folders, name = unescape_name(resolved).split(b"/")
    try:
        with open_folder(target.prefix, folders) as folder:
            return read_in(folder, name, resolved)
    except FileNotFoundError:
        return None
    except NotADirectoryError:
        raise LocacError(f"Part of the path {clip(resolved, 200)} is not a folder. Check the path.") from None
    except OSError as error:
        raise LocacError(f"Cannot read {clip(resolved, 200)}: {reason_of(error)}.") from error


def read_in(folder: int, name: bytes, path: str) -> bytes:
    """Look before opening: merely to open a FIFO or a device can block or have an effect."""
    status = os.stat(name, dir_fd=folder, follow_symlinks=False)
    if stat.S_ISDIR(status.st_mode):
        raise LocacError(f"{path} is a folder. List its files and name one of them.")
    if not stat.S_ISREG(status.st_mode):
        kinds = {stat.S_IFIFO: "a FIFO", stat.S_IFSOCK: "a socket", stat.S_IFLNK: "a symlink to no file"}
        kind = kinds.get(stat.S_IFMT(status.st_mode), "a device")
        raise LocacError(f"{path} is {kind}. Only regular files can be read or changed.")
    if status.st_size > MAX_FILE_BYTES:
        raise LocacError(
            f"{path} is too large: {status.st_size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. "
            "If it matters to the audit, say that it was not examined."
        )
    return read_known(name, status.st_ino, folder)
