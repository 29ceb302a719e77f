"""The body of GitHub's request that creates a review of a pull request.

Each text ends in a hidden mark, by which whoever posts it can tell what the pull request has already.
"""

import json
from collections.abc import Container, Sequence

from locac_tui.core.facts import Citation
from locac_tui.core.flaw import Flaw
from locac_tui.core.text import clip_middle, one_line, plural
from locac_tui.findings.wording import citation_today, why_it_counts
from locac_tui.git.change_text import left_out
from locac_tui.reports.diff_lines import DiffLine, DiffLines
from locac_tui.reports.flaw_marks import marks_by_flaw
from locac_tui.reports.markup import code, code_block, document, inline, prose
from locac_tui.reports.report import SCRIPTED, Report, by_severity
from locac_tui.reports.retest_words import sides_of_evidence
from locac_tui.reports.weaknesses import cwe_title

MAX_BODY_CHARS = 65_536  # GitHub's limit, for the review and for each comment
MAX_COMMENTS = 50  # The worst flaws get them. GitHub throttles a larger review, and may time out on it.

_ROOM = MAX_BODY_CHARS - 500  # The rest is for the mark, and for saying what was left out.
_MAX_PROSE_CHARS = 3_000
_MAX_NOTICE_CHARS = 1_500
_MAX_EVIDENCE = 10
_SUMMARY_MARK = "<!-- locac summary -->"


def github_review(report: Report) -> str:
    lines = _lines_by_flaw(report)
    marks = marks_by_flaw(report)
    comments = []
    for flaw in report.standing:
        if at := lines.get(flaw.id):
            mark = f"<!-- locac code={marks[flaw.id].code} place={marks[flaw.id].place} -->"
            body = _fitted([f"**{_headline(flaw)}**", *_details(flaw, report)], mark)
            comments.append({"path": report.prefix + at.path, "line": at.line, "side": at.side, "body": body})
    # With no event, GitHub would keep the review as a draft that nobody else sees.
    review = {"event": "COMMENT", "body": _summary(report, lines), "comments": comments}
    if report.reviewed:
        review["commit_id"] = report.reviewed.review.head
    return json.dumps(review, indent=2) + "\n"


def _why_not_on_lines(report: Report) -> str:
    """Why the report's line numbers may not be those of a pull request's diff, or "" if they are."""
    if report.reviewed is None:
        return "this is no review of a change"
    if report.reviewed.review.uncommitted:
        return "the review took in changes that were not committed"
    if report.head != report.reviewed.review.head:
        return "the commit that was reviewed is no longer checked out"
    return ""


def _lines_by_flaw(report: Report) -> dict[str, DiffLine]:
    if report.reviewed is None or _why_not_on_lines(report):
        return {}
    diff = DiffLines(report.reviewed.review)
    lines = {}
    for flaw in report.standing:
        if flaw.is_gone:
            continue
        if line := diff.line_for(citation_today(flaw.finding.citation, report.places)):
            lines[flaw.id] = line
        if len(lines) == MAX_COMMENTS:
            break
    return lines


def _summary(report: Report, commented: Container[str]) -> str:
    """It names each flaw that counts, so that none is lost where its comment is not posted again."""
    blocks = _notices(report)
    for flaw in report.standing:
        blocks.append(f"- {flaw.id} {_headline(flaw)}, at {_place(flaw.finding.citation, report)}")
    for flaw in report.standing:
        if flaw.id not in commented:
            cited = flaw.finding.citation
            quote = code_block(clip_middle(cited.quote, _MAX_PROSE_CHARS))
            heading = f"### {flaw.id} {_headline(flaw)}"
            blocks.append(document(heading, _place(cited, report), quote, *_details(flaw, report)))
    return _fitted(blocks, _SUMMARY_MARK)


def _notices(report: Report) -> list[str]:
    notices = []
    if report.incomplete:
        notices.append(f"**This review is incomplete** because {_line(report.incomplete)}.")
    flaws = report.standing
    if flaws:
        notices.append(
            f"**locac: {plural(len(flaws), 'flaw counts', 'flaws count')}** ({by_severity(flaws)})."
        )
    else:
        notices.append("**locac: no flaw in this report counts.**")
    sentences = [report.omission, report.damage]
    if report.scripted:
        sentences.append(SCRIPTED)
    if report.reviewed:
        review = report.reviewed.review
        notices.append(f"It reviewed {code(review.head[:12])} against {code(review.base[:12])}.")
        sentences += left_out(review)
    if cleared := [flaw for flaw in report.shown if not flaw.counts]:
        sentences.append(f"Found, and cleared by a verdict: {by_severity(cleared)}.")
    if flaws and (reason := _why_not_on_lines(report)):
        sentences.append(f"No flaw is shown on its line, because {reason}.")
    return notices + [_line(sentence) for sentence in sentences if sentence]


def _headline(flaw: Flaw) -> str:
    return f"{flaw.finding.severity.capitalize()}: {inline(one_line(flaw.finding.title))}"


def _details(flaw: Flaw, report: Report) -> list[str]:
    finding = flaw.finding
    blocks = [_line(" · ".join(filter(None, [cwe_title(finding.cwe), flaw.status, flaw.proof])))]
    blocks.append(_prose(finding.description))
    for name, text in (("Impact", finding.impact), ("Assumes", finding.assumes), ("Fix", finding.fix)):
        if text:
            blocks.append(document(f"**{name}**", _prose(text)))
    if reason := why_it_counts(flaw):
        blocks.append(_line(reason))
    return [*blocks, _evidence(flaw, report)]


def _evidence(flaw: Flaw, report: Report) -> str:
    """What speaks against the flaw comes first, so that it is not what the limit leaves out."""
    items = sorted((each for each in flaw.evidence if not each.withdrawn), key=lambda each: not each.against)
    sides = sides_of_evidence(flaw)
    rows = []
    for item in items[:_MAX_EVIDENCE]:
        label = f"Evidence {sides[item]}" if item.against else "Evidence"
        if item.citation:
            label += f" at {_place(item.citation, report)}"
        rows.append(f"- {label}: {inline(one_line(item.note, 300))}")
    if len(items) > _MAX_EVIDENCE:
        rows.append(f"- and {len(items) - _MAX_EVIDENCE:,} more")
    return "\n".join(rows)


def _place(cited: Citation, report: Report) -> str:
    place = citation_today(cited, report.places).place
    if not cited.outside:
        place = report.prefix + place
    return code(one_line(place, 300))


def _line(text: str) -> str:
    return inline(one_line(text, _MAX_NOTICE_CHARS))


def _prose(text: str) -> str:
    return prose(clip_middle(text, _MAX_PROSE_CHARS))


def _fitted(blocks: Sequence[str], mark: str) -> str:
    """As many whole blocks as fit. A cut inside one could open a code span, and so set free the text in it."""
    kept = []
    room = _ROOM
    for block in blocks:
        room -= len(block) + len("\n\n")
        if room < 0:
            kept.append("**Cut to fit GitHub's limit.** The Markdown report has the rest.")
            break
        kept.append(block)
    return document(*kept, mark)
