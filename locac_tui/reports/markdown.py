"""The report, and a single flaw, as Markdown."""

from locac_tui.core.flaw import Flaw
from locac_tui.findings.wording import Places
from locac_tui.reports.document import report_document
from locac_tui.reports.flaw_blocks import flaw_section
from locac_tui.reports.markup import document, painted, painted_line
from locac_tui.reports.report import Report


def markdown_report(report: Report) -> str:
    tree = report_document(report)
    body = painted([*tree.status, tree.facts, *tree.sections])
    return document(f"# {painted_line(tree.title)}", body) + "\n"


def finding_markdown(flaw: Flaw, places: Places) -> str:
    return painted([flaw_section(flaw, places)]) + "\n"
