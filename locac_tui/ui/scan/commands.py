"""`/scan` and F3: from the plan, by way of the survey, to the board."""

import asyncio
from functools import partial

from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.session import SessionInfo
from locac_tui.review.plan import ScanOptions, ScanPlan
from locac_tui.scans.going_on import options_to_go_on
from locac_tui.scans.scan import Scan
from locac_tui.ui.branches.commands import fork
from locac_tui.ui.scan.board import BoardScreen
from locac_tui.ui.scan.plan import PlanScreen
from locac_tui.ui.scan.progress import in_brief
from locac_tui.ui.shell import Shell
from locac_tui.ui.switch import switch_to

_PROGRESS_SECONDS = 1
_BUSY = "A run is going on here. Wait for it, stop it with Esc, or start it in a /new session."


async def scan(screen: Shell, argument: str) -> None:
    if screen.running_scan:
        if argument:
            job = screen.running_scan.plan.kind.job
            raise LocacError(f"A {job} is going on. F3 shows its board, where ctrl+k stops it.")
        return await show_board(screen)
    usual = replace(screen.scan_options or ScanOptions(), focus=argument)
    return await propose(screen, usual if argument else await options_to_go_on(screen.session, usual))


async def propose(screen: Shell, options: ScanOptions) -> None:
    """Show the plan, and do what the auditor says. Nothing is sent before that."""
    project = screen.project
    session = screen.session
    if session.busy:
        raise LocacError(_BUSY)
    planner = partial(project.scans.plan, session=session)
    with screen.doing("planning the scan"):
        dialog = PlanScreen(project, await planner(options), await project.brief(), planner)
    dialog.effort = session.effort
    agreed = await dialog.ask(screen.app)
    plan = dialog.plan
    # The focus, `full`, the dropped parts and the budget are for one scan. The rest is how this auditor likes to scan.
    screen.scan_options = replace(
        plan.options, focus="", full=False, dropped=(), max_tokens=None, max_cost=None
    )
    if agreed is None:
        return screen.say("The scan was not started.")
    if plan.parts:
        await screen.require_credential()
    await _go_to_its_session(screen, plan)
    screen.session.effort = dialog.effort
    if plan.needs_survey:
        return await screen.in_background(_survey(screen, plan))
    await _start(screen, plan)
    return await show_board(screen) if plan.parts else None


async def propose_change(screen: Shell, plan: ScanPlan) -> None:
    """The same for a change that goes to workers. Only the number of jobs can be chosen."""
    if screen.session.busy:
        raise LocacError(_BUSY)

    async def planner(options: ScanOptions) -> ScanPlan:
        return await screen.project.scans.with_options(plan, options)

    dialog = PlanScreen(screen.project, plan, await screen.project.brief(), planner)
    if await dialog.ask(screen.app) is None:
        return screen.say(f"The {plan.kind.job} was not started. {plan.source.command} plans it again.")
    await _start(screen, dialog.plan)
    return await show_board(screen) if plan.parts else None


async def begin(screen: Shell, plan: ScanPlan) -> None:
    """Start a plan that has parts and needs no survey, in the session where it belongs."""
    await screen.require_credential()
    await _go_to_its_session(screen, plan)
    await _start(screen, plan)


async def _start(screen: Shell, plan: ScanPlan) -> None:
    screen.began_scan(started := await screen.project.scans.start(plan, screen.session))
    screen.run_worker(_follow(screen, started), group="background")


async def show_board(screen: Shell) -> None:
    project = screen.project
    info = await _scan_to_show(screen)
    if info is None or (board := await project.scans.board(info)) is None:
        raise LocacError("This session has no scan to show. /scan plans one.")
    dialog = BoardScreen(project, info, board, screen.session.info.id)
    await dialog.ask(screen.app)
    if dialog.opened:
        await switch_to(screen, dialog.opened)
        if dialog.wants_fork:
            await fork(screen, "")
    elif screen.session.info.profile.folded:  # the board is the way out of a worker too
        await switch_to(screen, await project.resolve(info.id))


async def _scan_to_show(screen: Shell) -> SessionInfo | None:
    """The one that is running, or that the session on screen belongs to, or the latest that ran here."""
    if running := screen.running_scan:
        return running.session.info
    info = screen.session.info
    if not (screen.session.state.scan or info.profile.folded):
        return screen.scan.session.info if screen.scan else None
    while info.profile.folded and info.parent:
        info = await screen.project.resolve(info.parent)
    return info


async def _go_to_its_session(screen: Shell, plan: ScanPlan) -> None:
    session = screen.session
    if plan.resumes and plan.resumes.id != session.info.id:
        await switch_to(screen, plan.resumes)
    elif not plan.resumes and (session.read_only or session.info.profile.delegated):
        await screen.show(await screen.project.start_afresh(session))


async def _survey(screen: Shell, plan: ScanPlan) -> None:
    session = screen.session
    await screen.project.scans.draft_brief(plan, session)

    async def go_on() -> None:
        if screen.session is session and not session.busy:
            await propose(screen, plan.options)
            screen.note_use("scan")
        else:
            screen.say("The survey has drafted a brief. /scan shows it, with the plan.")

    screen.enqueue(go_on)


async def _follow(screen: Shell, running: Scan) -> None:
    while running.phase != "ended" and running.session.busy:
        screen.show_scan_progress(in_brief(running.board))
        await asyncio.sleep(_PROGRESS_SECONDS)
