"""Gives a new finding its flaw, its fingerprint and the code around it, before the session stores it."""

import asyncio
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.facts import Finding
from locac_tui.core.flaw import Flaw, flaw_id
from locac_tui.core.grouping import NEAR_LINES, Known, first_open_to, near_flaws, same_claim
from locac_tui.core.opinions import Voice
from locac_tui.findings.grounds import site_of
from locac_tui.findings.masking import masked
from locac_tui.findings.register import Register
from locac_tui.findings.repeats import dismissals_in_words
from locac_tui.git.head import head_commit
from locac_tui.store import sightings as stored
from locac_tui.store.history import History
from locac_tui.store.rows import RunQuery
from locac_tui.target.files import digest


class Enrolled(NamedTuple):
    finding: Finding
    joins: Flaw | None  # as it stood before, if the register has it already
    beside: Flaw | None  # a near flaw that it did not join, since that has been cleared
    dismissals: str = ""  # what its finder is told of the triage file's decisions in the same function


async def enrol(register: Register, history: History, finding: Finding, known_as: str = "") -> Enrolled:
    """A near match never joins a cleared flaw. It would either be silenced, or reopen what a person has settled.

    `known_as` is the fingerprint that another store gave the claim.
    """
    from locac_tui.git.repository import current_branch

    target = register.code.target
    finding = replace(
        finding,
        site=await site_of(register.code, finding.citation),
        commit=await asyncio.to_thread(head_commit, target.root),
        branch=await asyncio.to_thread(current_branch, target),
        identity="",
    )
    await register.look()
    async with register.repository.writing() as writer:
        known = await _known_near(register, writer.run, finding)
        near = near_flaws(finding, known)
        cleared = [flaw for number in near if (flaw := register.group_of(number)) and _is_settled(flaw)]
        if same := same_claim(finding, known):
            number = same.flaw
            fingerprint = same.fingerprint
        else:
            closed = {sighting.flaw for flaw in cleared for sighting in flaw.sightings}
            closed |= set((await stored.flaws_of(writer.run, history)).values()) if near else set()
            number = first_open_to(near, closed) or await stored.new_flaw(writer.run)
            # Reports carry the fingerprint, and a short password could be guessed from a digest of its line.
            fingerprint = await _unused_fingerprint(writer.run, known_as or masked(finding).fingerprint)
        joins = register.group_of(number)
        finding = replace(finding, flaw=joins.id if joins else flaw_id(number), identity=fingerprint)
        await stored.promise(writer.run, history, finding, number)
    beside = cleared[0] if cleared and not joins else None
    return Enrolled(finding, joins, beside, await dismissals_in_words(register, finding))


def _is_settled(flaw: Flaw) -> bool:
    return not flaw.counts and flaw.standing.opinion.voice > Voice.FINDER


async def _known_near(register: Register, run: RunQuery, finding: Finding) -> list[Known]:
    """The findings in the same file at today's lines, and those that were recorded there since the last look."""
    cited = finding.citation
    known = [each for flaw in register.flaws_in(cited.path) for each in flaw.known_as]
    known = [each for each in known if each.citation.path == cited.path]
    lines = range(cited.start_line - NEAR_LINES, cited.end_line + NEAR_LINES + 1)
    recent = await stored.known_in(run, cited.path, lines)
    return known + [each for each in recent if not register.has_read(each.sighting, each.flaw)]


async def _unused_fingerprint(run: RunQuery, fingerprint: str) -> str:
    """An identical line that is added above a known one has its path, quote and rank, and is still another claim."""
    while await stored.flaws_by_fingerprint(run, [fingerprint]):
        fingerprint = digest(fingerprint) + digest(f"{fingerprint}, again")
    return fingerprint
