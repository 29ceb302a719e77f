"""Where a project stands: the answer to an empty query."""

from locac_tui.domain.facts import Plan
from locac_tui.domain.search import Document, Hit
from locac_tui.domain.session import Session
from locac_tui.store.repository import Repository
from locac_tui.store.search import Scope, newest

_SESSIONS = 5
_EACH = 4


async def recent_state(repository: Repository) -> list[Hit]:
    """Last requests, unfinished plan steps, open findings, changed files, and how runs ended."""
    steps: list[Hit] = []
    findings: list[Hit] = []
    seen: set[str] = set()  # newest session first, so what it finished stays finished
    for session in await repository.sessions(_SESSIONS, challenges=False):
        line = await repository.line(session.id)
        if planned := await line.last_fact(Plan):
            seq, plan = planned
            time = (await line.entry(seq)).created_at
            for step in plan.open_steps:
                if step.text not in seen:
                    document = Document("plans", f"[{step.status}] {step.text}", f"step {step.text}")
                    steps.append(_hit(session, seq, time, document))
            seen.update(step.text for step in plan.steps)
        for case in (await line.state()).cases():
            finding = case.finding
            if finding.fingerprint not in seen and case.status != "refuted" and len(findings) < _EACH * 2:
                text = f"Finding {finding.label} ({finding.severity}, {case.status}) {finding.citation.place}"
                time = (await line.entry(case.seq)).created_at
                findings.append(
                    _hit(session, case.seq, time, Document("answers", f"{text}: {finding.title}"))
                )
            seen.add(finding.fingerprint)
    database = repository.database
    return [
        *await newest(database, Scope("requests"), _EACH),
        *steps[: _EACH * 2],
        *findings,
        *await newest(database, Scope("files"), _EACH * 2),
        *await newest(database, Scope("status"), _EACH),
    ]


def _hit(session: Session, seq: int, time: str, document: Document) -> Hit:
    return Hit(session.id, session.title, seq, time, document)
