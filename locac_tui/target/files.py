"""Reads one file of the target, or suggests similar paths if it does not exist."""

import contextlib
import difflib
import hashlib
import os
import stat
from collections import deque

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.paths import escape_name, unescape_name
from locac_tui.core.text import clip
from locac_tui.system.decoding import lone_returns, split_lines
from locac_tui.system.hidden_code import UNMARKED, has_nuls_between_letters
from locac_tui.target.descriptors import MAX_FILE_BYTES, open_folder, read_known
from locac_tui.target.reviewable import Reviewable, reviewable
from locac_tui.target.target import Target, fold_case

MAX_SEARCHED = 20_000
MAX_SUGGESTIONS = 3


class TextFile(Struct, frozen=True):
    path: str
    lines: list[str]
    encoding: str
    lone_returns: frozenset[int] = frozenset()  # the lines that end in a carriage return alone
    outside: bool = False  # it is a toolchain's
    omitted: frozenset[int] = frozenset()  # A notebook's lines that hold no code, which no model is shown.
    is_notebook: bool = False
    stored_text: str = ""  # The file's own text, if `lines` leave some of it out.

    @property
    def version(self) -> str:
        return digest("\n".join(self.lines))

    def as_stored(self) -> "TextFile":
        """The file with nothing left out: a notebook's JSON, and the data in the place of each marker."""
        if not self.stored_text:
            return self
        lines = split_lines(self.stored_text)
        return TextFile(self.path, lines, self.encoding, lone_returns(self.stored_text), self.outside)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def read_text(target: Target, path: str) -> TextFile:
    """A file of the target, or of one of its toolchains."""
    prefix, target, path = target.locate(path)
    resolved = target.resolve(path)
    if (file := text_file(target, resolved)) is None:
        raise not_found_error(target, resolved)
    return replace(file, path=prefix + file.path, outside=True) if prefix else file


def text_file(target: Target, resolved: str) -> TextFile | None:
    """None if there is no such file."""
    if (data := read_bytes(target, resolved)) is None:
        return None
    return text_file_of(resolved, data, target.encoding)


def text_file_of(path: str, data: bytes, encoding: str | None) -> TextFile:
    """The reviewable text of a file that has these bytes."""
    found = reviewable_or_refuse(path, data, encoding)
    return TextFile(
        path,
        split_lines(found.text),
        found.stored.encoding,
        lone_returns(found.text),
        omitted=found.omitted,
        is_notebook=found.cells is not None,
        stored_text=found.stored.text if found.is_abridged else "",
    )


def reviewable_or_refuse(path: str, data: bytes, encoding: str | None) -> Reviewable:
    if has_nuls_between_letters(path, data):
        raise LocacError(f"{path}: {UNMARKED}. Until then, say that it was not examined.")
    found = reviewable(path, data, encoding)
    if found is None:
        raise LocacError(
            f"{path} is a binary file ({len(data):,} bytes), so it has no lines. "
            "If it matters to the audit, say that it was not examined."
        )
    return found


def read_bytes(target: Target, resolved: str) -> bytes | None:
    """None if there is no such file."""
    *folders, name = unescape_name(resolved).split(b"/")
    try:
        with open_folder(target.prefix, folders) as folder:
            return read_regular_file(folder, name, resolved)
    except FileNotFoundError:
        return None
    except NotADirectoryError:
        raise LocacError(f"Part of the path {clip(resolved, 200)} is not a folder. Check the path.") from None
    except OSError as error:
        raise LocacError(f"Cannot read {clip(resolved, 200)}: {reason_of(error)}.") from error


def read_regular_file(folder: int, name: bytes, path: str) -> bytes:
    """The type is checked first, because opening a FIFO or a device can block or have an effect."""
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


def not_found_error(target: Target, path: str) -> LocacError:
    near = _near_names(target, path)
    advice = f"Did you mean {' or '.join(near)}?" if near else "List the files to see what is there."
    return LocacError(f"{clip(path, 200)} does not exist in the target. {advice}")


def _near_names(target: Target, path: str) -> list[str]:
    by_name = _paths_by_name(target, os.path.dirname(path))
    wanted = fold_case(os.path.basename(path))
    names = [wanted] if wanted in by_name else difflib.get_close_matches(wanted, by_name, cutoff=0.75)
    paths = [found for name in names for found in by_name[name]][:200]
    paths.sort(key=lambda found: (-difflib.SequenceMatcher(None, path[-200:], found[-200:]).ratio(), found))
    allowed = []
    for found in paths[:MAX_SUGGESTIONS]:
        with contextlib.suppress(LocacError):
            target.resolve(found)
            allowed.append(found)
    return allowed


def _paths_by_name(target: Target, first: str) -> dict[str, list[str]]:
    """The folder that was asked for comes first, then the rest from the top down."""
    by_name: dict[str, list[str]] = {}
    pending = deque([first, ""])
    seen = set()
    budget = MAX_SEARCHED
    while pending and budget > 0:
        folder = pending.popleft()
        if folder in seen:
            continue
        seen.add(folder)
        with contextlib.suppress(OSError), os.scandir(target.raw(folder)) as entries:
            for entry in entries:
                budget -= 1
                if budget < 0:
                    break
                name = escape_name(entry.name)
                is_folder = entry.is_dir(follow_symlinks=False)
                path = os.path.join(folder, name)
                if not target.excludes(path, folder=is_folder):
                    by_name.setdefault(fold_case(name), []).append(path)
                    if is_folder and not target.skips(name):
                        pending.append(path)
    return by_name
