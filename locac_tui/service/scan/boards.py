"""A scan's board, from the store alone."""

from collections.abc import Mapping

from locac_tui.domain.board import Board, Phase, Worker, part_states, status_of
from locac_tui.domain.facts import ScanOutcome, ScanStart
from locac_tui.domain.session import SessionInfo
from locac_tui.domain.usage import Usage, cost
from locac_tui.service.resources import Resources
from locac_tui.store import scans as stored
from locac_tui.store.repository import Repository


async def stored_board(resources: Resources, session: SessionInfo) -> Board | None:
    """That of the latest scan in the session's history, if it has one."""
    repository = resources.repository
    history = await repository.history(session.id)
    if not (found := await history.last_fact(ScanStart)):
        return None
    seq, start = found
    workers, run = await stored_workers(repository, start), await repository.last_run(history)
    has_ended = bool(await history.facts(ScanOutcome, seq + 1)) or run is None or run.status != "running"
    parts = part_states(start, workers)
    is_reviewing = any(part.status in ("waiting", "running") for part in parts)
    phase: Phase = "ended" if has_ended else "reviewing" if is_reviewing else "challenging"
    spend = await repository.spend(session.id)
    return Board(
        session.id,
        phase,
        parts,
        start.lines,
        start.reviewed,
        cost(spend, resources.settings.prices),
        budgeted(spend),
        (await history.entry(seq)).created_at,
    )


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


def budgeted(spend: Mapping[str, Usage]) -> int:
    return sum(usage.budgeted for usage in spend.values())
