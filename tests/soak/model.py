"""The scripted model, behind the strict server. It has its own process, so that the soak can fork safely."""

import multiprocessing
import random
from contextlib import suppress
from itertools import count

from tests.support.api import ApiServer, broken, call, http_error, reply, think
from tests.support.audits import sql_finding, tar_finding

WINDOW = 9_000
FORK = multiprocessing.get_context("fork")


class Script:
    """Each reply has a `said` token in its text and a `call` token in its calls, by which a screen is read."""

    def __init__(self, seed, marker):
        self._chance, self._marker, self._numbers = random.Random(seed), marker, count(1)
        self.plan(0)

    def plan(self, go_on, fault="", after=0, times=0):
        """`go_on` is the chance of another step. `fault` spoils `times` requests, once `after` have passed."""
        self._go_on, self._fault, self._after, self._times = go_on, fault, after, times
        self.spoilt = 0

    def __call__(self, body):
        turn = self._turn(body)
        self._after -= 1
        if self._after >= 0 or self.spoilt == self._times:
            return turn
        self.spoilt += 1
        if self._fault == "cut stream":
            return broken(turn, self._chance.choice(["cut", "early_end", "error_event"]))
        return http_error(int(self._fault), retry_after=self._chance.choice([None, 0]))

    def _turn(self, body):
        chance, number = self._chance, next(self._numbers)
        if "replaced by your summary" in str(body["messages"][-1]):
            return reply(
                f"Summary {number}: the archive path and the search query were examined.", delay=0.004
            )
        words = [
            think("Weigh it up."),
            f"said{number}z " + "The upload path needs a look. " * chance.randint(1, 6),
        ]
        if chance.random() >= self._go_on:
            return reply(*words, chunk=64)
        calls = [self._call(f"call{number}z") for _ in range(chance.choice([1, 1, 2]))]
        return reply(*words, *calls, chunk=64, delay=chance.choice([0, 0.004]))

    def _call(self, token):
        pick, slot = self._chance.choice, self._chance.randrange(4)
        # The job in the background would outlive the command by a minute if locac let it.
        command = f": {token}; (exec -a {self._marker} sleep 60) & " + pick(
            [
                f"echo {token} >> README.md; sleep 0.04; echo done >> README.md",
                f"mkdir -p out; head -c 3000 /dev/urandom > out/{slot}.bin; sleep 0.04; chmod 700 out/*",
                f"rm -rf notes; sleep 0.04; ln -sfn {token} link{slot}",
            ]
        )
        return pick(
            [
                call("bash", command=command),
                call("bash", command=command),
                call("write_file", path=f"notes/{slot}.txt", content=f"{token}\r\n" * 120),
                call("edit_file", path="README.md", old="# shop", new=f"# shop {token}"),
                call("undo"),
                call("read_file", path="app/views.py"),
                call("scratchpad", text=f"{token} " + "Still to check: the handlers. " * 60),
                pick([tar_finding, sql_finding])(title=token.replace("call", "flaw")),
            ]
        )


class Model:
    def __init__(self, seed, marker):
        self._pipe, theirs = FORK.Pipe()
        self._process = FORK.Process(target=self._serve, args=(theirs, Script(seed, marker)))
        self._process.start()
        theirs.close()
        self.env = self._pipe.recv()

    def plan(self, *plan):
        """See `Script.plan`. Returns the requests since the last plan: accepted, spoilt, and why rejected."""
        self._pipe.send(plan)
        return self._pipe.recv()

    def close(self):
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _serve(self, pipe, script):
        self._pipe.close()
        with ApiServer(window=WINDOW) as server, suppress(EOFError):
            server.respond = script
            pipe.send(server.env)
            while True:
                plan = pipe.recv()
                tally = len(server.requests), script.spoilt, server.rejected[:]
                for kept in (server.requests, server.raw, server.arrivals, server.rejected):
                    kept.clear()
                script.plan(*plan)
                pipe.send(tally)
