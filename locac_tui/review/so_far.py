"""What a scan's workers have done, whether the scan has ended, was killed or is still running."""

from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.facts import Fact, Read, ScanOutcome
from locac_tui.resources import Resources
from locac_tui.review.reviewers import reviewers_of
from locac_tui.review.session_flaws import flaws_of_session
from locac_tui.store.journal import Journal


class SoFar(NamedTuple):
    """A report adds it to what the session holds. None of it is stored."""

    facts: list[Fact]
    reads: list[Read]


async def scan_so_far(resources: Resources, journal: Journal) -> SoFar:
    reviewers = await reviewers_of(resources, journal)
    if reviewers is None:
        return SoFar([], [])
    ending = journal.state.scan or ScanOutcome()
    agreements = reviewers.agreements(await flaws_of_session(resources, journal))
    outcome = replace(ending, agreements=agreements, notes=reviewers.notes)
    receipts = reviewers.receipts
    return SoFar([outcome, *receipts], [fact for fact in receipts if isinstance(fact, Read)])
