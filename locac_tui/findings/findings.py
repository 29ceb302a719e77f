"""The rules for findings and verdicts, the same for the model and the auditor."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Change, Citation, Evidence, Fact, Finding, Lead, Verdict
from locac_tui.domain.snapshots import SnapshotError
from locac_tui.domain.state import AuditState, standing_verdict
from locac_tui.domain.text import listing, one_line
from locac_tui.findings import citations
from locac_tui.findings.citations import MAX_LINES, cite, locate, same_flaw
from locac_tui.findings.leads import lines_today
from locac_tui.store.journal import Journal
from locac_tui.system.decoding import decode
from locac_tui.workspace.snapshots.repository import Snapshots
from locac_tui.workspace.target import Target
from locac_tui.workspace.workspace import Workspace

_NEVER_RAN = (None, 126, 127)  # stopped; and the shell's "cannot execute" and "not found"
_WORD = re.compile(r"\w")


def normal_cwe(text: str) -> str:
    if not text.strip():
        return ""
    if not (match := re.fullmatch(r"(?:CWE[- _]?)?0*([1-9][0-9]{0,4})", text.strip(), re.IGNORECASE)):
        raise LocacError(f"`{one_line(text, 40)}` is no CWE id. Give one, such as CWE-22, or leave it out.")
    return f"CWE-{match[1]}"


def unknown_label(label: str, state: AuditState) -> LocacError:
    known = (
        f"The findings are {listing(list(state.findings), 30)}." if state.findings else "There are none yet."
    )
    return LocacError(f"There is no finding or lead `{one_line(label, 40)}`. {known}")


def recorded_as(target: Target, finding: Finding, known: Iterable[Finding]) -> Finding | None:
    """The known finding of the same flaw, even if its lines have moved since."""
    for other in known:
        if other.citation.path == finding.citation.path:
            today = replace(other, citation=locate(target, other.citation).citation)
            # Naming no CWE, as some scanners do, does not make it another flaw.
            unclassed = not finding.cwe or (not other.cwe and other.origin.startswith("lead "))
            if same_flaw(replace(finding, cwe=other.cwe) if unclassed else finding, today):
                return other
    return None


def supports(target: Target, evidence: Evidence, own: Citation | None) -> bool:
    """Whether locac can vouch for this as support beyond the claim's own lines."""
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


def own_citation(target: Target, subject: Finding | Lead) -> Citation | None:
    """The claim's own lines as they stand today; None for a lead that names no line of the target."""
    if isinstance(subject, Finding):
        return locate(target, subject.citation).citation
    if not (subject.located and (first := lines_today(target, [subject])[subject.label])):
        return None
    more = min(max(subject.end_line - subject.start_line, 0), MAX_LINES - 1)
    return cite(target, subject.path, first, first + more)


def refuse_if_promoted(lead: Lead, state: AuditState) -> None:
    verdict = standing_verdict(state.verdicts.get(lead.label, ()))
    if verdict and verdict.ruling == "confirmed":
        raise LocacError(f"{lead.label} is a finding now; use that label. {one_line(verdict.reason, 60)}")


def rule(
    target: Target,
    state: AuditState,
    subject: Finding | Lead,
    verdict: Verdict,
    next_label: Callable[[], str],
) -> list[Fact]:
    """The facts that a verdict adds. To confirm a lead makes a finding of it, with the lead's evidence."""
    if not verdict.reason.strip():
        raise LocacError("A verdict needs a reason. Say what settles it.")
    if verdict.ruling != "confirmed":
        return [verdict]
    own, evidence = own_citation(target, subject), state.evidence.get(subject.label, [])
    if verdict.author != "auditor" and not any(supports(target, each, own) for each in evidence):
        raise LocacError(
            f"{subject.label} cannot be confirmed on its own quote. First use add_evidence to cite other lines of "
            "the target that support it (where the input comes from, the missing guard), or a command's output. "
            "Lines that you wrote, imported evidence and a command that the shell could not start do not count."
        )
    earlier = state.verdicts.get(subject.label, [])
    if isinstance(subject, Finding) or standing_verdict([*earlier, verdict]) is not verdict:
        return [verdict]
    if own is None:
        raise LocacError(
            f"{subject.label} names no line that the target has now. Record the flaw as a finding instead."
        )
    origin = f"lead {subject.label}, from {subject.scanner} {subject.rule}".strip()
    title = one_line(subject.message or subject.rule, 120)
    finding = Finding(
        "", title, subject.severity, own, subject.message, subject.cwe, "", verdict.author, origin
    )
    known = recorded_as(target, finding, list(state.findings.values()))
    label = known.label if known else next_label()
    return [
        *([] if known else [replace(finding, label=label)]),
        *(replace(each, finding=label) for each in evidence),
        replace(verdict, finding=label),
        replace(verdict, reason=f"It is now {label}. {verdict.reason}"),
    ]


async def checked_citation(
    journal: Journal, bench: Workspace, path: str, start_line: int, end_line: int, quote: str | None
) -> Citation:
    """Check `quote` against the file (or, with none, take the lines as they are), and mark the agent's own."""
    place = (bench.target, path, start_line, end_line)
    if quote is None:
        citation = await asyncio.to_thread(citations.cite, *place)
    else:
        citation = await asyncio.to_thread(citations.check, *place, quote)
    session, line = journal.session, journal.line
    if session.kind == "challenge" and session.parent:  # it reads the files as its parent left them
        line = await journal.repository.line(session.parent)
    changes = [change for _, change in await line.facts(Change) if citation.path in change.paths]
    if not changes:
        return citation
    written = await asyncio.to_thread(_agent_wrote, bench.snapshots, changes, citation)
    return replace(citation, agent_written=written)


async def leads_in_sight(journal: Journal) -> list[Lead]:
    """Those of the line, then those that wait in the inbox."""
    line = journal.line.until(journal.line.length - 1)  # the inbox may be delivered meanwhile
    waiting = [fact for entry in journal.inbox for fact in entry.facts if isinstance(fact, Lead)]
    return [lead for _, lead in await line.facts(Lead)] + waiting


async def named(journal: Journal, label: str) -> Finding | Lead:
    label, state = label.strip().upper(), journal.expected_state()
    if label in state.findings:
        return state.findings[label]
    if label.startswith("L"):
        for lead in await leads_in_sight(journal):
            if lead.label == label:
                return lead
    raise unknown_label(label, state)


async def open_to_judgement(journal: Journal, label: str) -> Finding | Lead:
    subject = await named(journal, label)
    if isinstance(subject, Lead):
        refuse_if_promoted(subject, journal.expected_state())
    return subject


def _agent_wrote(snapshots: Snapshots, changes: list[Change], citation: Citation) -> bool:
    """Whether the agent's changes, all told, added a line of the quote. In doubt, they did."""

    def lines(content: bytes | None) -> Counter[str]:
        decoded = decode(content or b"", citation.path)
        # A lone bracket is the same whoever wrote it.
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
    # Of a very long line, a citation holds only a part.
    return any(
        line in quoted or (len(line) > citations.LONG_LINE_CHARS and any(part in line for part in quoted))
        for line in +added
    )
