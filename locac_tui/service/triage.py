"""What the auditor does with findings and leads. The register keeps their word, and the model hears of it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.domain import log
from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Citation, Evidence, Fact, Finding, Lead, Ruling, Verdict
from locac_tui.domain.log import Entry
from locac_tui.domain.profiles import CHALLENGE
from locac_tui.domain.prompts import CHALLENGE_TASK
from locac_tui.domain.refusals import settled_on_subject
from locac_tui.domain.register import Flaw, is_flaw_id
from locac_tui.domain.session import Run, SessionInfo
from locac_tui.domain.state import AuditState, Case
from locac_tui.domain.text import fence, flatten, listing, one_line, plural
from locac_tui.domain.updates import Changed, Notice, ToolStarted, Update
from locac_tui.findings.descriptions import case_line, citation_text, evidence_and_verdicts
from locac_tui.findings.findings import MAX_PROSE, MAX_TITLE, Findings, normal_cwe
from locac_tui.findings.fixes import with_state_of_files
from locac_tui.findings.leads import LeadImport, read_leads
from locac_tui.service.runner import Runner

MAX_LEADS_AT_ONCE = 200  # each verdict on a lead is a note of its own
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
        )


class Triage:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._journal = runner, runner.journal
        self._register = runner.resources.register
        self._findings = Findings(runner.journal, runner.resources.workspace)
        self.look_up, self.leads = self._findings.look_up, self._findings.leads
        self.places, self.own_citation = self._findings.places, self._findings.own_citation

    async def judge(self, labels: str | Sequence[str], ruling: Ruling, reason: str) -> None:
        """The auditor's word on flaws, findings or leads."""
        labels = [each.strip().upper() for each in ([labels] if isinstance(labels, str) else labels)]
        reason, flaws = _bounded("reason", reason, MAX_PROSE), await self._flaw_ids()
        ids = [flaws.get(each, each) for each in labels]
        # The register does not hold a lead, nor a finding that still waits in the inbox.
        if len(own := [each for each in ids if not is_flaw_id(each)]) > MAX_LEADS_AT_ONCE:
            raise LocacError(f"At most {MAX_LEADS_AT_ONCE} leads can be judged at once. Select fewer.")
        subjects = [await self._findings.look_up_to_judge(each) for each in own]
        if ids := [each for each in ids if is_flaw_id(each)]:
            await self._register.judge(ids, ruling, reason)
            await self._runner.catch_up_with_register()
        for subject in subjects:
            await self._judge_here(subject, Verdict(subject.label, ruling, reason, "auditor"))

    async def _judge_here(self, subject: Finding | Lead, verdict: Verdict) -> None:
        if verdict.ruling == "fixed":
            cited = [each] if (each := await self.own_citation(subject)) else []
            target, verdict = self._runner.resources.workspace.target, replace(verdict, known_by="word")
            verdict = await asyncio.to_thread(with_state_of_files, target, verdict, cited)
        facts = await self._findings.judge(subject, verdict)
        became = next(fact.finding for fact in facts if isinstance(fact, Verdict))
        said = f"The auditor {_DEEDS.get(verdict.ruling, verdict.ruling)} {subject.label}"
        said += f", which is now {became}" if became != subject.label else ""
        headline, text = f"{said}: {verdict.reason}", f"{said}. Their reason: {verdict.reason}"
        await self._runner.note(log.note("verdict", headline, text, self._with_sequels(facts)))

    async def save(self, form: FindingForm, editing: Finding | None = None) -> str:
        """Add a finding of the auditor's own, or edit a finding or a flaw. Returns its label or id."""
        severity = next((each for each in SEVERITIES if each == form.severity.strip().lower()), None)
        if severity is None:
            raise LocacError(f"The severity must be one of {', '.join(SEVERITIES)}.")
        if not (title := _bounded("title", flatten(form.title), MAX_TITLE)):
            raise LocacError("A finding needs a title.")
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
        if editing:
            await self._edit(editing, finding)
            return editing.label
        finding, repeats, _ = await self._findings.admit(finding)
        if repeats:
            raise LocacError(
                f"{finding.label} already records that flaw, going by its lines and CWE. Edit it instead. "
                "If this is a different flaw, another CWE or other lines keep them apart."
            )
        await self._tell_of(finding, "added")
        return finding.label

    async def cite(self, place: str) -> Citation:
        """The lines at `path:line` or `path:first-last`, as they are now."""
        return await self._findings.cite(*_place(place), None)

    async def attach_lines(self, id: str, place: str, note: str, *, against: bool = False) -> None:
        """Add lines as the auditor's evidence on a flaw. One of another session is taken over with it."""
        if not (note := _bounded("note", note, MAX_PROSE)):
            raise LocacError("Evidence needs a note. Say what these lines show.")
        citation, flaw = await self.cite(place), await self._register.flaw(id)
        facts: list[Fact] = []
        try:
            label = (await self.look_up(flaw.id)).label
        except LocacError:
            facts = self._findings.copy_of(flaw)
            label = next(fact.label for fact in facts if isinstance(fact, Finding))
        evidence = Evidence(label, note, against, citation, author="auditor")
        said = f"The auditor added evidence {'against' if against else 'for'} {label}"
        said += f", which is {flaw.id} of another session" if facts else ""
        number = self._next_evidence(label) + sum(isinstance(fact, Evidence) for fact in facts)
        record = fence("evidence", "\n\n".join(evidence_and_verdicts([evidence], [], {}, number)))
        headline = f"{said}, at {citation.place}: {note}"
        await self._runner.lasting_note(
            log.note("finding", headline, f"{said}.\n{record}", self._with_sequels([*facts, evidence]))
        )

    def _next_evidence(self, label: str) -> int:
        """The number that the `findings` tool will give it."""
        return len(self._journal.expected_state().evidence.get(label, ())) + 1

    async def cited_at(self, seq: int) -> list[Citation]:
        """What the findings and the evidence of a step cite, at the lines that they had then."""
        history = self._journal.history.until(seq)
        findings, evidence = await history.facts(Finding, seq), await history.facts(Evidence, seq)
        return [each.citation for _, each in findings] + [e.citation for _, e in evidence if e.citation]

    async def _edit(self, old: Finding, new: Finding) -> None:
        """The words and the severity are the flaw's. The place and the weakness are a session's finding's."""
        flaws = await self._flaw_ids()
        label = next((label for label, id in flaws.items() if id == old.label), old.label)
        own = None if self._runner.read_only else self._journal.expected_state().findings.get(label)
        moved = {
            name: getattr(new, name)
            for name in ("citation", "cwe")
            if getattr(new, name) != getattr(old, name)
        }
        id = flaws.get(old.label, old.label)
        if own is None and (moved or not is_flaw_id(id)):
            raise LocacError(
                self._runner.read_only
                or f"The place and CWE of {id} can change only in a session that has it. Enter in the list goes there."
            )
        if own:
            words = {
                name: getattr(new, name) for name in ("title", "severity", "description", "impact", "fix")
            }
            own = await self._findings.revise(replace(own, **words, **moved), "auditor")
        if is_flaw_id(id):
            await self._register.edit(replace(new, label=id))
        if own:
            await self._tell_of(own, "edited")
        await self._runner.catch_up_with_register()

    async def _tell_of(self, finding: Finding, deed: str) -> None:
        said = f"The auditor {deed} {finding.label}"
        verdicts = tuple(self._journal.expected_state().verdicts.get(finding.label, ()))
        await self._note(Case(finding, 0, (), verdicts), f"{said}: {finding.title}", said, [finding])

    async def _flaw_ids(self) -> dict[str, str]:
        return {
            label: flaw.id for label, flaw in (await self._register.of_history(self._journal.history)).items()
        }

    async def adopt(self, other: SessionInfo, theirs: Case, name: str) -> str:
        """Add a finding of another session, checked against today's files. Returns its label here."""
        if not self._journal.saved:
            raise LocacError("Send a first prompt before you adopt a finding: the session is stored with it.")
        origin = f"{theirs.finding.label} of session {other.short_id} ({one_line(name, 80)})"
        case = await self._findings.adopt(theirs, origin)
        finding = case.finding
        await self._note(
            case,
            f"{finding.label} adopted from {finding.origin}: {finding.title}",
            f"The auditor adopted a finding from another branch, as {finding.label}",
            [finding, *case.evidence, *case.verdicts],
        )
        return finding.label

    async def adopt_severity(self, label: str, other: SessionInfo, theirs: Finding) -> None:
        """Rate a finding as another session rates the same flaw."""
        case = self._journal.expected_state().case(label)
        reason = f"Adopted from {theirs.label} of session {other.short_id}. {theirs.revised_because}".strip()
        rated = await self._findings.revise(
            replace(case.finding, severity=theirs.severity), "auditor", reason
        )
        said = f"The auditor rated {label} {rated.severity}"
        await self._note(replace(case, finding=rated), f"{said}. {reason}", said, [rated])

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

    async def challenge(self, label: str = "") -> None:
        """Get a second opinion on one finding or flaw, or on each finding that counts and has had none."""
        if is_flaw_id(label):
            await self._take_over(await self._register.flaw(label))
        state = self._journal.state
        if label:
            if not isinstance(subject := await self.look_up(label), Finding):
                raise LocacError(f"{subject.label} is a lead. Only a finding can be challenged.")
            labels = [subject.label]
        else:
            standing = [case for case in state.cases() if case.counts]
            if not (labels := [case.finding.label for case in standing if not has_second_opinion(case)]):
                raise LocacError(
                    "Each finding has had a second opinion."
                    if standing
                    else "There is no finding to challenge."
                )

        async def job() -> None:
            stopper = self._runner.stopper
            async with self._runner.resources.workspace.run_lease(stopper):
                for each in labels:
                    if stopper.requested or (await self._challenge(state.case(each))).status != "finished":
                        break

        await self._runner.work(job)

    async def _take_over(self, flaw: Flaw) -> None:
        """Make a flaw of another session a finding of this one."""
        if await self._findings.label_of(flaw):
            return
        if not self._journal.saved:
            raise LocacError(
                f"Send a first prompt before you challenge {flaw.id}: the session is stored with it."
            )
        if self._journal.busy:
            raise LocacError("A run is going on. Wait for it to end, or stop it with Esc.")
        facts = self._findings.copy_of(flaw)
        copy = next(fact for fact in facts if isinstance(fact, Finding))
        said = f"The auditor took {flaw.id} over from another session, as {copy.label}"
        await self._note(replace(flaw.case, finding=copy), f"{said}: {copy.title}", said, facts)

    async def _challenge(self, case: Case) -> Run:
        runner, finding, label = self._runner, case.finding, case.finding.label

        def relay(update: Update) -> None:
            if isinstance(update, ToolStarted):
                runner.progress(f"challenging {label}: {update.call.line}")
            elif isinstance(update, Notice | Changed):
                self._journal.emit(update)

        runner.progress(f"challenging {label}")
        opening = await self.claim_of(case)
        title = f"challenge of {label}: {one_line(finding.title, 60)}"
        state, run = await runner.child(CHALLENGE, title, opening, runner.new_budget(), relay)
        first = len(self._journal.state.evidence.get(label, ())) + 1  # it is stored ahead of the inbox
        outcome = outcome_note(state, label, run, first)
        await self._journal.append(replace(outcome, facts=self._with_sequels(outcome.facts)))
        return run

    async def claim_of(self, case: Case) -> Entry:
        """The note with which a challenge opens."""
        finding, label = replace(case.finding, origin=""), case.finding.label
        places = await self.places(case.citations)
        head = f"{label} ({finding.severity} {finding.cwe}): {finding.title}"
        claim = "\n\n".join(
            [
                head,
                *filter(None, (finding.description, finding.impact)),
                *(citation_text(citation, places) for citation in places),
            ]
        )
        text = f"{CHALLENGE_TASK.format(label=label)}\n\n{fence('claim', claim)}"
        return log.note("challenge", f"Try to refute {label}: {finding.title}", text, [finding], open=True)

    async def _note(self, case: Case, headline: str, said: str, facts: Sequence[Fact]) -> None:
        text = f"{said}. `findings` has it in full.\n{fence('finding', case_line(case))}"
        await self._runner.lasting_note(log.note("finding", headline, text, self._with_sequels(facts)))

    def _with_sequels(self, facts: Sequence[Fact]) -> list[Fact]:
        state = self._journal.expected_state()
        return [*facts, *settled_on_subject(facts, state), *state.duplicates_to_reopen(facts)]


