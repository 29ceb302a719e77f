"""Tools for findings and leads: recording, correcting, backing and judging them."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import Any, Literal, get_args

from msgspec.structs import replace

from locac_tui.domain.choices import SEVERITIES, Severity, is_worse
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import (
    Assigned,
    Citation,
    Evidence,
    Fact,
    Finding,
    Judgement,
    Lead,
    Refusal,
    Verdict,
)
from locac_tui.domain.paths import split_place
from locac_tui.domain.refusals import refusal_line, settled_by
from locac_tui.domain.register import Flaw, is_flaw_id
from locac_tui.domain.review import Reviewed
from locac_tui.domain.searches import search_result
from locac_tui.domain.snapshots import SnapshotError
from locac_tui.domain.state import AuditState, Case, standing_verdict
from locac_tui.domain.text import flatten, listing, plural
from locac_tui.findings import citations
from locac_tui.findings.descriptions import (
    case_in_full,
    case_line,
    evidence_and_verdicts,
    flaw_line,
    lead_claim,
    lead_line,
    marks_of,
    search_text,
)
from locac_tui.findings.findings import MAX_PROSE, MAX_TITLE, normal_cwe, reopening_of
from locac_tui.findings.fix_files import FixFiles
from locac_tui.findings.fixes import fix_holds
from locac_tui.findings.searches import MAX_HITS, run_search
from locac_tui.tools.bash import COMMAND, run_command
from locac_tui.tools.history import REVISION
from locac_tui.tools.tool import Output, ToolContext, boolean, choice, integer, string, tool
from locac_tui.workspace.grep import MAX_PATTERN_CHARS

_ROWS_A_PAGE = 50
_ROW = 320  # the most characters of a row

LABEL = string("A finding (F1), a flaw of the register (V12) or a lead (L1).", 20)
IMPACT = string(
    "What an outsider gains, in a sentence or two for someone who will not read the code.", MAX_PROSE
)
PLACE: dict[str, Any] = {
    "path": string("The file, relative to the target."),
    "start_line": integer("The first line of the quote."),
    "end_line": integer("The last line of the quote."),
    "quote": string("Those lines, copied exactly, without their numbers.", citations.MAX_QUOTE_CHARS),
    "revision": REVISION,
}


@tool(
    """Record a security flaw that you have traced in the code. locac checks the quote against the file and
    refuses one that is not there. Cite the few lines where the flaw is. Answers with the finding's id.""",
    title=string("The flaw in one line.", MAX_TITLE),
    severity=choice("By impact and how reachable it is.", SEVERITIES),
    cwe=string("Such as CWE-22.", MAX_TITLE),
    **PLACE,
    description=string(
        "Who controls the input, how it gets here, which guard is missing, the impact.", MAX_PROSE
    ),
    impact=IMPACT,
    fix=string("The smallest change that closes it.", MAX_PROSE),
)
async def record_finding(
    context: ToolContext,
    title: str,
    severity: Severity,
    path: str,
    quote: str,
    description: str,
    start_line: int = 0,
    end_line: int = 0,
    cwe: str = "",
    impact: str = "",
    fix: str = "",
    revision: str = "",
) -> Output:
    if not (title.strip() and description.strip()):
        raise LocacError("A finding needs a `title` and a `description` that are not blank.")
    citation, taken = await _cite(context, path, start_line, end_line, quote, revision)
    given = Finding(
        "",
        flatten(title),
        severity,
        citation,
        description,
        normal_cwe(cwe),
        fix,
        context.author,
        impact=impact,
        in_change=await _version_in_change(context, citation.path),
    )
    admission, finding, facts = await context.findings.record(given)
    settled = settled_by(
        replace(given, label=finding.label, severity=finding.severity),
        context.journal.state,
        context.reply_seq,
    )
    after = taken + "".join(f" That settles {each.label}." for each in settled)
    if known := admission.repeats:
        text, summary = _repeat_in_words(known, finding, facts)
        is_changed = any(isinstance(fact, Finding | Verdict) for fact in facts)
        return Output(text + after, summary, [*facts, *settled], recorded=finding if is_changed else None)
    is_blind = context.journal.info.profile.blind
    if not is_blind and (flaw := await context.findings.register.known_as(finding, context.journal.history)):
        told, carried = _known_flaw_in_words(flaw, finding)
        after, facts = f"{after} {told}", [*facts, *carried]
    checked = "quote checked" + ("; these are lines that the agent wrote" if citation.agent_written else "")
    checked += "; outside the target" * citation.outside
    if overlaps := [case_line(case) for case in admission.overlaps]:
        after += (
            f" It overlaps {listing(overlaps, 5, '; ')}. If they are one flaw, say so with `update_finding` and "
            "`duplicate_of`."
        )
    return Output(
        f"{finding.label} recorded at {citation.place} ({checked}).{after}",
        f"{finding.cwe} {citation.place} · {checked}".strip(),
        [*facts, *settled],
        recorded=finding,
    )


