"""The flaws at a glance: how many there are, a chart, their table, and how they stood at a re-test."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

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
    Paragraph,
    Section,
    Span,
    Table,
    bullets,
    code_listing,
    section,
    severity,
    strong,
    table,
)
from locac_tui.reports.flaw_blocks import FlawWords, commit_code
from locac_tui.reports.outside_text import MAX_CELL_CHARS, plain
from locac_tui.reports.report import APART, Report, by_severity
from locac_tui.reports.review import whereabouts
from locac_tui.reports.weaknesses import cwe_title

FLAW_COLUMNS = ("ID", "Severity", "Flaw", "Place", "Status")

_CHART_ROWS = 8
_NOT_FREE = " That does not show that the code is free of flaws."
_RETEST_OUTCOMES = ("fixed", "partly fixed", "still there", "cannot tell")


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
    place: list[Span] = [words.place(finding.citation)]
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
    return sorted(flaws, key=lambda flaw: SEVERITIES.index(flaw.finding.severity))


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
    """A bar for each of the commonest weaknesses, divided by severity."""
    by_weakness = defaultdict[str, list[Flaw]](list)
    for flaw in flaws:
        by_weakness[flaw.finding.cwe].append(flaw)
    ranked = sorted(by_weakness.items(), key=lambda pair: -len(pair[1]))
    groups = [(cwe_title(cwe) or "Not classified", group) for cwe, group in ranked]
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
    retests = [retest for flaw in flaws if (retest := flaw.last_retest)]
    if not retests:
        return []
    outcomes = Counter[str](retest.retest for retest in retests)
    tally = ", ".join(f"{outcomes[each]:,} {each}" for each in _RETEST_OUTCOMES if outcomes[each])
    line = [
        f"{len(retests):,} of {plural(len(flaws), 'flaw')} {'was' if len(retests) == 1 else 'were'} checked again: ",
        f"{tally}. They were found at ",
        *_commits(flaw.finding.commit for flaw in flaws if flaw.last_retest),
        " and checked again at ",
        *_commits(retest.commit for retest in retests),
        ".",
    ]
    rows = [[*flaw_row(flaw, report)[:3], _then(flaw), _now(flaw)] for flaw in flaws]
    return section("Re-test", [Paragraph(line), table((*FLAW_COLUMNS[:3], "Then", "Now"), rows, "flaws")])


def _commits(commits: Iterable[str]) -> Line:
    known = list(dict.fromkeys(commit[:8] for commit in commits if commit))
    if not known:
        return ["a commit that was not recorded"]
    return ["commit " if len(known) == 1 else "commits ", *code_listing(known)]


def _at(words: str, commit: str) -> list[Span]:
    return [f"{words} at ", commit_code(commit)] if commit else [words]


def _then(flaw: Flaw) -> Line:
    return _at("found", flaw.finding.commit)


def _now(flaw: Flaw) -> Line:
    """A re-test is one opinion, so the flaw's status is added wherever that says something else."""
    if (retest := flaw.last_retest) is None:
        return ["not checked again" if flaw.counts else f"{flaw.status}; not checked again"]
    line = _at(retest.retest, retest.commit)
    if retest.retest == "fixed" and flaw.counts:
        line.append("; not established, so it still counts")
    elif not flaw.counts and flaw.status != retest.retest:
        line.append(f"; now {flaw.status}")
    return line
