"""A worker as the soak sees it: a real process, forked so that the SDK is imported only once."""

import asyncio
import json
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress

from locac_tui import cli
from tests.soak.auditor import FINISH, LEAVE, Auditor
from tests.soak.checks import PATIENCE, Violation
from tests.soak.model import FORK


class Worker:
    """Everything that it reports goes into `shown`. With `prompt`, it is `locac resume --json`."""

    def __init__(self, shown, target, session, seed, prompt="", at_start=lambda: None):
        self.records, self.session, self.doing, self.ended = [], session, "a run", False
        self._shown, self._unread = shown, b""
        self._channel, theirs = socket.socketpair()
        self._process = FORK.Process(target=self._main, args=(theirs, target, seed, prompt, at_start))
        self._process.start()
        self.pid = self._process.pid
        theirs.close()

    def _main(self, channel, target, seed, prompt, at_start):
        self._channel.close()
        at_start()
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the soak itself may be under `nohup`
        if not prompt:
            return asyncio.run(Auditor(channel, target, self.session, seed).work())
        os.dup2(channel.fileno(), 1)
        with open(1, "w") as sys.stdout, open(os.devnull, "w") as sys.stderr:
            options = ["--cwd", str(target), "--mode", "auto", "--no-tui", "--json"]
            os._exit(cli.main(["resume", self.session, prompt, *options]))

    def fileno(self):
        return self._channel.fileno()

    def order(self, order):
        with suppress(ConnectionError):
            self._channel.sendall(order)

    def read(self):
        """A line that a kill cut short was never shown."""
        data = b""
        with suppress(ConnectionError):
            data = self._channel.recv(1 << 20)
        self.ended = not data
        *lines, self._unread = (self._unread + data).split(b"\n")
        for record in map(json.loads, lines):
            self.records.append(record)
            if record["type"] == "session":
                self.session = record["id"]
            elif record["type"] == "doing":
                self.doing = record["text"]
            self._shown.add(record.get("of", self.session), record)

    def said(self, kind, words="", start=0):
        return any(each["type"] == kind and words in str(each) for each in self.records[start:])

    def wait(self, condition, what):
        listen([self], lambda: condition() or self.ended, what)
        if not condition():
            raise Violation(f"The worker ended with status {self.status()} before {what}.")

    def finish(self):
        self.order(FINISH)
        self.wait(lambda: self.said("idle"), "it finished its job")

    def dismiss(self):
        self.order(LEAVE)
        if status := self.status():
            raise Violation(f"The worker ended with status {status}.")

    def status(self):
        listen([self], lambda: self.ended, "it ended")
        self._process.join()
        return self._process.exitcode

    def close(self):
        self._process.kill()
        self._process.join()
        self._process.close()
        self._channel.close()


def listen(workers, condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise Violation(
                f"{PATIENCE} s passed before {what}. The workers were in {[w.doing for w in workers]}."
            )
        for worker in select.select([each for each in workers if not each.ended], [], [], 0.2)[0]:
            worker.read()