async def _version_in_change(context: ToolContext, path: str) -> str:
    if reviewed := Reviewed.of(context.journal.state):
        return next((each.version for each in reviewed.review.files if each.path == path), "")
    assigned = await context.journal.history.last_fact(Assigned)  # a worker may have a piece of a change
    return assigned[1].changed.get(path, "") if assigned else ""


def _known_flaw_in_words(flaw: Flaw, finding: Finding) -> tuple[str, list[Verdict]]:
    """What the model is told of a flaw that the register has, and the auditor's verdict if that carries over."""
    equal = [each for each in flaw.sightings if any(map(finding.is_surely, each.versions))]
    said = f"The register has {'it' if equal else 'a flaw near it'} as {flaw_line(flaw)}."
    word = next(
        (each.word for each in equal if each.word and any(map(finding.inherits_from, each.versions))), None
    )
    if word and word.author == "auditor" and word.ruling not in ("fixed", "open"):
        verdict = replace(word, finding=finding.label, carried=flaw.id)
        return f"{said} The auditor's verdict holds for {finding.label} too: {word.ruling}. {word.reason}", [
            verdict
        ]
    if (other := flaw.case.verdict if not flaw.case.counts else flaw.hint) and other.author == "auditor":
        said += f" Their reason was: {other.reason} That does not settle {finding.label}, which is open."
    return said, []


def _repeat_in_words(known: Case, finding: Finding, facts: list[Fact]) -> tuple[str, str]:
    """The text and the summary of the result, when the same quote and weakness are recorded again."""
    label, reopened = finding.label, any(isinstance(fact, Verdict) for fact in facts)
    done = [f"raised to {finding.severity}"] * (finding.severity != known.finding.severity) + [
        "reopened"
    ] * reopened
    if done:
        text = (
            f"{label} already has this quote and weakness. It is {' and '.join(done)}, with your new words."
        )
    else:
        text = (
            f"{label} already records this flaw, so no finding was added: {case_line(known)}. "
            f"{'Your words are kept with it as a note. ' * bool(facts)}To change its words or "
            "lower it, use `update_finding`. For another flaw on these lines, give its own CWE or lines."
        )
    if (verdict := known.verdict) and not (known.counts or reopened):
        text += f" The auditor's verdict stands: {verdict.ruling}. {verdict.reason}"
    return text, f"{label} {' and '.join(done)}" if done else f"already {label}"


async def _cite(
    context: ToolContext, path: str, start_line: int, end_line: int, quote: str, revision: str
) -> tuple[Citation, str]:
    """The checked citation, and a sentence that says how it was taken if that differs from what was given."""
    name, first, last = (path, 0, 0) if context.workspace.target.has(path) else split_place(path)
    start_line, end_line = (start_line, end_line) if start_line else (first, last)
    citation = await context.findings.cite(name, start_line, end_line or start_line, quote, revision)
    if start_line <= citation.start_line and citation.end_line <= (end_line or start_line):
        return citation, f" `path` was taken as {citation.path} and its lines." if first else ""
    return citation, f" The quote occurs once in the file, so it was taken at {citation.place}" + (
        f", not at line {start_line}." if start_line else "."
    )


