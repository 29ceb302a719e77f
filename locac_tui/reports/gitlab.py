"""GitLab's Code Quality report, which a merge request shows on every tier."""

import json
import re
from collections import Counter
from typing import Any

from locac_tui.core.choices import Severity
from locac_tui.core.facts import Citation
from locac_tui.core.flaw import Flaw
from locac_tui.core.text import one_line, visible
from locac_tui.findings.wording import citation_today
from locac_tui.reports.flaw_marks import Marks, digest_of, marks_by_flaw
from locac_tui.reports.report import SCRIPTED, Report

_MAX_DESCRIPTION_CHARS = 1_000
_SEVERITIES: dict[Severity, str] = {
    "critical": "blocker",
    "high": "critical",
    "medium": "major",
    "low": "minor",
    "info": "info",
}
# A description is plain text, in which nothing can be escaped. So what could make a tag, a mention, a link or one of
# GitLab's placeholders is replaced by something that reads alike.
_HARMLESS = {"<": "＜", "@": "＠", "](": "] (", "://": "[:]//", "www.": "www[.]", "%{": "% {"}
_ACTIVE = re.compile("|".join(map(re.escape, _HARMLESS)), re.IGNORECASE | re.ASCII)

Json = dict[str, Any]


def code_quality_report(report: Report) -> str:
    fingerprints = _fingerprints(report)
    issues = _notices(report) + [_issue(flaw, fingerprints[flaw.id], report) for flaw in report.standing]
    return json.dumps(issues, indent=2) + "\n"


def _fingerprints(report: Report) -> dict[str, str]:
    """GitLab keeps one issue for each fingerprint, so flaws with the same marks are numbered from the top down."""
    marks = marks_by_flaw(report)
    seen = Counter[Marks]()
    fingerprints = {}
    for flaw in sorted(report.standing, key=lambda each: each.finding.citation.start_line):
        own = marks[flaw.id]
        seen[own] += 1
        fingerprints[flaw.id] = digest_of(own.code, own.place, str(seen[own]))
    return fingerprints


def _issue(flaw: Flaw, fingerprint: str, report: Report) -> Json:
    finding = flaw.finding
    cited = citation_today(finding.citation, report.places)
    sentences = [f"{finding.severity.capitalize()}: {one_line(finding.title).removesuffix('.')}."]
    if cited.revision:
        sentences.append(f"It cites {cited.place}.")
    sentences.append(one_line(finding.description, 500))
    if finding.fix:
        sentences.append(f"Fix: {finding.fix}")
    return {
        "description": _inert(" ".join(sentences)),
        "check_name": f"locac.{finding.cwe or 'unclassified'}",
        "fingerprint": fingerprint,
        "severity": _SEVERITIES[finding.severity],
        "location": _location_of(cited, report),
    }


def _notices(report: Report) -> list[Json]:
    """The format has only issues, and an empty list would read as a clean review."""
    notices = []
    if report.incomplete:
        text = f"This review is incomplete because {report.incomplete}."
        notices.append(_notice("incomplete", "blocker", text, report))
    if report.left_out:
        notices.append(_notice("omission", "info", report.omission, report))
    if report.scripted:
        notices.append(_notice("demonstration", "info", SCRIPTED, report))
    return notices


def _notice(name: str, severity: str, text: str, report: Report) -> Json:
    return {
        "description": _inert(text),
        "check_name": f"locac.{name}",
        "fingerprint": digest_of(report.prefix, name),
        "severity": severity,
        "location": _location(report.prefix.removesuffix("/") or ".", 1),
    }


def _location_of(cited: Citation, report: Report) -> Json:
    if cited.outside:
        return _location(cited.path, cited.start_line)
    if not cited.revision:
        return _location(report.prefix + cited.path, cited.start_line)
    # GitLab lays an issue over today's file, so removed code goes where it stood, or else at the top.
    if report.reviewed and (today := report.reviewed.line_today(cited)):
        path, line = today
        return _location(report.prefix + path, line)
    return _location(report.prefix + cited.path, 1)


def _location(path: str, line: int) -> Json:
    return {"path": path, "lines": {"begin": max(line, 1)}}


def _inert(text: str) -> str:
    """One line. It begins with locac's own words, so nothing in it can be a quick action."""
    line = visible(one_line(text, _MAX_DESCRIPTION_CHARS))
    return _ACTIVE.sub(lambda match: _HARMLESS[match[0].lower()], line)
