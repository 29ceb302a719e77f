"""Has locac audit a release, as a user would: through the service, read-only, and in a store of its own."""

import asyncio
from contextlib import aclosing
from pathlib import Path
from uuid import uuid4

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.domain.facts import Read
from locac_tui.domain.session import Run
from locac_tui.domain.stopper import Stopped, Stopper
from locac_tui.domain.updates import Stored, Update
from locac_tui.evaluation.archives import Files
from locac_tui.evaluation.corpus import Span
from locac_tui.evaluation.releases import unpack
from locac_tui.evaluation.scoring import Audit, Report
from locac_tui.service.invocation import Invocation
from locac_tui.service.project import Project
from locac_tui.service.runner import Attempt
from locac_tui.service.session import Session

PROMPT = (
    "Audit this package for security flaws. Take it that its users may pass an outsider's input to it. "
    "Nobody is here to answer questions, so go on until you are done."
)
SPENT = "the budget is spent"


class Auditor:
    """All its audits share one budget."""

    def __init__(self, home: Path, settings: Settings, stopper: Stopper) -> None:
        self._home, self._settings, self._stopper = home, settings, stopper
        self.budget = settings.new_budget()
        self.ran_out = False

    async def audit(self, files: Files) -> Audit:
        # The model is told the path, so it says nothing of the case or of which release this is.
        target = self._home / "eval" / "targets" / uuid4().hex[:12]
        await asyncio.to_thread(unpack, files, target)
        reads: list[Span] = []

        def hear(update: Update) -> None:
            if isinstance(update, Stored):
                shown = (fact for fact in update.entry.facts if isinstance(fact, Read))
                reads.extend(Span(each.path, each.start_line, each.end_line) for each in shown)

        locations = Locations.find(str(target), home=self._home)
        async with aclosing(await Project.open(locations, self._settings)) as project:
            project.subscribe(hear)
            session = project.new_session("read-only")
            run = await self._run(session)
        self.ran_out |= run.status == "over budget"
        reason = SPENT if run.status == "over budget" else f"run {run.status}: {run.reason}"
        findings = [case.finding for case in session.state.cases() if case.counts]
        cost = session.cost
        return Audit(
            "" if run.status == "finished" else reason,
            run.status
            not in ("finished", "refused"),  # a refusal is the model's answer, and is not asked again
            [
                Report(c.path, c.start_line, c.end_line, f.cwe, f.title)
                for f in findings
                for c in [f.citation]
            ],
            reads,
            sum(usage.budgeted for usage in session.spend.values()),
            cost.amount if cost is not None and not cost.unpriced else None,
            Invocation(cwd=str(target)).resume_command(session.info.short_id),
        )

    async def _run(self, session: Session) -> Run:
        await session.send(PROMPT, attempt=Attempt(self.budget, None))
        try:
            await self._stopper.guard(session.wait())
        except Stopped:
            session.stop(self._stopper.reason)
        return await session.wait() or Run("failed")
