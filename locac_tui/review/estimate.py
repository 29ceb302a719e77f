"""What a scan may cost, as a range, and how far its budget will reach."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.coverage import percent
from locac_tui.core.facts import Part
from locac_tui.core.text import plural, short_count
from locac_tui.core.usage import Budget, Price, Spending, Usage, price_of
from locac_tui.review.parts import FIXED_TOKENS
from locac_tui.review.source import SCOPE, Kind

Number = TypeVar("Number", int, float)
LEAST_HISTORY = 3  # workers


class Effort(NamedTuple):
    """What a session does after its first request."""

    requests: int
    read: int  # the tokens of tool results before each
    written: int  # the tokens of each reply

    @property
    def growth(self) -> int:
        """The tokens that each request adds to the conversation."""
        return self.read + self.written


class _Outlook(NamedTuple):
    """One end of the range."""

    total: Usage
    reach: float  # the share of the due lines that the budget covers


# Workers of a capable model made 4 to 7 requests in all, and ended at 40,000 to 100,000 tokens. With these, a part
# of 28,000 tokens ends at the first figure, and a full one at the second.
_LIGHT = Effort(requests=3, read=800, written=600)
_HEAVY = Effort(requests=6, read=6_500, written=2_200)
# For each part. A risky one gave three flaws to challenge, six to a session, and four suspicions, twenty to a session.
_LATER_SESSIONS = 3 / 6 + 4 / 20


class Estimate(Struct, frozen=True):
    tokens: tuple[int, int] = (0, 0)  # as a budget counts them; each pair is the least and the most
    dollars: tuple[float, float] | None = None  # None for a model with no price
    reach: tuple[float, float] = (1.0, 1.0)  # the share of the due lines that the budget covers
    budget: str = ""  # in words
    assumptions: Sequence[str] = ()
    unit: str = SCOPE.unit

    @property
    def in_words(self) -> str:
        tokens = f"{short_count(self.tokens[0])} to {short_count(self.tokens[1])} budget tokens"
        if self.dollars is None:
            return tokens
        return f"${self.dollars[0]:,.2f} to ${self.dollars[1]:,.2f} ({tokens})"

    @property
    def reach_in_words(self) -> str:
        if self.reach[0] == 1:
            return f"The budget of {self.budget} should cover all of it."
        least, most = (percent(int(share * 10_000), 10_000) for share in self.reach)
        if not self.reach[1]:
            reach = "is too small for one worker, though some that need less may finish"
        elif least == most:
            reach = f"covers {least} of the {self.unit}s"
        else:
            reach = f"covers {least} to {most} of the {self.unit}s"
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
    kind: Kind = SCOPE,
) -> Estimate:
    """Each part's `passes` are those that are still to be paid for."""
    price = price_of(model, budget.prices)
    thrifty, lavish = _quartiles(history)
    light = _outlook(parts, _LIGHT, thrifty, budget, price, survey=survey)
    heavy = _outlook(parts, _HEAVY, lavish, budget, price, survey=survey)
    totals = [light.total, heavy.total]
    if challenge:
        totals[1] += _times(_session(0, _HEAVY), len(parts) * _LATER_SESSIONS)
    dollars = None
    if price:
        dollars = _range_of([price.charge(total) for total in totals])
    return Estimate(
        tokens=_range_of([total.budgeted for total in totals]),
        dollars=dollars,
        reach=_range_of([light.reach, heavy.reach]),
        budget=_limits_in_words(budget),
        assumptions=_assumptions(history, survey=survey, challenge=challenge),
        unit=kind.unit,
    )


def _outlook(
    parts: Sequence[Part],
    effort: Effort,
    sample: Spending | None,
    budget: Budget,
    price: Price | None,
    *,
    survey: bool,
) -> _Outlook:
    """What the reviews use if each worker is like `sample` or, without one, makes this effort."""
    total = Usage()
    if survey:
        total += _session(0, effort)
    reached = 0
    for part in parts:
        first_pass = _scaled(sample, part.tokens) if sample else _session(part.tokens, effort)
        total += first_pass + _times(_as_later_pass(first_pass, part.tokens), part.passes - 1)
        if _is_within(total, budget, price):
            reached += part.lines
    lines = sum(part.lines for part in parts)
    if not lines:
        return _Outlook(total, reach=1.0)
    return _Outlook(total, reach=reached / lines)


def _range_of(values: Sequence[Number]) -> tuple[Number, Number]:
    return min(values), max(values)


def _limits_in_words(budget: Budget) -> str:
    tokens = f"{short_count(budget.tokens)} tokens"
    if budget.max_cost:
        return f"{tokens} or ${budget.max_cost:,.2f}"
    return tokens


def _assumptions(history: Sequence[Spending], *, survey: bool, challenge: bool) -> list[str]:
    if len(history) >= LEAST_HISTORY:
        workers = plural(len(history), "worker")
        worker = f"a worker spends what the middle half of this project's last {workers} did"
    else:
        worker = (
            f"a worker makes {_LIGHT.requests} to {_HEAVY.requests} more requests, each adding "
            f"{_LIGHT.growth:,} to {_HEAVY.growth:,} tokens"
        )
    assumptions = [worker, "the prompt cache serves what was sent before"]
    if survey:
        assumptions.append("a survey drafts the brief")
    if challenge:
        assumptions.append("a part leaves up to three flaws to challenge and four suspicions to follow up")
    return assumptions


def _is_within(total: Usage, budget: Budget, price: Price | None) -> bool:
    if total.budgeted > budget.tokens:
        return False
    return price is None or budget.max_cost is None or price.charge(total) <= budget.max_cost


def _session(tokens: int, effort: Effort) -> Usage:
    """Each request writes to the cache what is new, and reads from it all that came before."""
    opening = FIXED_TOKENS + tokens
    count = effort.requests
    return Usage(
        cache_write=opening + count * effort.growth,
        cache_read=count * opening + effort.growth * count * (count - 1) // 2,
        output=(count + 1) * effort.written,
    )


def _as_later_pass(usage: Usage, tokens: int) -> Usage:
    """A later pass reads from the cache the part that the first pass wrote to it."""
    moved = min(tokens, usage.cache_write)
    return replace(usage, cache_write=usage.cache_write - moved, cache_read=usage.cache_read + moved)


def _as_first_pass(worker: Spending) -> Spending:
    if not worker.is_fork:
        return worker
    usage = worker.usage
    moved = min(worker.tokens, usage.cache_read)
    usage = replace(usage, cache_write=usage.cache_write + moved, cache_read=usage.cache_read - moved)
    return Spending(worker.tokens, usage, is_fork=False)


def _quartiles(history: Sequence[Spending]) -> tuple[Spending | None, Spending | None]:
    """The workers at the lower and upper quartile of spending for their size, if enough have finished."""
    if len(history) < LEAST_HISTORY:
        return None, None
    workers = [_as_first_pass(worker) for worker in history]
    workers.sort(key=lambda worker: worker.usage.budgeted / (FIXED_TOKENS + worker.tokens))
    quarter = len(workers) // 4
    return workers[quarter], workers[-1 - quarter]


def _scaled(sample: Spending, tokens: int) -> Usage:
    return _times(sample.usage, (FIXED_TOKENS + tokens) / (FIXED_TOKENS + sample.tokens))


def _times(usage: Usage, factor: float) -> Usage:
    return Usage.of(*(int(count * factor) for count in usage.counts))
