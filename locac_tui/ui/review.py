"""`/review BASE`."""

from locac_tui.git.change_text import nothing_to_review, warnings_of
from locac_tui.ui.scan.commands import propose_change
from locac_tui.ui.shell import Shell


async def review(screen: Shell, argument: str) -> None:
    await review_since(screen, argument.split()[0], f"/review {argument}")


async def review_since(screen: Shell, base: str, prompt: str) -> None:
    session = screen.session
    with screen.doing("comparing the files"):
        change = await session.change_since(base)
    if not change.files:
        screen.say(nothing_to_review(change))
        return
    await screen.require_credential()
    if not (
        plan := await screen.project.scans.plan_change(
            change, prompt, session, verify=screen.verifies_changes
        )
    ):
        await session.review(change, prompt)
    for warning in warnings_of(change):
        screen.say(warning, "warning")
    if plan:
        await propose_change(screen, plan)
