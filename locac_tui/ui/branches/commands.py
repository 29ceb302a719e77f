from locac_tui.domain.errors import LocacError
from locac_tui.domain.session import SessionInfo, parse_step
from locac_tui.ui.branches.sessions import ResumePicker, TreePicker
from locac_tui.ui.branches.steps import StepPicker
from locac_tui.ui.shell import Shell
from locac_tui.ui.switch import fork_at, switch_to


async def fork(screen: Shell, argument: str) -> None:
    length = screen.session.length
    if not length:
        raise LocacError("There is no step to fork from yet. Send a prompt first.")
    if argument:
        await fork_at(screen, parse_step(argument, length), retry_prompt=False)
    elif (seq := await StepPicker(screen.session).ask(screen.app)) is not None:
        await fork_at(screen, seq, retry_prompt=True)


async def tree(screen: Shell, argument: str) -> None:
    picker = TreePicker(screen.project, screen.session)
    if branch := await picker.ask(screen.app):
        await (_compare if picker.wants_comparison else switch_to)(screen, branch.overview.session)


async def resume(screen: Shell, argument: str) -> None:
    if argument:
        await switch_to(screen, await screen.project.resolve(argument))
    elif chosen := await ResumePicker(screen.project, screen.session, screen.forked_from).ask(screen.app):
        await switch_to(screen, chosen.session)


async def compare(screen: Shell, argument: str) -> None:
    if other := argument or screen.session.info.parent:
        await _compare(screen, await screen.project.resolve(other))
    elif chosen := await ResumePicker(screen.project, screen.session, to_compare=True).ask(screen.app):
        await _compare(screen, chosen.session)


async def _compare(screen: Shell, other: SessionInfo) -> None:
    from locac_tui.ui.branches.compare import CompareScreen

    comparison = await screen.session.compare(other)
    screen.note_use("compare")
    if await CompareScreen(screen.session, comparison).ask(screen.app):
        await switch_to(screen, other)
