"""A fresh store lacks the flaws of a triage file. A run records those that count, so that one status rule holds."""

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from locac_tui.core.facts import Anchor, Filed, Finding, FlawVerdict, Review
from locac_tui.core.opinions import CLEARING
from locac_tui.core.text import one_line
from locac_tui.coverage.scope import Scope
from locac_tui.findings.citations import MAX_LINES
from locac_tui.findings.code_today import CodeToday
from locac_tui.findings.findings import MAX_TITLE, Findings
from locac_tui.findings.people import filed_standing
from locac_tui.findings.register import Register
from locac_tui.git.change_text import alters_lines


class _Place(NamedTuple):
    path: str
    lines: range
    is_exact: bool  # If not, the cited lines are gone, and these are their function's.


class FiledFlaw(NamedTuple):
    """A flaw that only the file knows, and that counts."""

    filed: Filed  # The decision that says most of why.
    lapsed_on: Anchor | None  # It is None if the decision would not clear the flaw anyway.
    place: _Place


async def filed_in_scope(register: Register, scope: Scope) -> list[FiledFlaw]:
    decisions = await _not_on_record(register)
    return [each for each in await _counting(register, decisions) if scope.has(each.place.path)]


async def filed_in_change(register: Register, change: Review) -> list[FiledFlaw]:
    """Those whose lines the change alters, and those whose dismissal lapsed in a file that it alters."""
    files = {file.path: file for file in change.files}
    changed = {path for file in change.files for path in (file.path, file.old_path)}
    decisions = await _not_on_record(register)
    near = {each.fingerprint for each in decisions if not changed.isdisjoint(_paths_of(each))}
    flaws = await _counting(register, [each for each in decisions if each.fingerprint in near], changed)

    def is_altered(place: _Place) -> bool:
        return place.path in files and alters_lines(files[place.path], place.lines)

    return [each for each in flaws if each.lapsed_on or is_altered(each.place)]


async def finding_for(findings: Findings, flaw: FiledFlaw) -> Finding:
    """It keeps the file's fingerprint, so that a new decision on it takes the old one's place in the file."""
    filed = flaw.filed
    place = flaw.place
    first = place.lines.start
    last = min(place.lines[-1], first + MAX_LINES - 1) if place.is_exact else first
    finding = Finding(
        "",
        one_line(filed.title, MAX_TITLE),
        filed.verdict.severity or "medium",
        await findings.cite(place.path, first, last, None),
        _description_of(flaw),
        filed.cwe,
        author="auditor",
        origin=f"decision {filed.key} of the triage file",
        imported=True,
    )
    return (await findings.add(finding, filed.fingerprint)).finding


def _description_of(flaw: FiledFlaw) -> str:
    verdict = flaw.filed.verdict
    words = f"{one_line(verdict.judge, 100)} held it {verdict.ruling}: {one_line(verdict.reason, 500)}"
    if flaw.lapsed_on:
        words += f" But {flaw.lapsed_on.breach}."
    if not flaw.place.is_exact:
        words += " Its lines have been rewritten, so the first line of their function is cited."
    return words


def _paths_of(filed: Filed) -> set[str]:
    return {anchor.path for anchor in (filed.cited, *filed.verdict.rests_on) if anchor}


async def _not_on_record(register: Register) -> list[Filed]:
    fingerprints = set[str]()
    for flaw in await register.flaws():
        fingerprints.update(flaw.fingerprints)
        for decided in flaw.decisions:
            # A finding on the same lines may have another fingerprint, as after a move.
            fact = decided.fact
            if isinstance(fact, FlawVerdict) and (filed := register.filed.named(fact.verdict.finding)):
                fingerprints.add(filed.fingerprint)
    return [filed for filed in register.filed.file.decisions if filed.fingerprint not in fingerprints]


async def _counting(
    register: Register, decisions: Sequence[Filed], paths: Container[str] | None = None
) -> list[FiledFlaw]:
    """Those whose lines or function the target still has. With `paths`, a decision lapses only by code in those."""
    anchors = {anchor for filed in decisions for anchor in filed.verdict.rests_on}
    if paths is not None:
        anchors = {anchor for anchor in anchors if anchor.path in paths}
    broken = (await register.code.survey((), anchors)).broken
    by_flaw = defaultdict[str, list[Filed]](list)
    for filed in decisions:
        by_flaw[filed.fingerprint].append(filed)

    counting = []
    for words in by_flaw.values():
        if not filed_standing([register.filed.decided(each) for each in words], broken).counts:
            continue
        filed, lapsed_on = _why_it_counts(words, broken)
        anchor = filed.cited or lapsed_on
        if anchor and (place := await _place_today(register.code, anchor)):
            counting.append(FiledFlaw(filed, lapsed_on, place))
    return counting


def _why_it_counts(words: Sequence[Filed], broken: Container[Anchor]) -> tuple[Filed, Anchor | None]:
    dismissals = [each for each in words if each.verdict.ruling in CLEARING]
    for filed in dismissals:
        for anchor in filed.verdict.rests_on:
            if anchor in broken:
                return filed, anchor
    others = [each for each in words if each not in dismissals]
    return (others or dismissals)[-1], None


async def _place_today(code: CodeToday, anchor: Anchor) -> _Place | None:
    home = await code.function_of(anchor)
    if home is None:
        # The function may have been renamed.
        bare = code.files[anchor.path].bare
        spans = bare.whole.find(anchor.lines, anchor.length) if bare else []
        return _Place(anchor.path, spans[0], is_exact=True) if spans else None

    path, function = home
    if spans := function.find(anchor.lines, anchor.length):
        return _Place(path, spans[0], is_exact=True)
    if function.lines:
        return _Place(path, range(min(function.lines), max(function.lines) + 1), is_exact=False)
    return None
