"""Cleans, shortens and formats untrusted text."""

import re
from collections.abc import Iterable
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")
# Controls (but for tab and line feed), bidi marks, separators, invisible characters and surrogates.
_HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2064\u2066-\u2069"
    "\ud800-\udfff\ufeff\ufff9-\ufffb\U000e0000-\U000e007f]"
)
_FENCE_TAG = re.compile(r"<(?=\s*/?\s*untrusted-data)", re.IGNORECASE)


def valid_unicode(text: str) -> str:
    """Replace lone surrogates, which neither SQLite nor the API accepts."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def valid_json(value: Any) -> Any:
    """`value` with all its strings valid Unicode and all its numbers finite."""
    if isinstance(value, str):
        return valid_unicode(value)
    if isinstance(value, dict):
        return {valid_unicode(key): valid_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [valid_json(item) for item in value]
    if isinstance(value, float) and value - value != 0:
        return None
    return value


def visible(text: str) -> str:
    """Escape, as `<U+202E>`, each character that could control a terminal or hide text."""
    return text if text.isprintable() else _HIDDEN.sub(lambda match: f"<U+{ord(match[0]):04X}>", text)


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, ending in an ellipsis where some were cut."""
    return text if len(text) <= limit else text[: max(limit - 1, 0)] + "…"


def clip_middle(text: str, limit: int) -> str:
    """About `limit` characters from both ends, saying how many were left out between them."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[len(text) - half :]}"


def flatten(text: str) -> str:
    """`text` with each run of blanks and line ends as one space."""
    spaced = text.replace("\r\n", " ").replace("\n", " ").replace("\t", " ")
    return " ".join(filter(None, spaced.split(" "))) if "  " in spaced else spaced.strip(" ")


def one_line(text: str, limit: int = 200) -> str:
    """The start of `text` on one line. Pass it through `visible` before showing it."""
    return clip(flatten(text.lstrip()[: limit * 8]), limit)


def fence(source: str, text: str) -> str:
    """Wrap text for the model as data. Nothing in `text` can close the wrapper."""
    return f'<untrusted-data source="{source}">\n{_FENCE_TAG.sub("&lt;", text)}\n</untrusted-data>'


def inside_fence(text: str) -> str:
    """The text inside the first `fence`, to show to people."""
    return text.partition("<untrusted-data ")[2].partition("\n")[2].partition("\n</untrusted-data>")[0]


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def short_count(count: int) -> str:
    """1,234,567 as `1.2M`."""
    for least, size, unit in ((999_950, 1_000_000, "M"), (1_000, 1_000, "K")):
        if count >= least:
            return f"{count / size:.1f}".removesuffix(".0") + unit
    return str(count)


def listing(names: list[str] | tuple[str, ...], limit: int = 10, separator: str = ", ") -> str:
    """The first `limit` names, and how many more there are."""
    more = [f"and {len(names) - limit:,} more"] if len(names) > limit else []
    return separator.join([*names[:limit], *more])


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The choice that `word` was probably meant to be."""
    from difflib import get_close_matches

    close = get_close_matches(word[:100], list(choices), 3, cutoff)
    # difflib rates two swapped letters poorly, yet `modle` means `model` rather than `mode`.
    return min(close, key=lambda choice: sorted(choice) != sorted(word[:100]), default=None)
