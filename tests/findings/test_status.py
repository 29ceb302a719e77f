"""When a flaw counts: a table of cases for the one function that decides it."""

from typing import NamedTuple

import pytest
from msgspec.structs import replace

from locac_tui.core.facts import Anchor, Verdict
from locac_tui.core.opinions import NO_VERDICT, Claim, Opinion, Original, Voice
from locac_tui.findings.status import standing_of

INTACT = Anchor("app.py", "ping", "as it was")
CHANGED = Anchor("auth.py", "check", "as it no longer is")
LATER = 100  # an order after that of every verdict here


def said(voice, ruling, *rests_on, original=None):
    return Opinion(Verdict("F1", ruling, "why", severity="high"), voice, rests_on=rests_on, original=original)


def person(ruling, *rests_on):
    return said(Voice.PERSON, ruling, *rests_on)


def fix_tested(*rests_on):
    return said(Voice.TEST, "fixed", *rests_on)


def challenge(ruling, *rests_on):
    return said(Voice.SECOND_OPINION, ruling, *rests_on)


def finder(ruling, *rests_on):
    return said(Voice.FINDER, ruling, *rests_on)


def duplicate(severity="high", **original):
    return said(Voice.FINDER, "duplicate", original=Original("V2", severity, **original))


def claim(*opinions, severity="high", **more):
    """The opinions are given oldest first."""
    return Claim(severity, [replace(each, order=order) for order, each in enumerate(opinions, 1)], **more)


class Row(NamedTuple):
    claims: list
    status: str
    unheeded: str = ""  # part of the reason why a verdict clears nothing


CASES = {
    "nobody has judged it": Row([claim()], "open"),
    "its finder confirms it": Row([claim(finder("confirmed"))], "confirmed"),
    "a person refutes it": Row([claim(person("refuted", INTACT))], "refuted"),
    "the code of a refutation changes": Row([claim(person("refuted", INTACT, CHANGED))], "open", "auth.py"),
    "a person accepts it": Row([claim(person("accepted", INTACT))], "accepted"),
    "a person fixes what they accepted": Row(
        [claim(person("accepted", INTACT), person("fixed", INTACT))], "fixed"
    ),
    "an accepted flaw is rated worse": Row(
        [claim(person("accepted", INTACT), severity="critical")], "open", "now rated critical"
    ),
    "an accepted flaw is rated lower": Row([claim(person("accepted", INTACT), severity="low")], "accepted"),
    "a refuted flaw is found again": Row([claim(person("refuted", INTACT), finder("confirmed"))], "refuted"),
    "it is found again with evidence in new code": Row(
        [claim(person("refuted", INTACT), last_evidence_in_new_code=LATER)], "open", "changed since"
    ),
    "a lapsed dismissal does not fall back on a model's": Row(
        [claim(finder("refuted", INTACT), person("refuted", CHANGED))], "open", "auth.py"
    ),
    "a model refutes it with evidence": Row([claim(finder("refuted", INTACT))], "refuted"),
    "a model refutes it without": Row([claim(finder("refuted"))], "open", "no checked evidence"),
    "the evidence of a model changes": Row([claim(finder("refuted", CHANGED))], "open", "auth.py"),
    "a challenge refutes it without evidence": Row(
        [claim(finder("confirmed"), challenge("refuted"))], "confirmed", "no checked evidence"
    ),
    "a challenge outranks the finder": Row(
        [claim(challenge("refuted", INTACT), finder("confirmed"))], "refuted"
    ),
    "a person outranks a challenge": Row(
        [claim(person("confirmed"), challenge("refuted", INTACT))], "confirmed"
    ),
    "two finders disagree": Row([claim(finder("unproven"), finder("refuted", INTACT))], "unproven"),
    "one finder of two is silent": Row([claim(NO_VERDICT, finder("refuted", INTACT))], "open"),
    "two people disagree": Row(
        [claim(person("confirmed"), person("refuted", INTACT))], "confirmed", "holds it confirmed"
    ),
    "a model calls it fixed": Row([claim(finder("confirmed"), finder("fixed"))], "confirmed", "no test"),
    "a tested fix follows a confirmation": Row([claim(person("confirmed"), fix_tested(INTACT))], "fixed"),
    "a person confirms it after the test": Row([claim(fix_tested(INTACT), person("confirmed"))], "confirmed"),
    "a test outranks a later challenge": Row([claim(fix_tested(INTACT), challenge("confirmed"))], "fixed"),
    "a fix does not replace a refutation": Row(
        [claim(person("refuted", INTACT), fix_tested(INTACT))], "refuted"
    ),
    "a fix is undone": Row([claim(person("confirmed"), person("fixed", CHANGED))], "confirmed", "auth.py"),
    "a fixed flaw is found again": Row([claim(fix_tested(INTACT), last_found=LATER)], "open", "found again"),
    "a person reopens it": Row([claim(challenge("refuted", INTACT), person("open"))], "open"),
    "anyone may judge after that": Row([claim(person("open"), finder("confirmed"))], "confirmed"),
    "a file dismisses it": Row([claim(said(Voice.FILE, "refuted", INTACT))], "open", "imported"),
    "a near match is not dismissed": Row([claim(person("refuted", INTACT)), claim()], "open", "other lines"),
    "each claim is cleared": Row(
        [claim(person("accepted", INTACT)), claim(finder("refuted", INTACT))], "accepted"
    ),
    "its original counts": Row([claim(duplicate(counts=True))], "duplicate"),
    "its original is rated lower": Row([claim(duplicate("low", counts=True))], "open", "rated lower"),
    "its original was cleared by a model": Row(
        [claim(duplicate(counts=False, in_same_function=True))], "open", "no longer counts"
    ),
    "a person dismissed its original in the same function": Row(
        [claim(duplicate(counts=False, dismissed_by_a_person=True, in_same_function=True))], "duplicate"
    ),
    "a person dismissed its original in another function": Row(
        [claim(duplicate(counts=False, dismissed_by_a_person=True))], "open", "no longer counts"
    ),
    "it has no original": Row([claim(finder("duplicate"))], "open", "no other flaw"),
    "it was only ever on another branch": Row(
        [claim(person("confirmed"), other_branch="topic")], "elsewhere"
    ),
    "one of its claims is on this branch": Row([claim(other_branch="topic"), claim()], "open"),
}


@pytest.mark.parametrize("row", CASES.values(), ids=CASES)
def test_a_flaw_counts_unless_something_clears_it(row):
    standing = standing_of(row.claims, broken={CHANGED})
    assert standing.status == row.status
    assert standing.counts == (row.status in ("open", "confirmed", "unproven"))
    reasons = [each.why for each in standing.unheeded]
    assert bool(reasons) == bool(row.unheeded)
    assert all(row.unheeded in reason for reason in reasons)
