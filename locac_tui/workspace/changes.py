"""What a line of sessions changed in the files: as diffs to read, and as a patch to apply."""

import asyncio

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Change
from locac_tui.core.paths import unescape_name
from locac_tui.core.snapshots import MAX_CHANGED_PATHS, FileDiff
from locac_tui.core.text import listing
from locac_tui.git.conventions import as_stored
from locac_tui.git.head import repository_prefix
from locac_tui.snapshots.net import Outcome
from locac_tui.store.history import History
from locac_tui.target.patches import git_patch
from locac_tui.workspace.workspace import Workspace


class Changes:
    """They come from the session's snapshots, so it does not matter whose files are on disk."""

    def __init__(self, workspace: Workspace, history: History) -> None:
        self._workspace = workspace
        self._history = history

    async def diffs(self) -> list[FileDiff]:
        """Raise with the reason if there are none."""
        return await asyncio.to_thread(self._workspace.snapshots.outcome_diffs, await self._known())

    async def patch(self) -> str:
        """Paths start at the root of the repository that holds the target, as `git apply` needs."""
        outcomes = await self._known()
        gaps = await self.gaps()
        workspace = self._workspace

        def write() -> str:
            prefix = unescape_name(repository_prefix(workspace.locations.target))
            files = as_stored(workspace.target, workspace.snapshots.outcome_patches(outcomes))
            return "".join(git_patch([each._replace(path=prefix + each.path) for each in files]))

        if not (patch := await asyncio.to_thread(write)):
            raise LocacError(
                "This session changed only empty folders, permissions or what git does not store, which a patch "
                "cannot hold. /diff shows them."
            )
        return f"# {gaps}\n{patch}" if gaps else patch

    async def gaps(self) -> str:
        """What the diffs and the patch leave out; "" if nothing."""
        made = [change for _, change in await self._history.facts(Change)]
        unknown = [path for path, outcome in (await self._outcomes()).items() if not outcome.is_known]
        gaps = []
        if unknown:
            gaps.append(f"the changes to {listing(unknown)}, which no snapshot here holds")
        if any(not (change.before or change.paths) for change in made):
            gaps.append("whatever a command changed while no snapshot could be taken")
        if any(len(change.paths) >= MAX_CHANGED_PATHS for change in made):
            gaps.append(f"all but the first {MAX_CHANGED_PATHS:,} files that one command changed")
        return f"Left out: {'; '.join(gaps)}." if gaps else ""

    async def _outcomes(self) -> dict[str, Outcome]:
        made = await self._history.facts(Change)
        events = await self._history.snapshots()
        return await asyncio.to_thread(self._workspace.snapshots.outcomes, made, events) if made else {}

    async def _known(self) -> dict[str, Outcome]:
        if known := {path: each for path, each in sorted((await self._outcomes()).items()) if each.is_known}:
            return known
        if gaps := await self.gaps():
            raise LocacError(f"None of this session's changes can be shown. {gaps}")
        raise LocacError("There are no changes: this session has changed no file, or all was taken back.")
