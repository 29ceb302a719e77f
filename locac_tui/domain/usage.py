from collections.abc import Mapping
from operator import add

from msgspec import Struct
from msgspec.structs import astuple


class Usage(Struct, frozen=True):
    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))

    @property
    def prompt(self) -> int:
        return self.input + self.cache_write + self.cache_read

    @property
    def budgeted(self) -> int:
        """What counts against a run's budget: cache reads weigh a tenth."""
        return self.input + self.cache_write + self.output + self.cache_read // 10


class Budget(Struct):
    """A spending limit, which several runs can share."""

    tokens: int
    used: Usage = Usage()

    @property
    def is_spent(self) -> bool:
        return self.used.budgeted >= self.tokens


class Meter(Struct):
    """What the info bar shows of a run. Sizes are in tokens."""

    budget: Budget
    context: int = 0
    window: int = 0  # 0 until it is known
    warned: bool = False  # that a compaction is near


class Price(Struct, frozen=True):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_write: float
    cache_read: float

    @classmethod
    def of(
        cls, input: float, output: float, cache_write: float | None = None, cache_read: float | None = None
    ) -> "Price":
        return cls(
            input,
            output,
            input * 1.25 if cache_write is None else cache_write,
            input / 10 if cache_read is None else cache_read,
        )


PRICES: Mapping[str, Price] = {
    "claude-opus-5-6": Price.of(4, 20, cache_read=0.2),
    "claude-opus-5-5": Price.of(4, 20, cache_read=0.2),
    "claude-sonnet-5-6": Price.of(2, 10),
    "claude-fable-5-2": Price.of(8, 40),
    "claude-haiku-4-5": Price.of(1, 5),
}


def cost(spend: Mapping[str, Usage], prices: Mapping[str, Price]) -> float | None:
    """The estimated dollars for usage by model, or None if one of the models has no known price."""
    total = 0.0
    for model, used in spend.items():
        if (price := prices.get(model)) is None:
            return None
        total += (
            used.input * price.input
            + used.output * price.output
            + used.cache_write * price.cache_write
            + used.cache_read * price.cache_read
        )
    return total / 1_000_000


def dollars(amount: float) -> str:
    return f"≈${amount:,.2f}"


def add_usage(spend: dict[str, Usage], model: str | None, usage: Usage | None) -> None:
    if usage is not None:
        spend[model or ""] = spend.get(model or "", Usage()) + usage
