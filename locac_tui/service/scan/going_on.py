"""What a front end needs to go on with a scan that was cut short."""

from msgspec.structs import replace

from locac_tui.domain.facts import ScanStart
from locac_tui.domain.log import PromptEntry
from locac_tui.domain.scan import ScanOptions
from locac_tui.service.session import Session, runner_of


def has_unfinished_scan(session: Session) -> bool:
    return session.state.scan is not None and not session.state.scan.finished


async def options_to_go_on(session: Session, usual: ScanOptions) -> ScanOptions:
    """Only a scan with the same focus and passes takes up the workers of the session's unfinished one."""
    if has_unfinished_scan(session) and (
        found := await runner_of(session).journal.history.last_fact(ScanStart)
    ):
        start = found[1]
        return replace(usual, focus=start.focus, passes=start.passes, full=start.full)
    return usual


async def ends_with_unfinished_scan(session: Session) -> bool:
    """Whether nothing has been asked since, so that to go on can only mean the scan."""
    if not has_unfinished_scan(session):
        return False
    asked = await runner_of(session).journal.history.latest(PromptEntry)
    return any(prompt.text.split()[:1] == ["/scan"] for prompt in asked)
