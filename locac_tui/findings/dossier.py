"""All that the logs say of one flaw, and what the target says today of the code that it cites."""

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from locac_tui.core.ancestry import Ancestry
from locac_tui.core.facts import (
    Anchor,
    Citation,
    Evidence,
    Finding,
    FlawEdit,
    FlawVerdict,
    Search,
    Verdict,
    Withdrawal,
)
from locac_tui.core.flaw import Decided, Sighting
from locac_tui.core.opinions import Voice, voice_of


class Cited(NamedTuple):
    """Lines as they were recorded, with what helps to find them again."""

    citation: Citation
    anchor: Anchor | None

    @classmethod
    def of(cls, finding: Finding) -> "Cited":
        return cls(finding.citation, finding.site.anchor if finding.site else None)

    @classmethod
    def by(cls, fact: Finding | Evidence | FlawEdit) -> "Cited | None":
        if fact.citation is None:
            return None
        return cls(fact.citation, fact.site.anchor if fact.site else None)


class KeptSearch(NamedTuple):
    """A search that a model gave as evidence against a flaw."""

    order: int
    time: str
    search: Search
    rests_on: tuple[Anchor, ...]
    path: str  # of the flaw


class Today(Struct, frozen=True):
    """What the target says now of the code that some flaws cite and rest on."""

    places: Mapping[Cited, Citation | None]  # None where the lines are gone
    broken: Container[Anchor]
    # The findings whose code is not here, and that were made at a commit outside today's branch.
    foreign: Container[Finding] = frozenset()
    # By the order of the evidence, code that its search did not match then. Each of these is in `broken`.
    new_matches: Mapping[int, Anchor] = {}


class Dossier(Struct, frozen=True):
    number: int
    sightings: Sequence[Sighting]
    decisions: Sequence[Decided]
    ancestry: Ancestry
    # By a finding's key and the id of a decision in the triage file that it is said to repeat.
    filed_originals: Mapping[tuple[int, str], Sequence[Decided]] = {}

    def facts(self) -> Iterator[Finding | Evidence | Verdict | FlawEdit]:
        """Those that may cite code or rest on it."""
        for sighting in self.sightings:
            for remark in sighting.remarks:
                if not isinstance(remark.fact, Withdrawal):
                    yield remark.fact
        for decided in chain(self.decisions, *self.filed_originals.values()):
            if isinstance(decided.fact, FlawVerdict):
                yield decided.fact.verdict
            elif isinstance(decided.fact, FlawEdit):
                yield decided.fact

    def searches(self) -> Iterator[KeptSearch]:
        """Those that are stored, and that a refutation or a lower severity may rest on."""
        for sighting in self.sightings:
            for remark in sighting.remarks:
                fact = remark.fact
                if not (isinstance(fact, Evidence) and fact.search and fact.rests_on and remark.time):
                    continue
                if not fact.search.outside and voice_of(fact) > Voice.FILE:
                    path = sighting.latest.citation.path
                    yield KeptSearch(remark.order, remark.time, fact.search, fact.rests_on, path)

    def originals(self) -> set[int]:
        """The flaws of which it is said to be a duplicate."""
        return {each.original for sighting in self.sightings for each in sighting.remarks if each.original}
