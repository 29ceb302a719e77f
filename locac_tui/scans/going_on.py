"""What a front end needs to go on with a scan that was cut short, or that left a part undone."""

from msgspec.structs import replace

from locac_tui.core.facts import ScanStart
from locac_tui.core.log import PromptEntry
from locac_tui.git.change_text import Reviewed
from locac_tui.review.due import pieces_left
from locac_tui.review.plan import ScanOptions
from locac_tui.review.source import CHANGE, RETEST, SCOPE
from locac_tui.sessions.session import Session, runner_of


async def has_unfinished_scan(session: Session) -> bool:
    """A gap with no places, such as a file that cannot be read, is nothing to go on with."""
    scan = session.state.scan
    if scan is None:
        return False
    if not scan.finished:
        return True
    runner = runner_of(session)
    return any(gap.places for gap in await pieces_left(runner.resources, runner.journal))


async def options_to_go_on(session: Session, usual: ScanOptions) -> ScanOptions:
    """Only a scan with the same focus and passes takes up the work of the session's unfinished one."""
    scan = session.state.scan
    start = await _latest_start(session)
    if not (scan and start and start.source == SCOPE.name and await has_unfinished_scan(session)):
        return usual
    # Once a full scan has ended, another would pay for every part again.
    return replace(usual, focus=start.focus, passes=start.passes, full=start.full and not scan.finished)


async def ends_with_unfinished_scan(session: Session) -> bool:
    """Whether nothing has been asked since, so that to go on can only mean the scan."""
    if session.state.scan is None or (await _last_asked(session)).split()[:1] != [SCOPE.command]:
        return False
    return await has_unfinished_scan(session)


async def retest_to_go_on(session: Session) -> str | None:
    """The focus of a re-test that is unfinished, if nothing has been asked since."""
    if session.state.scan is None:
        return None
    command, _, focus = (await _last_asked(session)).partition(" ")
    if command == RETEST.command and await has_unfinished_scan(session):
        return focus
    return None


async def review_to_go_on(session: Session) -> tuple[str, str] | None:
    """The base and the prompt of a review that workers left unfinished, if nothing has been asked since."""
    reviewed = Reviewed.of(session.state)
    start = await _latest_start(session)
    if not (reviewed and start and start.source == CHANGE.name):
        return None
    if start.focus.strip() != (await _last_asked(session)).strip():
        return None
    if reviewed.unshown or await has_unfinished_scan(session):
        return reviewed.review.named, start.focus
    return None


async def _latest_start(session: Session) -> ScanStart | None:
    found = session.saved and await runner_of(session).journal.history.last_fact(ScanStart)
    return found[1] if found else None


async def _last_asked(session: Session) -> str:
    return "".join(prompt.text for prompt in await runner_of(session).journal.history.latest(PromptEntry))
