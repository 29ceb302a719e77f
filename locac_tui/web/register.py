"""The register as a list to filter and sort. It is built once for each state of the register."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.flaw import STATUSES, Flaw
from locac_tui.findings.masking import AlreadyMasked
from locac_tui.service.filters import passes_filter, words_of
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
    def __init__(self, flaws: Flaws, earlier: "Listing | None" = None) -> None:
        """The rows of `earlier` are kept for the flaws that have not changed."""
        self.flaws = flaws
        known = earlier.rows if earlier else {}
        self.rows: dict[int, Row] = {}  # by the flaw's number, worst first
        for flaw in flaws.worst_first:
            row = known.get(flaw.number)
            if row is None or row.flaw is not flaw:
                row = _row_of(flaw)
            self.rows[flaw.number] = row
        self.matching = lru_cache(maxsize=16)(self._matching)
        self._masked: dict[int, Row] = {}

    def masked(self, rows: Sequence[Row], mask: Callable[[list[Row]], list[Row]]) -> AlreadyMasked[Row]:
        """Masking is most of a page's cost, so each row is masked only when it is first shown."""
        due = [row for row in rows if row.flaw.number not in self._masked]
        self._masked |= {row.flaw.number: row for row in mask(due)}
        return AlreadyMasked(self._masked[row.flaw.number] for row in rows)

    @cached_property
    def counts(self) -> Counter[tuple[str, str]]:
        """By severity and status."""
        return Counter((row.severity, row.statuses[0]) for row in self.rows.values())

    @cached_property
    def counting_in(self) -> dict[str, list[Row]]:
        """By path."""
        rows = defaultdict[str, list[Row]](list)
        for row in self.rows.values():
            if COUNTING in row.statuses:
                for path in row.paths:
                    rows[path].append(row)
        return rows

    def _matching(self, severity: str, status: str, query: str, sort: str) -> Sequence[Row]:
        rows = list(self.rows.values())
        if severity:
            rows = [row for row in rows if row.severity == severity]
        if status:
            rows = [row for row in rows if status in row.statuses]
        if query:
            rows = [row for row in rows if passes_filter(query, row.flaw.id, row.words)]
        return sorted(rows, key=_ORDERS[sort.removeprefix("-")], reverse=sort.startswith("-"))


def _row_of(flaw: Flaw) -> Row:
    statuses = [flaw.status]
    if flaw.counts:
        statuses.append(COUNTING)
    is_judged = flaw.judged_by_a_person or (flaw.is_signed and not flaw.counts)
    if not is_judged:
        statuses.append(UNJUDGED)

    finding = flaw.finding
    claims = [finding, *flaw.other_claims]
    return Row(
        flaw,
        severity=finding.severity,
        statuses=tuple(statuses),
        path=finding.citation.path,
        line=finding.citation.start_line,
        words=words_of(flaw),
        paths={each.citation.path for each in claims},
        others=len(flaw.other_claims),
    )
