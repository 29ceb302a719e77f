"""Recovers the code on which a verdict of 0.1.0 or 0.2.0 was given, from git and from snapshots."""

import asyncio
import hashlib
import os
from datetime import datetime

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Anchor
from locac_tui.findings.anchors import bare_file, fix_anchors_in_file, function_anchor
from locac_tui.findings.citations import read_at
from locac_tui.snapshots.repository import Snapshots
from locac_tui.store.repository import Repository
from locac_tui.store.upgrade import commit_in_use_at
from locac_tui.target.bare_code import BareFile
from locac_tui.target.files import text_file_of
from locac_tui.target.target import Target


def old_digest(content: bytes | None) -> str:
    """How 0.2.0 knew a file without its fix."""
    if content is None:
        return ""
    return hashlib.sha256(content).hexdigest()[:32]


class PastCode:
    def __init__(self, repository: Repository, target: Target, snapshots: Snapshots) -> None:
        self._repository = repository
        self._target = target
        self._snapshots = snapshots

    async def function_as_of(self, time: str, today: Anchor) -> Anchor:
        """Today's anchor, unless the file was written since then and git has the function in another form."""
        if today.kind != "function" or not today.code:
            return today
        commit = await commit_in_use_at(self._repository.database.read, time)
        try:
            written = os.stat(self._target.raw(today.path)).st_mtime
            if not commit or written < datetime.fromisoformat(time).timestamp():
                return today
            then, _ = await asyncio.to_thread(read_at, self._target, today.path, commit)
        except (LocacError, OSError):
            return today

        functions = (await bare_file(today.path, then.lines)).named(today.function)
        if not functions or any(each.code == today.code for each in functions):
            return today
        return function_anchor(today.path, "", functions[0])

    async def fix_in(self, session: str, path: str, unfixed: str, fixed_snapshot: str) -> list[Anchor]:
        """The lines that a tested fix added and removed. There are none if the snapshots are gone."""
        history = await self._repository.history(session)
        try:
            for snapshot in reversed(await history.snapshots()):
                before = self._snapshots.read(snapshot.id, path)
                if old_digest(before) == unfixed:
                    after = self._snapshots.read(fixed_snapshot, path)
                    return fix_anchors_in_file(
                        path, "", await self._bare(path, before), await self._bare(path, after)
                    )
        except LocacError:
            pass
        return []

    async def _bare(self, path: str, content: bytes | None) -> BareFile:
        return await bare_file(path, text_file_of(path, content or b"", self._target.encoding).lines)
