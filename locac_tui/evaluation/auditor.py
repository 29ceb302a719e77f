"""Has locac audit a release, as a user would: through the service, read-only, and in a store of its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from uuid import uuid4

from msgspec.structs import asdict, replace

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.core.facts import Finding, Read
from locac_tui.core.session import Run
from locac_tui.core.stopper import Stopped, Stopper
from locac_tui.core.updates import Stored, Update
from locac_tui.core.usage import Budget, Usage
from locac_tui.evaluation.archives import Files
from locac_tui.evaluation.corpus import Span
from locac_tui.evaluation.releases import unpack
from locac_tui.evaluation.scoring import Audit, Report
from locac_tui.review.gaps import in_words
from locac_tui.review.plan import ScanOptions
from locac_tui.service.invocation import Invocation
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session

FOCUS = "This is a package, whose users may pass an outsider's input to it."
PROMPT = (
    f"Audit it for security flaws. {FOCUS} Nobody is here to answer questions, so go on until you are done."
)
SPENT = "the budget is spent"


class _SharedSettings(Settings, frozen=True, kw_only=True):
    budget: Budget

    def new_budget(self) -> Budget:
        return self.budget


class Auditor:
    """All its audits share one budget, and all its scans one pool of `scan.jobs` workers."""

    def __init__(self, home: Path, settings: Settings, scan: ScanOptions | None, stopper: Stopper) -> None:
        self.budget = settings.new_budget()
        self.ran_out = False
        self._home = home
        self._scan = scan
        self._stopper = stopper
        self._settings = _SharedSettings(**asdict(settings), budget=self.budget)
        self._pool = asyncio.Semaphore(scan.jobs if scan else 0)
        self._next_in_line = asyncio.Lock()

    async def audit(self, files: Files) -> Audit:
        self._stopper.check()
        if self._is_spent():
            return Audit(SPENT, can_be_redone=True)
        # The model is told the path, so it says nothing of the case or of which release this is.
        target = self._home / "eval" / "targets" / uuid4().hex[:12]
        await asyncio.to_thread(unpack, files, target)
        reads: dict[Span, None] = {}

        def hear(update: Update) -> None:
            for fact in update.entry.facts if isinstance(update, Stored) else ():
                if isinstance(fact, Read):
                    reads[Span(fact.path, fact.start_line, fact.end_line)] = None

        locations = Locations.find(str(target), home=self._home)
        async with aclosing(await Project.open(locations, self._settings)) as project:
            project.subscribe(hear)
            session = project.new_session("read-only")
            if self._scan:
                run = await self._run_scan(project, session, self._scan)
            else:
                await session.send(PROMPT)
                run = await self._end_of(session)
            caveat = in_words(await session.gaps()) if run.status == "finished" else ""
            flaws = await session.flaws()
        self.ran_out |= run.status == "over budget"
        cost = session.cost
        return Audit(
            SPENT if run.status == "over budget" else _why_unfinished(run),
            run.status not in ("finished", "refused"),  # a refusal is an answer, and is not asked for again
            [_report_of(flaw.finding) for flaw in flaws if flaw.counts],
            list(reads),
            sum(usage.budgeted for usage in session.spend.values()),
            cost.amount if cost is not None and not cost.unpriced else None,
            Invocation(cwd=str(target)).resume_command(session.info.short_id) if session.saved else "",
            caveat,
        )

    def _is_spent(self) -> bool:
        """A model that is told to hurry from its first step would only waste what is left."""
        self.ran_out |= (spent := self.budget.is_nearly_spent(self._settings.model, Usage()))
        return spent

    async def _run_scan(self, project: Project, session: Session, options: ScanOptions) -> Run:
        plan = await project.scans.plan(options, session)
        jobs = min(options.jobs, max(len(plan.parts), 1) * options.passes)
        async with self._workers(jobs):
            self._stopper.check()
            if self._is_spent():
                return Run("over budget")
            scan = await project.scans.start(replace(plan, options=replace(options, jobs=jobs)), session)
            run = await self._end_of(session)
        unreviewed = [gap for gap in await session.gaps() if gap.kind == "pieces"]
        if run.status == "finished" and unreviewed:
            return Run("refused" if scan.board.counts["refused"] else "failed", in_words(unreviewed))
        return run

    @asynccontextmanager
    async def _workers(self, count: int) -> AsyncIterator[None]:
        async with AsyncExitStack() as taken:
            async with self._next_in_line:  # two scans that each held a few would wait for ever
                for _ in range(count):
                    await taken.enter_async_context(self._pool)
            yield

    async def _end_of(self, session: Session) -> Run:
        try:
            await self._stopper.guard(session.wait())
        except Stopped:
            session.stop(self._stopper.reason)
        return await session.wait() or Run("failed")


def _why_unfinished(run: Run) -> str:
    return "" if run.status == "finished" else f"run {run.status}: {run.reason}"


def _report_of(finding: Finding) -> Report:
    cited = finding.citation
    return Report(cited.path, cited.start_line, cited.end_line, finding.cwe, finding.title, finding.severity)
