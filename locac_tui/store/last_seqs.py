"""Where something last happened in a history, without reading its facts."""

from locac_tui.core.facts import Fact
from locac_tui.core.session import START
from locac_tui.store.history import History, within
from locac_tui.store.rows import IS_REFUSED, dump

# A subquery for each stretch and kind goes straight to the end of the index, whatever the stretch's length.
_LAST_OF_KINDS = (
    "SELECT max((SELECT max(seq) FROM facts WHERE session = json_extract(r.value, '$[0]') AND kind = k.value "
    "AND seq BETWEEN json_extract(r.value, '$[1]') AND json_extract(r.value, '$[2]'))) "
    "FROM json_each(?) r CROSS JOIN json_each(?) k"
)
_LAST_REFUSAL = "SELECT max(e.seq) " + within("facts", f"AND e.kind = 'lead' AND {IS_REFUSED.format('e')}")


async def last_seq_with(history: History, *kinds: type[Fact]) -> int:
    """The seq of the latest entry that has a fact of one of these kinds, or START."""
    [(seq,)] = await history.read(_LAST_OF_KINDS, (history.ranges(), dump([kind.kind for kind in kinds])))
    return START if seq is None else int(seq)


async def last_refusal_seq(history: History) -> int:
    """The seq of the latest entry in which locac refused a finding, or START."""
    [(seq,)] = await history.read(_LAST_REFUSAL, (history.ranges(),))
    return START if seq is None else int(seq)
