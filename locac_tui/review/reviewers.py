"""The workers behind a session's latest scan, and how far they agree. It is derived from the logs alone."""

from collections import defaultdict
from collections.abc import Iterable

from locac_tui.core.facts import Agreement, ClosingNote, Fact, ScanStart, Span, Verdict
from locac_tui.core.flaw import Flaw, Sighting
from locac_tui.core.log import Entry
from locac_tui.resources import Resources
from locac_tui.review.source import Source
from locac_tui.review.sources import stored_source
from locac_tui.review.stored_workers import closing_notes
from locac_tui.store import scans as stored
from locac_tui.store.history import History
from locac_tui.store.journal import Journal


class Reviewers:
    """A scan's own workers, and the earlier ones on whose reviews it relied. `finished` come oldest first."""

    def __init__(self, source: Source, start: ScanStart, finished: list[stored.Finished]) -> None:
        self._source = source
        given = [
            (each.worker, span) for each in finished for span in each.covered.spans if source.includes(span)
        ]
        # A file counts as the scan planned it or, if a worker was given another version since, as that one.
        own = set(start.workers)
        versions = {span.path: span.version for _, span in given}
        versions |= {span.path: span.version for part in start.parts for span in part.spans}
        versions |= {span.path: span.version for worker, span in given if worker in own}

        self._spans = defaultdict[str, list[tuple[str, Span]]](list)
        # Each is a worker, and a file that changed after it was given it.
        self._outdated: set[tuple[str, str]] = set()
        self._workers = own
        for worker, span in given:
            if span.version == versions[span.path]:
                self._spans[span.path].append((worker, span))
                self._workers.add(worker)
            else:
                self._outdated.add((worker, span.path))
        self.finished = [each for each in finished if each.worker in self._workers]

    @property
    def notes(self) -> tuple[ClosingNote, ...]:
        return closing_notes(self.finished)

    @property
    def receipts(self) -> list[Fact]:
        return self._source.receipts([each.covered for each in self.finished])

    def agreements(self, flaws: Iterable[Flaw]) -> dict[str, Agreement]:
        """By the id of each flaw."""
        return {flaw.id: self.agreement_on(flaw) for flaw in flaws}

    def agreement_on(self, flaw: Flaw) -> Agreement:
        """Of the workers that were given these lines as they are, or that found the flaw from another part."""
        cited = flaw.finding.citation
        given = self._spans.get(cited.path, ())
        readers = {
            worker for worker, span in given if span.whole or span.first <= cited.start_line <= span.last
        }
        sightings = [
            each
            for each in flaw.found_by
            if each.session in self._workers and (each.session, cited.path) not in self._outdated
        ]
        recorders = {each.session for each in sightings}
        finders = {each.session for each in sightings if not _is_withdrawn(each)}
        return Agreement(len(finders), len(readers | recorders), len(recorders - finders))


async def reviewers_of(resources: Resources, journal: Journal) -> Reviewers | None:
    """Those of the session's latest scan. It is None if the session has given nothing to workers."""
    found = await journal.history.last_fact(ScanStart)
    if found is None:
        return None
    seq, start = found
    source = stored_source(resources, start, journal.state)
    if source is None:
        return None
    return await reviewers_behind(journal.history, source, start, await journal.history.entry(seq))


async def reviewers_behind(history: History, source: Source, start: ScanStart, began: Entry) -> Reviewers:
    """`began` is the entry that holds `start`."""
    own = set(start.workers)
    finished = await stored.finished_for(history.read, start, imported=bool(began.imported))
    before = [each for each in finished if each.worker in own or each.time <= began.created_at]
    return Reviewers(source, start, before)


def _is_withdrawn(sighting: Sighting) -> bool:
    """Whether the worker's own last word refutes it. What a challenge, a fork or the auditor says is not its word."""
    own = [
        fact.ruling
        for each in sighting.remarks
        if each.session == sighting.session
        and isinstance(fact := each.fact, Verdict)
        and fact.author == "model"
    ]
    return own[-1:] == ["refuted"]
