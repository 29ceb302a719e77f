"""The target's files as an earlier commit has them. `exclude` holds there too."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name
from locac_tui.core.text import clip
from locac_tui.git.objects import Commit
from locac_tui.git.renames import likely_renames
from locac_tui.git.repository import Repository, open_repository
from locac_tui.target.files import TextFile, read_bytes, text_file_of
from locac_tui.target.target import Target, Withheld, identity
from locac_tui.target.walk import walk

MAX_EXCLUDED_FILES = 5_000  # that are looked at in one excluded folder, to see whether a file was moved there


def historic_path(target: Target, path: str) -> str:
    """Like `Target.resolve`, but today's symlinks are not followed: they say nothing of an earlier revision."""
    name = target.as_written(path)
    if name == "." or target.hides(name):
        target.resolve(path)  # it says why a path is refused
    if target.hides(name):
        raise _excluded(name)
    return name


def read_revision(target: Target, path: str, revision: str) -> tuple[TextFile, str]:
    """The file, and the id of the commit."""
    name = historic_path(target, path)
    with open_repository(target) as repository:
        commit = repository.resolve(revision)
        if (entry := repository.entry(commit, name)) is None:
            raise LocacError(
                f"{clip(name, 200)} does not exist in revision {commit.id[:12]}. `diff` and `history` name the files."
            )
        if not stat.S_ISREG(entry.mode):
            raise LocacError(
                f"{name} is a folder, symlink or submodule in revision {commit.id[:12]}. Name a file."
            )
        data = repository.objects.blob(entry.id)
        if target.withholds(name, data):
            raise Withheld(name)
        if not target.has(name) and moved_out_of_sight(target, repository, commit, {name: data}):
            raise _excluded(name)
    return text_file_of(name, data, target.encoding), commit.id


def moved_out_of_sight(
    target: Target, repository: Repository, commit: Commit, gone: Mapping[str, bytes]
) -> set[str]:
    """Those files of a commit that have since been renamed to an excluded path. Their old name must not show them."""
    if not gone:
        return set()
    excluded = list(_excluded_files(target))
    if not excluded:
        return set()
    then = repository.files(commit)
    contents = {}
    for path in excluded:
        with suppress(LocacError):
            if path not in then and (content := read_bytes(target, path)):
                contents[path] = content
    return {old for old, _ in likely_renames(gone, contents)}


def _excluded_files(target: Target) -> Iterator[str]:
    store = target.store_identities()
    found = walk(target)
    for top in [*found.excluded, *found.withheld]:
        below = (
            os.path.join(folder, name) for folder, _, names in os.walk(target.raw(top)) for name in names
        )
        for raw in [target.raw(top), *islice(below, MAX_EXCLUDED_FILES)]:
            with suppress(OSError):
                if identity(os.lstat(raw)) not in store:
                    yield escape_name(raw.removeprefix(target.prefix))


def _excluded(path: str) -> LocacError:
    return LocacError(
        f"{clip(path, 200)} is excluded by the auditor's `exclude` setting, under this name or a later one. "
        "Go on without it, and say that it was not examined."
    )
