"""The plan that a command line would scan by. It creates no store, and saves no brief or scope."""

import asyncio
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

from msgspec.structs import replace

from locac_tui.config.locations import Locations
from locac_tui.core.brief import Briefs, require_within_limits
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Lead, ProjectBrief
from locac_tui.coverage.scope import checked_scope
from locac_tui.review.means import checked_against
from locac_tui.review.plan import ScanPlan
from locac_tui.review.sources.scope import ScopeSource
from locac_tui.scans.scans import plan_for
from locac_tui.service.invocation import Invocation, is_absent, refuse_expanded_glob
from locac_tui.sessions.brief import read_brief_file
from locac_tui.store.briefs import briefs_of
from locac_tui.store.repository import Repository
from locac_tui.workspace.workspace import Workspace


async def dry_plan(invocation: Invocation) -> ScanPlan:
    locations = Locations.find(invocation.cwd, invocation.db)
    settings = invocation.load_settings()
    settings.new_budget().require_price(settings.model)
    workspace = Workspace(locations, settings)
    options = invocation.scan_options
    async with AsyncExitStack() as stack:
        repository = None
        briefs = Briefs()
        if not is_absent(locations.database):
            repository = await Repository.open(locations.database, read_only=True)
            await stack.enter_async_context(aclosing(repository))
            briefs = await briefs_of(repository)
        if invocation.brief:
            briefs = Briefs(ProjectBrief(read_brief_file(invocation.brief), briefs.scope))
        require_within_limits(briefs.saved.text, invocation.scope)
        if invocation.scope:
            refuse_expanded_glob(invocation)
            scope = await asyncio.to_thread(checked_scope, workspace.target, invocation.scope)
            briefs = replace(briefs, saved=replace(briefs.saved, scope=scope))
        if invocation.retest:
            from locac_tui.findings.register import Register
            from locac_tui.review.sources.flaws import FlawSource, retest_options

            if repository is None:
                raise LocacError(f"There is no session yet in {locations.target}, so no flaw to re-test.")
            options = retest_options(options)
            flaws = FlawSource.planned(Register(repository, workspace.target), options)
            return await plan_for(flaws, settings, repository, briefs, options, settings.model)
        leads = list[Lead]()
        for name in invocation.leads:
            from locac_tui.findings.leads import read_leads

            leads += read_leads(Path(name), workspace.target, known=leads).leads
        source = ScopeSource(workspace, briefs.scope)
        plan = await plan_for(source, settings, repository, briefs, options, settings.model, leads)
        return await checked_against(workspace, plan)
