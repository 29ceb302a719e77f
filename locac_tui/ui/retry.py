"""Doing a step again in a new branch, or in several side by side."""

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.steps import MAX_ATTEMPTS, REPEATABLE, StepRow
from locac_tui.core.text import listing, one_line, plural
from locac_tui.sessions.files import RestoreOffer
from locac_tui.sessions.view import ForkPreview
from locac_tui.ui.confirmation import yes_or_no
from locac_tui.ui.prompt import as_prompt
from locac_tui.ui.render.lines import WARNING, paragraph
from locac_tui.ui.rollback import tell_of_problems
from locac_tui.ui.shell import Pending, Shell
from locac_tui.ui.switch import offer_lines, tell_of_head_move


class Retry(Struct, frozen=True):
    boundary: int
    step: StepRow | None = None  # the step that is done again; None if the branch only goes on
    attempts: int = 1
    model: str = ""
    effort: str | None = None

    @classmethod
    def of(cls, step: StepRow, how: "Retry") -> "Retry":
        return replace(how, boundary=step.first - 1, step=step if step.kind in REPEATABLE else None)


def plain_retry(screen: Shell, boundary: int) -> Retry:
    return Retry(boundary, model=screen.session.info.model, effort=screen.session.effort)


async def retry_step(screen: Shell, seq: int, attempts: int = 1) -> bool:
    """Branch just before the step that holds this entry. No preview was seen, so it says what is left behind."""
    old = screen.session
    step = await screen.session.step_at(seq)
    left = _left_behind(await old.fork_preview(step.first - 1))
    if not await branch(screen, Retry.of(step, replace(plain_retry(screen, 0), attempts=attempts))):
        return False
    if left:
        screen.say(f"Left behind in session {old.info.short_id}: {left}", "warning")
    return True


def _left_behind(cut: ForkPreview) -> str:
    parts = [one_line(note.gist, 100).rstrip(".") for note in cut.auditors]
    if cut.findings:
        parts.insert(0, listing([f"{each.name} {each.severity}" for each in cut.findings], 8))
    if cut.verdicts:
        parts.append(f"{plural(cut.verdicts, 'verdict')} of the model")
    return f"{listing(parts, 12, '; ')}." if parts else ""


async def branch(screen: Shell, retry: Retry) -> bool:
    """Fork, and wait for Enter or a hint. Nothing is created until the last question is answered."""
    old = screen.session
    project = screen.project
    step = retry.step
    restores: bool | None = False
    if offer := await old.files.offer_before_fork(retry.boundary):
        if (restores := await _ask_about_files(screen, offer, is_retry=step is not None)) is None:
            return False
        if restores:
            await project.stop_all()
    draft = (
        [entry.text for entry in await old.page(step.first, step.first + 1) if entry.kind == "prompt"]
        if step
        else []
    )
    switch = await project.fork(old.info, retry.boundary, old)
    fork = switch.session
    fork.effort = retry.effort
    await fork.set_model(retry.model)
    await screen.show(fork)
    screen.forked_from = old.info.id
    for text in draft:
        screen.prompt.put(as_prompt(text))
    if offer := await switch.find_offer():
        if restores:
            tell_of_problems(screen, await fork.files.accept(offer))
        else:
            await switch.decline(offer)
    tell_of_head_move(screen)
    screen.tell_of_running()
    if draft or not fork.length or (step is None and await fork.ends_with_answer()):
        screen.pending = Pending(retry.attempts, "")
        if retry.attempts > 1:
            screen.say(f"Your next prompt is sent, in {retry.attempts} attempts side by side.", "hint")
    else:
        screen.pending = Pending.at(step.number if step else "", retry.attempts)
    return True


def _attempts_in(argument: str) -> int:
    if argument not in map(str, range(1, MAX_ATTEMPTS + 1)):
        raise LocacError(
            f"Give the number of attempts, from 1 to {MAX_ATTEMPTS}. To choose the step, use /fork."
        )
    return int(argument)


async def retry(screen: Shell, argument: str) -> None:
    session = screen.session
    attempts = _attempts_in(argument or "1")
    if not session.length:
        raise LocacError("There is nothing to retry yet. Send a prompt first.")
    if session.busy:
        raise LocacError("A run is going on. Stop it with Esc, or pick an earlier step with /fork.")
    if session.last_run and session.last_run.status == "refused":
        raise LocacError("The model declined this request, and locac does not retry one that was refused.")
    await screen.require_credential()
    if session.is_unfinished and not session.read_only and (attempts == 1 or screen.pending):
        screen.pending = Pending(max(attempts, screen.pending.attempts if screen.pending else 1), "")
    elif session.is_unfinished:
        if not await branch(screen, replace(plain_retry(screen, session.length - 1), attempts=attempts)):
            return
    elif not await retry_step(screen, await session.step_to_retry(), attempts):
        return
    await screen.start("")


async def _ask_about_files(screen: Shell, offer: RestoreOffer, *, is_retry: bool) -> bool | None:
    """A retry takes the agent's edits back by default, unless that would stop a run or undo someone else's work."""
    text = offer_lines(offer)
    if running := screen.project.running:
        text += paragraph(f"To restore them, locac first stops {plural(len(running), 'run')}.", WARNING)
    question = "Take the files back to that step too?"
    is_agents_own = not any(change.path in offer.by_others for change in offer.changes)
    return await yes_or_no(
        screen.app,
        question,
        text,
        "restore them",
        "leave them as they are",
        "Esc cancels the fork",
        default=is_retry and is_agents_own and not running,
    )
