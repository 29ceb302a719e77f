"""Finds out whether an audit has looked at the target at all."""

from locac_tui.domain.facts import Change, Read
from locac_tui.store.briefs import briefs_of
from locac_tui.store.journal import Journal
from locac_tui.workspace.scope import Scope
from locac_tui.workspace.target import Target


async def has_examined(journal: Journal, target: Target) -> bool:
    """Whether any line was read or cited, other than in `.git`, skipped folders and the agent's own files.

    A skipped folder that the scope names is code like any other.
    """

    named = {
        name for each in Scope((await briefs_of(journal.repository)).scope).wanted for name in each.glob.names
    }

    def is_code(path: str) -> bool:
        return not any(
            (target.skips(part) and part not in named) or part.lower() == ".git" for part in path.split("/")
        )

    def shows_code(read: Read) -> bool:
        return read.end_line >= max(read.start_line, 1) and is_code(read.path)

    state, history = journal.state, journal.history
    cited = [each.citation for each in state.findings.values()]
    cited += [each.citation for evidence in state.evidence.values() for each in evidence if each.citation]
    if any(
        each.checked and not (each.agent_written or each.outside) and is_code(each.path) for each in cited
    ):
        return True
    written_at = {path: seq for seq, change in reversed(await history.facts(Change)) for path in change.paths}

    def is_original(seq: int, read: Read) -> bool:
        return shows_code(read) and seq < written_at.get(read.path, seq + 1)

    # The last read nearly always settles it, which spares a long session the reading of them all.
    last = await history.last_fact(Read)
    return last is not None and (
        is_original(*last) or any(is_original(*each) for each in await history.facts(Read))
    )
