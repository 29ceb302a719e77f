"""A plan with an open step makes an audit incomplete, so the model hears of it before its run ends."""

from locac_tui.core import log
from locac_tui.core.facts import Plan
from locac_tui.core.log import NoteEntry
from locac_tui.core.text import fence, plural
from locac_tui.store.journal import Journal

_TOPIC = "open steps"
_NOTES = 1_000  # The most notes that are searched for an earlier reminder.
REMINDER = (
    "These steps of your plan are still open, so the audit would be reported as incomplete. Do them now. Mark a step "
    "as done only if it is. If one cannot be done, leave it open and say why. Then give your whole answer again."
)


async def remind_of_open_steps(journal: Journal, run_began: int) -> bool:
    """Return whether the model was reminded. It is never reminded twice in one run, nor twice of one plan."""
    steps = journal.state.plan.open_steps
    if not steps or journal.info.profile.delegated:
        return False
    written = await journal.history.last_fact(Plan)
    since = min(written[0], run_began) if written else run_began
    if any(note.topic == _TOPIC for note in await journal.history.latest(NoteEntry, _NOTES, since)):
        return False
    listed = fence("plan", "\n".join(step.text for step in steps))
    headline = f"The model is reminded of {plural(len(steps), 'open plan step')}"
    await journal.append(log.note(_TOPIC, headline, f"{REMINDER}\n{listed}", warning=True))
    return True
