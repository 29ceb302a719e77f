"""Compiles `grep`'s patterns, and finds the plain text that every match must contain."""

import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from locac_tui.domain.errors import LocacError

MAX_NEEDLES = 100

_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": r"\x21-\x7e",
    "lower": "a-z",
    "print": r"\x20-\x7e",
    "punct": r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e",
    "space": r" \t\n\r\f\v",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}
_TOKEN = re.compile(r"\\x\{[0-9a-fA-F]{1,6}\}|\\.|\(\?<(?![=!])|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*+\]", re.S)
_IN_CLASS = re.compile(r"\\x\{[0-9a-fA-F]{1,6}\}|\\.|\[:(\w+):\]", re.S)
# A leading `.*` changes no result, but makes a search of a long line quadratic.
_LEADING_WILDCARD = re.compile(r"^(\(\?[a-z]+\))?\.\*\??(?![*+?{])")
_FOLD_BEYOND_ASCII = "iks"  # these also match letters outside ASCII, such as the Kelvin sign


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Python's syntax, with ripgrep's POSIX classes, `\\z`, `\\x{…}` and `(?<name>…)` added."""
    try:
        return re.compile(_LEADING_WILDCARD.sub(r"\1", _TOKEN.sub(_translate, pattern)))
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise LocacError(
            f"The pattern is not a valid regular expression: {getattr(error, 'msg', error)}. Use Python's "
            "syntax, and put a backslash before any of ( ) [ ] { } . * + ? | ^ $ \\ that is meant literally."
        ) from error


def _translate(match: re.Match[str]) -> str:
    token = match[0]
    if token.startswith("\\x{"):
        return f"\\U{int(token[3:-1], 16):08x}"
    if match.re is _IN_CLASS:
        if match[1] and match[1] not in _POSIX_CLASSES:
            raise re.error(f"unknown class {token}")
        return _POSIX_CLASSES[match[1]] if match[1] else token
    if token.startswith("["):
        return "[" + _IN_CLASS.sub(_translate, token[1:])
    return {"\\z": "\\Z", "(?<": "(?P<"}.get(token, token)


def needles_of(regex: re.Pattern[str]) -> list[str]:
    """Every match contains one of these lower-case strings, ignoring case. Empty if none is known."""
    return sorted(_needles(_parser.parse(regex.pattern), bool(regex.flags & re.IGNORECASE)))


def _needles(nodes: Any, any_case: bool) -> set[str]:
    choices: list[set[str]] = []
    run = ""
    for operator, value in nodes:
        kind = str(operator)
        char = chr(value).lower() if kind == "LITERAL" and 32 <= value < 127 else ""
        if char and not (any_case and char in _FOLD_BEYOND_ASCII):
            run += char
            continue
        choices.append({run})
        run = ""
        if kind == "SUBPATTERN":
            choices.append(_needles(value[3], any_case or bool(value[1] & re.IGNORECASE)))
        elif kind in ("MAX_REPEAT", "MIN_REPEAT") and value[0] > 0:
            choices.append(_needles(value[2], any_case))
        elif kind == "BRANCH":
            branches = [_needles(branch, any_case) for branch in value[1]]
            if all(branches):
                choices.append(set().union(*branches))
    usable = [choice for choice in [*choices, {run}] if 0 < len(choice) <= MAX_NEEDLES and "" not in choice]
    return max(usable, key=lambda choice: (min(map(len, choice)), -len(choice)), default=set())
