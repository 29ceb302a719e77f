"""The Markdown report, for someone who was not at the audit."""

import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from locac_tui import __version__
from locac_tui.core.choices import SEVERITIES
from locac_tui.core.coverage import LAPSED, REASONS, WITHHELD, Coverage, percent
from locac_tui.core.facts import Citation, Evidence, Lead, Verdict
from locac_tui.core.flaw import Flaw
from locac_tui.core.hand_reviews import BY_HAND
from locac_tui.core.refusals import refusal_line
from locac_tui.core.session import boundary_name
from locac_tui.core.text import clip_middle, listing, one_line, plural
from locac_tui.core.usage import dollars
from locac_tui.findings.search_wording import hit_lines, search_outcome, search_terms
from locac_tui.findings.wording import (
    Places,
    attribution,
    cautions,
    citation_today,
    command_outcome,
    dissent,
    revisions,
    why_it_counts,
)
from locac_tui.reports.markup import bullets, code, code_block, document, inline, prose, styled, table
from locac_tui.reports.report import APART, SCRIPTED, UNCHECKED, Report, Sitting, by_severity
from locac_tui.reports.review import change_section, whereabouts
from locac_tui.reports.scan import agreement_on, closing_notes_section, not_reviewed_section
from locac_tui.reports.weaknesses import cwe_title

MAX_ROWS = 50
MAX_CELL_CHARS = 300
MAX_PROSE_CHARS = 20_000
MAX_OUTPUT_CHARS = 3_000
MAX_LINE_CHARS = 2_000
MAX_EVIDENCE = 25  # on each side
MAX_EARLIER_VERDICTS = 10

_APART = {
    "elsewhere": (
        "On other branches",
        "The code of these was only ever on another git branch, so they do not count here.",
    ),
    "fixed": (
        "Fixed findings",
        "Each status says how the fix is known. The quotes are as they were recorded.",
    ),
    "accepted": (
        "Accepted risks",
        "These flaws are still there. The auditor accepted each, for the reason given.",
    ),
    "refuted": (
        "Refuted findings",
        "These claims were examined and rejected. They are kept so that the reasoning can be checked.",
    ),
    "duplicate": ("Duplicates", "Another finding records each of these flaws."),
}


def markdown_report(report: Report, write: Callable[[Flaw], str] | None = None) -> str:
    """`write` takes the place of `finding_section`."""
    write = write or partial(finding_section, places=report.places, level=3, report=report)
    sections: Sequence[Callable[[Report], str]] = (
        status_section,
        _summary,
        _scope,
        _change,
        not_reviewed_section,
        _incomplete_sessions,
        partial(_findings, write=write),
        partial(_set_apart, write=write),
        _leads,
        _account,
        closing_notes_section,
        _coverage,
        _cost,
        _prompts,
        _method,
    )
    title = f"# Security audit of {plain_line(report.target_name)}"
    return document(title, *(section(report) for section in sections)) + "\n"


def finding_markdown(flaw: Flaw, places: Places) -> str:
    return finding_section(flaw, places, 2) + "\n"


def status_section(report: Report) -> str:
    if report.incomplete:
        status = (
            f"> **Status: INCOMPLETE.** This audit is incomplete because {inline(report.incomplete)}. "
            "It may have missed flaws that a finished audit would find, so do not read it as a clean result. "
            f"{report.extent[0].upper()}{report.extent[1:]}."
        )
    else:
        done = "The last run finished and no step of the plan is open."
        if report.session is None:
            done = "The project's latest job and its latest scan, if it has one, left nothing undone."
        status = f"> **Status: complete; {report.extent}.** {done}"
    runs = [
        f"Run {number} of {len(report.runs)}{f' (started {_time(run.started_at)})' if run.started_at else ''}: "
        f"**{plain_line(run.status)}**{f'. {plain_line(run.reason, MAX_CELL_CHARS)}' if run.reason else ''}"
        for number, run in report.cut_short
    ]
    steps = [
        f"{plain_line(step.text, MAX_CELL_CHARS)} ({'begun' if step.status == 'active' else 'not begun'})"
        for step in report.open_steps
    ]
    return document(
        status,
        f"> **{SCRIPTED}**" if report.scripted else "",
        f"> **{plain_line(report.damage)}**" if report.damage else "",
        f"> **{report.omission}**" if report.omission else "",
        document("Runs that did not finish:", bullets(runs)) if runs else "",
        _list("Steps of the plan that are still open:", steps),
        _list(
            "Findings that locac refused, and that the model neither recorded nor withdrew:",
            [_open_refusal(each) for each in report.open_refusals if report.session],
        ),
    )


