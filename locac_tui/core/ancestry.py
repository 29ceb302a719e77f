"""Which session has seen what another wrote."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from locac_tui.core.flaw import Remark


class ForkPoint(NamedTuple):
    parent: str | None
    boundary: int


Ancestry = Mapping[str, ForkPoint]  # by session
_ROOT = ForkPoint(None, -1)


def has_seen(ancestry: Ancestry, session: str, remark: Remark) -> bool:
    """Whether a remark is in a session's history."""
    while session != remark.session:
        parent, boundary = ancestry.get(session, _ROOT)
        if parent is None or boundary < remark.seq:
            return False
        session = parent
    return True


def last_of_each_branch(ancestry: Ancestry, remarks: Iterable[Remark]) -> list[Remark]:
    """Of remarks in their order, those that no later one has seen and so replaced."""
    last = list({remark.session: remark for remark in remarks}.values())

    def is_replaced(remark: Remark) -> bool:
        later = (each for each in last if each.order > remark.order)
        return any(has_seen(ancestry, each.session, remark) for each in later)

    return [remark for remark in last if not is_replaced(remark)]
