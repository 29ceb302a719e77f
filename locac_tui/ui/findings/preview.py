"""A flaw, a finding or a lead in full: the code around each citation, the evidence, the verdicts and the fix."""

from collections.abc import Mapping, Sequence

from locac_tui.core.clock import local
from locac_tui.core.facts import Citation, Evidence, Lead, Verdict, Waypoint
from locac_tui.core.flaw import Flaw
from locac_tui.core.state import Case, last_word
from locac_tui.core.text import listing, one_line
from locac_tui.findings.last_checks import last_check_in_words
from locac_tui.findings.wording import (
    AUTHORS,
    Places,
    attribution,
    dissent,
    history_of,
    revisions,
    waypoint_text,
    why_it_counts,
)
from locac_tui.reports.flaw_blocks import FlawWords
from locac_tui.ui.findings.items import ruling_mark
from locac_tui.ui.findings.painter import block_lines, excerpt_lines
from locac_tui.ui.render.labels import severity_word, status_word
from locac_tui.ui.render.lines import BLANK, WARNING, Line, heading, joined, paragraph, word


def case_lines(flaw: Flaw, case: Case, places: Places, width: int) -> list[Line]:
    """One branch's finding of a flaw."""
    finding = case.finding
    recorded = f"step {case.seq}" + (", by the auditor" if finding.author == "auditor" else "")
    head = joined([[word(flaw.id, "bold")], severity_word(finding.severity), [status_word(flaw.status)]], " ")
    origin = finding.origin and f"from {finding.origin}"
    words = _words(places)
    return [
        [word(finding.title, "bold")],
        joined([head, [word(finding.cwe)], [(recorded, "dim")], [word(origin, "dim")]]),
        BLANK,
        *citation_lines(finding.citation, places),
        BLANK,
        *block_lines([*words.description(finding), *words.consequences(finding)], width),
        *_trail(case.evidence, case.verdicts, places),
        *block_lines(words.fix(finding), width),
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
    words = _words(places)
    description = block_lines(words.description(finding), width)
    first, second = (description, code) if words_first and description else (code, description)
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
        *block_lines(words.after_the_code(flaw), width),
        *_section("Found", _sightings(flaw, names)),
        *_section("History", _history(flaw, names)),
    ]


def _verdict_text(verdict: Verdict) -> str:
    ruling = "Reopened" if verdict.ruling == "open" else verdict.ruling.capitalize()
    comma = "," if verdict.imported else ""
    return f"{ruling}{comma} {attribution(verdict)}: {verdict.reason}"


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
        warnings.append("changed: the cited code is gone, and nobody has shown a fix")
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
    return excerpt_lines(_words(places).excerpt(citation, in_context=True))


def _words(places: Places) -> FlawWords:
    return FlawWords(places, for_screen=True)


def _trail(evidence: Sequence[Evidence], verdicts: Sequence[Verdict], places: Places) -> list[Line]:
    lines = block_lines(_words(places).evidence(evidence))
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
