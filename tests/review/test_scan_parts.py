"""How source is divided into parts, and what that is estimated to cost."""

import random
from collections import Counter
from itertools import accumulate

from locac_tui.core.facts import Part, Span
from locac_tui.core.usage import PRICES, Budget, Usage
from locac_tui.coverage.contents import Content
from locac_tui.review.estimate import Spending, estimate_of
from locac_tui.review.parts import Piece, cuts, pack, reviews_lacking
from locac_tui.review.risk import riskiest_first


def whole(path, size=10):
    return Piece(Span(path, "v", 1, size, True), size)


def test_each_piece_is_in_one_part_and_a_folder_that_fits_is_not_divided():
    chance = random.Random(17)
    for _ in range(100):
        names = {"/".join(chance.choices("abc", k=chance.randint(1, 4))) + ".py" for _ in range(40)}
        pieces = [whole(name, chance.randint(1, 100)) for name in names]
        parts = pack(pieces, 200, 1)
        assert sorted(span.path for part in parts for span in part.spans) == sorted(names)
        assert all(part.lines <= 200 for part in parts)
        for folder in ("a/", "b/c/", "c/a/b/"):
            if sum(piece.size for piece in pieces if piece.span.path.startswith(folder)) <= 200:
                assert sum(any(span.path.startswith(folder) for span in part.spans) for part in parts) <= 1


def test_cuts_hold_each_line_once_and_prefer_the_outermost_definition():
    chance = random.Random(17)
    for _ in range(100):
        ends = list(accumulate((chance.choice([1, 5, 40, 150]) for _ in range(60)), initial=0))
        ranges = list(
            cuts(ends, 3, 58, 100, {chance.randint(1, 60): chance.randint(0, 2) for _ in range(15)})
        )
        assert [line for first, last in ranges for line in range(first, last + 1)] == list(range(3, 59))
        assert all(first == last or ends[last] - ends[first - 1] <= 100 for first, last in ranges)
    assert next(cuts(range(31), 1, 30, 20, {2: 0, 12: 0, 19: 1})) == (1, 11)


def test_the_passes_that_each_line_lacks():
    chance = random.Random(17)
    for _ in range(200):
        ends = [sorted(chance.choices(range(1, 13), k=2)) for _ in range(chance.randint(0, 5))]
        lacking = reviews_lacking([Span("a", "v", first, last, False) for first, last in ends], 12, 2)
        had = Counter(line for first, last in ends for line in range(first, last + 1))
        found = {line: count for first, last, count in lacking for line in range(first, last + 1)}
        assert found == {line: 2 - had[line] for line in range(1, 13) if had[line] < 2}


def test_leads_and_signs_of_risk_order_the_parts():
    parts = pack([whole(path) for path in ("auth/login.py", "maths.py", "tests/auth.py", "z.py")], 10, 1)
    contents = {part.name: Content(part.name) for part in parts}
    ordered = riskiest_first(parts, Counter({"z.py": 1}), contents)
    assert [part.name for part in ordered] == ["z.py", "auth/login.py", "maths.py", "tests/auth.py"]


def test_an_estimate_follows_the_history_and_says_how_far_the_budget_reaches():
    parts = [Part("p", (whole("a").span,), 30_000)] * 10
    history = [Spending(30_000, Usage(0, 40_000, 0, spent), False) for spent in (10_000, 10_000, 60_000)]

    def estimate(budget, model="claude-haiku-4-5"):
        return estimate_of(parts, model, budget, history, survey=False, challenge=False)

    by_tokens = estimate(Budget(400_000, None, PRICES))
    assert (by_tokens.tokens, by_tokens.dollars, by_tokens.reach) == (
        (500_000, 1_000_000),
        (1, 3.5),
        (0.4, 0.8),
    )
    assert "covers 40% to 80% of the lines" in by_tokens.reach_in_words
    assert estimate(Budget(10**9, 0.71, PRICES)).reach == (0.2, 0.7)
    assert estimate(Budget(10**9), "local").in_words == "500K to 1M budget tokens"
