"""Tools for findings and leads: recording, correcting, backing and judging them."""

import math
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, Literal, TypeVar, get_args

from msgspec.structs import replace

from locac_tui.domain.choices import SEVERITIES, Severity, is_worse
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import (
    Citation,
    Evidence,
    Fact,
    Finding,
    Judgement,
    Lead,
    Refusal,
    Verdict,
)
from locac_tui.domain.opinions import Voice, voice_of
from locac_tui.domain.paths import split_place
from locac_tui.domain.refusals import refusal_line, settled_by
from locac_tui.domain.register import Flaw, is_flaw_id
from locac_tui.domain.searches import search_result
from locac_tui.domain.snapshots import SnapshotError
from locac_tui.domain.state import Case
from locac_tui.domain.text import flatten, listing, plural
from locac_tui.domain.wording import attribution, why_it_counts
from locac_tui.findings import citations
from locac_tui.findings.descriptions import (
    case_in_full,
    case_line,
    evidence_and_verdicts,
    finding_line,
    flaw_in_full,
    flaw_line,
    lead_claim,
    lead_line,
    search_text,
)
from locac_tui.findings.enrolment import Enrolled
from locac_tui.findings.findings import MAX_PROSE, MAX_TITLE, normal_cwe
from locac_tui.findings.fix_files import FixFiles
from locac_tui.findings.searches import MAX_HITS, run_search
from locac_tui.tools.bash import COMMAND, run_command
from locac_tui.tools.history import REVISION
from locac_tui.tools.tool import Output, ToolContext, boolean, choice, integer, string, tool
from locac_tui.workspace.grep import MAX_PATTERN_CHARS

T = TypeVar("T")

_NEEDS_EVIDENCE = (
    "that takes evidence against it, beyond its own lines. Cite the guard with `add_evidence` and `against`."
)
_ROWS_A_PAGE = 50
_ROW = 320  # the most characters of a row

LABEL = string("A finding (V12) or a lead (L1).", 20)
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
        label="",
        title=flatten(title),
        severity=severity,
        citation=citation,
        description=description,
        cwe=normal_cwe(cwe),
        fix=fix,
        author=context.author,
        impact=impact,
    )
    recording = await context.findings.record(given)
    finding = recording.finding
    attempt = replace(given, label=finding.label, severity=finding.severity)
    settled = settled_by(attempt, context.journal.state, context.reply_seq)
    facts = [*recording.facts, *settled]
    after = taken + "".join(f" That settles {each.label}." for each in settled)

    if recording.repeats:
        text, summary = _repeat_in_words(recording.repeats, finding, recording.facts)
        after += await _register_on(context, finding, facts)
        is_changed = any(isinstance(fact, Finding | Verdict) for fact in facts)
        return Output(text + after, summary, facts, recorded=finding if is_changed else None)

    if recording.enrolled and not context.journal.info.profile.blind:
        after += _known_flaw_in_words(recording.enrolled)
        after += await _register_on(context, finding, facts) if recording.enrolled.joins else ""
    if overlaps := [finding_line(each) for each in recording.overlaps]:
        after += (
            f" It overlaps {listing(overlaps, 5, '; ')}. If they are one flaw, say so with `update_finding` and "
            "`duplicate_of`."
        )
    checked = "quote checked"
    if citation.agent_written:
        checked += "; these are lines that the agent wrote"
    if citation.outside:
        checked += "; outside the target"
    return Output(
        f"{finding.name} recorded at {citation.place} ({checked}).{after}",
        f"{finding.cwe} {citation.place} · {checked}".strip(),
        facts,
        recorded=finding,
    )


def _known_flaw_in_words(enrolled: Enrolled) -> str:
    if enrolled.joins:
        return f" The register has it already: {flaw_line(enrolled.joins)}."
    near = enrolled.beside
    if near is None or near.verdict is None:
        return ""
    return (
        f" The register has a flaw near it: {flaw_line(near)}. The reason was: {near.verdict.reason} That does not "
        f"settle {enrolled.finding.name}. If they are one flaw, say so with `update_finding` and `duplicate_of`."
    )


