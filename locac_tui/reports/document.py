"""Words a report as one tree of blocks. This module says which sections it has, and in which order."""

from locac_tui.core.flaw import Flaw
from locac_tui.reports import working_detail
from locac_tui.reports.blocks import Block, Code, Document, Facts, Line, Section, facts, paragraph, table
from locac_tui.reports.flaw_blocks import flaw_section
from locac_tui.reports.method import judges_of, method_section, scope_section, terms_section
from locac_tui.reports.outside_text import plain, prose_sections
from locac_tui.reports.report import Report
from locac_tui.reports.review import change_section, whereabouts
from locac_tui.reports.scan import agreement_on, closing_notes_section, not_reviewed_section
from locac_tui.reports.status import status_blocks
from locac_tui.reports.summary import FLAW_COLUMNS, flaw_row, retest_section, summary_section
from locac_tui.system.collector import collector_paused

FOLDED = ("low", "info")

_APART = {
    "elsewhere": (
        "On other branches",
        "The code of these was only ever on another git branch, so they do not count here.",
    ),
    "fixed": ("Fixed flaws", "Each says how its fix is known. The code is quoted as it was recorded."),
    "accepted": (
        "Accepted risks",
        "These flaws are still there. The auditor accepted each, for the reason given.",
    ),
    "refuted": (
        "Refuted flaws",
        "These claims were examined and rejected. They are kept so that the reasoning can be checked.",
    ),
    "duplicate": ("Duplicates", "Each of these is recorded under another id."),
}


@collector_paused()
def report_document(report: Report) -> Document:
    sections = [
        *prose_sections(report.cover.body, "Executive summary"),
        *summary_section(report),
        *retest_section(report),
        *scope_section(report),
        *change_section(report.reviewed),
        *method_section(report),
    ]
    if not report.is_for_client:
        sections += not_reviewed_section(report)
        sections += working_detail.incomplete_sessions_section(report)
    sections += _flaws_section(report)
    sections += _sections_set_apart(report)
    if not report.is_for_client:
        sections += working_detail.leads_section(report)
        sections += working_detail.account_section(report)
        sections += closing_notes_section(report)
        sections += working_detail.coverage_section(report)
        sections += working_detail.cost_section(report)
    if report.has_all_detail:
        sections += working_detail.prompts_section(report)
    sections += terms_section(report)
    return Document(
        title=plain(report.cover.title or f"Security audit of {report.target_name}"),
        status=status_blocks(report),
        facts=_cover_facts(report),
        sections=sections,
        has_cover_page=report.is_for_client or bool(report.cover.title or report.cover.body),
    )


def _cover_facts(report: Report) -> Facts:
    cover = report.cover
    days = sorted({run.started_at[:10] for run in report.runs if run.started_at})
    return facts(
        {
            "Client": plain(cover.client),
            "Authors": plain(", ".join(cover.authors or judges_of(report))),
            "Target": [] if cover.title else [Code(report.target_name)],
            "Commit": _commit_line(report.audited_commit),
            "Re-test": _commit_line(report.retest_commit),
            "Audit": plain(" to ".join(dict.fromkeys(days[:1] + days[-1:]))),
            "Report": plain(cover.date or report.generated_at[:10]),
        }
    )


def _commit_line(commit: str) -> Line:
    if not commit:
        return []
    return [Code(commit)]


def _flaws_section(report: Report) -> list[Section]:
    if not (flaws := report.standing):
        return []
    return [Section(["Flaws"], [_flaw(flaw, report) for flaw in flaws])]


def _flaw(flaw: Flaw, report: Report) -> Section:
    more_facts: dict[str, Line] = {"Where": [whereabouts(report.reviewed, flaw)]}
    if not report.is_for_client:
        if agreement := agreement_on(report, flaw):
            more_facts["In the scan"] = [agreement.in_words]
        more_facts["Found"] = plain(report.finders_of(flaw))
    folded = flaw.finding.severity in FOLDED and not report.has_all_detail
    return flaw_section(flaw, report.places, more_facts, for_client=report.is_for_client, folded=folded)


def _sections_set_apart(report: Report) -> list[Section]:
    sections = []
    for status, (title, note) in _APART.items():
        if not (flaws := report.apart(status)):
            continue
        blocks: list[Block] = [paragraph(note)]
        # The reader of a project's report has no use for the whole case of a claim that came to nothing.
        if report.session is None and status in ("refuted", "duplicate"):
            rows = [[plain(flaw.id), *flaw_row(flaw, report)[1:], _reason(flaw, report)] for flaw in flaws]
            blocks.append(table((*FLAW_COLUMNS, "Reason"), rows, "flaws"))
        else:
            blocks += [_flaw(flaw, report) for flaw in flaws]
        sections.append(Section([title], blocks))
    return sections


def _reason(flaw: Flaw, report: Report) -> Line:
    reason = flaw.verdict.reason if flaw.verdict else ""
    if flaw.duplicate_of not in reason:
        reason = f"The same as {flaw.duplicate_of}. {reason}"
    line = list(plain(reason))
    for claim in flaw.other_claims:
        line += [" ", *plain(f"It was also reported as: {report.claim_line(claim)}.")]
    return line
