"""The faults. Each returns what it interrupted, or "" if it missed the work and so does not count."""

import os
import re
import resource
import shutil
import signal
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from locac_tui.config.locations import log_folder
from tests.soak.auditor import ESC, FINISH, FREE_SPACE
from tests.soak.checks import PATIENCE, Violation, check_no_commands
from tests.soak.worker import Worker, listen
from tests.support.command import Locac
from tests.support.small_disk import can_mount, fill, move_to_small_disk

ENDLESS, SHORT = 1.0, 0.7  # the chance that a run takes another step
CROWD = 8
_NO_ROOM = re.compile(r"Cannot write to|File too large|No space left|Check that the disk has room")
# A reply that is still streaming has no number in the gutter, and no call is shown before it is stored.
_ON_SCREEN = re.compile(r"^ *\d+ .*?(said\d+z)|((?:call|flaw)\d+z)", re.M)


def _start(ground, prompt="", **more):
    session = ground.session if prompt or ground.chance.random() < 0.9 else ""
    return closing(Worker(ground.shown, ground.target, session, ground.chance.random(), prompt, **more))


def _some_time_into(ground, worker):
    worker.wait(lambda: worker.said("doing") or worker.said("event", "run_start"), "it began")
    # Forks and rollbacks are short, so some faults come early in the first job.
    records = len(worker.records) + ground.chance.randrange(ground.chance.choice([1, 12, 24]))
    worker.wait(lambda: len(worker.records) >= records, "the fault")
    time.sleep(ground.chance.uniform(0, ground.chance.choice([0.01, 0.03, 0.08])))


def _end_gently(ground, worker):
    worker.finish()
    check_no_commands(ground.marker)
    worker.dismiss()


def kill(ground):
    ground.model.plan(SHORT)
    with _start(ground) as worker:
        _some_time_into(ground, worker)
        os.kill(worker.pid, signal.SIGKILL)
        if (status := worker.status()) != -signal.SIGKILL:
            raise Violation(f"The worker ended by itself, with status {status}.")
        return worker.doing


def hang_up(ground):
    ground.model.plan(ENDLESS)
    with _start(ground, "Audit the upload path.") as worker:
        _some_time_into(ground, worker)
        os.kill(worker.pid, signal.SIGHUP)
        status = worker.status()
        if status != -signal.SIGHUP and not worker.said("event", "stopped by SIGHUP"):
            raise Violation(f"After SIGHUP locac ended with status {status}, and recorded no stop.")
        return "a run"


def escape(ground):
    ground.model.plan(SHORT)
    with _start(ground) as worker:
        _some_time_into(ground, worker)
        worker.order(FINISH + ESC)
        worker.wait(lambda: worker.said("escaped"), "it heard Esc")
        _end_gently(ground, worker)
        before = worker.records[: worker.records.index({"type": "escaped"})]
        stopped = worker.said("event", "stopped by the auditor") or worker.said("notice", "Stopped.")
        return [each["text"] for each in before if each["type"] == "doing"][-1] if stopped else ""


def spoil_requests(kind, ground):
    """Sometimes for longer than locac retries, so that the run fails."""
    ground.model.plan(SHORT, kind, ground.chance.randrange(3), ground.chance.choice([1, 1, 2, 3, 8]))
    with _start(ground) as worker:
        worker.wait(lambda: worker.said("notice", "Retrying"), "it retried")
        _end_gently(ground, worker)
    _, spoilt, rejected = ground.model.plan(0)
    if rejected:
        raise Violation(f"The strict server rejected a request: {rejected[0]}")
    return "a request" if spoilt else ""


def limit_file_size(ground):
    """No file of the worker's may grow past a limit. Half of the time, room is made and it works on."""
    ground.model.plan(SHORT)
    with _start(ground) as worker:
        _some_time_into(ground, worker)
        log = os.path.getsize(f"{ground.locations.database}-wal")
        limit = ground.chance.choice(
            [0, ground.chance.randrange(4_000), log + ground.chance.randrange(60_000)]
        )
        _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (limit, hard))

        def lift_limit():
            worker.order(FREE_SPACE)
            worker.wait(lambda: worker.said("freed"), "room was made")

        return _run_out_of_room(ground, worker, lift_limit)


def fill_disk(ground):
    """The worker's store and snapshots are on a tmpfs of its own, which really fills up."""
    ground.model.plan(SHORT)
    folder = ground.locations.project
    with _start(ground, at_start=partial(move_to_small_disk, folder)) as worker:
        _some_time_into(ground, worker)
        with _disk_of(worker, folder) as disk:
            filler = fill(disk, leave=ground.chance.choice([0, ground.chance.randrange(100_000)]))
            doing = _run_out_of_room(ground, worker, filler.unlink)
            filler.unlink(missing_ok=True)
            shutil.rmtree(folder)
            shutil.copytree(disk, folder, symlinks=True)
        return doing


