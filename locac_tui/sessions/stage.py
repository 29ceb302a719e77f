"""Which session is on screen, which run behind it, and which one of them may change the files."""

import asyncio
from contextlib import suppress

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.events import RunEnd
from locac_tui.core.facts import Change
from locac_tui.core.text import fence
from locac_tui.core.updates import Changed, Recorded, Stored, Update
from locac_tui.sessions.session import Session

NOT_ON_SCREEN = "it is an attempt that is not on screen"
_NAMED_FILES = 50


class Stage:
    """There is one working tree. A run that is left keeps it until it ends, unless it is one of several attempts."""

    def __init__(self) -> None:
        self.behind: dict[str, Session] = {}  # by id; each is closed when its work ends
        self._front: Session | None = None
        self._closing: dict[str, asyncio.Task[None]] = {}
        self._telling: set[asyncio.Task[None]] = set()

    async def take(self, session: str) -> Session | None:
        """The session, if it is running behind. One that is being closed is waited for, so that it can be opened."""
        await self.closed(session)
        return self.behind.pop(session, None)

    async def closed(self, session: str) -> None:
        if closing := self._closing.get(session):
            await asyncio.shield(closing)

    def shows(self, session: Session) -> bool:
        return session is self._front

    def move(self, left: Session | None, shown: Session) -> None:
        self._front = shown
        if left is not None and left.busy:
            self.send_behind(left)
        self._decide_who_writes()

    def send_behind(self, session: Session) -> None:
        self.behind[session.info.id] = session
        if session.is_attempt:
            session.permissions.barred = NOT_ON_SCREEN

    def hear(self, update: Update) -> None:
        match update:
            case Changed():
                if (session := self.behind.get(update.session)) and not session.busy:
                    self._close(self.behind.pop(update.session))
                self._decide_who_writes()
            case Recorded(RunEnd()):
                for each in filter(None, [self._front, *self.behind.values()]):
                    if each.info.id == update.session:
                        each.is_attempt = False  # its later runs are those of an ordinary branch
            case Stored(entry) if self.behind:
                for change in entry.facts:
                    if isinstance(change, Change):
                        self._tell_others(update.session, change)

    async def aclose(self) -> None:
        await asyncio.gather(*self._closing.values(), *self._telling)

    def _decide_who_writes(self) -> None:
        if (front := self._front) is None:
            return
        writers = (each for each in self.behind.values() if each.permissions.in_force != "read-only")
        if writer := next(writers, None):
            front.permissions.barred = f"session {writer.info.short_id} is running, and has the files"
        elif front.busy and front.permissions.barred and not front.files.on_disk:
            front.permissions.barred = "another fork has changed the files during its run"
        else:
            front.permissions.barred = ""

    def _tell_others(self, writer: str, change: Change) -> None:
        """A model that is reading must not take another branch's edit for the target's code."""
        names = fence("files", "\n".join(change.paths[:_NAMED_FILES]))
        text = f"Another fork of this audit has just changed these files. They now hold its work.\n{names}"
        note = log.note(
            "files", f"Session {writer[:8]} changed the files that this one reads", text, warning=True
        )

        async def tell(session: Session) -> None:
            with suppress(LocacError):  # it has ended meanwhile, and hears of the files before its next run
                await session.files.tell(note)

        for session in filter(None, [self._front, *self.behind.values()]):
            if session.info.id != writer:
                session.files.on_disk = False
                if session.busy:
                    self._telling.add(task := asyncio.create_task(tell(session)))
                    task.add_done_callback(self._telling.discard)

    def _close(self, session: Session) -> None:
        task = self._closing[session.info.id] = asyncio.create_task(session.close())
        task.add_done_callback(lambda _: self._closing.pop(session.info.id, None))