async def _register_on(context: ToolContext, finding: Finding, facts: Sequence[Fact]) -> str:
    """What the model should know of a verdict that clears its finding, or that no longer does."""
    flaw = await visible_flaw(context, finding, facts)
    if flaw is None:
        return ""
    if flaw.counts:
        return f" {why_it_counts(flaw)}".rstrip()
    return f" {_what_stands(flaw)}"


async def visible_flaw(context: ToolContext, finding: Finding, facts: Sequence[Fact]) -> Flaw | None:
    """The finding's flaw after these facts, unless the register is closed to the session."""
    if context.journal.info.profile.blind:
        return None
    return await context.findings.flaw_of(finding, facts)


def _what_stands(flaw: Flaw) -> str:
    verdict = flaw.verdict
    if verdict is None:
        return f"{flaw.id} is {flaw.status}, since another finding of it has no verdict."
    return f"The verdict {attribution(verdict)} on {flaw.id} stands: {verdict.ruling}. {verdict.reason}"


def _repeat_in_words(known: Finding, finding: Finding, facts: Sequence[Fact]) -> tuple[str, str]:
    """The text and the summary of the result, when the same quote and weakness are recorded again."""
    changes = []
    if finding.severity != known.severity:
        changes.append(f"raised to {finding.severity}")
    if any(isinstance(fact, Verdict) for fact in facts):
        changes.append("reopened")
    if done := " and ".join(changes):
        text = f"{known.name} already has this quote and weakness. It is {done}, with your new words."
        return text, f"{known.name} {done}"

    text = f"{known.name} already records this flaw, so no finding was added: {finding_line(known)}. "
    if facts:
        text += "Your words are kept with it as a note. "
    text += (
        "To change its words or lower it, use `update_finding`. For another flaw on these lines, give its own CWE or "
        "lines."
    )
    return text, f"already {known.name}"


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
    finding=string("A finding (V12); or, with `duplicate_of`, a refused one (R1).", 20),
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
        return await _settle_as_duplicate(context, refusal, original)
    old = await findings.look_up(finding)
    if isinstance(old, Lead):
        raise LocacError(
            f"{old.label} is a scanner's lead, which cannot be edited. Judge it with `set_verdict`."
        )

    given = {"title": flatten(title), "severity": severity or "", "cwe": normal_cwe(cwe)}
    given |= {"description": description, "impact": impact, "fix": fix}
    changes = {name: value for name, value in given.items() if value.strip() and value != getattr(old, name)}
    if not (changes or original):
        return Output(f"{old.name} already reads so, and nothing changed.", "no change")
    new = old
    facts: list[Fact] = []
    if changes:
        new = await findings.revise(replace(old, **changes), context.author, reason.strip())
        facts.append(new)
    done = [f"severity {new.severity}" if name == "severity" else name for name in changes]

    if original:
        same = await findings.original_of(old.name, new.severity, original)
        why = f"It is the same flaw as {same.name}. {reason}".strip()
        verdict = Verdict(old.label, "duplicate", why, context.author, duplicate_of=same.label)
        facts.append(verdict)
        if unheeded := await if_unheeded(context, new, verdict, facts):
            return unheeded
        done.append(f"duplicate of {same.name}")
    elif is_worse(new.severity, old.severity):
        reopening = await findings.reopening_of(old, "It was raised.", context.author)
        if reopening:
            facts += reopening
            done.append("reopened")

    text = f"{old.name} is updated: {', '.join(done)}."
    if is_worse(old.severity, new.severity) and not findings.has_grounds_against(old.label, context.author):
        text += f" It still counts as {old.severity}: {_NEEDS_EVIDENCE}"
    elif not original and (flaw := await visible_flaw(context, new, facts)) and not flaw.counts:
        text += f" It stays {flaw.status}, and does not count. To revive it, use `set_verdict`."
    return Output(text, ", ".join(done), facts)


async def _settle_as_duplicate(
    context: ToolContext, refusal: Refusal, original: Finding | Lead | None
) -> Output:
    if original is None:
        raise LocacError(f"{refusal.label} is not on record. Use `record_finding`, or give `duplicate_of`.")
    same = await context.findings.original_of(refusal.label, refusal.severity, original)
    if (flaw := await context.findings.flaw_of(same)) and not flaw.counts:
        raise LocacError(
            f"{same.name} no longer counts ({flaw.status}), so nothing can be its duplicate. "
            f"Settle {refusal.label} on its own merits."
        )
    said = f"recorded as {same.name}"
    return Output(
        f"{refusal.label} is settled: it is {said}.", said, [replace(refusal, recorded_as=same.label)]
    )


