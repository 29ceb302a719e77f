from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial

from locac_tui.core.errors import LocacError
from locac_tui.core.session import SessionInfo, parse_step
from locac_tui.service.names import attempts_among
from locac_tui.ui.branches.roster import Roster
from locac_tui.ui.branches.sessions import ResumePicker, TreePicker
from locac_tui.ui.branches.steps import StepPicker
from locac_tui.ui.retry import branch, plain_retry
from locac_tui.ui.shell import Shell
from locac_tui.ui.switch import switch_to


async def fork(screen: Shell, argument: str) -> None:
    length = screen.session.length
    if not length:
        raise LocacError("There is no step to fork from yet. Send a prompt first.")
    if argument:
        await branch(screen, plain_retry(screen, parse_step(argument, length)))
        return
    async with AsyncExitStack() as cleanup:
        picker = StepPicker(screen.project, screen.session, cleanup)
        chosen = await picker.ask(screen.app)
        await picker.finish_looking()
    if chosen is not None:
        await branch(screen, picker.retry)


async def tree(screen: Shell, argument: str) -> None:
    picker = TreePicker(_roster(screen), partial(_compare, screen))
    if chosen := await picker.ask(screen.app):
        await switch_to(screen, chosen.overview.session)


async def resume(screen: Shell, argument: str) -> None:
    if argument:
        await switch_to(screen, await screen.project.resolve(argument))
    elif chosen := await ResumePicker(_roster(screen), screen.forked_from).ask(screen.app):
        await switch_to(screen, chosen.session)


async def compare(screen: Shell, argument: str) -> None:
    project = screen.project
    live = screen.session.info
    if argument:
        branches = [live, await project.resolve(argument)]
    elif not (branches := await _natural_rivals(screen)):
        if not (chosen := await ResumePicker(_roster(screen), to_compare=True).ask(screen.app)):
            return
        branches = [live, chosen.session]
    if wanted := await _compare(screen, branches):
        await switch_to(screen, wanted)


async def _natural_rivals(screen: Shell) -> list[SessionInfo]:
    """The original and all attempts at the live session's step, or else the session and its parent."""
    project = screen.project
    live = screen.session.info
    if not live.parent:
        return []
    parent = await project.resolve(live.parent)
    attempts = attempts_among(await project.overviews(forks_of=parent.id, at=live.boundary), live.boundary)
    return [parent, *attempts] if len(attempts) > 1 and not live.profile.delegated else [live, parent]


async def _compare(screen: Shell, branches: Sequence[SessionInfo]) -> SessionInfo | None:
    """Return the branch to switch to, if the auditor chose one."""
    from locac_tui.ui.branches.compare import CompareScreen, Lineup

    comparison = CompareScreen(
        screen.project, screen.session, await Lineup.of(screen.project, screen.session, branches)
    )
    screen.note_use("compare")
    return comparison.branch if await comparison.ask(screen.app) else None


def _roster(screen: Shell) -> Roster:
    return Roster(screen.project, screen.session, screen.awaiting_approval)
