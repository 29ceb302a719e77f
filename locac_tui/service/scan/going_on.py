"""What a front end needs to go on with a scan that was cut short, or that left a part undone."""

from msgspec.structs import replace

from locac_tui.domain.facts import ScanStart
from locac_tui.domain.log import PromptEntry
from locac_tui.domain.review import Reviewed
from locac_tui.domain.scan import ScanOptions
from locac_tui.service.session import Session, runner_of


def has_unfinished_scan(session: Session) -> bool:
    """A gap with no places, such as a file that cannot be read, is nothing to go on with."""
    scan = session.state.scan
    return scan is not None and (not scan.finished or any(gap.places for gap in scan.gaps))


async def options_to_go_on(session: Session, usual: ScanOptions) -> ScanOptions:
    """Only a scan with the same focus and passes takes up the work of the session's unfinished one."""
    scan, start = session.state.scan, await _latest_start(session)
    if not (scan and start and has_unfinished_scan(session)) or start.of_change:
        return usual
    # Once a full scan has ended, another would pay for every part again.
    return replace(usual, focus=start.focus, passes=start.passes, full=start.full and not scan.finished)


async def ends_with_unfinished_scan(session: Session) -> bool:
    """Whether nothing has been asked since, so that to go on can only mean the scan."""
    return has_unfinished_scan(session) and (await _last_asked(session)).split()[:1] == ["/scan"]


async def review_to_go_on(session: Session) -> tuple[str, str] | None:
    """The base and the prompt of a review that workers left unfinished, if nothing has been asked since."""
    reviewed = Reviewed.of(session.state)
    if not (reviewed and (reviewed.unshown or has_unfinished_scan(session))):
        return None
    start = await _latest_start(session)
    if start and start.of_change and start.focus.strip() == (await _last_asked(session)).strip():
        return reviewed.review.named, start.focus
    return None


async def _latest_start(session: Session) -> ScanStart | None:
    found = session.saved and await runner_of(session).journal.history.last_fact(ScanStart)
    return found[1] if found else None


async def _last_asked(session: Session) -> str:
    return "".join(prompt.text for prompt in await runner_of(session).journal.history.latest(PromptEntry))