def _incomplete_sessions(report: Report) -> str:
    """Nothing here is cut to a number of rows, since a refused finding must not vanish."""
    sittings = report.incomplete_sittings
    refused = [_open_refusal(each) for each in report.open_refusals]
    caption = "Findings that locac refused, and that the model neither recorded nor withdrew:"
    blocks = [bullets(map(_why_incomplete, sittings)), document(caption, bullets(refused)) if refused else ""]
    return document("## Incomplete sessions", *blocks) if sittings or refused else ""


def _why_incomplete(sitting: Sitting) -> str:
    session = sitting.session
    steps = [each.text for each in sitting.job.open_steps] if sitting.job else []
    still_open = f" Still open: {plain_line(listing(steps, 15, '; '))}" if steps else ""
    return f"{code(session.short_id)}, begun {_time(session.created_at)}: {plain_line(sitting.incomplete)}.{still_open}"


def _prompts(report: Report) -> str:
    blocks = [
        document(
            f"### Session {plain_line(each.session.short_id)}: {plain_line(each.session.name)}",
            bullets(plain_line(request, 1_000) for request in each.requests),
        )
        for each in report.sittings
        if each.requests
    ]
    return document("## The auditor's prompts", *blocks) if blocks else ""


def _summary(report: Report) -> str:
    flaws = report.standing
    coverage = report.coverage
    statuses = Counter(flaw.status for flaw in flaws)
    if flaws:
        by_status = ", ".join(f"{statuses[s]} {s}" for s in ("confirmed", "unproven", "open") if statuses[s])
        count = plural(len(flaws), "finding" if len(flaws) == len(report.flaws) else "standing finding")
        found = f"**{count}:** {by_severity(flaws)} ({by_status})."
    elif report.confirmed_only:
        found = "**No open finding is confirmed.** That does not show that the code is free of flaws."
    elif report.apart("fixed") or report.apart("accepted"):
        found = "**No finding is open.** That does not show that the code is free of flaws."
    else:
        so_far = " so far" if report.incomplete else ""
        found = f"**No findings{so_far}.** That does not show that the code is free of flaws."
    unchecked = len(report.leads_that_are("unchecked"))
    refused = len(report.open_refusals)
    points = [
        found,
        *(
            f"{plural(len(apart), noun)}{f' ({by_severity(apart)})' if status in ('fixed', 'accepted') else ''}, "
            "set apart below."
            for status, noun in APART.items()
            if (apart := report.apart(status))
        ),
        f"{plural(refused, 'finding')} that locac refused {'is' if refused == 1 else 'are'} not counted; "
        "see Incomplete sessions."
        if refused and not report.session
        else "",
        f"{unchecked:,} of {plural(len(report.leads), report.lead_noun)} went unchecked."
        if unchecked
        else "",
        f"{percent(coverage.read, coverage.lines).capitalize()} of {coverage.whole} were read"
        f"{coverage.not_counting}; see Coverage.",
        coverage.by_hand_in_words,
        f"{plural(len(coverage.changed), 'file')} changed after being read." if coverage.changed else "",
    ]
    rows = [_summary_row(flaw, report) for flaw in flaws]
    head = ("ID", "Severity", "Finding", "Place", "Status")
    return document("## Summary", bullets(filter(None, points)), table(head, rows) if rows else "")


def _summary_row(flaw: Flaw, report: Report) -> list[str]:
    finding = flaw.finding
    places = report.places
    marks = ", ".join(filter(None, [*cautions(finding.citation, places), whereabouts(report.reviewed, flaw)]))
    return [
        plain_line(flaw.id),
        finding.severity,
        plain_line(finding.title + (f" ({finding.cwe})" if finding.cwe else ""), MAX_CELL_CHARS),
        code(citation_today(finding.citation, places).place) + (f" ({marks})" if marks else ""),
        status_of(flaw),
    ]


