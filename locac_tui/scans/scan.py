"""One scan, from its survey to its digest. It is a run of the scan's own session, so Esc there stops it all."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING

from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Lead, ScanStart
from locac_tui.core.log import Entry
from locac_tui.core.model import ProviderError
from locac_tui.core.session import Run
from locac_tui.core.state import highest_number
from locac_tui.core.stopper import Stopped
from locac_tui.core.text import plural
from locac_tui.core.updates import Changed, Notice, Subscribers
from locac_tui.core.usage import Usage, cost
from locac_tui.findings.credential_leads import credential_leads
from locac_tui.findings.lead_index import all_leads
from locac_tui.review.board import Board, Phase, Worker, command_to_go_on, part_states
from locac_tui.review.due import Look, look_at, progress_of
from locac_tui.review.mentions import definitions_to_store
from locac_tui.review.plan import ScanPlan, lead_key
from locac_tui.review.reviewers import reviewers_behind
from locac_tui.review.source import RETEST
from locac_tui.review.stored_workers import stored_workers
from locac_tui.review.suspicions import Suspicion, copies_for, suspicions_of
from locac_tui.review.worker_leads import taken_over
from locac_tui.scans.boards import budgeted
from locac_tui.scans.results import digest_of, flaws_of_scan
from locac_tui.scans.sessions import Sessions
from locac_tui.scans.survey import survey
from locac_tui.sessions.runner import preload_agent
from locac_tui.sessions.session import Session, runner_of
from locac_tui.store.errors import StoreError
from locac_tui.store.repository import new_id

if TYPE_CHECKING:
    from locac_tui.scans.workers import Workers

Replan = Callable[[int], Awaitable[ScanPlan]]  # given the model's window


class Scan:
    """Get one from `Scans.start`. A subscriber hears `Changed` whenever `board` is worth reading again."""

    def __init__(self, session: Session, plan: ScanPlan, sessions: Sessions, replan: Replan) -> None:
        self.session = session
        self.plan = plan  # It is made again once the brief and the window are known.
        self.phase: Phase = "surveying" if plan.needs_survey else "reviewing"
        self.last_look: Look | None = None  # It is the one by which the scan's digest was written.
        self.stop = session.stop
        self.wait = session.wait
        self._runner = runner_of(session)
        self._sessions = sessions
        self._replan = replan
        self._subscribers = Subscribers()
        self.subscribe = self._subscribers.subscribe
        self._start = ScanStart(plan.terms, plan.options.focus, plan.options.passes)
        self._states: dict[str, Worker] = {}
        self._workers: Workers | None = None
        self._started_at = ""
        self._challenges = (0, 0)
        self._is_plan_fresh = False
        self._budget = plan.options.limited(self._runner.new_budget())
        self._spent_before = dict(session.spend)

    @property
    def spend(self) -> dict[str, Usage]:
        """Of its session with the workers, whom the session itself counts only at the end."""
        if self.phase == "ended":
            return dict(self.session.spend)
        spend = dict(self._spent_before)
        model = self.session.info.model
        spend[model] = spend.get(model, Usage()) + self._budget.used
        return spend

    @property
    def board(self) -> Board:
        """It reads nothing from the store, and takes time in proportion to the parts."""
        spend = self.spend
        return Board(
            self.session.info.id,
            self.phase,
            part_states(self._start, self._states),
            self.plan.lines,
            self.plan.reviewed,
            cost(spend, self._budget.prices),
            budgeted(spend),
            self._started_at,
            self._challenges,
            command=command_to_go_on(self.plan.kind, self.plan.options.focus),
            kind=self.plan.kind,
        )

    def worker(self, id: str) -> Session | None:
        """The worker, while it runs. To put it on screen use `Project.switch`, which gives this same object."""
        return self._workers.running.get(id) if self._workers else None

    def retry(self, number: int) -> None:
        """Queue a part again that was stopped, failed or refused. Its workers go on from where they were."""
        if not (self._workers and self._workers.is_open):
            raise LocacError(
                f"The {self.plan.kind.job} has no worker left. {self.board.command} goes on with what is left."
            )
        if not 1 <= number <= len(self._start.parts) or not self._workers.enqueue(number):
            kind = self.plan.kind
            raise LocacError(
                f"{kind.part_named(number)} has no pass that was cut short. A later {kind.job} takes what changed."
            )

    def trust_plan(self) -> None:
        """Say that the plan was made just now. If no model is then asked, the scan ends on the plan's own look."""
        self._is_plan_fresh = True

    async def conduct(self) -> Run:
        try:
            run = await self._go()
            await self._runner.journal.count_spend()
            return run
        finally:
            self._enter("ended")

    async def _go(self) -> Run:
        runner = self._runner
        journal = self._runner.journal
        try:
            await self._prepare()
        except Stopped:
            return Run("interrupted", runner.stopper.reason)
        except StoreError:
            raise
        except LocacError as error:
            return Run("failed", str(error))
        began, leads = await self._begin()
        fault = await self._review(leads)
        if not fault:
            await self._follow_up()
        try:
            unchallenged = 0 if fault else await self._challenge()
        except ProviderError as error:
            fault = str(error)
            unchallenged = 0
        run = self._ending(fault, unchallenged)
        finished = run.status == "finished"
        if self._is_plan_fresh and not self.plan.parts:
            look = Look(self.plan.source, self.plan.today)
        else:
            look = await look_at(self.plan.source)
        progress = await progress_of(runner.resources, journal, look, self.board.parts)
        if self.plan.kind is RETEST:
            from locac_tui.scans.retests import retest_digest

            await journal.append(await retest_digest(runner, self.plan, progress, finished=finished))
            return run
        self.last_look = look
        reviewers = await reviewers_behind(journal.history, self.plan.source, self._start, began)
        await journal.append(
            await digest_of(
                runner, self.plan, progress, reviewers, leads, await self._suspicions(), finished=finished
            )
        )
        return run

    async def _prepare(self) -> None:
        """Learn the model's window and draft the brief, then plan with both. With nothing due, nothing is asked."""
        runner = self._runner
        resources = self._runner.resources
        model = self.plan.model
        if not self.plan.parts:
            return
        await preload_agent()
        from locac_tui.agent.requests import retrying

        guard = runner.stopper.guard
        described = await retrying(
            runner.journal, runner.stopper, lambda: guard(resources.provider.describe(model))
        )
        if self.plan.needs_survey:
            run = await survey(runner, self.plan, self._budget)
            runner.stopper.check()
            if run.status != "finished":
                said = f"The survey drafted no brief ({run.status}). {run.reason}"
                runner.journal.emit(Notice(said, "warning"))
        self.plan = await guard(self._replan(described.window_under(resources.settings.context_window)))

    async def _begin(self) -> tuple[Entry, list[Lead]]:
        """Store the plan, with an id for each worker. Returns its entry, and the leads under this session's labels."""
        plan = self.plan
        options = plan.options
        journal = self._runner.journal
        parts = (
            replace(part, workers=part.workers or tuple(new_id() for _ in range(part.passes)))
            for part in plan.parts
        )
        self._start = ScanStart(
            plan.terms,
            focus=options.focus,
            passes=options.passes,
            full=options.full,
            since=plan.since,
            lines=plan.lines,
            reviewed=plan.reviewed,
            parts=tuple(parts),
            scope=plan.scope,
            source=plan.kind.name,
            part_tokens=plan.part_tokens,
            own_output=plan.today.own_output,
            dropped=options.dropped,
            defined=await definitions_to_store(journal.repository.database.read, plan.today, plan.parts),
        )
        target = self._runner.resources.workspace.target
        raised = await credential_leads(journal, target, plan.today.withheld)
        known = [*await all_leads(journal), *raised]
        keys = set(map(lead_key, known))
        highest = highest_number(known, "L")
        new = (lead for lead in plan.leads if lead_key(lead) not in keys)
        added = [replace(lead, label=f"L{number}") for number, lead in enumerate(new, highest + 1)]
        added += taken_over(plan.refusals, known)
        added += copies_for([*known, *added], [each.lead for each in await self._suspicions()])
        [note] = await journal.append(log.note("scan", plan.headline, facts=[*raised, *added, self._start]))
        self._started_at = note.created_at
        self._states = await stored_workers(journal.repository, self._start)
        self._enter("reviewing")
        due = {lead.origin for lead in plan.refusals}
        return note, [lead for lead in (*known, *added) if lead.came_from == "scanner" or lead.origin in due]

    async def _review(self, leads: list[Lead]) -> str:
        """Returns the fault that stopped it, if any."""
        runner = self._runner
        if not self._start.parts:
            return ""
        from locac_tui.review.openings import Openings
        from locac_tui.scans.retests import workers_for

        openings = Openings(self.plan, [*leads, *await self._suspicions_due()])
        self._workers = workers = workers_for(self.plan)(
            runner,
            self._sessions,
            self.plan.source,
            self._start,
            openings,
            self._states,
            self._budget,
            self._changed,
        )
        await self._until_done(workers.run(self.plan.options.jobs), workers.halt)
        return workers.fault

    async def _follow_up(self) -> None:
        options = self.plan.options
        if not options.challenge or not (due := await self._suspicions_due()):
            return
        from locac_tui.scans.follow_up import FollowUp

        self._is_plan_fresh = False
        follow_up = FollowUp(self._runner, self._sessions, self._budget, options.focus)
        await self._until_done(follow_up.run(due, options.jobs), follow_up.halt)

    async def _until_done(self, work: Coroutine[None, None, None], halt: Callable[[str], None]) -> None:
        """If the scan is stopped, the work is halted and still awaited, so that each worker ends its log."""
        stopper = self._runner.stopper
        if stopper.requested:
            halt(stopper.reason)
        task = asyncio.create_task(work)
        try:
            await stopper.guard(asyncio.shield(task))
        except Stopped:
            halt(stopper.reason)
            await task

    async def _suspicions(self) -> list[Suspicion]:
        """None is passed on from a file that has been excluded since it was raised."""
        resources = self._runner.resources
        sessions = {self.session.info.id, *self._start.workers}
        found = await suspicions_of(resources.repository.database.read, sessions, self.plan.today.subjects)
        return [each for each in found if not resources.workspace.target.hides(each.lead.path)]

    async def _suspicions_due(self) -> list[Lead]:
        return [each.lead for each in await self._suspicions() if each.is_due]

    async def _challenge(self) -> int:
        """Returns how many flaws are still due for one."""
        runner = self._runner
        options = self.plan.options
        if not options.challenge:
            return 0
        flaws, _ = await flaws_of_scan(runner)
        if not flaws:
            return 0
        from locac_tui.scans.challenges import challenge_all, to_challenge

        if not (due := await to_challenge(runner, flaws, verify=options.verify)):
            return 0
        if runner.stopper.requested or self._budget.is_spent:
            return len(due)

        def count(run: Run) -> None:
            if run.status != "finished" and not runner.stopper.requested:
                runner.journal.emit(
                    Notice(f"A challenge gave no verdict ({run.status}). {run.reason}", "warning")
                )
            self._challenges = self._challenges[0] + (run.status == "finished"), len(due)
            self._changed()

        self._is_plan_fresh = False
        self._challenges = 0, len(due)
        self._enter("challenging")
        await challenge_all(
            runner, self._sessions, due, options.jobs, self._budget, count, verify=options.verify
        )
        return len(due) - self._challenges[0]

    def _ending(self, fault: str, unchallenged: int) -> Run:
        counts = self.board.counts
        stopper = self._runner.stopper
        if fault:
            return Run("failed", fault)
        if stopper.requested:
            return Run("interrupted", stopper.reason)
        if self._budget.is_spent and (left := counts["waiting"] + counts["stopped"] or unchallenged):
            what = plural(left, self.plan.kind.part if counts["waiting"] + counts["stopped"] else "challenge")
            return Run(
                "over budget",
                f"The {self.plan.kind.job}'s budget is spent, with {what} left: {self._budget.in_words}",
            )
        return Run("finished")

    def _enter(self, phase: Phase) -> None:
        self.phase = phase
        self._changed()

    def _changed(self) -> None:
        self._subscribers.publish(Changed(session=self.session.info.id))
