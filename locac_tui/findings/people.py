"""Each person has one word on a flaw: their latest, by the time at which they gave it."""

from collections.abc import Container, Iterable, Sequence

from locac_tui.core.choices import Severity, worst_of
from locac_tui.core.facts import Anchor, FlawEdit, FlawVerdict, Verdict
from locac_tui.core.flaw import Decided
from locac_tui.core.opinions import CLEARING, Claim, Opinion, Original, Standing, voice_of
from locac_tui.findings.status import standing_of


def last_of_each_person(decisions: Iterable[Decided]) -> list[Decided]:
    """Oldest first. A word with no name may be the auditor's from before they set one, so their next replaces it."""
    last: dict[tuple[str, bool], Decided] = {}
    for decided in sorted(decisions, key=lambda each: (each.time, each.order)):
        fact = decided.fact
        assert isinstance(fact, FlawVerdict | FlawEdit)
        name = fact.judge.casefold()
        if not fact.trusted:
            last.pop(("", False), None)
            last.pop(("", True), None)
        person = (name, fact.trusted and not name)
        last.pop(person, None)
        last[person] = decided
    return list(last.values())


def opinions_in(decisions: Sequence[Decided]) -> list[Opinion]:
    """The last word of each person, and that of imported files. The decisions must be verdicts."""
    own = [each for each in decisions if not _verdict_of(each).imported]
    heard = {_words_of(each) for each in own}
    imported = [each for each in decisions if _verdict_of(each).imported and _words_of(each) not in heard]
    return _standing_words(imported) + _standing_words(own)


def filed_standing(decisions: Sequence[Decided], broken: Container[Anchor]) -> Standing:
    """That of a flaw that only a triage file knows."""
    return standing_of([Claim(_worst_severity(decisions), opinions_in(decisions))], broken)


def filed_original(key: str, decisions: Sequence[Decided], broken: Container[Anchor]) -> Original:
    """A flaw that only a triage file knows. `decisions` is empty if it is in another function."""
    if not decisions:
        return Original(key, "critical", counts=False)
    severity = _worst_severity(decisions)
    standing = filed_standing(decisions, broken)
    # It never counts, since this store has no finding that could count in its duplicate's stead.
    is_dismissed = standing.status in ("refuted", "accepted")
    return Original(key, severity, counts=False, dismissed_by_a_person=is_dismissed, in_same_function=True)


def _worst_severity(decisions: Sequence[Decided]) -> Severity:
    return worst_of(_verdict_of(each).severity or "info" for each in decisions)


def _standing_words(decisions: Sequence[Decided]) -> list[Opinion]:
    last_words = last_of_each_person(decisions)
    fixes = [each for each in last_words if _verdict_of(each).ruling == "fixed"]
    # If a fix is undone, the person's earlier confirmation stands again, but never their earlier dismissal.
    others = last_of_each_person(each for each in decisions if _verdict_of(each).ruling != "fixed")
    others = [each for each in others if each in last_words or _verdict_of(each).ruling not in CLEARING]
    opinions = []
    for decided in [*others, *fixes]:
        verdict = _verdict_of(decided)
        order = decided.order
        if verdict.ruling != "fixed":
            # A colleague's older word comes before a fix, even if it reached this store after it.
            order = min([order, *(fix.order for fix in fixes if fix.time > decided.time)])
        opinions.append(
            Opinion(verdict, voice_of(verdict), max(order, 0), verdict.rests_on, time=decided.time)
        )
    return opinions


def _verdict_of(decided: Decided) -> Verdict:
    assert isinstance(decided.fact, FlawVerdict)
    return decided.fact.verdict


def _words_of(decided: Decided) -> tuple[str, str]:
    verdict = _verdict_of(decided)
    return verdict.ruling, verdict.reason
