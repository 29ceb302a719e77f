"""Gathers what a report says, of one session or of the whole project."""

import asyncio
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from locac_tui.core.clock import now
from locac_tui.core.coverage import Coverage
from locac_tui.core.facts import Lead, Read, Review, Shown, Verdict
from locac_tui.core.flaw import Flaw, is_flaw_id
from locac_tui.core.log import Entry, PromptEntry, ReplyEntry
from locac_tui.core.model import SCRIPTED_MODEL
from locac_tui.core.names import names_of
from locac_tui.core.session import SessionInfo
from locac_tui.core.state import last_word
from locac_tui.core.usage import Usage, add_usage, cost
from locac_tui.coverage.measuring import branch_coverage, project_coverage
from locac_tui.findings.leads import lines_today
from locac_tui.findings.masking import masked
from locac_tui.git.change_text import Reviewed
from locac_tui.git.head import head_commit, repository_prefix
from locac_tui.reports.cover import Cover, parse_cover
from locac_tui.reports.report import Account, Report, Sitting, audited_commit
from locac_tui.reports.saved_cover import covers_of
from locac_tui.resources import Resources
from locac_tui.review.gaps import Job
from locac_tui.review.jobs import job_of, jobs_of_project
from locac_tui.review.session_flaws import flaws_of_session
from locac_tui.review.so_far import scan_so_far
from locac_tui.store.briefs import briefs_of
from locac_tui.store.history import History
from locac_tui.store.import_marks import unfinished_imports
from locac_tui.store.journal import Journal
from locac_tui.system.collector import collector_paused
from locac_tui.transfer.export import sessions_in_order

_REQUESTS = 200
_ACCOUNTS = 5  # prompts
_REPLIES = 30  # that are searched for the answers to one prompt


_Key = tuple[str, str]  # a label, after the session that first wrote it


async def coverage_of(
    resources: Resources, history: History, more: Sequence[Read] = (), commit: str = ""
) -> Coverage:
    workspace = resources.workspace
    exports = await asyncio.to_thread(workspace.exports)
    return await branch_coverage(resources.repository, workspace.target, history, exports, more, commit)


async def session_report(
    resources: Resources, session: SessionInfo, *, confirmed_only: bool = False
) -> Report:
    journal = Journal(resources.repository, session)  # separate, so that a run cannot change it
    await journal.load()
    session = journal.info
    history = journal.history
    state = journal.state
    spend = journal.spend
    runs = await resources.repository.runs(history)
    flaws = await flaws_of_session(resources, journal)
    so_far = await scan_so_far(resources, journal)
    for fact in so_far.facts:
        state.apply(history.length, fact)
    by_label = await resources.register.of_history(history)
    prompts = await _prompts_of(history)
    inherited = await history.until(session.boundary).latest(ReplyEntry)
    models = sorted({*spend, *(reply.model or "" for reply in inherited)} - {""}) or [session.model]
    leads = list({lead.label: lead for _, lead in await history.facts(Lead)}.values())
    report = Report(
        session=session,
        target_name=resources.locations.target_name,
        head=await asyncio.to_thread(head_commit, resources.locations.target),
        requests=[entry.text for entry in prompts],
        runs=runs,
        job=await job_of(resources, journal, runs[-1] if runs else None),
        flaws=flaws,
        places=await resources.register.places(flaws),
        leads=leads,
        lead_lines=await asyncio.to_thread(lines_today, resources.workspace.target, leads),
        lead_verdicts={lead.label: verdict for lead in leads if (verdict := state.verdict_on(lead.label))},
        coverage=await coverage_of(resources, history, so_far.reads, audited_commit(runs, flaws)),
        models=models,
        spend=spend,
        cost=cost(spend, resources.settings.prices),
        inherited=session.boundary >= 0,
        changed_files=await resources.workspace.changed_files(history),
        scripted=SCRIPTED_MODEL in (session.model, *models),
        generated_at=now(),
        accounts=[] if confirmed_only else await _accounts(history, prompts),
        prefix=await asyncio.to_thread(repository_prefix, resources.locations.target),
        confirmed_leads={
            label if is_flaw_id(label) else by_label[label].id: became
            for label, became in _confirmed_leads(
                await history.facts(Verdict) if leads else (), {each.label: each for each in leads}
            ).items()
            if label in by_label or is_flaw_id(label)
        },
        labels={flaw.id: label for label, flaw in reversed(by_label.items())},
        confirmed_only=confirmed_only,
        reviewed=Reviewed.of(state),
        scan=state.scan,
    )
    return await asyncio.to_thread(masked, report)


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


