"""The commits that changed part of the target."""

import os
import time
from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import unescape_name
from locac_tui.core.quotes import squeeze
from locac_tui.git.objects import Commit
from locac_tui.git.repository import open_repository
from locac_tui.git.revisions import historic_path
from locac_tui.target.files import text_file_of
from locac_tui.target.target import Target

MAX_SECONDS = 20
_MAX_VERSIONS = 200


class CommitLog(NamedTuple):
    commits: list[tuple[Commit, list[str]]]  # newest first, each with the files that it changed
    more: bool = False
    timed_out: bool = False
    shallow: bool = False  # it reached the end of a shallow clone


def commit_log(target: Target, path: str, limit: int) -> CommitLog:
    """A commit that changed only excluded files, or none under `path`, is left out."""
    name = historic_path(target, path)
    deadline = time.monotonic() + MAX_SECONDS
    found: list[tuple[Commit, list[str]]] = []
    with open_repository(target) as repository:
        shallow = False
        for commit in repository.ancestry([repository.head]):
            if time.monotonic() > deadline:
                return CommitLog(found, timed_out=True)
            shallow |= commit.id in repository.shallow
            now = repository.entry(commit, name)
            before = [
                repository.entry(repository.objects.commit(id), name) for id in repository.parents(commit)
            ]
            if now in before:  # a merge that took one side as it was changed nothing itself
                continue
            changed = repository.differences(before[0] if before else None, now, name)
            if paths := [each for each, _, _ in changed if not target.hides(each)]:
                if len(found) == limit:
                    return CommitLog(found, more=True)
                found.append((commit, paths))
    return CommitLog(found, shallow=shallow)


def has_had_text(target: Target, path: str, text: str, *, apart_from: str) -> bool:
    """Whether a commit that HEAD has, and `apart_from` has not, left the text in the file. In doubt, one did."""
    try:
        with open_repository(target) as repository:
            git = repository.git
            commits = [repository.head, f"^{repository.resolve(apart_from).id}"]
            name = os.fsdecode(git.prefix + unescape_name(path))
            listed = (
                git.run("rev-list", "--full-history", *commits, "--", f":(top,literal){name}")
                .decode()
                .split()
            )
            if len(listed) > _MAX_VERSIONS:
                return True
            for id in listed:
                if entry := repository.entry(repository.objects.commit(id), path):
                    file = text_file_of(path, repository.objects.blob(entry.id), target.encoding)
                    if squeeze(text) in squeeze("\n".join(file.lines)):
                        return True
    except LocacError:
        return True
    return False
