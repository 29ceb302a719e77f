"""What a report may print: anything, once `masked` has taken the credentials out of it.

It goes through a whole structure twice. First it learns the credentials in every text. Then it masks them, also where
they are only repeated, as when the model's prose names the password that it quoted.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import is_
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.coverage import Coverage
from locac_tui.core.facts import Anchor, CommandRun
from locac_tui.core.known_secrets import KnownSecrets
from locac_tui.core.secrets import CREDENTIAL_WORD, Span, is_code_name, secret_spans
from locac_tui.findings.wording import Located

MASK = "[masked]"

Value = TypeVar("Value")
_Change = Callable[[str, bool], str]  # It is given a text, and whether that is from a file of settings.

# Links and verdicts rest on these, so a target must not be able to change them by choosing a password.
_IDENTIFIERS = frozenset(
    {"id", "label", "finding", "flaw", "session", "duplicate_of", "identity", "fingerprint", "fingerprints"}
    | {"path", "old_path", "paths", "cwe", "severity", "ruling", "status", "kind", "author", "state"}
    | {"revision", "head", "base", "commit", "created_at", "time"}
)
_QUOTING_FIELDS = frozenset({"quote", "text", "lines", "output"})
_TEXTLESS = frozenset({int, bool, Anchor, Coverage})  # The last two hold only paths and digests.
_SHORTEST_REPEAT = 4
_NEARBY = 25  # characters


class AlreadyMasked(list[Value]):
    """Items that a masker has been through. The next one passes over them."""


def masked(value: Value) -> Value:
    """A copy of a text, or of any structure of records, lists and mappings, with its credentials masked."""
    return Masker().mask(value)


def masked_lines(path: str, lines: Sequence[str]) -> list[str]:
    """The lines of a file, each in its place."""
    if not lines:
        return []
    return Masker().mask("\n".join(lines), is_settings=not is_code_name(path)).split("\n")


class Masker:
    """It remembers the credentials that it has seen, for output that is printed a piece at a time."""

    def __init__(self, secrets: KnownSecrets | None = None) -> None:
        self._secrets = secrets or KnownSecrets()
        self._spans: dict[tuple[str, bool], list[Span]] = {}

    def copy(self) -> "Masker":
        return Masker(self._secrets.copy())

    def learn(self, value: object) -> None:
        _Copier(self._learn_text).copy(value)
        self._spans.clear()

    def mask(self, value: Value, *, is_settings: bool = False) -> Value:
        _Copier(self._learn_text).copy(value, is_settings)
        if self._secrets or any(self._spans.values()):
            value = _Copier(self._mask_text).copy(value, is_settings)
        self._spans.clear()
        return value

    def _learn_text(self, text: str, is_settings: bool) -> str:
        if (text, is_settings) not in self._spans:
            spans = secret_spans(text, is_settings=is_settings)
            self._spans[text, is_settings] = spans
            for start, end in spans:
                self._remember(text[start:end])
        return text

    def _remember(self, secret: str) -> None:
        if len(secret) >= _SHORTEST_REPEAT and not CREDENTIAL_WORD.fullmatch(secret):
            self._secrets.add(secret)

    def _mask_text(self, text: str, is_settings: bool) -> str:
        pieces = []
        position = 0
        for start, end in sorted([*self._spans[text, is_settings], *self._repeats(text)]):
            if start >= position:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        if not pieces:
            return text
        return "".join([*pieces, text[position:]])

    def _repeats(self, text: str) -> Iterator[Span]:
        for start, end in self._secrets.spans(text):
            if _is_meant_as_secret(text, start, end):
                yield start, end


def _is_meant_as_secret(text: str, start: int, end: int) -> bool:
    """A password such as `admin` is also a word, which stays unless it is in quotes or is called a password."""
    secret = text[start:end]
    is_plain_word = secret.isalpha() and secret[1:].islower() and len(secret) < 12
    if not is_plain_word:
        return True
    is_quoted = start > 0 and text[start - 1] in "'\"`" and text[start - 1] == text[end : end + 1]
    return is_quoted or bool(CREDENTIAL_WORD.search(text, max(start - _NEARBY, 0), start))


class _Copier:
    """Copies a structure with each text changed. What is shared is copied once, and what is unchanged is kept."""

    def __init__(self, change: _Change) -> None:
        self._change = change
        self._copies: dict[int, Struct] = {}

    def copy(self, value: Any, is_settings: bool = False) -> Any:
        kind = type(value)
        if kind is str:
            return self._change(value, is_settings) if len(value) >= _SHORTEST_REPEAT else value
        if not value or kind in _TEXTLESS or kind is AlreadyMasked:
            return value
        if kind is list or kind is tuple:
            copies = [self.copy(each, is_settings) for each in value]
            return value if all(map(is_, copies, value)) else kind(copies)
        if isinstance(value, Struct):
            if id(value) not in self._copies:
                self._copies[id(value)] = self._copy_record(value)
            return self._copies[id(value)]
        if isinstance(value, dict):
            return self._copy_mapping(value)
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            changes = self._changed_fields(value, kind._fields, is_settings=False)
            return kind._replace(value, **changes) if changes else value
        return value

    def _copy_mapping(self, mapping: dict[Any, Any]) -> dict[Any, Any]:
        """The copy is of the same kind, so that one with a default keeps it."""
        copied = copy.copy(mapping)
        copied.clear()
        for key, each in mapping.items():
            copied[self._copy_key(key)] = self.copy(each)
        return copied

    def _copy_key(self, key: object) -> object:
        """A citation is a key to its place, so the two must change alike."""
        return self.copy(key) if isinstance(key, Struct) else key

    def _changed_fields(self, record: object, names: Iterable[str], is_settings: bool) -> dict[str, object]:
        changes = {}
        for name in names:
            old = getattr(record, name)
            if not old or type(old) in _TEXTLESS:
                continue
            if name in _IDENTIFIERS and not isinstance(old, Struct):
                continue
            new = self.copy(old, is_settings and name in _QUOTING_FIELDS)
            if new is not old:
                changes[name] = new
        return changes

    def _copy_record(self, record: Struct) -> Struct:
        if isinstance(record, Located):
            return self._copy_located(record)
        path = getattr(record, "path", "")
        is_settings = isinstance(record, CommandRun) or bool(path and not is_code_name(str(path)))
        changes = self._changed_fields(record, record.__struct_fields__, is_settings)
        return replace(record, **changes) if changes else record

    def _copy_located(self, located: Located) -> Located:
        """Its lines are masked as one text, since a credential may stand on the line after its name."""
        numbers = [number for number, _ in located.lines]
        text = "\n".join(line for _, line in located.lines)
        lines = self.copy(text, not is_code_name(located.citation.path)).split("\n")
        numbered = list(zip(numbers, lines, strict=False))
        return replace(located, citation=self.copy(located.citation), lines=numbered)
