"""Puts another session or a new fork on screen, and asks about its files."""

from locac_tui.domain.session import SessionInfo
from locac_tui.domain.text import plural
from locac_tui.service.project import Switch
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.render.lines import BLANK, paragraph
from locac_tui.ui.rollback import change_lines, tell_of_problems
from locac_tui.ui.shell import Shell


async def switch_to(screen: Shell, info: SessionInfo) -> None:
    old = screen.session
    if (info.id != old.info.id or old.read_only) and await screen.may_stop():
        await _arrive(screen, await screen.project.switch(info, old), "Restore this session's files?")


async def fork_at(screen: Shell, seq: int, *, retry_prompt: bool) -> None:
    """With `retry_prompt`, a fork at one of the auditor's prompts branches just before it."""
    old = screen.session
    prompts = [
        entry.text for entry in await old.page(seq, seq + 1) if retry_prompt and entry.kind == "prompt"
    ]
    if await screen.may_stop():
        switch = await screen.project.fork(old.info, seq - len(prompts), old)
        for text in prompts:
            screen.prompt.put(text)
        await _arrive(screen, switch, "Take the files back to that step too?")
        screen.forked_from = old.info.id


async def take_over(screen: Shell) -> None:
    """Reopen a read-only session for writing, if the other process has released it."""
    old = screen.session
    if old.info.profile.listed and not old.held:
        await screen.show(await screen.project.open_session(old.info, old.permissions.mode))
        await old.close()


async def _arrive(screen: Shell, switch: Switch, question: str) -> None:
    await screen.show(switch.session)
    if (offer := await switch.find_offer()) is None:
        return
    text = [
        *paragraph(f"{plural(len(offer.changes), 'file')} would change, to match {offer.what}:"),
        *change_lines(offer.changes, offer.by_others),
        BLANK,
        *paragraph(
            "A snapshot of the files as they are now is taken first, so /rollback can bring them back.", "dim"
        ),
    ]
    if await confirm(screen.app, question, text, "restore them", "leave them as they are"):
        tell_of_problems(screen, await switch.session.files.accept(offer))
        return
    await switch.decline(offer)
    if not switch.is_fork:
        screen.say("The files stay as they are. The model will be told which ones differ.", "warning")
