"""Which of the register's flaws a session answers for."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.choices import Severity
from locac_tui.core.facts import ScanStart
from locac_tui.core.flaw import Flaw, worst_first
from locac_tui.core.session import Overview
from locac_tui.coverage.scope import Scope
from locac_tui.git.change_text import Reviewed
from locac_tui.resources import Resources
from locac_tui.review.source import KINDS
from locac_tui.store.briefs import briefs_of
from locac_tui.store.journal import Journal
from locac_tui.store.sightings import findings_by_session, reviewers_from


class _Remit(NamedTuple):
    own: set[int]  # The numbers of the flaws in the session's own log.
    workers: set[str]
    scopes: list[Scope]
    reviewed: Reviewed | None
    reviewers: set[str]  # The sessions that have reviewed a change from the same base.

    def holds(self, flaw: Flaw) -> bool:
        if flaw.merged:
            return False
        finders = {each.session for each in flaw.sightings}
        if flaw.number in self.own or not self.workers.isdisjoint(finders):
            return True
        if any(scope.has(flaw.finding.citation.path) for scope in self.scopes):
            return True
        if self.reviewed is None:
            return False
        if flaw.is_gone:
            # The new lines get a fresh review, but a silent model does not outrank a person.
            changed = {file.path for file in self.reviewed.review.files}
            return flaw.counts and flaw.judged_by_a_person and flaw.finding.citation.path in changed
        # A silent reviewer does not undo what an earlier one raised, while the cited code is there.
        return self.reviewed.bears_on(flaw) or not self.reviewers.isdisjoint(finders)


async def flaws_of_session(resources: Resources, journal: Journal) -> list[Flaw]:
    """Those that it or its workers found; for a scan, all in its scope too; for a review, all in the change too."""
    history = journal.history
    scans = [start for _, start in await history.facts(ScanStart)]
    reviewed = Reviewed.of(journal.state)
    if not (journal.state.findings or scans or reviewed):
        return []

    remit = _Remit(
        own={flaw.number for flaw in (await resources.register.of_history(history)).values()},
        workers={worker for scan in scans for worker in scan.workers},
        scopes=[Scope(scan.scope) for scan in scans if KINDS[scan.source].has_scope],
        reviewed=reviewed,
        reviewers=await reviewers_from(history.read, reviewed.review.base) if reviewed else set(),
    )
    flaws = await resources.register.flaws()
    return _with_originals([flaw for flaw in flaws if remit.holds(flaw)], flaws)


async def flaws_in_scope(resources: Resources) -> list[Flaw]:
    scope = Scope((await briefs_of(resources.repository)).saved.scope)
    flaws = await resources.register.flaws()
    held = [flaw for flaw in flaws if flaw.finding.citation.outside or scope.has(flaw.finding.citation.path)]
    return _with_originals(held, flaws)


def _with_originals(held: Sequence[Flaw], register: Sequence[Flaw]) -> list[Flaw]:
    """A duplicate is cleared because its original stands for it, so what answers for one answers for both."""
    by_id = {flaw.id: flaw for flaw in register}
    answered = {flaw.id for flaw in held}
    for flaw in held:
        while not flaw.counts and flaw.duplicate_of in by_id and flaw.duplicate_of not in answered:
            flaw = by_id[flaw.duplicate_of]
            answered.add(flaw.id)
    return [flaw for flaw in register if flaw.id in answered]


async def flaws_at_the_gate(resources: Resources, journal: Journal) -> list[Flaw]:
    """For a review, those in the change or raised by it. For other work, all in scope too."""
    flaws = await flaws_of_session(resources, journal)
    if journal.state.review is None:
        flaws += await flaws_in_scope(resources)
    return worst_first({flaw.number: flaw for flaw in flaws}.values())


async def with_tallies(resources: Resources, overviews: Sequence[Overview]) -> list[Overview]:
    """Count, for each session, the flaws that count among those that it inherited, found, or had workers find."""
    found = await findings_by_session(resources.repository.database.read)
    if not any(each.findings for each in found.values()):
        return list(overviews)
    await resources.register.look()

    def counting(numbers: Iterable[int]) -> dict[int, Severity]:
        flaws = (resources.register.group_of(number) for number in numbers)
        return {flaw.number: flaw.finding.severity for flaw in flaws if flaw and flaw.counts}

    of_workers = defaultdict[str | None, set[int]](set)
    # It holds each finding's seq and flaw. A parent comes before its forks.
    seen: dict[str, list[tuple[int, int]]] = {}
    for id, session in found.items():
        inherited = seen.get(session.parent or "", [])
        seen[id] = [each for each in inherited if each[0] <= session.boundary] + session.findings
        if session.is_delegated:
            of_workers[session.parent].update(flaw for _, flaw in seen[id])

    tallied = []
    for overview in overviews:
        id = overview.session.id
        if not (seen.get(id) or of_workers[id]):
            tallied.append(overview)
            continue
        boundary = overview.session.boundary
        visible = counting({flaw for _, flaw in seen.get(id, ())} | of_workers[id])
        of_parent = counting(flaw for seq, flaw in seen.get(id, ()) if seq <= boundary)
        tallied.append(
            replace(overview, findings=Counter(visible.values()), gained=len(visible) - len(of_parent))
        )
    return tallied
