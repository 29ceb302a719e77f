"""The settings, and what each accepts."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from locac_tui.core.choices import EFFORTS, MODES, Mode
from locac_tui.core.paths import split_globs
from locac_tui.core.usage import PRICES, Budget, Price

DEFAULT_MODEL = "claude-opus-5-6"
MIN_WINDOW = 8_000
_MAX_COUNT = 10**12
# Textual's themes are listed here so that checking a setting need not import Textual.
THEMES = (
    "textual-dark",
    "textual-light",
    "ansi-dark",
    "ansi-light",
    "atom-one-dark",
    "atom-one-light",
    "dracula",
    "catppuccin-frappe",
    "catppuccin-latte",
    "catppuccin-macchiato",
    "catppuccin-mocha",
    "flexoki",
    "gruvbox",
    "monokai",
    "nord",
    "rose-pine",
    "rose-pine-dawn",
    "rose-pine-moon",
    "solarized-dark",
    "solarized-light",
    "tokyo-night",
)
PROVIDERS = ("anthropic", "bedrock", "vertex", "foundry")
_MAX_SECONDS = 86_400
_MIN_MEMORY = 16 * 2**20
_MAX_MEMORY = 2**50
_SIZE_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_PRICE_KEYS = ("input", "output", "cache_write", "cache_read", "hour_write")


class Settings(Struct, frozen=True):
    model: str = DEFAULT_MODEL
    effort: str | None = None
    max_tokens: int = 2_000_000
    max_cost: float | None = None
    context_window: int | None = None
    provider: str = "anthropic"
    cache: str | None = None
    timeout: float | None = None
    mode: Mode | None = None
    theme: str = "textual-dark"
    bell: bool = True
    skip: tuple[str, ...] = (".git", ".hg", ".svn", "node_modules", ".venv", "__pycache__")
    exclude: tuple[str, ...] = ()
    encoding: str | None = None
    toolchains: tuple[str, ...] = ()
    command_memory: int | None = None  # in bytes
    auditor: str | None = None
    prices: Mapping[str, Price] = field(default_factory=lambda: PRICES)
    no_sandbox: bool = False  # a flag only: it must be asked for each time
    sources: Mapping[str, str] = {}  # flag, environment or file; absent for a default

    def new_budget(self) -> Budget:
        return Budget(self.max_tokens, self.max_cost, self.prices)


class _BrokenList(str):
    """Text that was meant as a TOML list, and so must not pass for a single name."""


class Option(Struct, frozen=True):
    about: str
    check: Callable[[Any], Any]  # returns the setting's value, or raises ValueError with what is expected
    from_text: Callable[[str], Any] = str  # for flags, the environment and `config set`
    in_environment: bool = True


def _name(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"\S{1,200}", value) or not value.isprintable():
        raise ValueError("a name without spaces")
    return value


def _person(value: Any) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= 100 or not value.isprintable():
        raise ValueError("a name of up to 100 characters, on one line")
    return value.strip()


def _one_of(choices: tuple[str, ...]) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        value = value.lower() if isinstance(value, str) else value
        if value not in choices:
            raise ValueError("one of " + ", ".join(choices))
        return value

    return check


def _theme(value: Any) -> Any:
    return _one_of(THEMES)(f"textual-{value}" if value in ("dark", "light") else value)


def _count(least: int) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        value = _count_from_text(value) if isinstance(value, str) else value
        if type(value) is not int or not least <= value <= _MAX_COUNT:
            raise ValueError(f"a whole number of tokens, at least {least:,}")
        return value

    return check


def _count_from_text(text: str) -> int | str:
    """`2000000`, `2,000,000`, `2_000_000`, `2M` or `500k`. Anything else is left for the check to refuse."""
    if re.fullmatch(r"[0-9]{1,15}|[0-9]{1,3}([,_][0-9]{3}){1,4}", text):
        return int(re.sub("[,_]", "", text))
    if match := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([km])", text.lower()):
        return round(float(match[1]) * (1_000 if match[2] == "k" else 1_000_000))
    return text


def _amount(most: int, expected: str) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        value = _amount_from_text(value) if isinstance(value, str) else value
        if type(value) not in (int, float) or not 0 < value <= most:
            raise ValueError(expected)
        return value

    return check


def _amount_from_text(text: str) -> float | str:
    if match := re.fullmatch(r"\$?([0-9]{1,12}|[0-9]{0,12}\.[0-9]{1,12})", text):
        return float(match[1]) if "." in text else int(match[1])
    return text


def _memory(value: Any) -> int:
    """A number of bytes, or text such as `512M`, `8G`, `8GB` or `1.5 GiB`."""
    if isinstance(value, str):
        size = re.fullmatch(r"([0-9]{1,16}(?:\.[0-9]{1,9})?) ?([kmgt]?)(?:i?b)?", value.lower())
        if size:
            value = round(float(size[1]) * _SIZE_UNITS[size[2]])
    if type(value) is not int or not _MIN_MEMORY <= value <= _MAX_MEMORY:
        raise ValueError("a size of at least 16M, such as 512M or 8G")
    return value


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def _encoding(value: Any) -> Any:
    """Searches rule files out by their ASCII bytes, so the encoding must leave those as they are."""
    plain = bytes(range(32, 127)) + rb"\u0041"
    with suppress(LookupError, TypeError, ValueError):
        if plain.decode(value) == plain.decode():
            return value
    raise ValueError("the name of an encoding that extends ASCII, such as cp1252, gbk or shift_jis")


def _texts(value: Any) -> tuple[str, ...]:
    value = [value] if type(value) is str else value
    if not isinstance(value, list) or not all(isinstance(v, str) and v and "\0" not in v for v in value):
        raise ValueError('a list of text, such as ["a", "b"]')
    return tuple(value)


def _names(value: Any) -> tuple[str, ...]:
    value = split_globs(value) if type(value) is str else value
    names = tuple(name.rstrip("/\\") for name in _texts(value))
    if any("/" in name or not name for name in names):
        raise ValueError('a list of file or folder names without paths, such as ["node_modules"]')
    return names


def _folders(value: Any) -> tuple[str, ...]:
    if not all(os.path.isabs(os.path.expanduser(folder)) for folder in _texts(value)):
        raise ValueError('a list of absolute paths, such as ["/opt/go", "~/.cargo"]')
    return _texts(value)


def _prices(value: Any) -> Mapping[str, Price]:
    expected = ValueError(
        "a table for each model, in dollars for a million tokens: `input`, `output`, and optionally "
        "`cache_write`, `hour_write`, `cache_read` and a table `long`, such as {input=3, output=15}"
    )

    def price(table: Any, *, tiered: bool = True) -> Price:
        if not isinstance(table, dict):
            raise expected
        rates = dict(table)
        long = price(rates.pop("long"), tiered=False) if tiered and "long" in rates else None
        if not {"input", "output"} <= rates.keys() <= set(_PRICE_KEYS) or not all(
            type(rate) in (int, float) and 0 <= rate <= _MAX_COUNT for rate in rates.values()
        ):
            raise expected
        return Price.of(**rates, long=long)

    if not isinstance(value, dict):
        raise expected
    return {**PRICES, **{model: price(table) for model, table in value.items()}}


def _toml_value(text: str) -> Any:
    import tomllib

    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text


def _list_from_text(text: str) -> Any:
    """A TOML list, or plain words between commas. A word may start with a bracket, as `[id].ts` does."""
    is_list = re.fullmatch(r"""\[\s*(?:["'].*|\]|[^]]*,[^]]*\])\s*""", text, re.DOTALL)
    if not is_list:
        return split_globs(text)
    return value if isinstance(value := _toml_value(text), list) else _BrokenList(text)


OPTIONS: Mapping[str, Option] = {
    "model": Option("The model of new sessions", _name),
    "effort": Option(
        "How hard the model works. Unset: its own, which is medium on Opus 5.6", _one_of(EFFORTS)
    ),
    "max_tokens": Option("The token budget of one run", _count(1), _count_from_text),
    "max_cost": Option(
        "The dollars that one run may cost",
        _amount(_MAX_COUNT, "dollars above 0, such as 2.50"),
        _amount_from_text,
    ),
    "context_window": Option("A smaller window than the model's", _count(MIN_WINDOW), _count_from_text),
    "provider": Option("Who serves the model", _one_of(PROVIDERS)),
    "cache": Option(
        "The prompt cache's lifetime. Unset: 1h in the app, 5m as plain text", _one_of(("5m", "1h"))
    ),
    "timeout": Option(
        "The seconds for which the server may be silent",
        _amount(_MAX_SECONDS, f"seconds, above 0 and at most {_MAX_SECONDS:,}"),
        _amount_from_text,
    ),
    "mode": Option("Unset: ask in the app, read-only as plain text", _one_of(MODES)),
    "theme": Option("The app's colours", _theme),
    "encoding": Option("Of the target's files that are not UTF-8", _encoding),
    "bell": Option("Ring when a run ends or an approval waits", _switch, _toml_value),
    "skip": Option("Names left out of listings, searches and snapshots", _names, _list_from_text, False),
    "exclude": Option("Files that are never sent to the model", _texts, _list_from_text, False),
    "toolchains": Option("Folders that commands and the model may read", _folders, _list_from_text, False),
    "command_memory": Option("The memory that a sandboxed command may take", _memory),
    "auditor": Option("Your name, on your decisions and in reports", _person),
    "prices": Option("Dollars for a million tokens, by model", _prices, _toml_value, False),
}
