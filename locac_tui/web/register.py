"""The register as a list to filter and sort. It is built once for each state of the register."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.register import STATUSES, Flaw
from locac_tui.service.observer import Flaws

COUNTING = "counting"  # a filter for every status under which a flaw counts
UNJUDGED = "unjudged"  # a filter for the flaws on which no person has given a verdict
# Those that count come first.
ALL_STATUSES = tuple(
    dict.fromkeys(("confirmed", "unproven", "open", "fixed", "accepted", *STATUSES, "duplicate", "elsewhere"))
)


class Row(NamedTuple):
    flaw: Flaw
    severity: str
    statuses: tuple[str, ...]  # the filters that it passes
    path: str
    line: int
    words: str
    paths: set[str]  # its own, and those of its other claims
    others: int  # claims


_ORDERS: dict[str, Callable[[Row], Any]] = {
    "severity": lambda row: (COUNTING not in row.statuses, SEVERITIES.index(row.flaw.finding.severity)),
    "id": lambda row: row.flaw.number,
    "title": lambda row: row.flaw.finding.title.casefold(),
    "place": lambda row: (row.path, row.line),
    "status": lambda row: ALL_STATUSES.index(row.statuses[0]),
}
SORTS = tuple(sign + name for name in _ORDERS for sign in ("", "-"))


class Listing:
    def __init__(self, flaws: Flaws) -> None:
        self.flaws = flaws
        self._rows = [self._row(flaw) for flaw in flaws.worst_first]
        self.counts = Counter((row.severity, row.statuses[0]) for row in self._rows)
        self.counting_in = defaultdict[str, list[Row]](list)  # by path
        for row in self._rows:
            if COUNTING in row.statuses:
                for path in row.paths:
                    self.counting_in[path].append(row)
        self.matching = lru_cache(maxsize=16)(self._matching)

    def _matching(self, severity: str, status: str, query: str, sort: str) -> Sequence[Row]:
        rows = [
            row
            for row in self._rows
            if severity in ("", row.severity) and (not status or status in row.statuses)
        ]
        for word in query.casefold().split():
            rows = [row for row in rows if word in row.words]
        return sorted(rows, key=_ORDERS[sort.removeprefix("-")], reverse=sort.startswith("-"))

    def _row(self, flaw: Flaw) -> Row:
        finding = flaw.finding
        cited = finding.citation
        is_judged = flaw.judged_by_a_person or (flaw.is_signed and not flaw.counts)
        statuses = (flaw.status, *[COUNTING] * flaw.counts, *[UNJUDGED] * (not is_judged))
        others = flaw.other_claims
        claims = [(finding, cited), *((each, each.citation) for each in others)]
        words = " ".join(
            [flaw.id, *(f"{each.title} {each.cwe} {at.place}" for each, at in claims)]
        ).casefold()
        paths = {at.path for _, at in claims}
        return Row(flaw, finding.severity, statuses, cited.path, cited.start_line, words, paths, len(others))
