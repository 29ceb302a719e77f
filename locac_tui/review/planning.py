"""Plans a review, in code: what is due, in which parts, and at what cost. It writes nothing and sends nothing."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.brief import Briefs
from locac_tui.core.facts import Lead, Part, ScanStart
from locac_tui.core.session import SessionInfo
from locac_tui.core.usage import Budget, Spending
from locac_tui.review.estimate import estimate_of
from locac_tui.review.mentions import Given, Lapsed, lapsed_among
from locac_tui.review.parts import part_tokens
from locac_tui.review.plan import ScanOptions, ScanPlan, lead_key, terms_of
from locac_tui.review.source import Due, Source, Today, lines_due, without
from locac_tui.review.worker_leads import WorkerLead, open_in, worker_leads
from locac_tui.store import scans as stored
from locac_tui.store.repository import Repository
from locac_tui.store.scan_starts import scan_starts


class Past(Struct):
    """What the store knows that bears on a plan."""

    finished: Sequence[stored.Finished] = ()
    spending: Sequence[Spending] = ()
    since: int = 0
    resumes: SessionInfo | None = None
    begun: Sequence[Part] = ()  # the parts of that scan on which a worker can go on
    done: frozenset[str] = frozenset()  # their workers that need not
    raised: Sequence[WorkerLead] = ()
    starts: Sequence[ScanStart] = ()  # Those of all the project's scans.

    @property
    def given(self) -> list[Given]:
        """What each worker, finished or begun, was given."""
        finished = [Given(each.worker, span) for each in self.finished for span in each.covered.spans]
        return finished + [given for part in self.begun for given in _given_with(part)]

    def going_on(self, versions: Mapping[str, str]) -> list[Part]:
        """The begun parts whose files are as they were."""
        return [part for part in self.begun if all(versions.get(s.path) == s.version for s in part.spans)]

    def refusals(self, versions: Mapping[str, str]) -> list[Lead]:
        """Those that need a new worker."""
        return open_in(self.raised, versions, {id for part in self.going_on(versions) for id in part.workers})


async def past_of(
    repository: Repository, terms: str, options: ScanOptions, model: str, within: str = ""
) -> Past:
    read = repository.database.read
    past = Past(spending=await stored.spending_of_workers(read, model), raised=await worker_leads(read))
    found = await stored.unfinished_scan(read, terms, within)
    if found and (found[1].passes, found[1].full) == (options.passes, options.full):
        past.resumes = await repository.get(found[0])
        past.since = found[1].since
        past.begun, past.done = await _begun(repository, found[1])
    elif options.full:
        past.since = await stored.newest_key(read)
    past.finished = await stored.finished_under(read, terms, past.since)
    past.starts = await scan_starts(read)
    return past


def _given_with(part: Part) -> list[Given]:
    """Its later passes are forks of its first."""
    return [Given(part.workers[0], span) for span in part.spans]


async def _begun(repository: Repository, start: ScanStart) -> tuple[list[Part], frozenset[str]]:
    """A worker that failed or was refused does not go on: its part is planned afresh."""
    ids = [id for part in start.parts for id in part.workers]
    statuses = {each.session.id: each.status for each in await repository.overviews(only=ids)}
    done = frozenset(await stored.finished_among(repository.database.read, ids))
    parts = [
        part
        for part in start.parts
        if part.workers[0] in statuses
        and not done.issuperset(part.workers)
        and all(statuses.get(id) != "refused" for id in part.workers)
    ]
    return parts, done


async def plan_of(
    source: Source,
    past: Past,
    briefs: Briefs,
    options: ScanOptions,
    *,
    model: str,
    window: int,
    budget: Budget,
    leads: Sequence[Lead] = (),
) -> ScanPlan:
    today = await source.today()
    versions = today.versions
    lapsed = await lapsed_among(past.given, past.starts, today)
    past = replace(past, begun=[part for part in past.begun if _may_go_on(part, lapsed, options)])
    begun = past.going_on(versions)
    refusals = past.refusals(versions)
    leads = [lead for lead in leads if lead.came_from == "scanner"]
    placed = [lead for lead in leads if lead.located and lead.path in versions]
    due = await asyncio.to_thread(_due, today, past, begun, placed, refusals, lapsed, options.passes)
    reviewed = today.lines - sum(each.lines for each in due) - sum(part.lines for part in begun)
    due = without(due, [span for part in options.dropped for span in part.spans])

    tokens = options.part_tokens or part_tokens(window)
    fresh = await source.cut(due, tokens, Counter(lead.path for lead in placed))
    parts = [*begun, *(replace(part, changed=lapsed.names_in(part.spans)) for part in fresh.parts)]

    has_brief = bool(briefs.saved.text or briefs.draft)
    # A brief that came later would count as a change, and all would be paid for again.
    # A survey of one part would only read that part twice.
    needs_survey = options.survey and len(parts) > 1 and not (has_brief or past.finished or begun)
    unpaid = [replace(part, passes=len(set(part.workers) - past.done)) for part in begun]
    estimate = estimate_of(
        [*unpaid, *fresh.parts],
        model,
        options.limited(budget),
        past.spending,
        survey=needs_survey,
        challenge=options.challenge,
        kind=source.kind,
    )
    return ScanPlan(
        source=source,
        today=today,
        options=options,
        model=model,
        terms=terms_of(briefs, options.focus, model, source.kind),
        part_tokens=tokens,
        parts=parts,
        reviewed=reviewed,
        estimate=estimate,
        obstacles=[*today.obstacles, *fresh.obstacles],
        leads=leads,
        stray_leads=len(leads) - len(placed),
        needs_survey=needs_survey,
        resumes=past.resumes,
        since=past.since,
        refusals=refusals,
        too_common=lapsed.too_common,
    )


def _may_go_on(part: Part, lapsed: Lapsed, options: ScanOptions) -> bool:
    """A worker that began before a definition changed may have read the old one, so its part starts afresh."""
    if any(part.spans == dropped.spans for dropped in options.dropped):
        return False
    return not any(given in lapsed.reviews for given in _given_with(part))


def _due(
    today: Today,
    past: Past,
    begun: Sequence[Part],
    leads: Sequence[Lead],
    refusals: Sequence[Lead],
    lapsed: Lapsed,
    passes: int,
) -> list[Due]:
    """What needs a new part. A file with an unchecked lead or an unsettled refusal is due again, whole."""
    going_on = {id for part in begun for id in part.workers}
    reviews = [each for each in past.finished if each.worker not in going_on and not each.covered.refused]

    checked = {lead.key for each in reviews for lead in each.covered.leads if lead.ruling}
    in_question = {lead.path for lead in leads if lead_key(lead) not in checked}
    in_question.update(lead.path for lead in refusals)
    in_question.difference_update(span.path for part in begun for span in part.spans)

    done = [span for span in lapsed.spans_that_hold(reviews) if span.path not in in_question]
    for part in begun:
        for _ in range(passes):
            done += part.spans
    return lines_due(today.subjects, done, passes)
