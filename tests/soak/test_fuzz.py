import re
import sys

import pytest

from tests.soak.fuzz import MAX_BYTES, fuzz
from tests.soak.parsers import Parsers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")


@pytest.mark.parametrize("name", Parsers.NAMES)
def test_mutated_input_is_handled_or_refused(name):
    outcome = fuzz(name, seed=1, seconds=0.5)
    assert outcome.faults == [] and outcome.inputs


class Faulty(Parsers):
    async def raises(self, chance):
        raise KeyError("role")

    async def spins(self, chance):
        re.fullmatch("(a+)+b", "a" * 60)

    async def swells(self, chance):
        bytes(2 * MAX_BYTES)


@pytest.mark.parametrize(
    ("name", "words"), [("raises", "KeyError"), ("spins", "past its time"), ("swells", "MemoryError")]
)
def test_a_faulty_parser_is_reported_with_its_seed_and_input(name, words):
    [fault] = fuzz(name, seed=4, seconds=0, first=7, parsers=Faulty, max_seconds=1).faults
    assert fault.startswith(f"{name}, seed 4, input 7:") and words in fault
