"""Tells a session, as plain text, what people have decided about its flaws. The decisions stay in the project's log."""

from locac_tui.core import log
from locac_tui.core.facts import Heard
from locac_tui.core.flaw import Flaw
from locac_tui.core.log import Entry
from locac_tui.core.text import fence, listing
from locac_tui.findings.descriptions import finding_line
from locac_tui.findings.register import Register
from locac_tui.findings.wording import attribution, why_it_counts
from locac_tui.store.journal import Journal


async def news_for(journal: Journal, register: Register) -> Entry | None:
    """A note on what the session has not yet heard, if there is any."""
    heard = journal.expected_state().heard
    flaws = {flaw.id: flaw for flaw in (await register.of_history(journal.history)).values()}
    news = [Heard(id, words) for id, flaw in flaws.items() if (words := _in_words(flaw)) != heard.get(id, "")]
    if not news:
        return None
    lines = [each.news or f"{each.flaw} is {flaws[each.flaw].status}." for each in news]
    record = fence("register", "\n".join(lines))
    text = f"The project's register has news of this session's findings.\n{record}"
    return log.note("register", f"From the register: {listing(lines, 3, '; ')}", text, news)


def _in_words(flaw: Flaw) -> str:
    sentences = []
    if (verdict := flaw.verdict) and flaw.judged_by == "auditor":
        sentences.append(f"{flaw.id} is {flaw.status} ({attribution(verdict)}): {verdict.reason}")
    elif flaw.reopened or (flaw.decisions and flaw.unheeded):
        sentences.append(f"{flaw.id} counts. {why_it_counts(flaw)}")
    if flaw.finding.revised_by == "auditor":
        sentences.append(f"The auditor has edited it, and it is {finding_line(flaw.finding)}")
    return " ".join(sentences)
