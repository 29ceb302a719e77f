"""What was audited and how, written from the record, and what the report's terms mean."""

from collections import Counter
from collections.abc import Sequence

from locac_tui import __version__
from locac_tui.core.coverage import REASONS, WITHHELD, Coverage, percent
from locac_tui.core.flaw import PROOFS, Flaw
from locac_tui.core.session import boundary_name
from locac_tui.core.text import listing, plural
from locac_tui.reports.blocks import (
    Bar,
    Block,
    Code,
    Line,
    Paragraph,
    Prose,
    Section,
    Span,
    Table,
    bullets,
    captioned,
    code_listing,
    facts,
    paragraph,
    section,
    severity,
    strong,
    table,
)
from locac_tui.reports.flaw_blocks import signature_of
from locac_tui.reports.outside_text import plain
from locac_tui.reports.report import Report, is_judged
from locac_tui.reports.retest_words import UNREVIEWED, is_unreviewed, outcome_of, standing_retest
from locac_tui.reports.status import time_in_utc

_FOLDERS = 8
_FLAWS_NAMED = 20
_GLOBS = 50
_SEVERITIES = {
    "critical": "An outsider can take over the system or its data, with little effort. Fix it at once.",
    "high": "It does serious harm, but needs an account, a user's action or an unusual setting. Fix it soon.",
    "medium": "The harm is limited, or the conditions are hard to meet. Plan a fix.",
    "low": "It does little harm alone, but helps an attack or weakens a defence.",
    "info": "It does no harm as it stands, and is worth knowing.",
}
_STATUSES = {
    "confirmed": "judged to be real, for the reason given.",
    "unproven": "examined, but neither shown nor ruled out.",
    "open": "recorded or reopened, with no verdict yet.",
    "fixed": "no longer there, as shown by a test, by reading, or on the auditor's word.",
    "accepted": "real and still there; the auditor accepted the risk.",
    "refuted": "examined and rejected.",
}
_OUTCOMES = {
    "seemed fixed": "a re-test found it fixed, but that does not clear it, so it still counts.",
    "partly fixed": "at the re-test, some input or path still reached it.",
    "still there": "at the re-test, nothing had closed it.",
    "cannot tell": "the re-test did not settle whether it is fixed, so it still counts.",
}


def not_counted(coverage: Coverage) -> dict[str, list[str]]:
    return {
        "Excluded by the auditor's settings, or part of locac's own store": coverage.excluded,
        WITHHELD: coverage.withheld,
        "Skipped by name, as dependencies or tool data": coverage.skipped,
        "Listed by git, but not checked out": coverage.absent,
        "Binary, too large or unreadable": coverage.unreadable,
        **{f"{REASONS[reason]}, set aside": paths for reason, paths in coverage.by_reason.items()},
        "Outside the scope": coverage.outside,
    }


def lines_read_in_words(coverage: Coverage) -> str:
    files = [file for file in coverage.files if file.lines]
    whole = sum(file.read >= file.lines for file in files)
    untouched = sum(not file.read for file in files)
    return (
        f"The audit read {coverage.read:,} of {plural(coverage.lines, 'line')} "
        f"({percent(coverage.read, coverage.lines)}). Of {plural(len(files), 'file')} with text, it read "
        f"{whole:,} in full, {len(files) - whole - untouched:,} in part and {untouched:,} not at all."
    )


def doubts_about(coverage: Coverage) -> list[Block]:
    doubts: list[Block] = []
    if coverage.imported:
        lines = plural(coverage.imported, "line")
        doubts.append(paragraph(f"For {lines}, only an imported file says that it was read."))
    if coverage.truncated:
        doubts.append(
            paragraph(
                "The target is too large to list in full, so more files went unread than are counted here."
            )
        )
    return doubts


def judges_of(report: Report) -> list[str]:
    """The names of the people whose verdicts are in the report."""
    signatures = filter(None, map(signature_of, report.shown))
    return sorted({each.judge for each in signatures if each.judge})


