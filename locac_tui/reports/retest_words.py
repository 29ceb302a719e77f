"""What a report says of a re-test. Each outcome says whose it is, so that a model's never passes for a signed one."""

from msgspec.structs import replace

from locac_tui.core.facts import Evidence, Verdict
from locac_tui.core.flaw import Flaw
from locac_tui.core.opinions import Voice, voice_of
from locac_tui.core.text import one_line

UNREVIEWED = "model only, not reviewed"


def standing_retest(flaw: Flaw) -> Verdict | None:
    """The last re-test. A person who confirms the flaw after a model proposed a fix has overruled the model."""
    retest = flaw.last_retest
    if retest is None or retest.retest != "fixed" or not is_unreviewed(retest):
        return retest
    for verdict in reversed(flaw.verdicts):
        if verdict is retest:
            break
        if voice_of(verdict) == Voice.PERSON and verdict.ruling == "confirmed":
            return replace(verdict, retest="still there")
    return retest


def is_unreviewed(retest: Verdict) -> bool:
    """Whether it is a model's word alone. A person who accepts an outcome gives a verdict of their own."""
    return voice_of(retest) < Voice.TEST


def outcome_of(flaw: Flaw, retest: Verdict) -> str:
    """A re-test is one opinion, and must not call a flaw fixed that still counts."""
    if retest.retest == "fixed" and flaw.counts:
        return "seemed fixed"
    return retest.retest


def whose(retest: Verdict) -> str:
    if is_unreviewed(retest):
        return UNREVIEWED
    if voice_of(retest) == Voice.TEST:
        return "by a test"
    person = one_line(retest.judge, 100) or "the auditor"
    if retest.accepts_model:
        return f"by a model, accepted by {person}"
    return f"by {person}"


def evidence_of_a_fix(flaw: Flaw) -> list[Evidence]:
    """What a re-test gave for `fixed`. It is stored as evidence against, though it does not doubt the claim."""
    remarks = [remark for sighting in flaw.sightings for remark in sighting.remarks]
    fixed_in = {
        each.session: each.fact
        for each in remarks
        if isinstance(each.fact, Verdict) and each.fact.retest == "fixed"
    }
    notes = set()
    for remark in remarks:
        item = remark.fact
        verdict = fixed_in.get(remark.session)
        if verdict is None or not isinstance(item, Evidence):
            continue
        # A model's re-test has a session to itself. A test may share one with the audit.
        if is_unreviewed(verdict) or item.run:
            notes.add(item.note)
    return [each for each in flaw.evidence if each.against and each.note in notes]


def sides_of_evidence(flaw: Flaw) -> dict[Evidence, str]:
    """For a flaw that counts, the words that follow "Evidence" in the heading of each item."""
    sides = {item: "against" if item.against else "for" for item in flaw.evidence}
    return sides | dict.fromkeys(evidence_of_a_fix(flaw), "of a proposed fix")
