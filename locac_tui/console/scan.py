"""A scan as plain text: the plan and the progress on stderr, and the digest on stdout."""

from collections.abc import Sequence
from contextlib import aclosing

from locac_tui.console.dismissing import gate_in_words
from locac_tui.console.output import columns, say, show, show_progress, write
from locac_tui.console.run import Printer, run_in_parts
from locac_tui.console.scan_progress import plan_notes
from locac_tui.core.flaw import Flaw
from locac_tui.core.session import Run
from locac_tui.core.text import plural, short_count, visible
from locac_tui.core.usage import dollars
from locac_tui.review.gaps import in_words
from locac_tui.review.plan import GO_ON, ScanPlan, refuted_in_words
from locac_tui.review.source import RETEST, SCOPE
from locac_tui.service.crashes import keep_logs_off_the_terminal
from locac_tui.service.invocation import Invocation, add_named_leads, require_project, start
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session
from locac_tui.transfer.records import json_line


async def scan(invocation: Invocation) -> int:
    keep_logs_off_the_terminal()
    if invocation.dry_run:
        from locac_tui.service.dry_run import dry_plan

        plan = await dry_plan(invocation)
        if invocation.json:
            write(json_line(_plan_record(plan)))
        else:
            show("\n\n".join(filter(None, [plan.headline, _part_table(plan), *plan_notes(plan)])))
        return 0
    async with aclosing(await require_project(invocation, say)) as project:
        session, plan = await _planned(project, invocation)
        printer = Printer(session, as_json=invocation.json)
        for update in session.repairs if invocation.json else ():
            printer.hear(update)
        session.run_under_gate(invocation.fail_on)
        ended = await run_in_parts(project, plan, session, printer)
        ran = project.scans.live(session.info.id)
        gaps = await session.gaps(invocation.fail_on, ran.last_look if ran else None)
        code = await session.exit_code(invocation.fail_on, gaps)
        flaws = await session.flaws()
        gate = await session.gate(invocation.fail_on) if code == 3 else None
    _sum_up(session, flaws, ended, in_words(gaps), invocation, project.unsaved)
    if gate:
        say(gate_in_words(gate, invocation))
    if printer.failure:
        raise printer.failure
    return code or int(bool(project.unsaved))


async def _planned(project: Project, invocation: Invocation) -> tuple[Session, ScanPlan]:
    options = invocation.scan_options
    session = await start(project, invocation, "read-only", say, show_progress)
    await add_named_leads(session, invocation, say)
    planner = project.scans.plan_retest if invocation.retest else project.scans.plan
    plan = await planner(options, session, here=session.saved)
    return await project.scans.session_for(plan, session), plan


def _part_table(plan: ScanPlan) -> str:
    if not plan.parts:
        return ""
    rows = [[plan.kind.part.capitalize(), "Files", "Lines", "Tokens", "What"]]
    for number, part in enumerate(plan.parts, 1):
        size = [f"{len(part.spans):,}", f"{part.lines:,}", short_count(part.tokens)]
        rows.append([str(number), *size, visible(part.name)])
    if plan.kind is RETEST:  # Each part is one flaw, and has no files or lines to count.
        rows = [[number, tokens, what] for number, _, _, tokens, what in rows]
    return columns(rows)


def _plan_record(plan: ScanPlan) -> dict[str, object]:
    estimate = plan.estimate
    return {
        "model": plan.model,
        "files": plan.files,
        "lines": plan.lines,
        "reviewed_before": plan.reviewed,
        "parts": [
            {
                "name": part.name,
                "tokens": part.tokens,
                "passes": part.passes,
                "files": [{"path": s.path, "start_line": s.first, "end_line": s.last} for s in part.spans],
            }
            for part in plan.parts
        ],
        "in_no_part": {name: [*paths] for name, paths in plan.not_reviewed.items()},
        "too_common": plan.too_common,
        "cannot_be_reviewed": {gap.what: gap.why for gap in plan.obstacles},
        "estimate": {
            "tokens": estimate.tokens,
            "dollars": estimate.dollars,
            "share_within_budget": estimate.reach,
            "assumptions": estimate.assumptions,
        },
    }


def _sum_up(
    session: Session, flaws: Sequence[Flaw], ended: Run, incomplete: str, invocation: Invocation, unsaved: str
) -> None:
    if ended.status != "finished":
        job = RETEST.job if invocation.retest else SCOPE.job
        say(f"{job.capitalize()} {ended.status}: {ended.reason}")
    parts = []
    if incomplete:
        parts.append(f"the audit is incomplete: {incomplete}")
    parts.append(plural(sum(flaw.counts for flaw in flaws), "flaw"))
    if refuted := refuted_in_words(flaws):
        parts.append(refuted)
    if session.cost:
        parts.append(dollars(session.cost))
    if unsaved:
        parts.append(unsaved)
    elif ended.status == "finished":
        parts.append(f'go on with: {invocation.resume_command(session.info.short_id)} "<prompt>"')
    elif GO_ON not in incomplete:
        parts.append(GO_ON)
    say(" · ".join(parts))
