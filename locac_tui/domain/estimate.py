"""What a scan may cost, as a range, and how far its budget will reach."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from locac_tui.domain.coverage import percent
from locac_tui.domain.facts import Part
from locac_tui.domain.parts import FIXED_TOKENS
from locac_tui.domain.text import plural, short_count
from locac_tui.domain.usage import Budget, Price, Usage, price_of

LEAST_HISTORY = 3  # workers


class Effort(NamedTuple):
    """What a session does after its first request."""

    requests: int
    read: int  # the tokens of tool results before each
    written: int  # and of each reply


class Spending(NamedTuple):
    """What a finished worker used."""

    tokens: int  # of its part
    usage: Usage
    is_fork: bool


_LIGHT, _HEAVY = Effort(3, 1_000, 600), Effort(15, 3_000, 1_500)


class Estimate(Struct, frozen=True):
    tokens: tuple[int, int] = (0, 0)  # as a budget counts them; each pair is the least and the most
    dollars: tuple[float, float] | None = None  # None for a model with no price
    reach: tuple[float, float] = (1.0, 1.0)  # the share of the due lines that the budget covers
    budget: str = ""  # in words
    assumptions: Sequence[str] = ()

    @property
    def in_words(self) -> str:
        tokens = f"{short_count(self.tokens[0])} to {short_count(self.tokens[1])} budget tokens"
        return f"${self.dollars[0]:,.2f} to ${self.dollars[1]:,.2f} ({tokens})" if self.dollars else tokens

    @property
    def reach_in_words(self) -> str:
        least, most = (percent(int(share * 10_000), 10_000) for share in self.reach)
        if self.reach[0] == 1:
            return f"The budget of {self.budget} should cover all of it."
        reach = f"covers {least if least == most else f'{least} to {most}'} of the lines"
        if not self.reach[1]:
            reach = "is too small for one part, though workers that need less may finish some"
        return (
            f"By this estimate, the budget of {self.budget} {reach}. "
            "If it runs out, the same command goes on from there; or raise it with --max-tokens and --max-cost."
        )


def estimate_of(
    parts: Sequence[Part],
    model: str,
    budget: Budget,
    history: Sequence[Spending],
    *,
    survey: bool,
    challenge: bool,
) -> Estimate:
    """Each part's `passes` are those that are still to be paid for."""
    price, seen = price_of(model, budget.prices), _quartiles(history)
    totals, shares = [], []
    for effort, sample in zip((_LIGHT, _HEAVY), seen or (None, None), strict=True):
        extra, total, reached = _session(0, effort), _session(0, effort) if survey else Usage(), 0
        for part in parts:
            first = _scaled(sample, part.tokens) if sample else _session(part.tokens, effort)
            total += _times(_from_cache(first, part.tokens), part.passes - 1) + first
            if total.budgeted <= budget.tokens and _is_within(total, price, budget.max_cost):
                reached += part.lines
        totals.append(total + _times(extra, len(parts) / 2 if challenge and effort is _HEAVY else 0))
        shares.append(reached / lines if (lines := sum(part.lines for part in parts)) else 1.0)
    low, high = sorted(totals, key=lambda total: total.budgeted)
    worker = (
        f"a worker spends what the middle half of this project's last {plural(len(history), 'worker')} did"
        if seen
        else f"a worker makes {_LIGHT.requests} to {_HEAVY.requests} more requests, each adding "
        f"{sum(_LIGHT[1:]):,} to {sum(_HEAVY[1:]):,} tokens"
    )
    assumptions = [worker, "the prompt cache serves what was sent before"]
    assumptions += ["a survey drafts the brief"] * survey
    assumptions += ["up to one flaw in two parts needs a challenge"] * challenge
    dollars = sorted(map(price.charge, totals)) if price else None
    return Estimate(
        (low.budgeted, high.budgeted),
        (dollars[0], dollars[1]) if dollars else None,
        (min(shares), max(shares)),
        f"{short_count(budget.tokens)} tokens" + (f" or ${budget.max_cost:,.2f}" if budget.max_cost else ""),
        assumptions,
    )


def _is_within(total: Usage, price: Price | None, max_cost: float | None) -> bool:
    return price is None or max_cost is None or price.charge(total) <= max_cost


def _session(tokens: int, effort: Effort) -> Usage:
    count, growth = effort.requests, effort.read + effort.written
    read = count * (FIXED_TOKENS + tokens) + growth * count * (count - 1) // 2
    return Usage(0, FIXED_TOKENS + tokens + count * growth, read, (count + 1) * effort.written)


def _from_cache(usage: Usage, tokens: int) -> Usage:
    """The usage of a pass whose opening another has sent. With negative `tokens` it is the other way round."""
    moved = max(min(tokens, usage.cache_write), -usage.cache_read)
    return Usage(usage.input, usage.cache_write - moved, usage.cache_read + moved, usage.output)


def _quartiles(history: Sequence[Spending]) -> tuple[Spending, Spending] | None:
    if len(history) < LEAST_HISTORY:
        return None
    firsts = [each._replace(usage=_from_cache(each.usage, -each.tokens * each.is_fork)) for each in history]
    firsts.sort(key=lambda each: each.usage.budgeted / (FIXED_TOKENS + each.tokens))
    return firsts[len(firsts) // 4], firsts[-1 - len(firsts) // 4]


def _scaled(sample: Spending, tokens: int) -> Usage:
    return _times(sample.usage, (FIXED_TOKENS + tokens) / (FIXED_TOKENS + sample.tokens))


def _times(usage: Usage, factor: float) -> Usage:
    return Usage.of(*(int(count * factor) for count in usage.counts))
