"""What a worker does: an auditor's work through the service. It reports all that it is shown, as JSONL."""

import asyncio
import random
import resource
from contextlib import aclosing, suppress
from functools import partial

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.domain.errors import LocacError
from locac_tui.domain.updates import Delta, Notice, Progress, Recorded, Stored, ToolStarted
from locac_tui.jsonl.records import event_record, line_of, message_record, session_record
from locac_tui.service import files as restoring
from locac_tui.service import steering
from locac_tui.service.project import Project
from locac_tui.service.session import Session
from locac_tui.service.timeline import rollback_points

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
            await self._open(await project.repository.get(self._session))
            jobs = [self._run] * 3 + [self._steer, self._compact] + [self._fork, self._roll_back] * 2
            while not self._finishing:
                job = self._fork if self._live.read_only else self._chance.choice(jobs)
                try:
                    await (job if self._live.journal.line.length else self._run)()
                except LocacError as error:
                    self._tell("notice", text=str(error))
            # It stays alive for the look at its commands, which its death would end anyway.
            self._tell("idle")
            await self._dismissed.wait()
            await self._live.close()

    async def _open(self, session):
        live = await Session.open(self._project, session, "auto") if session else None
        left, self._live = self._live, live or Session.new(self._project, "auto")
        self._live.journal.listener = partial(self._hear, self._live.session.id)
        self._send(session_record(self._live.session))
        for update in self._live.journal.repairs:
            self._live.journal.emit(update)
        return left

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
        await steering.compact(self._live)

    async def _fork(self):
        self._begin("a fork")
        length = self._live.journal.line.length
        seq = self._chance.randrange(max(length - 12, 0), length)
        left = await self._open(await self._project.repository.fork(self._live.session, seq))
        try:
            if offer := await restoring.offer_on_fork(self._live, left):
                await self._chance.choice([restoring.accept, restoring.decline_on_fork])(self._live, offer)
        finally:
            await left.close()

    async def _roll_back(self):
        if points := await rollback_points(self._live.journal.line):
            self._begin("a rollback")
            await restoring.roll_back(self._live, self._chance.choice(points))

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

    def _hear(self, session, update):
        """A session that is being left may still record its files, so each record names its own."""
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
        self._channel.sendall(line_of(record).encode())
