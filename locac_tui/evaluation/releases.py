"""Fetches releases with the user's own pip and npm, and unpacks them. None is ever installed, built or run."""

import asyncio
import hashlib
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import unescape_name
from locac_tui.core.text import nearest, one_line
from locac_tui.evaluation.archives import Files, archive_files, folder_files
from locac_tui.evaluation.blinding import blinded
from locac_tui.evaluation.corpus import Pair, Side, spans_of
from locac_tui.sandbox.process import Process
from locac_tui.system.decoding import count_lines, to_text
from locac_tui.system.folders import make_private
from locac_tui.system.programs import find_program

FETCH_SECONDS = 300
# pip runs a source archive's build code even to download it, so only wheels are taken.
_PIP = ("download", "--quiet", "--no-input", "--no-deps", "--only-binary=:all:", "--ignore-requires-python")
_NPM = ("pack", "--ignore-scripts", "--loglevel=error", "--no-update-notifier")


class NotFetched(LocacError):
    """The registry or its client failed. Nothing is known against the release itself."""


class Releases:
    def __init__(self, cache: Path, corpus_folder: Path, skip: Sequence[str]) -> None:
        self._cache = cache
        self._corpus_folder = corpus_folder
        self._skip = skip

    async def files(self, pair: Pair, side: Side) -> Files:
        """The release as it is audited."""
        if not pair.release(side).is_local:
            await self._fetch(pair, side)
        return await asyncio.to_thread(self._read, pair, side)

    def _read(self, pair: Pair, side: Side) -> Files:
        release = pair.release(side)
        labels = spans_of(pair.locations + pair.other_flaws, side)
        labelled = [each.path for each in pair.locations]
        if release.folder:
            files = folder_files(self._corpus_folder / release.folder, self._skip)
        elif release.archive:
            path = self._corpus_folder / release.archive
            if not path.is_file():
                raise LocacError(f"There is no file {path}. Its path is relative to the corpus file.")
            if release.sha256:
                _require_hash(path, release.sha256)
            files = archive_files(path, path.name, labelled)
        else:
            cached = self._cache / release.sha256.lower()
            files = archive_files(cached, f"{pair.package} {release.version}", labelled)
        whole = files
        files = blinded(files, pair)
        for span in labels:
            if span.path not in files:
                raise LocacError(
                    f"The label {span.place} names no file that is audited. {_hint(span.path, whole)}"
                )
            if span.end_line > (length := count_lines(to_text(files[span.path]).text)):
                raise LocacError(
                    f"The label {span.place} is past the last line, {length}. Correct the corpus."
                )
        return files

    async def _fetch(self, pair: Pair, side: Side) -> None:
        release = pair.release(side)
        cached = self._cache / release.sha256.lower()
        if cached.is_file() and _sha256(cached) == cached.name:
            return
        make_private(self._cache)
        with tempfile.TemporaryDirectory(dir=self._cache) as name:
            folder = Path(name)
            client, command = _command(pair, release.version, folder)
            result = await Process((), lambda text: None).run(command, os.environ, folder, FETCH_SECONDS)
            fetched = [each for each in folder.iterdir() if each.suffix in (".whl", ".tgz")]
            if result.exit_status != 0 or len(fetched) != 1:
                said = f"no answer in {FETCH_SECONDS} s" if result.stopped else _complaint(result.output)
                raise NotFetched(f"{client} could not fetch {pair.package} {release.version}: {said}")
            _require_hash(fetched[0], release.sha256)
            fetched[0].replace(cached)


def _hint(path: str, files: Files) -> str:
    if path in files:
        return "It is left out by `exclude`, or since its path is that of a changelog or an advisory."
    namesakes = [each for each in files if each.rpartition("/")[2] == path.rpartition("/")[2]]
    near = nearest(path, namesakes[:100], 0)
    return f"Did you mean `{near}`?" if near else "Give its path from the top of the release."


def require_difference(both: dict[Side, Files]) -> None:
    if both["vulnerable"] == both["fixed"]:
        raise LocacError("It has the same files as the vulnerable one. Name the release that has the fix.")


def digest_of(files: Files) -> str:
    digest = hashlib.sha256()
    for path in sorted(files):
        digest.update(f"{path}\0{len(files[path])}\0".encode())
        digest.update(files[path])
    return digest.hexdigest()


def unpack(files: Files, folder: Path) -> None:
    """Only plain files are written, into a new folder, so no path can lead out through a link."""
    make_private(folder)
    for path, data in files.items():
        file = folder / os.fsdecode(unescape_name(path))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)


def _command(pair: Pair, version: str, folder: Path) -> tuple[str, list[str]]:
    if pair.ecosystem == "npm":
        if not (npm := find_program("npm", folder)):
            raise NotFetched("npm is not installed. Install it, or leave its cases out with `--only PyPI`.")
        return "npm", [npm, *_NPM, f"{pair.package}@{version}"]
    pip = find_program("pip", folder) or find_program("pip3", folder)
    start = [pip] if pip else [sys.executable, "-m", "pip"]
    return "pip", [*start, *_PIP, "--dest", str(folder), f"{pair.package}=={version}"]


def _complaint(output: str) -> str:
    errors = [line for line in output.splitlines() if "err" in line.lower()]
    return one_line(" ".join(errors[:3]) or output or "it gave no file", 400)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _require_hash(path: Path, expected: str) -> None:
    if (found := _sha256(path)) != expected.lower():
        raise LocacError(
            f"{path.name} has the wrong hash, {found}: the corpus expects {expected}. It was not opened."
        )
