"""Records, revises, judges and adopts findings, for both the model and the auditor."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Change, Citation, Evidence, Fact, Finding, Lead, Verdict
from locac_tui.domain.flaws import FlawIndex
from locac_tui.domain.snapshots import SnapshotError
from locac_tui.domain.state import Case, standing_verdict
from locac_tui.domain.text import clip, listing, one_line
from locac_tui.domain.wording import Places
from locac_tui.findings import citations
from locac_tui.findings.citations import MAX_LINES, cite, locate
from locac_tui.findings.descriptions import lead_claim
from locac_tui.findings.lead_index import all_leads, find_lead
from locac_tui.findings.leads import lines_today
from locac_tui.store.journal import Journal
from locac_tui.system.decoding import decode
from locac_tui.workspace.snapshots.repository import Snapshots
from locac_tui.workspace.target import Target
from locac_tui.workspace.workspace import Workspace

MAX_TITLE = 200
MAX_PROSE = 8_000

_NEVER_RAN = (None, 126, 127)  # stopped; and the shell's "cannot execute" and "not found"
_WORD = re.compile(r"\w")


class Admission(NamedTuple):
    finding: Finding  # with its label; or the known finding of the same flaw
    is_new: bool


class Findings:
    """Builds facts but stores nothing. The caller attaches them to a tool result or a note."""

    def __init__(self, journal: Journal, workspace: Workspace) -> None:
        self._journal, self._workspace, self._target = journal, workspace, workspace.target

    async def cite(self, path: str, start_line: int, end_line: int, quote: str | None) -> Citation:
        """Check `quote` against the file, or cite the lines if it is empty. Mark code the agent wrote."""
        place = (self._target, path, start_line, end_line)
        citation = await (
            asyncio.to_thread(citations.cite, *place)
            if quote is None
            else asyncio.to_thread(citations.check, *place, quote)
        )
        info, history = self._journal.info, self._journal.history
        if info.parent and not info.profile.listed:  # such a child reads the files as its parent left them
            history = await self._journal.repository.history(info.parent)
        if changes := [change for _, change in await history.facts(Change) if citation.path in change.paths]:
            written = await asyncio.to_thread(_agent_wrote, self._workspace.snapshots, changes, citation)
            return replace(citation, agent_written=written)
        return citation

    async def places(self, cited: Iterable[Citation], context: int = 3) -> Places:
        """Where each citation stands today, with `context` lines around it."""
        return await asyncio.to_thread(
            lambda: {each: locate(self._target, each, context) for each in dict.fromkeys(cited)}
        )

    async def own_citation(self, subject: Finding | Lead) -> Citation | None:
        return await asyncio.to_thread(_own_citation, self._target, subject)

    async def leads(self) -> list[Lead]:
        return await all_leads(self._journal)

    async def look_up(self, label: str) -> Finding | Lead:
        label, known = label.strip().upper(), self._journal.expected_state().findings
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

    async def admit(self, finding: Finding) -> Admission:
        """Label a new finding unless its flaw is known. A labelled one is a revision."""
        cases = self._journal.expected_state().cases()
        near = [
            c
            for c in cases
            if c.finding.citation.path == finding.citation.path and c.finding.label != finding.label
        ]
        places = await self.places(case.finding.citation for case in near)
        moved = (
            replace(c, finding=replace(c.finding, citation=places[c.finding.citation].citation)) for c in near
        )
        if twin := min(FlawIndex(moved).twins_of(finding), key=lambda case: case.seq, default=None):
            return Admission(twin.finding, False)
        return Admission(replace(finding, label=finding.label or self._journal.next_label()), True)

    async def judge(self, subject: Finding | Lead, verdict: Verdict) -> list[Fact]:
        """The facts that a verdict adds. A confirmed lead becomes a finding, and takes its evidence along."""
        if not verdict.reason.strip():
            raise LocacError("A verdict needs a reason. Say what settles it.")
        if verdict.ruling != "confirmed":
            return [verdict]
        state, own = self._journal.expected_state(), await self.own_citation(subject)
        evidence = list(state.evidence.get(subject.label, ()))
        if verdict.author != "auditor" and not await asyncio.to_thread(
            any, (_supports(self._target, each, own) for each in evidence)
        ):
            raise LocacError(
                f"{subject.label} cannot be confirmed on its own quote. First use add_evidence to cite other lines of "
                "the target that support it (where the input comes from, the missing guard), or a command's output. "
                "Lines that you wrote, imported evidence and a command that the shell could not start do not count."
            )
        if (
            isinstance(subject, Finding)
            or standing_verdict([*state.verdicts.get(subject.label, ()), verdict]) is not verdict
        ):
            return [verdict]
        if own is None:
            raise LocacError(
                f"{subject.label} names no line that the target has now. Record the flaw as a finding instead."
            )
        origin = f"lead {subject.label}, from {subject.scanner} {subject.rule}".strip()
        title = one_line(subject.message or subject.rule, 120)
        claim = clip(lead_claim(subject), MAX_PROSE)
        finding, is_new = await self.admit(
            Finding("", title, subject.severity, own, claim, subject.cwe, "", verdict.author, origin)
        )
        return [
            *([finding] if is_new else []),
            *(replace(each, finding=finding.label) for each in evidence),
            replace(verdict, finding=finding.label),
            replace(verdict, reason=f"It is now {finding.label}. {verdict.reason}"),
        ]

    async def adopt(self, case: Case, origin: str) -> Case:
        """Copy another session's case, checking each quote against the current files."""
        theirs = case.finding
        if (citation := await self._cite_again(theirs.citation)) is None:
            raise LocacError(
                f"{theirs.label} was not adopted: its quote is no longer at {theirs.citation.place} or near it."
            )
        finding, is_new = await self.admit(replace(theirs, label="", citation=citation, origin=origin))
        if not is_new:
            raise LocacError(f"This session already has that flaw, as {finding.label}.")
        evidence = []
        for each in case.evidence:
            cited = each.citation and await self._cite_again(each.citation)
            if cited or not each.citation:
                evidence.append(replace(each, finding=finding.label, citation=cited))
        # Copy the verdicts only if all their evidence was copied.
        verdicts = case.verdicts if len(evidence) == len(case.evidence) else ()
        return Case(
            finding, 0, tuple(evidence), tuple(replace(each, finding=finding.label) for each in verdicts)
        )

    async def _cite_again(self, citation: Citation) -> Citation | None:
        located = (await self.places([citation]))[citation]
        if located.state == "stale":
            return None
        now = located.citation
        checked = await self.cite(now.path, now.start_line, now.end_line, now.quote)
        return replace(checked, agent_written=checked.agent_written or citation.agent_written)


