"""Finds the values that look random and stand close after a word such as `key`, whatever the syntax between."""

import re
from collections.abc import Iterator

_REACH = 60  # characters, from the word to the start of the value
_LONGEST_VALUE = 500
_SHORTEST_RUN = 12  # letters and digits in a row
_MOST_IN_WORDS = 0.35  # Words make up more of an identifier or a path than this.
_MOST_NUMBERS = 2  # No more stand between the letters of an identifier.

_WORD = re.compile(
    r"(?:keys?|psk|pass(?:words?|wort|wd|phrase|code)?|pwd?|secrets?|tokens?|credentials?|auth|authorization)"
)
_VALUE = re.compile(rf"(?<![\w+/.~-])[\w+/.~-]{{16,{_LONGEST_VALUE}}}+={{0,2}}(?![\w+/.~-])", re.ASCII)
_RUN = re.compile(rf"[A-Za-z0-9]{{{_SHORTEST_RUN}}}")
_PART = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}(?![a-z])")
_UNSPEAKABLE = re.compile(r"[^aeiouy]{5}|^[^aeiouy]+$|^[a-f]+$|q[^ul]|[jvz][^aeiouy]", re.IGNORECASE)
_NUMBER_IN_A_WORD = re.compile(r"[A-Za-z]\d+(?=[A-Za-z])")
_EXTENSION = re.compile(r"\.[a-z][a-z\d]{0,4}$")
# After one of these, a random value pins or names something in public.
_PUBLIC = re.compile(
    r"sha-?\d|shasum|md5|h1:|digest|checksum|integrity|content.?hash|fingerprint|thumbprint|commit|revision|version"
    r"|(?<![a-z])(?:rev|ref|reference|sha|(?:uu|gu|k)?id)(?![a-z])|[@#]$"
)
_PUBLIC_KEY = re.compile(r"(?:pub|public|host|gpg|recv)[_. -]?$")
_BETWEEN_ITEMS = re.compile(rf"""[\s"',-]{{1,{_REACH}}}""")


def random_values(text: str, lowered: str) -> Iterator[tuple[int, int]]:
    """Where they are. `lowered` is the text in lower case, with each character at its own offset."""
    position = 0
    while word := _WORD.search(lowered, position):
        position = word.end()
        if text[position : position + 1].islower() or not _RUN.search(text, position, position + 2 * _REACH):
            continue
        if _PUBLIC_KEY.search(lowered, max(word.start() - 8, 0), word.start()):
            continue
        value = _first_after(text, position)
        if value is None or _PUBLIC.search(lowered, position, value.start()):
            continue
        while value:
            yield value.span()
            position = value.end()
            value = _next_item(text, position)


def looks_random(value: str) -> bool:
    """Whether a machine made it up, so that it is no word, number, identifier or path."""
    is_path = ("/" in value and "." in value) or _EXTENSION.search(value)
    if is_path or not _RUN.search(value):
        return False
    if len(_NUMBER_IN_A_WORD.findall(value)) > _MOST_NUMBERS:
        return True
    kinds = sum(any(map(test, value)) for test in (str.isdigit, str.islower, str.isupper))
    words = [part for part in _PART.findall(value) if not _UNSPEAKABLE.search(part)]
    return kinds > 1 and sum(map(len, words)) < _MOST_IN_WORDS * len(value)


def _first_after(text: str, position: int) -> re.Match[str] | None:
    for value in _VALUE.finditer(text, position, position + _REACH + _LONGEST_VALUE + 3):
        if value.start() > position + _REACH:
            break
        if looks_random(value[0]):
            return value
    return None


def _next_item(text: str, position: int) -> re.Match[str] | None:
    """A list of keys may be longer than the reach."""
    gap = _BETWEEN_ITEMS.match(text, position)
    value = gap and _VALUE.match(text, gap.end())
    if value and looks_random(value[0]):
        return value
    return None
