"""How a scan's workers stand, and what they said as they ended."""

from collections.abc import Iterable

from locac_tui.domain.board import Worker, status_of
from locac_tui.domain.facts import ClosingNote, ScanStart
from locac_tui.store import scans as stored
from locac_tui.store.repository import Repository


async def stored_workers(repository: Repository, start: ScanStart) -> dict[str, Worker]:
    ids = [id for part in start.parts for id in part.workers]
    finished, workers = await stored.finished_among(repository.database.read, ids), {}
    for each in await repository.overviews(only=ids):
        id = each.session.id
        _, time, covered = finished.get(id, (id, "", None))
        run = None if covered else await repository.last_run(await repository.history(id))
        status, reason = status_of(run, covered)
        lines = covered.lines if covered else 0
        workers[id] = Worker(id, status, reason, sum(each.findings.values()), each.spend, lines, time)
    return workers


def closing_notes(finished: Iterable[stored.Finished]) -> tuple[ClosingNote, ...]:
    """Those of the workers that did not review their part come first."""
    ordered = sorted(finished, key=lambda each: (bool(each.covered.reviewed), each.covered.part))
    return tuple(ClosingNote(id, covered.part, covered.note) for id, _, covered in ordered if covered.note)