def _scope(report: Report) -> str:
    session = report.session
    globs = report.coverage.scope
    begun = (
        session.created_at if session else min((s.session.created_at for s in report.sittings), default="")
    )
    facts = {
        "Target": code(report.target_name),
        "In scope": listing([*map(code, globs)], MAX_ROWS) or ("" if session else "the whole target"),
        "Commit": _commit(report),
        "Audit begun": _time(begun),
        "Report written": f"{_time(report.generated_at)}, by locac {__version__}",
    }
    if session:
        step = boundary_name(session.boundary)
        fork = f", forked from {code(session.parent[:8])} at step {step}" if session.parent else ""
        facts |= {"Session": code(session.id) + fork, "Origin": plain_line(session.origin)}
    else:
        imported = sum(bool(each.session.origin) for each in report.sittings)
        facts["Sessions"] = (
            f"{len(report.sittings):,}{f', of which {imported:,} imported' if imported else ''}"
        )
    return document(
        "## Scope",
        bullets(f"**{name}:** {value}" for name, value in facts.items() if value),
        _list("The auditor asked:", [plain_line(request, 1_000) for request in report.requests]),
        _list("The agent changed these files during the audit:", [*map(code, report.changed_files)]),
        document("### The auditor's brief", _prose(report.brief)) if report.brief.strip() else "",
    )


def _change(report: Report) -> str:
    return change_section(report.reviewed)


def _commit(report: Report) -> str:
    if not report.commits:
        return f"not recorded; the target is now at {code(report.head)}" if report.head else "unknown"
    latest, *earlier = map(code, report.commits)
    said = f"{latest}. The audit read the files on disk, uncommitted changes included."
    if earlier:
        said += f" Earlier runs began at {listing(earlier)}."
    if report.moved_on:
        said += f" **The target has since moved to {code(report.head)}.**"
    return said


def _findings(report: Report, write: Callable[[Flaw], str]) -> str:
    sections = [*map(write, report.standing)]
    return document("## Findings", *sections) if sections else ""


def _set_apart(report: Report, write: Callable[[Flaw], str]) -> str:
    blocks = []
    for status, (heading, note) in _APART.items():
        if not (flaws := report.apart(status)):
            continue
        blocks += [f"## {heading}", note]
        # A client has no use for the whole case of a claim that came to nothing.
        if report.session is None and status in ("refuted", "duplicate"):
            rows = [[*_summary_row(flaw, report), _reason(flaw, report)] for flaw in flaws]
            blocks.append(table(("ID", "Severity", "Finding", "Place", "Status", "Reason"), rows))
        else:
            blocks += map(write, flaws)
    return document(*blocks)


def _reason(flaw: Flaw, report: Report) -> str:
    original = flaw.duplicate_of
    reason = flaw.verdict.reason if flaw.verdict else ""
    others = [f"It was also reported as: {report.claim_line(each)}." for each in flaw.other_claims]
    return " ".join(
        map(plain_line, [reason if original in reason else f"The same as {original}. {reason}", *others])
    )


def _open_refusal(lead: Lead) -> str:
    said = f" {plain_line(lead.description)}" if lead.description else ""
    return (
        f"**{plain_line(refusal_line(lead))}** (unchecked).{said} Refused because: {plain_line(lead.reason)}"
    )


def _account(report: Report) -> str:
    blocks = [
        block
        for each in report.accounts
        for block in (
            f"### Step {each.seq}, in answer to: {plain_line(each.request, 120)}",
            _prose(each.text),
        )
    ]
    return document("## The model's own account (unchecked)", f"> **{UNCHECKED}**", *blocks) if blocks else ""


def _leads(report: Report) -> str:
    if not report.leads:
        return ""
    groups = {name: report.leads_that_are(name) for name in ("unchecked", "unproven", "confirmed", "refuted")}
    scanners = listing([plain_line(name) for name in dict.fromkeys(lead.scanner for lead in report.leads)])
    counts = ", ".join(f"{len(leads):,} {name}" for name, leads in groups.items() if leads)
    blocks = [
        f"## {report.lead_noun.capitalize()}s",
        f"{plural(len(report.leads), 'lead')} from {scanners}: {counts}. "
        "A lead is an unchecked claim, with its author's severity. It counts as a finding only once confirmed.",
    ]
    for name, leads in () if report.confirmed_only else groups.items():
        worst = sorted(leads, key=lambda lead: SEVERITIES.index(lead.severity))[:MAX_ROWS]
        head = ("ID", "Severity", "Rule", "Place", "Message" if name == "unchecked" else "Reason")
        if leads:
            rows = [_lead_row(lead, report) for lead in worst]
            blocks += [f"### {name.capitalize()} leads", table(head, rows)]
        if len(leads) > MAX_ROWS:
            blocks.append(f"Not shown: {plural(len(leads) - MAX_ROWS, 'more lead')} of no higher severity.")
    return document(*blocks)


