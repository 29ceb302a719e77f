"""What a person decides about flaws: verdicts, edits, merges and splits. It all goes into the project's own log."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple, cast

from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import (
    Evidence,
    Finding,
    FlawEdit,
    FlawMerge,
    FlawSplit,
    FlawVerdict,
    RetestOutcome,
    Ruling,
    Verdict,
)
from locac_tui.core.flaw import STATUSES, Flaw, flaw_id, flaw_number
from locac_tui.core.opinions import Voice, voice_of
from locac_tui.core.text import listing, one_line
from locac_tui.findings.grounds import Grounds, findings_of, functions_today, site_of
from locac_tui.findings.last_checks import is_proposal
from locac_tui.findings.register import Register
from locac_tui.findings.retests import reasons_to_retest
from locac_tui.git.head import head_commit
from locac_tui.store import sightings as stored

MAX_REASON = 8_000


class _Given(NamedTuple):
    """A person's verdict, before it is tied to today's code."""

    flaw: Flaw
    ruling: Ruling
    reason: str
    retest: RetestOutcome | None = None
    accepts_model: bool = False


async def judge(
    register: Register,
    flaws: Sequence[Flaw],
    status: str,
    reason: str,
    *,
    retest: RetestOutcome | None = None,
    accepts_model: bool = False,
) -> None:
    """The auditor's word on each of the flaws, all or none."""
    status = status.strip().lower()
    if status not in STATUSES:
        raise LocacError(f"`{one_line(status, 40)}` is no status. Give one of {', '.join(STATUSES)}.")
    reason = reason.strip()
    if not reason or len(reason) > MAX_REASON:
        raise LocacError(
            f"A verdict needs a reason, of at most {MAX_REASON:,} characters. Say what settles it."
        )
    ruling = cast(Ruling, status)
    given = []
    for flaw in _unmerged(flaws):
        outcome = retest
        if ruling == "fixed" and flaw.last_retest:
            outcome = "fixed"  # However it is given, it is the person's word on that re-test.
        given.append(_Given(flaw, ruling, reason, outcome, accepts_model))
    await _give_verdicts(register, given)


async def uphold(register: Register, flaws: Sequence[Flaw]) -> None:
    """Make the verdict that each flaw does not heed the auditor's own, on today's code.

    That renews a dismissal of theirs that has lapsed, and accepts what a model or a file proposes. A fix that has
    changed is never taken so, since its reason would vouch for code that may be gone.
    """
    out_of_date = await reasons_to_retest(register.code, [flaw for flaw in flaws if flaw.last_retest])
    given = []
    for flaw in _unmerged(flaws):
        if flaw.unheeded is None or flaw.unheeded.opinion.ruling not in STATUSES:
            raise LocacError(f"{flaw.id} has no lapsed or proposed verdict to take. Give it one of your own.")
        verdict = flaw.unheeded.opinion.verdict
        is_stale_retest = bool(verdict.retest) and flaw.id in out_of_date
        if verdict.ruling == "fixed" and (is_stale_retest or voice_of(verdict) >= Voice.TEST):
            raise LocacError(
                f"The fix of {flaw.id} is not as it was judged. Re-test it, or call it fixed with a reason of your own."
            )
        if verdict.retest and verdict == flaw.last_retest and is_proposal(verdict):
            given.append(_Given(flaw, verdict.ruling, verdict.reason, verdict.retest, accepts_model=True))
        else:
            given.append(_Given(flaw, verdict.ruling, verdict.reason))
    await _give_verdicts(register, given)


async def edit(register: Register, flaw: Flaw, edited: Finding) -> None:
    """Store the auditor's version of the flaw's words, severity, weakness and place."""
    _unmerged([flaw])
    earlier = [
        each.fact for each in flaw.decisions if isinstance(each.fact, FlawEdit) and not each.fact.imported
    ]
    fact = FlawEdit(
        flaw.fingerprints,
        edited.title,
        edited.severity,
        edited.description,
        edited.impact,
        edited.fix,
        over=flaw.finders_severity,
        judge=register.auditor,
    )
    if earlier:
        fact = replace(fact, cwe=earlier[-1].cwe, citation=earlier[-1].citation, site=earlier[-1].site)
        fact = replace(fact, assumes=earlier[-1].assumes)
    if edited.assumes != flaw.finding.assumes:
        fact = replace(fact, assumes=edited.assumes)
    if edited.cwe != flaw.finding.cwe:
        fact = replace(fact, cwe=edited.cwe)
    if edited.citation != flaw.finding.citation:
        fact = replace(fact, citation=edited.citation, site=await site_of(register.code, edited.citation))
    await _append(register, [log.note("finding", f"{flaw.id} was edited", facts=[fact])])


