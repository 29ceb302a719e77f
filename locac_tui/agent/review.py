"""Gives the model the change that it is to review, a piece at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import takewhile
from typing import TYPE_CHECKING

from msgspec.structs import replace

from locac_tui.agent.context import Context, characters_in
from locac_tui.domain import log
from locac_tui.domain.facts import Assigned, Fact, Review
from locac_tui.domain.log import NoteEntry, ReplyEntry
from locac_tui.domain.review import LAST_PIECE, MORE_TO_COME, Reviewed
from locac_tui.domain.stopper import Stopper
from locac_tui.domain.text import clip, fence, listing, plural
from locac_tui.domain.updates import Notice
from locac_tui.store.journal import Journal
from locac_tui.workspace.workspace import Workspace

if TYPE_CHECKING:
    from locac_tui.workspace.hunks import FileHunks

MAX_PIECE_TOKENS = 25_000
_SHARE = 0.25  # of the free window: a compaction then has room to keep a piece that the model has yet to see


class PieceGiver:
    """It lasts for one run. What was given is in the log, so a resumed or forked review goes on where it was."""

    def __init__(self, journal: Journal, workspace: Workspace, stopper: Stopper) -> None:
        self._journal, self._workspace, self._stopper = journal, workspace, stopper
        self._change: tuple[Review, list[FileHunks]] | None = None

    async def begin(self, space: int) -> None:
        """Give the first piece of a review that has had none."""
        state = self._journal.state
        if state.review and not state.shown and not await self.received():
            await self.give(space)

    async def received(self) -> list[Fact]:
        """The facts to store with the next reply. Only a reply proves that a piece reached the model."""
        history, facts = self._journal.history, list[Fact]()
        if not (self._journal.state.review and (review := await history.last_fact(Review))):
            return []
        start = max([review[0], *(reply.seq for reply in await history.latest(ReplyEntry, 1))])
        for seq, given in await history.facts(Assigned, start):
            facts += [span.shown for span in given.spans]
            facts += () if (await history.entry(seq)).imported else given.reads
        return facts

    async def give(self, space: int) -> bool:
        """Append the next piece, sized for a window with `space` tokens. False if there is none."""
        if not ((reviewed := Reviewed.of(self._journal.state)) and reviewed.unshown):
            return False
        from locac_tui.workspace.pieces import pieces

        if self._change is None or self._change[0] is not reviewed.review:
            self._change = reviewed.review, await self._stopper.guard(self._unshown_hunks(reviewed))
        target = self._workspace.target
        target.require_valid_setting()
        # A file may have been excluded since the review began.
        change = [each for each in self._change[1] if not target.hides(each.file.path)]
        tokens = min(int(space * _SHARE), MAX_PIECE_TOKENS)
        size = characters_in(tokens)
        if not (due := await asyncio.to_thread(pieces, change, size, reviewed.shown)):
            return False
        if (fitting := characters_in(tokens, due[0].text)) < len(due[0].text):  # as with Chinese text
            due = await asyncio.to_thread(pieces, change, fitting, reviewed.shown)
        piece, more = due[0], plural(len(due) - 1, "more piece")
        ask = (MORE_TO_COME if due[1:] else LAST_PIECE).format(
            base=reviewed.review.base[:12], pieces=f"about {more}"
        )
        names = listing([clip(path, 50) for path in piece.paths], 2)
        await self._journal.append(
            log.note(
                "change",
                f"The model is given the change to {names}" + (f" · {more} to come" if due[1:] else ""),
                f"The change under review, as data:\n{fence('change', piece.text)}\n{ask}",
                [Assigned(piece.spans, reads=tuple(piece.reads))],
            )
        )
        return True

    @asynccontextmanager
    async def keeping_unseen(self, context: Context) -> AsyncIterator[None]:
        """Give a piece again if a compaction drops it before the model has replied. A summary of it will not do."""
        unseen = takewhile(lambda entry: entry.kind != "reply", reversed(context.entries))
        given = [entry for entry in unseen if isinstance(entry, NoteEntry) and entry.topic == "change"]
        try:
            yield
        finally:
            for piece in given:
                if piece not in context.entries:
                    await self._journal.append(replace(piece, facts=(), created_at="", imported=None))

    async def _unshown_hunks(self, reviewed: Reviewed) -> "list[FileHunks]":
        """A file that was edited since the review began no longer holds the change that the report names."""
        from locac_tui.workspace.git.change import compare_with
        from locac_tui.workspace.hunks import hunks_of

        target, wanted = self._workspace.target, {each.path: each.version for each in reviewed.unshown}
        now = await asyncio.to_thread(
            lambda: compare_with(target, reviewed.review.base, self._workspace.exports())
        )
        found = await hunks_of([each for each in now.files if each.path in wanted], target.encoding)
        same = [each for each in found if each.file.version == wanted[each.file.path]]
        if lost := sorted(wanted.keys() - {each.file.path for each in same}):
            said = f"Changed since the review began, and so not shown: {listing(lost, 3)}. Review the change again."
            self._journal.emit(Notice(said, "warning"))
        return same