def _lead_row(lead: Lead, report: Report) -> list[str]:
    verdict = report.lead_verdicts.get(lead.label)
    number = report.lead_lines.get(lead.label, lead.start_line)
    place = (
        code(lead.path + (f":{number or lead.start_line}" if lead.start_line else ""))
        if lead.path
        else "none"
    )
    place += " (that line is gone)" if lead.start_line and not number else ""
    return [
        plain_line(lead.label),
        lead.severity,
        plain_line(f"{lead.scanner} {lead.rule}" + (f" ({lead.cwe})" if lead.cwe else "")),
        place if lead.located or not lead.path else f"{place} (no such file in the target)",
        f"{plain_line(verdict.reason, MAX_CELL_CHARS * 2)} ({attribution(verdict)})"
        if verdict
        else plain_line(lead.message, MAX_CELL_CHARS),
    ]


def not_counted(coverage: Coverage) -> dict[str, list[str]]:
    return {
        "Excluded by the auditor's settings, or part of locac's own store": coverage.excluded,
        WITHHELD: coverage.withheld,
        "Skipped by name, as dependencies or tool data": coverage.skipped,
        "Listed by git, but not checked out": coverage.absent,
        "Binary, too large or unreadable": coverage.unreadable,
        **{f"{REASONS[reason]}, set aside": paths for reason, paths in coverage.by_reason.items()},
        "Outside the scope": coverage.outside,
    }


def _coverage(report: Report) -> str:
    coverage = report.coverage
    files = sorted((file for file in coverage.files if file.lines), key=lambda file: file.read - file.lines)
    unread = [file for file in files if not (file.read or file.changed)]
    partly = [file for file in files if 0 < file.read < file.lines]
    whole = [file.path for file in files if file.read >= file.lines]
    untouched = len(files) - len(whole) - len(partly)
    left_out = not_counted(coverage)
    gaps = [
        _list(
            "Files that have changed since they were read:",
            [*map(code, coverage.changed)],
        ),
        _list("Files that have changed since the audited commit:", [*map(code, coverage.changed_since)]),
        _list(
            "Files that were read only in part:",
            [f"{code(file.path)} ({file.read:,} of {file.lines:,} lines)" for file in partly],
        ),
        _list(
            "Files that were not read, largest first:",
            [f"{code(file.path)} ({plural(file.lines, 'line')})" for file in unread],
        ),
        *(_list(f"{reason} (not counted above):", [*map(code, paths)]) for reason, paths in left_out.items()),
        "The target is too large to list in full, so more files went unread than are counted here."
        if coverage.truncated
        else "",
    ]
    return document(
        "## Coverage",
        _list("The scope:", [*map(code, coverage.scope)]),
        f"The audit read {coverage.read:,} of {plural(coverage.lines, 'line')} "
        f"({percent(coverage.read, coverage.lines)}). Of {plural(len(files), 'file')} with text, "
        f"it read {len(whole):,} in full, {len(partly):,} in part and {untouched:,} not at all. "
        "A line counts only if the file-reading tool showed it whole, or if it was given to the model for review; "
        "search hits and command output do not.",
        f"What was {LAPSED} no longer counts." if coverage.changed else "",
        f"For {plural(coverage.imported, 'line')}, only an imported file says that it was read."
        if coverage.imported
        else "",
        _list("Files that were read in full:", [*map(code, whole)]),
        coverage.by_hand_in_words,
        *(
            _list(f"{words.capitalize()}:", [code(file.path) for file in coverage.by_hand(state)])
            for state, words in BY_HAND.items()
        ),
        document("### Not examined", *gaps) if any(gaps) else "",
    )