def normal_cwe(text: str) -> str:
    if not text.strip():
        return ""
    if not (match := re.fullmatch(r"(?:CWE[- _]?)?0*([1-9][0-9]{0,4})", text.strip(), re.IGNORECASE)):
        raise LocacError(f"`{one_line(text, 40)}` is no CWE id. Give one, such as CWE-22, or leave it out.")
    return f"CWE-{match[1]}"


def _supports(target: Target, evidence: Evidence, own: Citation | None) -> bool:
    """Whether the evidence is verified and adds something beyond the claim's own lines."""
    if evidence.against or evidence.imported:
        return False
    if evidence.run is not None:
        return evidence.run.exit_status not in _NEVER_RAN
    cited = evidence.citation
    if cited is None or cited.agent_written or not cited.checked:
        return False
    if own is None or cited.path != own.path:
        return True
    if (cited.quote, cited.occurrence) == (own.quote, own.occurrence):
        return False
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


def _agent_wrote(snapshots: Snapshots, changes: list[Change], citation: Citation) -> bool:
    """Whether the agent added any line of the quote. If that is unclear, assume so."""

    def lines(content: bytes | None) -> Counter[str]:
        decoded = decode(content or b"", citation.path)
        # Ignore lines with no word, such as a lone bracket.
        return Counter(filter(_WORD.search, map(str.strip, decoded.text.split("\n") if decoded else [])))

    added: Counter[str] = Counter()
    try:
        for change in changes:
            before, after = (snapshots.read(each, citation.path) for each in (change.before, change.after))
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
