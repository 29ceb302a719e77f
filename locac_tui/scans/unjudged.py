"""A worker that ends with a finding unjudged is asked for its verdict, once."""

from collections.abc import Sequence

from locac_tui.core import log, prompts
from locac_tui.core.facts import Lead
from locac_tui.core.log import NoteEntry
from locac_tui.core.text import fence, listing
from locac_tui.findings.descriptions import finding_line, lead_line
from locac_tui.store.journal import Journal

_TOPIC = "unjudged"


async def ask_for_verdicts(journal: Journal, leads: Sequence[Lead] = ()) -> bool:
    """Return whether the worker was asked. `leads` are those that it must judge too."""
    state = journal.state
    findings = [each for each in state.findings.values() if not state.verdict_on(each.label)]
    leads = [each for each in leads if not state.verdict_on(each.label)]
    if not (findings or leads) or await was_asked(journal, _TOPIC):
        return False
    rows = [*map(finding_line, findings), *(lead_line(each, None) for each in leads)]
    names = [each.name for each in findings] + [each.name for each in leads]
    headline = f"The worker is asked, once, for its verdict on {listing(names)}"
    listed = fence("unjudged", "\n".join(rows))
    await journal.append(log.note(_TOPIC, headline, f"{prompts.UNJUDGED}\n{listed}"))
    return True


async def was_asked(journal: Journal, topic: str) -> bool:
    notes = await journal.history.latest(NoteEntry, journal.history.length)
    return any(note.topic == topic for note in notes)
