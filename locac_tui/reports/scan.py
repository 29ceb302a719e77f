"""What a report says of a scan: the parts that it did not review, and how many workers found each flaw."""

from locac_tui.core.closing import MAX_NOTE
from locac_tui.core.facts import Agreement, Gap
from locac_tui.core.flaw import Flaw
from locac_tui.core.session import without_advice
from locac_tui.core.text import clip, listing, plural
from locac_tui.reports.markup import bullets, code, document, inline, prose
from locac_tui.reports.report import UNCHECKED, Report

MAX_GAPS = 500
_NAMED_FILES = 30


def gaps_of(report: Report) -> list[Gap]:
    return [gap for job in report.jobs for gap in job.pieces_left]


def gap_line(gap: Gap) -> str:
    files = f" Its files: {listing([clip(place, 200) for place in gap.places], _NAMED_FILES)}." * bool(
        gap.places
    )
    return f"{clip(gap.what, 300)}: {clip(without_advice(gap.why).rstrip('.'), 600)}.{files}"


def not_reviewed_section(report: Report) -> str:
    gaps = gaps_of(report)
    rows = [inline(gap_line(gap)) for gap in gaps[:MAX_GAPS]]
    rows += [f"and {plural(len(gaps) - MAX_GAPS, 'more part')}"] * (len(gaps) > MAX_GAPS)
    return document("## What the scan did not review", bullets(rows)) if gaps else ""


def closing_notes_section(report: Report) -> str:
    notes = report.scan.notes if report.scan and not report.confirmed_only else ()
    blocks = [
        document(
            f"### {inline(clip(note.part, 200))}, by worker {code(note.worker[:8])}",
            prose(clip(note.text, 2 * MAX_NOTE)),
        )
        for note in notes[:MAX_GAPS]
    ]
    blocks += [f"The sessions of {plural(len(notes) - MAX_GAPS, 'more worker')} hold theirs."] * (
        len(notes) > MAX_GAPS
    )
    return (
        document("## The workers' closing notes (unchecked)", f"> **{UNCHECKED}**", *blocks) if notes else ""
    )


def agreement_on(report: Report, flaw: Flaw) -> Agreement | None:
    return report.scan.agreements.get(flaw.id) if report.scan else None


def agreement_properties(report: Report, flaw: Flaw) -> dict[str, object]:
    agreement = agreement_on(report, flaw)
    return {"agreement": {"found": agreement.found, "of": agreement.of}} if agreement else {}
