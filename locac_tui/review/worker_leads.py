"""The leads that workers raise. A scan takes each over, so that the auditor or a later worker can settle it."""

from collections.abc import Collection, Container, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.facts import Assigned, Gap, Lead
from locac_tui.core.profiles import WORKER_KINDS
from locac_tui.core.refusals import refusal_line
from locac_tui.core.state import highest_number, settles
from locac_tui.store import scans as stored
from locac_tui.store.history import History
from locac_tui.store.rows import RunQuery


class WorkerLead(NamedTuple):
    lead: Lead  # with its `origin`
    workers: set[str]  # that have had it
    paths: list[str]  # that its first worker was given
    is_settled: bool = False


async def worker_leads(run: RunQuery) -> list[WorkerLead]:
    """A verdict settles one in whichever session it was given."""
    found = dict[str, WorkerLead]()
    settled = set[str]()
    for session, kind in await stored.sessions_with_refusals(run):
        history = await History.of(run, session)
        state = await history.state()
        for lead in state.refusals.values():
            origin = lead.origin or f"{session}:{lead.label}"
            if settles(state.verdict_on(lead.label)):
                settled.add(origin)
            if kind not in WORKER_KINDS:
                continue
            if origin not in found:
                paths = [span.path for _, given in await history.facts(Assigned) for span in given.spans]
                # Its subject is a label of the first worker's, which means nothing to the next.
                found[origin] = WorkerLead(replace(lead, origin=origin, subject=""), set(), paths)
            found[origin].workers.add(session)
    return [each._replace(is_settled=origin in settled) for origin, each in found.items()]


def open_in(raised: Iterable[WorkerLead], files: Container[str], but_for: Collection[str] = ()) -> list[Lead]:
    """The open ones that belong to one of `files`, unless one of the workers in `but_for` has them."""
    leads = []
    for each in raised:
        if each.is_settled or not each.workers.isdisjoint(but_for):
            continue
        if each.lead.path in files:
            leads.append(each.lead)
        elif path := next((path for path in each.paths if path in files), ""):
            leads.append(replace(each.lead, path=path, start_line=0, located=True))
    return leads


def workers_made_good(raised: Sequence[WorkerLead]) -> set[str]:
    """The workers that had such leads, all of which are settled now."""
    had = {worker for each in raised for worker in each.workers}
    return had - {worker for each in raised if not each.is_settled for worker in each.workers}


def taken_over(leads: Iterable[Lead], known: Sequence[Lead]) -> list[Lead]:
    """Those that a scan's session lacks, under labels of its own. Only a worker is reminded of them."""
    origins = {lead.origin for lead in known}
    new = [lead for lead in leads if lead.origin not in origins]
    first = highest_number(known, "R") + 1
    return [replace(lead, label=f"R{number}", reminded=True) for number, lead in enumerate(new, first)]


def gap_of(lead: Lead) -> Gap:
    return Gap(
        lead.path, f"locac refused a finding that no worker has recorded or withdrawn: {refusal_line(lead)}"
    )
