"""A history as a list of steps to choose from, without reading the entries themselves."""

from bisect import bisect_left
from collections.abc import Sequence

from locac_tui.domain.log import Kind
from locac_tui.domain.session import StepRow
from locac_tui.domain.text import valid_unicode
from locac_tui.store.history import History, within
from locac_tui.store.rows import load


async def branchable_steps(history: History, query: str = "", *, prompts_only: bool = False) -> list[int]:
    """The seqs at which no tool call waits, oldest first, narrowed to those that hold each word of `query`."""
    kind = "AND e.kind = 'prompt'" if prompts_only else ""
    balanced = await _seqs(history, kind or "AND e.waiting = 0")
    words = valid_unicode(query).replace("\0", " ").lower().split()[:16]
    if not words:
        return balanced
    patterns = ["*" + "".join(map(_either_case, word[:100])) + "*" for word in words]
    matches = await _seqs(history, kind + " AND e.seq || ' ' || e.gist GLOB ?" * len(words), patterns)
    # A match inside a round of calls selects the step that ends the round.
    places = dict.fromkeys(bisect_left(balanced, seq) for seq in matches)
    return [balanced[place] for place in places if place < len(balanced)]


async def step_rows(history: History, seqs: Sequence[int]) -> list[StepRow]:
    """The rows for `seqs`, oldest first."""
    if not seqs:
        return []
    wanted = within("entries", f"AND e.seq IN ({', '.join(map(str, seqs))})")
    # A fork never splits a round, so a result's reply is in the same session.
    query = f"""SELECT e.seq, e.kind, e.gist, coalesce(reply.waiting, 0), coalesce(reply.gist, '') {wanted}
        LEFT JOIN entries reply ON e.kind = 'result' AND reply.session = e.session AND reply.seq = (
            SELECT max(seq) FROM entries WHERE session = e.session AND kind = 'reply' AND seq < e.seq)
        ORDER BY e.seq"""
    return [StepRow(*row) for row in await history.read(query, (history.ranges(min(seqs), max(seqs) + 1),))]


async def count_kind(history: History, kind: Kind, start: int) -> int:
    query = f"SELECT count(*) {within('entries', 'AND e.kind = ?')}"
    [(count,)] = await history.read(query, (history.ranges(start), kind))
    return int(count)


async def lost_steps(history: History) -> list[int]:
    """The entries that stand in for ones that an imported file lacked."""
    return await _seqs(history, "AND json_extract(e.meta, '$.lost')")


async def _seqs(history: History, condition: str, parameters: Sequence[str] = ()) -> list[int]:
    # One JSON array crosses into Python far faster than 100,000 rows.
    query = f"SELECT json_group_array(e.seq) {within('entries', condition)}"
    [(seqs,)] = await history.read(query, (history.ranges(), *parameters))
    return sorted(load(seqs))


def _either_case(character: str) -> str:
    """GLOB, unlike LIKE, can be made to ignore the case of any letter."""
    upper = character.upper()
    if upper != character and len(upper) == 1:
        return f"[{character}{upper}]"
    return f"[{character}]" if character in "*?[" else character
