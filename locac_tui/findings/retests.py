"""Which flaws are due for a re-test, and what a re-test's verdict rests on.

A flaw is due if, since its last check, the function around it or around its evidence has changed, or a definition
that one of those mentions. A definition is matched by its name alone, so in doubt a flaw is due.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.facts import Evidence, Finding, RetestOutcome, Ruling, Site, Verdict
from locac_tui.core.flaw import Flaw
from locac_tui.findings.anchors import site_in
from locac_tui.findings.changed_definitions import (
    ChangedDefinition,
    Mentions,
    changed_definitions,
    family_of,
    written_at,
)
from locac_tui.findings.code_today import CodeToday
from locac_tui.findings.grounds import Grounds, findings_of
from locac_tui.findings.last_checks import Check, as_found, citing, last_check
from locac_tui.git.head import head_commit

RULINGS: dict[RetestOutcome, Ruling] = {
    "fixed": "fixed",
    "partly fixed": "confirmed",
    "still there": "confirmed",
    "cannot tell": "unproven",
}
_SHOWN_LINES = 200  # of a function whose cited lines are gone


class Passage(NamedTuple):
    path: str
    first_line: int
    text: str

    @classmethod
    def of(cls, site: Site) -> "Passage":
        return cls(site.anchor.path, site.first_line, site.text)


class ThenAndNow(NamedTuple):
    then: Passage
    now: Passage | None  # It is None if neither the cited lines nor their function can be found.


async def reasons_to_retest(code: CodeToday, flaws: Sequence[Flaw]) -> dict[str, list[str]]:
    """By the id of each flaw that is due, what has changed."""
    checks = {flaw.id: last_check(flaw) for flaw in flaws}
    broken = (await code.survey((), {each for check in checks.values() for each in check.anchors})).broken
    reasons = {}
    for flaw in flaws:
        check = checks[flaw.id]
        changes = [anchor.breach for anchor in check.anchors if anchor in broken]
        changes += _other_changes(code, flaw, check)
        if changes:
            reasons[flaw.id] = list(dict.fromkeys(changes))

    rest = [flaw for flaw in flaws if flaw.id not in reasons]
    for id, definitions in (await changed_mentions(code, rest)).items():
        reasons[id] = [change_in_words(each) for each in definitions]
    return reasons


def change_in_words(definition: ChangedDefinition) -> str:
    named = f"{definition.name} in {definition.path}, which it mentions,"
    if not definition.is_certain:
        return f"{named} may have changed: the file was written, and git has no earlier copy"
    if definition.anchor is None:
        return f"{named} is gone"
    return f"{named} has changed"


def _other_changes(code: CodeToday, flaw: Flaw, check: Check) -> list[str]:
    """What no anchor shows. The same code can be safe in one file and not in another."""
    cited = flaw.finding.citation
    unrecorded = []
    if flaw.last_retest is None:
        unrecorded += [each.citation.path for each in citing(flaw) if each.citation and not each.site]
    if cited.revision:
        # The flaw is that lines were removed, so any edit of their file may have brought them back.
        unrecorded.append(cited.path)
    changes = [
        f"{path} was written, and locac has no record of the function as it was"
        for path in unrecorded
        if written_at(code.target, path) >= check.time
    ]
    if flaw.finding.site and not flaw.is_gone and all(each.path != cited.path for each in check.anchors):
        changes.append(f"it has moved to {cited.path}")
    return changes


async def changed_mentions(code: CodeToday, flaws: Sequence[Flaw]) -> dict[str, list[ChangedDefinition]]:
    """By the id of each flaw that has any, the definitions that it mentions and that changed since its last check."""
    by_commit = defaultdict[str, list[tuple[Flaw, Check]]](list)
    for flaw in flaws:
        check = last_check(flaw)
        by_commit[check.commit].append((flaw, check))

    found = {}
    for commit, checked in by_commit.items():
        facts = [fact for flaw, _ in checked for fact in citing(flaw)]
        families = {family_of(each.citation.path) for each in facts if each.citation}
        since = min(check.time for _, check in checked)
        changed = await changed_definitions(code, commit, since, families)
        if not changed:
            continue
        await _parse_edited(code, facts)
        for flaw, check in checked:
            # The anchors have answered for the definitions that they name.
            anchored = {(each.path, each.function) for each in check.anchors}
            definitions = [
                each
                for each in _mentioned_among(changed, code, flaw)
                if each.written_at >= check.time and (each.path, each.name) not in anchored
            ]
            if definitions:
                found[flaw.id] = definitions
    return found


def _mentioned_among(
    changed: Mapping[str, list[ChangedDefinition]], code: CodeToday, flaw: Flaw
) -> list[ChangedDefinition]:
    mentioned: list[ChangedDefinition] = []
    for fact in citing(flaw):
        if site := _site_today(code, flaw, fact):
            mentions = Mentions.of(site.anchor.path, site.text)
            for word in sorted(mentions.words & changed.keys()):
                mentioned += filter(mentions.may_mean, changed[word])
    return list(dict.fromkeys(mentioned))


async def _parse_edited(code: CodeToday, facts: Sequence[Finding | Evidence]) -> None:
    await code.files.read(each.citation.path for each in facts if each.citation)
    await code.files.parse(
        each.citation.path for each in facts if each.citation and not _is_as_kept(code, each)
    )


def _is_as_kept(code: CodeToday, fact: Finding | Evidence) -> bool:
    if fact.site is None or fact.citation is None:
        return False
    anchor = fact.site.anchor
    return anchor.path == fact.citation.path and anchor.version == code.files[anchor.path].version


def _site_today(code: CodeToday, flaw: Flaw, fact: Finding | Evidence) -> Site | None:
    if _is_as_kept(code, fact):
        return fact.site
    if fact.citation is None or fact.citation in flaw.gone:
        return None
    return site_in(code.files[fact.citation.path], fact.citation)


async def then_and_now(code: CodeToday, flaw: Flaw) -> list[ThenAndNow]:
    """The function around the flaw, as it was found and as it is. Those around its evidence follow."""
    facts = [each for each in citing(flaw) if each is not flaw.finding]
    await _parse_edited(code, [flaw.finding, *facts])
    pairs = [ThenAndNow(_passage_then(as_found(flaw)), await _passage_now(code, flaw, flaw.finding))]
    for fact in facts:
        now = await _passage_now(code, flaw, fact)
        if now is None or all(now != each.now for each in pairs):
            pairs.append(ThenAndNow(_passage_then(fact), now))
    # A file may have been excluded since, and then its old code must not be shown either.
    return [each for each in pairs if not code.target.hides(each.then.path)]


def _passage_then(fact: Finding | Evidence) -> Passage:
    if fact.site:
        return Passage.of(fact.site)
    assert fact.citation is not None
    return Passage(fact.citation.path, fact.citation.start_line, fact.citation.quote)


async def _passage_now(code: CodeToday, flaw: Flaw, fact: Finding | Evidence) -> Passage | None:
    if site := _site_today(code, flaw, fact):
        return Passage.of(site)
    if fact.site is None or (home := await code.function_of(fact.site.anchor)) is None:
        return None
    path, function = home
    file = code.files[path].text
    if file is None or not function.numbers:
        return None
    first = function.numbers[0]
    last = function.numbers[-1]
    if last - first > _SHOWN_LINES and first < fact.site.first_line < last:
        first = fact.site.first_line
    return Passage(path, first, "\n".join(file.lines[first - 1 : min(last, first + _SHOWN_LINES)]))


async def retest_verdict(
    code: CodeToday, flaw: Flaw, label: str, outcome: RetestOutcome, reason: str, *, by_test: bool = False
) -> Verdict:
    """It rests on the code as it is now, so that the flaw is due again when that changes."""
    findings = findings_of(flaw)
    grounds = await Grounds.of(code, [*findings, *flaw.evidence])
    # A test's `fixed` clears the flaw, so it rests on the fix. A model's only records what was looked at.
    anchors = [*await grounds.for_verdict("fixed" if by_test else "confirmed", findings, flaw.evidence)]
    mentions = (await changed_mentions(code, [flaw])).get(flaw.id, ())
    # With no line added or removed in the flaw's own functions, the fix is in what they mention.
    if not by_test or all(each.kind == "function" for each in anchors):
        anchors += [each.anchor for each in mentions if each.anchor]
    verdict = Verdict(
        label,
        RULINGS[outcome],
        reason,
        severity=flaw.worst_severity,
        rests_on=tuple(dict.fromkeys(anchors)),
        commit=await asyncio.to_thread(head_commit, code.target.root),
        retest=outcome,
    )
    if outcome == "fixed":
        return replace(verdict, known_by="test" if by_test else "reading")
    return verdict
