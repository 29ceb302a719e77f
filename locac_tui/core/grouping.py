"""Which flaw a new finding joins: one at the same lines with the same weakness, or else a near and related one."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from locac_tui.core.facts import Citation, Finding
from locac_tui.core.quotes import squeeze

NEAR_LINES = 5
# Weaknesses that two reviewers often choose between for one flaw.
_FAMILIES = (
    {22, 23, 24, 29, 35, 36, 59, 61, 73, 706},
    {74, 77, 78, 88},
    {74, 89, 564, 943},
    {74, 94, 95, 96, 917, 1336},
    {79, 80, 83, 116},
    {284, 285, 639, 862, 863},
    {287, 288, 290, 306},
    {259, 321, 798},
    {326, 327, 328, 916},
    {330, 331, 338},
    {400, 409, 770, 1333},
    {200, 209, 532},
    {119, 120, 121, 122, 125, 787},
    {611, 776},
    {502, 915},
)


class Known(NamedTuple):
    """A finding that the register has in the same file."""

    sighting: int
    flaw: int
    fingerprint: str
    cwe: str
    citation: Citation
    is_gone: bool = False


def same_claim(finding: Finding, known: Sequence[Known]) -> Known | None:
    present = (each for each in known if not each.is_gone and each.cwe == finding.cwe)
    return next((each for each in present if is_same_code(finding.citation, each.citation)), None)


def near_flaws(finding: Finding, known: Sequence[Known]) -> list[int]:
    """The nearest comes first."""
    cited = finding.citation
    near = [
        each
        for each in known
        if each.citation.start_line <= cited.end_line + NEAR_LINES
        and each.citation.end_line >= cited.start_line - NEAR_LINES
    ]
    near.sort(key=lambda each: (abs(each.citation.start_line - cited.start_line), each.flaw))
    # A finding with no CWE must not join two unrelated weaknesses.
    unrelated = {each.flaw for each in near if not _are_related(each.cwe, finding.cwe)}
    return list(dict.fromkeys(each.flaw for each in near if each.flaw not in unrelated))


def first_open_to(near: Sequence[int], closed: Container[int]) -> int | None:
    return next((flaw for flaw in near if flaw not in closed), None)


def is_same_code(one: Citation, other: Citation) -> bool:
    """Both must have today's lines."""
    if (one.path, one.start_line, bool(one.revision)) != (other.path, other.start_line, bool(other.revision)):
        return False
    return squeeze(one.quote) == squeeze(other.quote)


def family_of(cwe: str) -> str:
    """One name for all the weaknesses that reviewers choose between, or else the weakness itself."""
    for family in _FAMILIES:
        names = [f"CWE-{number}" for number in sorted(family)]
        if cwe in names:
            return " ".join(names)
    return cwe


def _are_related(cwe: str, other: str) -> bool:
    if not cwe or not other or cwe == other:
        return True
    numbers = {int(each.removeprefix("CWE-")) for each in (cwe, other)}
    return any(numbers <= family for family in _FAMILIES)