def scope_section(report: Report) -> list[Section]:
    values: dict[str, Line] = {
        "In scope": code_listing(report.coverage.scope, _GLOBS) or ["the whole target"],
        "Commit": _commit(report),
    }
    if report.is_for_client:
        return section("Scope", [facts(values), *_coverage_summed_up(report)])
    blocks: list[Block] = [facts(values | _session_facts(report))]
    blocks += captioned("The auditor asked:", [plain(request, 1_000) for request in report.requests])
    changed = [[Code(path)] for path in report.changed_files]
    blocks += captioned("The agent changed these files during the audit:", changed)
    if report.has_all_detail and report.brief.strip():
        blocks += section("The auditor's brief", [Prose(report.brief)])
    return section("Scope", blocks)


def _session_facts(report: Report) -> dict[str, Line]:
    session = report.session
    sessions = [session] if session else [each.session for each in report.sittings]
    values: dict[str, Line] = {
        "Audit begun": time_in_utc(min((each.created_at for each in sessions), default="")),
        "Report written": [*time_in_utc(report.generated_at), f", by locac {__version__}"],
    }
    if session is None:
        count = f"{len(sessions):,}"
        if imported := sum(bool(each.origin) for each in sessions):
            count += f", of which {imported:,} imported"
        return values | {"Sessions": [count]}
    line: list[Span] = [Code(session.id)]
    if session.parent:
        line += [", forked from ", Code(session.parent[:8]), f" at step {boundary_name(session.boundary)}"]
    return values | {"Session": line, "Origin": plain(session.origin)}


def _commit(report: Report) -> Line:
    if not report.commits:
        return ["not recorded; the target is now at ", Code(report.head)] if report.head else ["unknown"]
    audited = report.audited_commit
    retest = report.retest_commit
    line: list[Span] = [Code(audited), ". The audit read the files on disk, with any uncommitted changes."]
    if earlier := report.commits[report.commits.index(audited) + 1 :]:
        line += [" Earlier runs began at ", *code_listing(earlier), "."]
    if retest:
        line += [" The re-test was at ", Code(retest), "."]
    if report.moved_on:
        line += [" ", strong("The target has since moved to ", Code(report.head), ".")]
    return line


def _coverage_summed_up(report: Report) -> list[Block]:
    coverage = report.coverage
    blocks: list[Block] = [paragraph(lines_read_in_words(coverage))]
    if coverage.lines:
        blocks.append(_folders(coverage))
    left_out = [
        [f"{reason}: {plural(len(paths), 'path')}"]
        for reason, paths in not_counted(coverage).items()
        if paths
    ]
    blocks += captioned("Not reviewed, and not in these figures:", left_out)
    outside = set(coverage.outside)
    if beyond := [flaw.id for flaw in report.shown if flaw.finding.citation.path in outside]:
        said = f"Outside the scope, only single flaws were examined: {listing(beyond, _FLAWS_NAMED)}."
        blocks.append(paragraph(said))
    if report.changed_files:
        blocks.append(paragraph(f"The audit itself changed {plural(len(report.changed_files), 'file')}."))
    return blocks + doubts_about(coverage)


def _folders(coverage: Coverage) -> Table:
    """How much was read of each of the largest folders at the top of the target."""
    lines = Counter[str]()
    read = Counter[str]()
    for file in coverage.files:
        name, slash, _ = file.path.partition("/")
        folder = name + slash if slash else ""
        lines[folder] += file.lines
        read[folder] += file.read
    ranked = [folder for folder, count in lines.most_common() if count]
    groups: list[tuple[Span, list[str]]] = [(_folder_name(folder), [folder]) for folder in ranked[:_FOLDERS]]
    if rest := ranked[_FOLDERS:]:
        groups.append((plural(len(rest), "other folder"), rest))
    rows: list[list[Line]] = []
    for label, folders in groups:
        whole = sum(lines[each] for each in folders)
        part = sum(read[each] for each in folders)
        rows.append([[label], [Bar({"done": part}, whole)], [f"{percent(part, whole)} of {whole:,}"]])
    return table(("Folder", "Read", "Lines"), rows, "chart")


