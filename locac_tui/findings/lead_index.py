"""Keeps a session's leads in memory, so that the store is asked only for those that are new."""

import asyncio
from weakref import WeakKeyDictionary

from locac_tui.core.facts import Lead
from locac_tui.store.journal import Journal


class _Index:
    def __init__(self) -> None:
        self.by_label: dict[str, Lead] = {}
        self.length = 0  # of the history that was read; a log only grows, so that part stays true
        self.turn = asyncio.Lock()


_INDEXES: WeakKeyDictionary[Journal, _Index] = WeakKeyDictionary()


async def all_leads(journal: Journal) -> list[Lead]:
    """Return the history's leads, then those in the inbox."""
    index, waiting = await _caught_up(journal)
    return [*index.by_label.values(), *waiting]


async def find_lead(journal: Journal, label: str) -> Lead | None:
    index, waiting = await _caught_up(journal)
    return index.by_label.get(label) or next((lead for lead in waiting if lead.label == label), None)


async def _caught_up(journal: Journal) -> tuple[_Index, list[Lead]]:
    index = _INDEXES.setdefault(journal, _Index())
    async with index.turn:
        # The history is fixed first, since the inbox may be delivered meanwhile.
        history = journal.history.until(journal.history.length - 1)
        waiting = [fact for entry in journal.inbox for fact in entry.facts if isinstance(fact, Lead)]
        if index.length < history.length:
            for _, lead in await history.facts(Lead, index.length):
                index.by_label[lead.label] = lead
            index.length = history.length
        return index, waiting
