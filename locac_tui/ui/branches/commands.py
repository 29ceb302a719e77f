"""`/fork`, `/tree`, `/resume` and `/compare`."""

from locac_tui.domain.errors import LocacError
from locac_tui.domain.session import SessionInfo
from locac_tui.service.project import parse_step
from locac_tui.ui.branches.sessions import ResumePicker, TreePicker
from locac_tui.ui.branches.steps import StepPicker
from locac_tui.ui.main import MainScreen
from locac_tui.ui.switch import fork_at, switch_to


async def fork(screen: MainScreen, argument: str) -> None:
    length = screen.live.journal.line.length
    if not length:
        raise LocacError("There is no step to fork from yet. Send a prompt first.")
    if argument:
        await fork_at(screen, parse_step(argument, length), retry_prompt=False)
    elif (seq := await StepPicker(screen.live).ask(screen.app)) is not None:
        await fork_at(screen, seq, retry_prompt=True)


async def tree(screen: MainScreen, argument: str) -> None:
    picker = TreePicker(screen.live)
    if branch := await picker.ask(screen.app):
        await (_compare if picker.wants_comparison else switch_to)(screen, branch.overview.session)


async def resume(screen: MainScreen, argument: str) -> None:
    if argument:
        await switch_to(screen, await screen.live.project.repository.resolve(argument))
    elif chosen := await ResumePicker(screen.live, screen.forked_from).ask(screen.app):
        await switch_to(screen, chosen.session)


async def compare(screen: MainScreen, argument: str) -> None:
    if other := argument or screen.live.session.parent:
        await _compare(screen, await screen.live.project.repository.resolve(other))
    elif chosen := await ResumePicker(screen.live, to_compare=True).ask(screen.app):
        await _compare(screen, chosen.session)


async def _compare(screen: MainScreen, other: SessionInfo) -> None:
    from locac_tui.service import comparison as comparing
    from locac_tui.ui.branches.compare import CompareScreen

    comparison = await comparing.compare(screen.live, other)
    screen.note_use("compare")
    if await CompareScreen(screen.live, comparison).ask(screen.app):
        await switch_to(screen, other)
