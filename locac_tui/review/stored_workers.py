"""How a scan's workers stand, and what they said as they ended."""

from collections.abc import Iterable

from msgspec.structs import replace

from locac_tui.core.facts import ClosingNote, ScanStart
from locac_tui.review.board import Worker, status_of
from locac_tui.review.source import KINDS
from locac_tui.store import scans as stored
from locac_tui.store.repository import Repository


async def stored_workers(repository: Repository, start: ScanStart) -> dict[str, Worker]:
    read = repository.database.read
    kind = KINDS[start.source]
    finished = await stored.finished_among(read, start.workers)
    findings = await stored.finding_counts(read, start.workers)
    workers = {}
    for overview in await repository.overviews(only=start.workers):
        id = overview.session.id
        worker = Worker(id, findings=findings.get(id, 0), spend=overview.spend)
        if done := finished.get(id):
            status, reason = status_of(kind, None, done.covered)
            worker = replace(worker, covered=done.covered.lines, ended_at=done.time)
        else:
            status, reason = status_of(kind, await repository.last_run(await repository.history(id)), None)
        workers[id] = replace(worker, status=status, reason=reason)
    return workers


def closing_notes(finished: Iterable[stored.Finished]) -> tuple[ClosingNote, ...]:
    """Those of the workers that did not review their part come first."""
    ordered = sorted(finished, key=lambda each: (bool(each.covered.reviewed), each.covered.part))
    return tuple(ClosingNote(id, covered.part, covered.note) for id, _, covered in ordered if covered.note)
