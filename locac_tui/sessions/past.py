"""The auditor's own searches of all the project's sessions. They call no model and store nothing."""

from locac_tui.agent.historia import Found, find_hits
from locac_tui.core.search import Hit, match_expression, terms_of
from locac_tui.resources import Resources
from locac_tui.sessions.view import SessionView
from locac_tui.store.journal import Journal
from locac_tui.store.search import RANKED_MATCHES, Scope, matches, newest

RECENT_PROMPTS = 1_000
_PROMPTS = Scope("requests")


class Past:
    def __init__(self, resources: Resources, journal: Journal) -> None:
        self._resources = resources
        self._repository = resources.repository
        self._journal = journal

    async def search(self, query: str) -> Found:
        """What historia would tell the model."""
        return await find_hits(self._repository, query, workspace=self._resources.workspace, unfinished=True)

    def is_in_this_history(self, hit: Hit) -> bool:
        """Whether the session wrote the hit's step, or inherited it."""
        return hit.session == self._journal.info.id or any(
            each.session == hit.session and each.first <= hit.seq <= each.last
            for each in self._journal.history.stretches
        )

    async def view_of(self, hit: Hit) -> SessionView:
        """Enough of the hit's session to name it and to read its entries, without the cost of its state."""
        journal = Journal(self._repository, await self._repository.resolve(hit.session))
        journal.history = await self._repository.history(hit.session)
        return SessionView(self._resources, journal)

    async def recent_prompts(self) -> list[Hit]:
        """Newest first."""
        return await newest(self._repository.database, _PROMPTS, RECENT_PROMPTS)

    async def prompts_with(self, query: str) -> list[Hit]:
        """The prompts of any age that have the query's words, newest first."""
        if not (terms := terms_of(query)):
            return []
        expression = match_expression(terms, prefix=True)
        hits, _ = await matches(self._repository.database, expression, _PROMPTS, RANKED_MATCHES)
        return sorted(hits, key=lambda hit: hit.created_at, reverse=True)

    async def whole_prompt(self, hit: Hit) -> str:
        """The index holds only the ends of a long prompt."""
        return (await (await self._repository.history(hit.session)).entry(hit.seq)).text
