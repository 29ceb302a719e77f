"""One session that looks over the target, and drafts the brief. A draft is data until the auditor saves it."""

from locac_tui.core import log, prompts
from locac_tui.core.brief import MAX_BRIEF, TOPIC
from locac_tui.core.facts import ProjectBrief
from locac_tui.core.profiles import SURVEY
from locac_tui.core.session import Run
from locac_tui.core.text import clip, fence, listing, plural
from locac_tui.core.updates import Notice, Stored, ToolStarted, Update
from locac_tui.core.usage import Budget
from locac_tui.review.plan import ScanPlan
from locac_tui.sessions.runner import Runner
from locac_tui.store.briefs import briefs_of

_MOST_TOKENS = 300_000
_SHARE = 0.2  # of the scan's budget
_LISTED_PARTS = 60


async def survey(runner: Runner, plan: ScanPlan, budget: Budget) -> Run:
    answer = ""

    def relay(update: Update) -> None:
        nonlocal answer
        match update:
            case ToolStarted(call):
                runner.progress(f"surveying: {call.line}")
            case Stored(entry) if entry.kind == "reply":
                answer = entry.text.strip()
            case Notice(_, "warning"):
                runner.journal.emit(update)

    rows = [f"{part.name} ({plural(part.lines, 'line')})" for part in plan.parts]
    parts = fence("parts", listing(rows, _LISTED_PARTS, "\n"))
    opening = log.note("survey", "Draft the project's brief", f"{prompts.SURVEY_TASK}\n\n{parts}")
    tokens = max(min(int(budget.tokens * _SHARE), _MOST_TOKENS), 1)
    share = Budget(tokens, budget.max_cost and budget.max_cost * _SHARE, budget.prices)
    runner.progress("surveying the target, to draft its brief")
    try:
        _, run = await runner.child(SURVEY, "survey for the brief", opening, share, relay, strict=True)
    finally:
        budget.used = budget.used + share.used
        budget.paid = budget.paid + share.paid
        runner.progress("")
    repository = runner.resources.repository
    if run.status == "finished" and answer:
        async with repository.writing(runner.journal.wait) as writer:
            if not ((briefs := await briefs_of(repository)).saved.text or briefs.draft):
                draft = ProjectBrief(clip(answer, MAX_BRIEF), briefs.scope, imported=True)
                note = log.note(TOPIC, "A survey drafted a brief", facts=[draft])
                await repository.project_log.append(writer, note)
                runner.journal.emit(
                    Notice("A survey drafted a brief, which the workers get as data. /brief shows it.")
                )
    return run
