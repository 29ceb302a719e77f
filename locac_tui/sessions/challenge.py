"""A second opinion on some related flaws: what it is given, and what it brings back. It never removes a flaw."""

import asyncio
from collections.abc import Sequence
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core import challenge_prompts, log
from locac_tui.core.facts import Fact, Finding, Verdict
from locac_tui.core.flaw import Flaw
from locac_tui.core.log import Entry
from locac_tui.core.profiles import CHALLENGE, Profile
from locac_tui.core.refusals import settled_on_subject
from locac_tui.core.session import Run
from locac_tui.core.state import AuditState
from locac_tui.core.text import clip, fence, listing, one_line
from locac_tui.core.updates import Changed, Listener, Notice, ToolStarted, Update
from locac_tui.core.usage import Budget
from locac_tui.findings.descriptions import citation_text, evidence_and_verdicts
from locac_tui.findings.findings import Findings
from locac_tui.findings.related import related_groups
from locac_tui.sessions.runner import Runner
from locac_tui.target.dependencies import dependencies_for_model
from locac_tui.target.security_policy import security_policy

MAX_POLICY = 8_000  # characters


class SecondOpinion(Struct, frozen=True):
    flaws: dict[str, Flaw]  # by their labels in its log
    state: AuditState
    run: Run

    def last_word_on(self, label: str) -> Verdict | None:
        """One that was cut short might have changed its mind, so it has none."""
        if self.run.status != "finished":
            return None
        return self.state.verdict_on(label)


async def challenge_in_session(runner: Runner, flaws: Sequence[Flaw]) -> None:
    """Ask about each group in turn, and store the outcomes in the session that asks."""

    async def job() -> None:
        async with runner.resources.workspace.run_lease(runner.stopper):
            for group in related_groups(flaws):
                if runner.stopper.requested or (await _challenge_group(runner, group)).status != "finished":
                    break

    await runner.work(job)


async def _challenge_group(runner: Runner, flaws: Sequence[Flaw]) -> Run:
    doing = f"challenging {_ids_of(flaws)}"

    def relay(update: Update) -> None:
        if isinstance(update, ToolStarted):
            runner.progress(f"{doing}: {update.call.line}")
        elif isinstance(update, Notice | Changed):
            runner.journal.emit(update)

    runner.progress(doing)
    opinion = await ask_second_opinion(runner, CHALLENGE, flaws, runner.new_budget(), relay)
    for label in opinion.flaws:
        await runner.journal.append(await outcome_note(runner, opinion, label))
    return opinion.run


async def ask_second_opinion(
    runner: Runner,
    profile: Profile,
    flaws: Sequence[Flaw],
    budget: Budget,
    listener: Listener,
    *,
    strict: bool = False,
) -> SecondOpinion:
    labelled = await _labelled(_findings_of(runner), flaws)
    title = f"challenge of {_ids_of(flaws)}: {one_line(flaws[0].finding.title, 60)}"
    opening = await _opening(runner, profile, labelled)
    state, run = await runner.child(profile, title, opening, budget, listener, strict=strict)
    return SecondOpinion(labelled, state, run)


async def _labelled(findings: Findings, flaws: Sequence[Flaw]) -> dict[str, Flaw]:
    """A flaw keeps the label that it has in the session that asks."""
    known = [await findings.label_of(flaw) for flaw in flaws]
    unused = (f"F{number}" for number in count(1) if f"F{number}" not in known)
    return {label or next(unused): flaw for label, flaw in zip(known, flaws, strict=True)}


async def _opening(runner: Runner, profile: Profile, labelled: dict[str, Flaw]) -> Entry:
    flaws = list(labelled.values())
    target = runner.resources.workspace.target
    sections = [challenge_prompts.CHALLENGE_TASK.format(label=_ids_of(flaws))]
    if profile.may_test:
        sections.append(challenge_prompts.MAY_TEST)
    else:
        sections.append(challenge_prompts.ONLY_READS)
    sections += [await _claim_of(_findings_of(runner), flaw) for flaw in flaws]
    sections.append(await asyncio.to_thread(_policy_for, runner))
    paths = [citation.path for flaw in flaws for citation in flaw.citations]
    if dependencies := await asyncio.to_thread(dependencies_for_model, target, paths):
        sections.append(dependencies)

    claims = [replace(flaw.finding, label=label, origin="", copied=False) for label, flaw in labelled.items()]
    headline = f"Try to refute {_ids_of(flaws)}: {flaws[0].finding.title}"
    return log.note("challenge", headline, "\n\n".join(sections), claims, open=True)


async def _claim_of(findings: Findings, flaw: Flaw) -> str:
    finding = flaw.finding
    parts = [f"{flaw.id} ({finding.severity} {finding.cwe}): {finding.title}"]
    parts += filter(None, (finding.description, finding.impact))
    if finding.assumes:
        parts.append(f"It assumes: {finding.assumes}")
    if finding.fix:
        parts.append(f"The proposed fix: {finding.fix}")
    places = await findings.places(flaw.citations)
    parts += [citation_text(citation, places) for citation in places]
    return fence("claim", "\n\n".join(parts))


