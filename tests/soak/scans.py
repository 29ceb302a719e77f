"""`python -m tests.soak.scans`: scans that are killed at random, and run again until they end."""

import argparse
import json
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from contextlib import closing, suppress

from locac_tui import cli
from locac_tui.config.locations import Locations
from tests.soak import checks
from tests.soak.checks import PATIENCE, Violation
from tests.soak.model import FORK
from tests.support.api import ApiServer, call, reply
from tests.support.audits import SAMPLE, sql_finding, tar_finding, write_files
from tests.support.isolation import isolated
from tests.support.scans import SMALL, filler, given, scripted

_SIGNALS = (*[signal.SIGKILL] * 4, signal.SIGINT, signal.SIGHUP)
_FLAWS = {"unpack.py": tar_finding(), "app/views.py": sql_finding()}
_FINISHED = "SELECT s.id, f.data FROM facts f JOIN sessions s ON s.key = f.session WHERE f.kind = 'covered'"
_FOUND = "SELECT DISTINCT json_extract(data, '$.citation.path') FROM facts WHERE kind = 'finding'"
_SPENT = "SELECT id, input + cache_write + cache_read + output FROM spend JOIN sessions ON key = session"


def files_of(parts):
    """The first of them is too large for one part."""
    return SAMPLE | {f"m{at}/code.py": filler(f"m{at}", 130 if at else 260) for at in range(parts)}


def _calls_answered(body):
    blocks = (block for message in body["messages"] for block in message["content"])
    return sum(block["type"] == "tool_result" and not block.get("is_error") for block in blocks)


class Server:
    """The strict server, in a process of its own, so that the soak can fork safely."""

    def __init__(self, files):
        self.asked = FORK.Value("i")
        self._pipe, theirs = FORK.Pipe()
        self._process = FORK.Process(target=self._serve, args=(theirs, files))
        self._process.start()
        theirs.close()
        self.env = self._pipe.recv()

    def take(self):
        """The lines that each request since the last call was about."""
        self._pipe.send(None)
        requests, rejected = self._pipe.recv()
        if rejected:
            raise Violation(f"The strict server rejected a request: {rejected[0]}")
        return requests

    def close(self):
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _serve(self, pipe, files):
        self._pipe.close()
        look = reply("Who calls it?", call("read_file", path="README.md"), delay=0.002)
        answer = scripted({path: [look] for path in files})

        def respond(body):
            with self.asked.get_lock():
                self.asked.value += 1
            # A call that a kill cut short has failed, and is made again, as a model is told to do.
            due = [_FLAWS[path] for path, _, _ in given(body) if path in _FLAWS][_calls_answered(body) :]
            return reply(due[0]) if due else answer(body)

        with ApiServer() as server, suppress(EOFError):
            server.respond = respond
            pipe.send(server.env)
            while pipe.recv() is None:
                count = len(server.requests)
                pipe.send(([given(body) for body in server.requests[:count]], server.rejected[:]))
                del server.requests[:count], server.raw[:count]


