"""Gathers from the logs how a job stands, and which jobs the project answers for. `review/gaps.py` has the rule."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.facts import Lead, Plan, PlanStep, Read, Review, ScanOutcome, ScanStart, Shown, SourceName
from locac_tui.core.log import PromptEntry
from locac_tui.core.session import Overview, Run, SessionInfo
from locac_tui.core.state import settles
from locac_tui.coverage.examined import has_examined
from locac_tui.coverage.scope import Scope
from locac_tui.findings import credential_leads
from locac_tui.findings.lead_index import all_leads
from locac_tui.resources import Resources
from locac_tui.review.due import Look, pieces_left
from locac_tui.review.gaps import Job
from locac_tui.review.source import KINDS, RETEST
from locac_tui.store.briefs import briefs_of
from locac_tui.store.history import History
from locac_tui.store.journal import Journal
from locac_tui.store.last_seqs import last_refusal_seq, last_seq_with
from locac_tui.store.steps import lost_steps


async def job_of(
    resources: Resources,
    journal: Journal,
    last_run: Run | None,
    fail_on: str = "",
    recent: Look | None = None,
) -> Job:
    """Without `fail_on`, the gate is the one under which the last run was started. `pieces_left` takes `recent`."""
    state = journal.state
    # A review or a scan goes by its pieces alone: its workers do the reading, and a change may only delete.
    has_pieces = bool(state.review and state.review.files)
    source: SourceName = "scope"
    if state.scan and (found := await journal.history.last_fact(ScanStart)):
        _, start = found
        source = start.source
        # A re-test with no flaw due has nothing to read, and is complete.
        has_pieces = has_pieces or start.lines > 0 or source == RETEST.name
    has_read = has_pieces or await has_examined(journal, resources.workspace.target)
    if last_run and not fail_on:
        fail_on = last_run.fail_on
    return Job(
        last_run=last_run,
        has_read=has_read,
        talked_past=await _run_talked_past(resources, journal),
        open_steps=await _open_steps(journal),
        pieces_left=await pieces_left(resources, journal, recent),
        open_leads=[*_open_refusals(journal), *await _open_leads(journal, fail_on)],
        lost_steps=await lost_steps(journal.history),
        source=source,
    )


async def _run_talked_past(resources: Resources, journal: Journal) -> Run | None:
    """The latest run that did not finish, if a prompt has followed it and no reading has."""
    history = journal.history
    unfinished = [end for end in await history.run_ends() if end.status != "finished"]
    if not unfinished:
        return None
    end = unfinished[-1]
    if not await history.first(PromptEntry, end.seq + 1):
        return None  # A retry has no new prompt, so it carries on with the same task.
    if await last_seq_with(history, Shown, ScanOutcome) > end.seq:
        return None
    if await has_examined(journal, resources.workspace.target, end.seq + 1):
        return None
    return Run(end.status, end.reason)


async def _open_steps(journal: Journal) -> list[PlanStep]:
    """A plan belongs to the job in which it was written, so a later review or scan leaves it behind."""
    history = journal.history
    steps = journal.state.plan.open_steps
    if steps and await last_seq_with(history, Review, ScanStart) > await last_seq_with(history, Plan):
        return []
    return steps


def _open_refusals(journal: Journal) -> list[Lead]:
    """They are due under any gate. Those that a scan took over from its workers are among its pieces."""
    is_worker = journal.info.profile.delegated
    return [lead for lead in journal.state.open_refusals if is_worker or not lead.origin]


async def _open_leads(journal: Journal, fail_on: str) -> list[Lead]:
    """A scanner's leads in scope, at or above the severity, that were neither confirmed nor refuted."""
    if fail_on not in SEVERITIES:
        return []
    scope = Scope((await briefs_of(journal.repository)).scope)
    due = SEVERITIES[: SEVERITIES.index(fail_on) + 1]
    leads = []
    for lead in await all_leads(journal):
        if lead.came_from != "scanner":
            continue
        if lead.scanner == credential_leads.SCANNER:
            continue  # No model may read such a file, so no run could settle its lead.
        if lead.severity not in due or (lead.located and not scope.has(lead.path)):
            continue
        if not settles(journal.state.verdict_on(lead.label)):
            leads.append(lead)
    return leads


