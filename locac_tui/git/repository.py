"""The repository that holds a target: its revisions, their ancestry, and the target's files in each."""

import heapq
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name, unescape_name
from locac_tui.core.text import listing, one_line
from locac_tui.git.head import refs_of, repository_root
from locac_tui.git.objects import Commit, Objects, TreeEntry
from locac_tui.git.program import Git, git_for
from locac_tui.target.target import Target
from locac_tui.target.walk import MAX_ENTRIES

MAX_REVISION_CHARS = 300

_REVISION = re.compile(r"([^~^]+)((?:[~^][0-9]{0,6})*)")
_ABBREVIATION = re.compile(r"[0-9a-f]{7,64}")
_REF_FORMS = ("{}", "refs/{}", "refs/tags/{}", "refs/heads/{}", "refs/remotes/{}", "refs/remotes/{}/HEAD")
_DEEPEN = (
    "This clone is shallow. Fetch the rest with `git fetch --unshallow`; in CI, set `fetch-depth: 0` (GitHub) or "
    "`GIT_DEPTH: 0` (GitLab)."
)


@contextmanager
def open_repository(target: Target) -> Iterator["Repository"]:
    with git_for(target.root) as git, closing(Objects(git)) as objects:
        if not git.head:
            raise LocacError(
                "The repository's HEAD names no commit, so it has no history. Make a first commit."
            )
        yield Repository(git, objects)


def current_branch(target: Target) -> str:
    """The branch that is checked out. "" if HEAD is detached, or there is no repository."""
    return escape_name(refs_of(repository_root(target.root)).branch())


def is_ancestor(target: Target, commit: str) -> bool | None:
    """Whether HEAD is this commit, or has it in its history. None if that cannot be told."""
    try:
        with open_repository(target) as repository:
            id = repository.resolve(commit).id
            if not repository.git.run("rev-list", "--max-count=1", id, f"^{repository.head}"):
                return True
            if repository.shallow:
                return None  # The part of the history that was not fetched may hold it.
            return False
    except LocacError:
        return None


