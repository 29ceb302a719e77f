"""`/fix` and `/diff`."""

from locac_tui.core.text import one_line
from locac_tui.ui.diffs import DiffScreen
from locac_tui.ui.shell import Shell


async def fix(screen: Shell, argument: str) -> None:
    await screen.require_credential()
    await screen.session.fix(argument)


async def diff(screen: Shell, argument: str) -> None:
    changes = screen.session.changes
    with screen.doing("comparing the files"):
        if argument:
            diffs, gaps = await screen.session.diffs_since(argument)
        else:
            diffs = await changes.diffs()
            gaps = await changes.gaps()
    title = (
        f"What changed since {one_line(argument, 40)}" if argument else "What this line of sessions changed"
    )
    await DiffScreen(title, diffs, gaps).ask(screen.app)
