"""The flaws at a glance: how many there are, a chart, their table, and how they stood at a re-test."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.coverage import percent
from locac_tui.core.flaw import Flaw
from locac_tui.core.text import plural
from locac_tui.findings.wording import cautions
from locac_tui.reports.blocks import (
    Bar,
    Block,
    FlawLink,
    Line,
    Section,
    Span,
    Table,
    bullets,
    paragraph,
    section,
    severity,
    strong,
    table,
)
from locac_tui.reports.flaw_blocks import FlawWords, commit_code
from locac_tui.reports.outside_text import MAX_CELL_CHARS, plain
from locac_tui.reports.report import APART, Report, by_severity
from locac_tui.reports.retest_words import is_unreviewed, outcome_of, standing_retest, whose
from locac_tui.reports.review import whereabouts
from locac_tui.reports.weaknesses import cwe_title

FLAW_COLUMNS = ("ID", "Severity", "Flaw", "Place", "Status")

_CHART_ROWS = 8
_NOT_FREE = " That does not show that the code is free of flaws."
_RETEST_OUTCOMES = ("fixed", "seemed fixed", "partly fixed", "still there", "cannot tell")


def summary_section(report: Report) -> list[Section]:
    blocks: list[Block] = [bullets(_points(report))]
    flaws = _real_flaws(report) if report.is_for_client else report.standing
    if len(flaws) > 1:
        blocks.append(_chart(flaws))
    if flaws:
        blocks.append(table(FLAW_COLUMNS, [flaw_row(flaw, report) for flaw in flaws], "flaws"))
    return section("Summary", blocks)


def flaw_row(flaw: Flaw, report: Report) -> list[Line]:
    finding = flaw.finding
    words = FlawWords(report.places, for_client=report.is_for_client)
    title = finding.title
    marks = [whereabouts(report.reviewed, flaw)]
    if not report.is_for_client:
        marks = [*cautions(finding.citation, report.places), *marks]
        if finding.cwe:
            title += f" ({finding.cwe})"
    place: list[Span] = list(words.place_of(flaw))
    if any(marks):
        place.append(f" ({', '.join(filter(None, marks))})")
    return [
        [FlawLink(flaw.id)],
        [severity(finding.severity)],
        plain(title, MAX_CELL_CHARS),
        place,
        words.status(flaw),
    ]


def _real_flaws(report: Report) -> list[Flaw]:
    """Those that count, and those that were real and have been dealt with, worst first."""
    flaws = [*report.standing, *report.apart("accepted"), *report.apart("fixed")]
    return sorted(flaws, key=lambda flaw: (SEVERITIES.index(flaw.finding.severity), flaw.number))


def _points(report: Report) -> list[Line]:
    coverage = report.coverage
    points = [_headline(report)]
    for status, noun in APART.items():
        if apart := report.apart(status):
            severities = f" ({by_severity(apart)})" if status in ("fixed", "accepted") else ""
            points.append([f"{plural(len(apart), noun)}{severities}, set apart below."])
    refused = len(report.open_refusals)
    if refused and report.is_for_client:
        points.append([f"Not counted: {plural(refused, 'suspected flaw')} that nobody has checked."])
    elif refused and not report.session:
        verb = "is" if refused == 1 else "are"
        points.append(
            [f"{plural(refused, 'finding')} that locac refused {verb} not counted; see Incomplete sessions."]
        )
    if unchecked := len(report.leads_that_are("unchecked")):
        points.append([f"{unchecked:,} of {plural(len(report.leads), report.lead_noun)} went unchecked."])
    share = percent(coverage.read, coverage.lines).capitalize()
    where = "Scope" if report.is_for_client else "Coverage"
    points.append([f"{share} of {coverage.whole} were read{coverage.not_counting}; see {where}."])
    if coverage.by_hand_in_words:
        points.append([coverage.by_hand_in_words])
    if coverage.changed:
        points.append([f"{plural(len(coverage.changed), 'file')} changed after being read."])
    return points


def _headline(report: Report) -> Line:
    if flaws := report.standing:
        noun = "flaw" if len(flaws) == len(report.flaws) else "standing flaw"
        statuses = Counter(flaw.status for flaw in flaws)
        by_status = [
            f"{statuses[each]} {each}" for each in ("confirmed", "unproven", "open") if statuses[each]
        ]
        if report.is_for_client:
            return [strong(f"{plural(len(flaws), 'flaw')} to fix:"), f" {by_severity(flaws)}."]
        return [strong(f"{plural(len(flaws), noun)}:"), f" {by_severity(flaws)} ({', '.join(by_status)})."]
    if report.confirmed_only:
        return [strong("No open flaw is confirmed."), _NOT_FREE]
    if report.apart("fixed") or report.apart("accepted"):
        return [strong("No flaw is open."), _NOT_FREE]
    return [strong("No flaws so far." if report.incomplete else "No flaws were found."), _NOT_FREE]


def _chart(flaws: Sequence[Flaw]) -> Table:
    """A bar for each weakness, divided by severity. The flaws are worst first, and so are the bars."""
    by_weakness = defaultdict[str, list[Flaw]](list)
    for flaw in flaws:
        by_weakness[flaw.finding.cwe].append(flaw)
    groups = [(cwe_title(cwe) or "Not classified", group) for cwe, group in by_weakness.items()]
    if len(groups) > _CHART_ROWS:
        rest = groups[_CHART_ROWS - 1 :]
        others = [flaw for _, group in rest for flaw in group]
        groups = [*groups[: _CHART_ROWS - 1], (f"{len(rest):,} other weaknesses", others)]
    scale = max(len(group) for _, group in groups)
    rows: list[list[Line]] = []
    for name, group in groups:
        counts = Counter(flaw.finding.severity for flaw in group)
        bar = Bar({each: counts[each] for each in SEVERITIES if counts[each]}, scale)
        rows.append([plain(name, MAX_CELL_CHARS), [bar], [by_severity(group)]])
    return table(("Weakness", plural(len(flaws), "flaw"), "By severity"), rows, "chart")


def retest_section(report: Report) -> list[Section]:
    """Each flaw is in the table, so that one which was not checked again cannot pass for fixed."""
    flaws = _real_flaws(report)
    retests = [(flaw, retest) for flaw in flaws if (retest := standing_retest(flaw))]
    if not retests:
        return []
    outcomes = Counter(outcome_of(flaw, retest) for flaw, retest in retests)
    tally = ", ".join(f"{outcomes[each]:,} {each}" for each in _RETEST_OUTCOMES if outcomes[each])
    verb = "was" if len(retests) == 1 else "were"
    said = f"{len(retests):,} of {plural(len(flaws), 'flaw')} {verb} checked again: {tally}."
    if unreviewed := sum(is_unreviewed(retest) for _, retest in retests):
        said += f" No person has reviewed {unreviewed:,} of these outcomes, which only a model gave."
    said += " A re-test looks at these flaws alone, and is no audit of the other changes."
    then = _Column("Then", {flaw.finding.commit for flaw in flaws})
    now = _Column("Now", {retest.commit for _, retest in retests})
    rows = [
        [*flaw_row(flaw, report)[:3], then.cell("found", flaw.finding.commit), _now(flaw, now)]
        for flaw in flaws
    ]
    head: list[Line] = [["ID"], ["Severity"], ["Flaw"], then.head, now.head]
    return section("Re-test", [paragraph(said), Table(head, rows, "flaws")])


class _Column:
    """Its commit stands in the head if all its rows share one, and otherwise in each row."""

    def __init__(self, name: str, commits: set[str]) -> None:
        self._shared = min(commits) if len(commits) == 1 else ""
        self.head = _at(name, self._shared)

    def cell(self, words: str, commit: str) -> list[Span]:
        return [words] if self._shared else _at(words, commit)


def _at(words: str, commit: str) -> list[Span]:
    return [f"{words} at ", commit_code(commit)] if commit else [words]


def _now(flaw: Flaw, column: _Column) -> Line:
    """The flaw's status is added wherever it says something else than the re-test."""
    if (retest := standing_retest(flaw)) is None:
        return ["not checked again" if flaw.counts else f"{flaw.status}; not checked again"]
    line = column.cell(outcome_of(flaw, retest), retest.commit)
    line += [" ", *plain(f"({whose(retest)})")]
    if retest.retest == "fixed" and flaw.counts:
        line.append("; it still counts")
    elif not flaw.counts and flaw.status != retest.retest:
        line.append(f"; now {flaw.status}")
    return line
