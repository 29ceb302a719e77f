"""What a worker does: an auditor's work through the service. It reports all that it is shown, as JSONL."""

import asyncio
import random
import resource
from contextlib import aclosing, suppress

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.core.errors import LocacError
from locac_tui.core.updates import Delta, Notice, Progress, Recorded, Stored, ToolStarted
from locac_tui.service.project import Project
from locac_tui.sessions.timeline import rollback_points
from locac_tui.transfer.records import event_record, json_line, message_record, session_record
from tests.support.audits import history_of, journal_of, repository_of

ESC, FINISH, FREE_SPACE, LEAVE = b"e", b"f", b"s", b"l"


class Auditor:
    """It goes from one job straight to the next until told to finish, so there is always work to hit."""

    def __init__(self, channel, target, session, seed):
        self._channel, self._target, self._session = channel, target, session
        self._chance = random.Random(seed)
        self._live, self._finishing, self._doing = None, False, ""

    async def work(self):
        self._dismissed = asyncio.Event()
        asyncio.get_running_loop().add_reader(self._channel, self._obey)
        async with aclosing(await Project.open(Locations.find(str(self._target)), Settings())) as project:
            self._project = project
            await self._open(await repository_of(project).get(self._session))
            jobs = [self._run] * 3 + [self._steer, self._compact] + [self._fork, self._roll_back] * 2
            while not self._finishing:
                job = self._fork if self._live.read_only else self._chance.choice(jobs)
                try:
                    await (job if self._live.length else self._run)()
                except LocacError as error:
                    self._tell("notice", text=str(error))
            # It stays alive for the look at its commands, which its death would end anyway.
            self._tell("idle")
            await self._dismissed.wait()
            await self._live.close()

    async def _open(self, session):
        live = await self._project.open_session(session, "auto") if session else None
        self._show(live or self._project.new_session("auto"))

    def _show(self, live):
        self._live = live
        self._live.subscribe(self._hear)
        self._send(session_record(self._live.info))
        for update in self._live.repairs:
            journal_of(self._live).emit(update)

    async def _run(self):
        await self._prompt()
        await self._live.wait()

    async def _steer(self):
        await self._prompt()
        try:
            await asyncio.sleep(self._chance.uniform(0, 0.05))
            await self._prompt()
        finally:
            await self._live.wait()

    async def _prompt(self):
        self._begin("a run")
        text = f"Check handler {self._chance.getrandbits(48):x}."
        await self._live.send(text)
        self._tell("accepted", text=text)

    async def _compact(self):
        self._begin("a compaction")
        await self._live.compact()

    async def _fork(self):
        self._begin("a fork")
        length = self._live.length
        seq = self._chance.randrange(max(length - 12, 0), length)
        switch = await self._project.fork(self._live.info, seq, self._live)
        self._show(switch.session)
        if offer := await switch.find_offer():
            await self._chance.choice([self._live.files.accept, switch.decline])(offer)

    async def _roll_back(self):
        if points := await rollback_points(history_of(self._live)):
            self._begin("a rollback")
            await self._live.files.roll_back(self._chance.choice(points))

    def _obey(self):
        order = b""
        with suppress(ConnectionError):
            order = self._channel.recv(1)
        if order == FREE_SPACE:
            _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
            resource.setrlimit(resource.RLIMIT_FSIZE, (hard, hard))
            self._tell("freed")
        elif order == ESC:
            if self._live.busy:
                self._live.stop()
            self._tell("escaped")
        else:
            self._finishing = True
            if order != FINISH:
                self._dismissed.set()

    def _hear(self, update):
        """A session that is being left may still record its files, so each record names its own."""
        session = update.session
        match update:
            case Stored(entry):
                self._send(message_record(entry) | {"of": session})
                if entry.kind in ("reply", "result"):
                    self._begin("a run")
            case Recorded(event):
                self._send(event_record(event) | {"of": session})
            case Notice(text, _):
                self._tell("notice", text=text)
            case Delta():
                self._begin("a streaming reply")
            case ToolStarted(call) if call.name == "bash":
                self._begin("a command")
            case ToolStarted(call) if call.name in ("write_file", "edit_file", "undo"):
                self._begin("an edit")
            case Progress(text) if text.startswith("compacting"):
                self._begin("a compaction")

    def _begin(self, doing):
        if doing != self._doing:
            self._doing = doing
            self._tell("doing", text=doing)

    def _tell(self, what, **more):
        self._send({"type": what, **more})

    def _send(self, record):
        self._channel.sendall(json_line(record).encode())
