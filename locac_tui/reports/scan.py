"""What a report says of a scan: the parts that it did not review, and how many workers found each flaw."""

from locac_tui.core.closing import MAX_NOTE
from locac_tui.core.facts import Agreement, Gap
from locac_tui.core.flaw import Flaw
from locac_tui.core.session import without_advice
from locac_tui.core.text import clip, listing, plural
from locac_tui.reports.blocks import Block, Code, Notice, Prose, Section, bullets, paragraph, section, strong
from locac_tui.reports.outside_text import MAX_PROSE_CHARS, plain
from locac_tui.reports.report import UNCHECKED, Report
from locac_tui.review.plan import GO_ON, NOT_ENDED
from locac_tui.review.source import KINDS, RETEST, Kind

MAX_GAPS = 500
_NAMED_FILES = 30


def gaps_of(report: Report) -> list[Gap]:
    return [_worded(gap, KINDS[job.source]) for job in report.jobs for gap in job.pieces_left]


def _worded(gap: Gap, kind: Kind) -> Gap:
    """Every kind of review stores the same mark until it ends."""
    if gap in NOT_ENDED.gaps:
        return Gap(f"its {kind.part}s", f"the {kind.job} did not end; {GO_ON}")
    return gap


def gap_line(gap: Gap) -> str:
    line = f"{clip(gap.what, 300)}: {clip(without_advice(gap.why).rstrip('.'), 600)}."
    if gap.places:
        line += f" Its files: {listing([clip(place, 200) for place in gap.places], _NAMED_FILES)}."
    return line


def not_reviewed_section(report: Report) -> list[Section]:
    if not (gaps := gaps_of(report)):
        return []
    rows = [plain(gap_line(gap), MAX_PROSE_CHARS) for gap in gaps[:MAX_GAPS]]
    if len(gaps) > MAX_GAPS:
        rows.append([f"and {len(gaps) - MAX_GAPS:,} more"])
    return section("What was left undone", [bullets(rows)])


def closing_notes_section(report: Report) -> list[Section]:
    if not (report.scan and report.scan.notes):
        return []
    notes = report.scan.notes
    blocks: list[Block] = [Notice([strong(UNCHECKED)])]
    for note in notes[:MAX_GAPS]:
        title = [*plain(note.part, 200), ", by worker ", Code(note.worker[:8])]
        blocks.append(Section(title, [Prose(clip(note.text, 2 * MAX_NOTE))]))
    if len(notes) > MAX_GAPS:
        blocks.append(
            paragraph(f"The sessions of {plural(len(notes) - MAX_GAPS, 'more worker')} hold theirs.")
        )
    return section("The workers' closing notes (unchecked)", blocks)


def agreement_on(report: Report, flaw: Flaw) -> Agreement | None:
    """A re-test's workers do not look for flaws, so they cannot agree on one."""
    if report.scan is None or (report.job and report.job.source == RETEST.name):
        return None
    return report.scan.agreements.get(flaw.id)


def agreement_properties(report: Report, flaw: Flaw) -> dict[str, object]:
    agreement = agreement_on(report, flaw)
    return {"agreement": {"found": agreement.found, "of": agreement.of}} if agreement else {}
