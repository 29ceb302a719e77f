"""A flaw, a finding or a lead in full: the code around each citation, the evidence, the verdicts and the fix."""

from collections.abc import Mapping, Sequence

from locac_tui.core.clock import local
from locac_tui.core.facts import Citation, Evidence, Lead, Verdict, Waypoint
from locac_tui.core.flaw import Flaw
from locac_tui.core.state import Case, last_word
from locac_tui.core.text import listing, one_line
from locac_tui.findings.last_checks import last_check_in_words
from locac_tui.findings.search_wording import hit_lines, search_outcome, search_terms, why_no_support
from locac_tui.findings.wording import (
    AUTHORS,
    Located,
    Places,
    attribution,
    cautions,
    citation_today,
    command_outcome,
    dissent,
    history_of,
    revisions,
    waypoint_text,
    why_it_counts,
)
from locac_tui.ui.findings.items import ruling_mark
from locac_tui.ui.render.code import code_runs
from locac_tui.ui.render.labels import severity_word, status_word
from locac_tui.ui.render.lines import ACCENT, BLANK, WARNING, Line, heading, joined, paragraph, word
from locac_tui.ui.render.markdown import markdown_lines

_OUTPUT = 1_500


def case_lines(flaw: Flaw, case: Case, places: Places, width: int) -> list[Line]:
    """One branch's finding of a flaw."""
    finding = case.finding
    recorded = f"step {case.seq}" + (", by the auditor" if finding.author == "auditor" else "")
    head = joined([[word(flaw.id, "bold")], severity_word(finding.severity), [status_word(flaw.status)]], " ")
    origin = finding.origin and f"from {finding.origin}"
    return [
        [word(finding.title, "bold")],
        joined([head, [word(finding.cwe)], [(recorded, "dim")], [word(origin, "dim")]]),
        BLANK,
        *citation_lines(finding.citation, places),
        BLANK,
        *markdown_lines(finding.description, width),
        *_section("Impact", markdown_lines(finding.impact, width) if finding.impact else []),
        *_trail(case.evidence, case.verdicts, places),
        *_section("Fix", markdown_lines(finding.fix, width) if finding.fix else []),
        *_section("History", [line for each in revisions(case) for line in paragraph(each)]),
    ]


def flaw_lines(
    flaw: Flaw,
    names: Mapping[str, str],
    places: Places,
    width: int,
    *,
    words_first: bool,
    agreed: str = "",
) -> list[Line]:
    """`names` are those of sessions. On a short screen the words go before the code."""
    finding = flaw.finding
    head = [
        [word(flaw.id, "bold")],
        severity_word(finding.severity),
        ruling_mark(flaw.status, flaw.judged_by_a_person),
    ]
    code = citation_lines(finding.citation, places)
    words = markdown_lines(finding.description, width)
    first, second = (words, code) if words_first and finding.description else (code, words)
    finders = list(
        dict.fromkeys(
            f"“{one_line(names.get(each.session, each.session[:8]), 40)}”" for each in flaw.found_by
        )
    )
    times = "once" if len(flaw.found_by) == 1 else f"{len(flaw.found_by):,} times"
    return [
        [word(finding.title, "bold")],
        joined(
            [
                joined(head, " "),
                [word(finding.cwe)],
                [word(agreed, "bold")],
                [word(f"found {times}, in {listing(finders, 2)}", "dim")],
                [word(last_check_in_words(flaw), "bold" if flaw.last_retest else "dim")],
            ]
        ),
        *([[word(_verdict_text(flaw.verdict))]] if flaw.verdict else []),
        *([word(f"! {each}", WARNING, 400)] for each in _warnings(flaw)),
        BLANK,
        *first,
        BLANK,
        *second,
        *_section("Impact", markdown_lines(finding.impact, width) if finding.impact else []),
        *_trail(flaw.evidence, (), places),
        *_section("Fix", markdown_lines(finding.fix, width) if finding.fix else []),
        *(
            line
            for each in flaw.other_claims
            for line in _section(
                f"Also reported at {each.citation.place}", markdown_lines(each.description, width)
            )
        ),
        *_section("Findings", _sightings(flaw, names)),
        *_section("History", _history(flaw, names)),
        *_section("Revisions", [line for each in revisions(flaw) for line in paragraph(each)]),
    ]


