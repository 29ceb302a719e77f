"""Turns SARIF results into leads, and tracks their lines as files change."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Lead, Waypoint
from locac_tui.core.paths import escape_name
from locac_tui.core.state import highest_number
from locac_tui.findings.sarif_log import ScanResult, ScanRun, ScanStep, read_runs
from locac_tui.findings.sarif_paths import Matcher, PathMatch, Written
from locac_tui.target.files import digest, text_file
from locac_tui.target.target import Target

NO_PLACE = "(no place given)"
_SNIPPET_REACH = 200  # lines on either side; it bounds the work for a scan of many results
_NEAREST_FIRST = sorted(range(-_SNIPPET_REACH, _SNIPPET_REACH + 1), key=abs)


class LeadImport(Struct, frozen=True):
    leads: list[Lead]  # the new ones, located or not
    duplicates: int  # results that were known
    unmatched: list[str]  # the distinct places of the new leads that match no file
    unmatched_count: int  # the new leads that match no file
    outside: int  # of those, the ones whose place is outside the target
    excluded: int  # results that were left out, since a message may quote its file
    scanners: list[str]
    failed: bool = False  # a scan says that it did not succeed
    repeats: int = 0  # results that the file gives more than once


def read_leads(path: Path, target: Target, *, known: Sequence[Lead] = ()) -> LeadImport:
    runs = [*map(ScanRun, read_runs(path))]
    matcher = Matcher(target)
    source = escape_name(path.name)
    earlier = Counter(map(_identity, known))
    seen = set[Lead]()
    highest = highest_number(known, "L")
    leads: list[Lead] = []
    snippets: list[str] = []
    duplicates = repeats = outside = excluded = 0
    for run in runs:
        results = list(run.results())
        matches = matcher.match(place for result in results for place in result.places)
        for result in results:
            lead = _lead_of(result, run.scanner, matches)
            state = matches[result.place].state
            if state == "excluded":
                excluded += 1
            # With no place, nothing shows that two results are about the same code.
            elif lead.path and lead in seen:
                repeats += 1
            elif _take_twin(earlier, lead):
                duplicates += 1
            else:
                leads.append(replace(lead, label=f"L{highest + len(leads) + 1}", source=source))
                snippets.append(result.snippet)
                outside += state == "outside"
            seen.add(lead)
    places = [lead.path or NO_PLACE for lead in leads if not lead.located]
    distinct = list(dict.fromkeys(places))
    leads = anchored(target, leads, snippets)
    failed = any(run.failed for run in runs)
    scanners = list(dict.fromkeys(run.scanner for run in runs))
    return LeadImport(leads, duplicates, distinct, len(places), outside, excluded, scanners, failed, repeats)


def _lead_of(result: ScanResult, scanner: str, matches: Mapping[Written, PathMatch]) -> Lead:
    def waypoint(step: ScanStep) -> Waypoint:
        state, path = matches[step.place]
        if state == "excluded":  # the note may quote the file
            return Waypoint(note="a place in an excluded file")
        return Waypoint(path, step.line, step.note, state == "located")

    return Lead(
        label="",
        scanner=scanner,
        rule=result.rule,
        message=result.message,
        severity=result.severity,
        path=matches[result.place].path,
        start_line=result.start_line,
        end_line=result.end_line,
        cwe=result.cwe,
        located=matches[result.place].state == "located",
        column=result.column,
        flows=tuple(tuple(map(waypoint, flow)) for flow in result.flows),
        related=tuple(map(waypoint, result.related)),
        details=result.details,
    )


def _identity(lead: Lead) -> Lead:
    """All that the scanner said. Results that differ in any of it are never merged."""
    return replace(lead, label="", source="", anchor="")


def _take_twin(earlier: Counter[Lead], lead: Lead) -> bool:
    """Whether an earlier lead stands for this result. Each stands for only one."""
    # A lead that 0.1.0 stored has no column and no details.
    for twin in (lead, replace(lead, column=0, details="")):
        if earlier[twin]:
            earlier[twin] -= 1
            return True
    return False


def anchored(target: Target, leads: Sequence[Lead], snippets: Sequence[str]) -> list[Lead]:
    """Anchor each lead, preferring a nearby line with its snippet, since the file may have changed."""
    result = list(leads)
    for lines, indexes in _by_file(target, leads):
        for index in indexes:
            lead = leads[index]
            snippet = snippets[index]
            near = (lead.start_line + shift for shift in _NEAREST_FIRST)
            holding = (number for number in near if 0 < number <= len(lines) and snippet in lines[number - 1])
            # A snippet that no line holds may have been redacted, so it decides nothing.
            number = next(holding, lead.start_line) if snippet else lead.start_line
            result[index] = replace(
                lead, anchor=_anchor_of(lines[number - 1]) if number <= len(lines) else ""
            )
    return result


def lines_today(target: Target, leads: Sequence[Lead]) -> dict[str, int]:
    """Map each label to its current line, or 0 if gone. A lead with no anchor keeps its line."""
    today = {lead.label: lead.start_line for lead in leads}
    followed = [lead for lead in leads if lead.anchor]
    for lines, indexes in _by_file(target, followed):
        places = defaultdict(list)
        for number, line in enumerate(lines, 1):
            places[_anchor_of(line)].append(number)
        for lead in map(followed.__getitem__, indexes):
            distances = ((abs(number - lead.start_line), number) for number in places[lead.anchor])
            today[lead.label] = min(distances, default=(0, 0))[1]
    return today


def _by_file(target: Target, leads: Sequence[Lead]) -> Iterator[tuple[list[str], list[int]]]:
    """Each file's lines, with the indexes of its leads. One that cannot be read has no lines."""
    by_path = defaultdict(list)
    for index, lead in enumerate(leads):
        if lead.located and lead.start_line:
            by_path[lead.path].append(index)
    for path, indexes in by_path.items():
        file = None
        with suppress(LocacError):
            file = text_file(target, target.resolve(path))
        yield file.lines if file else [], indexes


def _anchor_of(line: str) -> str:
    return digest(line.strip()) if line.strip() else ""