def _cost(report: Report) -> str:
    cost = "unknown, as a model has no known price" if report.cost is None else dollars(report.cost)
    if report.cost is not None and report.cost.unpriced:
        cost += f", as no price is known for {listing([*map(code, report.cost.unpriced)])}"
    models = listing([*map(code, report.models)]) or "none was called"
    facts = [
        f"**Model:** {'none; a scripted stand-in played its part' if report.scripted else models}",
        f"**Estimated cost:** {'nothing; the token counts are made up' if report.scripted else cost}",
    ]
    rows = [
        [
            code(model),
            *(f"{count:,}" for count in (used.input, used.cache_write, used.cache_read, used.output)),
        ]
        for model, used in report.spend.items()
    ]
    return document(
        "## Model and cost",
        bullets(facts),
        table(("Model", "Input tokens", "Cache writes", "Cache reads", "Output tokens"), rows)
        if rows
        else "",
        "This session is a fork. The figures leave out the steps that it shares with its parent."
        if report.inherited
        else "",
    )


def _method(report: Report) -> str:
    writer = "the scripted stand-in's" if report.scripted else "a language model's"
    return document(
        "## How to read this report",
        "Unless they are marked otherwise, locac checked each quote against its file and ran each command "
        f"itself. Descriptions, severities and verdicts are {writer} judgement, except where the auditor is "
        "named. Line numbers are those of the files when the report was written.",
        bullets(
            (
                "**Confirmed:** judged to be real, for the reason given.",
                "**Unproven:** examined, but neither shown nor ruled out.",
                "**Open:** recorded or reopened, with no verdict yet.",
                "**Fixed:** no longer there, as shown by a test, by reading, or on the auditor's word.",
                "**Accepted:** real and still there; the auditor accepted the risk.",
                "**Refuted:** examined and rejected.",
                "**Challenge:** a second opinion from a fresh session whose task is to refute the finding.",
            )
        ),
    )


def _list(caption: str, items: Sequence[str]) -> str:
    more = [f"… and {len(items) - MAX_ROWS:,} more"] if len(items) > MAX_ROWS else []
    return document(caption, bullets([*items[:MAX_ROWS], *more])) if items else ""


def _time(stamp: str) -> str:
    return plain_line(f"{stamp[:10]} {stamp[11:16]} UTC") if stamp else ""


def facts_of(flaw: Flaw, places: Places, report: Report | None) -> dict[str, str]:
    finding = flaw.finding
    return {
        "Severity": finding.severity,
        "Status": status_of(flaw),
        "Note": plain_line(why_it_counts(flaw)),
        "Weakness": plain_line(cwe_title(finding.cwe, in_full=True)),
        "Place": code(citation_today(finding.citation, places).place),
        "Where": whereabouts(report.reviewed, flaw) if report else "",
        "Origin": plain_line(finding.origin),
        "In the scan": agreement.in_words if report and (agreement := agreement_on(report, flaw)) else "",
        "Found": plain_line(report.finders_of(flaw)) if report else "",
    }


def finding_section(flaw: Flaw, places: Places, level: int, report: Report | None = None) -> str:
    finding = flaw.finding
    part = "#" * (level + 1)
    facts = facts_of(flaw, places, report)
    project = report if report and report.session is None else None
    numbered = dict(enumerate(flaw.evidence, 1))  # as the `findings` tool numbers them
    in_force = {number: item for number, item in numbered.items() if not item.withdrawn}
    return document(
        f"{'#' * level} {plain_line(flaw.id)}: {plain_line(finding.title)}",
        bullets(f"**{name}:** {value}" for name, value in facts.items() if value),
        _quote(finding.citation, places, in_context=bool(project) and flaw.status != "fixed"),
        _prose(finding.description) if finding.description != finding.title else "",
        document(f"{part} Impact", _prose(finding.impact)) if finding.impact else "",
        *(_other_claims(flaw, report, part) if report else []),
        *_evidence(f"{part} Evidence for", {n: e for n, e in in_force.items() if not e.against}, places),
        *_evidence(f"{part} Evidence against", {n: e for n, e in in_force.items() if e.against}, places),
        *_evidence(f"{part} Withdrawn evidence", {n: e for n, e in numbered.items() if e.withdrawn}, places),
        f"{part} Verdict",
        *_verdicts(flaw),
        f"{part} Fix" if finding.fix or flaw.counts else "",
        _prose(finding.fix) or ("None was proposed." if flaw.counts else ""),
        _list(f"{part} History", [*map(plain_line, revisions(flaw))]),
    )


