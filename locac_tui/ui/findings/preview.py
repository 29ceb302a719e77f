"""A finding or a lead in full: the code around each citation, the evidence, the verdicts and the fix."""

from collections.abc import Sequence

from locac_tui.domain.facts import Citation, Evidence, Lead, Verdict, Waypoint
from locac_tui.domain.state import Case, standing_verdict
from locac_tui.domain.wording import (
    Located,
    Places,
    attribution,
    cautions,
    citation_today,
    command_outcome,
    dissent,
    revisions,
    waypoint_text,
)
from locac_tui.ui.render.code import code_runs
from locac_tui.ui.render.labels import case_head, severity_word, status_word
from locac_tui.ui.render.lines import ACCENT, BLANK, WARNING, Line, heading, joined, paragraph, word
from locac_tui.ui.render.markdown import markdown_lines

_OUTPUT = 1_500


def case_lines(case: Case, places: Places, width: int) -> list[Line]:
    finding = case.finding
    recorded = f"step {case.seq}" + (", by the auditor" if finding.author == "auditor" else "")
    return [
        [word(finding.title, "bold")],
        joined(
            [
                case_head(case),
                [word(finding.cwe)],
                [(recorded, "dim")],
                [word(finding.origin and f"from {finding.origin}", "dim")],
            ]
        ),
        *([[word(f"! {dissent(case)}", WARNING)]] if case.dissent else []),
        BLANK,
        *citation_lines(finding.citation, places),
        BLANK,
        *markdown_lines(finding.description, width),
        *_section("Impact", markdown_lines(finding.impact, width) if finding.impact else []),
        *_trail(case.evidence, case.verdicts, places),
        *_section("Fix", markdown_lines(finding.fix, width) if finding.fix else []),
        *_section("History", [line for each in revisions(case) for line in paragraph(each)]),
    ]


def _section(title: str, lines: list[Line]) -> list[Line]:
    return [BLANK, heading(title), *lines] if lines else []


def lead_lines(
    lead: Lead,
    own: Citation | None,
    evidence: Sequence[Evidence],
    verdicts: Sequence[Verdict],
    places: Places,
) -> list[Line]:
    verdict = standing_verdict(verdicts)
    status = [status_word(verdict.ruling if verdict else "unchecked")]
    head = joined([[word(lead.label, "bold")], severity_word(lead.severity), status], " ")
    lines = [
        *paragraph(lead.message, "bold"),
        joined(
            [
                head,
                [word(lead.cwe)],
                [word(f"a lead from {lead.scanner} {lead.rule}, in {lead.source}", "dim")],
            ]
        ),
        BLANK,
    ]
    missing = f"{lead.path or 'It names no place, and so'} matches no line that the target has now."
    return [
        *lines,
        *(citation_lines(own, places) if own else [[word(missing, WARNING)]]),
        *(line for flow in lead.flows for line in _section("The scanner's flow", _waypoints(flow))),
        *_section("Related places", _waypoints(lead.related)),
        *_trail(evidence, verdicts, places),
    ]


def _waypoints(steps: Sequence[Waypoint]) -> list[Line]:
    return [line for step in steps for line in paragraph(waypoint_text(step))]


def citation_lines(citation: Citation, places: Places) -> list[Line]:
    now, marks = citation_today(citation, places), cautions(citation, places)
    lines: list[Line] = [
        [word(now.place, ACCENT), ("" if marks.keys() - {"moved"} else "  quote checked", "dim")]
    ]
    lines += [[word(f"! {mark}: {meaning}", WARNING)] for mark, meaning in marks.items()]
    return lines + _code(now, places.get(citation))


def _code(citation: Citation, located: Located | None) -> list[Line]:
    """Show the current code around the citation, or the recorded quote if that code changed."""
    fresh = located is not None and located.state != "stale"
    numbered = (
        located.lines
        if located and fresh
        else list(enumerate(citation.quote.split("\n"), citation.start_line))
    )
    margin = min((len(text) - len(text.lstrip(" ")) for _, text in numbered if text.strip()), default=0)
    code = code_runs("\n".join(text[margin:] for _, text in numbered), path=citation.path)
    lines: list[Line] = []
    for (number, _), runs in zip(numbered, code, strict=False):
        cited = citation.start_line <= number <= citation.end_line
        gutter = (f"{'▶' if cited else ' '}{number:>4} │ ", f"bold {ACCENT}" if cited else "dim")
        lines.append([gutter, *((text, f"{style} bold" if cited else style) for text, style in runs)])
    return lines


def _trail(evidence: Sequence[Evidence], verdicts: Sequence[Verdict], places: Places) -> list[Line]:
    lines: list[Line] = []
    for each in sorted(evidence, key=lambda each: (bool(each.withdrawn), each.against)):
        side = "Evidence against" if each.against else "Evidence for"
        title = heading("Withdrawn evidence" if each.withdrawn else side)
        lines += [BLANK, [*title, (f"  {attribution(each)}", "dim")], *paragraph(each.note)]
        if each.citation:
            lines += citation_lines(each.citation, places)
        if run := each.run:
            lines += paragraph(f"$ {run.command}", "bold")
            lines += [[("│ ", "dim"), *line] for line in paragraph(run.output, limit=_OUTPUT)]
            lines += paragraph(
                command_outcome(run, imported=each.imported), WARNING if each.imported else "dim"
            )
    if verdicts:
        lines += [BLANK, heading("Verdicts")]
    standing = standing_verdict(verdicts)
    for verdict in reversed(verdicts):
        note = attribution(verdict) + (", stands" if verdict is standing and len(verdicts) > 1 else "")
        lines += [
            [status_word(verdict.ruling), (f"  {note}", "dim")],
            *paragraph(verdict.reason, indent="  "),
        ]
    return lines
