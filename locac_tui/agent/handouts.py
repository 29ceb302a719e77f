"""A handout is a note that the model must see word for word. It counts as read once the model has replied."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import takewhile

from msgspec.structs import replace

from locac_tui.agent.context import Context
from locac_tui.core.facts import Assigned, Fact
from locac_tui.core.log import NoteEntry, ReplyEntry
from locac_tui.store.history import History
from locac_tui.store.journal import Journal

HANDOUT = "change"  # The topic of such a note.


def unanswered_handouts(context: Context) -> list[NoteEntry]:
    unseen = takewhile(lambda entry: entry.kind != "reply", reversed(context.entries))
    return [entry for entry in unseen if isinstance(entry, NoteEntry) and entry.topic == HANDOUT]


async def receipts(history: History, context: Context) -> list[Fact]:
    """The facts to store with the next reply. Only a reply proves that a handout reached the model."""
    if not unanswered_handouts(context):
        return []
    start = max((reply.seq for reply in await history.latest(ReplyEntry, 1)), default=0)
    facts: list[Fact] = []
    for seq, given in await history.facts(Assigned, start):
        facts += [span.shown for span in given.spans]
        if not (await history.entry(seq)).imported:
            facts += given.reads
    return facts


@asynccontextmanager
async def keeping_handouts(journal: Journal, context: Context) -> AsyncIterator[None]:
    """Give a handout again if a compaction drops it before the model has replied. A summary of it will not do."""
    given = unanswered_handouts(context)
    try:
        yield
    finally:
        for handout in given:
            if handout not in context.entries:
                await journal.append(replace(handout, facts=(), created_at="", imported=None))
