"""The commits that changed part of the target."""

import time
from typing import NamedTuple

from locac_tui.git.objects import Commit
from locac_tui.git.repository import open_repository
from locac_tui.git.revisions import historic_path
from locac_tui.target.target import Target

MAX_SECONDS = 20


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
