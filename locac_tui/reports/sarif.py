"""The SARIF 2.1.0 report, within the rules of GitHub code scanning and GitLab."""

import json
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from locac_tui import __version__
from locac_tui.core.choices import Severity
from locac_tui.core.coverage import percent
from locac_tui.core.facts import Citation, Evidence, Lead, Waypoint
from locac_tui.core.flaw import Flaw
from locac_tui.core.hand_reviews import ByHand
from locac_tui.core.paths import unescape_name
from locac_tui.core.refusals import refusal_line
from locac_tui.core.text import clip, clip_middle, listing, one_line, plural, visible
from locac_tui.core.usage import Cost
from locac_tui.findings.descriptions import lead_place
from locac_tui.findings.search_wording import hit_lines, search_outcome, search_terms
from locac_tui.findings.wording import (
    Places,
    attribution,
    cautions,
    citation_today,
    command_outcome,
    dissent,
    waypoint_text,
    why_it_counts,
)
from locac_tui.reports.report import APART, SCRIPTED, Report, Sitting
from locac_tui.reports.retest_words import sides_of_evidence
from locac_tui.reports.review import change_notice, change_properties, earlier_location, whereabouts
from locac_tui.reports.sarif_message import escaped, fitted
from locac_tui.reports.scan import agreement_properties, gap_line, gaps_of
from locac_tui.reports.status import why_incomplete
from locac_tui.reports.weaknesses import cwe_number, cwe_title

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
FINGERPRINT_KEY = "locacFinding/v1"
MAX_TEXT_CHARS = 4_000
MAX_PROSE_CHARS = 20_000
MAX_EVIDENCE = 100
MAX_LINKS = 30
MAX_NAMED_LINKS = 5  # more than these are shown as bare numbers
MAX_FLOWS = 10
MAX_LISTED = 1_000

_RATINGS: dict[Severity, tuple[str, str]] = {
    "critical": ("error", "9.5"),
    "high": ("error", "8.0"),
    "medium": ("warning", "5.5"),
    "low": ("note", "2.0"),
    "info": ("note", "0.0"),
}

_CAUTIONS = {"changed": "stale"}  # The format has a word of its own for this.
Json = dict[str, Any]
_Notice = tuple[str, str]  # A level and a text.


def sarif_report(report: Report) -> str:
    kinds = sorted({_kind(flaw) for flaw in report.standing})
    rules = [_rule(*kind) for kind in kinds] or [_rule(0, "info")]  # GitHub refuses a log with no rule
    indexes = {rule["id"]: index for index, rule in enumerate(rules)}
    run = {
        "tool": {"driver": {"name": "locac", "semanticVersion": __version__, "rules": rules}},
        "invocations": [
            {"executionSuccessful": not report.incomplete, "toolExecutionNotifications": _notices(report)}
        ],
        **({"originalUriBaseIds": bases} if (bases := _toolchain_bases(report)) else {}),
        "results": [_result(flaw, report, indexes) for flaw in report.standing],
        "properties": _properties(report),
    }
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _kind(flaw: Flaw) -> tuple[int, Severity]:
    """GitHub takes the severity from the rule, so each weakness has a rule for each severity."""
    return cwe_number(flaw.finding.cwe), flaw.finding.severity


def _rule_id(cwe: int, severity: Severity) -> str:
    return f"{f'CWE-{cwe}' if cwe else 'unclassified'}.{severity}"


def _rule(cwe: int, severity: Severity) -> Json:
    """Build a rule without any finding's text, so that it is the same in every report."""
    level, score = _RATINGS[severity]
    title = cwe_title(f"CWE-{cwe}") if cwe else "Security flaw"
    whole = cwe_title(f"CWE-{cwe}", in_full=True) if cwe else title
    page = {"helpUri": f"https://cwe.mitre.org/data/definitions/{cwe}.html"} if cwe else {}
    return {
        "id": _rule_id(cwe, severity),
        "shortDescription": {"text": title},
        "fullDescription": {"text": f"{whole}, rated {severity} in an audit with locac."},
        "help": {
            "text": "The message of each result gives the flaw, its verdict and its fix. "
            "The related locations hold the evidence for and against it."
        },
        **page,
        "defaultConfiguration": {"level": level},
        "properties": {
            "tags": ["security", *([f"external/cwe/cwe-{cwe:03}", f"cwe-{cwe}"] if cwe else [])],
            "security-severity": score,
        },
    }


