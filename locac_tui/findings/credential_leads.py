"""A committed credential file is worth knowing about. No model may read it, so locac raises it itself."""

import asyncio
from collections.abc import Sequence

from locac_tui.core.facts import Lead
from locac_tui.core.state import highest_number
from locac_tui.findings.lead_index import all_leads
from locac_tui.git.tracked import tracked_paths
from locac_tui.store.journal import Journal
from locac_tui.target.target import Target

SCANNER = "locac"
RULE = "committed-credential-file"
_MESSAGE = (
    "This file is in git, and seems to hold credentials. It was withheld from the model, so nobody has reviewed it. "
    "If a credential in it is real, revoke it and take the file out of git."
)


async def credential_leads(journal: Journal, target: Target, withheld: Sequence[str]) -> list[Lead]:
    """A lead for each of the withheld files that git tracks, unless the session has one already."""
    if not withheld:
        return []
    tracked = await asyncio.to_thread(tracked_paths, target) or frozenset()
    known = await all_leads(journal)
    raised = {lead.path for lead in known if (lead.scanner, lead.rule) == (SCANNER, RULE)}
    highest = highest_number(known, "L")
    paths = [path for path in withheld if path in tracked and path not in raised]
    return [
        Lead(f"L{number}", SCANNER, RULE, _MESSAGE, "medium", path, cwe="CWE-798")
        for number, path in enumerate(paths, highest + 1)
    ]
