import os

from locac_tui.domain.errors import LocacError
from locac_tui.domain.state import Case
from locac_tui.ui.commands import in_current_folder, path_argument
from locac_tui.ui.findings.screen import FindingsScreen
from locac_tui.ui.retry import retry_step
from locac_tui.ui.shell import Shell


async def findings(screen: Shell, argument: str) -> None:
    if argument:
        await screen.session.triage.look_up(argument)
    triaging = FindingsScreen(screen.project, screen.session, argument)
    if not isinstance(case := await triaging.ask(screen.app), Case):
        return
    if triaging.wish == "challenge":
        await challenge(screen, case.finding.label)
    elif case.seq >= screen.session.length:
        raise LocacError(f"{case.finding.label} is still waiting to join the log, so it has no step yet.")
    elif triaging.wish == "fork":
        await retry_step(screen, case.seq)
    else:
        screen.transcript.focus()
        await screen.transcript.jump(case.seq)


async def challenge(screen: Shell, argument: str) -> None:
    await screen.in_background(screen.session.triage.challenge(argument))


async def leads(screen: Shell, argument: str) -> None:
    path = path_argument(argument)
    in_target = screen.project.locations.target / path
    with screen.doing("reading the leads"):
        said = await screen.session.triage.add_leads(
            in_current_folder(path) if os.path.lexists(path) or not os.path.lexists(in_target) else in_target
        )
    screen.say(f"{said} Ask for them to be checked, or see them in /findings.")