def _confirmed_leads(
    verdicts: Sequence[tuple[int, Verdict]], by_label: Mapping[str, Lead]
) -> dict[str, list[Lead]]:
    """The leads that each finding was made of, by its label."""
    became: dict[str, list[Lead]] = {}
    for _, verdict in verdicts:
        if verdict.became and (lead := by_label.get(verdict.finding)):
            became.setdefault(verdict.became, []).append(lead)
    return became


async def project_report(
    resources: Resources,
    *,
    confirmed_only: bool = False,
    prompts: bool = False,
    with_flaws: bool = True,
    cover: Cover | None = None,
) -> Report:
    """Without `prompts`, nothing that the auditor typed to a model is in it, and so no session's title.

    `cover` takes the place of the one that is saved.
    """
    with collector_paused():
        report = await _of_all_sessions(resources, prompts=prompts, with_flaws=with_flaws)
        cover = cover or parse_cover((await covers_of(resources.repository)).saved)
        return await asyncio.to_thread(masked, replace(report, confirmed_only=confirmed_only, cover=cover))


async def _of_all_sessions(resources: Resources, *, prompts: bool, with_flaws: bool) -> Report:
    """It is not masked yet."""
    repository = resources.repository
    workspace = resources.workspace
    place = resources.locations.target
    flaws = await resources.register.flaws()
    work = _Work(resources, prompts=prompts)
    for session in await sessions_in_order(repository):
        await work.add(session)
    names: dict[str, str] = {}
    if prompts:
        names = names_of(await repository.overviews())
    sittings = work.sittings(await jobs_of_project(resources), names)
    runs = sorted((run for each in sittings for run in each.runs), key=lambda run: run.started_at)
    exports = await asyncio.to_thread(workspace.exports)
    coverage = await project_coverage(repository, workspace.target, exports, audited_commit(runs, flaws))
    if not with_flaws:
        flaws = []
    if not prompts:
        flaws = [_without_titles(flaw) for flaw in flaws]
    leads = [*work.leads.values()]
    models = sorted(work.spend.keys() - {""})
    return Report(
        session=None,
        target_name=resources.locations.target_name,
        head=await asyncio.to_thread(head_commit, place),
        requests=[],
        runs=runs,
        job=None,
        flaws=flaws,
        places=await resources.register.places(flaws),
        leads=leads,
        lead_lines=await asyncio.to_thread(lines_today, workspace.target, leads),
        lead_verdicts=work.lead_verdicts(),
        coverage=coverage,
        models=models,
        spend=work.spend,
        cost=cost(work.spend, resources.settings.prices),
        inherited=False,
        changed_files=sorted(work.changed_files),
        scripted=SCRIPTED_MODEL in (*models, *(each.session.model for each in sittings)),
        generated_at=now(),
        prefix=await asyncio.to_thread(repository_prefix, place),
        confirmed_leads={
            flaw.id: [
                lead for each in flaw.sightings for lead in work.became.get((each.session, each.label), ())
            ]
            for flaw in flaws
        },
        sittings=sittings,
        brief=(await briefs_of(repository)).saved.text,
        import_unfinished=bool(await unfinished_imports(repository.database.read)),
        with_prompts=prompts,
    )


def _without_titles(flaw: Flaw) -> Flaw:
    """The origin of an adopted finding quotes the title of a session, which is a prompt."""
    if "session " in flaw.finding.origin:
        return replace(flaw, finding=replace(flaw.finding, origin=""))
    return flaw