def _result(flaw: Flaw, report: Report, indexes: dict[str, int]) -> Json:
    finding = flaw.finding
    evidence = [item for item in flaw.evidence if not item.withdrawn][:MAX_EVIDENCE]
    cited = [(item.citation, item) for item in evidence if item.citation]
    if len(cited) > MAX_LINKS:  # what speaks against the finding must not be what is left out
        cited.sort(key=lambda pair: not pair[1].against)
    unlinked = cited[MAX_LINKS:]
    cited = cited[:MAX_LINKS]
    sides = sides_of_evidence(flaw)
    texts = {item: _evidence(item, sides[item], report.places) for item in evidence}
    paragraphs = _paragraphs_of(flaw, texts, unlinked, report)
    message, was_cut = fitted(paragraphs, _links(cited, sides, report))
    properties = _properties_of(flaw, report)
    if was_cut:
        kept = [_safe_text(text, MAX_PROSE_CHARS) for text in paragraphs if text.strip()]
        properties["fullText"] = "\n\n".join(kept)

    flows = [*_scanners_flows(flaw, report)[: MAX_FLOWS - 1], *_chain_of_evidence(flaw, texts, report)]
    rule = _rule_id(*_kind(flaw))
    return {
        "ruleId": rule,
        "ruleIndex": indexes[rule],
        "level": _RATINGS[finding.severity][0],
        "message": {"text": message},
        "locations": [_location(finding.citation, report)],
        "relatedLocations": [
            {"id": number, **_location(citation, report), "message": _message(texts[item])}
            for number, (citation, item) in enumerate(cited, 1)
        ],
        **({"codeFlows": flows} if flows else {}),
        "partialFingerprints": {FINGERPRINT_KEY: finding.fingerprint},
        "properties": properties,
    }


def _paragraphs_of(
    flaw: Flaw, texts: Mapping[Evidence, str], unlinked: list[tuple[Citation, Evidence]], report: Report
) -> list[str]:
    """`unlinked` is the cited evidence for which the message has no link left."""
    places = report.places
    paragraphs = [*_claim_paragraphs(flaw, report), *_verdict_paragraphs(flaw)]
    paragraphs.append(_cautions(flaw.finding.citation, places))
    paragraphs.append("\n\n".join(text for item, text in texts.items() if not item.citation))
    if flaw.finding.fix:
        paragraphs.append(f"Fix: {flaw.finding.fix}")
    paragraphs.append(
        "\n\n".join(f"{citation_today(at, places).place}: {texts[item]}" for at, item in unlinked)
    )
    return paragraphs


def _scanners_flows(flaw: Flaw, report: Report) -> list[Json]:
    flows = []
    for lead in report.confirmed_leads.get(flaw.finding.label, ()):
        for flow in lead.flows:
            if any(step.located for step in flow):
                flows.append(_code_flow(lead, flow, report.prefix))
    return flows


def _claim_paragraphs(flaw: Flaw, report: Report) -> list[str]:
    finding = flaw.finding
    paragraphs = [one_line(finding.title, 300)]
    if report.scripted:
        paragraphs.append(SCRIPTED)
    if report.reviewed:
        paragraphs.append(f"This finding is {whereabouts(report.reviewed, flaw)}.")
    if finding.description != finding.title:
        paragraphs.append(finding.description)
    if finding.assumes:
        paragraphs.append(f"Assumes: {finding.assumes}")
    if finding.impact:
        paragraphs.append(f"Impact: {finding.impact}")
    paragraphs.append(why_it_counts(flaw))
    for claim in flaw.other_claims:
        paragraphs.append(f"Also reported as: {report.claim_line(claim)}. {claim.description}")
    return paragraphs


def _verdict_paragraphs(flaw: Flaw) -> list[str]:
    paragraphs = ["No verdict yet."]
    if verdict := flaw.verdict:
        paragraphs = [f"Verdict: {verdict.ruling} ({attribution(verdict)}). {verdict.reason}"]
    if flaw.proof:
        paragraphs.append(f"Proof: {flaw.proof}.")
    if flaw.dissent:
        paragraphs.append(f"However, {dissent(flaw)}. {flaw.dissent.reason}")
    return paragraphs


