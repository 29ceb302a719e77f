"""A scan's board, from the store alone."""

from collections.abc import Mapping

from locac_tui.core.facts import ScanOutcome, ScanStart
from locac_tui.core.session import SessionInfo
from locac_tui.core.usage import Usage, cost
from locac_tui.resources import Resources
from locac_tui.review.board import Board, Phase, command_to_go_on, part_states
from locac_tui.review.source import KINDS
from locac_tui.review.stored_workers import stored_workers


async def stored_board(resources: Resources, session: SessionInfo) -> Board | None:
    """That of the latest scan in the session's history, if it has one."""
    repository = resources.repository
    history = await repository.history(session.id)
    if not (found := await history.last_fact(ScanStart)):
        return None
    seq, start = found
    workers = await stored_workers(repository, start)
    run = await repository.last_run(history)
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
        command=command_to_go_on(KINDS[start.source], start.focus),
        kind=KINDS[start.source],
    )


def budgeted(spend: Mapping[str, Usage]) -> int:
    return sum(usage.budgeted for usage in spend.values())