class _Worked(NamedTuple):
    time: str
    session: SessionInfo


async def jobs_of_project(resources: Resources, fail_on: str = "") -> dict[str, Job]:
    """By session, what the project answers for: its latest job, its latest scan, and each damaged import."""
    repository = resources.repository
    overviews = [each for each in await repository.overviews() if not each.session.profile.delegated]
    histories = {each.session.id: await repository.history(each.session.id) for each in overviews}
    jobs = {}
    for id, steps in (await _damaged_imports(overviews, histories)).items():
        jobs[id] = Job(Run("finished"), lost_steps=steps)

    if scan := await _latest_scan(overviews, histories):
        # What was said in its session afterwards is another job.
        whole = await _stored_job(resources, scan, fail_on)
        jobs[scan.id] = Job(
            Run("finished"),
            pieces_left=whole.pieces_left,
            open_leads=[lead for lead in whole.open_leads if lead.came_from == "scanner"],
            lost_steps=whole.lost_steps,
        )

    for session in await _latest_first(resources, overviews, histories):
        job = await _stored_job(resources, session, fail_on)
        if not _is_only_talk(job):
            jobs[session.id] = job
            break
    return jobs


async def _stored_job(resources: Resources, session: SessionInfo, fail_on: str) -> Job:
    journal = Journal(resources.repository, session)
    await journal.load()
    job = await job_of(resources, journal, await resources.repository.last_run(journal.history), fail_on)
    if job.source == RETEST.name:
        # A re-test with nothing due is complete in itself, but does no work for the project.
        return replace(job, has_read=await _has_worked(resources, journal))
    return job


async def _has_worked(resources: Resources, journal: Journal) -> bool:
    review = journal.state.review
    if review and review.files:
        return True
    if any(start.lines or start.workers for _, start in await journal.history.facts(ScanStart)):
        return True
    return await has_examined(journal, resources.workspace.target)


def _is_only_talk(job: Job) -> bool:
    """Whether the session began no work and met no fault. It then neither spoils nor finishes the job before it."""
    if job.has_read or job.talked_past or job.pieces_left or job.open_leads:
        return False
    return job.last_run is None or job.last_run.status in ("finished", "interrupted")


async def _latest_first(
    resources: Resources, overviews: Sequence[Overview], histories: Mapping[str, History]
) -> list[SessionInfo]:
    """The sessions that have run, by when they last worked. Talk moves none of them forward."""
    worked = []
    for overview in overviews:
        history = histories[overview.session.id]
        runs = await resources.repository.runs(history)
        unfinished = [run for run in runs if run.status != "finished"]
        is_retry = overview.retried or (overview.session.parent and not overview.first_prompt)
        if not runs or (is_retry and unfinished == runs):
            continue  # A retry takes its original's place only once it finishes.
        times = [run.started_at for run in (runs[0], *unfinished)]
        last_work = await last_seq_with(history, Read, Shown, Plan, ScanOutcome)
        last_work = max(last_work, await last_refusal_seq(history))
        if last_work > overview.session.boundary:
            times.append((await history.entry(last_work)).created_at)
        worked.append(_Worked(max(times), overview.session))
    return [each.session for each in sorted(worked, key=lambda each: each.time, reverse=True)]


async def _latest_scan(overviews: Sequence[Overview], histories: Mapping[str, History]) -> SessionInfo | None:
    scans = []
    for overview in overviews:
        history = histories[overview.session.id]
        for seq, start in await history.facts(ScanStart, overview.session.boundary + 1):
            if KINDS[start.source].has_scope:
                scans.append(_Worked((await history.entry(seq)).created_at, overview.session))
    if not scans:
        return None
    return max(scans, key=lambda each: each.time).session


async def _damaged_imports(
    overviews: Sequence[Overview], histories: Mapping[str, History]
) -> dict[str, list[int]]:
    """By session, the steps that its file lacked. A whole copy is imported as a fork, which makes up for them."""
    imported = [each.session for each in overviews if each.session.origin]
    lost = {}
    for session in imported:
        steps = await lost_steps(histories[session.id])
        if own := [seq for seq in steps if seq > session.boundary]:
            lost[session.id] = own
    for fork in imported:
        if fork.parent in lost and fork.boundary < lost[fork.parent][0]:
            del lost[fork.parent]
    return lost
