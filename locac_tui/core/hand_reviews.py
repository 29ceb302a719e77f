"""Which files the auditor has marked as reviewed by hand."""

from collections.abc import Iterable
from typing import Literal

from locac_tui.core.facts import Fact, HandReview

# `imported` is a mark that only an imported file vouches for. `lapsed` is of an earlier content.
ByHand = Literal["", "reviewed", "imported", "lapsed"]
BY_HAND: dict[ByHand, str] = {
    "reviewed": "reviewed by hand",
    "imported": "reviewed by hand, says an imported file",
    "lapsed": "reviewed by hand before it changed",
}


def standing_reviews(facts: Iterable[Fact]) -> list[HandReview]:
    """The marks that were not taken back. `facts` come oldest first. An imported file takes back only its own."""
    standing: dict[tuple[str, str, bool], HandReview] = {}
    for fact in facts:
        if not isinstance(fact, HandReview):
            continue
        if fact.taken_back:
            for imported in {True, fact.imported}:
                standing.pop((fact.path, fact.version, imported), None)
        else:
            standing[fact.path, fact.version, fact.imported] = fact
    return list(standing.values())


def by_hand(reviews: Iterable[HandReview], version: str) -> ByHand:
    """What a file's standing marks say of it, now that its content has this version."""
    found = {(each.version == version, each.imported) for each in reviews}
    if (True, False) in found:
        return "reviewed"
    return "imported" if (True, True) in found else "lapsed" if (False, False) in found else ""
