"""The workers that check the suspicions which no part has taken. Each is given many at once."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from locac_tui.core import log, prompts
from locac_tui.core.facts import Lead
from locac_tui.core.log import Entry
from locac_tui.core.profiles import WORKER
from locac_tui.core.session import Run, SessionInfo
from locac_tui.core.text import plural
from locac_tui.core.updates import Notice
from locac_tui.core.usage import Budget
from locac_tui.review.openings import MAX_SUSPICIONS, suspicions_section
from locac_tui.review.suspicions import copies_for
from locac_tui.scans.sessions import Sessions
from locac_tui.scans.unjudged import ask_for_verdicts
from locac_tui.sessions.runner import Runner
from locac_tui.sessions.session import Session, runner_of
from locac_tui.store.repository import new_id


class FollowUp:
    """Whatever it leaves stays open, and makes nothing incomplete."""

    def __init__(self, scan: Runner, sessions: Sessions, budget: Budget, focus: str) -> None:
        self._scan = scan
        self._sessions = sessions
        self._budget = budget
        self._focus = focus
        self._running: list[Session] = []
        self._halted = ""

    async def run(self, suspicions: Sequence[Lead], jobs: int) -> None:
        # Those of one file stay together, so that it is read once.
        ordered = sorted(suspicions, key=lambda lead: (lead.path, lead.start_line))
        batches = (ordered[at : at + MAX_SUSPICIONS] for at in range(0, len(ordered), MAX_SUSPICIONS))

        async def take_turns() -> None:
            for batch in batches:
                if self._halted or self._budget.is_spent:
                    return
                await self._check(copies_for([], batch))

        self._scan.progress(f"following up {plural(len(ordered), 'suspicion')}")
        outcomes = await asyncio.gather(*(take_turns() for _ in range(jobs)), return_exceptions=True)
        self._scan.progress("")
        for outcome in outcomes:
            if outcome:
                raise outcome

    def halt(self, reason: str) -> None:
        self._halted = self._halted or reason
        for session in self._running:
            session.stop(self._halted)

    async def _check(self, leads: list[Lead]) -> None:
        scan = self._scan.journal.info
        title = f"follow-up of {plural(len(leads), 'suspicion')}"
        info = SessionInfo(new_id(), title, scan.model, scan.target, parent=scan.id, kind=WORKER.kind)
        session = self._sessions.new(info)
        runner_of(session).effort = self._scan.effort
        self._running.append(session)
        try:
            await runner_of(session).begin(lambda: self._conduct(session, leads), *self._opening(leads))
            await self._sessions.leave(
                session
            )  # It runs on behind the screen, where the auditor can open it.
            await session.wait()
        finally:
            self._running.remove(session)
            await self._sessions.leave(session)

    def _opening(self, leads: list[Lead]) -> list[Entry]:
        headline = f"The worker is given {plural(len(leads), 'suspicion')}"
        text = f"{suspicions_section(leads)}\n\n{prompts.FOLLOW_UP_TASK}"
        request = log.prompt(prompts.follow_up_request(self._focus), command=True)
        return [request, log.note("leads", headline, text, leads)]

    async def _conduct(self, session: Session, leads: list[Lead]) -> Run:
        runner = runner_of(session)
        if self._halted:
            session.stop(self._halted)
        run, _ = await runner.converse(self._budget)
        if run.status == "finished" and await ask_for_verdicts(runner.journal, leads):
            run, _ = await runner.converse(self._budget)

        if run.status == "finished":
            state = runner.journal.state
            if left := [replace(each, reminded=True) for each in leads if not state.verdict_on(each.label)]:
                headline = f"{plural(len(left), 'suspicion')} got no verdict, and no worker is asked again"
                await runner.journal.append(log.note("leads", headline, facts=left))
        elif not self._halted:
            said = f"A follow-up did not finish ({run.status}), so its suspicions stay open. {run.reason}"
            self._scan.journal.emit(Notice(said, "warning"))
            if run.status == "failed":
                self._halted = "another follow-up failed"  # Those that run may end, but no more begin.
        return run
