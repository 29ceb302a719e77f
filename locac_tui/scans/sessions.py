"""How a scan gets at the project's sessions, which the auditor may have on screen."""

from collections.abc import Callable, Iterable

from locac_tui.core.choices import Mode
from locac_tui.core.session import SessionInfo
from locac_tui.sessions.session import Session, runner_of
from locac_tui.sessions.stage import Stage


class Sessions:
    def __init__(
        self, make: Callable[[SessionInfo, Mode], Session], opened: Iterable[Session], stage: Stage
    ) -> None:
        self._make = make
        self._opened = opened
        self._stage = stage

    def new(self, info: SessionInfo) -> Session:
        """It is stored with its first entry."""
        return self._make(info, info.profile.mode)

    async def open(self, info: SessionInfo, mode: Mode | None = None) -> Session:
        """The one that this process is writing, if any."""
        await self._stage.closed(info.id)
        for session in self._opened:
            if session.info.id == info.id and session.saved and runner_of(session).journal.writable:
                return session
        await (session := self._make(info, mode or info.profile.mode)).load()
        return session

    async def leave(self, session: Session) -> None:
        """It is closed when its work ends, unless it is on screen by then."""
        if self._stage.shows(session):
            return
        if session.busy:
            self._stage.send_behind(session)
        else:
            await session.close()
