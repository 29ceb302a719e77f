"""Which files the agent's changes have left changed, once all that was taken back is set aside."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from locac_tui.core.events import SnapshotEvent
from locac_tui.core.facts import Change
from locac_tui.snapshots.listing import FOLDER, SKIPPED, FolderEntry

# Given a snapshot's id and a path, a value that is equal only where the file is; `UNKNOWN` if it cannot say.
Versions = Callable[[str, str], Hashable]
UNKNOWN = object()


class Outcome(NamedTuple):
    """A changed path as it would be without the agent, and as the session last saw it."""

    old: Hashable
    new: Hashable

    @property
    def is_known(self) -> bool:
        """Whether snapshots hold both versions."""
        return self.old != self.new and all(
            side is None or (isinstance(side, FolderEntry) and side.kind != SKIPPED) for side in self
        )

    @property
    def entries(self) -> tuple[FolderEntry | None, FolderEntry | None]:
        old, new = (side if isinstance(side, FolderEntry) else None for side in self)
        return old, new


def own_version(entry: FolderEntry | None) -> FolderEntry | None:
    """A folder's version does not depend on what it holds."""
    return entry._replace(value="") if entry and entry.kind == FOLDER else entry


class _File:
    """Follows one file, and remembers for each of its versions what it would be without the agent."""

    def __init__(self, version: Hashable) -> None:
        self._version = version
        self._original = {version: version}
        self._unseen_change = False

    @property
    def changed(self) -> bool:
        return self._unseen_change or self._original[self._version] != self._version

    @property
    def outcome(self) -> Outcome:
        return Outcome(self._original[self._version], self._version)

    def found_as(self, version: Hashable) -> None:
        """A hand edit on top of the agent's change still holds that change."""
        self._original.setdefault(version, self._original[self._version] if self.changed else version)
        self._version = version

    def changed_to(self, version: Hashable) -> None:
        self._unseen_change |= version == self._version  # snapshots leave the file out
        self._original[version] = self._original[self._version]
        self._version = version


def net_changes(
    made: Sequence[tuple[int, Change]], events: Sequence[SnapshotEvent], versions: Versions
) -> dict[str, Outcome]:
    """In the order of their first change. A file stays listed unless the snapshots prove that it is as it was."""
    trees = {event.id: event.tree for event in events}

    def version(snapshot: str, path: str) -> Hashable:
        found = versions(snapshot, path)
        # An imported session has no snapshots, but equal trees still mean equal files.
        return (trees.get(snapshot) or object()) if found is UNKNOWN else found

    looks = [event for event in events if event.reason == "restored" or event is events[-1]]
    steps: list[tuple[int, Change | SnapshotEvent]] = [*made, *((event.seq, event) for event in looks)]
    files: dict[str, _File] = {}
    for _, step in sorted(steps, key=lambda step: step[0]):
        if isinstance(step, SnapshotEvent):
            for path, file in files.items():
                file.found_as(version(step.id, path))
            continue
        for path in step.paths:
            before = version(step.before, path)
            file = files.setdefault(path, _File(before))
            file.found_as(before)
            file.changed_to(version(step.after, path))
    return {path: file.outcome for path, file in files.items() if file.changed}