def _policy_for(runner: Runner) -> str:
    """A change under review must not excuse itself, so a policy that it touches is not given."""
    review = runner.journal.state.review
    changed = set[str]()
    if review:
        changed = {file.path for file in review.files}
    target = runner.resources.workspace.target
    if policy := security_policy(target, changed):
        text = clip("\n".join([f"{policy.path}:", *policy.lines]), MAX_POLICY)
        return f"{challenge_prompts.POLICY}\n{fence('security policy', text)}"
    if changed and security_policy(target):
        return challenge_prompts.CHANGED_POLICY
    return challenge_prompts.NO_POLICY


async def outcome_note(runner: Runner, opinion: SecondOpinion, label: str, own_label: str = "") -> Entry:
    """What the session of `runner` stores of the opinion on one flaw.

    `label` is the flaw's in the opinion's log. `own_label` picks one of the session's findings of that flaw.
    """
    findings = _findings_of(runner)
    state = runner.journal.expected_state()
    flaw = opinion.flaws[label]
    facts: list[Fact] = []
    if own_label:
        finding = state.findings[own_label]
    else:
        finding = await _finding_for(findings, flaw, facts)

    evidence = [replace(each, finding=finding.label) for each in opinion.state.evidence.get(label, ())]
    facts += evidence
    verdicts = []
    if word := opinion.last_word_on(label):
        word = replace(word, finding=finding.label)
        said: str = word.ruling
        if word.duplicate_of:
            original = opinion.flaws[word.duplicate_of]
            word = replace(word, duplicate_of=(await _finding_for(findings, original, facts)).label)
            said = f"a duplicate of {original.id}"
        verdicts.append(word)
        if word.ruling == "confirmed" and any(each.test and not each.withdrawn for each in evidence):
            verdicts.append(replace(word, known_by="test"))
            said = "confirmed, and shown by a test"
        if rerated := _rerated(finding, flaw, opinion.state.findings[label]):
            facts.append(rerated)
            said += f", and rated {rerated.severity} in place of {flaw.finding.severity}"
        facts += verdicts
        if word.ruling == "refuted" and (why := await _why_it_still_counts(findings, finding, facts)):
            said = f"disputed, but it still counts, since {why}"
        said = f"Challenge of {flaw.id}: {said}"
        headline = f"{said}. {word.reason}"
    else:
        said = f"Challenge of {flaw.id} gave no verdict"
        headline = said
        if opinion.run.reason:
            headline += f": {opinion.run.status}. {opinion.run.reason}"

    # The outcome is stored ahead of the inbox, so evidence that waits there does not shift its numbers.
    first = len(runner.journal.state.evidence.get(finding.label, ())) + 1
    record = fence("challenge", "\n\n".join(evidence_and_verdicts(evidence, verdicts[-1:], {}, first)))
    text = f"{said}. It was a second opinion, formed afresh.\n{record}"
    facts += settled_on_subject(facts, state)
    return log.note("challenge", headline, text, facts, warning=not verdicts)


async def _finding_for(findings: Findings, flaw: Flaw, facts: list[Fact]) -> Finding:
    """The session's finding of a flaw. If another session found it, the fact that brings it is added to `facts`."""
    if label := await findings.label_of(flaw):
        return findings.journal.expected_state().findings[label]
    handle = findings.handle_on(flaw)
    facts.append(handle)
    return handle


def _rerated(own: Finding, flaw: Flaw, judged: Finding) -> Finding | None:
    """The session's finding at the severity that the second opinion gave the flaw, if that is another."""
    if judged.severity == flaw.finding.severity:
        return None
    if flaw.judged_by_a_person or "auditor" in (flaw.finding.author, flaw.finding.revised_by):
        return None  # What the auditor wrote or judged, only they can rate again.
    return replace(
        own,
        severity=judged.severity,
        identity=own.fingerprint,
        revised_by="challenge",
        revised_because=judged.revised_because,
        imported=False,
    )


async def _why_it_still_counts(findings: Findings, finding: Finding, facts: Sequence[Fact]) -> str:
    """Returns "" if these facts leave its flaw cleared."""
    flaw = await findings.flaw_of(finding, facts)
    if flaw is None or not flaw.counts:
        return ""
    for note in reversed(flaw.standing.unheeded):
        if note.opinion.verdict in facts:
            return note.why
    return f"a verdict of {flaw.status} outranks it"


def _findings_of(runner: Runner) -> Findings:
    return Findings(runner.journal, runner.resources.workspace, runner.resources.register)


def _ids_of(flaws: Sequence[Flaw]) -> str:
    return listing([flaw.id for flaw in flaws])
