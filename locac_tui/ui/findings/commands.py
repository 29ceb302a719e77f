import os

from locac_tui.core.errors import LocacError
from locac_tui.core.flaw import Flaw, is_flaw_id
from locac_tui.ui.commands import in_current_folder, path_argument
from locac_tui.ui.findings.items import Item
from locac_tui.ui.findings.screen import FindingsScreen
from locac_tui.ui.prompt import Prompt
from locac_tui.ui.retry import retry_step
from locac_tui.ui.shell import Shell
from locac_tui.ui.switch import switch_to


async def findings(screen: Shell, argument: str) -> None:
    start = argument.upper()
    if start.startswith("L"):
        await screen.session.triage.look_up(start)
    elif start:
        [flaw] = await screen.session.triage.flaws_named([start])
        start = flaw.id
    triaging = FindingsScreen(screen, start)
    if (item := await triaging.ask(screen.app)) is None:
        return
    if triaging.wish == "challenge":
        await challenge(screen, item.id)
    elif triaging.wish == "fix":
        screen.prompt.post_message(Prompt.Submitted(f"/fix {item.id}"))
    elif triaging.wish == "fork":
        await retry_step(screen, await _step_of(screen, item))
    else:
        seq = await _step_of(screen, item)
        screen.transcript.focus()
        await screen.transcript.jump(seq)


async def _step_of(screen: Shell, item: Item) -> int:
    """The step that recorded it. For another session's flaw, that session is put on screen first."""
    assert item.flaw is not None
    recorded_at = screen.session.state.recorded_at
    own = await screen.session.flaws_by_label()
    if steps := [
        recorded_at[label] for label, flaw in own.items() if flaw.id == item.id and label in recorded_at
    ]:
        return min(steps)
    if any(each.id == item.id for each in await screen.session.triage.waiting_flaws()):
        raise LocacError(f"{item.id} is still waiting to join the log, so it has no step yet.")
    return await _go_to_finder(screen, item.flaw)


async def _go_to_finder(screen: Shell, flaw: Flaw) -> int:
    first = flaw.found_by[0]
    await switch_to(screen, await screen.project.resolve(first.session))
    return first.seq


async def challenge(screen: Shell, argument: str) -> None:
    if is_flaw_id(argument) and not screen.session.saved:  # there is no log yet that could take the flaw over
        await _go_to_finder(screen, await screen.project.register.flaw(argument))
    await screen.in_background(screen.session.triage.challenge(argument))


async def leads(screen: Shell, argument: str) -> None:
    path = path_argument(argument)
    in_target = screen.project.locations.target / path
    with screen.doing("reading the leads"):
        said = await screen.session.triage.add_leads(
            in_current_folder(path) if os.path.lexists(path) or not os.path.lexists(in_target) else in_target
        )
    screen.say(f"{said} Ask for them to be checked, or see them in /findings.")