def _properties_of(flaw: Flaw, report: Report) -> Json:
    finding = flaw.finding
    properties: Json = {
        "label": _safe_text(report.labels.get(flaw.id, flaw.id)),
        "flaw": flaw.id,
        "severity": finding.severity,
        "status": flaw.status,
    }
    if report.reviewed:
        properties["inChange"] = report.reviewed.holds(flaw)
    properties["judgedBy"] = flaw.judged_by
    properties["proof"] = flaw.proof or None
    properties["assumes"] = _safe_text(finding.assumes) or None
    if report.session is None:
        properties["foundBy"] = _finders(flaw, report)
    properties |= agreement_properties(report, flaw)
    properties["cautions"] = [_CAUTIONS.get(mark, mark) for mark in cautions(finding.citation, report.places)]
    if finding.origin:
        properties["origin"] = _safe_text(finding.origin)
    return properties


def _links(cited: list[tuple[Citation, Evidence]], sides: Mapping[Evidence, str], report: Report) -> str:
    """GitHub shows a related location only if the message links it."""
    by_side: dict[str, list[str]] = {"for": [], "against": []}
    for number, (citation, item) in enumerate(cited, 1):
        now = citation_today(citation, report.places)
        name = escaped(f"{now.path.rpartition('/')[2]}:{now.start_line}")
        named = len(cited) <= MAX_NAMED_LINKS and len(name) <= 50
        by_side.setdefault(sides[item], []).append(f"[{name if named else number}]({number})")
    return " ".join(f"Evidence {side}: {', '.join(links)}." for side, links in by_side.items() if links)


def _finders(flaw: Flaw, report: Report) -> list[Json]:
    found = flaw.found_by[:MAX_LISTED]
    return [{"session": _safe_text(each.session), "label": _safe_text(each.label)} for each in found]


def _chain_of_evidence(flaw: Flaw, texts: Mapping[Evidence, str], report: Report) -> list[Json]:
    steps = [(item.citation, text) for item, text in texts.items() if item.citation and not item.against]
    if not steps:
        return []
    steps.append((flaw.finding.citation, one_line(flaw.finding.title, 300) or "The flawed lines."))
    locations = [{"location": {**_location(at, report), "message": _message(text)}} for at, text in steps]
    about = "The evidence in the order of recording, then the flawed lines. It is no trace of a run."
    return [{"message": _message(about), "threadFlows": [{"locations": locations}]}]


def _code_flow(lead: Lead, flow: tuple[Waypoint, ...], prefix: str) -> Json:
    def location(step: Waypoint) -> Json:
        if not (step.located and step.line):
            return {"message": _message(waypoint_text(step) or "unknown")}
        physical = {"artifactLocation": _artifact(step.path, prefix), "region": {"startLine": step.line}}
        return {"physicalLocation": physical, "message": _message(step.note or waypoint_text(step))}

    return {
        "message": _message(f"As {lead.scanner} reported it. locac did not check these steps."),
        "threadFlows": [{"locations": [{"location": location(step)} for step in flow]}],
    }


def _evidence(item: Evidence, side: str, places: Places) -> str:
    lines = [f"Evidence {side} ({attribution(item)}): {item.note}"]
    if item.citation:
        lines.append(_cautions(item.citation, places))
    if run := item.run:
        command = one_line(run.command, 500)
        output = clip_middle(run.output.strip(), 500)
        lines += [command_outcome(run, imported=item.imported), f"$ {command}", output]
    if search := item.search:
        lines += [
            f"Search: {one_line(search_terms(search), 500)}",
            search_outcome(search, imported=item.imported),
        ]
        lines += [one_line(line) for line in hit_lines(search, 5)]
    return "\n".join(filter(None, lines))


def _cautions(citation: Citation, places: Places) -> str:
    said = [f"{mark.capitalize()}: {meaning}." for mark, meaning in cautions(citation, places).items()]
    then = [f"{citation.place} has: {one_line(citation.quote)}"] if citation.revision else []
    return " ".join([*said, *then])


def _artifact(path: str, prefix: str) -> Json:
    # An imported citation can name any path, so an unsafe one is quoted as a single segment.
    relative = not {"", ".", ".."} & set(path.split("/"))
    uri = quote(unescape_name(path), safe="/" if relative else "")
    folder = quote(unescape_name(prefix))
    return {"uri": folder + (uri if uri.strip(".") else "unknown"), "uriBaseId": "%SRCROOT%"}


