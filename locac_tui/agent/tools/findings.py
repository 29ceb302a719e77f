"""The tools that record and correct findings."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from locac_tui.agent.tools.finding_extras import EXTRAS, extras_of, settle_as_duplicate
from locac_tui.agent.tools.finding_moves import moved, new_place
from locac_tui.agent.tools.finding_parts import (
    NEEDS_EVIDENCE,
    PLACE,
    checked_citation,
    if_unheeded,
    open_refusal,
    visible_flaw,
    what_stands,
)
from locac_tui.agent.tools.tool import Output, ToolContext, choice, integer, string, tool
from locac_tui.core.choices import SEVERITIES, Severity, is_worse
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import (
    Fact,
    Finding,
    Lead,
    Verdict,
)
from locac_tui.core.refusals import settled_by
from locac_tui.core.text import flatten, listing
from locac_tui.findings.citations import MAX_QUOTE_CHARS
from locac_tui.findings.descriptions import (
    finding_line,
    flaw_line,
)
from locac_tui.findings.enrolment import Enrolled
from locac_tui.findings.findings import MAX_PROSE, MAX_TITLE, normal_cwe
from locac_tui.findings.wording import why_it_counts

IMPACT = string("What the attacker gains beyond their own rights, in plain words.", MAX_PROSE)
ASSUMES = string("The attacker's role, and the settings and outside behaviour that it needs.", MAX_PROSE)
SEVERITY = choice("By what is gained, and by whom.", SEVERITIES)


@tool(
    """Record a security flaw that you have traced, with its evidence and your verdict. Cite the few lines where
    the flaw is. locac checks each quote against the file. Answers with the finding's id.""",
    title=string("The flaw in one line.", MAX_TITLE),
    severity=SEVERITY,
    cwe=string("Such as CWE-22.", MAX_TITLE),
    **PLACE,
    description=string("Who controls the input, how it gets here, which guard is missing.", MAX_PROSE),
    assumes=ASSUMES,
    impact=IMPACT,
    fix=string("The smallest change that closes it.", MAX_PROSE),
    evidence=EXTRAS["evidence"],
    verdict=EXTRAS["verdict"],
    settles=EXTRAS["settles"],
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
    assumes: str = "",
    evidence: object = None,
    verdict: object = None,
    settles: object = None,
) -> Output:
    if not (title.strip() and description.strip()):
        raise LocacError("A flaw needs a `title` and a `description` that are not blank.")
    citation, taken = await checked_citation(context, path, start_line, end_line, quote, revision)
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
        assumes=assumes.strip(),
    )
    recording = await context.findings.record(given)
    finding = recording.finding
    attempt = replace(given, label=finding.label, flaw=finding.flaw, severity=finding.severity)
    settled = settled_by(attempt, context.journal.state, context.reply_seq)
    facts = [*recording.facts, *settled]
    extras = await extras_of(context, finding, facts, evidence, verdict, settles)
    facts += extras.facts
    after = taken + "".join(f" That settles {each.finding}." for each in settled)

    if recording.repeats:
        text, summary = _repeat_in_words(recording.repeats, finding, recording.facts)
        after += await _register_on(context, finding, facts)
        is_changed = any(isinstance(fact, Finding | Verdict) for fact in [*recording.facts, *settled])
        return Output(text + after + extras.text, summary, facts, recorded=finding if is_changed else None)

    if recording.enrolled and not context.journal.info.profile.blind:
        after += _known_flaw_in_words(recording.enrolled)
        after += await _register_on(context, finding, facts) if recording.enrolled.joins else ""
    if overlaps := [finding_line(each) for each in recording.overlaps]:
        after += (
            f" It overlaps {listing(overlaps, 5, '; ')}. If they are one flaw, say so with `update_finding` and "
            "`duplicate_of`."
        )
    if recording.enrolled:
        after += recording.enrolled.dismissals
    checked = "quote checked"
    if citation.agent_written:
        checked += "; these are lines that the agent wrote"
    if citation.outside:
        checked += "; outside the target"
    return Output(
        f"{finding.name} recorded at {citation.place} ({checked}).{after}{extras.text}",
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
    return f" {what_stands(flaw)}"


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


@tool(
    """Correct or move a finding, or mark it as a duplicate of another. Give only what changes. To take a finding
    back, refute it with `set_verdict`.""",
    finding=string("A finding (V12); or, with `duplicate_of`, a refused one (R1) or a suspicion (L1).", 20),
    title=string("The flaw in one line.", MAX_TITLE),
    severity=SEVERITY,
    cwe=string("Such as CWE-22.", MAX_TITLE),
    description=string("The new description, whole.", MAX_PROSE),
    assumes=ASSUMES,
    impact=IMPACT,
    fix=string("The smallest change that closes it.", MAX_PROSE),
    path=string("With `quote`: where the flaw is now."),
    start_line=integer("First line."),
    end_line=integer("Last line."),
    quote=string("Copied exactly.", MAX_QUOTE_CHARS),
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
    assumes: str = "",
    path: str = "",
    start_line: int = 0,
    end_line: int = 0,
    quote: str = "",
) -> Output:
    findings = context.findings
    if repeat := await findings.duplicate_of_filed(finding, duplicate_of, reason, context.author):
        return Output(
            f"It is a duplicate of {repeat.duplicate_of}.", "dismissed in the triage file", [repeat]
        )
    original = await findings.look_up(duplicate_of) if duplicate_of.strip() else None
    if refusal := open_refusal(context, finding):
        return await settle_as_duplicate(context, refusal, original)
    old = await findings.look_up_to_judge(finding)
    if isinstance(old, Lead) and old.came_from == "suspicion":
        return await settle_as_duplicate(context, old, original)
    if isinstance(old, Lead):
        raise LocacError(
            f"{old.label} is a scanner's lead, which cannot be edited. Judge it with `set_verdict`."
        )

    given = {"title": flatten(title), "severity": severity or "", "cwe": normal_cwe(cwe)}
    given |= {"description": description, "assumes": assumes, "impact": impact, "fix": fix}
    new, done = _reworded(old, given)
    if place := await new_place(context, old, path, start_line, end_line, quote):
        new = await moved(context, new, place)
        done.append(f"moved to {place.place}")
    if not (done or original):
        return Output(f"{old.name} already reads so, and nothing changed.", "no change")
    facts: list[Fact] = []
    if done:
        new = await findings.revise(new, context.author, reason.strip())
        facts.append(new)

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
    if _is_lowered_in_vain(context, old, new):
        text += f" It still counts as {old.severity}: {NEEDS_EVIDENCE}"
    elif not original:
        text += await _if_still_cleared(context, new, facts)
    return Output(text, ", ".join(done), facts)


def _reworded(old: Finding, given: Mapping[str, str]) -> tuple[Finding, list[str]]:
    """The finding with each given field that is not blank, and what that changed, in words."""
    changes = {name: value for name, value in given.items() if value.strip() and value != getattr(old, name)}
    new = replace(old, **changes)
    return new, [f"severity {new.severity}" if name == "severity" else name for name in changes]


def _is_lowered_in_vain(context: ToolContext, old: Finding, new: Finding) -> bool:
    if not is_worse(old.severity, new.severity):
        return False
    return not context.findings.has_grounds_against(old.label, context.author)


async def _if_still_cleared(context: ToolContext, finding: Finding, facts: Sequence[Fact]) -> str:
    flaw = await visible_flaw(context, finding, facts)
    if flaw is None or flaw.counts:
        return ""
    return f" It stays {flaw.status}, and does not count. To revive it, use `set_verdict`."