class Trial:
    """One target, scanned by the same command until that command has nothing left to do."""

    def __init__(self, target, files, server, chance):
        self.target, self.files, self.server, self.chance = write_files(target, files), files, server, chance
        self.locations, self.passes = Locations.find(str(target)), chance.choice([1, 1, 2])
        self.arguments = ["--scan", "--no-tui", "--cwd", str(target), "--context-window", str(SMALL)]
        self.arguments += ["--passes", str(self.passes), "--jobs", str(chance.choice([1, 3, 8]))]
        self.reviews, self.paid, self.standing = Counter(), {}, []

    def run(self, kills, tally):
        for _ in range(kills):
            number = self.chance.choice(_SIGNALS)
            if self._live(number) == 0:
                break
            tally[number.name] += 1
            tally["with finished parts to lose"] += bool(self.paid)
        if status := self._live():
            raise Violation(f"The scan that was left alone ended with status {status}.")
        self.check_end()
        asked = self.server.asked.value
        if self._live() or self.server.asked.value != asked:
            raise Violation("A scan of what had not changed sent a request, or failed.")
        tally["workers"] += len(self.paid)

    def check_end(self):
        lines = ((path, at) for path, text in self.files.items() for at in range(1, text.count("\n") + 1))
        if wrong := [line for line in lines if self.reviews[line] != self.passes]:
            raise Violation(f"{wrong[0]} had {self.reviews[wrong[0]]} reviews, and not {self.passes}.")
        if self.standing != sorted(_FLAWS):
            raise Violation(f"The scan ends with findings in {self.standing}.")

    def check_life(self, requests):
        """`reviews` and `paid` are still as the process found them."""
        for spans in requests:
            for path, first, _ in spans:
                if self.reviews[path, first] >= self.passes:
                    raise Violation(f"{path}:{first} was finished, and was sent again.")
        if not self.locations.database.exists():
            return
        with checks.copy_of(self.locations.database) as store:
            checks.check_integrity(store)
            finished, spent = store.execute(_FINISHED).fetchall(), dict(store.execute(_SPENT))
            self.standing = sorted(path for (path,) in store.execute(_FOUND))
        paid = {worker: spent.get(worker) for worker, _ in finished}
        if changed := self.paid.items() - paid.items():
            raise Violation(f"A finished worker was lost, or paid for again: {changed}.")
        spans = (span for _, data in finished for span in json.loads(data)["spans"])
        self.reviews = Counter(
            (path, at) for path, _, first, last, _ in spans for at in range(first, last + 1)
        )
        self.paid = paid

    def _live(self, number=None):
        """Run the command. The signal comes a moment after one of its first requests."""
        due = self.server.asked.value + self.chance.randint(1, 6 * self.passes)
        process, deadline = FORK.Process(target=self._command), time.monotonic() + PATIENCE
        process.start()
        try:
            while (
                number
                and process.is_alive()
                and self.server.asked.value < due
                and time.monotonic() < deadline
            ):
                time.sleep(0.001)
            if number:
                process.join(self.chance.uniform(0, 0.06))
                if process.is_alive():
                    os.kill(process.pid, number)
            process.join(PATIENCE)
            if (status := process.exitcode) not in (0, 130, -(number or 0)):
                raise Violation(f"The scan ended with status {status}: {self._log.read_text()[-600:]}")
        finally:
            process.kill()
            process.join()
        self.check_life(self.server.take())
        return status

    @property
    def _log(self):
        return self.target.with_suffix(".log")

    def _command(self):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the soak itself may be under `nohup`
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with self._log.open("w", buffering=1) as log:
            sys.stdout = sys.stderr = log
            os._exit(cli.main(self.arguments))


def soak(scans, seed, parts=6, kills=6):
    """Returns the tally, or raises `Violation`."""
    import anthropic  # noqa: F401  (once, and not in each process that is forked)

    tally, files = Counter(), files_of(parts)
    with isolated() as folder, closing(Server(files)) as server:
        (folder / "empty").mkdir()
        os.environ.update(server.env, SSL_CERT_DIR=str(folder / "empty"))
        for number in range(1, scans + 1):
            trial = Trial(folder / f"shop{number}", files, server, random.Random(f"{seed} {number}"))
            try:
                trial.run(kills, tally)
            except Violation as violation:
                raise Violation(f"Violation with seed {seed} in scan {number}: {violation}") from None
            shutil.rmtree(trial.target)
            shutil.rmtree(trial.locations.project)
    return tally


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.soak.scans", description=__doc__.partition(": ")[2]
    )
    parser.add_argument("--scans", type=int, default=20, help="how many targets are scanned (default: 20)")
    parser.add_argument("--seed", type=int, default=1, help="it fixes the choices, but not the timing")
    options, began = parser.parse_args(), time.monotonic()
    if options.scans < 1:
        parser.error("--scans must be at least 1")
    try:
        tally = soak(options.scans, options.seed)
    except Violation as violation:
        print(violation)
        return 1
    print(", ".join(f"{what}: {count}" for what, count in sorted(tally.items())))
    print(f"Seed {options.seed}, {options.scans} scans, {time.monotonic() - began:.0f} s, no violation")
    return 0


if __name__ == "__main__":
    sys.exit(main())