@tool(
    """Correct a finding, or mark it as a duplicate of another. Give only what changes. The earlier version stays
    in the report's history. To take a finding back, refute it with `set_verdict`.""",
    finding=string("A finding (F1); or, with `duplicate_of`, a refused one (R1).", 20),
    title=string("The flaw in one line.", MAX_TITLE),
    severity=choice("By impact and how reachable it is.", SEVERITIES),
    cwe=string("Such as CWE-22.", MAX_TITLE),
    description=string("The new description, whole.", MAX_PROSE),
    impact=IMPACT,
    fix=string("The smallest change that closes it.", MAX_PROSE),
    duplicate_of=string("The finding that records the same flaw.", 20),
    reason=string("Why it changes.", MAX_PROSE),
)
async def update_finding(
    context: ToolContext,
    finding: str,
    title: str = "",
    severity: Severity | None = None,
    cwe: str = "",
    description: str = "",
    impact: str = "",
    fix: str = "",
    duplicate_of: str = "",
    reason: str = "",
) -> Output:
    findings = context.findings
    original = await findings.look_up(duplicate_of) if duplicate_of.strip() else None
    if refusal := _refusal(context, finding):
        if original is None:
            raise LocacError(
                f"{refusal.label} is not on record. Use `record_finding`, or give `duplicate_of`."
            )
        same = findings.original_of(refusal.label, refusal.severity, original).label
        said = f"recorded as {same}"
        return Output(
            f"{refusal.label} is settled: it is {said}.", said, [replace(refusal, recorded_as=same)]
        )
    if isinstance(old := await findings.look_up(finding), Lead):
        raise LocacError(
            f"{old.label} is a scanner's lead, which cannot be edited. Judge it with `set_verdict`."
        )
    given = {"title": flatten(title), "severity": severity or "", "cwe": normal_cwe(cwe)}
    given |= {"description": description, "impact": impact, "fix": fix}
    changes = {name: value for name, value in given.items() if value.strip() and value != getattr(old, name)}
    new = await findings.revise(replace(old, **changes), context.author, reason.strip()) if changes else old
    facts: list[Fact] = [new] if changes else []
    said = listing([f"{name} {new.severity}" if name == "severity" else name for name in changes])
    if original:
        same = findings.original_of(old.label, new.severity, original).label
        why = f"It is the same flaw as {same}. {reason}".strip()
        facts.append(verdict := Verdict(old.label, "duplicate", why, context.author, duplicate_of=same))
        if outranked := overruled(context, verdict, facts):
            return outranked
        said = ", ".join(filter(None, (said, f"duplicate of {same}")))
    if not facts:
        return Output(f"{old.label} already reads so, and nothing changed.", "no change")
    case, stays = context.journal.expected_state().case(old.label), ""
    if (
        is_worse(new.severity, old.severity)
        and not original
        and (again := reopening_of(case, "It was raised.", context.author))
    ):
        facts, said = [*facts, *again], f"{said}, reopened"
    elif not (case.counts or original):
        stays = f" It stays {case.status}, and does not count. To revive it, use `set_verdict`."
    return Output(f"{old.label} is updated: {said}.{stays}", said, facts)


@tool(
    """Take back a piece of your evidence, or a finding that locac refused and that you no longer mean to record.
    It stays in the history, with your reason.""",
    finding=string("A refused finding (R1); or the finding (F1) or lead (L1) that has the evidence.", 20),
    evidence=integer("The number of the evidence."),
    reason=string("Why it does not hold.", MAX_PROSE),
)
async def withdraw(context: ToolContext, finding: str, reason: str, evidence: int = 0) -> Output:
    if not (reason := reason.strip()):
        raise LocacError("`reason` is blank. Say why it does not hold.")
    if refusal := _refusal(context, finding):
        return Output(f"{refusal.label} is withdrawn.", "withdrawn", [replace(refusal, withdrawn=reason)])
    subject = await context.findings.look_up_to_judge(finding)
    if not evidence:
        raise LocacError(
            f"Give the number of the `evidence`. To take back {subject.label} itself, refute it with `set_verdict`."
        )
    facts = await context.findings.withdraw_evidence(subject, evidence, reason, context.author)
    fell = f" Nothing else supports {subject.label}, so it is unproven now." if len(facts) > 1 else ""
    return Output(
        f"Evidence {evidence} on {subject.label} is withdrawn.{fell}", f"evidence {evidence} withdrawn", facts
    )


