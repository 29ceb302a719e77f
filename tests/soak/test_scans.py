import pytest

from tests.soak.checks import Violation
from tests.soak.scans import soak


def test_a_scan_that_is_killed_ends_whole_and_pays_for_no_part_twice():
    tally = soak(1, seed=1, parts=3, kills=3)
    assert tally["SIGKILL"] and tally["with finished parts to lose"]


def test_a_scan_that_forgets_its_finished_parts_is_found(monkeypatch):
    async def nothing(*_):
        return []

    monkeypatch.setattr("locac_tui.store.scans.finished_under", nothing)
    with pytest.raises(Violation, match="was finished, and was sent again"):
        soak(1, seed=1, parts=0, kills=0)
