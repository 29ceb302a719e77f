"""When each flaw was last checked, and in which words people are told of that. It reads no file."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from locac_tui.core.facts import Anchor, Evidence, Finding, FlawVerdict, Verdict
from locac_tui.core.flaw import Flaw, Remark
from locac_tui.core.opinions import Voice, voice_of
from locac_tui.findings.anchors import around
from locac_tui.findings.grounds import findings_of


class Check(NamedTuple):
    """A flaw's latest re-test or, if it has had none, its finding."""

    time: float
    commit: str
    anchors: list[Anchor]  # The functions that were looked at.
    session: str = ""  # That of the worker, if a model re-tested it.


def as_found(flaw: Flaw) -> Finding:
    """The flaw's first version, before anyone gave it another place."""
    fingerprint = flaw.finding.fingerprint
    finders = [each for each in flaw.found_by if fingerprint in each.fingerprints] or flaw.found_by
    return finders[0].versions[0]


def citing(flaw: Flaw) -> list[Finding | Evidence]:
    """Its claims and its standing evidence, where they cite the target's working tree."""
    facts: list[Finding | Evidence] = [*findings_of(flaw)]
    facts += [each for each in flaw.evidence if not each.withdrawn]
    return [each for each in facts if each.citation and not (each.citation.outside or each.citation.revision)]


def last_check(flaw: Flaw) -> Check:
    remarks = [remark for sighting in flaw.sightings for remark in sighting.remarks]
    retest = flaw.last_retest
    if retest is None:
        anchors = [around(each.site.anchor) for each in citing(flaw) if each.site]
        found = as_found(flaw)
        time = next(each.time for each in remarks if each.fact is found)
        return Check(_seconds(time), found.commit, anchors)
    return _check_by(retest, flaw, remarks)


def _check_by(retest: Verdict, flaw: Flaw, remarks: Sequence[Remark]) -> Check:
    given = [(each.order, each.time, each.session) for each in remarks if each.fact is retest]
    for decided in flaw.decisions:
        if isinstance(decided.fact, FlawVerdict) and decided.fact.verdict is retest:
            given.append((decided.order, decided.time, ""))
    order, time, session = max(given)
    anchors = list(retest.rests_on)
    for remark in remarks:
        if remark.order > order and isinstance(remark.fact, Evidence) and remark.fact.site:
            anchors.append(around(remark.fact.site.anchor))
    return Check(_seconds(time), retest.commit, anchors, session)


def last_checked_commit(flaw: Flaw) -> str:
    if retest := flaw.last_retest:
        return retest.commit
    return as_found(flaw).commit


def is_proposal(retest: Verdict) -> bool:
    return voice_of(retest) < Voice.TEST


def outcome_in_words(retest: Verdict) -> str:
    """A model's `fixed` clears nothing, so it must not read like a person's."""
    if retest.retest == "fixed" and is_proposal(retest):
        return "proposed as fixed"
    return retest.retest


def last_check_in_words(flaw: Flaw) -> str:
    commit = last_checked_commit(flaw)[:8]
    if retest := flaw.last_retest:
        place = f" at {commit}" if commit else ""
        return f"re-tested{place}: {outcome_in_words(retest)}"
    if commit:
        return f"found at {commit}, not re-tested"
    return "not re-tested"


def _seconds(time: str) -> float:
    """A fact with no time is taken to be older than any file."""
    if not time:
        return 0
    return datetime.fromisoformat(time).timestamp()
