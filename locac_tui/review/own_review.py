"""A small change is reviewed in the session on screen, which is then the one worker, and takes a turn for each part.

What was given is in the log, so a resumed or forked review goes on where it was.
"""

from typing import TYPE_CHECKING

from locac_tui.agent.handouts import HANDOUT
from locac_tui.agent.loop import Agent, Conversation
from locac_tui.core import log, prompts
from locac_tui.core.closing import Closing, closing_of, may_decline
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Assigned
from locac_tui.core.log import ReplyEntry
from locac_tui.core.session import Run
from locac_tui.core.text import clip, fence, listing, plural
from locac_tui.core.updates import Notice
from locac_tui.git.change_text import LAST_PIECE, MORE_TO_COME
from locac_tui.review.source import Cut, Due, lines_due, subjects_of

if TYPE_CHECKING:
    from locac_tui.review.sources.change import ChangeSource

MAX_PIECE_TOKENS = 25_000
_SHARE = 0.25  # Of the free window. A compaction then has room to keep a piece that the model has yet to see.


async def run_with_review(agent: Agent) -> Run:
    """Run the model, and then again for each piece that the session's review has left, if it has one."""
    return await agent.run(_OwnReview(agent).conduct)


class _OwnReview:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._journal = agent.journal
        self._source: ChangeSource | None = None
        self._has_warned = False

    async def conduct(self, conversation: Conversation) -> None:
        # A review that has begun first finishes the piece that it is at.
        if not (self._journal.state.shown or conversation.awaits_reply):
            await self._give_piece(conversation)
        await self._take_turn(conversation)
        while await self._give_piece(conversation):
            await self._take_turn(conversation)

    async def _take_turn(self, conversation: Conversation) -> None:
        await conversation.take_turn()
        if self._journal.state.review is None:
            return
        closing = await self._closing()
        if closing.reviewed is False:
            raise LocacError("The model says that it did not review the change.")
        if closing.reviewed is None and may_decline(closing.note):
            await self._require_closing_line(conversation)

    async def _closing(self) -> Closing:
        return closing_of(await self._journal.history.latest(ReplyEntry, 1))

    async def _require_closing_line(self, conversation: Conversation) -> None:
        headline = "The model is asked, once, whether it reviewed the change"
        await self._journal.append(log.note("closing", headline, prompts.WHICH_CLOSING))
        await conversation.take_turn()
        if not (await self._closing()).reviewed:
            raise LocacError("The model seems to have declined, so it did not review the change.")

    async def _give_piece(self, conversation: Conversation) -> bool:
        """Append the next piece. It returns False if there is none."""
        state = self._journal.state
        review = state.review
        if review is None:
            return False
        due = lines_due(subjects_of(review), (each.span for each in state.shown))
        if not due:
            return False

        from locac_tui.review.sources.change import ChangeSource

        if self._source is None or self._source.review is not review:
            self._source = ChangeSource(self._agent.workspace, review)
        tokens = min(int(conversation.free_tokens * _SHARE), MAX_PIECE_TOKENS)
        parts, lost = await self._agent.stopper.guard(_cut_to_fit(self._source, due, tokens))
        if lost and not self._has_warned:
            self._has_warned = True
            names = listing(sorted(gap.what for gap in lost), 3)
            said = f"Changed since the review began, and so not shown: {names}. Review the change again."
            self._journal.emit(Notice(said, "warning"))
        if not parts:
            return False

        piece = self._source.piece_of(parts[0])
        headline = f"The model is given the change to {listing([clip(path, 50) for path in piece.paths], 2)}"
        ask = LAST_PIECE.format(base=review.base[:12])
        if len(parts) > 1:
            more = plural(len(parts) - 1, "more piece")
            headline += f" · {more} to come"
            ask = MORE_TO_COME.format(base=review.base[:12], pieces=f"about {more}")
        text = f"The change under review, as data:\n{fence('change', piece.text)}\n{ask}"
        assigned = Assigned(piece.spans, reads=tuple(piece.reads))
        await self._journal.append(log.note(HANDOUT, headline, text, [assigned]))
        return True


async def _cut_to_fit(source: "ChangeSource", due: list[Due], tokens: int) -> Cut:
    """The first part may be denser than the change as a whole, and the window has no room for that."""
    cut = await source.cut(due, tokens, {})
    if cut.parts and cut.parts[0].tokens > tokens:
        return await source.cut(due, tokens * tokens // cut.parts[0].tokens, {})
    return cut
