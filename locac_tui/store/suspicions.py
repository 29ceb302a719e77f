"""What the logs hold of suspicions. Nothing that was imported counts: a file can neither raise nor settle one."""

from typing import NamedTuple

from locac_tui.core.facts import Lead, Verdict
from locac_tui.store.history import History
from locac_tui.store.rows import EXISTS, RunQuery, fact_from, load

_OWN_FACTS = (
    "FROM sessions s CROSS JOIN facts f ON f.session = s.key AND f.kind = ? "
    "CROSS JOIN entries e ON e.session = s.key AND e.seq = f.seq LEFT JOIN sessions p ON p.key = s.parent "
    f"WHERE {EXISTS} AND json_extract(e.meta, '$.imported') IS NULL"
)


class Copy(NamedTuple):
    """A suspicion in one session's log."""

    session: str
    parent: str
    was_declined: bool  # The model refused that session's task.
    lead: Lead


class Said(NamedTuple):
    """One session's verdicts on one lead, oldest first."""

    session: str
    label: str
    verdicts: list[Verdict]


async def copies(run: RunQuery) -> list[Copy]:
    """Oldest first. A scanner's leads are many, so they are told apart without parsing."""
    query = (
        f"SELECT s.id, coalesce(p.id, ''), s.status, f.data {_OWN_FACTS} "
        """AND instr(f.data, '"came_from":"suspicion"') ORDER BY f.id"""
    )
    found = []
    for session, parent, status, data in await run(query, (Lead.kind,)):
        lead = fact_from(Lead.kind, load(data))
        assert isinstance(lead, Lead)
        found.append(Copy(session, parent, status == "refused", lead))
    return found


async def verdicts_on_leads(run: RunQuery) -> list[Said]:
    query = f"SELECT s.id, f.data {_OWN_FACTS} AND json_extract(f.data, '$.finding') GLOB 'L*' ORDER BY f.id"
    found: dict[tuple[str, str], Said] = {}
    for session, data in await run(query, (Verdict.kind,)):
        verdict = fact_from(Verdict.kind, load(data))
        assert isinstance(verdict, Verdict)
        found.setdefault((session, verdict.finding), Said(session, verdict.finding, [])).verdicts.append(
            verdict
        )
    return list(found.values())


async def inherited_origins(run: RunQuery, session: str) -> dict[str, str]:
    """By label, the origins of the leads in a fork's whole history. It is empty for any other session."""
    history = await History.of(run, session)
    if len(history.stretches) < 2:
        return {}
    return {lead.label: lead.origin for _, lead in await history.facts(Lead)}
