"""Tokens, what they cost, and what a run may spend."""

import re
from collections.abc import Mapping
from operator import add

from msgspec import Struct, field
from msgspec.structs import replace

from locac_tui.core.errors import LocacError

LONG_PROMPT = 100_000  # tokens; stores hold totals that are split here, so a change needs a migration
COUNTS = ("input", "cache_write", "cache_read", "output", "hour_write")
NEARLY_SPENT = 0.85
MOSTLY_SPENT = 0.5  # before this, one large request is no reason to hurry
LAST_REQUESTS = 3  # what a model needs to record its work


class Usage(Struct, frozen=True, omit_defaults=True):
    # A default from a factory is never omitted, and exports always have these four.
    input: int = field(default_factory=int)
    cache_write: int = field(default_factory=int)
    cache_read: int = field(default_factory=int)
    output: int = field(default_factory=int)
    hour_write: int = 0  # the part of `cache_write` that is kept for an hour
    long: "Usage | None" = None  # in a total, the part that came from requests with a long prompt

    @classmethod
    def of(cls, *counts: int) -> "Usage":
        """From COUNTS, which may be followed by those of the long part."""
        usage = cls(**dict(zip(COUNTS, counts, strict=False)), long=None)
        long_counts = counts[len(COUNTS) :]
        if any(long_counts):
            return replace(usage, long=cls.of(*long_counts))
        return usage

    @property
    def counts(self) -> tuple[int, ...]:
        """The inverse of `of`."""
        return tuple(getattr(part, name, 0) for part in (self, self.long) for name in COUNTS)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage.of(*map(add, self.counts, other.counts))

    def as_total(self) -> "Usage":
        """One request's usage, ready to be added to others. A sum no longer shows how long each prompt was."""
        own = replace(self, long=None)
        if self.prompt > LONG_PROMPT:
            return replace(own, long=own)
        return own

    @property
    def prompt(self) -> int:
        return self.input + self.cache_write + self.cache_read

    @property
    def budgeted(self) -> int:
        """What counts against a run's budget: cache reads weigh a tenth."""
        return self.input + self.cache_write + self.output + self.cache_read // 10


class Price(Struct, frozen=True):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_write: float
    cache_read: float
    hour_write: float
    long: "Price | None" = None  # for the whole of a request whose prompt is over LONG_PROMPT

    @classmethod
    def of(
        cls,
        input: float,
        output: float,
        cache_write: float | None = None,
        cache_read: float | None = None,
        hour_write: float | None = None,
        long: "Price | None" = None,
    ) -> "Price":
        if cache_write is None:
            cache_write = input * 1.25
        if cache_read is None:
            cache_read = input / 10
        if hour_write is None:
            hour_write = input * 2
        return cls(input, output, cache_write, cache_read, hour_write, long)

    def times(self, factor: float) -> "Price":
        return Price(
            input=round(self.input * factor, 6),
            output=round(self.output * factor, 6),
            cache_write=round(self.cache_write * factor, 6),
            cache_read=round(self.cache_read * factor, 6),
            hour_write=round(self.hour_write * factor, 6),
            long=self.long and self.long.times(factor),
        )

    def charge(self, total: Usage) -> float:
        """The dollars for a total."""
        surcharge = 0.0
        if self.long and total.long:
            surcharge = self.long.charge(total.long) - self.charge(total.long)
        hour = min(total.hour_write, total.cache_write)
        millionths = (
            total.input * self.input
            + total.output * self.output
            + (total.cache_write - hour) * self.cache_write
            + hour * self.hour_write
            + total.cache_read * self.cache_read
        )
        return millionths / 1_000_000 + surcharge


PRICES: Mapping[str, Price] = {
    "claude-opus-5-6": Price.of(4, 20, cache_read=0.2),
    "claude-opus-5-5": Price.of(4, 20, cache_read=0.2),
    **{f"claude-opus-{version}": Price.of(5, 25) for version in ("5", "4-8", "4-7", "4-6", "4-5")},
    "claude-sonnet-5-6": Price.of(2, 10),
    "claude-sonnet-5-5": Price.of(2, 10, cache_read=0.1),
    "claude-sonnet-5": Price.of(2, 10),
    "claude-sonnet-4-6": Price.of(3, 15),
    "claude-fable-5-2": Price.of(8, 40, cache_read=0.2),
    "claude-fable-5-1": Price.of(10, 50, cache_read=0.25),
    "claude-fable-5": Price.of(10, 50),
    "claude-haiku-5-5": Price.of(0.1, 0.5, long=Price.of(0.5, 2.5)),
    "claude-haiku-4-5": Price.of(1, 5),
}
# Bedrock charges the list price only for a request that it may send to any region.
BEDROCK_PRICES: Mapping[str, Price] = {
    **{model: price.times(1.1) for model, price in PRICES.items()},
    **{f"global.anthropic.{model}": price for model, price in PRICES.items()},
}
_LONGEST_NAME = 200  # the pattern below is slow on a long text
_DRESSED = re.compile(r"(?:.*[./])?(claude-[a-z0-9-]+?)(?:[-@](?:\d{8}|latest))?(?:-v\d+(?::\d+)?)?")