def _verdict_text(verdict: Verdict) -> str:
    ruling = "Reopened" if verdict.ruling == "open" else verdict.ruling.capitalize()
    return f"{ruling}{',' * verdict.imported} {attribution(verdict)}: {verdict.reason}"


def _warnings(flaw: Flaw) -> list[str]:
    warnings = [dissent(flaw)] if flaw.dissent else []
    warnings += [
        f"also reported as {each.severity}, at {each.citation.place}: {each.title}. A verdict covers that too; p splits"
        for each in flaw.other_claims
    ]
    if why := why_it_counts(flaw):
        warnings.append(why)
    if flaw.unheeded and flaw.unheeded.opinion.ruling != "duplicate":
        verdict = flaw.unheeded.opinion.verdict
        warnings.append(f"t makes it {verdict.ruling} on your word, for the reason given: {verdict.reason}")
    if branch := flaw.standing.other_branch:
        warnings.append(f"its code was only ever on {branch}, so it does not count here")
    if flaw.counts and flaw.is_gone:
        warnings.append("changed: the cited code is gone, and nobody has shown that the flaw is")
    if flaw.duplicate_of and flaw.judged_by != "auditor":
        warnings.append(f"held to be a duplicate of {flaw.duplicate_of}")
    return warnings


def _session(session: str, names: Mapping[str, str]) -> Line:
    return joined([[(session[:8], "dim")], [word(names.get(session, ""), "dim", 40)]], " ")


def _sightings(flaw: Flaw, names: Mapping[str, str]) -> list[Line]:
    lines: list[Line] = []
    for each in flaw.sightings:
        finding = each.versions[-1]
        how = "taken over" if each.is_copy else f"by {AUTHORS[finding.author]}"
        about = [
            how,
            finding.citation.place,
            finding.cwe,
            finding.origin and f"from {finding.origin}",
        ]
        lines += [
            joined([word(part)] for part in about),
            [("  ", ""), *_session(each.session, names), (f", step {each.seq}", "dim")],
        ]
    return lines


def _history(flaw: Flaw, names: Mapping[str, str]) -> list[Line]:
    return [
        line
        for each in history_of(flaw)
        for line in (
            joined([[word(local(each.time), "dim")], _session(each.session, names)]),
            *paragraph(each.text, indent="  "),
        )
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
    verdict = last_word(verdicts)
    status = [status_word(verdict.ruling if verdict else "unchecked")]
    head = joined([[word(lead.label, "bold")], severity_word(lead.severity), status], " ")
    origin = f"a lead from {lead.scanner} {lead.rule}, in {lead.source}"
    if lead.came_from == "refusal":
        origin = "a finding that locac refused"
    if lead.came_from == "suspicion":
        origin = "a model's suspicion, which it did not rate"
    lines = [
        *paragraph(lead.message, "bold"),
        joined(
            [
                head,
                [word(lead.cwe)],
                [word(origin, "dim")],
            ]
        ),
        BLANK,
    ]
    if lead.came_from == "refusal":
        lines += [*paragraph(lead.description), *paragraph(f"Refused because: {lead.reason}"), BLANK]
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
    now = citation_today(citation, places)
    marks = cautions(citation, places)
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
        if search := each.search:
            lines += paragraph(f"Search: {search_terms(search)}", "bold")
            lines += [[("│ ", "dim"), *line] for hit in hit_lines(search, 10) for line in paragraph(hit)]
            doubtful = each.imported or why_no_support(search)
            lines += paragraph(search_outcome(search, imported=each.imported), WARNING if doubtful else "dim")
    if verdicts:
        lines += [BLANK, heading("Verdicts")]
    standing = last_word(verdicts)
    for verdict in reversed(verdicts):
        note = attribution(verdict) + (", stands" if verdict is standing and len(verdicts) > 1 else "")
        lines += [
            [status_word(verdict.ruling), (f"  {note}", "dim")],
            *paragraph(verdict.reason, indent="  "),
        ]
    return lines
