"""A series of faults, each followed by every check."""

import asyncio
import os
import random
import secrets
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

from locac_tui.sandbox.runner import Sandbox
from tests.soak.checks import Violation
from tests.soak.faults import KINDS, skipped_kinds
from tests.soak.ground import Ground
from tests.soak.model import Model
from tests.support.isolation import isolated

FAULTS_PER_STORE = 25
TRIES = 20  # to make one fault land


@dataclass
class Tally:
    landed: Counter = field(default_factory=Counter)
    missed: Counter = field(default_factory=Counter)
    during: Counter = field(default_factory=Counter)
    contents: Counter = field(default_factory=Counter)
    violations: list = field(default_factory=list)


def schedule(faults, seed):
    """The kinds in their shares, in a seeded order. The first few are one of each."""
    chance = random.Random(seed)
    kinds = chance.sample(list(KINDS), len(KINDS))
    spare = 1
    while len(kinds) < faults:
        deck = [kind for kind, (_, share) in KINDS.items() for _ in range(share - spare)]
        kinds, spare = kinds + chance.sample(deck, len(deck)), 0
    return kinds[:faults]


@contextmanager
def grounds(seed):
    """Yields a function that makes a new target and store."""
    marker = f"soak-{secrets.token_hex(8)}"
    with (
        isolated() as folder,
        closing(Model(seed, marker)) as model,
        patch("locac_tui.agent.requests.FIRST_DELAY", 0.001),
    ):
        (folder / "empty").mkdir()
        # Loopback needs no certificates, and loading the system's would be a third of each worker's cost.
        os.environ.update(model.env, SSL_CERT_DIR=str(folder / "empty"))
        if problem := asyncio.run(Sandbox(folder / "empty", private=[], toolchains=[]).unavailable()):
            raise Violation(f"The soak needs the sandbox. {problem}")
        yield lambda name: Ground(folder / name, model, marker, random.Random(f"{seed} {name}"))


def run_lane(steps, seed, go_on=lambda: True):
    """`steps` are numbered kinds. It stops at the first violation, or when `go_on`, asked after each fault, says no."""
    tally, where = Tally(), "the start"
    try:
        with grounds(f"{seed} {steps[0][0]}") as new_ground:
            for first in range(0, len(steps), FAULTS_PER_STORE):
                ground = new_ground(f"shop{first}")
                for step, kind in steps[first : first + FAULTS_PER_STORE]:
                    where = f"step {step} ({kind})"
                    if kind not in skipped_kinds():
                        _land(kind, ground, tally)
                    if stopped := not go_on():
                        break
                tally.contents.update(ground.contents())
                ground.remove()
                if stopped:
                    break
    except (Violation, AssertionError) as violation:  # the second is how a terminal gives up waiting
        tally.violations.append(f"Violation with seed {seed} at {where}: {violation}")
    return tally


def _land(kind, ground, tally):
    for _ in range(TRIES):
        ground.prepare()
        during = KINDS[kind][0](ground)
        ground.check()
        if during:
            tally.landed[kind] += 1
            tally.during[during] += 1
            return
        tally.missed[kind] += 1
    raise Violation(f"The fault had no effect in {TRIES} tries.")