def plain_name(model: str) -> str:
    """A Claude model's id without the date, prefix or version that a cloud or a gateway adds."""
    if len(model) <= _LONGEST_NAME and (match := _DRESSED.fullmatch(model)):
        return match[1]
    return model


def price_of(model: str, prices: Mapping[str, Price]) -> Price | None:
    return prices.get(model) or prices.get(plain_name(model))


class Spending(Struct, frozen=True):
    """What a finished worker used."""

    tokens: int  # of its part
    usage: Usage
    is_fork: bool


class Cost(Struct, frozen=True):
    amount: float  # dollars
    unpriced: tuple[str, ...] = ()  # the models whose tokens it leaves out
    uncounted: bool = False  # a server reported no input tokens, so it leaves those out

    def __bool__(self) -> bool:
        return self.amount > 0

    @property
    def is_partial(self) -> bool:
        return bool(self.unpriced) or self.uncounted


def cost(spend: Mapping[str, Usage], prices: Mapping[str, Price]) -> Cost | None:
    """The estimate for totals by model, or None if none of the models has a known price."""
    amounts = []
    unpriced = []
    uncounted = False
    for model, used in spend.items():
        if price := price_of(model, prices):
            amounts.append(price.charge(used))
            if used.output and not used.prompt:
                uncounted = True
        elif used != Usage():
            unpriced.append(model)
    if unpriced and not amounts:
        return None
    return Cost(sum(amounts), tuple(unpriced), uncounted)


def dollars(cost: Cost, *, short: bool = False) -> str:
    amount = f"${cost.amount:,.2f}"
    if not cost.is_partial:
        return f"≈{amount}"
    if short:
        return f"≥{amount}"
    return f"at least {amount}"


def add_usage(spend: dict[str, Usage], model: str | None, usage: Usage | None) -> None:
    """Add one request's usage to its model's total."""
    if usage is not None:
        spend[model or ""] = spend.get(model or "", Usage()) + usage.as_total()


class Budget(Struct):
    """A spending limit, which several runs can share."""

    tokens: int
    max_cost: float | None = None  # dollars
    prices: Mapping[str, Price] = {}
    used: Usage = Usage()
    paid: float = 0.0  # dollars

    def require_price(self, model: str) -> None:
        if self.max_cost is not None and price_of(model, self.prices) is None:
            raise LocacError(
                f"--max-cost cannot be kept, since {model} has no known price. Limit the run with --max-tokens, "
                f"or give its dollars for a million tokens: locac config set prices.{model} '{{input=3, output=15}}'"
            )

    def charge(self, model: str, usage: Usage) -> None:
        self.used += usage
        self.paid += self._dollars_for(model, usage)

    @property
    def is_spent(self) -> bool:
        return self._share(self.used.budgeted, self.paid) >= 1

    @property
    def is_bound_by_cost(self) -> bool:
        """Whether the dollars are nearer to their limit than the tokens."""
        return self._share(0, self.paid) > self._share(self.used.budgeted, 0)

    @property
    def in_words(self) -> str:
        """How much is used of the limit that is nearer."""
        if self.is_bound_by_cost:
            return f"≈${self.paid:,.2f} of ${self.max_cost:,.2f}"
        return f"{self.used.budgeted:,} of {self.tokens:,} tokens"

    def is_nearly_spent(self, model: str, last: Usage) -> bool:
        """Whether little is left, or only enough for a few requests like the last."""
        # A write that outweighs all the earlier ones filled the cache, and will not be repeated whole.
        written = max(min(last.cache_write, self.used.cache_write - last.cache_write), 0)
        cached = last.cache_read + last.cache_write
        like = Usage(
            input=last.input,
            cache_write=written,
            cache_read=cached,
            output=last.output,
            hour_write=min(last.hour_write, written),
        )
        soon = self._share(
            self.used.budgeted + LAST_REQUESTS * like.budgeted,
            self.paid + LAST_REQUESTS * self._dollars_for(model, like),
        )
        now = self._share(self.used.budgeted, self.paid)
        return now >= NEARLY_SPENT or (now >= MOSTLY_SPENT and soon >= 1)

    def _dollars_for(self, model: str, usage: Usage) -> float:
        price = price_of(model, self.prices)
        if price is None:
            return 0.0
        return price.charge(usage.as_total())

    def _share(self, tokens: int, paid: float) -> float:
        """The share of whichever limit is nearer."""
        share = tokens / self.tokens
        if self.max_cost:
            return max(share, paid / self.max_cost)
        return share


class Meter(Struct):
    """What the info bar shows of a run. Sizes are in tokens."""

    budget: Budget
    context: int = 0
    window: int = 0  # 0 until it is known
    warned: bool = False  # that a compaction is near
