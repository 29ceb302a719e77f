"""What the tools for findings share: checked citations, and the finding or lead that a label names."""

import asyncio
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


async def checked_citation(
    journal: Journal, bench: Workbench, path: str, start_line: int, end_line: int, quote: str | None
) -> Citation:
    """Check `quote` against the file (or, with none, take the lines as they are), and mark the agent's own."""
    place = (bench.target, path, start_line, end_line)
    if quote is None:
        citation = await asyncio.to_thread(citations.cite, *place)
    else:
        citation = await asyncio.to_thread(citations.check, *place, quote)
    changes = [change for _, change in await journal.line.facts(Change) if citation.path in change.paths]
    if not changes:
        return citation
    written = await asyncio.to_thread(_agent_wrote, bench.snapshots, changes, citation)
    return replace(citation, agent_written=written)


async def named(journal: Journal, label: str) -> Finding | Lead:
    label, state = label.strip().upper(), journal.expected_state()
    if label in state.findings:
        return state.findings[label]
    if label.startswith("L"):
        for _, lead in await journal.line.facts(Lead):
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

    def lines(snapshot: str) -> Counter[str]:
        decoded = decode(snapshots.read(snapshot, citation.path) or b"", citation.path)
        return Counter(filter(None, map(str.strip, decoded.text.split("\n") if decoded else [])))

    added: Counter[str] = Counter()
    try:
        for change in changes:
            added.update(lines(change.after))
            added.subtract(lines(change.before))
    except SnapshotError:
        return True
    quoted = set(filter(None, map(str.strip, citation.quote.split("\n"))))
    # Of a very long line, a citation holds only a part.
    return any(
        line in quoted or (len(line) > citations.LONG_LINE_CHARS and any(part in line for part in quoted))
        for line in +added
    )