async def merge(register: Register, ids: Sequence[str], into: str) -> Flaw:
    """Returns the joined flaw."""
    if flaw_number(into) in map(flaw_number, ids):
        raise LocacError(
            f"{flaw_id(flaw_number(into))} cannot be merged with itself. Give two different ids."
        )
    *others, kept = _unmerged(await register.flaws_named([*ids, into]))
    merges = [FlawMerge(_own_fingerprints(each), _own_fingerprints(kept)) for each in others]
    headline = f"{listing([each.id for each in others])} joined {kept.id}"
    await _append(register, [log.note("merge", headline, facts=merges)])
    return await register.flaw(kept.id)


async def split(register: Register, id: str) -> list[str]:
    """Undo a flaw's merges; if it has none, give its differing findings their own ids. Returns the parts."""
    flaw = await register.flaw(id)
    merged_in = [each for each in flaw.sightings if flaw.merged or each.flaw != flaw.number]
    if not merged_in and len(_own_fingerprints(flaw)) == 1:
        raise LocacError(f"{flaw.id} is no group: each time, it was found with the same quote and weakness.")
    fact = FlawSplit(tuple(each.versions[0].fingerprint for each in merged_in or flaw.sightings))
    async with register.repository.writing() as writer:
        numbers = [each.flaw for each in merged_in] or await stored.part_by_fingerprint(
            writer.run, flaw.number
        )
        await register.repository.project_log.append(
            writer, log.note("split", f"{flaw.id} was split", facts=[fact])
        )
    group = flaw.duplicate_of if flaw.merged else flaw.id
    return list(dict.fromkeys([group, *map(flaw_id, numbers)]))


async def _give_verdicts(register: Register, given: Sequence[_Given]) -> None:
    cited: list[Finding | Evidence] = []
    for each in given:
        cited += [*findings_of(each.flaw), *each.flaw.evidence]
    grounds = await Grounds.of(register.code, cited)
    commit = await asyncio.to_thread(head_commit, register.code.target.root)
    notes = []
    for flaw, ruling, reason, retest, accepts_model in given:
        rests_on = await grounds.for_verdict(ruling, findings_of(flaw), flaw.evidence)
        if ruling in ("refuted", "fixed"):
            # A triage file holds no evidence, so a verdict that replaces one of its own would forget the guards.
            guards = await functions_today(register.code, await register.filed.guards_of(flaw.finding))
            rests_on = tuple(dict.fromkeys([*rests_on, *guards]))
        verdict = Verdict(
            flaw.id,
            ruling,
            reason,
            author="auditor",
            known_by="word" if ruling == "fixed" else "",
            severity=flaw.worst_severity,
            rests_on=rests_on,
            commit=commit,
            judge=register.auditor,
            retest=retest or "",
            accepts_model=accepts_model,
        )
        fact = FlawVerdict(flaw.fingerprints, verdict)
        notes.append(log.note("verdict", f"{flaw.id} is {ruling}: {reason}", facts=[fact]))
    await _append(register, notes)


def _unmerged(flaws: Sequence[Flaw]) -> Sequence[Flaw]:
    for flaw in flaws:
        if flaw.merged:
            raise LocacError(
                f"{flaw.id} was merged into {flaw.duplicate_of}. Use that id, or split them first."
            )
    return flaws


async def _append(register: Register, notes: Sequence[log.Entry]) -> None:
    async with register.repository.writing() as writer:
        await register.repository.project_log.append(writer, *notes)


def _own_fingerprints(flaw: Flaw) -> tuple[str, ...]:
    own = (each for each in flaw.sightings if each.flaw == flaw.number)
    return tuple(dict.fromkeys(each.versions[0].fingerprint for each in own))