class Repository:
    """Paths in and out are the target's own. What lies outside its folder is never returned."""

    def __init__(self, git: Git, objects: Objects) -> None:
        self.git = git
        self.objects = objects
        self.head = git.head
        self.shallow = git.shallow
        self.folders = git.prefix.split(b"/")[:-1]  # from the top of the checkout to the target
        self._refs = git.refs

    def resolve(self, revision: str) -> Commit:
        """A branch, a tag or an id, with any `~N` and `^N` after it."""
        revision = revision.strip()
        if len(revision) > MAX_REVISION_CHARS or not (parts := _REVISION.fullmatch(revision)):
            raise self._unknown(revision)
        commit = self.objects.commit(self._id_of("HEAD" if parts[1] == "@" else parts[1]))
        for sign, digits in re.findall(r"([~^])([0-9]*)", parts[2]):
            for number in _parent_numbers(sign, int(digits or 1)):
                if number > len(parents := self.parents(commit)):
                    raise self._unknown(revision)
                commit = self.objects.commit(parents[number - 1])
        return commit

    def parents(self, commit: Commit) -> list[str]:
        return [] if commit.id in self.shallow else commit.parents

    def ancestry(self, starts: Iterable[str]) -> Iterator[Commit]:
        """These commits and all before them, newest first."""
        seen = set(starts)
        queue = sorted((-self.objects.commit(each).time, 0, each) for each in seen)
        while queue:
            yield (commit := self.objects.commit(heapq.heappop(queue)[2]))
            for parent in self.parents(commit):
                if parent not in seen:
                    seen.add(parent)
                    heapq.heappush(queue, (-self.objects.commit(parent).time, len(seen), parent))

    def merge_base(self, revision: str) -> Commit:
        """The latest commit that HEAD shares with a revision."""
        other = self.resolve(revision).id
        shared = self.git.run("merge-base", "--all", self.head, other, allowed=(0, 1)).decode().split()
        if not shared:
            advice = _DEEPEN if self.shallow else "Name the branch that this one was started from."
            raise LocacError(f"HEAD and `{one_line(revision, 80)}` have no commit in common. {advice}")
        return max(map(self.objects.commit, shared), key=lambda commit: (commit.time, commit.id))

    def may_hide_a_later_base(self, base: Commit, revision: str) -> bool:
        """Whether a shallow clone cuts off a line of history that could lead to a later shared commit."""
        other = self.resolve(revision).id
        if not self.shallow or base.id in (self.head, other):
            return False
        since = self.git.run("rev-list", self.head, other, f"^{base.id}").decode().split()
        return not self.shallow.isdisjoint(since)

    def entry(self, commit: Commit, path: str = ".") -> TreeEntry | None:
        return self.entry_at(
            commit, [*self.folders, *([] if path == "." else unescape_name(path).split(b"/"))]
        )

    def entry_at(self, commit: Commit, names: Iterable[bytes]) -> TreeEntry | None:
        """`names` start at the top of the checkout."""
        entry: TreeEntry | None = TreeEntry(0o040000, commit.tree)
        for name in names:
            entry = self.objects.tree(entry.id).get(name) if entry and entry.is_folder else None
        return entry

    def files(self, commit: Commit) -> dict[str, TreeEntry]:
        return {path: new for path, _, new in self.differences(None, self.entry(commit)) if new}

    def differences(
        self, old: TreeEntry | None, new: TreeEntry | None, path: str = "."
    ) -> Iterator[tuple[str, TreeEntry | None, TreeEntry | None]]:
        """Each file at or under `path` that differs between two of its versions."""
        pending = [(path, old, new)]
        seen = 0
        while pending:
            path, old, new = pending.pop()
            if old == new:
                continue
            was, now = (self.objects.tree(each.id) if each and each.is_folder else {} for each in (old, new))
            if (seen := seen + max(len(was), len(now))) > MAX_ENTRIES:
                raise LocacError(
                    f"A revision has over {MAX_ENTRIES:,} files here. Give a folder of it as --cwd."
                )
            prefix = "" if path == "." else f"{path}/"
            pending += [
                (prefix + escape_name(name), was.get(name), now.get(name))
                for name in sorted({*was, *now}, reverse=True)
                if was.get(name) != now.get(name)
            ]
            old, new = (None if each and each.is_folder else each for each in (old, new))
            if old or new:
                yield path, old, new

    def _id_of(self, name: str) -> str:
        is_full = name in ("HEAD", "FETCH_HEAD") or name.startswith("refs/")
        found = {
            ref: self.objects.commit(id).id
            for ref in (form.format(name) for form in (_REF_FORMS[:1] if is_full else _REF_FORMS))
            if (id := self._refs.id_of(unescape_name(ref)))
        }
        if _ABBREVIATION.fullmatch(name.lower()):
            ids = {each: each for each in self.objects.starting_with(name.lower())}
            found = ids if len(name) == len(self.head) else found | ids
        if not found:
            raise self._unknown(name)
        # git would prefer the tag, so whoever can push one called `origin/main` could empty a review.
        if len(set(found.values())) > 1:
            raise LocacError(f"`{name}` is ambiguous. Give one of {listing(sorted(found), 5)}.")
        return next(iter(found.values()))

    def _unknown(self, revision: str) -> LocacError:
        shown = one_line(revision, 80)
        if ".." in revision and not revision.startswith("."):
            start, _, end = (part.strip(".") for part in shown.partition(".."))
            return LocacError(
                f"`{shown}` is a range. Give only `{start}`: the change runs from there to the files on disk"
                + (f", so check out `{end}` first." if end not in ("", "HEAD") else ".")
            )
        if self._refs.id_of(unescape_name(f"refs/remotes/origin/{shown}")):
            advice = f"Did you mean origin/{shown}?"
        else:
            advice = "Give a branch, a tag, 7 or more digits of a commit's id, or HEAD~N; `git fetch` may bring it."
        if self.shallow:
            advice += f" {_DEEPEN}"
        return LocacError(f"The repository has no revision `{shown}`. {advice}")


def _parent_numbers(sign: str, count: int) -> list[int]:
    """The parent to take at each step of `~N` or `^N`. With an N of 0, both mean the commit itself."""
    if count == 0:
        return []
    if sign == "~":
        return [1] * count
    return [count]
