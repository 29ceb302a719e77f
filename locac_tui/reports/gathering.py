"""Gathers what a report says. A session's report is the project's over one line of sessions."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.clock import now
from locac_tui.core.coverage import Coverage
from locac_tui.core.facts import Read, Review, Shown
from locac_tui.core.flaw import Flaw
from locac_tui.core.log import Entry, PromptEntry, ReplyEntry
from locac_tui.core.model import SCRIPTED_MODEL
from locac_tui.core.names import names_of
from locac_tui.core.session import SessionInfo
from locac_tui.core.usage import Usage, add_usage, cost
from locac_tui.coverage.measuring import branch_coverage, project_coverage
from locac_tui.findings.leads import lines_today
from locac_tui.findings.masking import masked
from locac_tui.git.change_text import Reviewed
from locac_tui.git.head import head_commit, repository_prefix
from locac_tui.reports.cover import Cover, parse_cover
from locac_tui.reports.gathered_leads import GatheredLeads, Log
from locac_tui.reports.report import Account, Report, Sitting, audited_commit
from locac_tui.reports.saved_cover import covers_of
from locac_tui.resources import Resources
from locac_tui.review.jobs import job_of, jobs_of_project
from locac_tui.review.session_flaws import flaws_of_session
from locac_tui.review.so_far import SoFar, scan_so_far
from locac_tui.store.briefs import briefs_of
from locac_tui.store.history import History
from locac_tui.store.import_marks import unfinished_imports
from locac_tui.store.journal import Journal
from locac_tui.system.collector import collector_paused
from locac_tui.transfer.export import sessions_in_order

_REQUESTS = 200
_ACCOUNTS = 5  # prompts
_REPLIES = 30  # that are searched for the answers to one prompt


async def coverage_of(
    resources: Resources, history: History, more: Sequence[Read] = (), commit: str = ""
) -> Coverage:
    workspace = resources.workspace
    exports = await asyncio.to_thread(workspace.exports)
    return await branch_coverage(resources.repository, workspace.target, history, exports, more, commit)


async def gather_report(
    resources: Resources,
    session: SessionInfo | None = None,
    *,
    confirmed_only: bool = False,
    prompts: bool = False,
    with_flaws: bool = True,
    cover: Cover | None = None,
) -> Report:
    """The project's report, over all sessions or only over the line that ends in `session`.

    Without `prompts`, that of all sessions holds nothing that the auditor typed to a model, and so no session's title.
    `cover` takes the place of the one that is saved.
    """
    with collector_paused():
        if session:
            extent = await _line_to(resources, session)
        else:
            extent = await _all_sessions(resources, prompts=prompts)
        report = await _report_over(resources, extent, with_flaws=with_flaws)
        if extent.line:
            report = await _with_own_story(resources, report, extent.line, confirmed_only=confirmed_only)
        else:
            report = await _with_front_matter(resources, report, cover)
        report = replace(report, confirmed_only=confirmed_only, with_prompts=prompts and not session)
        return await asyncio.to_thread(masked, report)


class _Line(NamedTuple):
    """One line of sessions, by the journal of its last."""

    journal: Journal
    so_far: SoFar


class _Extent(NamedTuple):
    """What a report is over."""

    sittings: list[Sitting]
    logs: list[Log]
    flaws: list[Flaw]
    line: _Line | None = None


async def _all_sessions(resources: Resources, *, prompts: bool) -> _Extent:
    """Each log is taken from its fork on, so that nothing counts twice."""
    repository = resources.repository
    flaws = await resources.register.flaws()
    jobs = await jobs_of_project(resources)
    names: dict[str, str] = {}
    if prompts:
        names = names_of(await repository.overviews())
    else:
        flaws = [_without_titles(flaw) for flaw in flaws]
    logs = []
    sittings = []
    for session in await sessions_in_order(repository):
        log = Log(session, await repository.history(session.id), session.boundary + 1)
        logs.append(log)
        if not session.profile.delegated:  # A scan answers for its workers, and is billed for them.
            sitting = await _sitting_of(resources, log, prompts=prompts)
            sittings.append(replace(sitting, job=jobs.get(session.id), name=names.get(session.id, "")))
    return _Extent(sittings, logs, flaws)


async def _line_to(resources: Resources, session: SessionInfo) -> _Extent:
    """The log is taken whole, with the steps that the session inherited."""
    journal = Journal(resources.repository, session)  # It is separate, so that a run cannot change it.
    await journal.load()
    flaws = await flaws_of_session(resources, journal)
    so_far = await scan_so_far(resources, journal)
    for fact in so_far.facts:
        journal.state.apply(journal.history.length, fact)
    log = Log(journal.info, journal.history, 0)
    sitting = await _sitting_of(resources, log, prompts=True)
    job = await job_of(resources, journal, sitting.runs[-1] if sitting.runs else None)
    return _Extent([replace(sitting, job=job)], [log], flaws, _Line(journal, so_far))


async def _report_over(resources: Resources, extent: _Extent, *, with_flaws: bool) -> Report:
    """It is not masked yet."""
    workspace = resources.workspace
    place = resources.locations.target
    sittings = extent.sittings
    runs = sorted((run for each in sittings for run in each.runs), key=lambda run: run.started_at)
    flaws = extent.flaws if with_flaws else []

    gathered = GatheredLeads(resources.register, names_sessions=extent.line is None)
    changed_files: set[str] = set()
    for log in extent.logs:
        await gathered.add(log)
        changed_files.update(await workspace.changed_files(log.history, log.start))
    leads = gathered.leads

    spend: dict[str, Usage] = {}
    for sitting in sittings:
        for model, used in (await resources.repository.spend(sitting.session.id)).items():
            add_usage(spend, model, used)
    models = await _models_of(extent, spend)

    return Report(
        session=None,
        target_name=resources.locations.target_name,
        head=await asyncio.to_thread(head_commit, place),
        prefix=await asyncio.to_thread(repository_prefix, place),
        sittings=sittings,
        requests=[],
        job=None,
        runs=runs,
        flaws=flaws,
        places=await resources.register.places(flaws),
        leads=leads,
        lead_lines=await asyncio.to_thread(lines_today, workspace.target, leads),
        lead_verdicts=gathered.verdicts,
        confirmed_leads=gathered.by_flaw,
        coverage=await _coverage_over(resources, extent, audited_commit(runs, extent.flaws)),
        changed_files=sorted(changed_files),
        models=models,
        spend=spend,
        cost=cost(spend, resources.settings.prices),
        inherited=False,
        scripted=SCRIPTED_MODEL in (*models, *(each.session.model for each in sittings)),
        generated_at=now(),
    )


async def _with_own_story(
    resources: Resources, report: Report, line: _Line, *, confirmed_only: bool
) -> Report:
    """A line has one sitting, so its job, its requests and its answers are those of the report itself."""
    [sitting] = report.sittings
    history = line.journal.history
    by_label = await resources.register.of_history(history)
    return replace(
        report,
        sittings=(),
        session=sitting.session,
        job=sitting.job,
        requests=list(sitting.requests),
        inherited=sitting.session.boundary >= 0,
        accounts=[] if confirmed_only else await _accounts(history, await _prompts_of(history)),
        labels={flaw.id: label for label, flaw in reversed(by_label.items())},
        reviewed=Reviewed.of(line.journal.state),
        scan=line.journal.state.scan,
    )


async def _with_front_matter(resources: Resources, report: Report, cover: Cover | None) -> Report:
    """These speak of the whole project, so the report of one line has none of them."""
    repository = resources.repository
    return replace(
        report,
        cover=cover or parse_cover((await covers_of(repository)).saved),
        brief=(await briefs_of(repository)).saved.text,
        import_unfinished=bool(await unfinished_imports(repository.database.read)),
    )


async def _sitting_of(resources: Resources, log: Log, *, prompts: bool) -> Sitting:
    history = log.history
    requests = []
    if prompts:
        requests = [entry.text for entry in await _prompts_of(history, log.start)]
    reviewed = None
    if found := await history.last_fact(Review):
        seq, review = found
        reviewed = Reviewed(review, [each for _, each in await history.facts(Shown, seq)])
    runs = await resources.repository.runs(history)
    return Sitting(log.session, runs, requests=requests, reviewed=reviewed)


async def _coverage_over(resources: Resources, extent: _Extent, commit: str) -> Coverage:
    if line := extent.line:
        return await coverage_of(resources, line.journal.history, line.so_far.reads, commit)
    workspace = resources.workspace
    exports = await asyncio.to_thread(workspace.exports)
    return await project_coverage(resources.repository, workspace.target, exports, commit)


async def _models_of(extent: _Extent, spend: Mapping[str, Usage]) -> list[str]:
    """A fork is not billed for the steps that it inherited, though their model did a part of its work."""
    if extent.line is None:
        return sorted(spend.keys() - {""})
    journal = extent.line.journal
    inherited = await journal.history.until(journal.info.boundary).latest(ReplyEntry)
    models = {*spend, *(reply.model or "" for reply in inherited)}
    return sorted(models - {""}) or [journal.info.model]


def _without_titles(flaw: Flaw) -> Flaw:
    """The origin of an adopted finding quotes the title of a session, which is a prompt."""
    if "session " in flaw.finding.origin:
        return replace(flaw, finding=replace(flaw.finding, origin=""))
    return flaw


async def _prompts_of(history: History, start: int = 0) -> list[Entry]:
    """The first and the latest."""
    if not (first := await history.first(PromptEntry, start)):
        return []
    return [*first, *reversed(await history.latest(PromptEntry, _REQUESTS, first[0].seq + 1))]


async def _accounts(history: History, prompts: list[Entry]) -> list[Account]:
    """The answers to the latest prompts. A reminder of locac's can give one prompt a second answer."""
    accounts: list[Account] = []
    latest = prompts[-_ACCOUNTS:]
    for prompt, end in zip(latest, [*(each.seq for each in latest[1:]), history.length], strict=False):
        replies = await history.until(end - 1).latest(ReplyEntry, _REPLIES, prompt.seq)
        accounts += [
            Account(e.seq, prompt.text, e.text) for e in reversed(replies) if e.text.strip() and not e.calls
        ]
    return accounts
