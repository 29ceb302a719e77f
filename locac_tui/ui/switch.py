"""Changing the live session in place, with the question of its files."""

from collections.abc import Awaitable, Callable

from locac_tui.domain.session import SessionInfo
from locac_tui.domain.snapshots import Restored
from locac_tui.domain.text import plural
from locac_tui.service import files as restoring
from locac_tui.service.files import RestoreOffer
from locac_tui.service.session import Session
from locac_tui.ui.main import MainScreen
from locac_tui.ui.render.lines import BLANK, paragraph
from locac_tui.ui.rollback import change_lines
from locac_tui.ui.widgets.questions import confirm


async def may_stop(screen: MainScreen) -> bool:
    """True once the live session is idle. A run is stopped only if the auditor agrees."""
    live = screen.live
    if live.busy:
        text = paragraph("A run is going on. All that it has done is kept, and it can be resumed later.")
        if not await confirm(screen.app, "Stop the run?", text, "stop it", "let it run"):
            return False
        live.stop()
        await live.wait()
    return True


async def switch_to(screen: MainScreen, session: SessionInfo) -> None:
    old = screen.live
    if (session.id == old.session.id and not old.read_only) or not await may_stop(screen):
        return
    offer = await _move(screen, session, lambda new: restoring.offer_on_switch(new, old))
    if offer and not await _takes(screen, old, offer, "Restore this session's files?"):
        screen.live.files_are_own = False
        screen.say("The files stay as they are. The model will be told which ones differ.", "warning")


async def fork_at(screen: MainScreen, seq: int, *, retry_prompt: bool) -> None:
    """With `retry_prompt`, a fork at one of the auditor's prompts branches just before it."""
    old = screen.live
    entry = await old.journal.line.entry(seq) if retry_prompt else None
    text = entry.text if entry and entry.kind == "prompt" else ""
    if not await may_stop(screen):
        return
    branch = await old.project.repository.fork(old.session, seq - 1 if text else seq)
    if text:
        screen.prompt.put(text)
    offer = await _move(screen, branch, lambda new: restoring.offer_on_fork(new, old))
    screen.forked_from = old.session.id
    if offer is None:
        await restoring.tell_of_unprotected(screen.live)
    elif not await _takes(screen, old, offer, "Take the files back to that step too?"):
        await restoring.decline_on_fork(screen.live, offer)


async def take_over(screen: MainScreen) -> None:
    """Reopen a session that could only be read, if the terminal that held it has let go."""
    old, repository = screen.live, screen.live.project.repository
    if old.session.kind == "audit" and not repository.is_held(old.session.id):
        session = await repository.resolve(old.session.id)
        await screen.show(await Session.open(old.project, session, old.permissions.mode))
        await old.close()


def tell_of_problems(screen: MainScreen, restored: Restored) -> None:
    if restored.problems:
        screen.say(restoring.problems_in_words(restored), "warning")


async def _move(
    screen: MainScreen, session: SessionInfo, find_offer: Callable[[Session], Awaitable[RestoreOffer | None]]
) -> RestoreOffer | None:
    old = screen.live
    new = await Session.open(old.project, session, old.permissions.mode)
    try:
        await screen.show(new)
        if offer := await find_offer(new):
            new.files_are_own = False  # until they are restored, or declined on a fork
            await restoring.leave(old)
        return offer
    finally:
        await old.close()


async def _takes(screen: MainScreen, left: Session, offer: RestoreOffer, question: str) -> bool:
    text = [
        *paragraph(f"{plural(len(offer.changes), 'file')} would change, to match {offer.what}:"),
        *change_lines(offer.changes, await restoring.changed_by_others(left, offer.event)),
        BLANK,
        *paragraph(
            "A snapshot of the files as they are now is taken first, so /rollback can bring them back.", "dim"
        ),
    ]
    if not await confirm(screen.app, question, text, "restore them", "leave them as they are"):
        return False
    tell_of_problems(screen, await restoring.accept(screen.live, offer))
    return True
