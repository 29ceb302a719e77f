"""Finds out whether an audit has looked at the target at all."""

from collections.abc import Callable

from locac_tui.core.facts import Change, Evidence, Finding, Read
from locac_tui.coverage.scope import Scope
from locac_tui.store.briefs import briefs_of
from locac_tui.store.history import History
from locac_tui.store.journal import Journal
from locac_tui.target.target import Target


async def has_examined(journal: Journal, target: Target, start: int = 0) -> bool:
    """Whether any line was read or cited from the seq `start` on.

    Lines in `.git`, skipped folders and the agent's own files do not count. A skipped folder that the scope names is
    code like any other.
    """
    history = journal.history
    scope = Scope((await briefs_of(journal.repository)).scope)
    named = {name for each in scope.wanted for name in each.glob.names}

    def is_passed_over(name: str) -> bool:
        return name.lower() == ".git" or (target.skips(name) and name not in named)

    def is_code(path: str) -> bool:
        return not any(is_passed_over(name) for name in path.split("/"))

    return await _has_cited(history, start, is_code) or await _has_read(history, start, is_code)


async def _has_cited(history: History, start: int, is_code: Callable[[str], bool]) -> bool:
    # A person's finding, as from a triage file, does not show that the model has looked.
    citations = [each.citation for _, each in await history.facts(Finding, start) if each.author != "auditor"]
    citations += [each.citation for _, each in await history.facts(Evidence, start) if each.citation]
    for cited in citations:
        if cited.checked and not cited.agent_written and not cited.outside and is_code(cited.path):
            return True
    return False


async def _has_read(history: History, start: int, is_code: Callable[[str], bool]) -> bool:
    last = await history.last_fact(Read)
    if last is None or last[0] < start:
        return False
    written_at = {path: seq for seq, change in reversed(await history.facts(Change)) for path in change.paths}

    def shows_original_code(seq: int, read: Read) -> bool:
        if read.path in written_at and written_at[read.path] <= seq:
            return False
        return read.end_line >= max(read.start_line, 1) and is_code(read.path)

    # The last read nearly always settles it, which spares a long session the reading of them all.
    if shows_original_code(*last):
        return True
    return any(shows_original_code(seq, read) for seq, read in await history.facts(Read, start))
