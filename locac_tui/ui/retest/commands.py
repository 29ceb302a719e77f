"""`/retest`: from the plan, by way of the board, to the list of proposals."""

from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.review.plan import ScanOptions, ScanPlan
from locac_tui.ui.retest.proposals import ProposalsScreen
from locac_tui.ui.scan.commands import begin, show_board
from locac_tui.ui.scan.plan import PlanScreen
from locac_tui.ui.shell import Shell


async def retest(screen: Shell, argument: str) -> None:
    project = screen.project
    session = screen.session
    if screen.running_scan:
        return await _show_list(screen)
    if session.busy:
        raise LocacError("A run is going on here. Wait for it, or stop it with Esc.")

    async def planner(options: ScanOptions) -> ScanPlan:
        return await project.scans.plan_retest(options, session)

    usual = screen.scan_options or ScanOptions()
    screen.scan_options = replace(usual, focus="", full=False)
    with screen.doing("looking at what has changed"):
        plan = await planner(replace(usual, focus=argument))
    if not plan.parts:
        screen.say(plan.headline)
        return await _show_list(screen)

    dialog = PlanScreen(project, plan, await project.brief(), planner)
    if await dialog.ask(screen.app) is None:
        screen.say("The re-test was not started.")
        if any(flaw.last_retest for flaw in await project.register.flaws()):
            await _show_list(screen)
        return None
    await begin(screen, dialog.plan)
    home = screen.session
    await show_board(screen)
    if screen.session is home:  # Otherwise the auditor has opened a worker.
        await _show_list(screen)
    return None


async def _show_list(screen: Shell) -> None:
    if await screen.project.register.flaws():
        await ProposalsScreen(screen.project, screen.session.triage).ask(screen.app)
