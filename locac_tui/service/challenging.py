"""A second opinion on a finding, from a child session that has seen only the claim."""

import asyncio

from msgspec.structs import replace

from locac_tui.domain import log
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Fact, Finding
from locac_tui.domain.prompts import CHALLENGE
from locac_tui.domain.session import Run, SessionInfo
from locac_tui.domain.state import Case
from locac_tui.domain.text import fence, one_line
from locac_tui.domain.updates import Changed, Notice, ToolStarted, Update
from locac_tui.findings.descriptions import cited, places_of, trail
from locac_tui.findings.findings import named
from locac_tui.service.session import Session
from locac_tui.store.journal import Journal
from locac_tui.store.repository import new_id
from locac_tui.tools.tool import Permissions


async def challenge(live: Session, label: str = "") -> None:
    """One finding, or each that stands and has had no second opinion. It ends with the first one cut short."""
    state = live.journal.state
    if label:
        if not isinstance(subject := await named(live.journal, label), Finding):
            raise LocacError(f"{subject.label} is a lead. Only a finding can be challenged.")
        labels = [subject.label]
    else:
        standing = [case for case in state.cases() if case.status != "refuted"]
        labels = [case.finding.label for case in standing if not _has_second_opinion(case)]
        if not labels:
            raise LocacError(
                "Each finding has had a second opinion." if standing else "There is no finding to challenge."
            )

    async def job() -> None:
        lock = live.target_lock()
        try:
            await live.keep_restores_out(lock)
            for each in labels:
                if live.stopper.requested or (await _challenge(live, state.case(each))).status != "finished":
                    break
        finally:
            lock.release()
            live.progress("")

    await live.work(job)


def _has_second_opinion(case: Case) -> bool:
    return any(verdict.author == "challenge" and not verdict.imported for verdict in case.verdicts)


async def _challenge(live: Session, case: Case) -> Run:
    parent, label = live.session, case.finding.label
    title = f"challenge of {label}: {one_line(case.finding.title, 60)}"
    session = SessionInfo(new_id(), title, parent.model, parent.target, parent=parent.id, kind="challenge")
    child = Journal(live.project.repository, session)
    agent = live.agent(child, Permissions("read-only"))

    def relay(update: Update) -> None:
        if isinstance(update, ToolStarted):
            live.progress(f"challenging {label}: {update.call.line}")
        elif isinstance(update, Notice | Changed):
            live.meter.used = agent.meter.used
            live.journal.emit(update)

    child.listener = relay
    live.progress(f"challenging {label}")
    try:
        await child.append(await _claim(live, case))
        await child.record("run_start", model=parent.model, mode="read-only")
        run = await agent.run()
        await child.record("run_end", status=run.status, reason=run.reason)
    finally:
        child.release()
    live.meter.used = agent.meter.used
    await live.journal.append(_outcome(child, label, run))
    await live.journal.count_spend()
    return run


async def _claim(live: Session, case: Case) -> log.Entry:
    finding = replace(case.finding, origin="")
    places = await asyncio.to_thread(places_of, live.project.bench.target, [case])
    head = f"{finding.label} ({finding.severity} {finding.cwe}): {finding.title}"
    claim = "\n\n".join([head, finding.description, *(cited(citation, places) for citation in places)])
    text = f"{CHALLENGE.format(label=finding.label)}\n\n{fence('claim', claim)}"
    return log.note(
        "challenge", f"Try to refute {finding.label}: {finding.title}", text, [finding], open=True
    )


def _outcome(child: Journal, label: str, run: Run) -> log.Entry:
    evidence = child.state.evidence.get(label, [])
    verdicts = child.state.verdicts.get(label, [])[-1:] if run.status == "finished" else []
    if verdicts:
        said = f"Challenge of {label}: {verdicts[0].ruling}"
        headline = f"{said}. {verdicts[0].reason}"
    else:
        said = f"Challenge of {label} gave no verdict"
        headline = f"{said}: {run.status}. {run.reason}" if run.reason else said
    record = fence("challenge", "\n\n".join(trail(evidence, verdicts, {})))
    text = f"{said}. It was a second opinion, formed afresh.\n{record}"
    facts: list[Fact] = [*evidence, *verdicts]
    return log.note("challenge", headline, text, facts, warning=not verdicts)