def _refusal(context: ToolContext, label: str) -> Refusal | None:
    refusal = context.journal.state.refusals.get(label.strip().upper())
    if refusal and refusal.settled:
        how = f"recorded as {refusal.recorded_as}" if refusal.recorded_as else "withdrawn"
        raise LocacError(f"{refusal.label} is {how} already.")
    return refusal


def overruled(context: ToolContext, given: Verdict, facts: list[Fact]) -> Output | None:
    standing = standing_verdict([*context.journal.expected_state().verdicts.get(given.finding, []), given])
    if standing is None or standing is given:
        return None
    text = f"Noted, but the auditor's verdict on {given.finding} stands: {standing.ruling}. {standing.reason}"
    return Output(text, f"{given.ruling}; the auditor's {standing.ruling} stands", facts)


@tool(
    """List this session's findings, then the leads from scanners (unchecked first), a page at a time. With
    `finding`, show one in full with its evidence and verdicts.""",
    only_reads=True,
    finding=LABEL,
    page=integer("Which page of the list. Default: 1."),
    project=boolean(
        "True to list the register instead: the flaws that any session of this project has found."
    ),
)
async def findings(context: ToolContext, finding: str = "", page: int = 1, project: bool = False) -> Output:
    state = context.journal.expected_state()
    if is_flaw_id(finding):
        flaw = await context.findings.register.flaw(finding)
        places = await context.findings.places(flaw.case.citations)
        return Output(f"{flaw_line(flaw, places)}\n\n{case_in_full(flaw.case, places)}", flaw.id)
    if finding.strip():
        subject = await context.findings.look_up(finding)
        return Output(await _in_full(context, state, subject), subject.label)
    if project:
        return await _register_page(context, page)
    cases = state.cases()
    verdicts = {label: standing_verdict(given) for label, given in state.verdicts.items()}
    leads = await context.findings.leads()
    leads.sort(key=lambda lead: (lead.label in verdicts, not lead.located, SEVERITIES.index(lead.severity)))
    summary = plural(len(cases), "finding")
    if leads:
        unchecked = sum(lead.label not in verdicts for lead in leads)
        summary += f", {plural(len(leads), 'lead')} ({unchecked:,} unchecked)"
    size = max(1, min(_ROWS_A_PAGE, context.room // _ROW))
    pages = max(1, -(-(len(cases) + len(leads)) // size))
    if page > pages:
        raise LocacError(f"The list has only {plural(pages, 'page')}.")
    rows: list[Case | Lead] = [*cases, *leads]
    rows = rows[(page - 1) * size : page * size]
    places = await context.findings.places((row.finding.citation for row in rows if isinstance(row, Case)), 0)
    flaws = (
        await context.findings.register.of_history(context.journal.history)
        if not context.journal.info.profile.blind
        else {}
    )
    lines = [
        lead_line(row, verdicts.get(row.label))
        if isinstance(row, Lead)
        else case_line(row)
        + marks_of(row, places, flaws[row.finding.label].id if row.finding.label in flaws else "")
        for row in rows
    ]
    foot = [f"[Page {page} of {pages:,}. Go on with page={page + 1}.]"] if page < pages else []
    refused = [f"Refused, and not on record: {refusal_line(each)}" for each in state.open_refusals[:10]]
    return Output("\n".join([f"{summary}.", *refused, *lines, *foot]), summary)


async def _register_page(context: ToolContext, page: int) -> Output:
    flaws, size = (
        await context.findings.register.flaws(),
        max(1, min(_ROWS_A_PAGE, context.room // (2 * _ROW))),
    )
    if page > (pages := max(1, -(-len(flaws) // size))):
        raise LocacError(f"The register has only {plural(pages, 'page')}.")
    shown = flaws[(page - 1) * size : page * size]
    places = await context.findings.places((flaw.case.finding.citation for flaw in shown), 0)
    foot = [f"[Page {page} of {pages:,}. Go on with page={page + 1}.]"] if page < pages else []
    summary = f"{plural(len(flaws), 'flaw')} in the register"
    return Output("\n".join([f"{summary}.", *(flaw_line(flaw, places) for flaw in shown), *foot]), summary)


async def _in_full(context: ToolContext, state: AuditState, subject: Finding | Lead) -> str:
    if isinstance(subject, Finding):
        case = state.case(subject.label)
        return case_in_full(case, await context.findings.places(case.citations))
    verdicts = state.verdicts.get(subject.label, [])
    trail = evidence_and_verdicts(state.evidence.get(subject.label, []), verdicts, {})
    column = [f"It begins at column {subject.column}."] if subject.column else []
    return "\n\n".join([lead_line(subject, standing_verdict(verdicts)), *column, lead_claim(subject), *trail])


@tool(
    """Attach evidence for or against a finding or a lead. Give one of: a citation (`path`, `start_line`,
    `end_line` and `quote`), which locac checks against the file; a `command`, which locac runs as `bash` would
    and whose output it keeps; or a `pattern`, which locac searches for as `grep` would, so that it can show that
    something is absent.""",
    finding=LABEL,
    note=string("What this shows.", MAX_PROSE),
    against=boolean("True if it speaks against the finding."),
    **PLACE,
    command=COMMAND,
    pattern=string(
        "A regular expression. It is searched for in `path`, or in the whole target.", MAX_PATTERN_CHARS
    ),
    glob=string("With `pattern`: only files that match.", 500),
)
async def add_evidence(
    context: ToolContext,
    finding: str,
    note: str,
    against: bool = False,
    path: str = "",
    start_line: int = 0,
    end_line: int = 0,
    quote: str = "",
    revision: str = "",
    command: str = "",
    pattern: str = "",
    glob: str = "",
) -> Output:
    subject = await context.findings.look_up_to_judge(finding)
    label = subject.label
    if sum(map(bool, (command.strip(), quote.strip(), pattern))) != 1 or (quote.strip() and not path):
        raise LocacError(
            "Give either a `command`, a `pattern`, or all of `path`, `start_line`, `end_line` and `quote`."
        )
    if not note.strip():
        raise LocacError("`note` is blank. Say what the evidence shows.")
    side, known = "against" if against else "for", context.journal.expected_state().evidence.get(label, [])
    kept = f"Evidence {side} {label} is kept, as number {len(known) + 1}"
    if pattern:
        if revision.strip():
            raise LocacError("A search is of today's files. Leave `revision` out, or cite the lines.")
        claim, target = await context.findings.own_citation(subject), context.workspace.target
        search = await context.stopper.guard(
            run_search(context.findings, target, pattern, path.strip() or ".", glob, claim)
        )
        if not (search.searched or search.total):
            raise LocacError(
                f"No file was searched, so it was not kept. Check `path` and `glob`.\n{search_text(search, 0)}"
            )
        evidence = Evidence(label, note, against, author=context.author, search=search)
        if evidence in known:
            return Output(f"{label} already has this evidence.", "already kept")
        text = f"{kept}. If it does not show what you meant, `withdraw` it.\n{search_text(search, MAX_HITS)}"
        if search.changed:
            text += "\nTo show something of the target itself, leave those files out, or `undo` first."
        return Output(text, f"{side}: {search_result(search)}", [evidence])
    if command.strip():
        ran = await run_command(context, command, f"Evidence {side} {label}: {note}")
        if ran.run.exit_status is None:
            text = f"{ran.report}\nThe command did not end by itself, so it was not kept as evidence."
            return Output(text, ran.summary, ran.facts, ran.outcome)
        evidence = Evidence(label, note, against, run=ran.run, author=context.author)
        text = f"{kept}. If the output does not show what you meant, `withdraw` it.\n{ran.report}"
        return Output(text, f"{side}: {ran.summary}", [*ran.facts, evidence])
    citation, taken = await _cite(context, path, start_line, end_line, quote, revision)
    evidence = Evidence(label, note, against, citation, author=context.author)
    if any(replace(each, author=context.author) == evidence for each in known):
        return Output(f"{label} already has this evidence.", "already kept")
    own = " These are lines that you wrote, and are marked so." if citation.agent_written else ""
    own += " They are outside the target, and are marked so." * citation.outside
    facts: list[Fact] = [evidence]
    version = "" if against else await _version_in_change(context, citation.path)
    if version and isinstance(subject, Finding) and not subject.in_change:
        why = "Its evidence lies in the change under review."
        facts.append(replace(subject, in_change=version, revised_by=context.author, revised_because=why))
    return Output(
        f"{kept}: {citation.place} (quote checked).{own}{taken}",
        f"{side}: {citation.place} · quote checked",
        facts,
    )


@tool(
    """Judge a finding or a lead. `confirmed` needs supporting evidence beyond its own lines, and makes a finding
    of a lead. Use `unproven` where the code cannot settle it. `fixed` says that you read a change that closes it,
    and is reported as untested: use `verify_fix` where a test can run. The auditor's own verdict outranks yours.""",
    finding=LABEL,
    verdict=choice("Your judgement.", (*get_args(Judgement), "fixed")),
    reason=string("What settles it.", MAX_PROSE),
)
async def set_verdict(
    context: ToolContext, finding: str, verdict: Literal[Judgement, "fixed"], reason: str
) -> Output:
    subject, state = await context.findings.look_up_to_judge(finding), context.journal.expected_state()
    if context.journal.state.command_at.get(subject.label, -1) > context.reply_seq:
        raise LocacError(
            f"No verdict was set: you have not yet seen the output of the command or search that you attached to "
            f"{subject.label}. Read it, `withdraw` it if it shows nothing, and then judge."
        )
    given = Verdict(subject.label, verdict, reason, context.author)
    facts = await context.findings.judge(subject, given)
    if verdict == "fixed":
        return await _fixed_by_reading(context, context.findings.case_to_fix(subject), given)
    if outranked := overruled(context, given, facts):
        return outranked
    label = next(fact.finding for fact in facts if isinstance(fact, Verdict))
    if label == subject.label:
        return Output(f"{label} is {verdict}.", verdict, facts)
    made = next((fact for fact in facts if isinstance(fact, Finding)), None)
    text = f"{subject.label} is confirmed, and is {'the same flaw as' if label in state.findings else 'now'} {label}."
    if made and label in state.findings:
        text += f" That is raised to the scanner's severity, {made.severity}."
    return Output(text, f"{subject.label} confirmed as {label}", facts, recorded=made)


async def _fixed_by_reading(context: ToolContext, case: Case, given: Verdict) -> Output:
    if context.author != "model":
        raise LocacError(
            "A second opinion judges the claim, and cannot call it fixed. If the code has changed since, say so, "
            "and judge it `unproven`."
        )
    workspace, label, known = context.workspace, case.finding.label, case.verdict
    is_tested = known and known.known_by == "test" and not known.imported
    if (
        known
        and is_tested
        and await asyncio.to_thread(fix_holds, workspace.target, known, case.finding.citation)
    ):
        return Output(f"{label} is fixed already, and tested.", "no change")
    async with AsyncExitStack() as stack:
        now = None
        if await context.journal.repository.snapshots_since("", 1):  # else there is nothing to compare with
            with suppress(SnapshotError):
                now = await stack.enter_async_context(workspace.look(context.progress, context.stopper))
        verdict = await FixFiles(context.journal, workspace, case).by_reading(given, now)
    text = f"{label} is fixed, from reading. It is reported as untested until `verify_fix` shows it."
    return overruled(context, verdict, [verdict]) or Output(text, "fixed, untested", [verdict])
