"""What the auditor does with findings and leads. The register keeps their word, and the model hears of it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.choices import SEVERITIES
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Citation, Evidence, Fact, Finding, Lead, Review, Ruling, Verdict
from locac_tui.core.flaw import Flaw, is_flaw_id
from locac_tui.core.refusals import settled_on_subject
from locac_tui.core.session import SessionInfo
from locac_tui.core.state import Case
from locac_tui.core.text import fence, flatten, listing, one_line, plural
from locac_tui.findings import adoption, deciding
from locac_tui.findings.descriptions import evidence_and_verdicts, finding_line
from locac_tui.findings.findings import MAX_PROSE, MAX_TITLE, Findings, normal_cwe
from locac_tui.findings.judging import Judging
from locac_tui.findings.leads import LeadImport, read_leads
from locac_tui.review.session_flaws import flaws_of_session
from locac_tui.sessions.challenge import challenge_in_session
from locac_tui.sessions.runner import Runner
from locac_tui.store.briefs import briefs_of

MAX_LEADS_AT_ONCE = 200  # each verdict on a lead is a note of its own
_LEAD_LETTERS = ("L", "R")
_FILED_ROWS = 30  # of a triage file's flaws, in a note to the model
_DEEDS = {"unproven": "holds unproven", "fixed": "holds fixed", "open": "reopened"}


class FindingForm(Struct, frozen=True):
    """A finding as a person types it."""

    title: str = ""
    severity: str = "medium"
    cwe: str = ""
    place: str = ""  # path:line or path:first-last
    description: str = ""
    fix: str = ""
    impact: str = ""
    assumes: str = ""

    @classmethod
    def of(cls, finding: Finding) -> "FindingForm":
        return cls(
            finding.title,
            finding.severity,
            finding.cwe,
            finding.citation.place,
            finding.description,
            finding.fix,
            finding.impact,
            finding.assumes,
        )


class Triage:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._journal = runner.journal
        self._register = runner.resources.register
        self._findings = Findings(runner.journal, runner.resources.workspace, self._register)
        self.look_up = self._findings.look_up
        self.leads = self._findings.leads
        self.places = self._findings.places
        self.own_citation = self._findings.own_citation

    async def judge(self, names: str | Sequence[str], ruling: Ruling, reason: str) -> None:
        """The auditor's word on flaws or leads."""
        names = [each.strip().upper() for each in ([names] if isinstance(names, str) else names)]
        reason = _bounded("reason", reason, MAX_PROSE)
        lead_names = [each for each in names if each.startswith(_LEAD_LETTERS)]
        if len(lead_names) > MAX_LEADS_AT_ONCE:
            raise LocacError(f"At most {MAX_LEADS_AT_ONCE} leads can be judged at once. Select fewer.")
        leads = [await self._findings.look_up_to_judge(each) for each in lead_names]
        if flaws := await self.flaws_named([each for each in names if not each.startswith(_LEAD_LETTERS)]):
            await deciding.judge(self._register, flaws, ruling, reason)
            await self._after_deciding(flaws, ruling)
        for lead in leads:
            await self._judge_lead(lead, Verdict(lead.label, ruling, reason, "auditor"))

    async def uphold(self, names: Sequence[str]) -> None:
        """Renew the auditor's lapsed verdicts on these flaws, or accept those that are proposed."""
        await deciding.uphold(self._register, await self.flaws_named(names))
        await self._runner.catch_up_with_register()

    async def _after_deciding(self, flaws: Sequence[Flaw], ruling: Ruling) -> None:
        """A verdict also settles what locac refused the model about the same finding."""
        state = self._journal.expected_state()
        if state.open_refusals and not self._runner.read_only:
            labels = [label for flaw in flaws if (label := await self._findings.label_of(flaw))]
            if settled := settled_on_subject([Verdict(label, ruling, "") for label in labels], state):
                said = f"The auditor's verdict settles {listing([each.finding for each in settled])}"
                await self._runner.note(log.note("register", said, facts=settled))
        await self._runner.catch_up_with_register()

    async def waiting_flaws(self) -> list[Flaw]:
        """Those of the findings that wait in the inbox, as they will stand."""
        waiting = [each for each in self._journal.waiting_facts() if isinstance(each, Finding)]
        return [flaw for each in waiting if (flaw := await self._findings.flaw_of(each))]

    async def flaws_named(self, names: Sequence[str]) -> list[Flaw]:
        """By their ids, or by the labels of this session's findings."""
        waiting = {flaw.id: flaw for flaw in await self.waiting_flaws()}
        ids = []
        for name in names:
            if not is_flaw_id(name):
                subject = await self.look_up(name)
                flaw = await self._findings.flaw_of(subject) if isinstance(subject, Finding) else None
                if flaw is None:
                    raise LocacError(
                        f"{subject.label} is no flaw of the register. A lead becomes one when confirmed."
                    )
                name = flaw.id
            ids.append(name.strip().upper())
        stored = await self._register.flaws_named(each for each in ids if each not in waiting)
        return [*stored, *(waiting[each] for each in dict.fromkeys(ids) if each in waiting)]

    async def _judge_lead(self, lead: Finding | Lead, verdict: Verdict) -> None:
        if verdict.ruling == "confirmed":
            await self._runner.save()
        facts = await Judging(self._findings).judge(lead, verdict)
        made = [each for each in facts if isinstance(each, Finding)]
        label = next((each.became for each in facts if isinstance(each, Verdict)), "")
        became = made[0] if made else self._journal.expected_state().findings.get(label)

        said = f"The auditor {_DEEDS.get(verdict.ruling, verdict.ruling)} {lead.label}"
        if became:
            said += f", which is now {became.name}"
        text = f"{said}. Their reason: {verdict.reason}"
        note = log.note("verdict", f"{said}: {verdict.reason}", text, self._with_settled(facts))
        await (self._runner.lasting_note(note) if became else self._runner.note(note))
        if became:
            await deciding.judge(
                self._register, await self.flaws_named([became.label]), "confirmed", verdict.reason
            )

    async def save(self, form: FindingForm, editing: Finding | None = None) -> str:
        """Add a finding of the auditor's own, or edit a flaw. Returns the flaw's id."""
        severity = next((each for each in SEVERITIES if each == form.severity.strip().lower()), None)
        if severity is None:
            raise LocacError(f"The severity must be one of {', '.join(SEVERITIES)}.")
        if not (title := _bounded("title", flatten(form.title), MAX_TITLE)):
            raise LocacError("A flaw needs a title.")
        if editing and form.place.strip() == editing.citation.place:
            citation = editing.citation
        else:
            citation = await self.cite(form.place)
        description, fix, impact = (
            _bounded(name, getattr(form, name), MAX_PROSE) for name in ("description", "fix", "impact")
        )
        finding = Finding(
            "", title, severity, citation, description, normal_cwe(form.cwe), fix, "auditor", impact=impact
        )
        finding = replace(finding, assumes=_bounded("assumes", form.assumes, MAX_PROSE))
        if editing:
            return await self._edit(editing, finding)
        if known := await self._findings.repeated_by(finding):
            raise LocacError(
                f"{known.name} already records that flaw, going by its lines and CWE. Edit it instead. "
                "If this is a different flaw, another CWE or other lines keep them apart."
            )
        await self._runner.save()
        finding = (await self._findings.add(finding)).finding
        said = f"The auditor added {finding.name}"
        await self._note(finding, f"{said}: {finding.title}", said, [finding])
        return finding.name

    async def cite(self, place: str) -> Citation:
        """The lines at `path:line` or `path:first-last`, as they are now."""
        return await self._findings.cite(*_place(place), None)

    async def attach_lines(self, id: str, place: str, note: str, *, against: bool = False) -> None:
        """Add lines as the auditor's evidence on a flaw. One of another session is taken over with it."""
        if not (note := _bounded("note", note, MAX_PROSE)):
            raise LocacError("Evidence needs a note. Say what these lines show.")
        citation = await self.cite(place)
        [flaw] = await self.flaws_named([id])
        finding, facts = await self._finding_for(flaw)
        evidence = Evidence(finding.label, note, against, citation, author="auditor")
        evidence = await self._findings.checked(finding, evidence)
        said = f"The auditor added evidence {'against' if against else 'for'} {flaw.id}"
        number = self._next_evidence(finding.label)
        record = fence("evidence", "\n\n".join(evidence_and_verdicts([evidence], [], {}, number)))
        headline = f"{said}, at {citation.place}: {note}"
        await self._runner.lasting_note(
            log.note("finding", headline, f"{said}.\n{record}", [*facts, evidence])
        )

    async def _finding_for(self, flaw: Flaw) -> tuple[Finding, list[Fact]]:
        """This session's finding of a flaw, and the facts that bring it here if another session found it."""
        if label := await self._findings.label_of(flaw):
            return self._journal.expected_state().findings[label], []
        handle = self._findings.handle_on(flaw)
        return handle, [handle]

    def _next_evidence(self, label: str) -> int:
        """The number that the `findings` tool will give it."""
        return len(self._journal.expected_state().evidence.get(label, ())) + 1

    async def cited_at(self, seq: int) -> list[Citation]:
        """What the findings and the evidence of a step cite, at the lines that they had then."""
        history = self._journal.history.until(seq)
        findings = await history.facts(Finding, seq)
        evidence = await history.facts(Evidence, seq)
        return [each.citation for _, each in findings] + [e.citation for _, e in evidence if e.citation]

    async def _edit(self, old: Finding, new: Finding) -> str:
        """Only what differs from `old`, which the auditor was shown, is taken from `new`."""
        [flaw] = await self.flaws_named([old.label])
        fields = ("title", "severity", "description", "assumes", "impact", "fix", "cwe", "citation")
        changes = {name: getattr(new, name) for name in fields if getattr(new, name) != getattr(old, name)}
        await deciding.edit(self._register, flaw, replace(flaw.finding, **changes))
        await self._runner.catch_up_with_register()
        return flaw.id

    async def adopt(self, other: SessionInfo, theirs: Case, name: str) -> str:
        """Add a finding of another session, checked against today's files. Returns its flaw's id."""
        if not self._journal.saved:
            raise LocacError("Send a first prompt before you adopt a flaw: the session is stored with it.")
        origin = f"session {other.short_id} ({one_line(name, 80)})"
        facts = await adoption.adopt(self._findings, theirs, origin)
        finding = facts[0]
        assert isinstance(finding, Finding)
        headline = f"{finding.name} adopted from {origin}: {finding.title}"
        await self._note(finding, headline, f"The auditor adopted {finding.name} from another fork", facts)
        await self._runner.catch_up_with_register()
        return finding.name

    async def adopt_severity(self, name: str, theirs: Finding) -> None:
        """Make another session's rating of a flaw the auditor's own."""
        [flaw] = await self.flaws_named([name])
        await deciding.edit(self._register, flaw, replace(flaw.finding, severity=theirs.severity))
        await self._runner.catch_up_with_register()

    async def add_leads(self, path: Path) -> str:
        """Add a SARIF file's results as unchecked leads. Returns what to tell the auditor."""
        target = self._runner.resources.workspace.target
        found = await asyncio.to_thread(read_leads, path, target, known=await self.leads())
        said = _summary(found, path)
        if leads := found.leads:
            labels = leads[0].label + (f" to {leads[-1].label}" if len(leads) > 1 else "")
            text = (
                f"The auditor added {plural(len(leads), 'lead')} from a scanner: {labels}. They are unchecked. Page "
                "through them with `findings`, read the code, and settle each with `add_evidence` and `set_verdict`."
            )
            await self._runner.note(
                log.note("leads", said, text, leads, warning=bool(found.unmatched_count) or found.failed)
            )
        return said

    async def add_filed_flaws(self, change: Review | None) -> str:
        """Record each flaw of the triage file that counts, in the change or in scope. Returns what to tell."""
        from locac_tui.coverage.scope import Scope
        from locac_tui.findings.filed_flaws import filed_in_change, filed_in_scope, finding_for

        if change := change or self._journal.state.review:
            flaws = await filed_in_change(self._register, change)
        else:
            scope = Scope((await briefs_of(self._journal.repository)).scope)
            flaws = await filed_in_scope(self._register, scope)
        if not flaws:
            return ""

        await self._runner.save()
        added = []
        for flaw in flaws:
            finding = await finding_for(self._findings, flaw)
            note = log.note("leads", f"{finding.name} is from the triage file", facts=[finding])
            await self._runner.lasting_note(note)
            added.append(finding)
        names = listing([each.name for each in added], 10)
        said = f"The triage file has flaws that no decision clears on today's code, so they count: {names}."
        rows = "\n".join(f"{finding_line(each)}\n{each.description}" for each in added[:_FILED_ROWS])
        text = (
            f"{said} If the code has changed so that one does not hold, refute it with `add_evidence` and "
            f"`set_verdict`. `findings` has them all.\n{fence('findings', rows)}"
        )
        await self._runner.note(log.note("leads", said, text, warning=True))
        return said

    async def challenge(self, name: str = "") -> None:
        """Get a second opinion on one flaw, or on each of this session's that counts and has had none."""
        if name.strip().upper().startswith("L"):
            raise LocacError(f"{(await self.look_up(name)).label} is a lead. Only a flaw can be challenged.")
        flaws = await self.flaws_named([name]) if name else await self._unchallenged()
        if not self._journal.saved:
            raise LocacError(
                f"Send a first prompt before you challenge {flaws[0].id}: the session is stored with it."
            )

        await challenge_in_session(self._runner, flaws)

    async def _unchallenged(self) -> list[Flaw]:
        own = await flaws_of_session(self._runner.resources, self._journal)
        counting = [flaw for flaw in own if flaw.counts]
        if not counting:
            raise LocacError("There is no flaw to challenge.")
        if all(flaw.has_second_opinion for flaw in counting):
            raise LocacError("Each flaw has had a second opinion.")
        return [flaw for flaw in counting if not flaw.has_second_opinion]

    async def _note(self, finding: Finding, headline: str, said: str, facts: Sequence[Fact]) -> None:
        text = f"{said}. `findings` has it in full.\n{fence('finding', finding_line(finding))}"
        await self._runner.lasting_note(log.note("finding", headline, text, self._with_settled(facts)))

    def _with_settled(self, facts: Sequence[Fact]) -> list[Fact]:
        return [*facts, *settled_on_subject(facts, self._journal.expected_state())]


