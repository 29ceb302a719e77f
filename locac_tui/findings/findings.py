"""Records, revises, judges and adopts findings, for both the model and the auditor."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.domain.choices import Severity, is_worse
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import (
    Author,
    Change,
    Citation,
    Evidence,
    Fact,
    Finding,
    Lead,
    Verdict,
    Withdrawal,
)
from locac_tui.domain.flaws import FlawIndex, is_repeat
from locac_tui.domain.register import Flaw, is_flaw_id
from locac_tui.domain.searches import why_no_support
from locac_tui.domain.snapshots import SnapshotError
from locac_tui.domain.state import Case, standing_verdict
from locac_tui.domain.text import clip, listing, one_line, plural
from locac_tui.domain.wording import AUTHORS, Places
from locac_tui.findings import citations
from locac_tui.findings.citations import MAX_LINES, cite, locate, locate_all
from locac_tui.findings.descriptions import lead_claim
from locac_tui.findings.lead_index import all_leads, find_lead
from locac_tui.findings.leads import lines_today
from locac_tui.findings.register import Register
from locac_tui.findings.trials import NOT_STARTED
from locac_tui.store.history import History
from locac_tui.store.journal import Journal
from locac_tui.system.decoding import split_lines
from locac_tui.workspace.reviewable import reviewable
from locac_tui.workspace.target import Target
from locac_tui.workspace.workspace import Workspace

MAX_TITLE = 200
MAX_PROSE = 8_000

_NEVER_RAN = (None, *NOT_STARTED)  # None if it was stopped
# One id, perhaps with its name after it.
_CWE = re.compile(
    r"(?i)(?:CWE[-: _]*)?0*([1-9][0-9]{0,4})(?:[:\s(]+-?\s*(?!.*(?:CWE|\b[0-9]+\b))[a-z'\"].*)?"
)
_WORD = re.compile(r"\w")


class Admission(NamedTuple):
    finding: Finding  # with its label
    repeats: Case | None  # a known finding with the same quote and weakness
    overlaps: list[Case]  # known findings on the same lines, which may or may not be the same flaw


class Recording(NamedTuple):
    admission: Admission
    finding: Finding  # as it stands now
    facts: list[Fact]


class Findings:
    """Builds facts but stores nothing. The caller attaches them to a tool result or a note."""

    def __init__(self, journal: Journal, workspace: Workspace) -> None:
        self._journal, self._workspace, self._target = journal, workspace, workspace.target

    async def cite(
        self, path: str, start_line: int, end_line: int, quote: str | None, revision: str = ""
    ) -> Citation:
        """Check `quote` against the file, or cite the lines if it is empty. Mark code the agent wrote."""
        place = (self._target, path, start_line, end_line)
        citation = await (
            asyncio.to_thread(citations.cite, *place)
            if quote is None
            else asyncio.to_thread(citations.check, *place, quote, revision)
        )
        if citation.revision:
            return citation
        if changes := await self.changes_to(citation.path):
            written = await asyncio.to_thread(_agent_wrote, self._workspace, changes, citation)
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
        info = self._journal.info
        if info.parent and not info.profile.listed:  # such a child reads the files as its parent left them
            return await self._journal.repository.history(info.parent)
        return self._journal.history

    async def places(self, cited: Iterable[Citation], context: int = 3) -> Places:
        """Where each citation stands today, with `context` lines around it."""
        return await asyncio.to_thread(locate_all, self._target, list(cited), context)

    async def own_citation(self, subject: Finding | Lead) -> Citation | None:
        return await asyncio.to_thread(_own_citation, self._target, subject)

    async def leads(self) -> list[Lead]:
        return await all_leads(self._journal)

    @property
    def register(self) -> Register:
        if self._journal.info.profile.blind:
            raise LocacError("This opinion is formed afresh, so the register is closed to it. Read the code.")
        return Register(self._journal.repository, self._target)

    async def label_of(self, flaw: Flaw) -> str | None:
        """The label under which this session has the flaw, if it has."""
        own = await self.register.of_history(self._journal.history)
        return next((label for label, each in own.items() if each.id in (flaw.id, flaw.duplicate_of)), None)

    def copy_of(self, flaw: Flaw) -> list[Fact]:
        """The facts that make a flaw of another session a finding of this one, even if its code has changed."""
        label, case = self._journal.next_label(), flaw.case
        finding = replace(
            case.finding, label=label, origin=flaw.id, copied=True, revised_by=None, revised_because=""
        )
        if others := [
            f"Also reported as {each.severity} {each.cwe} at {each.citation.place}: {each.title}. {each.description}"
            for each in flaw.other_claims
        ]:
            finding = replace(finding, description="\n\n".join([finding.description, *others]))
        word = (
            [verdict]
            if (verdict := case.verdict)
            and not verdict.duplicate_of
            and (case.judged_by_a_person or verdict.ruling == "fixed")
            else []
        )
        return [
            finding,
            *(replace(each, finding=label) for each in case.evidence if not each.withdrawn),
            *(replace(each, finding=label, carried=flaw.id) for each in word),
        ]

    async def look_up(self, label: str) -> Finding | Lead:
        """By its label, or by the id of its flaw."""
        label, known = label.strip().upper(), self._journal.expected_state().findings
        if is_flaw_id(label):
            flaw = await self.register.flaw(label, in_full=False)
            brought = (each.label for each in known.values() if each.copied and each.origin == flaw.id)
            if not (label := await self.label_of(flaw) or next(brought, "")):
                raise LocacError(f"{flaw.id} was found in another session, and this one does not have it.")
        if label in known:
            return known[label]
        if label.startswith("L") and (lead := await find_lead(self._journal, label)):
            return lead
        hint = f"The findings are {listing(list(known), 30)}." if known else "There are none yet."
        raise LocacError(f"There is no finding or lead `{one_line(label, 40)}`. {hint}")

    async def look_up_to_judge(self, label: str) -> Finding | Lead:
        """Like `look_up`, but refuse a lead that has become a finding."""
        subject = await self.look_up(label)
        verdict = self._journal.expected_state().verdict_on(subject.label)
        if isinstance(subject, Lead) and verdict and verdict.ruling == "confirmed":
            raise LocacError(
                f"{subject.label} is a finding now; use that label. {one_line(verdict.reason, 60)}"
            )
        return subject

    def case_to_fix(self, subject: Finding | Lead) -> Case:
        if isinstance(subject, Lead):
            raise LocacError(
                f"{subject.label} is a scanner's lead, and only a finding can be fixed. Confirm it first, or refute it."
            )
        return self._journal.expected_state().case(subject.label)

    async def admit(self, finding: Finding) -> Admission:
        """Give a finding its label, or that of the one that it repeats. One that has a label keeps it."""
        twins = await self._twins(finding)
        # With no CWE to go by, only the title tells a repeat from a second flaw on the same lines.
        alike = (
            c
            for c in twins
            if finding.cwe or not c.finding.cwe or c.from_lead or c.finding.title == finding.title
        )
        if repeated := next((case.finding.label for case in alike if is_repeat(finding, case)), None):
            return Admission(
                replace(finding, label=repeated), self._journal.expected_state().case(repeated), []
            )
        return Admission(replace(finding, label=finding.label or self._journal.next_label()), None, twins)

    async def _twins(self, finding: Finding) -> list[Case]:
        """The known findings that may be the same flaw, at today's lines. Those that count come first."""
        state, path = self._journal.expected_state(), finding.citation.path
        near = [
            state.case(label)
            for label, each in state.findings.items()
            if each.citation.path == path and label != finding.label
        ]
        places = await self.places((case.finding.citation for case in near), 0)
        moved = (
            replace(c, finding=replace(c.finding, citation=places[c.finding.citation].citation)) for c in near
        )
        return sorted(FlawIndex(moved).twins_of(finding), key=lambda case: (not case.counts, case.seq))

    async def record(self, finding: Finding) -> Recording:
        """Add a finding. If it repeats a known one, that is raised to its severity and reopened, never lowered."""
        admission = await self.admit(finding)
        if (known := admission.repeats) is None:
            return Recording(admission, admission.finding, [admission.finding])
        old, why = known.finding, "It was recorded again."
        facts: list[Fact] = [*reopening_of(known, why, finding.author)]
        if not ((raised := is_worse(finding.severity, old.severity)) or facts):
            words = f"Recorded again, as {finding.severity}: {finding.title}. {finding.description}"
            is_new = finding.description != old.description and all(
                each.note != words for each in known.evidence
            )
            return Recording(admission, old, [Evidence(old.label, words, author=finding.author)] * is_new)
        new = replace(
            old,
            severity=finding.severity if raised else old.severity,
            title=finding.title,
            description=finding.description,
            impact=finding.impact or old.impact,
            fix=finding.fix or old.fix,
        )
        if new != old:
            facts.append(new := replace(new, revised_by=finding.author, revised_because=why))
        return Recording(admission, new, facts)

    async def revise(self, revised: Finding, author: Author, reason: str = "") -> Finding:
        """The fact that replaces the finding of the same label. The earlier one stays in the history."""
        case = self._journal.expected_state().case(revised.label)
        is_auditors = case.judged_by_a_person or any(
            "auditor" in (each.author, each.revised_by) for each in (*case.earlier, case.finding)
        )
        if author != "auditor" and is_auditors and is_worse(case.finding.severity, revised.severity):
            raise LocacError(
                f"The auditor wrote or judged {revised.label}, so only they can lower it. Tell them your reasons."
            )
        if author != "auditor" and not reason and is_worse(case.finding.severity, revised.severity):
            raise LocacError(f"To lower {revised.label}, give the `reason`.")
        if (twin := (await self.admit(revised)).repeats) and revised.fingerprint != case.finding.fingerprint:
            raise LocacError(
                f"{twin.finding.label} already records that flaw, with the same quote and weakness."
            )
        return replace(revised, revised_by=author, revised_because=reason)

    def original_of(self, label: str, severity: Severity | None, original: Finding | Lead) -> Finding:
        """Check that what has this label and severity may be put down as a duplicate: it must not vanish by that."""
        if isinstance(original, Lead) or original.label == label:
            raise LocacError(f"`duplicate_of` must name another finding, not {original.label}.")
        if not (case := self._journal.expected_state().case(original.label)).counts:
            raise LocacError(
                f"{original.label} no longer counts ({case.status}), so nothing can be its duplicate. "
                f"Settle {label} on its own merits."
            )
        if is_worse(severity, original.severity):
            raise LocacError(
                f"{label} is {severity} and {original.label} only {original.severity}. Raise {original.label} first, "
                f"or lower or withdraw {label}."
            )
        return original

    async def withdraw_evidence(
        self, subject: Finding | Lead, number: int, reason: str, author: Author
    ) -> list[Fact]:
        """A confirmation that is left with no support falls back to `unproven`."""
        state, label = self._journal.expected_state(), subject.label
        evidence = list(state.evidence.get(label, ()))
        if number > len(evidence):
            raise LocacError(
                f"{label} has {plural(len(evidence), 'piece')} of evidence. `findings` numbers them."
            )
        if (chosen := evidence.pop(number - 1)).withdrawn:
            raise LocacError(f"Evidence {number} on {label} is withdrawn already.")
        if chosen.author != author:
            raise LocacError(
                f"Evidence {number} is {AUTHORS[chosen.author]}'s. Add evidence against it instead."
            )
        facts: list[Fact] = [Withdrawal(label, number, reason)]
        verdict = state.verdict_on(label)
        confirmed = verdict and (verdict.ruling, verdict.author) == ("confirmed", author)
        if confirmed and not await self._supported(subject, evidence):
            facts.append(Verdict(label, "unproven", f"Its evidence was withdrawn: {reason}", author))
        return facts

    async def judge(self, subject: Finding | Lead, verdict: Verdict) -> list[Fact]:
        """The facts that a verdict adds. A confirmed lead becomes a finding, and takes its evidence along."""
        if not verdict.reason.strip():
            raise LocacError("A verdict needs a reason. Say what settles it.")
        if verdict.ruling != "confirmed":
            return [verdict]
        state = self._journal.expected_state()
        evidence = list(state.evidence.get(subject.label, ()))
        if verdict.author != "auditor" and not await self._supported(subject, evidence):
            raise LocacError(
                f"{subject.label} cannot be confirmed on its own quote. First use add_evidence to cite other lines of "
                "the target that support it (where the input comes from, the missing guard), a search, or a command's "
                "output. Lines that you wrote, imported evidence, a search that settles nothing and a command that the "
                "shell could not start do not count."
            )
        if (
            isinstance(subject, Finding)
            or standing_verdict([*state.verdicts.get(subject.label, ()), verdict]) is not verdict
        ):
            return [verdict]
        finding, is_changed = await self._finding_from(subject, verdict.author)
        return [
            *([finding] if is_changed else []),
            *(replace(each, finding=finding.label) for each in evidence),
            replace(verdict, finding=finding.label),
            replace(verdict, reason=f"It is now {finding.label}. {verdict.reason}"),
        ]

    async def _finding_from(self, lead: Lead, author: Author) -> tuple[Finding, bool]:
        """The finding that a confirmed lead becomes or joins, and whether that is new or raised."""
        if (own := await self.own_citation(lead)) is None:
            raise LocacError(
                f"{lead.label} names no line that the target has now. Record the flaw as a finding instead."
            )
        origin = f"lead {lead.label}, from {lead.scanner} {lead.rule}".strip()
        title, claim = one_line(lead.message or lead.rule, 120), clip(lead_claim(lead), MAX_PROSE)
        made = Finding("", title, lead.severity, own, claim, lead.cwe, "", author, origin)
        # A scanner seldom picks the very lines that the model did, so an overlap is enough here.
        twins = await self._twins(made)
        if (
            known := next((case.finding for case in twins if case.counts or is_repeat(made, case)), None)
        ) is None:
            return replace(made, label=self._journal.next_label()), True
        if not is_worse(lead.severity, known.severity):
            return known, False
        why = f"It is the same flaw as {origin}."
        return replace(known, severity=lead.severity, revised_by=author, revised_because=why), True

    async def _supported(self, subject: Finding | Lead, evidence: list[Evidence]) -> bool:
        own = await self.own_citation(subject)
        return await asyncio.to_thread(any, (_supports(self._target, each, own) for each in evidence))

    async def adopt(self, case: Case, origin: str) -> Case:
        """Copy another session's case, checking each quote against the current files."""
        theirs = case.finding
        if (citation := await self._cite_again(theirs.citation)) is None:
            raise LocacError(
                f"{theirs.label} was not adopted: its quote is no longer at {theirs.citation.place} or near it."
            )
        finding, repeats, _ = await self.admit(
            replace(theirs, label="", citation=citation, origin=origin, copied=True)
        )
        if repeats:
            raise LocacError(f"This session already has that flaw, as {finding.label}.")
        evidence = []
        for each in case.evidence:
            cited = each.citation and await self._cite_again(each.citation)
            if cited or not each.citation:
                evidence.append(replace(each, finding=finding.label, citation=cited))
        # Copy the verdicts only if all their evidence was copied.
        verdicts = case.verdicts if len(evidence) == len(case.evidence) else ()
        verdicts = tuple(
            each for each in verdicts if not each.duplicate_of
        )  # that label is the other session's
        return Case(
            finding, 0, tuple(evidence), tuple(replace(each, finding=finding.label) for each in verdicts)
        )

    async def _cite_again(self, citation: Citation) -> Citation | None:
        located = (await self.places([citation]))[citation]
        if located.state == "stale":
            return None
        now = located.citation
        checked = await self.cite(now.path, now.start_line, now.end_line, now.quote, now.revision)
        return replace(checked, agent_written=checked.agent_written or citation.agent_written)


