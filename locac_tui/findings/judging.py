"""Checks a session's verdicts against its evidence, and makes a finding of a confirmed lead."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from locac_tui.core.choices import is_worse
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import (
    Author,
    Evidence,
    Fact,
    Finding,
    Lead,
    Verdict,
    Withdrawal,
)
from locac_tui.core.grouping import is_same_code
from locac_tui.core.opinions import Voice, voice_of
from locac_tui.core.text import clip, one_line, plural
from locac_tui.findings.descriptions import lead_claim
from locac_tui.findings.findings import MAX_PROSE, Findings
from locac_tui.findings.support import adds_to_claim
from locac_tui.findings.wording import AUTHORS
from locac_tui.git.head import head_commit


class Judging:
    """Builds facts but stores nothing, as `Findings` does."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._journal = findings.journal
        self._target = findings.target

    async def withdraw_evidence(
        self, subject: Finding | Lead, number: int, reason: str, author: Author
    ) -> list[Fact]:
        """A verdict that needed the evidence, and is left with none, falls back to `unproven`."""
        state = self._journal.expected_state()
        evidence = list(state.evidence.get(subject.label, ()))
        if number > len(evidence):
            raise LocacError(
                f"{subject.name} has {plural(len(evidence), 'piece')} of evidence. `findings` numbers them."
            )
        chosen = evidence.pop(number - 1)
        if chosen.withdrawn:
            raise LocacError(f"Evidence {number} on {subject.name} is withdrawn already.")
        if chosen.author != author:
            raise LocacError(
                f"Evidence {number} is {AUTHORS[chosen.author]}'s. Add evidence against it instead."
            )
        facts: list[Fact] = [Withdrawal(subject.label, number, reason)]
        verdict = state.verdict_on(subject.label)
        if verdict and verdict.author == author and not await self._stands_on(subject, verdict, evidence):
            facts.append(Verdict(subject.label, "unproven", f"Its evidence was withdrawn: {reason}", author))
        return facts

    async def _stands_on(
        self, subject: Finding | Lead, verdict: Verdict, evidence: Sequence[Evidence]
    ) -> bool:
        if verdict.ruling == "confirmed":
            return await self._supported(subject, evidence)
        # The status of a flaw is derived from its evidence, but that of a lead is its last verdict.
        if verdict.ruling == "refuted" and isinstance(subject, Lead) and subject.came_from == "scanner":
            return any(each.rests_on and not each.withdrawn for each in evidence)
        return True

    async def judge(self, subject: Finding | Lead, verdict: Verdict) -> list[Fact]:
        """The facts that a verdict adds. A confirmed lead becomes a finding, and takes its evidence along."""
        if not verdict.reason.strip():
            raise LocacError("A verdict needs a reason. Say what settles it.")
        verdict = replace(verdict, severity=subject.severity)
        if verdict.ruling == "refuted":
            verdict = replace(verdict, commit=await asyncio.to_thread(head_commit, self._target.root))
        if verdict.ruling != "confirmed":
            return [verdict]

        state = self._journal.expected_state()
        evidence = list(state.evidence.get(subject.label, ()))
        is_auditors = verdict.author == "auditor"
        if not is_auditors and isinstance(subject, Lead) and subject.came_from == "refusal":
            raise LocacError(f"{subject.label} has no checked quote. Confirm it with `record_finding`.")
        if not is_auditors and not await self._supported(subject, await self._all_evidence(subject)):
            raise LocacError(
                f"{subject.name} cannot be confirmed on its own quote. First use add_evidence to cite other lines of "
                "the target that support it (where the input comes from, the missing guard), a search, or a command's "
                "output. Lines that you wrote, imported evidence, a search that settles nothing and a command that the "
                "shell could not start do not count."
            )
        earlier = state.verdict_on(subject.label)
        is_overruled = (
            earlier and earlier.ruling != "open" and voice_of(earlier) == Voice.PERSON > voice_of(verdict)
        )
        if isinstance(subject, Finding) or is_overruled:
            return [verdict]

        finding, is_changed = await self._finding_from(subject, verdict.author)
        facts: list[Fact] = [finding] if is_changed else []
        facts += [replace(each, finding=finding.label) for each in evidence]
        if not is_auditors:  # The auditor's word on the flaw goes into the project's log.
            facts.append(replace(verdict, finding=finding.label))
        facts.append(
            replace(verdict, reason=f"It is now {finding.name}. {verdict.reason}", became=finding.label)
        )
        return facts

    async def _all_evidence(self, subject: Finding | Lead) -> Sequence[Evidence]:
        """Of a flaw that was taken over, that of its finders too."""
        if (
            isinstance(subject, Finding)
            and subject.copied
            and (flaw := await self._findings.flaw_of(subject))
        ):
            return flaw.evidence
        return self._journal.expected_state().evidence.get(subject.label, ())

    async def _finding_from(self, lead: Lead, author: Author) -> tuple[Finding, bool]:
        """The finding that a confirmed lead becomes or joins, and whether that is new or raised."""
        own = await self._findings.own_citation(lead)
        if own is None:
            raise LocacError(
                f"{lead.label} names no line that the target has now. Record the flaw with `record_finding` instead."
            )
        origin = f"lead {lead.label}, from {lead.scanner} {lead.rule}".strip()
        title = one_line(lead.message or lead.rule, 120)
        claim = clip(lead_claim(lead), MAX_PROSE)
        made = Finding("", title, lead.severity, own, claim, cwe=lead.cwe, author=author, origin=origin)

        # A scanner seldom picks the very lines that the model did, so an overlap is enough here.
        for twin in await self._findings.overlapping(made):
            known = self._journal.expected_state().findings[twin.label]
            flaw = await self._findings.flaw_of(known)
            if not (is_same_code(own, twin.citation) or flaw is None or flaw.counts):
                continue
            if not is_worse(lead.severity, known.severity):
                return known, False
            raised = replace(known, severity=lead.severity)
            return await self._findings.revise(raised, author, f"It is the same flaw as {origin}."), True
        return (await self._findings.add(made)).finding, True

    async def _supported(self, subject: Finding | Lead, evidence: Sequence[Evidence]) -> bool:
        own = await self._findings.own_citation(subject)
        backing = [each for each in evidence if not each.against]
        return await asyncio.to_thread(any, (adds_to_claim(self._target, each, own) for each in backing))