def _summary(found: LeadImport, path: Path) -> str:
    parts = [
        f"{plural(len(found.leads), 'lead')} from {listing(found.scanners, 3) or 'no scanner'} in {path.name}."
    ]
    if found.failed:
        parts.append("The file says that the scan failed, so results may be missing.")
    if found.duplicates:
        parts.append(f"{found.duplicates:,} already known.")
    if found.repeats:
        parts.append(f"{plural(found.repeats, 'exact repeat')} left out.")
    if found.excluded:
        parts.append(f"{found.excluded:,} left out, in excluded files.")
    if found.unmatched_count:
        outside = f" ({found.outside:,} outside the target)" if found.outside else ""
        parts.append(f"No file matches {found.unmatched_count:,}{outside}: {listing(found.unmatched, 5)}.")
    return " ".join(parts)


def _place(text: str) -> tuple[str, int, int]:
    path, _, lines = text.strip().rpartition(":")
    numbers = [number.strip() for number in lines.split("-")]
    if not path or len(numbers) > 2 or not all(n.isascii() and n.isdigit() and len(n) < 10 for n in numbers):
        raise LocacError("Give the place as path:line or path:first-last, such as app/files.py:40-42.")
    first = int(numbers[0])
    last = int(numbers[-1])
    if not 0 < first <= last:
        raise LocacError("Lines are counted from 1, and a range starts with the lower, such as 40-42.")
    return path, first, last


def _bounded(name: str, text: str, limit: int) -> str:
    if len(text) > limit:
        raise LocacError(f"The {name} can have at most {limit:,} characters; this one has {len(text):,}.")
    return text.strip()