@tool(
    """Take back a piece of your evidence, or a finding that locac refused and that you no longer mean to record.
    It stays in the history, with your reason.""",
    finding=string("A refused finding (R1); or the finding (V12) or lead (L1) that has the evidence.", 20),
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
            f"Give the number of the `evidence`. To take back {subject.name} itself, refute it with `set_verdict`."
        )
    facts = await context.findings.withdraw_evidence(subject, evidence, reason, context.author)
    fell = f" Nothing else supports {subject.name}, so it is unproven now." if len(facts) > 1 else ""
    return Output(
        f"Evidence {evidence} on {subject.name} is withdrawn.{fell}", f"evidence {evidence} withdrawn", facts
    )


def _refusal(context: ToolContext, label: str) -> Refusal | None:
    refusal = context.journal.state.refusals.get(label.strip().upper())
    if refusal and refusal.settled:
        how = f"recorded as {refusal.recorded_as}" if refusal.recorded_as else "withdrawn"
        raise LocacError(f"{refusal.label} is {how} already.")
    return refusal


async def if_unheeded(
    context: ToolContext, subject: Finding | Lead, given: Verdict, facts: Sequence[Fact]
) -> Output | None:
    """The result of a call whose verdict is kept, and yet does not set the status."""
    ruling = given.ruling
    if isinstance(subject, Lead):
        earlier = context.journal.expected_state().verdict_on(subject.label)
        if earlier is None or earlier.ruling == "open" or voice_of(earlier) != Voice.PERSON:
            return None
        text = (
            f"Noted, but the auditor's verdict on {subject.label} stands: {earlier.ruling}. {earlier.reason}"
        )
        return Output(text, f"{ruling}; the auditor's {earlier.ruling} stands", facts)

    if ruling == "refuted" and not context.findings.has_grounds_against(subject.label, given.author):
        text = f"Noted as your opinion, but {subject.name} is not cleared by it: {_NEEDS_EVIDENCE}"
        return Output(text, "refuted without evidence; it clears nothing", facts)
    flaw = await visible_flaw(context, subject, facts)
    if flaw is None or flaw.status == ruling:
        return None
    for note in flaw.standing.unheeded:
        if note.opinion.verdict == given:
            return Output(
                f"Noted, but {flaw.id} still counts: {note.why}.", f"{ruling}; it still counts", facts
            )
    return Output(f"Noted. {_what_stands(flaw)}", f"{ruling}; {flaw.status} stands", facts)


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
    if finding.strip():
        return await _in_full(context, finding.strip().upper())
    if project:
        return await _register_page(context, page)

    state = context.journal.expected_state()
    cases = state.cases()
    leads = await context.findings.leads()
    leads.sort(
        key=lambda lead: (lead.label in state.verdicts, not lead.located, SEVERITIES.index(lead.severity))
    )
    summary = plural(len(cases), "finding")
    if leads:
        unchecked = sum(lead.label not in state.verdicts for lead in leads)
        summary += f", {plural(len(leads), 'lead')} ({unchecked:,} unchecked)"

    everything: list[Case | Lead] = [*cases, *leads]
    rows, foot = _page_of(everything, page, context.room // _ROW, "list")
    flaws = (
        {}
        if context.journal.info.profile.blind
        else await context.register.of_history(context.journal.history)
    )
    lines = [f"Refused, and not on record: {refusal_line(each)}" for each in state.open_refusals[:10]]
    for row in rows:
        if isinstance(row, Lead):
            lines.append(lead_line(row, state.verdict_on(row.label)))
        elif flaw := flaws.get(row.finding.label):
            lines.append(flaw_line(flaw))
        else:
            lines.append(case_line(row))
    return Output("\n".join([f"{summary}.", *lines, *foot]), summary)


async def _register_page(context: ToolContext, page: int) -> Output:
    flaws = await context.findings.register.flaws()
    shown, foot = _page_of(flaws, page, context.room // (2 * _ROW), "register")
    summary = f"{plural(len(flaws), 'flaw')} in the register"
    return Output("\n".join([f"{summary}.", *map(flaw_line, shown), *foot]), summary)


def _page_of(rows: Sequence[T], page: int, room: int, name: str) -> tuple[Sequence[T], list[str]]:
    """The rows of a page, and the line that leads to the next if there is one."""
    size = max(1, min(_ROWS_A_PAGE, room))
    pages = max(1, math.ceil(len(rows) / size))
    if page > pages:
        raise LocacError(f"The {name} has only {plural(pages, 'page')}.")
    foot = [f"[Page {page} of {pages:,}. Go on with page={page + 1}.]"] if page < pages else []
    return rows[(page - 1) * size : page * size], foot


async def _in_full(context: ToolContext, name: str) -> Output:
    findings = context.findings
    state = context.journal.expected_state()
    if is_flaw_id(name) and not findings.given_as(name):
        other = await findings.register.flaw(name)
        if not await findings.label_of(other):
            return Output(flaw_in_full(other, await context.register.places([other])), other.id)

    subject = await findings.look_up(name)
    evidence = state.evidence.get(subject.label, [])
    if isinstance(subject, Lead):
        parts = [lead_line(subject, state.verdict_on(subject.label))]
        if subject.column:
            parts.append(f"It begins at column {subject.column}.")
        parts += [
            lead_claim(subject),
            *evidence_and_verdicts(evidence, state.verdicts.get(subject.label, []), {}),
        ]
        return Output("\n\n".join(parts), subject.label)

    case = state.case(subject.label)
    places = await findings.places(case.citations)
    if flaw := await visible_flaw(context, subject, ()):
        return Output(
            flaw_in_full(flaw, {**places, **await context.register.places([flaw])}, evidence), flaw.id
        )
    return Output(case_in_full(case, places), subject.name)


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
    if sum(map(bool, (command.strip(), quote.strip(), pattern))) != 1 or (quote.strip() and not path):
        raise LocacError(
            "Give either a `command`, a `pattern`, or all of `path`, `start_line`, `end_line` and `quote`."
        )
    if not note.strip():
        raise LocacError("`note` is blank. Say what the evidence shows.")
    evidence = Evidence(subject.label, note, against, author=context.author)
    if pattern and revision.strip():
        raise LocacError("A search is of today's files. Leave `revision` out, or cite the lines.")
    if pattern:
        return await _add_search(context, subject, evidence, pattern, path.strip() or ".", glob)
    if command.strip():
        return await _add_command(context, subject, evidence, command)

    citation, taken = await _cite(context, path, start_line, end_line, quote, revision)
    evidence = await context.findings.checked(subject, replace(evidence, citation=citation))
    if _has(context, evidence):
        return Output(f"{subject.name} already has this evidence.", "already kept")
    text = f"{_kept(context, subject, evidence)}: {citation.place} (quote checked)."
    if citation.agent_written:
        text += " These are lines that you wrote, and are marked so."
    if citation.outside:
        text += " They are outside the target, and are marked so."
    return Output(text + taken, f"{_side(evidence)}: {citation.place} · quote checked", [evidence])


async def _add_search(
    context: ToolContext, subject: Finding | Lead, evidence: Evidence, pattern: str, path: str, glob: str
) -> Output:
    claim = await context.findings.own_citation(subject)
    searching = run_search(context.findings, context.workspace.target, pattern, path, glob, claim)
    search = await context.stopper.guard(searching)
    if not (search.searched or search.total):
        raise LocacError(
            f"No file was searched, so it was not kept. Check `path` and `glob`.\n{search_text(search, 0)}"
        )
    evidence = await context.findings.checked(subject, replace(evidence, search=search))
    if _has(context, evidence):
        return Output(f"{subject.name} already has this evidence.", "already kept")
    text = f"{_kept(context, subject, evidence)}. If it does not show what you meant, `withdraw` it."
    text += f"\n{search_text(search, MAX_HITS)}"
    if search.changed:
        text += "\nTo show something of the target itself, leave those files out, or `undo` first."
    return Output(text, f"{_side(evidence)}: {search_result(search)}", [evidence])


async def _add_command(
    context: ToolContext, subject: Finding | Lead, evidence: Evidence, command: str
) -> Output:
    ran = await run_command(context, command, f"Evidence {_side(evidence)} {subject.name}: {evidence.note}")
    if ran.run.exit_status is None:
        text = f"{ran.report}\nThe command did not end by itself, so it was not kept as evidence."
        return Output(text, ran.summary, ran.facts, ran.outcome)
    evidence = await context.findings.checked(subject, replace(evidence, run=ran.run))
    text = f"{_kept(context, subject, evidence)}. If the output does not show what you meant, `withdraw` it."
    return Output(f"{text}\n{ran.report}", f"{_side(evidence)}: {ran.summary}", [*ran.facts, evidence])


def _has(context: ToolContext, evidence: Evidence) -> bool:
    return evidence in context.journal.expected_state().evidence.get(evidence.finding, ())


def _side(evidence: Evidence) -> str:
    return "against" if evidence.against else "for"


def _kept(context: ToolContext, subject: Finding | Lead, evidence: Evidence) -> str:
    number = len(context.journal.expected_state().evidence.get(subject.label, ())) + 1
    return f"Evidence {_side(evidence)} {subject.name} is kept, as number {number}"


@tool(
    """Judge a finding or a lead. `confirmed` needs evidence for it beyond its own lines, and makes a finding of a
    lead. `refuted` clears a finding only with evidence against it. Use `unproven` where the code cannot settle it.
    `fixed` proposes to the auditor that a change which you read closes it: use `verify_fix` where a test can run.
    The auditor's own verdict outranks yours.""",
    finding=LABEL,
    verdict=choice("Your judgement.", (*get_args(Judgement), "fixed")),
    reason=string("What settles it.", MAX_PROSE),
)
async def set_verdict(
    context: ToolContext, finding: str, verdict: Literal[Judgement, "fixed"], reason: str
) -> Output:
    subject = await context.findings.look_up_to_judge(finding)
    if context.journal.state.command_at.get(subject.label, -1) > context.reply_seq:
        raise LocacError(
            f"No verdict was set: you have not yet seen the output of the command or search that you attached to "
            f"{subject.name}. Read it, `withdraw` it if it shows nothing, and then judge."
        )
    facts = await context.findings.judge(subject, Verdict(subject.label, verdict, reason, context.author))
    given = facts[-1]
    assert isinstance(given, Verdict)
    if verdict == "fixed":
        return await _propose_fixed(context, context.findings.case_to_fix(subject), given)
    if given.became:
        return _lead_confirmed(context, given, facts)
    return await if_unheeded(context, subject, given, facts) or Output(
        f"{subject.name} is {verdict}.", verdict, facts
    )


def _lead_confirmed(context: ToolContext, verdict: Verdict, facts: Sequence[Fact]) -> Output:
    made = next((fact for fact in facts if isinstance(fact, Finding)), None)
    known = context.journal.expected_state().findings.get(verdict.became)
    finding = made or known
    assert finding is not None
    text = f"{verdict.finding} is confirmed, and is {'the same flaw as' if known else 'now'} {finding.name}."
    if made and known:
        text += f" That is raised to the scanner's severity, {made.severity}."
    return Output(text, f"{verdict.finding} confirmed as {finding.name}", facts, recorded=made)


async def _propose_fixed(context: ToolContext, case: Case, given: Verdict) -> Output:
    if context.author != "model":
        raise LocacError(
            "A second opinion judges the claim, and cannot call it fixed. If the code has changed since, say so, "
            "and judge it `unproven`."
        )
    name = case.finding.name
    flaw = await visible_flaw(context, case.finding, ())
    if flaw and flaw.status == "fixed":
        return Output(f"{name} is fixed already. {_what_stands(flaw)}", "no change")
    async with AsyncExitStack() as stack:
        now = None
        if await context.journal.repository.snapshots_since("", 1):  # else there is nothing to compare with
            with suppress(SnapshotError):
                now = await stack.enter_async_context(
                    context.workspace.look(context.progress, context.stopper)
                )
        await FixFiles(context.journal, context.workspace, context.findings, case).require_a_change(now)
    text = (
        f"That {name} is fixed is kept as your proposal. It counts until `verify_fix` or the auditor says so."
    )
    return Output(text, "proposed as fixed, untested", [replace(given, known_by="reading")])
