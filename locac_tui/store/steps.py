"""A history as a list of steps to choose from, without reading the entries themselves."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from locac_tui.core.log import Kind
from locac_tui.core.steps import CallRow, StepRow
from locac_tui.core.text import valid_unicode
from locac_tui.store.history import History, within
from locac_tui.store.rows import load

_NO_BRIEFING = "(e.kind != 'note' OR json_extract(e.meta, '$.topic') IS NOT 'briefing')"


async def branchable_steps(
    history: History, query: str = "", *, prompts_only: bool = False, also: Sequence[int] = ()
) -> list[int]:
    """The last seq of each step, oldest first, narrowed to those that hold each word of `query` or a seq of `also`."""
    kind = "AND e.kind = 'prompt'" if prompts_only else f"AND {_NO_BRIEFING}"
    balanced = await _seqs(history, f"{kind} AND e.waiting = 0")
    words = valid_unicode(query).replace("\0", " ").lower().split()[:16]
    if not words:
        return balanced
    patterns = ["*" + "".join(map(_either_case, word[:100])) + "*" for word in words]
    matches = await _seqs(history, kind + " AND e.seq || ' ' || e.gist GLOB ?" * len(words), patterns)
    # A match inside a round of calls selects the step that ends the round.
    places = {bisect_left(balanced, seq) for seq in [*matches, *([] if prompts_only else also)]}
    return [balanced[place] for place in sorted(places) if place < len(balanced)]


async def step_rows(history: History, seqs: Sequence[int]) -> dict[int, StepRow]:
    """For each of `seqs`, its step up to there."""
    if not seqs:
        return {}
    wanted = within("entries", f"AND e.seq IN ({', '.join(map(str, seqs))})")
    about = ", ".join(f"'$.{name}'" for name in ("tool", "call", "summary", "finding", "flaw", "outcome"))
    # A fork never splits a round, so a result's reply is in the same session.
    query = f"""SELECT e.seq, part.seq, part.kind, part.gist, json_extract(part.meta, {about}),
        coalesce(json_extract(part.meta, '$.topic'), '') {wanted}
        CROSS JOIN entries part ON part.session = e.session AND part.seq <= e.seq AND part.seq >= (
            CASE e.kind WHEN 'result' THEN
                (SELECT max(seq) FROM entries WHERE session = e.session AND kind = 'reply' AND seq < e.seq)
            ELSE e.seq END)"""
    rows = sorted(map(tuple, await history.read(query, (history.ranges(min(seqs), max(seqs) + 1),))))
    steps = {}
    for last, parts in groupby(rows, itemgetter(0)):
        (_, first, kind, gist, _, topic), *results = parts
        calls = [_call_row(seq, load(meta)) for _, seq, _, _, meta, _ in results]
        steps[last] = StepRow(first, kind, gist, calls, topic)
    return steps


def _call_row(seq: int, meta: list[str | None]) -> CallRow:
    tool, call, summary, finding, flaw, outcome = (value or "" for value in meta)
    return CallRow(seq, tool, call or "tool result", summary, flaw or finding, outcome not in ("", "ok"))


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
