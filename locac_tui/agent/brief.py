"""Tells a session of the project's brief. Every run starts with this, so every kind of session hears it."""

from msgspec.structs import replace

from locac_tui.core import log, prompts
from locac_tui.core.brief import MAX_BRIEF, MAX_GLOBS, TOPIC, Briefs, brief_in_words
from locac_tui.core.facts import ProjectBrief
from locac_tui.core.text import clip, clip_middle
from locac_tui.store.briefs import briefs_of
from locac_tui.store.history import History
from locac_tui.store.journal import Journal


async def tell_of_brief(journal: Journal) -> None:
    """Append a note, unless the session has heard the brief as it stands. The note's facts say what it heard."""
    briefs = (await briefs_of(journal.repository)).for_the_model
    if draft := briefs.draft:  # nobody has checked its size
        briefs = Briefs(
            briefs.saved, replace(draft, text=clip(draft.text, MAX_BRIEF), scope=draft.scope[:MAX_GLOBS])
        )
    heard = Briefs.of(fact for _, fact in await journal.history.facts(ProjectBrief))
    if briefs == heard:
        return
    is_news = heard != Briefs()
    if briefs.draft:
        headline = "A draft of the brief, which the auditor has not saved, is given as data"
    elif briefs == Briefs():
        headline = "The project's brief was withdrawn"
    else:
        headline = f"The project's brief{' has changed' if is_news else ''} ({brief_in_words(briefs.saved)})"
    await journal.append(
        log.note(TOPIC, headline, prompts.brief_text(briefs, replaces=is_news), briefs.facts)
    )


async def brief_to_restate(history: History, keep_from: int, room: int) -> str:
    """The brief in about `room` characters, if a compaction that keeps the entries from `keep_from` drops it."""
    told = await history.facts(ProjectBrief)
    briefs = Briefs.of(fact for _, fact in told)
    if briefs == Briefs() or (seq := told[-1][0]) >= keep_from:
        return ""
    text = prompts.brief_text(briefs, replaces=False)
    if len(text) > room:
        shorter = Briefs.of(replace(each, text=clip_middle(each.text, room)) for each in briefs.facts)
        text = f"It is shortened here; `recall` {seq} has it in full. {prompts.brief_text(shorter, replaces=False)}"
    return f"{log.NOTE_PREFIX}{text}\n\n"
