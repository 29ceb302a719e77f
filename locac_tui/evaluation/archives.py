"""Reads the files of a release, from an archive or a folder. Nothing here writes, and no link is followed."""

import gzip
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name
from locac_tui.core.text import one_line
from locac_tui.target.target import Target
from locac_tui.target.walk import walk

MAX_BYTES = 500_000_000  # unpacked
MAX_FILES = 100_000

Files = dict[str, bytes]  # by path, as `escape_name` writes it


class _Room:
    """Sizes are claimed before the bytes are read, so a bomb is refused at once."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._bytes = 0
        self._files = 0

    def claim(self, size: int) -> None:
        self._bytes = self._bytes + size
        self._files = self._files + 1
        if self._bytes > MAX_BYTES or self._files > MAX_FILES:
            raise LocacError(
                f"{self._name} holds more than the limit of {MAX_BYTES // 10**6} MB or {MAX_FILES:,} files."
            )


def folder_files(folder: Path, skip: Sequence[str]) -> Files:
    if not folder.is_dir():
        raise LocacError(f"There is no folder {folder}. Its path is relative to the corpus file.")
    target = Target(folder.resolve(), skip=skip, withhold=False)
    room = _Room(str(folder))
    found = walk(target)
    for file in found.files:
        room.claim(file.size)
    if found.unreadable:
        raise LocacError(f"Cannot read {found.unreadable[0]} in {folder}.")
    return {file.path: target.absolute(file.path).read_bytes() for file in found.files}


def archive_files(path: Path, name: str, labelled: Sequence[str]) -> Files:
    """A lone top folder is dropped. In a zip file it may be the package, so it stays if a label includes it."""
    try:
        is_zip = zipfile.is_zipfile(path) and not tarfile.is_tarfile(path)
        files = dict(_zip_files(path, name) if is_zip else _tar_files(path, name))
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        RuntimeError,
    ):
        raise LocacError(
            f"{name} is no sound zip or tar file. It may be cut short, encrypted or of another kind: pack it again."
        ) from None
    if is_zip and any(each in files for each in labelled):
        return files
    if len({each.partition("/")[0] for each in files}) == 1 and all("/" in each for each in files):
        return {each.partition("/")[2]: data for each, data in files.items()}
    return files


def _zip_files(path: Path, name: str) -> Iterator[tuple[str, bytes]]:
    room = _Room(name)
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            inside = _inside(member.filename, name)
            room.claim(member.file_size)
            if inside and not (member.is_dir() or stat.S_ISLNK(member.external_attr >> 16)):
                with archive.open(member) as file:
                    yield inside, file.read(member.file_size)


def _tar_files(path: Path, name: str) -> Iterator[tuple[str, bytes]]:
    room = _Room(name)
    with tarfile.open(path) as archive:
        for member in archive:
            inside = _inside(member.name, name)
            room.claim(member.size)
            if inside and member.isfile() and (file := archive.extractfile(member)):
                yield inside, file.read()


def _inside(member: str, name: str) -> str:
    parts = [part for part in member.split("/") if part not in ("", ".")]
    if member.startswith("/") or ".." in parts or "\0" in member:
        raise LocacError(f"{name} has a path that escapes its folder: {one_line(escape_name(member))}")
    return escape_name("/".join(parts))
