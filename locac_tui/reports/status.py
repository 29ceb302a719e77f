"""What a report says first: whether the work is complete, and what the report leaves out."""

from locac_tui.core.facts import Lead
from locac_tui.core.refusals import refusal_line
from locac_tui.core.session import Run
from locac_tui.core.text import plural
from locac_tui.reports import scan
from locac_tui.reports.blocks import Block, Line, Notice, Span, captioned, strong
from locac_tui.reports.outside_text import MAX_CELL_CHARS, MAX_PROSE_CHARS, plain
from locac_tui.reports.report import SCRIPTED, Report
from locac_tui.review.gaps import gaps_of

_NOT_CLEAN = "It may have missed flaws that a finished audit would find, so do not read it as a clean result."


def status_blocks(report: Report) -> list[Block]:
    blocks: list[Block] = [_status(report)]
    if report.scripted:
        blocks.append(Notice([strong(SCRIPTED)], is_warning=True))
    if report.damage and not report.is_for_client:
        blocks.append(Notice([strong(*plain(report.damage))], is_warning=True))
    if report.omission:
        blocks.append(Notice([report.omission]))
    if report.is_for_client:
        return blocks
    runs = [_run_line(number, run, report) for number, run in report.cut_short]
    blocks += captioned("Runs that did not finish:", runs, len(runs))
    steps = [
        [*plain(step.text, MAX_CELL_CHARS), " (begun)" if step.status == "active" else " (not begun)"]
        for step in report.open_steps
    ]
    blocks += captioned("Steps of the plan that are still open:", steps)
    if report.session:
        blocks += refusal_blocks(report)
    return blocks


def refusal_blocks(report: Report) -> list[Block]:
    """The list is never cut, since a refused finding must not vanish."""
    lines = [_refusal_line(each) for each in report.open_refusals]
    caption = "Findings that locac refused, and that the model neither recorded nor withdrew:"
    return captioned(caption, lines, len(lines))


def time_in_utc(stamp: str) -> Line:
    return plain(f"{stamp[:10]} {stamp[11:16]} UTC") if stamp else []


def _status(report: Report) -> Notice:
    extent = report.extent
    if report.incomplete:
        line = [
            strong("Status: INCOMPLETE."),
            " This audit is incomplete because ",
            *plain(why_incomplete(report), MAX_PROSE_CHARS),
            f". {_NOT_CLEAN} {extent[0].upper()}{extent[1:]}.",
        ]
        return Notice(line, is_warning=True)
    if report.is_for_client:
        return Notice([strong(f"Status: complete; {extent}.")])
    done = "The last run finished and no step of the plan is open."
    if report.session is None:
        done = "The project's latest job and its latest scan, if it has one, left nothing undone."
    return Notice([strong(f"Status: complete; {extent}."), f" {done}"])


def why_incomplete(report: Report) -> str:
    """A client is told of the same gaps, counted, and with no word of sessions or of what was claimed."""
    if not report.is_for_client:
        return report.incomplete
    kinds = {gap.kind for job in report.jobs for gap in gaps_of(job)}
    reasons = []
    if "run" in kinds:
        reasons.append("the review stopped before its end")
    if steps := sum(len(job.open_steps) for job in report.jobs):
        reasons.append(f"it left {plural(steps, 'step')} of its plan open")
    left = scan.gaps_of(report)
    flaw_ids = {flaw.id for flaw in report.flaws}  # The pieces of a re-test are flaws.
    if pieces := sum(flaw_ids.isdisjoint(gap.places) for gap in left):
        reasons.append(f"it left {plural(pieces, 'part')} of its scope unreviewed")
    if due := flaw_ids.intersection(place for gap in left for place in gap.places):
        reasons.append(f"{plural(len(due), 'flaw is', 'flaws are')} due for a re-test")
    if leads := sum(len(job.open_leads) for job in report.jobs):
        reasons.append(f"it left {plural(leads, 'suspected flaw')} unchecked")
    if "import" in kinds or report.import_unfinished:
        reasons.append("part of its record was lost in a transfer")
    if "reading" in kinds or not report.jobs:
        reasons.append("its latest work read none of the code")
    return ", and ".join(reasons) or "some of its work is not done"


def _run_line(number: int, run: Run, report: Report) -> Line:
    line: list[Span] = [f"Run {number} of {len(report.runs)}"]
    if run.started_at:
        line += [" (started ", *time_in_utc(run.started_at), ")"]
    line += [": ", strong(*plain(run.status))]
    if run.reason:
        line += [". ", *plain(run.reason, MAX_CELL_CHARS)]
    return line


def _refusal_line(lead: Lead) -> Line:
    line: list[Span] = [strong(*plain(refusal_line(lead))), " (unchecked)."]
    if lead.description:
        line += [" ", *plain(lead.description)]
    return [*line, " Refused because: ", *plain(lead.reason)]
