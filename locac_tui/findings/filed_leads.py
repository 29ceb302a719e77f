"""A fresh store lacks the flaws of a triage file. So each that counts becomes a lead, which a gate waits for."""

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from locac_tui.core.facts import Anchor, Filed, Lead, Review
from locac_tui.core.opinions import CLEARING
from locac_tui.core.state import highest_number
from locac_tui.core.text import one_line
from locac_tui.coverage.scope import Scope
from locac_tui.findings.code_today import CodeToday
from locac_tui.findings.people import filed_standing
from locac_tui.findings.register import Register
from locac_tui.git.change_text import alters_lines

SCANNER = "the triage file"


class _Counting(NamedTuple):
    """A flaw that only the file knows, and that counts."""

    filed: Filed  # the decision that says most of why
    lapsed_on: Anchor | None  # None if the decision would not clear the flaw anyway


class _Place(NamedTuple):
    path: str
    lines: range = range(0)


async def leads_in_scope(register: Register, scope: Scope, known: Sequence[Lead]) -> list[Lead]:
    """One for each such flaw in scope whose function the target still has."""
    decisions = await _not_on_record(register, known)
    anchors = {anchor for filed in decisions for anchor in filed.verdict.rests_on}
    placed = []
    for flaw in await _counting(register, decisions, anchors):
        place = await _place_today(register.code, flaw.filed.cited)
        if place and scope.has(place.path):
            placed.append((flaw, place))
    return _leads_on(placed, known)


async def leads_in_change(register: Register, change: Review, known: Sequence[Lead]) -> list[Lead]:
    """One for each such flaw whose lines the change alters, or whose dismissal lapsed in a file that it alters."""
    files = {file.path: file for file in change.files}
    changed = {path for file in change.files for path in (file.path, file.old_path)}
    decisions = await _not_on_record(register, known)
    anchors = {anchor for filed in decisions for anchor in filed.verdict.rests_on if anchor.path in changed}
    placed = []
    for flaw in await _counting(register, decisions, anchors):
        if flaw.lapsed_on:
            # It is placed in the code that changed, since a review is given that.
            place = await _place_today(register.code, flaw.lapsed_on)
            placed.append((flaw, place or _Place(flaw.lapsed_on.path)))
        elif flaw.filed.cited and flaw.filed.cited.path in changed:
            place = await _place_today(register.code, flaw.filed.cited)
            if place and place.path in files and alters_lines(files[place.path], place.lines):
                placed.append((flaw, place))
    return _leads_on(placed, known)


async def _not_on_record(register: Register, known: Sequence[Lead]) -> list[Filed]:
    recorded = {lead.details for lead in known if lead.scanner == SCANNER}
    for flaw in await register.flaws():
        recorded.update(flaw.fingerprints)
    return [filed for filed in register.filed.file.decisions if filed.fingerprint not in recorded]


async def _counting(register: Register, decisions: Sequence[Filed], anchors: set[Anchor]) -> list[_Counting]:
    """Only `anchors` are checked against today's code."""
    broken = (await register.code.survey((), anchors)).broken
    by_flaw = defaultdict[str, list[Filed]](list)
    for filed in decisions:
        by_flaw[filed.fingerprint].append(filed)

    counting = []
    for words in by_flaw.values():
        if filed_standing([register.filed.decided(each) for each in words], broken).counts:
            counting.append(_why_it_counts(words, broken))
    return counting


def _why_it_counts(words: Sequence[Filed], broken: Container[Anchor]) -> _Counting:
    dismissals = [each for each in words if each.verdict.ruling in CLEARING]
    for filed in dismissals:
        for anchor in filed.verdict.rests_on:
            if anchor in broken:
                return _Counting(filed, anchor)
    others = [each for each in words if each not in dismissals]
    return _Counting((others or dismissals)[-1], None)


async def _place_today(code: CodeToday, anchor: Anchor | None) -> _Place | None:
    """The anchor's lines or, if those are gone, its function."""
    if anchor is None or (home := await code.function_of(anchor)) is None:
        return None
    path, function = home
    if anchor.kind == "cited" and (spans := function.find(anchor.lines, anchor.length)):
        return _Place(path, range(spans[0].start, spans[-1].stop))
    if not function.lines:
        return None
    return _Place(path, range(min(function.lines), max(function.lines) + 1))


def _leads_on(placed: Sequence[tuple[_Counting, _Place]], known: Sequence[Lead]) -> list[Lead]:
    leads = []
    for number, (flaw, place) in enumerate(placed, highest_number(known, "L") + 1):
        filed = flaw.filed
        lead = Lead(
            f"L{number}",
            SCANNER,
            filed.key,
            _message(flaw),
            filed.verdict.severity or "medium",
            place.path,
            start_line=place.lines.start,
            end_line=place.lines.start,
            cwe=filed.cwe,
            details=filed.fingerprint,
        )
        leads.append(lead)
    return leads


def _message(flaw: _Counting) -> str:
    filed = flaw.filed
    message = one_line(filed.title, 200)
    if filed.cited:
        message += f" (at {filed.cited.place})"
    message += f" was {filed.verdict.ruling}: {one_line(filed.verdict.reason, 500)}"
    if flaw.lapsed_on:
        message += f" But {flaw.lapsed_on.breach}."
    return f"{message} Does the flaw hold now?"
