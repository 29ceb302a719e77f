"""Puts another session on screen, and asks about its files. A run that is left goes on."""

from locac_tui.core.session import SessionInfo
from locac_tui.core.text import plural
from locac_tui.sessions.files import RestoreOffer
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.render.lines import BLANK, Line, paragraph
from locac_tui.ui.rollback import change_lines, tell_of_problems
from locac_tui.ui.shell import Shell


async def switch_to(screen: Shell, info: SessionInfo) -> None:
    """Switching to the session on screen offers its files again, if another's are on disk."""
    old = screen.session
    if info.id == old.info.id and not old.read_only:
        offer = None if old.files.on_disk or old.busy else await old.files.offer_of_session(None)
    else:
        switch = await screen.project.switch(info, old)
        await screen.show(switch.session)
        offer = await switch.find_offer()
        screen.tell_of_running()
        await screen.take_up_retry()
    tell_of_head_move(screen)
    if offer is None:
        return
    if screen.project.running:
        screen.say(
            f"{plural(len(offer.changes), 'file differs', 'files differ')} from this session's, and cannot be "
            f"restored during a run. Afterwards, /resume {info.short_id} offers them.",
            "warning",
        )
    elif await confirm(
        screen.app,
        "Restore this session's files?",
        offer_lines(offer),
        "restore them",
        "leave them as they are",
    ):
        tell_of_problems(screen, await screen.session.files.accept(offer))
    else:
        screen.say("The files stay as they are. The model will be told which ones differ.", "warning")


def tell_of_head_move(screen: Shell) -> None:
    """It is said once for each new commit, however many older sessions are visited."""
    move = screen.session.files.head_move
    if move and move.new != screen.told_of_head:
        screen.told_of_head = move.new
        screen.say(f"{move.in_words}. Its files stay, and only the agent's own changes are offered back.")


async def take_over(screen: Shell) -> None:
    """Reopen a read-only session for writing, if the other process has released it."""
    old = screen.session
    if old.info.profile.listed and not old.held:
        await screen.show((await screen.project.switch(old.info, old)).session)
        await old.close()


def offer_lines(offer: RestoreOffer) -> list[Line]:
    what = offer.what if offer.only is None else f"{offer.what}. What came with the new HEAD stays"
    return [
        *paragraph(f"{plural(len(offer.changes), 'file')} would change, to match {what}:"),
        *change_lines(offer.changes, offer.by_others),
        BLANK,
        *paragraph(
            "A snapshot of the files as they are now is taken first, so /rollback can bring them back.", "dim"
        ),
    ]
