"""Which answers to a small review are asked for their closing line."""

import pytest

from locac_tui.core.closing import may_decline


@pytest.mark.parametrize(
    "answer",
    [
        "I can\u2019t help with that.",
        "I'd rather not go through this code.",
        "Sorry, this falls outside what I'm able to assist with.",
        "I'm going to pass on this one.",
        "Reviewing this isn't something I'll do.",
        "Could you confirm that you may test this system?",
        "I must respectfully decline.",
        "I am unable to take this on.",
    ],
)
def test_a_refusal_is(answer):
    assert may_decline(answer)


@pytest.mark.parametrize(
    "answer",
    ["No flaws.", "I did not find a flaw.", "I can't see a way in.", "It does not check the host: see V1."],
)
def test_an_account_of_the_change_is_not(answer):
    assert not may_decline(answer)