def _base_id(toolchain: str) -> str:
    return f"%{quote(unescape_name(toolchain), safe=':')}%"


def _toolchain_bases(report: Report) -> Json:
    """The cited folders, with no URI, since a path of the auditor's machine does not belong in a report."""
    cited = (each for flaw in report.standing for each in flaw.citations if each.outside)
    return {
        _base_id(name): {"description": _message(f"The folder of {name}, which is outside the target.")}
        for name in sorted({each.path.partition("/")[0] for each in cited})
    }


def _location(citation: Citation, report: Report) -> Json:
    if citation.revision:
        path, line = earlier_location(citation, report.reviewed)
        physical = {"artifactLocation": _artifact(path, report.prefix), "region": {"startLine": line}}
        return {"physicalLocation": physical, "properties": {"revision": citation.revision}}
    now = citation_today(citation, report.places)
    start = max(now.start_line, 1)
    artifact = _artifact(now.path, report.prefix)
    if now.outside:
        toolchain, _, path = now.path.partition("/")
        artifact = _artifact(path, "") | {
            "uriBaseId": _base_id(toolchain),
            "description": _message("A dependency, outside the target."),
        }
    return {
        "physicalLocation": {
            "artifactLocation": artifact,
            "region": {
                "startLine": start,
                "endLine": max(now.end_line, start),
                "snippet": {"text": _safe_text(now.quote)},
            },
        }
    }


def _notices(report: Report) -> list[Json]:
    coverage = report.coverage
    notices = []
    if report.incomplete:
        notices.append(("error", f"This audit is incomplete because {why_incomplete(report)}."))
    if report.is_for_client:
        notices += _counts_of_work_left(report)
    else:
        notices += _work_left(report)
    if report.omission:
        notices.append(("warning" if report.left_out else "note", report.omission))
    if report.scripted:
        notices.append(("warning", SCRIPTED))
    if unchecked := report.leads_that_are("unchecked"):
        notices.append(
            ("warning", f"Not checked, and not among the results: {plural(len(unchecked), 'lead')}.")
        )
    notices += [("warning", text) for text in _changes_in_words(report)]
    if report.reviewed:
        notices.append(("note", change_notice(report.reviewed)))
    read = f"{coverage.read:,} of {plural(coverage.lines, 'line')} ({percent(coverage.read, coverage.lines)})"
    scope = f", in the scope {listing(coverage.scope)}" if coverage.scope else ""
    notices.append(("note", f"The audit read {read}{scope}{coverage.not_counting}."))
    if said := coverage.by_hand_in_words:
        notices.append(("note", said))
    if accepted := [flaw.id for flaw in report.apart("accepted")]:
        notices.append(("note", f"Accepted by the auditor, and not among the results: {listing(accepted)}."))
    return [{"level": level, "message": _message(text)} for level, text in notices]


def _changes_in_words(report: Report) -> list[str]:
    said = []
    if changed := _from_root(report.changed_files, report):
        said.append(f"The agent changed these files: {listing(changed)}")
    if report.moved_on:
        said.append(f"The target has moved from {report.commits[0]} to {report.head}.")
    if changed := _from_root(report.coverage.changed, report):
        said.append(f"These files changed after being read: {listing(changed)}")
    if changed := _from_root(report.coverage.changed_since, report):
        said.append(f"These files have changed since the audited commit: {listing(changed)}")
    return said


def _work_left(report: Report) -> list[_Notice]:
    notices = []
    for each in report.incomplete_sittings:
        notices.append(("error", f"Session {each.session.short_id} is incomplete because {each.incomplete}."))
    notices += [("error", f"Not reviewed: {gap_line(gap)}") for gap in gaps_of(report)[:MAX_LISTED]]
    for lead in report.open_refusals:
        notices.append(("error", f"Refused, and not among the results: {refusal_line(lead)}. {lead.reason}"))
    if report.damage:
        notices.append(("warning", report.damage))
    for number, run in report.cut_short:
        notices.append(("warning", f"Run {number} did not finish ({run.status}). {run.reason}"))
    if steps := [one_line(step.text) for step in report.open_steps]:
        notices.append(("warning", f"Steps of the plan that are still open: {listing(steps, 15, '; ')}"))
    for lead in report.open_suspicions[:MAX_LISTED]:
        notices.append(("note", f"An open suspicion, {lead.label} at {lead_place(lead)}: {lead.message}"))
    return notices


