"""Finds a flaw's fix: the files as they were while it had the flaw, and what differs from them now."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec import Struct

from locac_tui.core.errors import LocacError
from locac_tui.core.events import SnapshotEvent
from locac_tui.core.facts import Anchor, Change, Citation, Read
from locac_tui.core.quotes import squeeze
from locac_tui.core.snapshots import FileChange, Snapshot, SnapshotError
from locac_tui.core.state import Case
from locac_tui.core.text import listing
from locac_tui.findings.anchors import bare_file, fix_anchors_in_file
from locac_tui.findings.findings import Findings
from locac_tui.findings.grounds import Grounds
from locac_tui.store.journal import Journal
from locac_tui.system.decoding import split_lines
from locac_tui.target.files import read_text
from locac_tui.target.reviewable import reviewable
from locac_tui.workspace.workspace import Workspace

_TRIED = 20  # snapshots that are searched for the flawed lines
_WATCHED_FILES = 50  # of a fix, whose undoing makes the flaw count again
_TEST = re.compile(
    r"(?i:(?:^|/)(?:tests?|specs?|__tests__|testdata|t)/|(?:^|/)(?:tests?[_.-][^/]*|conftest\.py)$"
    r"|[_.-](?:tests?|spec)\.\w+$)|[a-z0-9](?:Tests?|Spec)\.\w+$"
)
_WORD = re.compile(r"\w+")


class Fix(Struct, frozen=True):
    baseline: str  # the snapshot that has the flaw
    taken_back: list[FileChange]
    kept: list[FileChange]  # the test, and what it may need

    @property
    def paths(self) -> list[str]:
        return [change.path for change in self.taken_back]


class FixFiles:
    def __init__(self, journal: Journal, workspace: Workspace, findings: Findings, case: Case) -> None:
        self._journal = journal
        self._workspace = workspace
        self._findings = findings
        self._case = case
        self._name = case.finding.name
        self._cited = case.finding.citation
        self._target = workspace.target
        self._snapshots = workspace.snapshots

    async def to_test(self, now: Snapshot, command: str, test_files: Sequence[str] | None) -> Fix:
        """Raise with the way out if there is no fix to take back."""
        tests = None if test_files is None else [self._test_path(path) for path in test_files]
        fix = await self._find(now, command, tests)
        if fix and fix.taken_back:
            return fix
        kept = fix.kept if fix else []
        is_kept = tests is None and any(not _TEST.search(c.path) and c.kind != "added" for c in kept)
        if not is_kept and await self._changed_unseen(has_baseline=fix is not None):
            raise LocacError(
                f"No snapshot holds the files as they were when {self._name} was recorded, so the fix cannot be "
                "taken back. Read the code, and if it is fixed, say so with `set_verdict`: "
                "that is a proposal for the auditor."
            )
        raise self._no_fix(kept, " If one of those is the fix, name the test's own files in `test_files`.")

    async def require_a_change(self, now: Snapshot | None) -> None:
        """Raise unless something shows that the files have changed since the finding."""
        fix = await self._find(now, "", []) if now else None
        if not (fix and fix.taken_back) and not await self._changed_unseen(has_baseline=fix is not None):
            raise self._no_fix(fix.kept if fix else [], "")

    async def anchors_of(self, fix: Fix) -> tuple[Anchor, ...]:
        """The lines that the fix added and removed, and the cited ones if they are gone."""
        code = self._findings.code
        paths = fix.paths[:_WATCHED_FILES]
        await code.files.read(paths)
        await code.files.parse(paths)
        anchors = []
        for path in paths:
            if bare := code.files[path].bare:
                old = await bare_file(path, split_lines(self._text(fix.baseline, path)))
                anchors += fix_anchors_in_file(path, code.files[path].version, old, bare)
        grounds = await Grounds.of(code, [self._case.finding])
        anchors = await grounds.in_order(anchors, [self._case.finding])
        return (*anchors, *grounds.absent_lines([self._case.finding]))

    def new_names(self, fix: Fix, now: Snapshot) -> set[str]:
        """The words that the fix's files have, and did not have before it."""
        old, new = (
            {word for path in fix.paths[:_WATCHED_FILES] for word in _WORD.findall(self._text(one, path))}
            for one in (fix.baseline, now.id)
        )
        return new - old

    def _no_fix(self, kept: list[FileChange], way_out: str) -> LocacError:
        only = f", but for {listing([c.path for c in kept])}, taken for the test" if kept else ""
        return LocacError(
            f"locac sees no change to the files since {self._name} was recorded{only}. So there is no fix yet: make "
            f"it first, with `edit_file`.{way_out if kept else ''} If the flaw was never there, refute it. If it was "
            "fixed where locac cannot see, ask the auditor to mark it fixed."
        )

    def _test_path(self, path: str) -> str:
        if (resolved := self._target.resolve(path)) == "." or _is_under(self._cited.path, [resolved]):
            raise LocacError(
                f"`test_files` cannot include {self._cited.path}, which has the flaw. Put the test in a file of "
                "its own, or in the command."
            )
        if not self._target.has(resolved):
            raise LocacError(f"`test_files` names {resolved}, which does not exist. Write the test first.")
        return resolved

    async def _find(self, now: Snapshot, command: str, tests: list[str] | None) -> Fix | None:
        """None if no snapshot has the flawed lines."""
        own = await self._journal.history.snapshots()
        if not (baseline := await asyncio.to_thread(self._baseline, await self._candidates(own), own, now)):
            return None
        changes = await self._workspace.changes(baseline, now.id)
        return self._parted(baseline, [c for c in changes if not self._target.hides(c.path)], command, tests)

    async def _candidates(self, own: list[SnapshotEvent]) -> list[SnapshotEvent]:
        """The finder's last snapshot before the finding, then those that any session took after it."""
        journal = self._journal
        history = journal.history
        seq = min(self._case.seq, journal.history.length - 1)
        if self._case.finding.copied and (flaw := await self._findings.flaw_of(self._case.finding)):
            found = flaw.found_by[-1]
            history = await journal.repository.history(found.session)
            seq = found.seq
        theirs = await history.snapshots()
        time = (await history.entry(seq)).created_at
        return [
            *[event for event in theirs if event.seq < seq][-1:],
            *await journal.repository.snapshots_since(time, _TRIED),
            *[event for event in own if event.created_at >= time][:_TRIED],
        ]

    def _baseline(self, candidates: list[SnapshotEvent], own: list[SnapshotEvent], now: Snapshot) -> str:
        """The first snapshot with the flawed lines; or a later one that leaves an earlier, tested fix in place."""
        cited = self._cited
        state = self._journal.state
        first = next((each for each in candidates if self._copies(each.id, cited) > cited.occurrence), None)
        if first is None:
            return ""
        tested = {
            each.run.snapshot
            for label, evidence in state.evidence.items()
            if label != self._case.finding.label
            and (verdict := state.verdict_on(label))
            and verdict.known_by == "test"
            for each in evidence
            if each.run
        }
        flawed = self._text(first.id, cited.path)
        today = self._text(now.id, cited.path)
        for later in (each.id for each in reversed(own) if each.id in tested and each.number > first.number):
            lines_went_since = self._copies(later, cited) > self._copies(now.id, cited)
            if lines_went_since or self._text(later, cited.path) == flawed != today:
                return later
        return first.id

    def _parted(self, baseline: str, changes: list[FileChange], command: str, tests: list[str] | None) -> Fix:
        """In doubt a file is kept, since that can only make a test pass without the fix."""
        cited = {each.path for each in self._case.citations if not each.agent_written}

        def is_test(change: FileChange) -> bool:
            if change.path == self._cited.path:
                return False
            if _TEST.search(change.path) or _is_under(change.path, tests or ()):
                return True
            may_be = change.kind == "added" or (tests is None and change.path not in cited)
            return may_be and _is_named_in(command, change.path)

        fix = [change for change in changes if not is_test(change)]
        if tests is None:  # a new file may be the test's own data, and the old code does not use it
            fix = [change for change in fix if change.kind != "added"]
        paths = {change.path for change in fix}
        return Fix(baseline, fix, [change for change in changes if change.path not in paths])

    async def _changed_unseen(self, *, has_baseline: bool) -> bool:
        """Whether anything but a snapshot shows a change."""
        history = self._journal.history
        seq = self._case.seq
        if (await self._findings.places([self._cited], 0))[self._cited].state == "stale":
            return True
        if any(change.paths and not change.after for _, change in await history.facts(Change, seq)):
            return True
        read = {
            each.path: each.version for at, each in await history.facts(Read) if at < seq and each.version
        }

        def differs(path: str) -> bool:
            with suppress(LocacError):
                return read_text(self._target, path).version != read[path]
            return False

        # The first snapshot may be younger than a fix that was made by hand.
        paths = {each.path for each in self._case.citations} & read.keys() if has_baseline else read
        return await asyncio.to_thread(any, (differs(path) for path in paths if not _TEST.search(path)))

    def _text(self, snapshot: str, path: str) -> str:
        try:
            found = reviewable(path, self._snapshots.read(snapshot, path) or b"", self._target.encoding)
        except SnapshotError:
            return ""
        return found.text if found else ""

    def _copies(self, snapshot: str, cited: Citation) -> int:
        return squeeze(self._text(snapshot, cited.path)).count(squeeze(cited.quote))


def _is_under(path: str, places: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{place}/") for place in places)


def _is_named_in(command: str, path: str) -> bool:
    """By its file name, or as a module."""
    name = path.rpartition("/")[2]
    module = path.removesuffix(".py").replace("/", ".")
    return bool(re.search(rf"(?<![\w.-])(?:{re.escape(name)}|-m\s+{re.escape(module)})(?![\w.-])", command))
