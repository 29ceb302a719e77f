"""A model drafts the cover from the signed flaws. The draft goes to the editor, and is kept only if it is saved."""

from collections.abc import Sequence

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.flaw import Flaw
from locac_tui.core.profiles import COVER
from locac_tui.core.text import clip, fence, one_line, plural
from locac_tui.core.updates import Stored, Update
from locac_tui.findings.masking import masked
from locac_tui.reports.cover import MAX_COVER, split_front_matter
from locac_tui.sessions.runner import Runner

_DESCRIBED = 60  # The worst flaws are described, and the rest are only counted.
_TASK = """\
Draft the front of a security audit's report, for a client who was not at the audit. Answer with Markdown alone, \
under three headings: `## Executive summary` (two short paragraphs that a manager can follow), `## Themes` (the causes \
that several flaws share, with their ids) and `## Recommendations` (what to do now, and what to do in the long term). \
Use only the flaws below, which the auditor has signed. Call each a flaw, and name it by its id. Do not say that \
anything else is safe, or how much was reviewed: the report says that itself."""


async def draft_cover(runner: Runner) -> str:
    """Return the body of a cover."""
    flaws = [flaw for flaw in await runner.resources.register.flaws() if flaw.is_signed]
    if not flaws:
        raise LocacError(
            "A draft is written from the flaws that you have signed. Confirm one in /findings first."
        )
    opening = log.note("cover", "Draft the report's cover", f"{_TASK}\n\n{fence('flaws', _described(flaws))}")
    answer = ""

    def keep_answer(update: Update) -> None:
        nonlocal answer
        if isinstance(update, Stored) and update.entry.kind == "reply":
            answer = update.entry.text.strip()

    if not runner.journal.saved:  # The draft is billed to this session, so it must be stored.
        await runner.save()
        await runner.lasting_note(log.note("cover", "The auditor asked for a draft of the report's cover"))
    _, run = await runner.work(
        lambda: runner.child(COVER, "draft of the cover", opening, runner.new_budget(), keep_answer)
    )
    if run.status != "finished" or not answer:
        raise LocacError(f"There is no draft: {run.reason or 'the model wrote nothing.'}")
    _, body = split_front_matter(answer)  # The title and the parties are the auditor's to write.
    return clip(body.strip(), MAX_COVER // 2)


def _described(flaws: Sequence[Flaw]) -> str:
    paragraphs = []
    for flaw in masked(list(flaws[:_DESCRIBED])):
        finding = flaw.finding
        lines = [f"{flaw.id} ({finding.severity}, {flaw.status}) {finding.cwe} {one_line(finding.title)}"]
        parts = {
            "Where": finding.citation.place,
            "What": finding.description,
            "Who can reach it": finding.assumes,
            "Impact": finding.impact,
            "Fix": finding.fix,
        }
        lines += [f"{name}: {one_line(text, 400)}" for name, text in parts.items() if text]
        paragraphs.append("\n".join(lines))
    if len(flaws) > _DESCRIBED:
        paragraphs.append(f"Not described: {plural(len(flaws) - _DESCRIBED, 'more flaw')}.")
    return "\n\n".join(paragraphs)