def has_second_opinion(case: Case) -> bool:
    return any(verdict.author == "challenge" and not verdict.imported for verdict in case.verdicts)


def outcome_note(state: AuditState, label: str, run: Run, first: int = 1) -> Entry:
    """`first` is the number that its first piece of evidence gets in the parent."""
    evidence = state.evidence.get(label, [])
    verdicts = state.verdicts.get(label, [])[-1:] if run.status == "finished" else []
    if verdicts:
        said = f"Challenge of {label}: {verdicts[0].ruling}"
        headline = f"{said}. {verdicts[0].reason}"
    else:
        said = f"Challenge of {label} gave no verdict"
        headline = f"{said}: {run.status}. {run.reason}" if run.reason else said
    record = fence("challenge", "\n\n".join(evidence_and_verdicts(evidence, verdicts, {}, first)))
    text = f"{said}. It was a second opinion, formed afresh.\n{record}"
    facts: list[Fact] = [*evidence, *verdicts]
    return log.note("challenge", headline, text, facts, warning=not verdicts)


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
    first, last = int(numbers[0]), int(numbers[-1])
    if not 0 < first <= last:
        raise LocacError("Lines are counted from 1, and a range starts with the lower, such as 40-42.")
    return path, first, last


def _bounded(name: str, text: str, limit: int) -> str:
    if len(text) > limit:
        raise LocacError(f"The {name} can have at most {limit:,} characters; this one has {len(text):,}.")
    return text.strip()
