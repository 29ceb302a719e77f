"""What the tools for findings share: checked citations, and the finding or lead that a label names."""

import asyncio
import re
from collections import Counter
from dataclasses import replace

from locac_tui.audit import citations
from locac_tui.audit.verdicts import refuse_if_promoted, unknown_label
from locac_tui.domain.facts import Change, Citation, Finding, Lead
from locac_tui.store.journal import Journal
from locac_tui.tools.workbench import Workbench
from locac_tui.workspace.decoding import decode
from locac_tui.workspace.snapshots.model import SnapshotError
from locac_tui.workspace.snapshots.repository import Snapshots

_WORD = re.compile(r"\w")


async def checked_citation(
    journal: Journal, bench: Workbench, path: str, start_line: int, end_line: int, quote: str | None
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
