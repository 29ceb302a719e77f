"""Looks up, cites, records and revises a session's findings, for both the model and the auditor."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.choices import Severity, is_worse, worst_of
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import (
    Author,
    Change,
    Citation,
    Evidence,
    Fact,
    Finding,
    Lead,
    Verdict,
)
from locac_tui.core.flaw import Flaw, is_flaw_id
from locac_tui.core.grouping import is_same_code
from locac_tui.core.opinions import CLEARING, Voice, voice_of
from locac_tui.core.quotes import squeeze
from locac_tui.core.state import Case
from locac_tui.core.text import listing, one_line
from locac_tui.findings import citations
from locac_tui.findings.anchors import around
from locac_tui.findings.authorship import agent_wrote
from locac_tui.findings.citations import MAX_LINES, cite, locate_all
from locac_tui.findings.dossier import Cited
from locac_tui.findings.enrolment import Enrolled, enrol
from locac_tui.findings.grounds import functions_matched, is_new_to_dismissal, site_of
from locac_tui.findings.lead_index import all_leads, find_lead
from locac_tui.findings.leads import lines_today
from locac_tui.findings.register import Register
from locac_tui.findings.repeats import duplicate_verdict
from locac_tui.findings.support import adds_to_claim
from locac_tui.findings.wording import Places
from locac_tui.store.history import History
from locac_tui.store.journal import Journal
from locac_tui.target.target import Target
from locac_tui.workspace.workspace import Workspace

MAX_TITLE = 200
MAX_PROSE = 8_000

# One id, perhaps with its name after it.
_CWE = re.compile(
    r"(?i)(?:CWE[-: _]*)?0*([1-9][0-9]{0,4})(?:[:\s(]+-?\s*(?!.*(?:CWE|\b[0-9]+\b))[a-z'\"].*)?"
)


class Recording(NamedTuple):
    finding: Finding  # as the session has it now
    facts: list[Fact]
    repeats: Finding | None = None  # the session's finding of the same quote and weakness, as it was
    overlaps: Sequence[Finding] = ()  # its findings on the same lines, which may or may not be the same flaw
    enrolled: Enrolled | None = None  # if it is new to the session


class Findings:
    """Builds facts but stores nothing. The caller attaches them to a tool result or a note."""

    def __init__(self, journal: Journal, workspace: Workspace, register: Register) -> None:
        self.journal = journal
        self._workspace = workspace
        self.target = workspace.target
        self._register = register
        self.code = register.code

    async def cite(
        self, path: str, start_line: int, end_line: int, quote: str | None, revision: str = ""
    ) -> Citation:
        """Check `quote` against the file, or cite the lines if it is empty. Mark code the agent wrote."""
        place = (self.target, path, start_line, end_line)
        citation = await (
            asyncio.to_thread(citations.cite, *place)
            if quote is None
            else asyncio.to_thread(citations.check, *place, quote, revision)
        )
        if citation.revision:
            return citation
        if changes := await self.changes_to(citation.path):
            written = await asyncio.to_thread(agent_wrote, self._workspace, changes, citation)
            return replace(citation, agent_written=written)
        return citation

    async def changes_to(self, path: str) -> list[Change]:
        """Those that the agent made."""
        history = await self._history_of_files()
        return [change for _, change in await history.facts(Change) if path in change.paths]

    async def changed_files(self) -> list[str]:
        """Those that the agent changed, and that are still changed."""
        return await self._workspace.changed_files(await self._history_of_files())

    async def _history_of_files(self) -> History:
        info = self.journal.info
        if info.parent and not info.profile.listed:  # such a child reads the files as its parent left them
            return await self.journal.repository.history(info.parent)
        return self.journal.history

    async def places(self, cited: Iterable[Citation], context: int = 3) -> Places:
        """Where each citation stands today, with `context` lines around it."""
        return await asyncio.to_thread(locate_all, self.target, list(cited), context)

    async def own_citation(self, subject: Finding | Lead) -> Citation | None:
        """The claim's lines today, or as recorded if they are gone. None for a lead with no line in the target."""
        if isinstance(subject, Lead):
            return await asyncio.to_thread(_citation_of_lead, self.target, subject)
        return (await self._places_today([subject]))[subject.label] or subject.citation

    async def _places_today(self, findings: Sequence[Finding]) -> dict[str, Citation | None]:
        survey = await self.code.survey([Cited.of(each) for each in findings], ())
        return {each.label: survey.places[Cited.of(each)] for each in findings}

    async def leads(self) -> list[Lead]:
        return await all_leads(self.journal)

    @property
    def register(self) -> Register:
        if self.journal.info.profile.blind:
            raise LocacError("This opinion is formed afresh, so the register is closed to it. Read the code.")
        return self._register

    async def flaw_of(self, finding: Finding, facts: Sequence[Fact] = ()) -> Flaw | None:
        """How the register will have a finding of this session after these facts. None in an unlisted session."""
        journal = self.journal
        if not (journal.saved and journal.info.profile.listed):
            return None
        return await self._register.foresee(journal.history, finding, [*journal.waiting_facts(), *facts])

    async def label_of(self, flaw: Flaw) -> str | None:
        """The label under which this session has the flaw, if it has."""
        own = await self._register.of_history(self.journal.history)
        stored = [label for label, each in own.items() if each.number == flaw.number]
        if flaw.merged:
            stored = [label for label, each in own.items() if each.id == flaw.duplicate_of]
        waiting = [
            f.label for f in self.journal.waiting_facts() if isinstance(f, Finding) and f.flaw == flaw.id
        ]
        return next(iter([*stored, *waiting]), None)

    def handle_on(self, flaw: Flaw) -> Finding:
        """The finding to which this session attaches what it says of a flaw that another found. It has no vote."""
        return replace(
            flaw.finding,
            label=self.journal.next_label(),
            identity=flaw.known_as[0].fingerprint if flaw.known_as else flaw.finding.fingerprint,
            origin=flaw.id,
            copied=True,
            revised_by=None,
            revised_because="",
        )

    def given_as(self, id: str) -> Finding | None:
        """The finding for which this session was given that flaw's id."""
        known = self.journal.expected_state().findings.values()
        return next((each for each in known if each.flaw == id), None)

    async def look_up(self, name: str) -> Finding | Lead:
        """By the id of its flaw, or by its label."""
        name = name.strip().upper()
        known = self.journal.expected_state().findings
        if is_flaw_id(name):
            if self.journal.info.profile.blind and (own := self.given_as(name)):
                return own
            if own := self._waiting_as(name):
                return own
            flaw = await self.register.flaw(name)
            if (label := await self.label_of(flaw)) is None:
                raise LocacError(f"{flaw.id} was found in another session, and this one does not have it.")
            return known[label]
        if name in known:
            return known[name]
        if name.startswith(("L", "R")) and (lead := await find_lead(self.journal, name)):
            return lead
        names = [each.name for each in known.values()]
        hint = f"The flaws are {listing(names, 30)}." if names else "There are none yet."
        raise LocacError(f"There is no flaw or lead `{one_line(name, 40)}`. {hint}")

    def _waiting_as(self, id: str) -> Finding | None:
        waiting = (each for each in self.journal.waiting_facts() if isinstance(each, Finding))
        return next((each for each in waiting if each.flaw == id), None)

    async def look_up_to_judge(self, name: str) -> Finding | Lead:
        """Like `look_up`, but refuse a lead that has become a finding."""
        subject = await self.look_up(name)
        verdict = self.journal.expected_state().verdict_on(subject.label)
        if isinstance(subject, Lead) and verdict and verdict.ruling == "confirmed":
            raise LocacError(f"{subject.label} is a flaw now; use its id. {one_line(verdict.reason, 60)}")
        return subject

    def case_to_fix(self, subject: Finding | Lead) -> Case:
        if isinstance(subject, Lead):
            raise LocacError(
                f"{subject.label} is a lead, and only a flaw can be fixed. Confirm it first, or refute it."
            )
        return self.journal.expected_state().case(subject.label)

    async def repeated_by(self, finding: Finding) -> Finding | None:
        """The session's other finding of the same quote and weakness, if it has one."""
        return self._repeated(finding, await self.overlapping(finding))

    def _repeated(self, finding: Finding, overlapping: Sequence[Finding]) -> Finding | None:
        state = self.journal.expected_state()
        for other in overlapping:
            # With no CWE to go by, only the title tells a repeat from a second flaw on the same lines.
            is_alike = finding.cwe or not other.cwe or other.title == finding.title
            if is_same_code(finding.citation, other.citation) and (
                is_alike or state.case(other.label).from_lead
            ):
                return state.findings[other.label]
        return None

    async def overlapping(self, finding: Finding) -> list[Finding]:
        """The session's other findings that may be the same flaw, at today's lines."""
        state = self.journal.expected_state()
        others = [each for each in state.findings.values() if each.label != finding.label]
        # Some scanners give no CWE, so a missing one does not make it a different flaw.
        alike = [
            each
            for each in others
            if finding.cwe in ("", each.cwe) or (not each.cwe and state.case(each.label).from_lead)
        ]
        places = await self._places_today(alike)
        today = [replace(each, citation=place) for each in alike if (place := places[each.label])]
        return [each for each in today if _overlap(finding.citation, each.citation)]

    async def add(self, finding: Finding, known_as: str = "") -> Enrolled:
        """Give a finding that is new to the session its label and its flaw. `enrol` takes `known_as`."""
        labelled = replace(finding, label=self.journal.next_label())
        return await enrol(self._register, self.journal.history, labelled, known_as)

    async def record(self, finding: Finding) -> Recording:
        """Add a finding. If it repeats a known one, that is raised to its severity and reopened, never lowered."""
        overlapping = await self.overlapping(finding)
        old = self._repeated(finding, overlapping)
        if old is None:
            enrolled = await self.add(finding)
            return Recording(enrolled.finding, [enrolled.finding], overlaps=overlapping, enrolled=enrolled)

        why = "It was recorded again."
        facts: list[Fact] = [*await self.reopening_of(old, why, finding.author)]
        if not (facts or is_worse(finding.severity, old.severity)):
            words = f"Recorded again, as {finding.severity}: {finding.title}. {finding.description}"
            is_news = finding.description != old.description
            if finding.assumes not in ("", old.assumes):
                words += f" It assumes: {finding.assumes}"
                is_news = True
            notes = [each.note for each in self.journal.expected_state().evidence.get(old.label, ())]
            if is_news and words not in notes:
                facts.append(Evidence(old.label, words, author=finding.author))
            return Recording(old, facts, repeats=old)

        new = replace(
            old,
            severity=worst_of([finding.severity, old.severity]),
            title=finding.title,
            description=finding.description,
            impact=finding.impact or old.impact,
            fix=finding.fix or old.fix,
            assumes=finding.assumes or old.assumes,
        )
        if new != old:
            new = replace(new, revised_by=finding.author, revised_because=why, imported=False)
            facts.append(new)
        return Recording(new, facts, repeats=old)

    async def reopening_of(self, finding: Finding, reason: str, author: Author) -> list[Verdict]:
        """The verdict by which a finder stands by its finding again, if it had set that aside or it was fixed."""
        own = self.journal.expected_state().verdict_on(finding.label)
        flaw = await self.flaw_of(finding)
        if (own and own.ruling in CLEARING) or (flaw and flaw.status == "fixed"):
            return [Verdict(finding.label, "open", reason, author)]
        return []

    async def revise(self, revised: Finding, author: Author, reason: str = "") -> Finding:
        """The fact that replaces the finding of the same label. The earlier one stays in the history."""
        old = self.journal.expected_state().findings[revised.label]
        if is_worse(old.severity, revised.severity):
            flaw = None if self.journal.info.profile.blind else await self.flaw_of(old)
            if old.author == "auditor" or (
                flaw and (flaw.judged_by_a_person or flaw.finding.revised_by == "auditor")
            ):
                raise LocacError(
                    f"The auditor wrote or judged {old.name}, so only they can lower it. Tell them your reasons."
                )
            if not reason:
                raise LocacError(f"To lower {old.name}, give the `reason`.")
        if revised.cwe != old.cwe or revised.citation != old.citation:
            today = replace(revised, citation=await self.own_citation(revised) or revised.citation)
            if twin := await self.repeated_by(today):
                raise LocacError(f"{twin.name} already records that flaw, with the same quote and weakness.")
        return replace(
            revised, identity=old.fingerprint, revised_by=author, revised_because=reason, imported=False
        )

    async def duplicate_of_filed(self, name: str, id: str, reason: str, author: Author) -> Verdict | None:
        """The verdict that a finding repeats a decision of the triage file. None if `id` names none."""
        filed = self._register.filed.named(id.strip().upper())
        if filed is None:
            return None
        finding = await self.look_up(name)
        if isinstance(finding, Lead):
            raise LocacError(f"{finding.label} is not on record. Use `record_finding` first.")
        return await duplicate_verdict(self._register, finding, filed, reason, author)

    async def original_of(self, subject: str, severity: Severity | None, original: Finding | Lead) -> Finding:
        """Check that what has this name and severity can be a duplicate of `original`."""
        if isinstance(original, Lead):
            raise LocacError(f"`duplicate_of` must name another flaw, not {original.label}.")
        if original.name == subject:
            raise LocacError(f"`duplicate_of` must name another flaw, not {subject}.")
        flaw = await self.flaw_of(original)
        rating = flaw.finding.severity if flaw else original.severity
        if is_worse(severity, rating):
            raise LocacError(
                f"{subject} is {severity} and {original.name} only {rating}. Raise {original.name} first, "
                f"or lower or withdraw {subject}."
            )
        return original

    async def checked(self, subject: Finding | Lead, evidence: Evidence) -> Evidence:
        """The evidence with the code around it, and with what a refutation could rest on because of it."""
        code = self.code
        if evidence.citation:
            evidence = replace(evidence, site=await site_of(code, evidence.citation))
        if not evidence.against:
            flaw = await self.flaw_of(subject) if isinstance(subject, Finding) else None
            review = self.journal.state.review
            base = review.base if review else self._register.filed.file.base
            is_new = flaw and evidence.site and await is_new_to_dismissal(code, flaw, evidence.site, base)
            return replace(evidence, in_new_code=bool(is_new))

        own = await self.own_citation(subject)
        if not await asyncio.to_thread(adds_to_claim, self.target, evidence, own):
            return evidence
        # A guard elsewhere helps only while the claim's own function uses it, so both must stay as they are.
        sites = [evidence.site]
        if own:
            sites.append(await site_of(code, own))
        anchors = [around(site.anchor) for site in sites if site]
        if evidence.search:
            anchors += await functions_matched(code, evidence.search.hits)
        return replace(evidence, rests_on=tuple(dict.fromkeys(anchors)))

    def has_grounds_against(self, label: str, author: Author) -> bool:
        evidence = self.journal.expected_state().evidence.get(label, ())
        own = (each for each in evidence if each.author == author and voice_of(each) > Voice.FILE)
        return any(each.rests_on and not each.withdrawn for each in own)


def normal_cwe(text: str) -> str:
    if text.strip().lower() in ("", "0", "none", "n/a", "unknown"):
        return ""
    if not (match := re.fullmatch(_CWE, text.strip())):
        raise LocacError(f"`{one_line(text, 40)}` is no CWE id. Give one, such as CWE-22, or leave it out.")
    return f"CWE-{match[1]}"


def _overlap(one: Citation, other: Citation) -> bool:
    """Whether they share a line, and one quote is part of the other."""
    if one.path != other.path or one.start_line > other.end_line or other.start_line > one.end_line:
        return False
    shorter, longer = sorted((squeeze(one.quote), squeeze(other.quote)), key=len)
    return bool(shorter) and shorter in longer


def _citation_of_lead(target: Target, lead: Lead) -> Citation | None:
    first = lines_today(target, [lead])[lead.label] if lead.located else 0
    if not first:
        return None
    more = min(max(lead.end_line - lead.start_line, 0), MAX_LINES - 1)
    try:
        return cite(target, lead.path, first, first + more)
    except LocacError:
        if lead.came_from == "scanner":
            raise
        return None  # The model may have invented the place.