def _relabelled(key: _Key, fact: Lead) -> Lead:
    return replace(fact, label=f"{key[1]} of {key[0][:8]}")


class _Work:
    """What the sessions did besides their findings. Each is read from its fork on, so nothing counts twice."""

    def __init__(self, resources: Resources, *, prompts: bool) -> None:
        self.spend: dict[str, Usage] = {}
        self.changed_files: set[str] = set()
        self.leads: dict[Lead | str, Lead] = {}  # one for each result, however many sessions were given it
        self.became: dict[_Key, list[Lead]] = {}  # by finding
        self._resources = resources
        self._prompts = prompts
        self._sittings: list[Sitting] = []
        self._written_at: dict[_Key, int] = {}
        self._lead_of: dict[_Key, Lead] = {}
        self._rulings: dict[str, dict[str, list[Verdict]]] = {}  # by lead, then by session

    async def add(self, session: SessionInfo) -> None:
        repository = self._resources.repository
        workspace = self._resources.workspace
        start = session.boundary + 1
        history = await repository.history(session.id)
        self.changed_files.update(await workspace.changed_files(history, start))
        await self._add_leads(history, session.id, start)
        if session.profile.delegated:  # A scan answers for its workers, and is billed for them.
            return
        for model, used in (await repository.spend(session.id)).items():
            add_usage(self.spend, model, used)
        self._sittings.append(await self._sitting(session, history))

    def sittings(self, jobs: Mapping[str, Job], names: Mapping[str, str]) -> list[Sitting]:
        return [
            replace(each, job=jobs.get(each.session.id), name=names.get(each.session.id, ""))
            for each in self._sittings
        ]

    async def _sitting(self, session: SessionInfo, history: History) -> Sitting:
        requests = []
        if self._prompts:
            requests = [entry.text for entry in await _prompts_of(history, session.boundary + 1)]
        reviewed = None
        if found := await history.last_fact(Review):
            seq, review = found
            reviewed = Reviewed(review, [each for _, each in await history.facts(Shown, seq)])
        runs = await self._resources.repository.runs(history)
        return Sitting(session, runs, requests=requests, reviewed=reviewed)

    def lead_verdicts(self) -> dict[str, Verdict]:
        """Where sessions disagree on a lead, it is not dismissed."""
        order = ("confirmed", "unproven")
        return {
            label: min(
                filter(None, map(last_word, by_session.values())),
                key=lambda each: order.index(each.ruling) if each.ruling in order else len(order),
            )
            for label, by_session in self._rulings.items()
        }

    async def _add_leads(self, history: History, session: str, start: int) -> None:
        for seq, lead in await history.facts(Lead, start):
            key = self._key(history, lead.label, seq)
            identity: Lead | str = replace(lead, label="", source="")
            if lead.came_from != "scanner":
                identity = lead.origin or ":".join(key)
            first = self.leads.setdefault(identity, _relabelled(key, lead))
            if not lead.origin:  # A second try replaces the first.
                self.leads[identity] = replace(lead, label=first.label)
            self._lead_of[key] = first
        verdicts = await history.facts(Verdict, start) if self._lead_of else []
        named = {each.finding: self._known(history, each.finding) for _, each in verdicts}
        leads = {label: self._lead_of[key] for label, key in named.items() if key in self._lead_of}
        for _, verdict in verdicts:
            if judged := leads.get(verdict.finding):
                self._rulings.setdefault(judged.label, {}).setdefault(session, []).append(verdict)
        self.became |= {(session, label): found for label, found in _confirmed_leads(verdicts, leads).items()}

    def _key(self, history: History, label: str, seq: int) -> _Key:
        key = self._known(history, label) or (history.stretches[-1].session, label)
        self._written_at.setdefault(key, seq)
        return key

    def _known(self, history: History, label: str) -> _Key | None:
        inherited = (
            s for s in history.stretches if self._written_at.get((s.session, label), s.last + 1) <= s.last
        )
        return next(((each.session, label) for each in inherited), None)