def reopening_of(case: Case, reason: str, author: Author) -> list[Verdict]:
    """The verdict that makes a finding count again; none if it counts, or if the auditor set it aside."""
    verdict = Verdict(case.finding.label, "open", reason, author)
    return [verdict] if not case.counts and standing_verdict([*case.verdicts, verdict]) is verdict else []


def normal_cwe(text: str) -> str:
    if text.strip().lower() in ("", "0", "none", "n/a", "unknown"):
        return ""
    if not (match := re.fullmatch(_CWE, text.strip())):
        raise LocacError(f"`{one_line(text, 40)}` is no CWE id. Give one, such as CWE-22, or leave it out.")
    return f"CWE-{match[1]}"


def _supports(target: Target, evidence: Evidence, own: Citation | None) -> bool:
    """Whether the evidence is verified and adds something beyond the claim's own lines."""
    if evidence.against or evidence.imported or evidence.withdrawn:
        return False
    if evidence.run is not None:
        return evidence.run.exit_status not in _NEVER_RAN
    if evidence.search is not None:
        return not why_no_support(evidence.search)
    cited = evidence.citation
    if cited is None or cited.agent_written or not cited.checked:
        return False
    if own is None or cited.path != own.path:
        return True
    if (cited.quote, cited.occurrence) == (own.quote, own.occurrence):
        return False
    if cited.revision != own.revision:
        return True
    cited = locate(target, cited).citation
    return not (own.start_line <= cited.start_line and cited.end_line <= own.end_line)


