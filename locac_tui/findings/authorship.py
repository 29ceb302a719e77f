"""Tells whether cited lines are the agent's own, since those prove nothing about the target."""

import re
from collections import Counter

from locac_tui.core.facts import (
    Change,
    Citation,
)
from locac_tui.core.snapshots import SnapshotError
from locac_tui.findings import citations
from locac_tui.system.decoding import split_lines
from locac_tui.target.reviewable import reviewable
from locac_tui.workspace.workspace import Workspace

_WORD = re.compile(r"\w")


def agent_wrote(workspace: Workspace, changes: list[Change], citation: Citation) -> bool:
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