def _folder_name(folder: str) -> Span:
    return Code(folder) if folder else "Files at the top"


def method_section(report: Report) -> list[Section]:
    reader: Line = ["A language model"]
    if report.scripted:
        reader = ["A scripted stand-in for a model"]
    elif report.models:
        reader = ["A language model (", *code_listing(report.models), ")"]
    reading = [
        *reader,
        f" did the reading, under an auditor's direction, with locac {__version__}. Unless they are marked "
        "otherwise, locac checked each quote against its file and ran each command itself. Descriptions, "
        "severities and verdicts are the model's judgement, except where a person is named. The audit reviewed "
        "source code; it was not a test of a deployed system.",
    ]
    blocks: list[Block] = [Paragraph(reading)]
    if flaws := report.shown:
        blocks.append(bullets([_checked_by_people(report), _second_opinions(flaws), _tests(flaws)]))
    return section("Method", blocks)


def _checked_by_people(report: Report) -> Line:
    flaws = report.shown
    judged = sum(map(is_judged, flaws))
    said = f" {judged:,} of the {plural(len(flaws), 'flaw')} in this report"
    if names := judges_of(report):
        said += f" ({listing(names)})"
    return [strong("Judged by a person:"), " ", *plain(f"{said}.")]


def _second_opinions(flaws: Sequence[Flaw]) -> Line:
    given = [flaw for flaw in flaws if flaw.has_second_opinion]
    if not given:
        return [strong("Second opinion:"), " none was taken."]
    said = (
        f" a model that had not seen the first one's reasoning tried to refute {plural(len(given), 'flaw')}."
    )
    if doubted := sum(flaw.dissent.ruling != "confirmed" for flaw in given if flaw.dissent):
        said += f" It did not confirm {doubted:,} of them, and was overruled."
    return [strong("Second opinion:"), said]


def _tests(flaws: Sequence[Flaw]) -> Line:
    shown = sum(flaw.proof == PROOFS[0] for flaw in flaws)
    fixes = sum(flaw.verdict.known_by == "test" for flaw in flaws if flaw.verdict and flaw.status == "fixed")
    if not (shown or fixes):
        return [strong("Shown by a test:"), " no flaw and no fix."]
    tested = f"{plural(shown, 'flaw')} and {plural(fixes, 'fix', 'fixes')}"
    return [strong("Shown by a test:"), f" {tested}."]


def _retest_terms(flaws: Sequence[Flaw]) -> list[Line]:
    retests = [(flaw, retest) for flaw in flaws if (retest := standing_retest(flaw))]
    used = {outcome_of(flaw, retest) for flaw, retest in retests}
    meanings = {outcome: meaning for outcome, meaning in _OUTCOMES.items() if outcome in used}
    if any(is_unreviewed(retest) for _, retest in retests):
        meanings[UNREVIEWED] = "a model gave this outcome of the re-test, and no person has accepted it."
    return [[strong(f"{term.capitalize()}:"), f" {meaning}"] for term, meaning in meanings.items()]


def terms_section(report: Report) -> list[Section]:
    used = {flaw.status for flaw in report.shown}
    terms: list[Line] = [
        [strong(f"{status.capitalize()}:"), f" {meaning}"]
        for status, meaning in _STATUSES.items()
        if status in used or not report.is_for_client
    ]
    terms += _retest_terms(report.shown)
    if not report.is_for_client:
        terms.append(
            [strong("Challenge:"), " a second opinion from a fresh session whose task is to refute the flaw."]
        )
    severities: list[list[Line]] = [[[severity(name)], [meaning]] for name, meaning in _SEVERITIES.items()]
    blocks: list[Block] = [table(("Severity", "Meaning"), severities)]
    if terms:
        blocks.append(bullets(terms))
    blocks.append(
        paragraph(
            "Line numbers are those of the files when the report was written, except where the code has changed."
        )
    )
    return section("How to read this report", blocks)
