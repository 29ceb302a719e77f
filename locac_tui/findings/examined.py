"""Finds out whether an audit has looked at the target at all."""

from locac_tui.domain.facts import Read
from locac_tui.store.journal import Journal
from locac_tui.workspace.target import Target


async def has_examined(journal: Journal, target: Target) -> bool:
    """Whether any line of the target was read or cited. `.git` and skipped folders do not count."""

    def is_code(path: str) -> bool:
        return not any(target.skips(part) or part.lower() == ".git" for part in path.split("/"))

    def shows_code(read: Read) -> bool:
        return read.end_line >= max(read.start_line, 1) and is_code(read.path)

    state, history = journal.state, journal.history
    cited = [each.citation for each in state.findings.values()]
    cited += [each.citation for evidence in state.evidence.values() for each in evidence if each.citation]
    if any(each.checked and not each.agent_written and is_code(each.path) for each in cited):
        return True
    # The last read nearly always settles it, which keeps this flat in a long session.
    last = await history.last_fact(Read)
    return last is not None and (
        shows_code(last[1]) or any(shows_code(read) for _, read in await history.facts(Read))
    )
