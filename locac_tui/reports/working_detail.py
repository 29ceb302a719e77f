"""The sections on how the work went. The client's report has none of them, and only counts what they hold."""

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.coverage import LAPSED, Coverage, FileCoverage
from locac_tui.core.facts import Lead
from locac_tui.core.hand_reviews import BY_HAND
from locac_tui.core.text import listing, plural
from locac_tui.core.usage import dollars
from locac_tui.findings.wording import attribution
from locac_tui.reports.blocks import (
    Block,
    Code,
    Line,
    Notice,
    Paragraph,
    Prose,
    Section,
    Span,
    Term,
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
from locac_tui.reports.method import doubts_about, lines_read_in_words, not_counted
from locac_tui.reports.outside_text import MAX_CELL_CHARS, plain
from locac_tui.reports.report import UNCHECKED, Report, Sitting
from locac_tui.reports.status import refusal_blocks, time_in_utc

MAX_LEADS = 50  # It holds for each status.


def incomplete_sessions_section(report: Report) -> list[Section]:
    blocks: list[Block] = []
    if sittings := report.incomplete_sittings:
        blocks.append(bullets(map(_why_incomplete, sittings)))
    if report.session is None:
        blocks += refusal_blocks(report)
    return section("Incomplete sessions", blocks)


def _why_incomplete(sitting: Sitting) -> Line:
    session = sitting.session
    line = [Code(session.short_id), ", begun ", *time_in_utc(session.created_at)]
    line += [": ", *plain(sitting.incomplete), "."]
    if sitting.job and sitting.job.open_steps:
        line += [" Still open: ", *plain(listing([each.text for each in sitting.job.open_steps], 15, "; "))]
    return line


def prompts_section(report: Report) -> list[Section]:
    blocks = [
        Section(
            ["Session ", *plain(each.session.short_id), ": ", *plain(each.name)],
            [bullets(plain(request, 1_000) for request in each.requests)],
        )
        for each in report.sittings
        if each.requests
    ]
    return section("The auditor's prompts", blocks)


def account_section(report: Report) -> list[Section]:
    if not report.accounts:
        return []
    answers = [
        Section([f"Step {each.seq}, in answer to: ", *plain(each.request, 120)], [Prose(each.text)])
        for each in report.accounts
    ]
    return section("The model's own account (unchecked)", [Notice([strong(UNCHECKED)]), *answers])


def leads_section(report: Report) -> list[Section]:
    if not report.leads:
        return []
    groups = {name: report.leads_that_are(name) for name in ("unchecked", "unproven", "confirmed", "refuted")}
    scanners = listing(list(dict.fromkeys(lead.scanner for lead in report.leads)))
    counts = ", ".join(f"{len(leads):,} {name}" for name, leads in groups.items() if leads)
    opening = [
        f"{plural(len(report.leads), 'lead')} from ",
        *plain(scanners),
        f": {counts}. A lead is an unchecked claim, with its author's severity. "
        "It counts as a flaw only once confirmed.",
    ]
    blocks: list[Block] = [Paragraph(opening)]
    told_above = {lead.label for lead in report.open_refusals}
    for name, group in groups.items():
        leads = [lead for lead in group if lead.label not in told_above]
        if not leads:
            continue
        worst = sorted(leads, key=lambda lead: SEVERITIES.index(lead.severity))[:MAX_LEADS]
        head = ("ID", "Severity", "Rule", "Place", "Message" if name == "unchecked" else "Reason")
        listed: list[Block] = [table(head, [_lead_row(lead, report) for lead in worst], "flaws")]
        if more := len(leads) - len(worst):
            listed.append(paragraph(f"Not shown: {plural(more, 'more lead')} of no higher severity."))
        blocks += section(f"{name.capitalize()} leads", listed)
    return section(f"{report.lead_noun.capitalize()}s", blocks)


def _lead_row(lead: Lead, report: Report) -> list[Line]:
    rule = f"{lead.scanner} {lead.rule}"
    if lead.cwe:
        rule += f" ({lead.cwe})"
    said = plain(lead.message, MAX_CELL_CHARS)
    if verdict := report.lead_verdicts.get(lead.label):
        said = [*plain(verdict.reason, MAX_CELL_CHARS * 2), " (", *plain(attribution(verdict)), ")"]
    return [plain(lead.label), [severity(lead.severity)], plain(rule), _lead_place(lead, report), said]


def _lead_place(lead: Lead, report: Report) -> Line:
    if not lead.path:
        return ["none"]
    line_today = report.lead_lines.get(lead.label, lead.start_line)
    place: list[Span] = [
        Code(f"{lead.path}:{line_today or lead.start_line}" if lead.start_line else lead.path)
    ]
    if lead.start_line and not line_today:
        place.append(" (that line is gone)")
    if not lead.located:
        place.append(" (no such file in the target)")
    return place


def coverage_section(report: Report) -> list[Section]:
    coverage = report.coverage
    files = sorted((file for file in coverage.files if file.lines), key=lambda file: file.read - file.lines)
    blocks = _paths("The scope:", list(coverage.scope))
    blocks.append(
        paragraph(
            lines_read_in_words(coverage),
            " A line counts only if the file-reading tool showed it whole, or if it was given to the model for "
            "review; search hits and command output do not.",
        )
    )
    if coverage.changed:
        blocks.append(paragraph(f"What was {LAPSED} no longer counts."))
    blocks += _paths(
        "Files that were read in full:", [file.path for file in files if file.read >= file.lines]
    )
    if coverage.by_hand_in_words:
        blocks.append(paragraph(coverage.by_hand_in_words))
    for state, words in BY_HAND.items():
        blocks += _paths(f"{words.capitalize()}:", [file.path for file in coverage.by_hand(state)])
    blocks += section("Not examined", _not_examined(coverage, files))
    return section("Coverage", blocks)


def _not_examined(coverage: Coverage, files: list[FileCoverage]) -> list[Block]:
    partly: list[Line] = [
        [Code(file.path), f" ({file.read:,} of {file.lines:,} lines)"]
        for file in files
        if 0 < file.read < file.lines
    ]
    unread: list[Line] = [
        [Code(file.path), f" ({plural(file.lines, 'line')})"]
        for file in files
        if not (file.read or file.changed)
    ]
    blocks = _paths("Files that have changed since they were read:", coverage.changed)
    blocks += _paths("Files that have changed since the audited commit:", list(coverage.changed_since))
    blocks += captioned("Files that were read only in part:", partly)
    blocks += captioned("Files that were not read, largest first:", unread)
    for reason, paths in not_counted(coverage).items():
        blocks += _paths(f"{reason} (not counted above):", paths)
    return blocks + doubts_about(coverage)


def _paths(caption: str, paths: list[str]) -> list[Block]:
    return captioned(caption, [[Code(path)] for path in paths])


def cost_section(report: Report) -> list[Section]:
    models = code_listing(report.models) or ["none was called"]
    if report.scripted:
        models = ["none; a scripted stand-in played its part"]
    blocks: list[Block] = [facts({"Model": models, "Estimated cost": _cost(report)})]
    rows: list[list[Line]] = []
    for model, used in report.spend.items():
        counts = (used.input, used.cache_write, used.cache_read, used.output)
        rows.append([[Code(model)], *([f"{count:,}"] for count in counts)])
    if rows:
        blocks.append(table(("Model", "Input tokens", "Cache writes", "Cache reads", "Output tokens"), rows))
    if report.inherited:
        blocks.append(
            paragraph(
                "This session is a fork. The figures leave out the steps that it shares with its parent."
            )
        )
    return section("Model and cost", blocks)


def _cost(report: Report) -> Line:
    if report.scripted:
        return ["nothing; the token counts are made up"]
    if report.cost is None:
        return ["unknown, as a model has no known price"]
    line: list[Span] = [Term(dollars(report.cost))]
    if report.cost.unpriced:
        line += [", as no price is known for ", *code_listing(list(report.cost.unpriced))]
    return line
