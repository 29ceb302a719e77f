"""`/fix` and `/diff`."""

from locac_tui.ui.diffs import DiffScreen
from locac_tui.ui.shell import Shell


async def fix(screen: Shell, argument: str) -> None:
    await screen.require_credential()
    await screen.session.fix(argument)


async def diff(screen: Shell, argument: str) -> None:
    changes = screen.session.changes
    with screen.doing("comparing the files"):
        diffs, gaps = await changes.diffs(), await changes.gaps()
    await DiffScreen("What this line of sessions changed", diffs, gaps).ask(screen.app)
