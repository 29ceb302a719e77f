"""`/review BASE`."""

from locac_tui.domain.review import nothing_to_review, warnings_of
from locac_tui.ui.scan.commands import start
from locac_tui.ui.shell import Shell


async def review(screen: Shell, argument: str) -> None:
    session, base = screen.session, argument.split()[0]
    with screen.doing("comparing the files"):
        change = await session.change_since(base)
    if not change.files:
        screen.say(nothing_to_review(change))
        return
    await screen.require_credential()
    if plan := await screen.project.scans.plan_change(change, f"/review {argument}", session):
        await start(screen, plan)
    else:
        await session.review(change, f"/review {argument}")
    for warning in warnings_of(change):
        screen.say(warning, "warning")