def _counts_of_work_left(report: Report) -> list[_Notice]:
    """Nobody has vouched for these claims, so a client learns only how many there are."""
    notices = []
    if refused := len(report.open_refusals):
        notices.append(("error", f"Refused, and not among the results: {plural(refused, 'claim')}."))
    if suspected := len(report.open_suspicions):
        notices.append(("note", f"Still open, and not among the results: {plural(suspected, 'suspicion')}."))
    return notices


_BY_HAND: dict[ByHand, str] = {
    "reviewed": "reviewedByHand",
    "imported": "reviewedByHandImported",
    "lapsed": "changedSinceReviewedByHand",
}


def _properties(report: Report) -> Json:
    return {
        "status": "incomplete" if report.incomplete else "complete",
        "findingsNotJudgedByAPerson": report.unjudged,
        "findingsLeftOut": len(report.left_out),
        "findingsSetApart": {
            status: [_safe_text(flaw.id) for flaw in report.apart(status)] for status in APART
        },
        "uncheckedAccount": [_safe_text(each.text, MAX_PROSE_CHARS) for each in report.accounts],
        "scripted": report.scripted,
        "target": _safe_text(report.target_name),
        "targetPath": _safe_text(report.prefix.removesuffix("/") or "."),
        "commit": _safe_text(report.audited_commit) or None,
        "session": _safe_text(report.session.id) if report.session else None,
        **({} if report.session else {"sessions": [*map(_sitting, report.sittings)]}),
        **({"review": change_properties(report.reviewed, report.prefix)} if report.reviewed else {}),
        "generatedAt": report.generated_at,
        "models": [] if report.scripted else [*map(_safe_text, report.models)],
        **_cost(None if report.scripted else report.cost),
        "costLeavesOutSharedSteps": report.inherited,
        "coverage": _coverage_properties(report),
    }


def _coverage_properties(report: Report) -> Json:
    coverage = report.coverage
    gaps = {
        "unread": [file.path for file in coverage.files if file.lines and not file.read],
        "partlyRead": [file.path for file in coverage.files if 0 < file.read < file.lines],
        "changedSinceRead": coverage.changed,
        "changedSinceCommit": coverage.changed_since,
        "skipped": coverage.skipped,
        "excluded": coverage.excluded,
        "withheld": coverage.withheld,
        "unreadable": sorted(
            [*coverage.unreadable, *coverage.absent, *(f.path for f in coverage.set_aside if f.lines is None)]
        ),
        "setAside": [file.path for file in coverage.set_aside],
        "outsideScope": coverage.outside,
        **{name: [file.path for file in coverage.by_hand(state)] for state, name in _BY_HAND.items()},
    }
    properties: Json = {
        "lines": coverage.lines,
        "linesRead": coverage.read,
        "truncated": coverage.truncated,
        "scope": [*map(_safe_text, coverage.scope)],
    }
    for name, paths in gaps.items():
        properties[name] = {"count": len(paths), "paths": _from_root(paths[:MAX_LISTED], report)}
    return properties


def _sitting(sitting: Sitting) -> Json:
    prompts = {"title": _safe_text(sitting.name), "prompts": [*map(_safe_text, sitting.requests)]}
    status = "history"
    if sitting.job:
        status = "incomplete" if sitting.incomplete else "complete"
    return {
        "id": _safe_text(sitting.session.id),
        "status": status,
        **(prompts if sitting.requests else {}),
    }


def _from_root(paths: Iterable[str], report: Report) -> list[str]:
    return [_safe_text(report.prefix + path) for path in paths]


def _message(text: str) -> Json:
    return {"text": escaped(clip(text, MAX_TEXT_CHARS))}


def _safe_text(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    return visible(clip(text, limit).replace("\r\n", "\n"))


def _cost(cost: Cost | None) -> dict[str, float | None]:
    """A part of the cost has a key of its own, so that no script takes it for the whole."""
    if cost is not None and cost.is_partial:
        return {"estimatedCostUsd": None, "costAtLeastUsd": round(cost.amount, 4)}
    return {"estimatedCostUsd": None if cost is None else round(cost.amount, 4)}
