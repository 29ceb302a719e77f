"""The repository that holds a target: its revisions, their ancestry, and the target's files in each."""

import heapq
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path

from dulwich.config import ConfigFile
from dulwich.index import IndexEntry, read_index_dict_with_version

from locac_tui.domain.errors import LocacError
from locac_tui.domain.paths import escape_name, unescape_name
from locac_tui.domain.text import listing, one_line
from locac_tui.workspace.commit import refs_of, repository_root
from locac_tui.workspace.git.objects import Commit, Objects, TreeEntry, reading
from locac_tui.workspace.refs import MAX_REFS_BYTES, Refs, read_plain_file
from locac_tui.workspace.target import Target
from locac_tui.workspace.walk import MAX_ENTRIES

MAX_INDEX_BYTES = 200_000_000
MAX_REVISION_CHARS = 300

_REVISION = re.compile(r"([^~^]+)((?:[~^][0-9]{0,6})*)")
_ABBREVIATION = re.compile(r"[0-9a-f]{7,64}")
_REF_FORMS = ("{}", "refs/{}", "refs/tags/{}", "refs/heads/{}", "refs/remotes/{}", "refs/remotes/{}/HEAD")
_DEEPEN = (
    "This clone is shallow. Fetch the rest with `git fetch --unshallow`; in CI, set `fetch-depth: 0` (GitHub) or "
    "`GIT_DEPTH: 0` (GitLab)."
)
_OURS, _THEIRS, _BEHIND = 1, 2, 4


@contextmanager
def open_repository(target: Target) -> Iterator["Repository"]:
    top = repository_root(target.root)
    refs = refs_of(top)
    if not os.path.lexists(top / ".git"):
        raise LocacError(
            f"{escape_name(str(target.root))} is in no git repository, so it has no history. Work in a clone, or "
            "audit the files as they are."
        )
    if not _belongs_to(refs, top):
        raise LocacError(
            "The target's `.git` leads to a repository that does not name it as its worktree or submodule, so locac "
            "does not read that. If the worktree was moved, run `git worktree repair`; or else work in a clone."
        )
    if not (head := refs.id_of(b"HEAD")):
        raise LocacError("The repository's HEAD names no commit, so it has no history. Make a first commit.")
    with closing(Objects(refs.common / "objects", len(head))) as objects:
        yield Repository(refs, objects, head, [*map(os.fsencode, target.root.relative_to(top).parts)])


def _belongs_to(refs: Refs, top: Path) -> bool:
    """A hostile `.git` could name any repository on the machine. A real one that lies outside points back."""

    def leads_to(pointer: bytes, place: Path) -> bool:
        return os.path.realpath(refs.git / os.fsdecode(pointer.partition(b"\0")[0])) == str(place)

    top = Path(os.path.realpath(top))
    if refs.common != refs.git:
        back = read_plain_file(refs.git / "gitdir").strip()
        return refs.git.parent == refs.common / "worktrees" and leads_to(back, top / ".git")
    if refs.git.is_relative_to(top):
        return True
    with reading("configuration"):
        text = BytesIO(read_plain_file(refs.git / "config", 1_000_000))
        core = dict(ConfigFile.from_file(text, file_opener=lambda _: BytesIO()).items((b"core",)))
    return b"worktree" in core and leads_to(core[b"worktree"], top)


class Repository:
    """Paths in and out are the target's own. What lies outside its folder is never returned."""

    def __init__(self, refs: Refs, objects: Objects, head: str, folders: list[bytes]) -> None:
        self.objects, self.head = objects, head
        self.folders = folders  # from the top of the checkout to the target
        self.shallow = set(read_plain_file(refs.common / "shallow", MAX_REFS_BYTES).decode("latin-1").split())
        self._refs = refs

    def resolve(self, revision: str) -> Commit:
        """A branch, a tag or an id, with any `~N` and `^N` after it."""
        revision = revision.strip()
        if len(revision) > MAX_REVISION_CHARS or not (parts := _REVISION.fullmatch(revision)):
            raise self._unknown(revision)
        commit = self.objects.commit(self._id_of("HEAD" if parts[1] == "@" else parts[1]))
        for sign, digits in re.findall(r"([~^])([0-9]*)", parts[2]):
            count = int(digits or 1)
            for number in [1] * count if sign == "~" else [count] * bool(count):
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
        """The latest commit that HEAD shares with a revision. Dates only order the search: they can be forged."""
        shared = self._shared_commits(self.resolve(revision).id)
        if len(shared) > 1:
            earlier = (parent for each in shared for parent in self.parents(self.objects.commit(each)))
            shared -= {commit.id for commit in self.ancestry(earlier)}
        if not shared:
            advice = _DEEPEN if self.shallow else "Name the branch that this one was started from."
            raise LocacError(f"HEAD and `{one_line(revision, 80)}` have no commit in common. {advice}")
        return max(map(self.objects.commit, shared), key=lambda commit: (commit.time, commit.id))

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
        pending, seen = [(path, old, new)], 0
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

    def staged(self) -> dict[str, TreeEntry | None]:
        """The index, with None for a conflict. Its flags and its record of what is unchanged are not believed."""
        if not (index := read_plain_file(self._refs.git / "index", MAX_INDEX_BYTES)):
            return {}
        with reading("index"):
            entries = read_index_dict_with_version(BytesIO(index), self.objects.format)[0]
        prefix = b"".join(name + b"/" for name in self.folders)
        return {
            escape_name(name.removeprefix(prefix)): (
                TreeEntry(entry.mode, entry.sha.decode()) if isinstance(entry, IndexEntry) else None
            )
            for name, entry in entries.items()
            if name.startswith(prefix)
        }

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
        return LocacError(
            f"The repository has no revision `{shown}`. {advice} {_DEEPEN * bool(self.shallow)}".strip()
        )

    def _shared_commits(self, other: str) -> set[str]:
        """Walks back from both, until all that is left to visit lies behind a shared commit."""
        marks: dict[str, int] = {}
        queue: list[tuple[int, str]] = []
        open_ends, shared = set[str](), set[str]()

        def reach(id: str, mark: int) -> None:
            if (mark := mark | marks.get(id, 0)) != marks.get(id):
                marks[id] = mark
                heapq.heappush(queue, (-self.objects.commit(id).time, id))
                (open_ends.discard if mark & _BEHIND else open_ends.add)(id)

        reach(self.head, _OURS)
        reach(other, _THEIRS)
        while open_ends:
            id = heapq.heappop(queue)[1]
            open_ends.discard(id)
            if (mark := marks[id]) == _OURS | _THEIRS:
                shared.add(id)
                mark |= _BEHIND
            for parent in self.parents(self.objects.commit(id)):
                reach(parent, mark)
        return {id for id in shared if not marks[id] & _BEHIND}
