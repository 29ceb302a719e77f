"""What deleting a session does to the register. What a person has judged stays."""

from collections import defaultdict
from collections.abc import Container

from locac_tui.core import log
from locac_tui.core.choices import is_worse
from locac_tui.core.facts import FlawVerdict
from locac_tui.core.flaw import Flaw, Sighting
from locac_tui.core.profiles import KEPT
from locac_tui.core.session import SessionInfo
from locac_tui.findings.register import Register
from locac_tui.store import sightings as stored
from locac_tui.store.repository import new_id
from locac_tui.store.writer import Writer


async def flaws_lost_with(register: Register, session: str) -> list[Flaw]:
    """Those that deleting the session would remove, clear or lower."""
    family = await register.repository.family(session)
    lost = []
    for flaw in await register.flaws():
        speakers = {remark.session for each in flaw.sightings for remark in each.remarks}
        if flaw.merged or speakers.isdisjoint(family):
            continue
        left = _findings_left(flaw, family)
        if not left or (flaw.counts and _is_milder(await register.with_only(flaw, left), flaw)):
            lost.append(flaw)
    return lost


async def findings_to_keep(register: Register, session: str) -> list[Sighting]:
    """Those of the session and its workers on whose flaws a person has decided."""
    family = await register.repository.family(session)
    decided = [flaw for flaw in await register.flaws() if _has_a_persons_decision(flaw) and not flaw.merged]
    return [each for flaw in decided for each in flaw.sightings if each.session in family]


async def keep(writer: Writer, deleted: SessionInfo, sightings: list[Sighting]) -> None:
    """Move findings to sessions that hold nothing else. Labels are a session's own, so each finder gets one."""
    by_finder = defaultdict[str, list[Sighting]](list)
    for sighting in sightings:
        by_finder[sighting.session].append(sighting)
    title = "Flaws kept from a deleted session"
    for found in by_finder.values():
        kept = await writer.create(
            SessionInfo(new_id(), title, deleted.model, deleted.target, kind=KEPT.kind)
        )
        await writer.append(kept.id, [log.note("finding", title)])
        await stored.move_to(writer.run, kept.id, found)


def _has_a_persons_decision(flaw: Flaw) -> bool:
    """What a file says was decided keeps nothing, or an import could never be taken back."""
    for _, _, decision in flaw.decisions:
        said = decision.verdict if isinstance(decision, FlawVerdict) else decision
        if not said.imported:
            return True
    return False


def _findings_left(flaw: Flaw, deleted: Container[str]) -> list[Sighting]:
    is_kept = _has_a_persons_decision(flaw)
    left = []
    for sighting in flaw.sightings:
        if sighting.session not in deleted:
            left.append(_without_remarks_of(sighting, deleted))
        elif is_kept:
            left.append(sighting)
    return left


def _without_remarks_of(sighting: Sighting, sessions: Container[str]) -> Sighting:
    rest = Sighting(sighting.key, sighting.flaw, sighting.label)
    for remark in sighting.remarks:
        if remark.session not in sessions:
            rest.add(remark)
    return rest


def _is_milder(after: Flaw, before: Flaw) -> bool:
    return not after.counts or is_worse(before.finding.severity, after.finding.severity)