@contextmanager
def _disk_of(worker, folder):
    """The open folder keeps the disk alive after the worker has ended."""
    descriptor = os.open(f"/proc/{worker.pid}/root{folder}", os.O_RDONLY)
    try:
        yield Path(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def _run_out_of_room(ground, worker, make_room):
    def failed_at():
        return next((at for at, each in enumerate(worker.records) if _NO_ROOM.search(str(each))), 0)

    worker.wait(failed_at, "a write failed")
    doing = [each["text"] for each in worker.records[: failed_at()] if each["type"] == "doing"][-1]
    if ground.chance.random() < 0.5:
        make_room()
        start = len(worker.records)
        worker.wait(lambda: worker.said("event", "'finished'", start), "a run finished with room again")
    _end_gently(ground, worker)
    return doing


def _during_a_run(ground, harm):
    """Do the harm, and then let the model end its turn. Returns the worker that has ended, and its exit code."""
    ground.model.plan(ENDLESS)
    with _start(ground, "Audit the upload path.") as worker:
        _some_time_into(ground, worker)
        harm()
        if rejected := ground.model.plan(0)[2]:
            raise Violation(f"The strict server rejected a request: {rejected[0]}")
        return worker, worker.status()


def delete_target(ground):
    """Afterwards the files are put back as they were before the run."""
    aside = shutil.copytree(ground.target, f"{ground.target}.aside", symlinks=True)

    def delete():
        while os.path.exists(ground.target):  # a command may be writing in it
            shutil.rmtree(ground.target, ignore_errors=True)

    worker, status = _during_a_run(ground, delete)
    check_no_commands(ground.marker)
    delete()
    os.rename(aside, ground.target)
    if status == 0 or worker.said("event", "'finished'"):
        raise Violation(f"The target was deleted, yet the run finished or locac ended with status {status}.")
    return "a run"


def delete_store(ground):
    """The copy that locac makes takes the store's place, so the checks show that it holds all that was shown."""
    database = ground.locations.database

    def delete(ends):
        for end in ends:
            with suppress(FileNotFoundError):
                os.unlink(f"{database}{end}")

    every_file = ["", "-wal", "-shm"]
    _, status = _during_a_run(ground, partial(delete, ground.chance.choice([[""], every_file])))
    copies = list(log_folder().glob("rescued-*.db"))
    if status != 1 or len(copies) != 1:
        raise Violation(
            f"The store was deleted, and locac ended with status {status} and the copies {copies}."
        )
    delete(every_file)
    copies[0].rename(database)
    return "a run"


def crowd(ground):
    """Nearly all ask for the same session, and fork it when refused. Once all are at work, one is killed."""
    ground.model.plan(SHORT)
    with ExitStack() as stack:
        workers = [stack.enter_context(_start(ground)) for _ in range(CROWD)]
        listen(
            workers, lambda: all(each.said("message") or each.ended for each in workers), "all had written"
        )
        victim, *others = ground.chance.sample(workers, CROWD)
        os.kill(victim.pid, signal.SIGKILL)
        for worker in others:
            worker.order(FINISH)
        listen(workers, lambda: all(each.said("idle") or each.ended for each in workers), "all had finished")
        if (status := victim.status()) != -signal.SIGKILL:
            raise Violation(f"A worker ended by itself, with status {status}.")
        check_no_commands(ground.marker)
        for worker in others:
            worker.dismiss()
            if worker.said("notice", "database"):
                raise Violation(f"The store failed a worker: {[r for r in worker.records if 'text' in r]}")
        return victim.doing


def in_app(how, ground):
    """The installed program in a pseudo-terminal. What was shown is what was on its screen."""
    ground.model.plan(ENDLESS)
    prompt = f"Audit part {ground.chance.getrandbits(32):x}."
    seen = {prompt}
    with Locac(ground.target).terminal("resume", ground.session, prompt, "--mode", "auto") as terminal:

        def look():
            seen.update(said or called for said, called in _ON_SCREEN.findall(terminal.text))

        terminal.wait_for(prompt, PATIENCE)
        look()
        wanted, deadline = len(seen) + ground.chance.randint(1, 4), time.monotonic() + PATIENCE
        while len(seen) < wanted:
            if time.monotonic() > deadline:
                raise Violation(f"The app showed no work. The screen:\n{terminal.text}")
            look()
            time.sleep(0.03)
        time.sleep(ground.chance.uniform(0, 0.1))
        working = terminal.raw.rpartition(b"\x1b]2;")[2].startswith(b"locac: working")
        if how == "Esc":
            terminal.press("escape")
            terminal.wait_for("Run interrupted: stopped by the auditor", PATIENCE)
            check_no_commands(ground.marker)
            look()
            terminal.press("ctrl+q")
        elif how == "SIGHUP":
            terminal.hang_up()
        else:
            terminal.kill()
        terminal.wait_exit(PATIENCE)
        look()
    for text in seen:
        ground.shown.add(ground.session, {"type": "screen", "text": text})
    return "a run" if working else ""


def skipped_kinds():
    """The kinds that this machine cannot inject, each with the reason."""
    return {} if can_mount() else {"full disk": "mounting a tmpfs is refused"}


# Each kind with its share of a hundred faults.
KINDS = {
    "SIGKILL": (kill, 30),
    "SIGHUP": (hang_up, 10),
    "Esc": (escape, 15),
    "cut stream": (partial(spoil_requests, "cut stream"), 10),
    "429": (partial(spoil_requests, "429"), 7),
    "529": (partial(spoil_requests, "529"), 7),
    "file size limit": (limit_file_size, 8),
    "full disk": (fill_disk, 4),
    "deleted target": (delete_target, 2),
    "deleted store": (delete_store, 2),
    "eight processes": (crowd, 2),
    **{f"{how} in the app": (partial(in_app, how), 1) for how in ("SIGKILL", "SIGHUP", "Esc")},
}
