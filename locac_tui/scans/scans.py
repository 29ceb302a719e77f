"""A project's scans: planning one, starting it, and reading its board."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from locac_tui.config.settings import Settings
from locac_tui.core import log
from locac_tui.core.brief import Briefs
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Agreement, Lead, Review
from locac_tui.core.flaw import Flaw
from locac_tui.core.log import Entry
from locac_tui.core.model import ProviderError
from locac_tui.core.session import INTERACTIVE, SessionInfo, title_from
from locac_tui.provider.catalogue import assumed
from locac_tui.resources import Resources
from locac_tui.review.board import Board
from locac_tui.review.means import checked_against
from locac_tui.review.parts import fits_one_session, part_tokens
from locac_tui.review.plan import ScanOptions, ScanPlan, terms_of
from locac_tui.review.planning import Past, past_of, plan_of
from locac_tui.review.reviewers import reviewers_of
from locac_tui.review.source import Source
from locac_tui.review.sources.scope import ScopeSource
from locac_tui.scans.boards import stored_board
from locac_tui.scans.sessions import Sessions
from locac_tui.sessions.session import Session, runner_of
from locac_tui.store.briefs import briefs_of
from locac_tui.store.repository import Repository

if TYPE_CHECKING:
    from locac_tui.scans.scan import Scan


class Scans:
    """Get it as `Project.scans`."""

    def __init__(self, resources: Resources, sessions: Sessions) -> None:
        self._resources = resources
        self._sessions = sessions
        self._started: dict[str, Scan] = {}

    async def plan(self, options: ScanOptions, session: Session, *, here: bool = False) -> ScanPlan:
        """With the session's model and leads. It needs no key, and stores nothing.

        If a scan like this one was cut short, `resumes` names its session. With `here`, only `session` can be that.
        """
        from locac_tui.findings.lead_index import all_leads

        leads = await all_leads(runner_of(session).journal)
        source = ScopeSource(self._resources.workspace, (await briefs_of(self._resources.repository)).scope)
        return await self._plan(source, options, session.info.model, leads, session.info.id if here else "")

    async def plan_retest(self, options: ScanOptions, session: Session, *, here: bool = False) -> ScanPlan:
        """As `plan`, for the flaws that are due for a re-test."""
        from locac_tui.review.sources.flaws import FlawSource, retest_options

        options = retest_options(options)
        source = FlawSource.planned(self._resources.register, options)
        return await self._plan(source, options, session.info.model, (), session.info.id if here else "")

    async def plan_change(
        self, change: Review, focus: str, session: Session, *, verify: bool = False
    ) -> ScanPlan | None:
        """A plan that gives the change to workers, if it is too large for the session itself. It needs a key.

        With `verify` any change goes to workers, since second opinions follow their reviews.
        `resumes` names the session of this very review, if it was cut short. Its workers go on in any session.
        """
        from locac_tui.review.sources.change import ChangeSource

        resources = self._resources
        model = assumed(session.info.model)
        with suppress(ProviderError):  # the run will tell of it
            model = await resources.provider.describe(model.id)
        window = model.window_under(resources.settings.context_window)
        source = ChangeSource(resources.workspace, change)
        if not verify and fits_one_session(await source.whole_tokens(), window):
            return None

        options = ScanOptions(focus, challenge=verify, verify=verify, survey=False)
        within = session.info.id if session.saved else ""
        plan = await self._plan(source, options, session.info.model, (), within, window)
        if plan.resumes and not await self._has_reviewed(plan.resumes, change):
            return replace(plan, resumes=None)
        return plan

    async def with_options(self, plan: ScanPlan, options: ScanOptions) -> ScanPlan:
        """For options on which the parts do not depend."""
        return await checked_against(self._resources.workspace, replace(plan, options=options))

    async def _has_reviewed(self, session: SessionInfo, change: Review) -> bool:
        """Whether the session's latest review is of this very change."""
        history = await self._resources.repository.history(session.id)
        found = await history.last_fact(Review)
        return found is not None and (found[1].base, found[1].files) == (change.base, change.files)

    async def session_for(self, plan: ScanPlan, session: Session) -> Session:
        """`session`, or else the one in which the plan goes on, opened. It is for a front end with no screen."""
        if not plan.resumes or plan.resumes.id == session.info.id:
            return session
        session = await self._sessions.open(plan.resumes, session.permissions.mode)
        if session.read_only:
            raise LocacError(
                f"This {plan.kind.job} has not ended. {session.read_only} Wait for it, or close it there."
            )
        return session

    async def draft_brief(self, plan: ScanPlan, session: Session) -> str:
        """Run the survey now, so that the auditor can edit its draft. Returns the draft; plan again afterwards."""
        from locac_tui.scans.survey import survey

        runner = runner_of(session)
        budget = plan.options.limited(session.new_budget())
        budget.require_price(plan.model)
        await self._resources.provider.ready()
        await _name(session, plan)
        opening = [] if session.saved else [_request(plan)]

        async def job() -> str:
            if opening:
                await runner.journal.append(*opening)
            run = await survey(runner, plan, budget)
            runner.stopper.check()
            if (draft := (await briefs_of(self._resources.repository)).draft) is None:
                raise LocacError(f"The survey drafted no brief ({run.status}). {run.reason}".strip())
            return draft.text

        return await runner.work(job)

    async def start(self, plan: ScanPlan, session: Session) -> "Scan":
        """Begin in `session`, which should be `plan.resumes` if that is set. It returns at once."""
        from locac_tui.scans.scan import Scan

        info = session.info
        options = plan.options
        resources = self._resources
        if session.read_only or info.profile.delegated:
            raise LocacError(
                session.read_only or f"A {info.kind} cannot start a {plan.kind.job}. Start a new session."
            )
        for scan in self._started.values():
            if scan.phase != "ended":
                job = scan.plan.kind.job
                raise LocacError(
                    f"A {job} is going on. Wait for it to end, or stop it with Esc in its session."
                )
        if info.model != plan.model:
            await session.set_model(plan.model)
        if plan.resumes and plan.resumes.id != info.id and not plan.kind.goes_on_anywhere:
            plan = await self._plan(plan.source, options, plan.model, plan.leads, info.id)
        if plan.parts:
            options.limited(session.new_budget()).require_price(plan.model)
            await resources.provider.ready()  # with no credential, nothing is stored

        async def replan(window: int) -> ScanPlan:
            terms = terms_of(await briefs_of(resources.repository), options.focus, plan.model, plan.kind)
            if (terms, part_tokens(window)) == (plan.terms, plan.part_tokens):
                return plan
            return await self._plan(plan.source, options, plan.model, plan.leads, info.id, window)

        scan = Scan(session, plan, self._sessions, replan)
        await _name(session, plan)
        opening = [_request(plan), plan.source.opening_note()]
        if session.length == 1 and (await session.page(0, 1))[0].text == opening[0].text:
            del opening[0]  # it was stored when the brief was drafted
        await runner_of(session).begin(scan.conduct, *opening)
        self._started = {info.id: scan}
        return scan

    async def agreements(self, session: Session, flaws: Sequence[Flaw]) -> dict[str, Agreement]:
        """How many workers of the session's latest scan found each flaw, by its id."""
        if session.state.scan is None:
            return {}
        reviewers = await reviewers_of(self._resources, runner_of(session).journal)
        if reviewers is None:
            return {}
        return reviewers.agreements(flaws)

    def live(self, session: str) -> "Scan | None":
        """The latest scan that this process started, if it was in this session. It may have ended."""
        return self._started.get(session)

    async def board(self, session: SessionInfo) -> Board | None:
        """That of the session's latest scan, whichever process runs it or ran it."""
        if (scan := self.live(session.id)) and scan.phase != "ended":
            return scan.board
        return await stored_board(self._resources, session)

    async def _plan(
        self,
        source: Source,
        options: ScanOptions,
        model: str,
        leads: Sequence[Lead],
        within: str,
        window: int = 0,
    ) -> ScanPlan:
        repository = self._resources.repository
        briefs = await briefs_of(repository)
        settings = self._resources.settings
        plan = await plan_for(source, settings, repository, briefs, options, model, leads, within, window)
        return await checked_against(self._resources.workspace, plan)


async def plan_for(
    source: Source,
    settings: Settings,
    repository: Repository | None,
    briefs: Briefs,
    options: ScanOptions,
    model: str,
    leads: Sequence[Lead] = (),
    within: str = "",
    window: int = 0,
) -> ScanPlan:
    """Until the server has been asked, the model's window is the one that locac knows of or assumes."""
    past = Past()
    if repository:
        terms = terms_of(briefs, options.focus, model, source.kind)
        past = await past_of(repository, terms, options, model, within)
    window = window or assumed(model).window_under(settings.context_window)
    budget = settings.new_budget()
    return await plan_of(
        source, past, briefs, options, model=model, window=window, budget=budget, leads=leads
    )


def _request(plan: ScanPlan) -> Entry:
    text = plan.kind.request(plan.options.focus)
    return log.prompt(text, command=text.startswith("/") or None)


async def _name(session: Session, plan: ScanPlan) -> None:
    if not session.saved and session.info.title in ("", INTERACTIVE):
        await session.rename(title_from(plan.kind.session_title(plan.options.focus)))
