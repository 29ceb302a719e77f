"""Decides whether two findings are the same flaw."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from locac_tui.domain.facts import Citation, Finding
from locac_tui.domain.state import Case

_INDEXED_LINES = 200  # a checked citation has no more, but an imported one may claim any number
_IDLE_SPACE = re.compile(r" (?:(?<!\w )|(?!\w))")


def squeeze(text: str) -> str:
    """Remove white space, keeping one space between adjacent words."""
    return _IDLE_SPACE.sub("", " ".join(text.split()))


class FlawIndex:
    """Finds a known finding of the same flaw without comparing against each one."""

    def __init__(self, cases: Iterable[Case] = ()) -> None:
        self._cases: dict[object, list[Case]] = defaultdict(list)
        for case in cases:
            self.add(case)

    def add(self, case: Case) -> None:
        for key in _keys(case.finding.citation):
            self._cases[key].append(case)

    def twins_of(self, finding: Finding) -> Iterator[Case]:
        near = {id(case): case for key in _keys(finding.citation) for case in self._cases.get(key, ())}
        return (case for case in near.values() if _same_flaw(finding, case))


def _keys(cited: Citation) -> list[object]:
    lines = range(cited.start_line, cited.end_line + 1)[:_INDEXED_LINES]
    return [(cited.path, *cited.quote.split(), cited.occurrence), *((cited.path, line) for line in lines)]


def is_repeat(finding: Finding, case: Case) -> bool:
    """Whether a twin also quotes the very same lines. One that only overlaps may be another flaw."""
    alike = replace(finding, cwe=case.finding.cwe)
    if case.counts:
        return alike.fingerprint == case.finding.fingerprint
    if case.judged_by_a_person:  # nothing could reopen it, so what the auditor has not seen must stand apart
        return any(map(alike.inherits_from, (*case.earlier, case.finding)))
    return alike.is_surely(case.finding)


def _same_flaw(finding: Finding, case: Case) -> bool:
    known = case.finding
    # Some scanners give no CWE, so a missing one does not make it a different flaw.
    if finding.cwe and finding.cwe != known.cwe and (known.cwe or not case.from_lead):
        return False
    if is_repeat(finding, case):
        return True
    one, other = finding.citation, known.citation
    shorter, longer = sorted((squeeze(one.quote), squeeze(other.quote)), key=len)
    return (
        one.start_line <= other.end_line
        and other.start_line <= one.end_line
        and bool(shorter)
        and shorter in longer
    )
