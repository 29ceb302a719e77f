"""What the workers have done in a scan that has no digest, since it was killed or is still running."""

from typing import NamedTuple

from locac_tui.domain.board import part_states
from locac_tui.domain.facts import Fact, Read, ScanOutcome, ScanStart
from locac_tui.domain.scan import NOT_ENDED
from locac_tui.service.resources import Resources
from locac_tui.store import scans as stored
from locac_tui.store.journal import Journal
from locac_tui.store.workers import closing_notes, stored_workers


class SoFar(NamedTuple):
    """A report adds it to what the session holds. None of it is stored."""

    facts: list[Fact]
    reads: list[Read]


async def scan_so_far(resources: Resources, journal: Journal) -> SoFar:
    history, read = journal.history, resources.repository.database.read
    found = await history.last_fact(ScanStart)
    if not found or await history.facts(ScanOutcome, found[0] + 1):
        return SoFar([], [])
    start = found[1]
    own = {id for part in start.parts for id in part.workers}
    facts: list[Fact] = []
    finished = [*(await stored.finished_among(read, own)).values()]
    parts = part_states(start, await stored_workers(resources.repository, start))
    gaps = (*NOT_ENDED.gaps, *filter(None, (part.gap for part in parts)))
    facts.append(ScanOutcome(gaps=gaps, notes=closing_notes(finished)))
    if start.of_change:
        facts += [span.shown for each in finished for span in each.covered.spans]
        return SoFar(facts, [lines for each in finished for lines in each.covered.reads])
    finished += await stored.finished_under(read, start.terms, start.since)
    return SoFar(facts, [span.read for each in finished for span in each.covered.spans])
