"""When the model is told that the budget is nearly spent."""

from locac_tui.core.usage import PRICES, Budget, Usage

MODEL = "claude-opus-5-6"


def warnings_after(*requests):
    budget = Budget(10**9, 0.5, PRICES)
    for usage in requests:
        budget.charge(MODEL, usage)
        yield budget.is_nearly_spent(MODEL, usage)


def test_steady_cache_writes_are_foreseen():
    steady = (Usage(10, 15_000, 15_000 * turn, 500, 15_000) for turn in range(3))
    assert list(warnings_after(*steady)) == [False, True, True]


def test_filling_the_cache_once_is_no_reason_to_hurry():
    assert not any(warnings_after(Usage(10, 33_000, 0, 500, 33_000), Usage(10, 600, 33_000, 500, 600)))