def _own_citation(target: Target, subject: Finding | Lead) -> Citation | None:
    """Return the claim's current lines, or None for a lead with no line in the target."""
    if isinstance(subject, Finding):
        return locate(target, subject.citation).citation
    if not (subject.located and (first := lines_today(target, [subject])[subject.label])):
        return None
    more = min(max(subject.end_line - subject.start_line, 0), MAX_LINES - 1)
    return cite(target, subject.path, first, first + more)


def _agent_wrote(workspace: Workspace, changes: list[Change], citation: Citation) -> bool:
    """Whether the agent added any line of the quote. If that is unclear, assume so."""

    def lines(content: bytes | None) -> Counter[str]:
        decoded = reviewable(citation.path, content or b"", workspace.target.encoding)
        # Ignore lines with no word, such as a lone bracket.
        return Counter(filter(_WORD.search, map(str.strip, split_lines(decoded.text) if decoded else [])))

    added: Counter[str] = Counter()
    try:
        for change in changes:
            before, after = (
                workspace.snapshots.read(each, citation.path) for each in (change.before, change.after)
            )
            if before is None and after is None:  # snapshots leave the file out
                return True
            added.update(lines(after))
            added.subtract(lines(before))
    except SnapshotError:
        return True
    quoted = set(filter(None, map(str.strip, citation.quote.split("\n"))))
    # A citation holds only part of a very long line.
    return any(
        line in quoted or (len(line) > citations.LONG_LINE_CHARS and any(part in line for part in quoted))
        for line in +added
    )
