"""Reads the briefs in the project's own log."""

from locac_tui.core.brief import Briefs
from locac_tui.core.facts import ProjectBrief
from locac_tui.store.repository import Repository


async def briefs_of(repository: Repository) -> Briefs:
    facts = await repository.project_log.facts()
    return Briefs.of(each.fact for each in facts if isinstance(each.fact, ProjectBrief))