def _other_claims(flaw: Flaw, report: Report, part: str) -> list[str]:
    return [
        document(
            f"{part} Also reported as: {plain_line(report.claim_line(claim))}",
            _quote(claim.citation, report.places),
            _prose(claim.description),
            _prose(f"Fix: {claim.fix}") if claim.fix else "",
        )
        for claim in flaw.other_claims
    ]


def status_of(flaw: Flaw) -> str:
    if branch := flaw.standing.other_branch:
        return f"elsewhere (only on {plain_line(branch)})"
    if (verdict := flaw.verdict) is None:
        return "open (no verdict stands)" if flaw.verdicts else "open (no verdict)"
    notes = [attribution(verdict), dissent(flaw)]
    if verdict.ruling == "fixed" and not flaw.is_gone:
        notes.append("the cited lines are unchanged")
    return f"{verdict.ruling} ({'; '.join(filter(None, notes))})"


def plain_line(text: str, limit: int = MAX_LINE_CHARS) -> str:
    return inline(one_line(text, limit))


def _prose(text: str) -> str:
    return prose(clip_middle(text, MAX_PROSE_CHARS))


def _quote(citation: Citation, places: Places, *, in_context: bool = False) -> str:
    marks = (f"> **{mark.capitalize()}:** {meaning}." for mark, meaning in cautions(citation, places).items())
    quote = textwrap.dedent(clip_middle(citation.quote, MAX_PROSE_CHARS))
    located = places.get(citation)
    if in_context and located and located.state != "stale" and located.lines:
        cited = range(located.citation.start_line, located.citation.end_line + 1)
        width = len(str(located.lines[-1][0]))
        lines = (f"{'>' if at in cited else ' '} {at:{width}}  {text}".rstrip() for at, text in located.lines)
        return document(code_block(clip_middle("\n".join(lines), MAX_PROSE_CHARS)), *marks)
    return document(code_block(quote, citation.path.rpartition(".")[2]), *marks)


def _evidence(heading: str, items: dict[int, Evidence], places: Places) -> list[str]:
    blocks = [heading] if items else []
    for number, item in list(items.items())[:MAX_EVIDENCE]:
        source = (
            code(citation_today(item.citation, places).place)
            if item.citation
            else "A command"
            if item.run
            else "A search"
            if item.search
            else "A note"
        )
        blocks.append(
            f"**{number}.** {source} ({attribution(item)}): {styled(one_line(item.note, MAX_LINE_CHARS))}"
        )
        if item.citation:
            blocks.append(_quote(item.citation, places))
        if run := item.run:
            command, output = (clip_middle(text, MAX_OUTPUT_CHARS) for text in (run.command, run.output))
            ending = "Its output:" if output.strip() else "It printed nothing."
            blocks += [
                code_block(command, "sh"),
                f"{inline(command_outcome(run, imported=item.imported))} {ending}",
            ]
            blocks.append(code_block(output) if output.strip() else "")
        if search := item.search:
            hits = clip_middle("\n".join(hit_lines(search, len(search.hits))), MAX_OUTPUT_CHARS)
            blocks += [
                code_block(clip_middle(search_terms(search), MAX_OUTPUT_CHARS)),
                plain_line(search_outcome(search, imported=item.imported), MAX_PROSE_CHARS),
                code_block(hits) if hits else "",
            ]
    if len(items) > MAX_EVIDENCE:
        blocks.append(f"Not shown: {plural(len(items) - MAX_EVIDENCE, 'more item')} of evidence.")
    return blocks


def _verdicts(flaw: Flaw) -> list[str]:
    if (standing := flaw.verdict) is None and not flaw.verdicts:
        return ["None yet: this claim has been neither confirmed nor refuted."]
    others = [_verdict(verdict) for verdict in flaw.verdicts if verdict != standing]
    if len(others) > MAX_EARLIER_VERDICTS:
        left_out = plural(len(others) - MAX_EARLIER_VERDICTS, "older verdict")
        others = [f"{left_out}, not shown", *others[-MAX_EARLIER_VERDICTS:]]
    return [
        _verdict(standing) if standing else "None stands.",
        "Other verdicts, oldest first:" if others else "",
        bullets(others),
    ]


def _verdict(verdict: Verdict) -> str:
    reason = styled(one_line(verdict.reason, MAX_LINE_CHARS))
    return f"**{verdict.ruling.capitalize()}** ({attribution(verdict)}): {reason}"
